"""The kinds of figure that policies are compared by, each with the interval that suits it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ...cohorts.arrays import Array
from . import confidence
from .confidence import NO_EVENTS, WITHHELD, Ends, standard_error

# With fewer cases than these, intervals fell short in benchmarks/coverage_simulation.py.
FEWEST_PATIENTS = 10
FEWEST_MELANOMAS = 50

Totals = Mapping[str, Array]  # by column; one sum, or a sum for each group of patients


class Measure:
    """A figure that is a function of a cohort's totals, with its 95% interval.

    `groups` holds each column's sum for every group of patients. `limits` bound the figure.
    """

    limits: ClassVar[Ends] = (0, np.inf)

    def __call__(self, totals: Totals) -> Array:
        """The value for one cohort's totals, or for many cohorts' at once."""
        raise NotImplementedError

    def value(self, groups: Totals) -> float:
        return float(self(_SummedColumns(groups)))

    def units(self, groups: Totals) -> int:
        """How many independent groups the value rests on, or 0 if too few for an interval."""
        return len(groups["patients"])

    def deviations(self, groups: Totals) -> Array:
        """By the jackknife: how the value moves when each group is left out."""
        without = self(_SummedColumns(groups, leave_one_out=True))
        deviations: Array = (without.mean() - without) * np.sqrt(1 - 1 / len(without))
        return deviations

    def interval(self, groups: Totals) -> Ends:
        method = confidence.skewed_interval if self.limits[0] else confidence.positive_interval
        return method(self.value(groups), self.deviations(groups), self.units(groups))

    def difference_interval(self, after: Totals, before: Totals) -> Ends:
        """Return the interval of `after` less `before`: the same patients under two policies."""
        return confidence.skewed_interval(
            self.value(after) - self.value(before),
            self.deviations(after) - self.deviations(before),
            min(self.units(after), self.units(before)),
        )


class _SummedColumns(dict[str, Array]):
    """Columns summed on demand: over all groups, or over all but each, at the cohort's size."""

    def __init__(self, groups: Totals, *, leave_one_out: bool = False) -> None:
        self.groups, self.leave_one_out = groups, leave_one_out

    def __missing__(self, name: str) -> Array:
        column, patients = self.groups[name], self.groups["patients"]
        total: Array = column.sum(axis=0)
        if self.leave_one_out:
            total = (total - column) / (1 - patients / patients.sum())
        return total


@dataclass(frozen=True)
class Total(Measure):
    """The sum of one column."""

    column: str

    def __call__(self, totals: Totals) -> Array:
        return totals[self.column]


class Count(Total):
    """A number of events, such as excisions."""

    def interval(self, groups: Totals) -> Ends:
        return super().interval(groups) if self.value(groups) else NO_EVENTS


class Duration(Total):
    """A sum of time. Most patients stay to the end, so its spread comes from the few who do not."""

    def interval(self, groups: Totals) -> Ends:
        deviations = self.deviations(groups)
        if len(np.unique(deviations.round(6))) <= FEWEST_PATIENTS:
            return WITHHELD
        return confidence.skewed_interval(self.value(groups), deviations, len(deviations))

    def difference_interval(self, after: Totals, before: Totals) -> Ends:
        gap = {"patients": after["patients"], self.column: after[self.column] - before[self.column]}
        return self.interval(gap)


class Reward(Total):
    """A sum of rewards. The largest are for melanomas, and a few do not show how much it varies."""

    limits = (-np.inf, np.inf)

    def units(self, groups: Totals) -> int:
        return super().units(groups) * int(groups["melanomas"].sum() >= FEWEST_MELANOMAS)


def total_of(column: str, sums: Array) -> Total:
    """Return the kind of measure that suits a column's total."""
    if column == "reward":
        return Reward(column)
    return Duration(column) if sums.dtype.kind == "f" else Count(column)


@dataclass(frozen=True)
class Ratio(Measure):
    """The sum of the column `top`, over that of the column `bottom`."""

    top: str
    bottom: str

    def __call__(self, totals: Totals) -> Array:
        return totals[self.top] / totals[self.bottom]

    def units(self, groups: Totals) -> int:
        units = int(np.count_nonzero(groups[self.bottom]))
        return units if units >= FEWEST_PATIENTS else 0


class Delay(Ratio):
    """A mean delay. Similar policies differ in a few long ones, which a small cohort may lack."""

    def difference_interval(self, after: Totals, before: Totals) -> Ends:
        enough = after[self.bottom].sum() >= FEWEST_MELANOMAS
        return super().difference_interval(after, before) if enough else WITHHELD


class Share(Ratio):
    """A ratio whose `top` counts some of the cases in `bottom`."""

    limits = (0, 1)

    def effective_size(self, groups: Totals) -> float:
        """Return how many independent cases would fix the share as well as these groups do."""
        sizes, variance = groups[self.bottom], standard_error(self.deviations(groups)) ** 2
        cases = float(sizes.sum())
        if_groups_agree = cases**2 / float(np.square(sizes, dtype=float).sum())
        measured = confidence.effective_size(self.value(groups), variance)
        if np.isinf(measured):
            return if_groups_agree
        measured /= confidence.student_inflation(int(np.count_nonzero(sizes)) - 1)
        return float(np.clip(measured, if_groups_agree, cases))

    def interval(self, groups: Totals) -> Ends:
        if not groups[self.bottom].any():
            return WITHHELD
        return confidence.clopper_pearson(self.value(groups), self.effective_size(groups))


@dataclass(frozen=True)
class MeanShare(Measure):
    """The plain mean of several shares, such as each class's recall."""

    shares: Sequence[Share]
    limits = (0, 1)

    def __call__(self, totals: Totals) -> Array:
        mean: Array = np.mean([share(totals) for share in self.shares], axis=0)
        return mean

    def units(self, groups: Totals) -> int:
        return min(share.units(groups) for share in self.shares)

    def interval(self, groups: Totals) -> Ends:
        margins = np.array([np.subtract(s.interval(groups), s.value(groups)) for s in self.shares])
        # Patients with lesions of several classes tie the shares together.
        tied, count = standard_error(self.deviations(groups)), len(self.shares)
        apart = standard_error(np.array([s.deviations(groups) for s in self.shares])) / count
        return confidence.zou_donner(self.value(groups), margins / count, tied**2, apart**2)
