import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given, strategies as st
from polars.testing import assert_frame_equal

import nevisim as ns
from nevisim.analysis.study.policy_map import policy_map
from nevisim.cohorts.model import World
from nevisim.policies.rewards.table_range import TableRange, cells_of, terms_of
from nevisim.policies.rl.learner import SHIPPED
from nevisim.policies.rl.learning import Experience, Schedule, learn, targets
from nevisim.policies.rl.network import TableNetwork
from nevisim.policies.specs import make_policy
from nevisim.simulator.training import experience, rl_training
from nevisim.simulator.training.patients import TrainingSample

TINY = {"cohort.mean_lesions": 4, "cohort.years": 2, "melanoma.rate": 0.2}
no_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")

# A small problem: a lesion is seen up to four times, and signals only once it is monitored.
VISITS, PRIOR, MONTHS = 4, np.array([0.01, 0.05, 0.15]), 3
SIGNALS = np.array([0.15, 0.85])  # the chance of one if benign, and if melanoma
CELLS = np.array([[0, -0.1, -1, 0, -0.1], [-10, -6, 0, -0.5, -0.1]])


def toy_state(kind, visit, looks, signals):
    return np.stack([kind - 1, visit / 2, looks / 2, signals / 2], axis=-1).astype(np.float32)


def toy_value(choose):
    """The exact expected reward of a policy, or of the optimum if `choose` is None."""

    @cache
    def value(kind, visit, looks, signals):
        """Weighted by the chance of reaching this history."""
        chance = np.array([1 - PRIOR[kind], PRIOR[kind]])
        chance = chance * SIGNALS**signals * (1 - SIGNALS) ** (looks - signals)
        options = chance @ CELLS[:, :3]
        if visit < VISITS - 1:
            waiting = chance @ CELLS[:, 3] * MONTHS
            options[0] = waiting + value(kind, visit + 1, looks, signals)
            options[1] = waiting + chance @ CELLS[:, 4]
            options[1] += sum(value(kind, visit + 1, looks + 1, signals + seen) for seen in (0, 1))
        return (
            options.max()
            if choose is None
            else options[choose(toy_state(kind, visit, looks, signals))]
        )

    return np.mean([value(kind, 0, 0, 0) for kind in range(3)])


def toy_experience(random, lesions=30_000):
    kind, melanoma = random.integers(3, size=lesions), random.random(lesions) < 0.5
    weight = 2 * np.where(melanoma, PRIOR[kind], 1 - PRIOR[kind])
    looks, signals, rows, cells = np.zeros(lesions), np.zeros(lesions), [], CELLS[melanoma * 1]
    terms = terms_of(CELLS[None]).repeat(lesions, axis=0)
    for visit in np.arange(VISITS)[:, None].repeat(lesions, axis=1):
        state, action = toy_state(kind, visit, looks, signals), random.integers(2, size=lesions)
        looks, signals = (
            looks + action,
            signals + action * (random.random(lesions) < SIGNALS[melanoma * 1]),
        )
        ended = visit == VISITS - 1
        reward = np.where(
            ended, cells[np.arange(lesions), action], cells[:, 3] * MONTHS + cells[:, 4] * action
        )
        after = toy_state(kind, visit + 1, looks, signals)
        rows.append(
            (
                state,
                terms,
                melanoma,
                action,
                reward,
                visit * 0.0,
                ended,
                after,
                melanoma,
                weight,
                np.ones(lesions),
            )
        )
    columns = map(np.concatenate, zip(*rows, strict=True))
    return Experience(*(c.astype(np.float32) if c.dtype.kind == "f" else c for c in columns))


@pytest.mark.parametrize("seed", range(3))
def test_the_learner_nears_the_exact_optimum(seed):
    random = np.random.default_rng(seed)
    network = TableNetwork(4, 0, random)
    schedule = Schedule(rounds=25, checkpoints=1)
    learn(network, lambda _: toy_experience(random), lambda: 0, schedule, seed)
    prices = network.encode(torch.tensor(terms_of(CELLS[None]), dtype=torch.float32))
    learned = toy_value(
        lambda state: int(network(torch.tensor(state)[:, None], prices)[:3].argmax())
    )
    best, nothing, everything = toy_value(None), toy_value(lambda _: 0), toy_value(lambda _: 2)
    assert nothing == pytest.approx(-PRIOR.mean() * 14.5)
    assert best > max(nothing, everything) + 0.2
    share = (learned - nothing) / (best - nothing)
    assert 0.98 <= share <= 1 + 1e-9


def test_discounting_follows_elapsed_time():
    """The next state is a sure melanoma, whose excision is worth 10."""
    network = TableNetwork(1, 0, np.random.default_rng(0))
    network.head_bias.data[0, 0] = 30
    terms = torch.tensor([[10, 0.6, 0, 0.1, 0.1, 0.1, 1.0]]).repeat(4, 1)
    state, yes = torch.zeros(4, 1), torch.ones(4, dtype=torch.bool)
    years, ended = torch.tensor([1, 0.25, 2, 1]), torch.tensor([False, False, False, True])
    batch = Experience(state, terms, yes, None, torch.ones(4), years, ended, state, yes, None, None)
    expected = [10, 1 + 10 * 0.9**0.25, 1 + 8.1, 1]
    assert targets(network, batch, 1 / 0.9 - 1).tolist() == pytest.approx(expected)


