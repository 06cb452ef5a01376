"""Estimates and their 95% intervals, which respect clusters of rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy.special import gammaincinv, ndtri, stdtrit

from ...cohorts.arrays import Array

Z = float(ndtri(0.975))
MOST_FOR_ALL_PAIRS = 6  # models or arms; past this, the report compares each with the first alone


class Interval(NamedTuple):
    """A value and its 95% interval. NaN where there is none."""

    value: float
    low: float = np.nan
    high: float = np.nan

    @classmethod
    def around(cls, value: float, error: float, freedom: float) -> Self:
        margin = error * float(stdtrit(freedom, 0.975))
        return cls(value, value - margin, value + margin)

    @property
    def withheld(self) -> bool:
        return bool(np.isnan(self.low))

    def words(self, style: str = ".1%") -> str:
        if np.isnan(self.value):
            return "n/a"
        value, low, high = (format(x, style if style[0] == "+" else "z" + style) for x in self)
        return value if self.withheld else f"{value} ({low} to {high})"


class Estimate(NamedTuple):
    """A value, and what each row adds to its error."""

    value: float
    influence: Array


def ratio(top: Array, bottom: Array) -> Estimate:
    total = float(bottom.sum())
    if not total:
        return Estimate(np.nan, np.zeros(len(top)))
    value = float(top.sum()) / total
    return Estimate(value, (top - value * bottom) / total)


def mean(values: Array) -> Estimate:
    value = float(values.mean())
    return Estimate(value, (values - value) / len(values))


def numbered(ids: pl.Series) -> Array:
    """A number from 0 for each distinct id, in the ids' own order."""
    distinct = ids.unique().sort()  # far fewer to sort than the rows
    return ids.replace_strict(distinct, np.arange(len(distinct))).to_numpy()


@dataclass(frozen=True)
class Clusters:
    """How rows depend on each other: not at all, by patient, or by both case and reader."""

    ways: tuple[Array, ...] = ()  # each row's cluster, numbered from 0

    @cached_property
    def _groupings(self) -> tuple[Array, ...]:
        """The ways and, after two of them, the cells in which they cross."""
        if len(self.ways) != 2:
            return self.ways
        first, second = self.ways
        return *self.ways, np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]

    @cached_property
    def _present(self) -> list[tuple[Array, Array]]:
        return [np.unique(way, return_inverse=True) for way in self._groupings]

    def within(self, rows: Array) -> Self:
        """The clusters of some rows. They keep their numbers, so that estimates stay paired."""
        return type(self)(tuple(way[rows] for way in self._groupings))

    def sums(self, values: Array) -> list[Array]:
        """For each way, and then for their cells, the total of each cluster that has rows."""
        return [np.bincount(place, values) for _, place in self._present] or [values.astype(float)]

    def numbers(self, rows: int) -> list[Array]:
        """Which cluster each of those totals belongs to."""
        return [numbers for numbers, _ in self._present] or [np.arange(rows)]

    def count(self, rows: Array) -> int:
        """How many clusters hold any of these rows."""
        return min(int(np.count_nonzero(sums)) for sums in self.sums(rows))

    def error(self, estimate: Estimate) -> tuple[float, int]:
        """The sandwich standard error, and its degrees of freedom."""
        sums = self.sums(estimate.influence)
        if (count := min(map(len, sums))) < 2:
            return np.nan, 1
        variances = [part @ part * len(part) / (len(part) - 1) for part in sums]
        return float(np.sqrt(joint_variance(variances))), count - 1

    def interval(self, estimate: Estimate, freedom: float = np.inf) -> Interval:
        """A t interval, on at most these degrees of freedom."""
        error, most = self.error(estimate)
        if not error > 1e-12 * abs(estimate.value):  # rows that all agree give no measure of spread
            return Interval(estimate.value)
        return Interval.around(estimate.value, error, min(freedom, most))

    def positive_ratio(self, top: Array, bottom: Array) -> Interval:
        """The gamma interval of Fay and Feuer (1997), for a ratio of sums that are never negative.

        Such sums are skewed, and a sample that lacks the rare large terms also understates its
        own error. The upper limit therefore allows for one more term as large as any seen.
        """
        estimate = ratio(top, bottom)
        value, (error, freedom) = estimate.value, self.error(estimate)
        if not error > 1e-12 * value:
            return Interval(value)
        variance = (error * stdtrit(freedom, 0.975) / Z) ** 2
        largest = self.sums(top)[0].max() / bottom.sum()
        high = _gamma_quantile(0.975, value + largest, variance + largest**2)
        return Interval(value, min(_gamma_quantile(0.025, value, variance), value), high)


def joint_variance(variances: Sequence[Array]) -> Array:
    """From the variance by each way of clustering and then, after two ways, by their cells.

    Two ways add up, less their overlap (Cameron, Gelbach and Miller 2011), and never to less than
    either alone.
    """
    if len(variances) == 1:
        return variances[0]
    first, second, cells = variances
    joint: Array = np.maximum(first + second - cells, np.maximum(first, second))
    return joint


def _gamma_quantile(chance: float, mean: float, variance: float) -> float:
    return float(gammaincinv(mean**2 / variance, chance) * variance / mean)


def verdict(gap: Interval, rows: str) -> str:
    """The end of a sentence about a difference. `rows` is what it was measured on."""
    if gap.withheld:
        return f", from too few {rows} for an interval."
    return "." if gap.low > 0 or gap.high < 0 else f", so these {rows} do not tell the two apart."


def metrics_frame(rows: Iterable[tuple[str, str, Interval]], subject: str) -> pl.DataFrame:
    """From (model or arm, metric, interval) to the columns of metrics.csv."""
    numbers = dict.fromkeys(Interval._fields, pl.Float64)
    cells = [(metric, *map(float, interval), name) for name, metric, interval in rows]
    schema = {"metric": pl.String, **numbers, subject: pl.String}
    return pl.DataFrame(cells, schema, orient="row").fill_nan(None)


def differences_frame(
    rows: Iterable[tuple[str, str, str, Interval, float]], subject: str
) -> pl.DataFrame:
    """From (model or arm, the one subtracted, metric, interval, p-value)."""
    cells = [(*row[:3], *map(float, row[3]), float(row[4])) for row in rows]
    schema = dict.fromkeys([subject, "versus", "metric"], pl.String)
    numbers = dict.fromkeys(["difference", "low", "high", "p_value"], pl.Float64)
    return pl.DataFrame(cells, {**schema, **numbers}, orient="row").fill_nan(None)
