"""Default results must not move unnoticed.

When they are meant to move, say so in the changelog and run: python tests/test_baseline.py
"""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nevisim as ns

STORED = Path(__file__).with_name("baseline")
FIXED = ["naive", "threshold:excise=0.3,monitor=0.1", "expected-reward"]
# Each result, and how far it may move. Processors round differently, which moves networks, and in
# the small replay takes the tuner's search to a neighbouring cut-off.
RESULTS = {
    "replay": (lambda: ns.replay(policies=FIXED).summary, 1e-9),
    "tuned_replay": (lambda: ns.replay(policies="threshold").summary.select("reward"), 0.01),
    "simulate": (
        lambda: (
            ns.simulate(
                policies=["usual-care", "no-surveillance", "naive", "threshold", "change"]
            ).summary
        ),
        1e-6,
    ),
    "rl": (
        lambda: ns.simulate(policies="rl").summary.select(
            "melanomas_caught", "benign_excised", "reward"
        ),
        0.003,
    ),
    "dqn": (lambda: ns.replay(policies="dqn").summary.select("reward"), 0.15),
    "economics": (lambda: ns.economics().cea, 1e-6),
}


def as_stored(frame):
    return pl.read_csv(frame.write_csv().encode()).cast({pl.Int64: pl.Float64})


@pytest.mark.parametrize("name", RESULTS)
def test_default_results_stand(name):
    result, tolerance = RESULTS[name]
    stored = as_stored(pl.read_csv(STORED / f"{name}.csv"))
    assert_frame_equal(as_stored(result()), stored, rel_tol=tolerance)


if __name__ == "__main__":
    STORED.mkdir(exist_ok=True)
    for name, (result, _) in RESULTS.items():
        result().write_csv(STORED / f"{name}.csv")
