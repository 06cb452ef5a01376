"""Check both Q-networks on a GPU against the CPU, and time them there.

Usage: python benchmarks/gpu_check.py [--device cuda] [--largest ROWS] [--compiled]

It needs torch and numpy alone, and runs straight from the checkout. The states are those of
simulated patients, from record_states.py. It exits with an error if the device fails a check.
"""

import argparse
import ast
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from time import perf_counter
from types import SimpleNamespace

import numpy as np
import torch

CHECKOUT = Path(__file__).resolve().parents[1]
BATCHES = 1, 64, 512, 4096, 32_768, 262_144, 2_097_152
REPEATS = 300  # of the recorded rows, for each thread
TOLERANCE = 1e-3  # of an output, in logits or in needless excisions
PAYOFFS = np.array([[0, -0.1, -1], [-10, -6, 0]])  # the default table


def attach_stub(package, file):
    """Stands in for lazy_loader, through which a subpackage exports what its stub lists."""
    lines = ast.parse(Path(f"{file}i").read_text()).body
    homes = {name.name: line.module for line in lines for name in getattr(line, "names", ())}

    def find(name):
        if name not in homes:
            raise AttributeError(name)
        return getattr(import_module(f".{homes[name]}", package), name)

    return find, lambda: list(homes), list(homes)


sys.modules["lazy_loader"] = SimpleNamespace(attach_stub=attach_stub)
sys.modules["nevisim"] = module_from_spec(
    spec_from_file_location("nevisim", CHECKOUT / "__init__.py")
)

from nevisim.policies.dqn import q_learning
from nevisim.policies.dqn.network import QNetwork
from nevisim.policies.dqn.settings import DqnSettings
from nevisim.policies.networks import as_float32, infer, one_thread
from nevisim.policies.rl import learning
from nevisim.policies.rl.network import Prices, RlNetwork, actions_of

with np.load(CHECKOUT / "benchmarks/simulated_states.npz") as recorded:
    STEPS = learning.Experience(**recorded)
STATES = STEPS.state.astype(np.float32)


class Rl:
    """The shipped network, under the first recorded patient's reward table."""

    name, states = "rl", STATES

    def network(self):
        # A safetensors file is the length of a JSON header, the header, and the numbers.
        content = (CHECKOUT / "policies/rl/built_in_rl.safetensors").read_bytes()
        start = 8 + int.from_bytes(content[:8], "little")
        header, network = json.loads(content[8:start]), RlNetwork(np.random.default_rng(0))
        numbers = {}
        for name, tensor in network.state_dict().items():
            first, last = header[name]["data_offsets"]
            numbers[name] = np.frombuffer(content[start + first : start + last], "<f4")
            numbers[name] = numbers[name].reshape(tensor.shape)
        network.load_arrays(numbers)
        return network

    def function(self, network):
        prices = Prices.of(as_float32(STEPS.terms[:1], network.device))
        return lambda states: network(states, prices.for_rows(len(states)))

    def actions(self, outputs):
        return actions_of(torch.from_numpy(outputs)).numpy()

    def train(self, device):
        """Return an untrained network's error in the risk, before and after, and the updates."""
        network = RlNetwork(np.random.default_rng(0)).to(device)
        schedule = learning.Schedule(rounds=1, steps_per_target=25, batch=512, learning_rate=0.003)

        def error():
            logit = infer(network.risk_logit, STATES.__getitem__, len(STATES), device)
            return np.average(np.logaddexp(0, logit) - STEPS.melanoma * logit, weights=STEPS.weight)

        before = error()
        learning.learn(network, [STEPS], schedule, 0)
        return before, error(), schedule.steps_per_target * schedule.targets_per_round


class Dqn:
    """The paper's network. Its scores are the first recorded inputs; its features mix them all."""

    def __init__(self, features, scores):
        mixing = np.random.default_rng(0).normal(0, 0.02, (STATES.shape[1], features))
        self.states = np.hstack([STATES @ mixing, STATES[:, :scores]], dtype=np.float32)
        self.name, self.features, self.scores = f"dqn, {features + scores} inputs", features, scores

    def network(self):
        return QNetwork(self.features + self.scores, self.scores, 3, np.random.default_rng(0))

    def function(self, network):
        return network

    def actions(self, outputs):
        return outputs.argmax(axis=1)

    def train(self, device):
        """Return the squared error of the Q-values, before and after, and the updates."""
        network, settings = self.network().to(device), DqnSettings(updates=100)
        payoffs, rows = PAYOFFS[STEPS.melanoma * 1], len(STATES)
        episodes = q_learning.Episodes(
            self.states, payoffs, np.ones(rows), STATES[:, 0], np.arange(rows + 1)
        )

        def error():
            return np.square(infer(network, self.states.__getitem__, rows, device) - payoffs).mean()

        before, random = error(), np.random.default_rng(0)
        q_learning.learn(network, episodes, settings, random, features=self.features, huber=False)
        return before, error(), settings.updates


