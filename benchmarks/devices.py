"""`rl`'s decisions a second by device and batch size: the bare network, and a whole simulation."""

from concurrent.futures import ThreadPoolExecutor
from time import perf_counter

import torch

import nevisim as ns
from nevisim.policies.rewards.table_range import terms_of
from nevisim.policies.rl.learner import SHIPPED
from nevisim.policies.rl.state import INPUTS
from nevisim.policies.specs import make_policy
from nevisim.simulator.generated.groups import cores

BATCHES, ROWS, PATIENTS = (1, 64, 2048, 12_000, 65_000, 1 << 20), 1 << 23, 40_000
TABLE = ns.read_rewards()


def bare(network, batch, workers):
    """With several workers, each runs its own batches on one thread, as a simulation's do."""
    terms = torch.tensor(terms_of(TABLE.cells[None]), dtype=torch.float32, device=network.device)
    repeats = min(ROWS // batch, 2000)

    @torch.inference_mode()
    def work(_):
        torch.set_num_threads(cores() // workers)
        states, prices = (
            torch.rand(len(INPUTS), batch, device=network.device),
            network.encode(terms),
        )
        for _ in range(repeats):
            values = network(states, prices)
        values.cpu()  # waits for the device

    with ThreadPoolExecutor(workers) as pool:
        start = perf_counter()
        list(pool.map(work, range(workers)))
        return workers * repeats * batch / (perf_counter() - start)


for device in "cpu", "cuda", "mps":
    if not torch.get_device_module(device).is_available():
        print(f"{device}: not available")
        continue
    policy, rates = make_policy(SHIPPED, "rl", TABLE, device), []
    for batch in BATCHES:
        ways = (1, cores()) if device == "cpu" else (1, 1)
        rates.append(max(bare(policy.network, batch, workers) for workers in ways))
        print(f"{device}, batches of {batch:>9,}: {rates[-1] / 1e6:7.2f} million a second")
    ns.simulate(None, SHIPPED, patients=100, device=device)
    start = perf_counter()
    decisions = ns.simulate(None, SHIPPED, patients=PATIENTS, device=device).summary["decisions"][0]
    rate = decisions / (perf_counter() - start)
    print(
        f"{device}, simulation: {rate / 1e6:.2f} million, {rate / max(rates):.0%} of the best above"
    )
