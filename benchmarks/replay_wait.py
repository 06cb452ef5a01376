"""The wait for the README's replay of ISIC 2020, and its rewards, against another installation.

Usage: python benchmarks/replay_wait.py FOLDER OTHER/bin/nevisim [REPEATS]
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import polars as pl

FILES = "ISIC_2020_Training_GroundTruth_v2.csv", "oof_768_ef5_01.csv"


def replay(program, folder):
    """Return the seconds from start to exit, and each policy's reward."""
    with tempfile.TemporaryDirectory() as out:
        start, files = perf_counter(), [Path(folder, name) for name in FILES]
        subprocess.run([program, "replay", *files, "--out", out], check=True, capture_output=True)
        seconds = perf_counter() - start
        return seconds, pl.read_csv(Path(out, "summary.csv")).select("policy", "reward").rows()


def main(folder, other, repeats=3):
    programs = {"this": Path(sys.executable).with_name("nevisim"), "other": other}
    runs = [
        {name: replay(program, folder) for name, program in programs.items()}
        for _ in range(int(repeats))
    ]
    best = {name: min(run[name] for run in runs) for name in programs}
    for name, (seconds, rewards) in best.items():
        print(f"{name:6}{seconds:5.1f} s ", ", ".join(f"{p} {r:,.0f}" for p, r in rewards))
    print(f"Best of {repeats}: {best['other'][0] / best['this'][0]:.1f} times as fast")


if __name__ == "__main__":
    main(*sys.argv[1:])
