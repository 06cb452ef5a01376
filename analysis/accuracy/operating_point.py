"""Choosing a cut-off on training rows, and what it does on other rows."""

from dataclasses import dataclass
from math import ceil

import numpy as np
from scipy.special import expit, logit

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ..statistics import Clusters, Interval, Rate, Roc, mean_rate, share
from .risk_calibration import finite_logits

# Moves of the cut-off, in standard deviations of the scores (of their logits, for probabilities).
SMALL_MOVE = 0.1
MOVES = (-0.25, -SMALL_MOVE, 0.0, SMALL_MOVE, 0.25)


@dataclass(frozen=True)
class Aim:
    """What a cut-off is chosen for. With nothing given, the highest ROC area (Youden's index)."""

    sensitivity: float | None = None
    specificity: float | None = None
    cut_off: float | None = None

    def __post_init__(self) -> None:
        given = {name: value for name, value in vars(self).items() if value is not None}
        if len(given) > 1:
            raise InputError("Give only one of sensitivity, specificity and cut-off.")
        for name, value in given.items():
            if not (np.isfinite(value) if name == "cut_off" else 0 < value <= 1):
                kind = "a number" if name == "cut_off" else "above 0 and at most 1"
                raise InputError(f"The {name.replace('_', '-')} must be {kind}, not {value}.")

    @property
    def words(self) -> str:
        if self.sensitivity is not None:
            return f"for {self.sensitivity:.1%} sensitivity"
        if self.specificity is not None:
            return f"for {self.specificity:.1%} specificity"
        return "for the highest ROC area"

    def choose(self, training: Roc) -> float:
        """Return the cut-off that meets this aim. A row is positive at that score or more."""
        cases, controls = training.cases, training.controls
        if self.sensitivity is not None:
            return float(cases[-_at_least(self.sensitivity, len(cases))])
        if self.specificity is not None:
            highest = controls[_at_least(self.specificity, len(controls)) - 1]
            return float(np.nextafter(highest, np.inf))
        found, false = training.flagged(cases)
        return float(cases[np.argmax(found * len(controls) - false * len(cases))])


def _at_least(fraction: float, count: int) -> int:
    return max(ceil(round(fraction * count, 9)), 1)


def cross_validated(aim: Aim, roc: Roc, fold: Array) -> Array | None:
    """Each fold's cut-off, chosen on the other folds. None if those ever lack a class."""
    cut_offs = np.empty(fold.max() + 1)
    for number in range(len(cut_offs)):
        rest = fold != number
        training = Roc(roc.truth[rest], roc.score[rest])
        if not (len(training.cases) and len(training.controls)):
            return None
        cut_offs[number] = aim.choose(training)
    return cut_offs


def moved(cut_offs: Array, score: Array, *, probabilities: bool) -> dict[float, Array]:
    """The cut-offs after each of `MOVES`."""
    if not probabilities:
        return {move: cut_offs + move * score.std() for move in MOVES}
    logits = finite_logits(score)
    centre = np.nan_to_num(logit(cut_offs.clip(0, 1)), neginf=logits.min(), posinf=logits.max())
    spread = logits.std()
    return {move: expit(centre + move * spread) if move else cut_offs for move in MOVES}


def point_rates(truth: Array, called: Array, clusters: Clusters) -> dict[str, Rate]:
    """Return the sensitivity, specificity and ROC area of the rows `called` positive."""
    sensitivity = share(truth & called, truth, clusters)
    specificity = share(~truth & ~called, ~truth, clusters)
    area = mean_rate([sensitivity, specificity])
    return {"sensitivity": sensitivity, "specificity": specificity, "roc_area": area}


def predictive_values(truth: Array, called: Array, clusters: Clusters) -> dict[str, Interval]:
    return {
        "positive_predictive_value": share(truth & called, called, clusters).interval,
        "negative_predictive_value": share(~truth & ~called, ~called, clusters).interval,
    }
