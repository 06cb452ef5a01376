"""Intervals for a clinic with queues, from running the whole clinic again on other patients."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ..reporting import Progress, no_progress
from ..statistics import ROUNDING, WITHHELD, Comparison, Ends, student

FEWEST_REPLICATIONS = 10  # fewer say too little about the spread of skewed waits and rare events


@dataclass(frozen=True)
class ReplicatedComparison(Comparison):
    """The values are the first clinic's. Their error is the spread between all the clinics.

    Patients who share a queue are not independent, so their own spread would be far too small.
    """

    summary_of: Callable[[int], pl.DataFrame]  # runs the replication with this number
    count: int
    _others: list[pl.DataFrame] = field(default_factory=list, init=False, repr=False)

    def replicate(self, progress: Progress = no_progress) -> None:
        """Run the other clinics now. Otherwise they are run when an interval is first asked for."""
        for number in range(len(self._others) + 1, self.count):
            self._others.append(self.summary_of(number))
            progress("Replicating the clinic", (number + 1) / self.count)

    @property
    def replications(self) -> pl.DataFrame:
        """The summary of every clinic."""
        self.replicate()
        numbered = (
            summary.select(pl.lit(number).alias("replication"), pl.all())
            for number, summary in enumerate([self.summary, *self._others])
        )
        return pl.concat(numbered, how="vertical_relaxed")

    def standard_error(self, policy: str, versus: str, measure: str) -> float | None:
        gaps = self._values(policy, measure) - self._values(versus, measure)
        return float(gaps.to_numpy().std(ddof=1)) if self.count >= FEWEST_REPLICATIONS else None

    def _ends(self, policy: str, measure: str) -> Ends:
        return _around_first(self._values(policy, measure), super()._ends(policy, measure))

    def _difference_ends(self, policy: str, versus: str, measure: str) -> Ends:
        gaps = self._values(policy, measure) - self._values(versus, measure)
        return _around_first(gaps, super()._difference_ends(policy, versus, measure))

    def _values(self, policy: str, measure: str) -> pl.Series:
        self.replicate()
        row = list(self.groups).index(policy)
        values = [summary[measure][row] for summary in (self.summary, *self._others)]
        return pl.Series(values, dtype=pl.Float64)


def _around_first(values: pl.Series, if_independent: Ends) -> Ends:
    """Never narrower than for independent patients, and withheld wherever their interval is.

    Theirs allows for rare events, which the spread between a few clinics does not show.
    """
    known = values.drop_nulls().to_numpy()
    if values[0] is None or len(known) < FEWEST_REPLICATIONS:
        return WITHHELD
    first, margin = known[0], student(len(known)) * known.std(ddof=1)
    if margin <= ROUNDING * abs(first):
        return WITHHELD
    low, high = if_independent
    return np.minimum(first - margin, low), np.maximum(first + margin, high)
