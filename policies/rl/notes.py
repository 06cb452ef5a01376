"""What `rl` notes beside the chart: each lesion's earlier ranks and flags, and its neighbours'.

A showing is entered only when the lesion is next seen, so asking twice about a batch gives the
same answer. Where showings passed without being asked about, the chart's mean score stands in.
"""

from typing import NamedTuple
from weakref import finalize

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.kernels import inlined, kernel
from ..observation import Chart, Observation
from .facts import LEVELS, ClinicFacts, RankTable

FLAGGED, CHANGED, RECALL = 1, 2, 4  # the bits of a showing's marks
# The columns of a routine visit's sums over its lesions. A rise is from the baseline, and a step
# from the previous rank. Each of RANK, RISE and STEP is followed by its sum of squares.
SHOWN, SEEN_BEFORE, FLAGS, MOST_ROUTINES, DAY, RANK, RISE, STEP, SUMS = 0, 1, 2, 3, 4, 5, 7, 9, 11


class Notes(NamedTuple):
    """Each array has an entry for each lesion, but `sums` has a row for each patient."""

    asked: Array  # the number of the last showing that was asked about, from 1
    pending: Array  # that showing's marks
    pending_rank: Array  # and its rank
    last_rank: Array  # that of the last showing that was entered
    marks: Array  # whether it was flagged at its last routine visit, and changed when last seen
    routines: Array  # earlier showings at routine visits
    flags: Array  # and how many of them flagged it
    baseline: Array  # the mean rank over those
    recent: Array  # a mean over all earlier showings, in which each counts half as much as the next
    sums: Array  # of the latest routine visit


class Ranks(NamedTuple):
    """A batch's ranks. At a lesion's first showing the earlier ones are 0."""

    today: Array
    previous: Array
    first_sight: Array
    sums: Array  # by visit: its own, or at a recall those of the routine visit before it


_NOTES: dict[tuple[int, ClinicFacts], Notes] = {}  # each lasts as long as its chart


def take_notes(seen: Observation, facts: ClinicFacts) -> tuple[Notes, Ranks]:
    """Bring the notes up to date for a batch, and return them with its ranks."""
    chart, visits = seen._chart, seen.visits
    if (key := (id(chart.times_seen), facts)) not in _NOTES:
        _NOTES[key] = _blank_notes(len(chart.excisions), len(chart.times_seen))
        finalize(chart.times_seen, _NOTES.pop, key)
    batch = visits.patient, visits.day, visits.recall, visits.bounds
    rows = seen._lesion, seen.score, seen.changed, seen.flagged
    return _NOTES[key], Ranks(*_update(batch, rows, chart, _NOTES[key], facts.rank_table))


def _blank_notes(patients: int, lesions: int) -> Notes:
    return Notes(
        asked=np.zeros(lesions, np.int16),
        pending=np.zeros(lesions, np.uint8),
        pending_rank=np.zeros(lesions, np.float32),
        last_rank=np.zeros(lesions, np.float32),
        marks=np.zeros(lesions, np.uint8),
        routines=np.zeros(lesions, np.int16),
        flags=np.zeros(lesions, np.int16),
        baseline=np.zeros(lesions, np.float32),
        recent=np.zeros(lesions, np.float32),
        sums=np.zeros((patients, SUMS), np.float32),
    )


@inlined
def _level(score: float, lowest: int, levels_per_bit: float) -> np.uint32:
    bits = np.float64(score / (1.0 - score)).view(np.int64)
    return np.uint32(np.int32(min(max((bits - lowest) * levels_per_bit + 0.5, 0.0), LEVELS - 1.0)))


@kernel
def _update(
    visits: tuple[Array, ...], rows: tuple[Array, ...], chart: Chart, notes: Notes, table: RankTable
) -> tuple[Array, ...]:
    patients, days, recalls, bounds = visits
    lesions, scores, changed, flagged = rows
    asked, pending, pending_rank, last_rank, marks, routines, flags, baseline, recent, kept = notes
    ranks, lowest, per_bit = table
    times_seen, last_score, score_sum = chart.times_seen, chart.last_score, chart.score_sum
    today, previous = np.empty(len(lesions), np.float32), np.zeros(len(lesions), np.float32)
    first_sight = np.empty(len(lesions), np.bool_)
    for row in range(len(scores)):  # apart from the rest, so that it is vectorised
        today[row] = ranks[_level(scores[row], lowest, per_bit)]
    sums, half = np.zeros((len(patients), SUMS), np.float32), np.float32(0.5)
    for visit, patient in enumerate(patients):
        before = flags_today = most = 0
        total = squares = rises = rise_squares = steps = step_squares = np.float32(0)
        at_recall = RECALL * recalls[visit]
        # Unsigned indices spare the check for negative ones.
        for row in range(np.uint64(bounds[visit]), np.uint64(bounds[visit + 1])):
            lesion, rank = np.uint32(lesions[row]), today[row]
            times = times_seen[lesion]
            first_sight[row] = times == 0
            if times > 0:
                if asked[lesion] == times:
                    then = pending[lesion]
                    last_rank[lesion] = last = pending_rank[lesion]
                    recent[lesion] = half * (recent[lesion] + last) if times > 1 else last
                    if then & RECALL:
                        marks[lesion] = marks[lesion] & FLAGGED | then & CHANGED
                    else:
                        marks[lesion] = then
                        routines[lesion] += 1
                        flags[lesion] += then & FLAGGED
                        baseline[lesion] += (last - baseline[lesion]) / np.float32(routines[lesion])
                elif asked[lesion] < times:
                    last_rank[lesion] = last = ranks[_level(last_score[lesion], lowest, per_bit)]
                    mean = ranks[_level(score_sum[lesion] / times, lowest, per_bit)]
                    baseline[lesion], recent[lesion] = mean, half * (mean + last)
                    routines[lesion], marks[lesion] = times, 0
                previous[row] = last = last_rank[lesion]
                rise, step = rank - baseline[lesion], rank - last
                before, most = before + 1, max(most, routines[lesion])
                rises, rise_squares = rises + rise, rise_squares + rise * rise
                steps, step_squares = steps + step, step_squares + step * step
            asked[lesion], pending_rank[lesion] = times + 1, rank
            pending[lesion] = FLAGGED * flagged[row] + CHANGED * changed[row] + at_recall
            total, squares = total + rank, squares + rank * rank
            flags_today += flagged[row]
        if at_recall:
            sums[visit] = kept[patient]
            continue
        own = sums[visit]
        own[SHOWN], own[SEEN_BEFORE] = bounds[visit + 1] - bounds[visit], before
        own[FLAGS], own[MOST_ROUTINES], own[DAY] = flags_today, most, days[visit]
        own[RANK], own[RISE], own[STEP] = total, rises, steps
        own[RANK + 1], own[RISE + 1], own[STEP + 1] = squares, rise_squares, step_squares
        kept[patient] = own
    return today, previous, first_sight, sums