def compare(case, function, device):
    """Return whether the device gives the CPU's outputs, having said how its decisions differ.

    Two threads each send the recorded rows in an order of their own, often enough for several
    transfers to be under way at once.
    """
    recorded, cpu = len(case.states), torch.device("cpu")
    expected = infer(case.function(case.network()), case.states.__getitem__, recorded, cpu)
    repeats = 1 if device == cpu else REPEATS
    rows = np.random.default_rng(0).permutation(np.arange(2 * repeats * recorded) % recorded)

    def send(own):
        return infer(function, lambda chunk: case.states[own[chunk]], len(own), device)

    with ThreadPoolExecutor(2) as pool:
        found, expected = np.concatenate(list(pool.map(send, np.split(rows, 2)))), expected[rows]
    differ, gap = (case.actions(expected) != case.actions(found)).sum(), abs(found - expected).max()
    print(f"  {differ} of {len(found):,} decisions differ from the CPU's; outputs by {gap:.0e}")
    return gap < TOLERANCE


def trains(case, device):
    """Return whether training lowers the error by about as much as it does on the CPU."""
    before, on_cpu, _ = case.train(torch.device("cpu"))
    start = perf_counter()
    _, after, updates = case.train(device)
    print(
        f"  {updates} updates take the error from {before:.3f} to {after:.3f} "
        f"({on_cpu:.3f} on the CPU), in {perf_counter() - start:.2f} s"
    )
    return abs(after - on_cpu) < 0.1 * (before - on_cpu)


def millions_a_second(work, rows, device):
    """The best of three runs of at least 0.03 s, after one to warm up."""
    rates, wait = [], torch.get_device_module(device).synchronize
    for _ in range(4):
        calls, start = 0, perf_counter()
        while not calls or perf_counter() - start < 0.03:
            work()
            wait()
            calls += 1
        rates.append(calls * rows / (perf_counter() - start) / 1e6)
    return max(rates[1:])


@torch.inference_mode()
def rates(case, rows, function, device):
    """On one CPU thread, on the device with both transfers, and with the states already there."""
    states, cpu = np.resize(case.states, (rows, case.states.shape[1])), torch.device("cpu")
    on_cpu, resident, some = (
        case.function(case.network()),
        as_float32(states, device),
        min(rows, 32_768),
    )
    with one_thread():
        return (
            millions_a_second(lambda: infer(on_cpu, states.__getitem__, some, cpu), some, cpu),
            millions_a_second(
                lambda: infer(function, states.__getitem__, rows, device), rows, device
            ),
            millions_a_second(lambda: function(resident), rows, device),
        )


@torch.inference_mode()
def compiled(case, rows, function, device):
    """Say what torch.compile adds for resident states, at full precision and at two lower ones."""
    resident = as_float32(np.resize(case.states, (rows, case.states.shape[1])), device)
    expected = case.actions(function(resident).cpu().numpy())
    torch.compiler.reset()
    for precision in "float32", "TF32", "bfloat16":
        torch.set_float32_matmul_precision("high" if precision == "TF32" else "highest")
        start, fast = perf_counter(), torch.compile(function, dynamic=False)
        with torch.autocast(device.type, torch.bfloat16, enabled=precision == "bfloat16"):
            moved = np.mean(case.actions(fast(resident).float().cpu().numpy()) != expected)
            seconds = perf_counter() - start
            rate = millions_a_second(partial(fast, resident), rows, device)
        print(
            f"  {precision}, compiled in {seconds:.0f} s: {rate:,.0f}; {moved:.2%} decide otherwise"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cuda", type=torch.device)
    parser.add_argument("--largest", type=int, default=BATCHES[-1], help="rows in a batch")
    parser.add_argument("--compiled", action="store_true", help="also try torch.compile")
    given = parser.parse_args()
    if not torch.get_device_module(device := given.device).is_available():
        sys.exit(f"torch {torch.__version__} finds no {device} device here.")
    print(torch.cuda.get_device_name() if device.type == "cuda" else device, torch.__version__)
    failed = []
    for case in Rl(), Dqn(0, 3), Dqn(512, 7):
        print(case.name)
        function = case.function(case.network().to(device))
        if not all([compare(case, function, device), trains(case, device)]):
            failed.append(case.name)
        print("  Million decisions a second: one CPU thread, with transfers, resident")
        for rows in (batches := [rows for rows in BATCHES if rows <= given.largest]):
            figures = (f"{rate:10.3f}" for rate in rates(case, rows, function, device))
            print(f"  {rows:>9,} rows", *figures, flush=True)
        if given.compiled:
            compiled(case, batches[-1], function, device)
    sys.exit(f"Failed: {'; '.join(failed)}." if failed else None)


if __name__ == "__main__":
    main()
