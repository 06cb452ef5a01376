"""Decisions a second of a whole replay with the paper's network, against its bare forward pass."""

import time
from dataclasses import replace

import numpy as np
import polars as pl
import torch

import nevisim as ns
from nevisim.cohorts.diagnoses import Diagnosis
from nevisim.cohorts.recorded.cohort import Cohort

LESIONS, PER_PATIENT, FEATURES, REPEATS = 200_000, 14, 512, 5
CLASSES = tuple(Diagnosis(code) for code in range(1, 8))


def random_cohort(prefix, lesions):
    random, number = np.random.default_rng(lesions), pl.int_range(lesions, eager=True)
    probabilities = random.dirichlet(np.ones(len(CLASSES)), lesions)
    rows = pl.select(
        patient_id=prefix + (number // PER_PATIENT).cast(pl.String).str.zfill(7),
        lesion_id=prefix + number.cast(pl.String).str.zfill(7),
        date=pl.lit(None, pl.Date),
        recall=False,
        score=pl.Series(probabilities[:, 0]),
        diagnosis=pl.Series(np.where(random.random(lesions) < 0.02, 1, 5), dtype=pl.Int8),
    )
    return Cohort(rows, CLASSES, probabilities, random.random((lesions, FEATURES), np.float32))


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def main():
    training = ns.replay(random_cohort("t", 2000), "dqn:preset=paper,updates=5", folds=2)
    policy = training.fitted["dqn:preset=paper,updates=5"][0]
    cohort = random_cohort("r", LESIONS)
    states = torch.from_numpy(np.hstack([cohort.features, cohort.probabilities], dtype=np.float32))
    assert states.shape[1] == 519

    @torch.inference_mode()
    def bare(batch):
        for chunk in states.split(batch):
            policy.network(chunk)

    jobs = {f"bare pass, batches of {n:,}": lambda n=n: bare(n) for n in (512, 2048, 8192)}
    jobs["replay"] = lambda: ns.replay(cohort, [replace(policy, fitted_on=None)]).summary
    jobs["replay, with the check of ids"] = lambda: ns.replay(cohort, [policy]).summary
    times = [{name: seconds(job) for name, job in jobs.items()} for _ in range(REPEATS)]
    rates = {name: LESIONS / min(run[name] for run in times) for name in jobs}
    fastest = max(rate for name, rate in rates.items() if name.startswith("bare"))
    print(f"{LESIONS:,} lesions, best of {REPEATS}, torch threads: {torch.get_num_threads()}")
    for name, rate in rates.items():
        print(f"{name:32}{rate:>10,.0f} a second  {rate / fastest:.2f} of the bare pass")


if __name__ == "__main__":
    main()
