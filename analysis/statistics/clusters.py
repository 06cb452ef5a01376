"""Standard errors and intervals for rows that depend on each other, as one patient's lesions do."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from .confidence import TAIL, gamma_quantile, student, student_inflation
from .estimates import Interval


class Linearised(NamedTuple):
    """An estimate, and each row's influence: what it adds to the error, to first order."""

    value: float
    influence: Array

    @classmethod
    def ratio(cls, top: Array, bottom: Array) -> Self:
        total = float(bottom.sum())
        if not total:
            return cls(np.nan, np.zeros(len(top)))
        value = float(top.sum()) / total
        return cls(value, (top - value * bottom) / total)

    @classmethod
    def mean(cls, values: Array) -> Self:
        return cls.ratio(values, np.ones(len(values)))


def numbered(ids: pl.Series) -> Array:
    """A number from 0 for each distinct id, in the ids' own order."""
    distinct = ids.unique().sort()  # far fewer to sort than the rows
    return ids.replace_strict(distinct, np.arange(len(distinct))).to_numpy()


def cluster_numbers(ids: pl.Series) -> Array | None:
    """Return each row's cluster, numbered from 0, or None where no id repeats."""
    numbers = numbered(ids)
    return numbers if numbers.max() + 1 < len(numbers) else None


@dataclass(frozen=True)
class Clusters:
    """How rows depend on each other: not at all, by patient, or by both case and reader."""

    ways: tuple[Array, ...] = ()  # each row's cluster, numbered from 0

    @classmethod
    def by(cls, cluster: Array | None) -> Self:
        """Return the clusters that `cluster_numbers` found."""
        return cls(() if cluster is None else (cluster,))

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

    def error(self, estimate: Linearised) -> tuple[float, int]:
        """The sandwich standard error, and its degrees of freedom."""
        sums = self.sums(estimate.influence)
        if (count := min(map(len, sums))) < 2:
            return np.nan, 1
        variances = [part @ part * len(part) / (len(part) - 1) for part in sums]
        return float(np.sqrt(joint_variance(variances))), count - 1

    def interval(self, estimate: Linearised, freedom: float = np.inf) -> Interval:
        """A t interval, on at most these degrees of freedom."""
        error, most = self.error(estimate)
        if not error > 1e-12 * abs(estimate.value):  # rows that all agree give no measure of spread
            return Interval(estimate.value)
        margin = error * student(min(freedom, most) + 1)
        return Interval(estimate.value, estimate.value - margin, estimate.value + margin)

    def positive_ratio(self, top: Array, bottom: Array) -> Interval:
        """The gamma interval of Fay and Feuer (1997), for a ratio of sums that are never negative.

        Such sums are skewed, and a sample that lacks the rare large terms also understates its
        own error. The upper limit therefore allows for one more term as large as any seen.
        """
        estimate = Linearised.ratio(top, bottom)
        value, (error, freedom) = estimate.value, self.error(estimate)
        if not error > 1e-12 * value:
            return Interval(value)
        variance = error**2 * student_inflation(freedom)
        largest = self.sums(top)[0].max() / bottom.sum()
        high = gamma_quantile(1 - TAIL, value + largest, variance + largest**2)
        return Interval(value, min(gamma_quantile(TAIL, value, variance), value), high)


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
