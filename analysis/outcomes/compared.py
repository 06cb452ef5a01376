"""What a replay and a simulation have in common: policies compared on the same patients."""

import polars as pl

from ..reporting import Result
from ..statistics import Comparison


class Compared(Result):
    comparison: Comparison

    def __repr__(self) -> str:
        return f"{self.title}{' (simulated)' if self.simulated else ''}\n{self.summary}"

    @property
    def summary(self) -> pl.DataFrame:
        return self.comparison.summary.with_columns(simulated=self.simulated)

    @property
    def intervals(self) -> pl.DataFrame:
        return self.comparison.intervals

    @property
    def differences(self) -> pl.DataFrame:
        return self.comparison.differences
