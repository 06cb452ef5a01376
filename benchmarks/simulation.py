"""Lesion decisions a second, beside a baseline with one SimPy process for each patient.

Usage: python benchmarks/simulation.py ../shared/baselines/simpy_patient_loop.py
"""

import runpy
import sys
from time import perf_counter

from commands import command

import nevisim as ns

RULE = "threshold:excise=0.4,monitor=0.25"  # the baseline's cut-offs
QUEUES = {"clinic.visits_per_day": 50, "clinic.excisions_per_day": 4, "cohort.replications": 1}
# Patients, lesions each, and settings.
CASES = {
    "main": (200_000, 150, {}),
    "few patients": (500, 150, {}),
    "few lesions": (200_000, 15, {}),
    "many lesions": (5000, 5000, {"cohort.lesions_spread": 0, "groups": {}}),
    "limited capacity": (20_000, 150, QUEUES),
}
baseline = runpy.run_path(sys.argv[1])["decisions_per_second"]


def call(policy, patients, settings):
    start = perf_counter()
    summary = ns.simulate(policies=policy, patients=patients, settings=settings).summary
    seconds = perf_counter() - start
    return summary["decisions"][0] / seconds, seconds


for _, _, settings in CASES.values():
    call(RULE, 500, settings)  # loads the compiled kernels
peers = {}
for name, (patients, lesions, settings) in CASES.items():
    peers[name] = baseline(patients, lesions)
    rate, seconds = max(
        call(RULE, patients, settings | {"cohort.mean_lesions": lesions}) for _ in range(3)
    )
    print(
        f"{name}: {patients:,} patients with {lesions:,} lesions in {seconds:.2f} s; "
        f"{rate / 1e6:.1f} against {peers[name] / 1e6:.1f} million a second; "
        f"{rate / peers[name]:.1f}x",
        flush=True,
    )
for policy, patients in ("usual-care", 200_000), ("rl", 50_000):
    call(policy, 100, {})
    rate, seconds = call(policy, patients, {})
    ratio = f"{rate / 1e6:.1f} million; {rate / peers['main']:.1f}x"
    print(f"{policy}: {patients:,} patients in {seconds:.1f} s; {ratio}", flush=True)
for patients in 100_000, 200_000, 1_000_000:
    line = f"simulate --policy {RULE} --patients {patients}"
    print(f"The whole command, {patients:,} patients: {command(line)}", flush=True)
