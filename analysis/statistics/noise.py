"""The Monte Carlo error of a finite cohort: measuring it, and taking it out of draws."""

from typing import NamedTuple

import numpy as np

from ...cohorts.arrays import Array
from .confidence import skewed_interval, standard_error

DRAWS_PER_PARAMETER = 3


class MonteCarloEstimate(NamedTuple):
    """A value, its 95% interval and its standard error. What is withheld is None."""

    value: float
    low: float | None = None
    high: float | None = None
    error: float | None = None


def estimate(values: Array, rare_case: float = 0) -> MonteCarloEstimate:
    """Return the mean of independent values: one for each patient, clinic or draw.

    `rare_case` is how far one case that the sample may lack would move the mean.
    """
    mean, count = float(values.mean()), len(values)
    if count < 2:
        return MonteCarloEstimate(mean)
    deviations = (values - mean) / (count * (count - 1)) ** 0.5
    low, high = skewed_interval(mean, deviations, count, rare_case)
    error = standard_error(deviations)
    if np.isnan(low):
        return MonteCarloEstimate(mean, error=error)
    return MonteCarloEstimate(mean, low, high, error)


def without_noise(outcomes: Array, noise: Array, parameters: Array) -> Array:
    """Shrink draws until their covariance is less by `noise`, leaving parameter uncertainty.

    `outcomes` and `parameters` have a column for each draw.
    """
    # Strategies that gave the same numbers must still tie afterwards.
    distinct, first, copy = np.unique(outcomes, axis=0, return_index=True, return_inverse=True)
    noise, count = noise[np.ix_(first, first)], outcomes.shape[1]
    mean = distinct.mean(axis=1, keepdims=True)
    if count < DRAWS_PER_PARAMETER * len(parameters):
        parameters = parameters[:0]
    # What the parameters explain holds little noise, so it is shrunk apart from the rest.
    basis = np.linalg.qr(np.vstack([np.ones(count), parameters]).T)[0][:, 1:]
    explained = (distinct - mean) @ basis @ basis.T
    rest = _shrunk(distinct - mean - explained, noise * (count - 1 - len(parameters)))
    cleaned: Array = mean + _shrunk(explained, noise * len(parameters)) + rest
    return cleaned[copy]


def _shrunk(deviations: Array, noise: Array) -> Array:
    """Scale each independent direction so that the sums of squares fall by `noise`."""
    scale = np.linalg.norm(deviations, axis=1, keepdims=True)
    scale[scale == 0] = 1
    axes, sizes, white = np.linalg.svd(deviations / scale, full_matrices=False)
    kept = sizes > 1e-7
    whiten = (axes[:, kept] / sizes[kept] / scale).T
    share, turn = np.linalg.eigh(whiten @ noise @ whiten.T)
    shrink = turn * np.sqrt(1 - share.clip(0, 1)) @ turn.T
    shrunk: Array = scale * (axes[:, kept] * sizes[kept]) @ shrink @ white[kept]
    return shrunk
