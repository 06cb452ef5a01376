"""Lesion decisions a second, beside a baseline with one SimPy process for each patient.

Usage: python benchmarks/simulation.py ../shared/baselines/simpy_patient_loop.py [CASE ...]
"""

import runpy
import sys
from functools import cache
from time import perf_counter

from commands import command

import nevisim as ns
from nevisim.policies.rules.fixed import Threshold
from nevisim.simulator.generated import cores


class EveryRow(Threshold):
    """The baseline's rule, but given a row for every lesion, as a policy of a user's own is."""

    dismisses_below = 0


RULE = "threshold:excise=0.4,monitor=0.25"  # the baseline's cut-offs
QUEUES = {"clinic.visits_per_day": 50, "clinic.excisions_per_day": 4, "cohort.replications": 1}
ALIKE = {"cohort.lesions_spread": 0, "groups": {}}
# The policy, patients, lesions each, and settings.
CASES = {
    "main": (RULE, 200_000, 150, {}),
    "every-row": (EveryRow(0.4, 0.25), 200_000, 150, {}),
    "usual-care": ("usual-care", 200_000, 150, {}),
    "rl": ("rl", 50_000, 150, {}),
    "few-patients": (RULE, 500, 150, {}),
    "few-lesions": (RULE, 200_000, 15, {}),
    "many-lesions": (RULE, 5000, 5000, ALIKE),
    "many-lesions-every-row": (EveryRow(0.4, 0.25), 5000, 5000, ALIKE),
    "queues": (RULE, 20_000, 150, QUEUES),
    "queues-every-row": (EveryRow(0.4, 0.25), 20_000, 150, QUEUES),
}
RUNS = 3
decisions_per_second = runpy.run_path(sys.argv[1])["decisions_per_second"]


@cache
def baseline(patients, lesions):
    return max(decisions_per_second(patients, lesions) for _ in range(RUNS))


def call(policy, patients, settings):
    start = perf_counter()
    summary = ns.simulate(policies={"timed": policy}, patients=patients, settings=settings).summary
    seconds = perf_counter() - start
    return summary["decisions"][0] / seconds, seconds


print(f"Best of {RUNS}. nevisim may use {cores()} cores, and the baseline uses one.")
for name in sys.argv[2:] or CASES:
    policy, patients, lesions, settings = CASES[name]
    call(policy, 500, settings)  # loads the compiled kernels
    peer = baseline(patients, lesions)
    rate, seconds = max(
        call(policy, patients, settings | {"cohort.mean_lesions": lesions}) for _ in range(RUNS)
    )
    print(
        f"{name}: {patients:,} patients with {lesions:,} lesions in {seconds:.3g} s; "
        f"{rate / 1e6:.1f} against {peer / 1e6:.1f} million a second; {rate / peer:.1f}x",
        flush=True,
    )
if not sys.argv[2:]:
    for patients in 100_000, 200_000, 1_000_000:
        line = f"simulate --policy {RULE} --patients {patients}"
        print(f"The whole command, {patients:,} patients: {command(line)}", flush=True)
