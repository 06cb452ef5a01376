"""`rl` by device: decisions a second by batch size, a whole simulation, and a step of training."""

from dataclasses import replace
from time import perf_counter

import numpy as np
import torch

import nevisim as ns
from nevisim.cohorts.model import World
from nevisim.policies.networks.network import as_float32, one_thread
from nevisim.policies.rewards.table_range import terms_of
from nevisim.policies.rl.inputs import INPUTS
from nevisim.policies.rl.learner import SHIPPED
from nevisim.policies.rl.learning import Schedule, learn
from nevisim.policies.rl.network import Prices
from nevisim.policies.specs import make_policy
from nevisim.simulator.training.rl_training import _sample

BATCHES, PATIENTS, REPEATS = (1, 64, 512, 3000, 12_000, 65_000, 1 << 20), 20_000, 3
TABLE, RANDOM = ns.read_rewards(), np.random.default_rng(0)


def seconds(work, device, times=1):
    """The median time of some work, after a first run to warm up."""
    taken = []
    for _ in range(1 + REPEATS):
        start = perf_counter()
        for _ in range(times):
            work()
        torch.get_device_module(device).synchronize()
        taken.append((perf_counter() - start) / times)
    return np.median(taken[1:])


@torch.inference_mode()
def rates(network, batch, device):
    """Millions a second with the states on the device, and with both transfers."""
    states = RANDOM.standard_normal((batch, len(INPUTS)), np.float32)
    resident, terms = as_float32(states, device), as_float32(terms_of(TABLE.cells[None]), device)
    prices, times = Prices.of(terms).for_rows(batch), min(max(100_000 // batch, 1), 100)
    ways = (
        lambda: network(resident, prices),
        lambda: network(as_float32(states, device), prices).cpu().numpy(),
    )
    return [batch / seconds(way, device, times) / 1e6 for way in ways]


def step_ms(batch, device):
    policy = make_policy(SHIPPED, "rl", TABLE, device)
    schedule = replace(Schedule(), rounds=1, targets_per_round=1, steps_per_target=100, batch=batch)
    steps = [_sample(World.of(ns.read_scenario()), policy, Schedule(sample_size=0.3), 0, 0)]
    return seconds(lambda: learn(policy.network, steps, schedule, 0), device) / 100 * 1000


for device in "cpu", "cuda", "mps":
    if not torch.get_device_module(device).is_available():
        print(f"{device}: not available")
        continue
    print(torch.cuda.get_device_name() if device == "cuda" else f"{device}, on one thread")
    network = make_policy(SHIPPED, "rl", TABLE, device).network
    for batch in BATCHES:
        with one_thread():
            resident, moved = rates(network, batch, device)
        print(f"  {batch:>9,} rows: {resident:8.3f} million a second; {moved:.3f} with transfers")
    print(f"  a step of training on 2,048 rows: {step_ms(2048, device):.1f} ms")
    ns.simulate(None, SHIPPED, patients=100, device=device)
    start = perf_counter()
    decisions = ns.simulate(None, SHIPPED, patients=PATIENTS, device=device).summary["decisions"][0]
    print(
        f"  a whole simulation: {decisions / (perf_counter() - start) / 1e6:.1f} million a second"
    )
