"""A quick stand-in for the simulator: the figures to expect at any settings, and their noise."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_ndtr
from sklearn.linear_model import RidgeCV

from ...cohorts.arrays import Array

PENALTIES = np.geomspace(1e-3, 1e3, 13)
CURVATURE = 0.15  # scales the products, so that the penalty falls mostly on them
LEAST_VARIANCE = 1e-6  # for a figure that no simulation moved


@dataclass(frozen=True)
class Emulator:
    """A quadratic regression of a cohort's transformed figures on its settings' normal scores.

    Each simulation is a clinic of the real one's size. So the errors in predicting simulations
    that were left out hold both that clinic's sampling error and the regression's own.
    """

    centre: Array
    scale: Array
    linear: Array  # a row for each setting and a column for each figure
    quadratic: Array  # by setting, setting and figure
    intercept: Array
    covariance: Array

    @classmethod
    def fit(cls, points: Array, figures: Array) -> Self:
        """Fit to simulations: a row for each in `points` and in `figures`."""
        centre, scale = points.mean(axis=0), points.std(axis=0)
        standard, (first, second) = (points - centre) / scale, np.triu_indices(len(centre))
        terms = np.hstack([standard, CURVATURE * standard[:, first] * standard[:, second]])
        ridge = RidgeCV(
            PENALTIES,
            scoring="neg_mean_squared_error",
            store_cv_results=True,
            alpha_per_target=True,
        ).fit(terms, figures)
        count = figures.shape[1]
        chosen = PENALTIES.searchsorted(np.atleast_1d(ridge.alpha_))
        left_out = ridge.cv_results_.reshape(len(points), count, -1)[:, np.arange(count), chosen]
        errors, weights = figures - left_out, ridge.coef_.reshape(count, -1).T
        quadratic = np.zeros((len(centre), len(centre), count))
        quadratic[first, second] = CURVATURE * weights[len(centre) :]
        covariance = errors.T @ errors / len(errors) + LEAST_VARIANCE * np.eye(count)
        return cls(centre, scale, weights[: len(centre)], quadratic, ridge.intercept_, covariance)

    def predict(self, points: Array) -> Array:
        """Return the expected figures, with a row for each point."""
        standard = (points - self.centre) / self.scale
        slopes = self.linear + np.tensordot(standard, self.quadratic, 1)
        expected: Array = self.intercept + (standard[:, None] @ slopes)[:, 0]
        return expected


class Likelihood:
    """How likely a cohort's observed figures are, under an emulator's normal errors.

    A figure with a `value` and a wider interval than its sampling error is given that width. One
    with no value lies anywhere from `low` to `high`. All three are transformed, and may be NaN.
    """

    def __init__(self, emulator: Emulator, value: Array, low: Array, high: Array) -> None:
        self._emulator, self._exact = emulator, ~np.isnan(value)
        variance = emulator.covariance.diagonal()
        stated = np.nan_to_num(((high - low) / 3.92) ** 2, posinf=0)  # 95% spans 3.92 SDs
        covariance = emulator.covariance + np.diag((stated - variance).clip(0))
        self._value = value[self._exact]
        self._whiten = np.linalg.inv(np.linalg.cholesky(covariance[self._exact][:, self._exact])).T
        self._low = np.nan_to_num(low[~self._exact], nan=-np.inf, neginf=-np.inf)
        self._high = np.nan_to_num(high[~self._exact], nan=np.inf, posinf=np.inf)
        self._sd = variance[~self._exact] ** 0.5

    def __call__(self, points: Array) -> Array:
        """Return the log likelihood at each point, up to a constant."""
        expected = self._emulator.predict(points)
        misfit = (expected[:, self._exact] - self._value) @ self._whiten
        total: Array = -(misfit**2).sum(axis=1) / 2
        if len(self._sd):
            ranged = expected[:, ~self._exact]
            margins = (ranged - self._low) / self._sd, (self._high - ranged) / self._sd
            total += (log_ndtr(margins[0]) + log_ndtr(margins[1])).sum(axis=1)
        return total
