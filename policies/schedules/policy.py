"""A policy for lesions, with a fitted schedule for its patients."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ...cohorts.arrays import Array
from ..observation import Observation
from ..policy import Policy
from ..rewards import RewardTable
from .predictors import Personal, Tiers

TRAITS = "needs_change", "note", "thread_safe", "reads_score", "table_range"


def square_root_rule(log_forecast: Array, level: float, months: tuple[int, ...]) -> Array:
    """Return the interval, among `months` in rising order, for each forecast of melanomas.

    An interval T costs visits in proportion to 1 / T, and delay in proportion to T times the
    forecast. The sum is least where T goes as one over the square root of the forecast. `level`
    is the logarithm of the ideal T where the forecast is 1.
    """
    logs = np.log(months)
    nearest = ((logs[1:] + logs[:-1]) / 2).searchsorted(level - log_forecast / 2)
    chosen: Array = np.array(months).take(nearest)
    return chosen


@dataclass
class Scheduled(Policy):
    """Decides on lesions as `policy` does, and on the next visit by `square_root_rule`.

    Nothing here knows the day or the horizon, so the last visits are planned like any others.
    """

    policy: Policy
    predictors: Tiers
    coefficients: Array  # of the log forecast, which needs no intercept beside `level`
    level: float
    visit_months: tuple[int, ...]
    tiers: dict[str, Array] = field(default_factory=dict)  # the predictors of each, to describe it

    def __post_init__(self) -> None:
        for trait in TRAITS:
            setattr(self, trait, getattr(self.policy, trait))
        personal = isinstance(self.predictors, Personal)
        self.reads_earlier_scores = self.policy.reads_earlier_scores or personal

    def act(self, seen: Observation) -> Array:
        return self.policy.act(seen)

    def plan(self, seen: Observation) -> tuple[Array, Array]:
        actions, predictors = self.predictors.read(self.policy, seen)
        return actions, self._months(predictors)

    def _months(self, predictors: Array) -> Array:
        return square_root_rule(predictors @ self.coefficients, self.level, self.visit_months)

    def beliefs(self, seen: Observation) -> Array | None:
        return self.policy.beliefs(seen)

    def explain(self, seen: Observation) -> dict[str, Array]:
        return self.policy.explain(seen)

    @property
    def trained_for(self) -> dict[str, Any] | None:
        return self.policy.trained_for

    def for_table(self, rewards: RewardTable) -> Self:
        return replace(self, policy=self.policy.for_table(rewards))

    def describe(self) -> dict[str, float | str]:
        months = "; ".join(f"{name} {self._months(row)}" for name, row in self.tiers.items())
        return self.policy.describe() | ({"months between visits": f"({months})"} if months else {})
