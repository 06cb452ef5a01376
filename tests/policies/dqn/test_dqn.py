from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import HuberLoss, MSELoss

import nevisim as ns
from nevisim import InputError, read_rewards
from nevisim.cohorts.diagnoses import Diagnosis
from nevisim.policies.dqn.learner import DqnLearner
from nevisim.policies.dqn.network import QNetwork
from nevisim.policies.dqn.policy import DqnPolicy
from nevisim.policies.dqn.q_learning import Episodes, learn
from nevisim.policies.dqn.settings import DqnSettings
from nevisim.policies.dqn.state import StateLayout
from nevisim.policies.networks.weights import load_weights
from nevisim.policies.observation import first_sight
from nevisim.policies.policy import Training
from nevisim.policies.specs import make_policy

QUICK = DqnLearner(
    settings=DqnSettings(updates=200, batch=256, update_every=256, learning_rate=0.01)
)


def lesions(score, features=None, each=1):
    return first_sight(np.array(score), np.arange(0, len(score) + 1, each), features=features)


def training(seen, melanoma, weight=None):
    truth = np.where(melanoma, Diagnosis.MEL, Diagnosis.NV)
    weight = np.ones(len(seen)) if weight is None else weight
    return Training(seen, truth, weight, read_rewards(), 0, "cpu")


def test_weights_undo_the_oversampling_of_melanomas():
    # Half the rows are melanomas, but they stand for risks of 0.5%, 6% and 40%.
    score, melanoma = np.repeat([0.1, 0.5, 0.9], 200), np.arange(600) % 2 == 0
    risk = np.repeat([0.005, 0.06, 0.4], 200)
    task = training(lesions(score), melanoma, np.where(melanoma, risk, 1 - risk))
    policy = QUICK.fit(task)
    assert policy.act(lesions([0.1, 0.5, 0.9])).tolist() == [0, 1, 2]
    dismiss, _, excise = policy.values(lesions([0.9]))[0]
    assert excise - dismiss == pytest.approx(0.4 * 10 - 0.6, abs=0.1)


@pytest.mark.parametrize("preset", ["repaired", "paper"])
def test_it_learns_from_features_and_survives_saving(preset, tmp_path):
    random = np.random.default_rng(0)
    melanoma = np.arange(800) % 4 == 0
    features = (random.normal(size=(800, 6)) + 4 * melanoma[:, None]).astype(np.float32)
    seen = lesions(np.full(800, 0.2), features, each=4)
    policy = replace(QUICK, preset=preset).fit(training(seen, melanoma))
    assert ((policy.act(seen) == 2) == melanoma).mean() > 0.97
    policy.save(tmp_path / "q.safetensors")
    _, tensors, settings = load_weights(tmp_path / "q.safetensors")
    assert (DqnPolicy.from_weights(tensors, settings).values(seen) == policy.values(seen)).all()
    with pytest.raises(InputError, match="reads 6 features, and these lesions have 0"):
        policy.act(lesions([0.5]))
    with pytest.raises(InputError, match="does not match"):
        DqnPolicy.from_weights(tensors, settings | {"actions": ["DISMISS"]})


def test_values_pass_down_a_patient_and_never_to_the_next():
    # Each of two lesions pays 1, so the first is worth 1 + 0.9 and the last 1.
    states = np.eye(2, dtype=np.float32)
    episodes = Episodes(states, np.ones((2, 2)), np.ones(2), np.array([0.1, 0.8]), np.array([0, 2]))
    random = np.random.default_rng(0)
    network = QNetwork(2, 2, 2, random)
    schedule = DqnSettings(300, 64, 16, target_every=800, discount=0.9)
    learn(network, episodes, schedule, random, features=0, huber=False)
    values = network(torch.from_numpy(states)).detach().numpy()
    assert values == pytest.approx(np.array([[1, 1], [1.9, 1.9]]), abs=0.05)


def test_the_papers_state_is_less_the_patients_mean():
    features = np.array([[1], [3], [10], [20]], np.float32)
    seen = lesions([0.1, 0.5, 0.9, 0.9], features, each=2)
    states = StateLayout(1, (), centred=True, repaired=False).states(seen)
    assert states(slice(1, 4)) == pytest.approx(np.array([[1, 0.2], [-5, 0], [5, 0]]))
    repaired = StateLayout(0, (), centred=True, repaired=True).states(seen)
    assert repaired(slice(1, 2))[0] == pytest.approx([0.5, 0, np.log(9) / 2])


