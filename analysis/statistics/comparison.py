"""Policies' totals on the same patients, with 95% intervals and paired differences."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from .confidence import Ends, standard_error
from .estimates import estimates_frame
from .measures import FEWEST_MELANOMAS, Measure, Ratio, Share, Totals, total_of

# Patients are independent, so this many groups of them show the same spread.
MOST_GROUPS = 4096

RATES: dict[str, Measure] = {
    "sensitivity": Share("melanomas_caught", "melanomas"),
    "benign_excised_per_patient": Ratio("benign_excised", "patients"),
    "benign_excised_per_melanoma_caught": Ratio("benign_excised", "melanomas_caught"),
}

WithInterval = tuple[float | None, ...]  # a value and its ends, which are None where withheld


def grouped(counts: Totals, number: Array) -> dict[str, Array]:
    """Patients' counts summed into groups, by each patient's number."""
    group = number % MOST_GROUPS
    sums = {"patients": np.bincount(group, minlength=MOST_GROUPS)}
    for name, values in counts.items():
        total = np.bincount(group, values, MOST_GROUPS)
        sums[name] = total if values.dtype.kind == "f" else total.astype(np.int64)
    return sums


def add_to(sums: dict[str, Array], more: Totals) -> None:
    """Add the columns of `more` to the running `sums`, in place."""
    for name, values in more.items():
        sums[name] = sums.get(name, 0) + values


@dataclass(frozen=True)
class Comparison:
    """Several policies' totals on the same patients, and the `statistics` derived from them.

    Each array in `groups` has a sum for every group of patients. Columns whose names start with
    an underscore only feed the statistics.
    """

    groups: dict[str, dict[str, Array]]  # by policy, then by column
    statistics: Mapping[str, Measure]

    @cached_property
    def summary(self) -> pl.DataFrame:
        """A row for each policy, with its totals and statistics."""
        rows = []
        for policy, columns in self.groups.items():
            measures = self._summarised({name: sums.sum(axis=0) for name, sums in columns.items()})
            rows.append({"policy": policy} | {name: v.item() for name, v in measures.items()})
        return pl.DataFrame(rows).fill_nan(None)

    @cached_property
    def intervals(self) -> pl.DataFrame:
        """95% intervals. `low` and `high` are empty where none would hold."""
        rows = [
            (policy, measure, *self.interval(policy, measure))
            for policy in self.groups
            for measure in self._measures
        ]
        return estimates_frame(rows, ["policy", "measure"], ["value", "low", "high"])

    @cached_property
    def differences(self) -> pl.DataFrame:
        """Each policy less each earlier one, on the same patients."""
        rows = [
            (second, first, measure, *self.difference(second, first, measure))
            for first, second in combinations(self.groups, 2)
            for measure in self._measures
        ]
        return estimates_frame(rows, ["policy", "versus", "measure"], ["difference", "low", "high"])

    def interval(self, policy: str, measure: str) -> WithInterval:
        """Return a measure's value under a policy, and the ends of its interval."""
        with np.errstate(divide="ignore", invalid="ignore"):
            ends = self._ends(policy, measure)
        return _within(self._value(policy, measure), ends, *self._measures[measure].limits)

    def difference(self, policy: str, versus: str, measure: str) -> WithInterval:
        """Return the value under `policy` less that under `versus`, and its interval's ends."""
        with np.errstate(divide="ignore", invalid="ignore"):
            same = self._act_alike(policy, versus)
            ends = (0.0, 0.0) if same else self._difference_ends(policy, versus, measure)
        least, most = self._measures[measure].limits
        difference = self._value(policy, measure) - self._value(versus, measure)
        return _within(difference, ends, least - most, most - least)

    def standard_error(self, policy: str, versus: str, measure: str) -> float | None:
        """Return the standard error of that difference, or None with too few cases."""
        kind, own, other = self._measures[measure], self._used[policy], self._used[versus]
        if min(kind.units(own), kind.units(other)) < 2:
            return None
        return standard_error(kind.deviations(own) - kind.deviations(other))

    def _act_alike(self, policy: str, versus: str) -> bool:
        """Whether no tally of any patient differs, in a cohort large enough for that to tell."""
        own, other = self._used[policy], self._used[versus]
        alike = all(np.array_equal(own[name], other[name]) for name in own)
        return alike and own["melanomas"].sum() >= FEWEST_MELANOMAS

    def _ends(self, policy: str, measure: str) -> Ends:
        return self._measures[measure].interval(self._used[policy])

    def _difference_ends(self, policy: str, versus: str, measure: str) -> Ends:
        return self._measures[measure].difference_interval(self._used[policy], self._used[versus])

    def _value(self, policy: str, measure: str) -> float:
        value = self.summary[measure][list(self.groups).index(policy)]
        return np.nan if value is None else float(value)

    @cached_property
    def _measures(self) -> dict[str, Measure]:
        columns = next(iter(self.groups.values()))
        shown = [name for name in columns if not name.startswith("_") and name != "patients"]
        totals = {name: total_of(name, columns[name]) for name in shown}
        return {**totals, **self.statistics}

    @cached_property
    def _used(self) -> dict[str, Totals]:
        """Without the groups that a small cohort leaves empty."""
        return {
            policy: {name: sums[columns["patients"] > 0] for name, sums in columns.items()}
            for policy, columns in self.groups.items()
        }

    def _summarised(self, totals: Totals) -> dict[str, Array]:
        with np.errstate(divide="ignore", invalid="ignore"):
            derived = {name: statistic(totals) for name, statistic in self.statistics.items()}
        counts = {name: total for name, total in totals.items() if not name.startswith("_")}
        return counts | {name: np.where(np.isfinite(v), v, np.nan) for name, v in derived.items()}


def _within(value: float, ends: Ends, least: float, most: float) -> WithInterval:
    if not np.isfinite([value, *ends]).all():
        return None if np.isnan(value) else value, None, None
    return value, float(max(ends[0], least)), float(min(ends[1], most))
