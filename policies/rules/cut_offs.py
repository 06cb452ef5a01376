"""Finding the cut-offs of the score that do best on the training patients."""

from bisect import bisect_left
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from math import inf

import numpy as np
from scipy.special import expit, logit

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import Diagnosis
from ...cohorts.errors import InputError
from ..actions import Action
from ..policy import Policy, Training
from .fixed import Threshold

GRID_POINTS = 64
SEARCH_STEPS = (16, 8, 4, 2, 1)  # in grid points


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
        return training.trial(Threshold(float(melanomas[rank]), monitor))[1] >= sensitivity

    rank = bisect_left(range(len(melanomas)), True, key=meets)
    if rank == len(melanomas):
        raise InputError(f"No cut-off catches {sensitivity:.0%} of the training melanomas.")
    return Threshold(float(melanomas[rank]), monitor)


def cut_off_grid(training: Training) -> list[float]:
    """Return cut-offs that pass ever smaller shares of the lesions, from all of them to none."""
    score = training.seen.score
    shares = np.geomspace(1, max(1 / len(score), 1e-5), GRID_POINTS)
    return [0.0, *np.unique(np.quantile(score, 1 - shares[1:], method="higher")).tolist(), inf]


def search(
    build: Callable[..., Policy], starts: list[dict[str, float]], training: Training
) -> Policy:
    """Move one cut-off at a time, in shrinking steps, while the training reward rises."""
    trial, grid, names = training.trial, cut_off_grid(training), list(starts[0])
    assert trial is not None

    def policy(point: tuple[int, ...]) -> Policy:
        cut_offs = {name: grid[at] for name, at in zip(names, point, strict=True)}
        if cut_offs.get("monitor", -1) == cut_offs.get("excise"):
            cut_offs["monitor"] = inf
        return build(**cut_offs)

    def in_order(point: tuple[int, ...]) -> tuple[int, ...]:
        """Past these bounds a cut-off does nothing, and the search would find no way back."""
        at = dict(zip(names, point, strict=True))
        if "monitor" in at:
            at["monitor"] = min(at["monitor"], at.get("excise", at["monitor"]))
        if "keep" in at:
            at["keep"] = max(at["keep"], at.get("monitor", 0))
        return tuple(at.values())

    @cache
    def reward(point: tuple[int, ...]) -> float:
        return trial(policy(point))[0]

    def climb(point: tuple[int, ...]) -> tuple[int, ...]:
        for step in SEARCH_STEPS:
            before = None
            while point != before:
                before = point
                for axis in range(len(names)):
                    moves = (min(max(point[axis] + by, 0), len(grid) - 1) for by in (step, -step))
                    nearby = [(*point[:axis], at, *point[axis + 1 :]) for at in moves]
                    points = [point, *map(in_order, nearby)]
                    point = points[int(np.argmax(list(pool.map(reward, points))))]
        return point

    first = [tuple(bisect_left(grid, start[name]) for name in names) for start in starts]
    with ThreadPoolExecutor(2) as pool:  # a step up and a step down are tried side by side
        return policy(max(map(climb, map(in_order, first)), key=reward))
