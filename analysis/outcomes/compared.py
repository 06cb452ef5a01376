"""What a replay and a simulation have in common: policies compared on the same patients."""

import polars as pl

from ..reporting import Result
from ..statistics import Comparison


class Compared(Result):
    """A result that compares policies on the same patients."""

    comparison: Comparison

    def __repr__(self) -> str:
        return f"{self.title}{' (simulated)' if self.simulated else ''}\n{self.summary}"

    @property
    def summary(self) -> pl.DataFrame:
        """A row for each policy, with its counts and rates."""
        return self.comparison.summary.with_columns(simulated=self.simulated)

    @property
    def intervals(self) -> pl.DataFrame:
        """A row for each policy and measure, with its 95% interval."""
        return self.comparison.intervals

    @property
    def differences(self) -> pl.DataFrame:
        """Paired differences between policies in each measure, with their 95% intervals."""
        return self.comparison.differences
