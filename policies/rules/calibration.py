"""Turning a classifier's output into risks, by logistic regression on training patients."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import log_softmax, softmax

from ...cohorts.arrays import Array
from ...cohorts.logits import LogitScale, logits_of
from ..observation import Observation
from ..policy import Training

ROWS_PER_CLASS = 100_000  # more would not move a handful of coefficients
# Assumptions: the precisions of normal priors on the slopes, which are on standard logits.
RIDGE = 0.02  # only keeps the fit finite where the classes do not overlap
SHRINKAGE = 3.0  # of the slopes on class probabilities, towards one common temperature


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
    seen, row_of = training.seen, training.rewards.row_of
    by_diagnosis = seen.probabilities is not None
    target = training.truth if by_diagnosis else row_of[training.truth]
    share = np.minimum(1, ROWS_PER_CLASS / np.bincount(target + 1)[target + 1])
    kept = np.random.default_rng(training.seed).random(len(target)) < share
    scale = LogitScale.of(logits_of(seen.score, seen.probabilities))
    evidence = scale.evidence(seen.score, seen.probabilities)[kept]
    outcomes = np.unique(target[kept])
    counts = (target[kept] == outcomes[:, None]) * (training.weight / share)[kept]
    precision = RIDGE * np.eye(len(outcomes) * evidence.shape[1])
    if not by_diagnosis:
        return Calibration(outcomes, *_regression(evidence, counts, precision), scale)
    precision += SHRINKAGE * _away_from_temperature(outcomes[:, None] == np.array(seen.classes))
    rows = np.unique(row_of[outcomes])
    members = rows[:, None] == row_of[outcomes]
    return Calibration(rows, *_regression(evidence, counts, precision), scale, members)


def _away_from_temperature(own: Array) -> Array:
    """Return the projection of slopes on what temperature scaling cannot give.

    That gives every diagnosis one slope on its `own` class, and none on the others. A rare
    diagnosis has too few lesions to fit a slope on every class. A diagnosis that the classifier
    has no class for is left free.
    """
    direction = own.ravel() / np.sqrt(own.sum() or 1)
    has_class = own.any(axis=1).repeat(own.shape[1])
    projection: Array = np.diag(has_class) - np.outer(direction, direction)
    return projection


def _regression(evidence: Array, counts: Array, precision: Array) -> tuple[Array, Array]:
    """Return the slopes and intercepts of a multinomial regression, at the posterior's mode.

    `counts` is (outcomes, lesions), and `precision` is the prior's, over the flattened slopes.
    scikit-learn takes no such prior.
    """
    from scipy.optimize import minimize
    from threadpoolctl import threadpool_limits

    terms, weight = np.vstack([evidence.T, np.ones(len(evidence))]), counts.sum(axis=0)
    shape = len(counts), len(terms)
    is_slope = np.tile(np.arange(len(terms)) < len(terms) - 1, len(counts))
    # Only the intercepts' differences matter, so their sum is held at 0.
    prior = np.outer(~is_slope, ~is_slope).astype(float)
    prior[np.ix_(is_slope, is_slope)] = precision

    def loss(coefficients: Array) -> tuple[float, Array]:
        logs, pull = log_softmax(coefficients.reshape(shape) @ terms, axis=0), prior @ coefficients
        gradient = (weight * np.exp(logs) - counts) @ terms.T
        return coefficients @ pull / 2 - np.vdot(counts, logs), pull + gradient.ravel()

    def curvature(coefficients: Array) -> Array:
        chance, blocks = softmax(coefficients.reshape(shape) @ terms, axis=0), np.empty(2 * shape)
        for one, other in combinations_with_replacement(range(len(counts)), 2):
            covariance = weight * chance[one] * ((one == other) - chance[other])
            blocks[one, :, other] = blocks[other, :, one] = (terms * covariance) @ terms.T
        hessian: Array = blocks.reshape(prior.shape) + prior
        return hessian

    with threadpool_limits(1):  # on a busy machine, threads for so small a fit only wait
        fit = minimize(
            loss,
            np.zeros(len(prior)),
            method="trust-exact",
            jac=True,
            hess=curvature,
            options={"initial_trust_radius": 10, "gtol": 1e-9 * weight.sum()},
        )
    coefficients = fit.x.reshape(shape)
    return coefficients[:, :-1].copy(), coefficients[:, -1].copy()
