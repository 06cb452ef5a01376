"""What each tuned rule earns under the default table, and how long its fit takes.

Usage: python benchmarks/rules.py [PATIENTS [SEED]]. The patients are used in no fitting.
"""

import sys
import time
from dataclasses import replace

import nevisim as ns
from nevisim.analysis.interface import Options
from nevisim.analysis.simulation import run_study
from nevisim.analysis.study import Study

RULES = ("threshold", "change", "history:image=0", "history")


def main(patients: int = 20_000, seed: int = 2027) -> None:
    scenario = ns.read_scenario({"cohort.patients": patients})
    study = Study.prepare(scenario, "usual-care", Options(seed=seed))
    for rule in RULES:
        start = time.process_time()
        own = Study.prepare(scenario, rule, Options(seed=seed))
        print(f"{rule}: {time.process_time() - start:.1f} s of CPU to draw patients and fit")
        joined = {name: getattr(study, name) | getattr(own, name) for name in ("specs", "own")}
        study = replace(study, policies=study.policies | own.policies, **joined)
    shown = ["reward", "melanomas_caught", "benign_excised", "recall_showings"]
    for row in run_study(study).intervals.iter_rows(named=True):
        if row["measure"] in shown:
            policy, measure, *numbers = list(row.values())[:5]
            print(f"{policy:16} {measure:17}", *(f"{each / patients:8.3f}" for each in numbers))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
