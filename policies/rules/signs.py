"""The signs of melanoma that `history` weighs, from a lesion's scores, photographs and images."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self
from weakref import finalize

import numpy as np
from scipy.special import ndtri

from ...cohorts.arrays import Array
from ...cohorts.kernels import kernel
from ...cohorts.logits import finite_bounds, logits_of
from ..observation import Chart, Observation

# Each sign's points before any fitting (an assumption), and whether it may only add to the risk.
SIGNS = {
    "base": (-11.0, False),
    "score": (0.5, True),
    "stands_out": (0.5, True),  # from the mean of the patient's lesions
    "rise": (1.0, True),  # in that, over the lesion's baseline
    "previous_rise": (0.0, False),  # the same, at its last showing
    "unseen_stands_out": (0.5, True),  # for a lesion with no baseline
    "first_visit": (1.0, False),
    "new": (3.0, True),  # first seen at a later visit
    "was_new": (1.0, False),  # 1 at its next showing, then halving
    "flagged": (3.0, True),  # by photographs, though not new
    "was_flagged": (0.0, False),  # as `was_new`
    "changed": (3.0, True),
    "unchanged": (-1.0, False),
    "was_changed": (0.0, False),
    "recall": (1.0, False),
    "earlier_melanoma": (0.0, False),
    "many_lesions": (0.0, False),  # the logarithm of their number, over `TYPICAL_LESIONS`
}
TYPICAL_LESIONS = 100
RANK_CELLS = 4096
BASELINE_SHOWINGS = 4  # after so many, a baseline is a moving average (assumption)


@dataclass(frozen=True, eq=False)
class Ranks:
    """Turns a score into its rank among the training lesions, as a standard normal."""

    lowest: int
    width: float
    table: Array

    @classmethod
    def of(cls, score: Array, weight: Array) -> Self:
        low, high = np.exp(np.clip(finite_bounds(logits_of(score)), -700, 700)).view(np.int64)
        width = (high - low) / (RANK_CELLS - 1)
        counts = np.bincount(_cells(score, low, width), weight, RANK_CELLS)
        below = (counts.cumsum() - counts / 2 + 0.5) / (counts.sum() + 1)
        return cls(int(low), float(width), ndtri(below).astype(np.float32))

    def __call__(self, score: Array) -> Array:
        return self.table[_cells(score, self.lowest, self.width)]


def _cells(score: Array, lowest: int, width: float) -> Array:
    cells: Array = ((_log_odds(score) - lowest) / width).clip(0, RANK_CELLS - 1).astype(np.int16)
    return cells


def _log_odds(score: Array) -> Array:
    """The bits of the odds, which rise almost as their logarithm does and cost far less."""
    with np.errstate(divide="ignore"):
        bits: Array = np.abs(score / (1.0 - score), dtype=float).view(np.int64)
    return bits


class _Notes(NamedTuple):
    """Kept beside a chart. A showing reads one page and writes the other, so it can be repeated."""

    lesions: Array  # (lesions, 2 pages, 5): baseline, rise, and three signs as they fade
    patients: Array  # (patients, 2): the mean rank at the latest routine visit, and the first day


_NOTES: dict[tuple[int, Ranks], _Notes] = {}


def points_of(seen: Observation, ranks: Ranks, weights: Array, signs: Array | None = None) -> Array:
    """Return each row's points. `signs`, as (rows, `SIGNS`), is filled in if it is given.

    A lesion's baseline is built from the batches that were passed here, so pass every one.
    """
    chart, visits = seen._chart, seen.visits
    key = id(chart.times_seen), ranks
    if key not in _NOTES:
        _NOTES[key] = _first_notes(seen, ranks)
        finalize(chart.times_seen, _NOTES.pop, key)
    points: Array = _points(
        (seen._lesion, _log_odds(seen.score), seen.flagged, seen.imaged, seen.changed),
        (visits.patient, visits.day, visits.recall, visits.bounds),
        (ranks.lowest, 1 / ranks.width, ranks.table),
        chart,
        _NOTES[key],
        weights.astype(np.float32),
        np.zeros((0, len(SIGNS)), np.float32) if signs is None else signs,
    )
    return points


def _first_notes(seen: Observation, ranks: Ranks) -> _Notes:
    """Blank, unless the chart arrives with earlier scores, as those of a policy's map do."""
    chart, patient = seen._chart, seen.visits.patient
    lesions = np.zeros((len(chart.times_seen), 2, 5), np.float32)
    patients = np.full((len(chart.excisions), 2), np.nan, np.float32)
    if seen.times_seen.any():
        patients[patient, 0], patients[patient, 1] = ranks(chart.routine_mean_score[patient]), -1
        baseline = ranks(seen.earlier_mean_score) - seen.visits.per_row(patients[patient, 0])
        lesions[seen._lesion, :, 0] = baseline[:, None]
    return _Notes(lesions, patients)


