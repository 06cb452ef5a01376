"""Calibrate the classifier, then take the action of highest expected reward."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import Diagnosis
from ..observation import Observation
from ..policy import Learner, Policy, Training
from ..registry import register
from ..rewards import RewardTable
from .calibration import Calibration, calibrate


@dataclass(frozen=True)
class ExpectedReward(Policy):
    """Decides each visit as if it were the last."""

    calibration: Calibration
    rewards: RewardTable
    thread_safe = follows_table = True

    def class_risks(self, seen: Observation) -> Array:
        risks, rows = np.zeros((len(self.rewards.classes), len(seen))), self.calibration.rows
        risks[rows[rows >= 0]] = self.calibration.probabilities(seen)[rows >= 0]
        return risks

    def values(self, seen: Observation) -> Array:
        """Return the expected rewards, as (lesions, actions)."""
        risks, tables = self.class_risks(seen), seen.visits.tables
        values: Array = (
            np.einsum("ca,cn->an", self.rewards.values, risks).T
            if tables is None
            else np.einsum("nca,cn->na", seen.visits.per_row(tables[:, :, :-2]), risks)
        )
        return values

    def act(self, seen: Observation) -> Array:
        actions: Array = self.rewards.codes[self.values(seen).argmax(axis=1)]
        return actions

    def for_table(self, rewards: RewardTable) -> Self:
        return replace(self, rewards=rewards)

    def explain(self, seen: Observation) -> dict[str, Array]:
        values = zip(self.rewards.actions, self.values(seen).T, strict=True)
        risk = self.class_risks(seen)[self.rewards.row_of[Diagnosis.MEL]]
        return {"risk": risk} | {f"value_{action.label}": value for action, value in values}

    def beliefs(self, seen: Observation) -> Array:
        beliefs: Array = softmax(self.values(seen), axis=1)
        return beliefs


@register(
    "expected-reward",
    diagnoses=True,
    family="rule",
    ignores_time=True,
    colour="#009E73",
    description="Turns the AI's score into a risk of cancer, and takes the action that is best on"
    " average at that risk.",
)
class ExpectedRewardLearner(Learner):
    def fit(self, training: Training) -> Policy:
        return ExpectedReward(calibrate(training), training.rewards)
