"""How likely each strategy is to be best, and what knowing for sure would be worth."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from .draws import Draws

TIE = 1e-13  # net benefits this close, relative to their terms, differ only by rounding
CURVE_POINTS = 101


def wtp_grid(wanted: Sequence[float]) -> Array:
    """Even steps from 0 to twice the highest willingness to pay, and the wanted values."""
    steps = np.arange(CURVE_POINTS) * 2 * max(wanted) / (CURVE_POINTS - 1)
    return np.union1d(steps[~np.isclose(steps[:, None], wanted, 1e-12, 0).any(axis=1)], wanted)


def acceptability(draws: Draws, wtp: Sequence[float] | Array) -> pl.DataFrame:
    """A row for each willingness to pay and strategy. Strategies that tie share the draw.

    `optimal` marks the highest mean net benefit, which need not be the likeliest to be best.
    """
    wtp = np.asarray(wtp, float)
    ties = TIE * (wtp * np.abs(draws.effect).max() + np.abs(draws.cost).max())
    wins, loss = np.empty((2, len(wtp), len(draws.strategies)))
    for point, tie in enumerate(ties):
        benefit = draws.net_benefit(wtp[point])
        regret = np.subtract(benefit.max(axis=0), benefit, out=benefit)
        best = regret <= tie
        wins[point] = [np.count_nonzero(row) for row in best]
        if wins[point].sum() > len(draws):
            wins[point] = (best / best.sum(axis=0)).sum(axis=1)
        loss[point] = regret.mean(axis=1)
    evpi = loss.min(axis=1, keepdims=True)
    mean = np.outer(wtp, draws.effect.mean(axis=1)) - draws.cost.mean(axis=1)
    return pl.DataFrame(
        {
            "wtp": wtp.repeat(len(draws.strategies)),
            "strategy": draws.strategies * len(wtp),
            "probability_best": wins.ravel() / len(draws),
            "optimal": (loss <= evpi + ties[:, None]).ravel(),
            "evpi": evpi.repeat(len(draws.strategies)),
            "net_benefit": mean.ravel(),
            "expected_loss": loss.ravel(),
        }
    )