@kernel
def _points(
    rows: tuple[Array, ...],
    visits: tuple[Array, ...],
    ranks: tuple[int, float, Array],
    chart: Chart,
    notes: _Notes,
    weights: Array,
    wanted: Array,
) -> Array:
    lesions, log_odds, flagged, imaged, changed = rows
    patients, days, recalls, bounds = visits
    lowest, per_cell, table = ranks
    pages, times_seen, f = notes.lesions, chart.times_seen, np.float32
    points = np.empty(len(lesions), np.float32)
    for visit, patient in enumerate(patients):
        first, stop, total = np.uint64(bounds[visit]), np.uint64(bounds[visit + 1]), 0.0
        if first == stop:
            continue
        for row in range(first, stop):
            cell = min(max((log_odds[row] - lowest) * per_cell, 0), len(table) - 1)
            points[row] = table[np.uint64(cell)]
            total += points[row]
        # A recall shows few lesions, so they are set against those of the last routine visit.
        count, at_recall, own = int(stop - first), recalls[visit], notes.patients[patient]
        if at_recall and not np.isnan(own[0]):
            count = max(chart.routine_lesions[patient], 1)
        else:
            own[0] = total / count
        if np.isnan(own[1]):
            own[1] = days[visit]
        mean, at_first = own[0], f(own[1] == days[visit])
        known = f(chart.first_melanoma_day[patient] < days[visit])
        many = f(np.log(count / TYPICAL_LESIONS))
        for row in range(first, stop):
            lesion, rank = np.uint64(lesions[row]), points[row]
            times = times_seen[lesion]
            read, write = np.uint64(times & 1), np.uint64(~times & 1)
            baseline, unseen, stands_out = pages[lesion, read, 0], f(times == 0), rank - mean
            rise, new = (stands_out - baseline) * (f(1) - unseen), unseen * (f(1) - at_first)
            today = new, f(flagged[row]) * (f(1) - new), f(changed[row])
            before = pages[lesion, read, 2], pages[lesion, read, 3], pages[lesion, read, 4]
            signs = (
                *(f(1), rank, stands_out, rise, pages[lesion, read, 1], unseen * stands_out),
                *(at_first, today[0], before[0], today[1], before[1]),
                *(today[2], f(imaged[row]) - today[2], before[2], f(at_recall), known, many),
            )
            points[row] = _weighed(signs, weights)
            if len(wanted):
                for at in range(len(signs)):
                    wanted[row, at] = signs[at]
            share = f(1) / f(min(times + 1, BASELINE_SHOWINGS))
            pages[lesion, write, 0] = baseline + (stands_out - baseline) * share
            pages[lesion, write, 1] = rise
            pages[lesion, write, 2] = max(today[0], before[0] * f(0.5))
            pages[lesion, write, 3] = max(today[1], before[1] * f(0.5))
            pages[lesion, write, 4] = max(today[2], before[2] * f(0.5))
    return points


@kernel
def _weighed(signs: tuple[Any, ...], weights: Array) -> float:
    total = np.float32(0)
    for at, sign in enumerate(signs):
        total += sign * weights[at]
    return float(total)
