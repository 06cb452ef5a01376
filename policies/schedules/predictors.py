"""What a schedule knows of a patient at a routine visit."""

from dataclasses import dataclass

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.logits import logits_of
from ..actions import Action
from ..observation import Observation
from ..policy import Policy

LEAST_RISK = 1e-5  # keeps the logarithm finite


@dataclass(frozen=True)
class Tiers:
    """The patient's risk group, and whether a melanoma has been reported."""

    groups: tuple[str, ...]

    def read(self, policy: Policy, seen: Observation) -> tuple[Array, Array]:
        """Return the policy's actions, and the predictors as (visits, predictors)."""
        return policy.act(seen), self._tiers(seen)

    def _tiers(self, seen: Observation) -> Array:
        # By name, since a sweep may run a fitted schedule in a scenario with other groups.
        member = np.equal.outer(seen.visits.group_names, self.groups)
        return np.column_stack([member[seen.visits.group], seen.melanoma_reported])

    def tiers_among(self, predictors: Array) -> dict[str, Array]:
        """Return each distinct row of these predictors, by the name of its tier."""
        rows = sorted(np.unique(predictors, axis=0), key=lambda row: (row.argmax(), row[-1]))
        return {self.groups[row.argmax()] + " after a melanoma" * int(row[-1]): row for row in rows}


@dataclass(frozen=True)
class Personal(Tiers):
    """The tiers, age, the number of lesions, their scores, and any risks that the policy gives."""

    logit_bounds: tuple[float, float]

    def read(self, policy: Policy, seen: Observation) -> tuple[Array, Array]:
        actions, risk = policy.act_with_risk(seen)
        visits = seen.visits
        columns = [self._tiers(seen), visits.age, np.log(visits.sizes.clip(1))]
        for score in seen.score, seen.earlier_mean_score:
            columns.append(visits.mean(logits_of(score).clip(*self.logit_bounds)))
        if risk is not None:
            for each in risk, risk * (actions == Action.DISMISS.value):
                columns.append(np.log(visits.mean(each) * visits.sizes + LEAST_RISK))
        return actions, np.column_stack(columns)

    def tiers_among(self, predictors: Array) -> dict[str, Array]:
        return {}
