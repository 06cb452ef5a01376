"""Whether scores can be taken as risks, and what acting on them would gain."""

import numpy as np
import polars as pl
from scipy.special import expit, logit

from ...cohorts.arrays import Array
from ...cohorts.logits import finite_bounds, logits_of
from ..statistics import Clusters, Interval, Linearised, Roc, share

BINS = 10
THRESHOLDS = np.arange(100) / 100  # divided, as steps of 0.01 would drift past tied risks
# Cases, and as many controls, for an interval. The Brier score hangs on the few that are missed.
FEWEST_FOR_REGRESSION, FEWEST_FOR_BRIER = 5, 10


def finite_logits(risk: Array) -> Array:
    """Logits, with risks of exactly 0 and 1 just beyond the others, where they are no outliers."""
    logits = logits_of(risk)[:, 0]
    return np.asarray(logits.clip(*finite_bounds(logits)))


def calibration_metrics(truth: Array, risk: Array, clusters: Clusters) -> dict[str, Interval]:
    """Risks that are right have an intercept of 0, a slope of 1 and a ratio of 1."""
    odds, ones = finite_logits(risk), np.ones(len(risk))
    rarer = min(clusters.count(truth), clusters.count(~truth))

    def interval(coefficient: Linearised) -> Interval:
        if rarer < FEWEST_FOR_REGRESSION:
            return Interval(coefficient.value)
        return clusters.interval(coefficient, rarer - 1)

    # Start where as many rows are above even odds as are cases. That suits logits of any spread.
    start = -np.quantile(odds, [1 - truth.mean()])
    intercept = _last_coefficient(truth, ones[None], odds, start)
    slope = _last_coefficient(truth, np.stack([ones, odds]), 0, np.array([logit(truth.mean()), 0]))
    brier = clusters.positive_ratio((risk - truth) ** 2, ones)
    if rarer < FEWEST_FOR_BRIER:
        brier = Interval(brier.value)
    return {
        "brier_score": brier._replace(high=min(brier.high, 1)),
        "observed_to_expected": clusters.positive_ratio(truth, risk),
        "calibration_intercept": interval(intercept),
        "calibration_slope": interval(slope),
    }


def _last_coefficient(
    truth: Array, terms: Array, offset: Array | float, start: Array
) -> Linearised:
    """Logistic regression by Newton's method, kept for the rows' influence on the coefficient.

    Residuals are scaled for leverage (HC3), since a few rows carry most of the information.
    """
    coefficients = start
    for _ in range(100):
        fitted = expit(coefficients @ terms + offset)
        weighted = terms * (fitted * (1 - fitted))
        information = weighted @ terms.T
        if not (information[0, 0] > 1e-12 and np.linalg.cond(information) < 1e12):
            break
        inverse = np.linalg.inv(information)
        step = inverse @ (terms @ (truth - fitted))
        coefficients = coefficients + step / max(1, np.abs(step).max() / 2)
        if np.abs(step).max() < 1e-6:
            reach = inverse @ terms
            spare = np.maximum(1 - (reach * weighted).sum(axis=0), 1e-12)
            return Linearised(float(coefficients[-1]), reach[-1] * (truth - fitted) / spare)
    return Linearised(np.nan, np.zeros(len(truth)))  # one score for all, or no overlap


def calibration_curve(truth: Array, risk: Array, clusters: Clusters) -> pl.DataFrame:
    """Observed against predicted risk, in bins that hold like numbers of the rarer outcome.

    Deciles of all rows would put nearly every melanoma into the last bin.
    """
    rarer = risk[truth] if truth.mean() < 0.5 else risk[~truth]
    edges = np.unique(np.quantile(rarer, np.arange(1, BINS) / BINS, method="lower"))
    bins = edges.searchsorted(risk)
    rows = []
    for number in np.flatnonzero(np.bincount(bins)):
        inside = bins == number
        observed = share(truth & inside, inside, clusters).interval
        rows.append((int(inside.sum()), float(risk[inside].mean()), *map(float, observed)))
    columns = ["rows", "predicted", "observed", "low", "high"]
    return pl.DataFrame(rows, columns, orient="row").fill_nan(None)


def decision_curve(roc: Roc) -> pl.DataFrame:
    """Net benefit (Vickers and Elkin 2006). A risk of 0 is never positive, as in dcurves."""
    rows, odds = len(roc.truth), THRESHOLDS / (1 - THRESHOLDS)
    found, false = roc.flagged(np.maximum(THRESHOLDS, np.nextafter(0, 1)))
    return pl.DataFrame(
        {
            "threshold": THRESHOLDS,
            "net_benefit": (found - false * odds) / rows,
            "net_benefit_of_all": (len(roc.cases) - len(roc.controls) * odds) / rows,
        }
    )