def test_training_depends_on_its_seed_alone():
    seen, learner = lesions([0.1, 0.9] * 5, each=2), DqnLearner("paper", DqnSettings(updates=5))
    task, before = training(seen, seen.score > 0.5), torch.get_rng_state()
    one, same, other = (learner.fit(replace(task, seed=s)).values(seen) for s in (1, 1, 2))
    assert (one == same).all()
    assert (one != other).any()
    assert torch.equal(torch.get_rng_state(), before)


def test_training_uses_one_thread_and_gives_the_others_back():
    random, before, during = np.random.default_rng(0), torch.get_num_threads(), set()
    network = QNetwork(1, 1, 2, random)
    episodes = Episodes(np.ones((1, 1)), np.ones((1, 2)), np.ones(1), np.ones(1), np.arange(2))
    torch.set_num_threads(2)
    options = {"features": 0, "huber": False, "stop": lambda _: during.add(torch.get_num_threads())}
    learn(network, episodes, DqnSettings(updates=1), random, **options)
    after = torch.get_num_threads()
    torch.set_num_threads(before)
    assert (during, after) == ({1}, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "papr"}, "Did you mean 'paper'"),
        ({"update": "3"}, "Did you mean 'updates'"),
        ({"batch": "0"}, "whole number above 0"),
        ({"discount": "nan"}, "from 0 to 1"),
        ({"updates": "999999999"}, "at most"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        make_policy("dqn:{}={}".format(*options.popitem()), "dqn", read_rewards(), "cpu")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_a_saved_network_decides_alike_on_cpu_and_gpu(tmp_path):
    ns.replay(policies="dqn:updates=100", device="cuda", save_network=tmp_path / "w.safetensors")
    other = ns.simulate(policies="naive", patients=30, years=2).cohort()
    cpu, gpu = (ns.replay(other, tmp_path / "w.safetensors", device=d) for d in ("cpu", "cuda"))
    assert (
        cpu.actions[str(tmp_path / "w.safetensors")] != next(iter(gpu.actions.values()))
    ).mean() < 1e-3


@pytest.mark.parametrize("huber", [False, True])
def test_training_takes_the_steps_of_autograd_and_adam(huber, monkeypatch):
    # With one lesion and one action, every batch is the same, so only dropout is left to chance.
    monkeypatch.setattr("nevisim.policies.dqn.q_learning.DROPOUT", 0)
    random = np.random.default_rng(0)
    state, network = random.normal(size=(1, 5)).astype(np.float32), QNetwork(5, 2, 1, random)
    plain, settings = deepcopy(network), DqnSettings(30, 4, 2, feature_decay=0.1)
    episodes = Episodes(state, np.array([[3.0]]), np.ones(1), np.ones(1), np.arange(2))
    learn(network, episodes, settings, random, features=3, huber=huber)
    optimiser, loss = torch.optim.Adam(plain.parameters()), HuberLoss() if huber else MSELoss()
    for left in 1 - np.arange(30) / 30:
        optimiser.zero_grad()
        loss(plain(torch.from_numpy(state)), torch.tensor([[3.0]])).backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), 1)
        optimiser.param_groups[0]["lr"] = settings.learning_rate * left
        optimiser.step()
        plain.hidden.weight.data[:, :3] *= 1 - 0.1 * left
    for name, weights in plain.arrays().items():
        assert network.arrays()[name] == pytest.approx(weights, abs=1e-4)


def test_the_gradient_under_dropout_is_autograds():
    network, seeded = QNetwork(6, 2, 3, np.random.default_rng(0)), torch.Generator().manual_seed(0)
    state, slope, lots = (torch.rand(9, n, generator=seeded) - 0.5 for n in (8, 3, network.UNITS))
    layers = network.layers()
    units = layers.units(state) * (lots < 0.25) / 0.75
    expected = torch.autograd.grad(layers.values(state, units), layers, slope)
    with torch.no_grad():
        layers.backpropagate(state, units, slope, 0.75, gradient := layers.packed()[1])
    torch.testing.assert_close(tuple(gradient), expected)


def test_with_no_exploring_only_the_action_that_the_baseline_favours_is_learnt():
    random, state = np.random.default_rng(0), np.ones((1, 1), np.float32)
    network = QNetwork(1, 1, 2, random)
    network.scale_values(0)
    payoffs, baseline = np.array([[5.0, 2]]), np.array([[0.0, 1]])
    episodes = Episodes(state, payoffs, np.ones(1), np.ones(1), np.arange(2), baseline)
    greedy = DqnSettings(200, 32, 8, explore_from=0, explore_to=0)
    learn(network, episodes, greedy, random, features=0, huber=False)
    assert network(torch.from_numpy(state))[0].tolist() == pytest.approx([0, 1], abs=0.03)
