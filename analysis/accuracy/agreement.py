"""Continuous predictions against measurements: errors, and a Bland-Altman analysis."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.recorded import PairRows
from ..reporting import Result, Run, View
from ..statistics import Clusters, Estimate, Interval, mean, metrics_frame, repeated

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LIMIT = 1.96  # standard deviations, as Bland and Altman give it
# Normal errors have an RMSE 1.25 times their MAE, and Laplace errors 1.41 times.
HEAVY_TAILS = 1.5
# Independent pairs, for an interval. Measures made of squares hang on the rare large errors.
FEWEST_PAIRS, FEWEST_FOR_SQUARES = 10, 50
OF_SQUARES = ("rmse", "sd_of_differences", "lower_limit_of_agreement", "upper_limit_of_agreement")
HEADINGS = {
    "mae": "Mean absolute error (MAE)",
    "rmse": "Root mean square error (RMSE)",
    "bias": "Fixed bias",
    "sd_of_differences": "SD of the differences",
    "lower_limit_of_agreement": "Lower limit of agreement",
    "upper_limit_of_agreement": "Upper limit of agreement",
    "proportional_bias": "Proportional bias (slope on the pair's mean)",
    "slope_on_measured": "Slope on the measured value",
}


@dataclass(frozen=True)
class Pairs:
    predicted: Array
    measured: Array
    clusters: Clusters
    note: str

    @classmethod
    def of(cls, read: PairRows) -> Self:
        rows = read.rows
        by = next((role for role in ("patient", "lesion", "image") if role in rows.columns), None)
        cluster = repeated(rows[by]) if by else None
        note = f"{read.note} {len(rows):,} pairs"
        note += "." if cluster is None else f"; intervals are clustered by {by}."
        clusters = Clusters(() if cluster is None else (cluster,))
        return cls(rows["predicted"].to_numpy(), rows["measured"].to_numpy(), clusters, note)

    @property
    def difference(self) -> Array:
        difference: Array = self.predicted - self.measured
        return difference

    @property
    def middle(self) -> Array:
        middle: Array = (self.predicted + self.measured) / 2
        return middle

    @cached_property
    def metrics(self) -> dict[str, Interval]:
        clusters, difference = self.clusters, self.difference
        count, ones = len(difference), np.ones(len(difference))
        bias = clusters.interval(mean(difference))
        squares = (difference - bias.value) ** 2 * count / (count - 1)
        sd = _root(clusters.positive_ratio(squares, ones))
        found = {
            "mae": clusters.positive_ratio(np.abs(difference), ones),
            "rmse": _root(clusters.positive_ratio(difference**2, ones)),
            "bias": bias,
            "sd_of_differences": sd,
            "lower_limit_of_agreement": _limit(bias, sd, -LIMIT),
            "upper_limit_of_agreement": _limit(bias, sd, LIMIT),
            "proportional_bias": _slope(self.middle, difference, clusters),
            "slope_on_measured": _slope(self.measured, difference, clusters),
        }
        for name, interval in found.items():
            if self.independent < (FEWEST_FOR_SQUARES if name in OF_SQUARES else FEWEST_PAIRS):
                found[name] = Interval(interval.value)
        return found

    @cached_property
    def independent(self) -> int:
        """The number of pairs or, where they repeat, of patients."""
        return self.clusters.count(np.ones(len(self.measured)))


def _root(square: Interval) -> Interval:
    return Interval(*np.sqrt(square).tolist())


def _limit(bias: Interval, sd: Interval, multiple: float) -> Interval:
    """The bias plus a multiple of the SD, with limits recovered from theirs (Zou 2013)."""
    value = bias.value + multiple * sd.value
    down, up = np.sort(multiple * (np.array([sd.low, sd.high]) - sd.value))
    below, above = np.hypot(bias.value - bias.low, down), np.hypot(bias.high - bias.value, up)
    return Interval(value, value - below, value + above)


def _slope(x: Array, y: Array, clusters: Clusters) -> Interval:
    """Least squares. Errors often grow with size, so residuals are scaled for their cluster's
    leverage (HC3), and the degrees of freedom count the clusters that carry the slope.
    """
    if not np.ptp(x):
        return Interval(np.nan)
    x, y = x - x.mean(), y - y.mean()
    slope, weight = float(x @ y / (x @ x)), x**2 / (x @ x)
    leverage = clusters.sums(1 / len(x) + weight)[0][clusters.ways or ...]
    influence = x * (y - slope * x) / np.maximum(1 - leverage, 1e-12) / (x @ x)
    return clusters.interval(Estimate(slope, influence), 1 / (clusters.sums(weight)[0] ** 2).sum())


@dataclass
class Agreement(Result):
    pairs: dict[str, Pairs]
    run: Run
    title = "Agreement of continuous values"
    simulated = False

    @property
    def metrics(self) -> pl.DataFrame:
        rows = (
            (name, *item) for name, pairs in self.pairs.items() for item in pairs.metrics.items()
        )
        return metrics_frame(rows, "model")

    def findings(self) -> list[str]:
        return [
            (f"{name}: " if len(self.pairs) > 1 else "") + _verdict(pairs)
            for name, pairs in self.pairs.items()
        ]

    def views(self) -> list[View]:
        columns = {"Measure ": list(HEADINGS.values())} | {
            name: [pairs.metrics[metric].words(".4g") for metric in HEADINGS]
            for name, pairs in self.pairs.items()
        }
        return [
            View("Predicted less measured", pl.DataFrame(columns), "In brackets: 95% intervals.")
        ]

    def notes(self) -> list[str]:
        notes = [pairs.note for pairs in self.pairs.values()]
        if any(pairs.independent < FEWEST_FOR_SQUARES for pairs in self.pairs.values()):
            notes.append(
                f"Intervals are withheld with fewer than {FEWEST_PAIRS} independent pairs, and "
                f"those of the RMSE, the SD and the limits with fewer than {FEWEST_FOR_SQUARES}."
            )
        return [
            *notes,
            "Where the measured value is nearly exact, noise in the predictions alone tilts the "
            "slope on the pair's mean. Then read the slope on the measured value.",
        ]

    def files(self) -> dict[str, pl.DataFrame]:
        return {"metrics.csv": self.metrics}

    def figures(self) -> dict[str, Callable[[], "Figure"]]:
        from .figures import bland_altman_figure

        return {"bland_altman": lambda: bland_altman_figure(self.pairs)}


def _verdict(pairs: Pairs) -> str:
    found = pairs.metrics
    mae, rmse = found["mae"].value, found["rmse"].value
    low, high = (found[f"{end}_limit_of_agreement"].value for end in ("lower", "upper"))
    sentences = [f"MAE is {mae:.4g} and RMSE {rmse:.4g}."]
    if rmse > HEAVY_TAILS * mae:
        sentences.append(f"RMSE is {rmse / mae:.1f} times MAE, which points to outliers.")
    bias, slope, plain = (found[n] for n in ("bias", "proportional_bias", "slope_on_measured"))
    limits = f"The limits of agreement are {low:z.4g} to {high:z.4g}."
    if pairs.independent < FEWEST_PAIRS:
        few = f"The mean difference is {bias.words('.3g')}, from too few pairs to judge any bias."
        return " ".join([*sentences, few, limits])
    sentences.append(
        f"There is {'a' if _sign(bias, mae) else 'no clear'} fixed bias: {bias.words('.3g')}."
    )
    # Noise in either value alone tilts one of the slopes, so they are read together.
    if _sign(slope) == _sign(plain):
        kind = "a" if _sign(slope) else "no clear"
        sentences.append(f"There is {kind} proportional bias: slope {slope.words('.3f')}.")
    else:
        sentences.append(
            f"Proportional bias is in doubt: the slope is {slope.words('.3f')} on the pair's mean "
            f"but {plain.words('.3f')} on the measured value, as noise in one value would make it."
        )
    return " ".join([*sentences, limits])


def _sign(estimate: Interval, scale: float = 1) -> int:
    """0 unless the interval, or an exact value, is clear of 0 by more than rounding."""
    ends = np.nan_to_num([estimate.low, estimate.high], nan=estimate.value)
    return int(ends[0] > 1e-9 * scale) - int(ends[1] < -1e-9 * scale)
