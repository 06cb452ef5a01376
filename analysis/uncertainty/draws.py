"""Costs and effects for each draw of the uncertain parameters, from any model."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from ...cohorts.arrays import Array

COST, EFFECT = "cost_", "effect_"
NOISE = "noise_in_"  # before the heading of a cost or an effect
NOISY_DRAWS = "draws_with_noise"  # the name under which a run saves its draws as simulated


@dataclass(frozen=True)
class Draws:
    strategies: list[str]
    cost: Array  # a row for each strategy, a column for each draw
    effect: Array
    parameters: dict[str, Array] = field(default_factory=dict)
    simulated: bool = False
    notes: tuple[str, ...] = ()
    noise: Array | None = None  # the part of `cost`, and of `effect`, that is patients' noise
    caution: str = ""  # why the spread of these draws must not be trusted

    def __len__(self) -> int:
        return int(self.cost.shape[1])

    def net_benefit(self, wtp: float) -> Array:
        return wtp * self.effect - self.cost

    def less_noise(self) -> Self:
        """Return the draws as they would be with unlimited patients, as far as that is known."""
        if self.noise is None:
            return self
        cost, effect = np.array([self.cost, self.effect]) - self.noise
        return replace(self, cost=cost, effect=effect, noise=None)

    def to_frame(self) -> pl.DataFrame:
        """The form that `read_draws` reads."""
        names = [prefix + name for prefix in (COST, EFFECT) for name in self.strategies]
        columns = {"draw": np.arange(1, len(self) + 1)}
        columns |= zip(names, [*self.cost, *self.effect], strict=True)
        frame = pl.DataFrame(columns | self.parameters).with_columns(simulated=self.simulated)
        if self.noise is None:
            return frame
        noise = zip(names, self.noise.reshape(len(names), -1), strict=True)
        return frame.with_columns(pl.Series(NOISE + name, row) for name, row in noise)
