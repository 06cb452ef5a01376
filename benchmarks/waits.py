"""How long three everyday commands take, beside another installed release of nevisim.

Usage: python benchmarks/waits.py OLD_PROGRAM [--first-run] [--runs N] [--only NAME]

The two programs take turns, and each figure is a median. With `--first-run`, every run starts
with no compiled kernels, as after installing. The replay needs the ISIC 2020 files in `--data`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

import polars as pl

ISIC_FILES = "ISIC_2020_Training_GroundTruth_v2.csv", "oof_768_ef5_01.csv"


def seconds(program, arguments, folder, kernels):
    # pip compiles an installed package to bytecode, so a checkout may keep its own too.
    environment = os.environ | {"NUMBA_CACHE_DIR": str(kernels), "PYTHONDONTWRITEBYTECODE": ""}
    start = perf_counter()
    subprocess.run(
        [program, *arguments], cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL
    )
    return perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("old", type=Path, help="the other release's `nevisim` program")
    parser.add_argument("--first-run", action="store_true")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=["simulate", "change", "replay"], action="append")
    parser.add_argument("--data", type=Path, default=Path("../shared/data/isic2020"))
    parser.add_argument("--kernels", type=Path, help="keep the compiled kernels in this folder")
    given = parser.parse_args()
    programs = {"old": given.old.absolute(), "new": Path(sys.executable).with_name("nevisim")}
    isic = [given.data.absolute() / name for name in ISIC_FILES]
    commands = {
        "simulate": ["simulate"],
        "change": ["simulate", "--patients", "100", "--policy", "change"],
        "replay": ["replay", *isic, "--out", "isic"],
    }
    with tempfile.TemporaryDirectory() as folder:
        for name in given.only or commands:
            times = {release: [] for release in programs}
            for run in range(given.runs):
                for release, program in programs.items():
                    (place := Path(folder, release)).mkdir(exist_ok=True)
                    kernels = Path(given.kernels or folder, f"{release}-{name}").absolute()
                    if given.first_run:
                        kernels = Path(folder, f"{release}-{name}-{run}")
                    elif not kernels.exists():
                        seconds(program, commands[name], place, kernels)
                    times[release].append(seconds(program, commands[name], place, kernels))
            old, new = map(median, times.values())
            print(f"{name}: {new:.1f} s against {old:.1f} s, or {new / old:.0%}", flush=True)
        for summary in sorted(Path(folder).glob("*/isic/summary.csv")):
            rewards = pl.read_csv(summary).select("policy", "reward").rows()
            print(f"Rewards in the replay, {summary.parts[-3]}:", rewards)


if __name__ == "__main__":
    main()
