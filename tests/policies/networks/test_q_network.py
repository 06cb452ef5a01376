import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from nevisim import InputError
from nevisim.policies.dqn.network import QNetwork
from nevisim.policies.networks.inference import ROWS_PER_CHUNK, infer
from nevisim.policies.networks.network import pick_device, q_target
from nevisim.policies.networks.weights import load_weights, save_weights


def test_the_q_target_keeps_the_next_value_unless_the_patient_died():
    goals = q_target(torch.ones(2), 0.9, torch.tensor([10.0, 10]), torch.tensor([False, True]))
    assert goals.tolist() == [10, 1]


def test_chunked_inference_is_the_papers_network():
    random = np.random.default_rng(0)
    network, states = QNetwork(512, 7, 3, random), random.random((5000, 519))
    w = network.arrays()
    hidden = np.maximum(states[:, :512] @ w["hidden.weight"].T + w["hidden.bias"], 0)
    expected = np.hstack([hidden, states[:, 512:]]) @ w["head.weight"].T + w["head.bias"]
    asked = []

    def chunk(rows):
        asked.append(len(states[rows]))
        return states[rows]

    assert infer(network, chunk, 5000, pick_device("cpu")) == pytest.approx(expected, abs=1e-4)
    assert hidden.shape[1] == 256
    assert max(asked) == ROWS_PER_CHUNK


def test_absorbed_scales_give_the_same_values_on_raw_states():
    random = np.random.default_rng(0)
    network, raw = QNetwork(5, 2, 3, random), random.normal(size=(9, 5))
    centre, spread = random.normal(size=5), random.uniform(0.5, 2, 5)
    before = 3 * network(torch.tensor((raw - centre) / spread).float()).detach().numpy()
    network.unstandardise(centre, spread, 3)
    assert network(torch.tensor(raw).float()).detach().numpy() == pytest.approx(before, abs=1e-4)


def test_a_missing_device_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert pick_device("auto").type == "cpu"
    with pytest.raises(InputError, match="'cuda' is not available"):
        pick_device("cuda")


def test_the_network_needs_torch_and_numpy_alone():
    others = ["polars", "pandas", "scipy", "sklearn", "numba", "simpy", "safetensors", "pydantic"]
    blocked = f"import sys; sys.modules.update(dict.fromkeys({others}))"
    code = f"{blocked}; import nevisim.policies.networks.network"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_weights_come_back_as_saved(tmp_path):
    weight = np.arange(6, dtype=np.float32).reshape(2, 3).T
    save_weights(tmp_path / "a.safetensors", "dqn", {"w": weight}, {"units": [1]})
    kind, tensors, settings = load_weights(tmp_path / "a.safetensors")
    assert (kind, tensors["w"].tolist(), settings) == ("dqn", weight.tolist(), {"units": [1]})
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["a.safetensors"]


LATER = {"nevisim": json.dumps({"format_version": 99, "kind": "dqn", "settings": {}})}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-3]), "damaged"),
        (lambda path: path.write_text("patient_id,score\n"), "not a safetensors file"),
        (lambda path: path.unlink(), "no file"),
        (lambda path: save_file({"w": np.ones(2)}, path), "not a network that nevisim saved"),
        (lambda path: save_file({"w": np.ones(2)}, path, LATER), "formats up to 2, not 99"),
        (lambda path: save_weights(path, "dqn", {"w": np.array([np.nan])}, {}), "not numbers"),
    ],
)
def test_bad_weight_files_are_refused(tmp_path, spoil, message):
    path = tmp_path / "a.safetensors"
    save_weights(path, "dqn", {"w": np.ones(4)}, {})
    spoil(path)
    with pytest.raises(InputError, match=message):
        load_weights(path)