def test_experience_adds_up_to_the_reward_that_is_reported(monkeypatch):
    for name, value in (
        ("LEAST_KEPT", 1),
        ("LEAST_EXPLORED", 0),
        ("MOST_EXPLORED", 0),
        ("MOST_ROWS_PER_PATIENT", 10**6),
    ):
        monkeypatch.setattr(experience, name, value)
    table, settings = ns.read_rewards(), {"cohort.mean_lesions": 10, "melanoma.rate": 0.1}
    sample = TrainingSample.draw(World.of(ns.read_scenario(None, settings)), table, 0, size=0.1)
    policy = make_policy(SHIPPED, "rl", table, "cpu")
    terms = terms_of(table.cells[None]).repeat(len(sample.weight), axis=0)
    steps = experience.collect(sample, policy, terms, np.random.default_rng(0))

    first = np.full(sample.group.population.lesions.bounds[-1], np.inf)
    group = replace(sample.group, given_tables=cells_of(terms))
    record = group.open(sample.idle, lethal=False)
    record.clinic.run(
        policy, lambda seen, _: np.minimum.at(first, seen._lesion, seen.day.astype(float))
    )
    melanomas = pl.DataFrame(record.melanomas).filter("arisen")
    shown = first[melanomas["lesion"]]
    before = np.where(
        np.isinf(shown),
        melanomas["months"],
        (shown - melanomas["onset"].to_numpy()).clip(0) / (365 / 12),
    )
    beyond_control = -0.5 * before.sum() - 10 * np.isinf(shown).sum()
    total = record.outcomes.reward(table).sum()
    # The reward counts an excision that death forestalled as a dismissal, and the steps do not.
    forestalled = (~record.excisions["done"]).sum()
    assert steps.reward.sum(dtype=float) + beyond_control == pytest.approx(
        total, abs=0.1 + 10 * forestalled
    )
    assert len(steps.reward) == record.outcomes.decisions.sum()
    assert steps.ended.sum() == np.isfinite(first).sum()
    assert (
        steps.next_state[~steps.ended, 1] == steps.state[~steps.ended, 0]
    ).all()  # the same lesion


@given(st.integers(0, 1000), st.floats(0.01, 1000), st.floats(-50, 50))
def test_terms_ignore_scale_and_level(seed, scale, level):
    terms = TableRange().draw(5, np.random.default_rng(seed))
    cells = cells_of(terms) * scale
    cells[..., :3] += level
    assert TableRange().check(cells) == pytest.approx(terms, abs=1e-6)


def test_the_shipped_weights_fit_and_beat_the_tuned_rule(monkeypatch):
    monkeypatch.delattr(rl_training, "train_rl")
    result = ns.simulate(
        policies=["change", "rl"], patients=3000, seed=11, settings={"survival.iv": 0.1}
    )
    assert result.comparison.difference("rl", "change", "reward")[1] > 0
    assert not any("other settings" in note for note in result.notes())


def test_scaling_a_table_changes_no_decision():
    table = ns.read_rewards()
    scaled = replace(table, values=table.values * 7.3, time=table.time * 7.3)
    one, other = (ns.simulate(None, SHIPPED, rewards=t, patients=300) for t in (table, scaled))
    assert_frame_equal(one.summary.drop("reward"), other.summary.drop("reward"))
    assert other.audit(0)["value_monitor"].to_numpy() == pytest.approx(
        7.3 * one.audit(0)["value_monitor"].to_numpy(), rel=1e-5
    )


def test_higher_stakes_bring_more_excisions():
    tables = [ns.rewards_from_answers(answer) for answer in (2, 10, 100)]
    rows = pl.concat(ns.simulate(None, SHIPPED, rewards=t, patients=1000).summary for t in tables)
    assert (rows["benign_excised"].diff().drop_nulls() > 0).all()
    assert (rows["months_undetected"].diff().drop_nulls() < 0).all()


def test_each_patients_own_table_is_the_one_in_force():
    settings = {"preferences.excisions_per_melanoma": 20, "preferences.excisions_spread": 1}
    result = ns.simulate(None, SHIPPED, patients=30, settings=settings)
    answers = []
    for patient in 3, 4:
        own = result.audit(patient)
        answers.append(-own["reward_melanoma_dismiss"][0])
        alone = ns.simulate(None, SHIPPED, patients=5, rewards=ns.rewards_from_answers(answers[-1]))
        assert_frame_equal(own, alone.audit(patient), abs_tol=1e-3)
        best = (
            own.select("value_dismiss", "value_monitor", "value_excise").to_numpy().argmax(axis=1)
        )
        assert own["action"].to_list() == [ns.Action(action).label for action in best]
    assert answers[0] != answers[1]


