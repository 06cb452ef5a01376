"""Saved networks: those of earlier releases still decide as they did; damaged ones are refused."""

from pathlib import Path

import numpy as np
import pytest

import nevisim as ns
from nevisim.policies.networks.weights import load_weights
from nevisim.policies.observation import first_sight
from nevisim.policies.rl.learner import SHIPPED
from nevisim.policies.rl.learning import Schedule
from nevisim.policies.specs import make_policy
from nevisim.simulator.training import rl_training

RELEASED = Path(__file__).parents[2] / "released/0.1.0"
SEEN = first_sight(np.array([0, 1e-9, 1e-4, 0.02, 0.3, 0.9, 1 - 1e-9, 1]), np.array([0, 4, 8]))


def policy(path):
    return make_policy(path, "", ns.read_rewards(), "cpu")


def test_released_networks_give_the_values_that_their_release_gave():
    dqn = [-0.6784, -0.6784, 1.7867, 6.3379, -2.0265, -3.4917, -19.6244, -19.6244]
    rl = [-0.09341, -0.09339, -0.04012, -0.15204, -5.42055, -4.49316, -4.79317, -4.79317]
    assert policy(RELEASED / "dqn.safetensors").values(SEEN)[:, 2] == pytest.approx(dqn, abs=1e-3)
    assert policy(RELEASED / "rl.safetensors").outputs(SEEN)[0] == pytest.approx(rl, abs=1e-4)


@pytest.mark.parametrize("kind", ["rl", "dqn"])
@pytest.mark.parametrize("start", [0.1, 0.25, 0.5])
def test_released_weights_that_are_half_zeros_are_refused(kind, start, tmp_path):
    content = np.fromfile(RELEASED / f"{kind}.safetensors", np.uint8)
    content[int(start * len(content)) :][: len(content) // 2] = 0
    content.tofile(tmp_path / "half.safetensors")
    with pytest.raises(ns.InputError, match=r"half\.safetensors is damaged: a long part"):
        policy(tmp_path / "half.safetensors")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda content: content[:-4] + bytes([content[-4] ^ 1]) + content[-3:],
        lambda content: content.replace(b": 3650", b": 3651"),
        lambda content: content.replace(b"sha256", b"sha255"),
    ],
)
def test_the_least_change_to_weights_or_settings_is_refused(spoil, tmp_path):
    (tmp_path / "w.safetensors").write_bytes(spoil(SHIPPED.read_bytes()))
    with pytest.raises(ns.InputError, match="fails its checksum"):
        load_weights(tmp_path / "w.safetensors")


def test_rl_keeps_what_it_was_told_of_its_clinic(tmp_path):
    told = ns.simulate(None, "rl", patients=1, settings={"scores.auc": 0.8}).study.policies["rl"]
    told.save(tmp_path / "w.safetensors")
    risk = told.explain(SEEN)["risk"]
    assert (policy(tmp_path / "w.safetensors").explain(SEEN)["risk"] == risk).all()
    assert (policy(SHIPPED).explain(SEEN)["risk"] != risk).any()


def test_rl_trains_once_where_the_cache_cannot_be_written(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NEVISIM_CACHE", str(tmp_path / "file/cache"))
    monkeypatch.setattr(
        rl_training,
        "Schedule",
        lambda: Schedule(rounds=1, samples_per_round=1, sample_size=0.1, steps_per_target=2),
    )
    run = {"patients": 50, "years": 2, "settings": {"cohort.mean_lesions": 2}}
    first = ns.simulate(None, "rl", **run).summary
    monkeypatch.delattr(rl_training, "train_rl")
    assert ns.simulate(None, "rl", **run).summary.equals(first)
