"""1,000 draws of 1,000 patients against one large run, and pricing a stored run again.

Usage: python benchmarks/draws.py [DRAWS]
"""

import sys
import tempfile
from time import perf_counter, process_time
from unittest.mock import patch

import nevisim as ns
from nevisim.analysis.valuation.history import History

DRAWS = int(sys.argv[1]) if sys.argv[1:] else 1000
RULES = ["naive", "threshold:excise=0.2,monitor=0.1", "change:excise=0.3,monitor=0.1"]


def timed(work):
    wall, cpu = perf_counter(), process_time()
    return work(), perf_counter() - wall, process_time() - cpu


def report(name, decisions, wall, cpu):
    print(f"{name}: {decisions / wall / 1e6:.0f} million decisions a second, {wall:.1f} s", end="")
    print(f" ({decisions / cpu / 1e6:.0f} million a second of CPU)")
    return decisions / wall, decisions / cpu


ns.simulate(policies=RULES, patients=100)  # loads the compiled kernels
ns.economics(policies=RULES, patients=100, draws=2)

large, *times = timed(lambda: ns.simulate(policies=RULES, patients=200 * DRAWS))
peer = report(f"One run of {200 * DRAWS:,} patients", large.summary["decisions"].sum(), *times)

shown, history_of = [], History.of


def counted(record):
    shown.append(int(record.visits["lesions"].sum()))
    return history_of(record)


with patch.object(History, "of", counted):
    _, *times = timed(lambda: ns.economics(policies=RULES, patients=1000, draws=DRAWS).views())
ours = report(f"{DRAWS:,} draws of 1,000 patients, priced and analysed", sum(shown), *times)
print(f"Share kept: {ours[0] / peer[0]:.0%} (goal 70%); by CPU time, {ours[1] / peer[1]:.0%}")

with tempfile.TemporaryDirectory() as folder:
    ns.save(ns.economics(), folder)
    cheaper = {"economics.ai_fee": 5, "economics.cost_discount_rate": 0.03}
    _, wall, _ = timed(lambda: ns.economics(from_run=folder, settings=cheaper).views())
print(f"Reading and pricing the default run again, all tables: {wall:.2f} s (goal under 1 s)")