@pytest.mark.parametrize(
    "arguments",
    [
        {"rewards": ns.rewards_from_answers(500)},
        {"rewards": ns.rewards_from_answers(10, 1000)},
        {
            "settings": {
                "preferences.excisions_per_melanoma": 150,
                "preferences.excisions_spread": 1,
            }
        },
    ],
)
def test_a_table_outside_the_range_is_refused(arguments):
    with pytest.raises(ns.InputError, match=r"outside the range.*nevisim train --rewards"):
        ns.simulate(None, "rl", patients=50, **arguments)


def test_another_scenario_trains_once_and_is_cached(monkeypatch, tmp_path):
    monkeypatch.setenv("NEVISIM_CACHE", str(tmp_path))
    monkeypatch.setattr(rl_training, "Schedule", lambda: Schedule(rounds=1, steps_per_target=5))
    first = ns.simulate(None, "rl", patients=100, settings=TINY)
    ns.simulate(None, "rl", patients=10, settings=TINY | {"scores.auc": 0.8})
    assert len(list(tmp_path.iterdir())) == 2
    monkeypatch.delattr(rl_training, "train_rl")
    assert_frame_equal(first.summary, ns.simulate(None, "rl", patients=100, settings=TINY).summary)


def test_train_then_simulate_then_replay(cli, tmp_path):
    settings = [word for key, value in TINY.items() for word in ("--set", f"{key}={value}")]
    weights, table = tmp_path / "w.safetensors", tmp_path / "table.csv"
    ns.rewards_from_answers(500).to_frame().write_csv(table)
    status, printed, _ = cli(
        "train", *settings, "--rounds", 1, "--rewards", table, "--out", weights
    )
    assert status == 0 and "change" in printed
    assert "outside the range" in cli("simulate", "--policy", weights)[2]
    result = ns.simulate(None, weights, rewards=table, patients=30)
    assert any("other settings: cohort.years" in note for note in result.notes())
    replayed = ns.replay(result.cohort(), weights, rewards=table)
    assert replayed.summary["decisions"][0] > 30
    with pytest.raises(ns.InputError, match="needs a 'changed' column"):
        ns.replay(result.cohort().drop("changed"), weights, rewards=table)
    with pytest.raises(ns.InputError, match="nevisim train"):
        ns.replay(None, "rl")


def test_the_map_of_a_rule_is_that_rule():
    rule = make_policy("change:excise=0.5,monitor=0.1", "", ns.read_rewards(), "cpu")
    cells = policy_map(rule, World.of(ns.read_scenario()))
    assert (cells.filter(situation="Recall: changed")["action"] == 2).all()
    fresh = cells.filter(situation="No kept image")
    assert fresh["action"].to_list() == np.digitize(fresh["score"], [0.1, 0.5]).tolist()


def test_the_network_needs_only_torch_and_numpy():
    code = "import sys, nevisim.policies.rl.learning\n"
    code += "print({'polars', 'numba', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@no_gpu
@pytest.mark.parametrize(
    "settings", [{}, {"preferences.excisions_per_melanoma": 20, "preferences.excisions_spread": 1}]
)
def test_cpu_and_gpu_decide_alike(settings):
    cpu, gpu = (
        ns.simulate(None, SHIPPED, patients=500, settings=settings, device=d)
        for d in ("cpu", "cuda")
    )
    assert_frame_equal(cpu.audit(0), gpu.audit(0), abs_tol=1e-3)
    assert gpu.summary["benign_excised"][0] == pytest.approx(
        cpu.summary["benign_excised"][0], abs=2
    )


@no_gpu
def test_training_on_the_gpu():
    trained = ns.train(settings=TINY, rounds=4, device="cuda")
    assert trained.policy.network.device.type == "cuda"
    assert trained.trial.summary["melanomas_caught"][1] > 0


def test_a_network_given_as_an_object_takes_the_table_in_force():
    network, table = (
        make_policy(SHIPPED, "", ns.read_rewards(), "cpu"),
        ns.rewards_from_answers(100),
    )
    summary = ns.simulate(
        None, {"object": network, "file": SHIPPED}, rewards=table, patients=200
    ).summary
    assert summary["reward"].n_unique() == 1
    with pytest.raises(ns.InputError, match="outside the range"):
        ns.simulate(None, network, rewards=ns.rewards_from_answers(5000))
    priced = ns.economics(policies=network, patients=20, years=3)
    assert any("other settings: cohort.years" in note for note in priced.notes())


def test_oversampling_leaves_the_risk_calibrated():
    """Weighted, new experience holds as many melanomas as the risks predict; unweighted, more."""
    policy, world = make_policy(SHIPPED, "", ns.read_rewards(), "cpu"), World.of(ns.read_scenario())
    sample = TrainingSample.draw(world, policy.rewards, 4, size=0.5)
    terms = terms_of(policy.rewards.cells[None]).repeat(len(sample.weight), axis=0)
    steps = experience.collect(sample, policy, terms, np.random.default_rng(0))
    prices = policy.network.encode(torch.tensor(steps.terms))
    risk = policy.network(torch.tensor(steps.state).T, prices)[3].detach().numpy()
    assert steps.weight @ steps.melanoma == pytest.approx(steps.weight @ risk, rel=0.15)
    assert steps.melanoma.sum() > 1.5 * risk.sum()
