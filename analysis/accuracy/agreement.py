"""Continuous predictions against measurements: errors, and a Bland-Altman analysis."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.recorded import PairRows
from ..reporting import style_for
from ..statistics import Clusters, Interval, Linearised, cluster_numbers, zou_donner

LIMIT = 1.96  # standard deviations, as Bland and Altman give it
# Independent pairs, for an interval. Measures made of squares hang on the rare large errors.
FEWEST_PAIRS, FEWEST_FOR_SQUARES = 10, 50
OF_SQUARES = ("rmse", "sd_of_differences", "lower_limit_of_agreement", "upper_limit_of_agreement")


@dataclass(frozen=True)
class Pairs:
    """One model's predicted values beside the measured ones. `note` says where they came from."""

    predicted: Array
    measured: Array
    clusters: Clusters
    note: str

    @classmethod
    def of(cls, read: PairRows) -> Self:
        rows = read.rows
        by = next((r for r in ("patient", "lesion", "image", "id") if r in rows.columns), None)
        cluster = cluster_numbers(rows[by]) if by else None
        note = f"{read.note} {len(rows):,} pairs"
        note += "." if cluster is None else f"; intervals are clustered by {by}."
        clusters = Clusters.by(cluster)
        return cls(rows["predicted"].to_numpy(), rows["measured"].to_numpy(), clusters, note)

    @property
    def difference(self) -> Array:
        difference: Array = self.predicted - self.measured
        return difference

    @property
    def middle(self) -> Array:
        """The mean of each pair."""
        middle: Array = (self.predicted + self.measured) / 2
        return middle

    @cached_property
    def metrics(self) -> dict[str, Interval]:
        clusters, difference = self.clusters, self.difference
        count, ones = len(difference), np.ones(len(difference))
        bias = clusters.interval(Linearised.mean(difference))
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
    def style(self) -> str:
        """One number format for every measure that is in the values' own units."""
        return style_for([self.metrics["mae"].value], 3)

    @cached_property
    def independent(self) -> int:
        """The number of pairs or, where they repeat, of patients."""
        return self.clusters.count(np.ones(len(self.measured)))


def _root(square: Interval) -> Interval:
    return Interval(*np.sqrt(square).tolist())


def _limit(bias: Interval, sd: Interval, multiple: float) -> Interval:
    """The bias plus a multiple of the SD, with limits recovered from theirs (Zou 2013)."""
    value = bias.value + multiple * sd.value
    of_sd = np.sort(multiple * np.subtract(sd[1:], sd.value))
    return Interval(value, *zou_donner(value, [np.subtract(bias[1:], bias.value), of_sd]))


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
    return clusters.interval(
        Linearised(slope, influence), 1 / (clusters.sums(weight)[0] ** 2).sum()
    )
