"""Finding the cut-offs of the score that do best on the training patients."""

from bisect import bisect_left
from math import inf

import numpy as np
from scipy.special import expit, logit

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import Diagnosis
from ...cohorts.errors import InputError
from ..actions import Action
from ..policy import Training
from .fixed import Threshold


def gain_by_cut_off(score: Array, gains: Array) -> tuple[Array, Array]:
    """Return falling cut-offs, and each row of `gains` summed over the lesions that reach each."""
    levels, level = np.unique(score, return_inverse=True)
    between = _midway(levels[:-1], levels[1:])
    sums = [np.append(0, np.bincount(level, gain)[::-1].cumsum()) for gain in gains]
    return np.concatenate([[inf], between[::-1], [0]]), np.array(sums)


def _midway(low: Array, high: Array) -> Array:
    """Halfway in logits, or plainly halfway next to an exact 0 or 1. Always above `low`."""
    with np.errstate(invalid="ignore"):
        middle = (logit(low) + logit(high)) / 2
    between: Array = np.where(np.isfinite(middle), expit(middle), (low + high) / 2)
    between = between.clip(np.nextafter(low, inf), high)
    return between


def best_for_one_visit(training: Training, monitor: float | None) -> dict[str, float]:
    """Return the exact optimum, from the gain of acting on the k highest scores for every k."""
    score, payoffs = training.seen.score, training.payoffs().T
    dismissal, *acting = training.rewards.column_of[[Action.DISMISS, Action.EXCISE, Action.MONITOR]]
    gains = (payoffs[acting] - payoffs[dismissal]) * training.weight
    cut_offs, (excising, monitoring) = gain_by_cut_off(score, gains)
    if monitor == inf:
        return {"excise": float(cut_offs[excising.argmax()]), "monitor": inf}
    if monitor is None:
        best_below = np.maximum.accumulate(monitoring[::-1])[::-1]
    else:
        reached = len(np.unique(score[score >= monitor]))
        best_below = monitoring[np.maximum(np.arange(len(cut_offs)), reached)]
    excise = (excising - monitoring + best_below).argmax()
    if monitor is None:
        lowest = excise + monitoring[excise:].argmax()
        monitor = inf if lowest == excise else float(cut_offs[lowest])
    return {"excise": float(cut_offs[excise]), "monitor": monitor}


def meet_sensitivity(training: Training, sensitivity: float, monitor: float = inf) -> Threshold:
    """Return the rule with the highest cut-off that catches this share of the melanomas."""
    melanomas = np.sort(training.seen.score[training.truth == Diagnosis.MEL])[::-1]

    def meets(rank: int) -> bool:
        if training.trial is None:
            return (rank + 1) / len(melanomas) >= sensitivity
        return training.trial(Threshold(float(melanomas[rank]), monitor)).caught >= sensitivity

    rank = bisect_left(range(len(melanomas)), True, key=meets)
    if rank == len(melanomas):
        raise InputError(f"No cut-off catches {sensitivity:.0%} of the training melanomas.")
    return Threshold(float(melanomas[rank]), monitor)
