"""Calibrate the classifier, then take the action of highest expected reward."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import Diagnosis
from ...cohorts.logits import LogitScale, logits_of
from ..observation import Observation
from ..policy import Learner, Policy, Training
from ..registry import register
from ..rewards import RewardTable

ROWS_PER_CLASS = 100_000  # more would not move a handful of coefficients


@dataclass(frozen=True)
class Calibration:
    """Logistic regression from the classifier's output to the chance of each reward table row."""

    rows: Array  # of the table, ascending; -1 stands for the cancers that have no row
    slopes: Array  # (outcomes, inputs)
    intercepts: Array
    scale: LogitScale
    members: Array | None = None  # bool (rows, outcomes), where the outcomes are diagnoses

    def probabilities(self, seen: Observation) -> Array:
        """Return the chance of each of `rows`, as (rows, lesions)."""
        by_class = None if self.members is None else seen.probabilities
        evidence = self.scale.evidence(seen.score, by_class)
        logits = np.einsum("ci,ni->cn", self.slopes, evidence, order="C") + self.intercepts[:, None]
        chances: Array = softmax(logits, axis=0)
        return chances if self.members is None else self.members @ chances


def calibrate(training: Training) -> Calibration:
    """Fit the regression on the training patients.

    With class probabilities its outcomes are the diagnoses, which are then summed into rows. A
    row such as `benign` pools several classes, so its log odds are not linear in their logits.
    """
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    seen, row_of = training.seen, training.rewards.row_of
    by_diagnosis = seen.probabilities is not None
    target = training.truth if by_diagnosis else row_of[training.truth]
    share = np.minimum(1, ROWS_PER_CLASS / np.bincount(target + 1)[target + 1])
    kept = np.random.default_rng(training.seed).random(len(target)) < share
    scale = LogitScale.of(logits_of(seen.score, seen.probabilities))
    evidence = scale.evidence(seen.score, seen.probabilities)
    # The slight penalty only keeps the fit finite where the classes do not overlap.
    model = LogisticRegression(C=100, solver="newton-cholesky", tol=1e-8)
    with threadpool_limits(1):  # on a busy machine, threads for so small a fit only wait
        model.fit(evidence[kept], target[kept], (training.weight / share)[kept])
    slopes, intercepts = model.coef_, model.intercept_
    if len(model.classes_) == 2:
        slopes, intercepts = np.vstack([0 * slopes, slopes]), np.append(0, intercepts)
    if not by_diagnosis:
        return Calibration(model.classes_, slopes, intercepts, scale)
    rows = np.unique(row_of[model.classes_])
    return Calibration(rows, slopes, intercepts, scale, rows[:, None] == row_of[model.classes_])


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
