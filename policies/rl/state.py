"""What `rl` sees of each lesion in a batch, as numbers of about unit size."""

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.kernels import in_place_kernel, inlined, kernel
from ...cohorts.scenario import DAYS_PER_YEAR
from ..actions import Action
from ..observation import Chart, Observation
from .facts import AGE_SPREAD, TYPICAL_AGE, ClinicFacts
from .inputs import CLINIC, INPUTS, OF_LESION, REACH, TYPICAL_NEVI, VISIT
from .notes import (
    CHANGED,
    DAY,
    FLAGGED,
    FLAGS,
    MOST_ROUTINES,
    RANK,
    RISE,
    SEEN_BEFORE,
    SHOWN,
    STEP,
    Notes,
    Ranks,
    take_notes,
)

MONITOR = Action.MONITOR.value
# Assumptions. Saved weights depend on them.
TYPICAL_GAP_DAYS = 120
# Among few lesions, a mean or a spread is drawn towards the usual one, as if by this many more.
PRIOR_LESIONS, TYPICAL_VARIANCE = 2, 0.7


class States:
    """A batch's states. Most lesions are plainly benign, so they are built only for chosen rows."""

    def __init__(self, seen: Observation, facts: ClinicFacts) -> None:
        self._notes, self.ranks = take_notes(seen, facts)
        self._seen, self._mean_rank = seen, facts.numbers["mean_rank"]
        self._rows = seen._lesion, seen.changed, seen.flagged, seen.new, seen.imaged
        self.visits = _visit_inputs(seen, self.ranks.sums, facts)

    def passing(self, screen: Array) -> Array:
        """Return the rows that are monitored or changed, or that the screen lets through.

        `screen` has a row for each visit: a weight for each screened input, and then a constant.
        """
        seen = self._seen
        batch = seen.visits.recall, seen.visits.bounds, self._mean_rank
        return _passing(batch, self._rows, seen._chart, self._notes, self.ranks, screen)

    def visit_of(self, rows: Array) -> Array:
        return self._seen.visits.bounds.searchsorted(rows, "right") - 1

    def __call__(self, rows: Array) -> Array:
        """Return the states of these rows, as float32 (rows, `INPUTS`)."""
        seen, visit = self._seen, self.visit_of(rows)
        batch = seen.visits.recall, seen.visits.day, self.visits, self._mean_rank
        return _gather(rows, visit, batch, self._rows, seen._chart, self._notes, self.ranks)


def _visit_inputs(seen: Observation, sums: Array, facts: ClinicFacts) -> Array:
    """Return the `VISIT` and `CLINIC` inputs, as float32 (visits, inputs)."""
    visits = seen.visits
    dermoscopy = np.ones(len(sums), bool) if visits.dermoscopy is None else visits.dermoscopy
    columns = visits.recall, visits.day, visits.sizes, visits.age, dermoscopy
    inputs = np.empty((len(sums), len(INPUTS) - OF_LESION), np.float32)
    inputs[:, len(VISIT) :] = [facts.numbers[name] for name in CLINIC]
    intervals = facts.horizon, facts.routine_days, facts.recall_days
    _describe_visits(columns, seen.melanoma_reported, sums, intervals, inputs)
    return inputs


@in_place_kernel
def _describe_visits(
    visits: tuple[Array, ...],
    reported: Array,
    sums: Array,
    intervals: tuple[int, int, int],
    inputs: Array,
) -> None:
    recalls, days, sizes, ages, dermoscopy = visits
    horizon, routine, recall = intervals
    for visit, day in enumerate(days):
        left, age = max(horizon - day, 1), ages[visit]
        to_routine = max(routine - (day - sums[visit, DAY]), 1)
        # A routine visit stands in for a recall that would come shortly before it.
        room = recall + min(routine, recall) // 2 <= to_routine
        own = (
            1.0 * recalls[visit],
            np.log1p(day / DAYS_PER_YEAR) - 1,
            np.log1p(left / DAYS_PER_YEAR) - 1,
            np.exp(-left / DAYS_PER_YEAR) * 2,
            np.log(min(to_routine, left) / DAYS_PER_YEAR + 0.1),
            1.0 * (to_routine < left),
            1.0 * (room and recall < left),
            np.log(max(sums[visit, SHOWN], sizes[visit], 1) / TYPICAL_NEVI),
            1.0 * reported[visit],
            0.0 if np.isnan(age) else (np.float64(age) - TYPICAL_AGE) / AGE_SPREAD,
            1.0 * dermoscopy[visit],
        )
        for column in range(len(own)):
            inputs[visit, column] = min(max(own[column], -REACH), REACH)


@inlined
def _mean(total: float, count: float, own: float, counted: bool, usual: float) -> float:
    """Return the mean over the other lesions. `counted` is whether `total` includes `own`."""
    return (total - own * counted + PRIOR_LESIONS * usual) / (count - counted + PRIOR_LESIONS)


