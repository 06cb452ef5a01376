"""Costs and effects for each draw of the uncertain parameters, from any model."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ...cohorts.arrays import Array

COST, EFFECT = "cost_", "effect_"


@dataclass(frozen=True)
class Draws:
    strategies: list[str]
    cost: Array  # a row for each strategy, a column for each draw
    effect: Array
    parameters: dict[str, Array] = field(default_factory=dict)
    simulated: bool = False
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return int(self.cost.shape[1])

    def net_benefit(self, wtp: float) -> Array:
        return wtp * self.effect - self.cost

    def to_frame(self) -> pl.DataFrame:
        """The form that `read_draws` reads."""
        columns = {"draw": np.arange(1, len(self) + 1)}
        for prefix, values in ((COST, self.cost), (EFFECT, self.effect)):
            columns |= {prefix + s: row for s, row in zip(self.strategies, values, strict=True)}
        return pl.DataFrame(columns | self.parameters).with_columns(simulated=self.simulated)
