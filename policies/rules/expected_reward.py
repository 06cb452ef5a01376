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
    """Logistic regression from the classifier's output to a reward table's rows."""

    rows: Array  # -1 stands for the cancers that have no row
    slopes: Array
    intercepts: Array
    scale: LogitScale

    def probabilities(self, seen: Observation) -> Array:
        """A row for each of `rows`, and a column per lesion."""
        evidence = self.scale.evidence(seen.score, seen.probabilities)
        logits = np.einsum("ci,ni->cn", self.slopes, evidence, order="C") + self.intercepts[:, None]
        odds = np.exp(logits - logits.max(axis=0))
        probabilities: Array = odds / odds.sum(axis=0)
        return probabilities


def calibrate(training: Training) -> Calibration:
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    target = training.rewards.row_of[training.truth]
    share = np.minimum(1, ROWS_PER_CLASS / np.bincount(target + 1)[target + 1])
    kept = np.random.default_rng(training.seed).random(len(target)) < share
    seen = training.seen
    scale = LogitScale.of(logits_of(seen.score, seen.probabilities))
    evidence = scale.evidence(seen.score, seen.probabilities)
    # The slight penalty only keeps the fit finite where the classes do not overlap.
    model = LogisticRegression(C=100, solver="newton-cholesky", tol=1e-8)
    with threadpool_limits(1):  # on a busy machine, threads for so small a fit only wait
        model.fit(evidence[kept], target[kept], (training.weight / share)[kept])
    slopes, intercepts = model.coef_, model.intercept_
    if len(model.classes_) == 2:
        slopes, intercepts = np.vstack([0 * slopes, slopes]), np.append(0, intercepts)
    return Calibration(model.classes_, slopes, intercepts, scale)


@dataclass(frozen=True)
class ExpectedReward(Policy):
    calibration: Calibration
    rewards: RewardTable
    thread_safe = follows_table = True

    def values(self, seen: Observation) -> Array:
        """Expected rewards: a row per lesion and a column per action."""
        priced = self.calibration.rows >= 0
        rows, risk = self.calibration.rows[priced], self.calibration.probabilities(seen)[priced]
        if seen.visits.tables is None:
            values: Array = np.einsum("ca,cn->an", self.rewards.values[rows], risk).T
        else:
            own = seen.visits.per_row(seen.visits.tables[:, rows, :-2])
            values = np.einsum("nca,cn->na", own, risk)
        return values

    def act(self, seen: Observation) -> Array:
        actions: Array = self.rewards.codes[self.values(seen).argmax(axis=1)]
        return actions

    def for_table(self, rewards: RewardTable) -> Self:
        return replace(self, rewards=rewards)

    def explain(self, seen: Observation) -> dict[str, Array]:
        melanoma = self.calibration.rows == self.rewards.row_of[Diagnosis.MEL]
        values = zip(self.rewards.actions, self.values(seen).T, strict=True)
        risk = self.calibration.probabilities(seen)[melanoma].sum(axis=0)
        return {"risk": risk} | {f"value_{action.label}": value for action, value in values}

    def beliefs(self, seen: Observation) -> Array:
        beliefs: Array = softmax(self.values(seen), axis=1)
        return beliefs


@register("expected-reward", diagnoses=True, family="rule", ignores_time=True, colour="#009E73")
class ExpectedRewardLearner(Learner):
    def fit(self, training: Training) -> Policy:
        return ExpectedReward(calibrate(training), training.rewards)