@inlined
def _spread(total: float, squares: float, count: float, own: float, counted: bool) -> float:
    """Return the same for their variance, as a logarithm against the usual one."""
    total, squares, count = total - own * counted, squares - own * own * counted, count - counted
    scatter = max(squares - total * total / max(count, 1), 0) / TYPICAL_VARIANCE
    spread: float = np.log((scatter + PRIOR_LESIONS) / (max(count - 1, 0) + PRIOR_LESIONS))
    return spread


@inlined
def _levelled(count: float) -> float:
    return count / (1 + count / 4)


@kernel
def _passing(
    visits: tuple[Array, Array, float],
    rows: tuple[Array, ...],
    chart: Chart,
    notes: Notes,
    ranks: Ranks,
    screen: Array,
) -> Array:
    recalls, bounds, usual = visits
    lesions, changed, flagged, new, _ = rows
    today, previous, first_sight, sums = ranks
    last_action, baseline, marks = chart.last_action, notes.baseline, notes.marks
    passing, count = np.empty(len(lesions) + 1, np.int64), np.uint64(0)
    for visit in range(len(recalls)):
        (
            of_rank, _, of_change, of_new, of_previous, of_baseline, of_others, of_first, of_last,
            constant,
        ) = screen[visit]  # fmt: skip
        total, shown, routine = sums[visit, RANK], sums[visit, SHOWN], not recalls[visit]
        # The others' mean is a straight line in the lesion's own rank, so it joins two weights.
        others = _mean(total, shown, 0.0, routine, usual)
        of_rank += np.float32(of_others * (_mean(total, shown, 1.0, routine, usual) - others))
        constant += np.float32(of_others * others)
        for row in range(np.uint64(bounds[visit]), np.uint64(bounds[visit + 1])):
            lesion = np.uint32(lesions[row])
            margin = constant + of_rank * today[row] + of_previous * previous[row]
            margin += of_baseline * baseline[lesion]
            if first_sight[row]:
                margin += of_first
            if marks[lesion] & FLAGGED:
                margin += of_last
            if flagged[row]:
                margin += of_new if new[row] else of_change
            passing[count] = row
            count += np.uint64((margin > 0) | changed[row] | (last_action[lesion] == MONITOR))
    return passing[:count]


@kernel
def _gather(
    chosen: Array,
    visit_of: Array,
    visits: tuple[Array, Array, Array, float],
    rows: tuple[Array, ...],
    chart: Chart,
    notes: Notes,
    ranks: Ranks,
) -> Array:
    recalls, days, of_visit, usual = visits
    lesions, changed, flagged, new, imaged = rows
    today, previous, _, sums = ranks
    states = np.empty((len(chosen), len(INPUTS)), np.float32)
    for at, row in enumerate(chosen):
        lesion, visit, rank = lesions[row], visit_of[at], 1.0 * today[row]
        times, marks, baseline = (
            chart.times_seen[lesion],
            notes.marks[lesion],
            notes.baseline[lesion],
        )
        own, routine = sums[visit], not recalls[visit]
        shown, before, again = own[SHOWN], own[SEEN_BEFORE], routine and times > 0
        rise, step = rank - baseline, rank - previous[row]
        inputs = (
            rank,
            1.0 * changed[row],
            1.0 * (flagged[row] and not new[row]),
            1.0 * (flagged[row] and new[row]),
            1.0 * previous[row],
            1.0 * baseline,
            _mean(own[RANK], shown, rank, routine, usual),
            1.0 * (times == 0),
            1.0 * (marks & FLAGGED > 0),
            1.0 * notes.recent[lesion],
            1.0 * (chart.last_action[lesion] == MONITOR),
            1.0 * imaged[row],
            1.0 * (marks & CHANGED > 0),
            1.0 * (notes.routines[lesion] < own[MOST_ROUTINES] + recalls[visit]),
            _levelled(times),
            _levelled((days[visit] - chart.last_day[lesion]) / TYPICAL_GAP_DAYS * (times > 0)),
            _levelled(chart.times_compared[lesion]),
            _levelled(chart.times_changed[lesion]),
            _levelled(notes.flags[lesion]),
            _spread(own[RANK], own[RANK + 1], shown, rank, routine),
            _mean(own[RISE], before, rise, again, 0.0),
            _spread(own[RISE], own[RISE + 1], before, rise, again),
            _mean(own[STEP], before, step, again, 0.0),
            _spread(own[STEP], own[STEP + 1], before, step, again),
            _levelled(20 * _mean(own[FLAGS], shown, 1.0 * flagged[row], routine, 0.0)),
        )
        for column in range(OF_LESION):
            states[at, column] = inputs[column]
        for column in range(of_visit.shape[1]):
            states[at, OF_LESION + column] = of_visit[visit, column]
    return states
