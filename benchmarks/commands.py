"""Time and peak memory of each command with `--out`, and the times of its Python call and saving.

Each job runs on a usual input and on one ten times as large. The Python times leave out imports.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np
import polars as pl

import nevisim as ns

RULES = ["naive", "threshold:excise=0.2,monitor=0.1", "change:excise=0.5,monitor=0.1"]
POLICIES = " ".join(f"--policy {rule}" for rule in RULES)
TARGETS = Path(__file__).resolve().parents[1] / "examples/case_study/targets.csv"
FITTED = ["melanoma.rate", "doctor.follow_more"]
# Started from a small process, since a child's peak memory counts that of its parent.
LAUNCH = (
    "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL);"
    "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
)


class Job(NamedTuple):
    size: str
    line: str
    call: Callable
    out: str = ""  # the suffix, where `--out` is a file


def replay(times):
    size, file = cohort_file(times)
    return Job(size, f"replay {file}", lambda: ns.replay(file))


def simulate(times):
    count = 10_000 * times
    line = f"simulate --patients {count}"
    return Job(f"{count:,} patients", line, lambda: ns.simulate(patients=count))


def economics(times):
    count = 10_000 * times
    line = f"economics --patients {count}"
    return Job(f"{count:,} patients", line, lambda: ns.economics(patients=count))


def draws(times):
    count = 20 * times
    line = f"economics {POLICIES} --draws {count}"
    return Job(f"{count} draws", line, lambda: ns.economics(policies=RULES, draws=count))


def from_draws(times):
    size, file = draws_file(times)
    return Job(size, f"economics --from-draws {file}", lambda: ns.economics(from_draws=file))


def evsi(times):
    size, file = draws_file(times)
    line = f"economics --from-draws {file} --evsi p0:binomial"
    return Job(size, line, lambda: ns.economics(from_draws=file, evsi=["p0:binomial"]))


def table_sweep(times):
    size, file = cohort_file(times)
    return Job(size, f"sweep {file}", lambda: ns.sweep(file))


def setting_sweep(times):
    count, vary = 10_000 * times, {"melanoma.rate": "0.01:0.05:3"}
    line = f"sweep {POLICIES} --patients {count} --vary melanoma.rate={vary['melanoma.rate']}"
    return Job(
        f"{count:,} patients", line, lambda: ns.sweep(None, RULES, patients=count, vary=vary)
    )


def evaluate(times):
    size, file = cohort_file(times)
    return Job(size, f"evaluate {file}", lambda: ns.evaluate(file))


def timeline(times):
    count = 100 * times  # past 1,000, `rl` would first train
    line, nevi = f"timeline --set cohort.mean_lesions={count}", {"cohort.mean_lesions": count}
    return Job(f"{count:,} nevi", line, lambda: ns.timeline(settings=nevi))


def calibrate(times):
    options = {"patients": 100 * times, "years": 5, "simulations": 200}
    flags = [
        *(f"--{name} {value}" for name, value in options.items()),
        *map("--fit {}".format, FITTED),
    ]
    size = f"{options['patients']:,} patients, 2 settings"
    line = f"calibrate {shlex.quote(str(TARGETS))} {' '.join(flags)}"
    return Job(size, line, lambda: ns.calibrate(TARGETS, fit=FITTED, **options))


def train(times):
    size = f"{times} round{'s' * (times > 1)}"
    return Job(size, f"train --rounds {times}", lambda: ns.train(rounds=times), ".safetensors")


def repeat(times):
    size, file = cohort_file(times)
    ns.save(ns.replay(file, RULES[:2]), first := f"first-{times}")
    return Job(size, f"repeat {first}", lambda: ns.repeat(first))


def scenario(times):
    count = 10_000 * times
    line, settings = f"scenario --set cohort.patients={count}", {"cohort.patients": count}
    return Job(f"{count:,} patients", line, lambda: ns.read_scenario(None, settings), ".toml")


JOBS = {
    job.__name__.replace("_", "-"): job
    for job in (
        *(replay, simulate, economics, draws, from_draws, evsi, table_sweep, setting_sweep),
        *(evaluate, timeline, calibrate, train, repeat, scenario),
    )
}


def cohort_file(times):
    random, number = np.random.default_rng(1), np.arange(lesions := 30_000 * times)
    melanoma = random.random(lesions) < 0.02
    score = 1 / (1 + np.exp(-random.normal(-3.4 + 2.4 * melanoma, 1)))
    columns = {"patient": number // 16, "lesion": number, "score": score, "target": melanoma}
    pl.DataFrame(columns).write_csv(file := f"lesions-{times}.csv")
    return f"{lesions:,} lesions", file


def draws_file(times):
    names = ["cost_A", "cost_B", "effect_A", "effect_B", *(f"p{n}" for n in range(10))]
    frame = pl.DataFrame(np.random.default_rng(1).random((1000 * times, len(names))), names)
    frame = frame.with_columns(effect_B=(pl.col("effect_B") + pl.col("p0")) / 2)
    frame.write_csv(file := f"draws-{times}.csv")
    return f"{len(frame):,} draws", file


def command(line):
    start, program = perf_counter(), Path(sys.executable).with_name("nevisim")
    peak = subprocess.check_output([sys.executable, "-c", LAUNCH, program, *shlex.split(line)])
    return f"{perf_counter() - start:.1f} s, {int(peak) / 2**20:.2f} GB"


def in_python(job, folder):
    """Return the times of the call, with the making of its tables, and of saving its result."""
    start, result = perf_counter(), job.call()
    if job.out:
        return f"{perf_counter() - start:.2f} s | "
    result.views()
    called = perf_counter()
    ns.save(result, folder)
    return f"{called - start:.2f} s | {perf_counter() - called:.2f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"of {', '.join(JOBS)}")
    parser.add_argument("--times", type=int, action="append", help="the size. Default: 1 and 10")
    given = parser.parse_args()
    if unknown := set(given.jobs) - set(JOBS):
        parser.error(f"there is no job {min(unknown)}. The jobs are {', '.join(JOBS)}.")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        # So that the libraries are imported, and the kernels compiled.
        ns.simulate(policies=[*RULES, "rl"], patients=10).views()
        ns.save(ns.replay(policies="dqn:updates=1", folds=2), "warm-up")
        print(f"--help: {command('--help')}")
        print("| Job | Size | Command | Python | Saving |\n| --- | --- | --- | --- | --- |")
        for name in given.jobs or JOBS:
            for times in given.times or (1, 10):
                job = JOBS[name](times)
                whole = command(f"{job.line} --out {name}-{times}{job.out}")
                called = in_python(job, f"python-{name}-{times}")
                print(f"| `{name}` | {job.size} | {whole} | {called} |", flush=True)


if __name__ == "__main__":
    main()
