"""What a network of version 0.1.0 sees of a lesion, as numbers of about unit size."""

import numpy as np

from ....cohorts.arrays import Array
from ....cohorts.kernels import kernel
from ...actions import Action
from ...observation import Chart, Observation

INPUTS = (
    *("score", "previous_score", "earlier_mean_score", "routine_mean_score"),
    *("changed", "monitored", "first_sight", "times_seen", "days_since_seen"),
    *("times_compared", "times_changed"),
    *("recall", "time_left", "last_year", "routine_lesions", "earlier_melanoma", "age"),
)
SCORES = 4  # the first inputs, which enter as logits
OF_LESION = 11  # the rest are the visit's
MONITOR = Action.MONITOR.value
# Assumptions, which bring each input to about unit size. Saved weights depend on them.
TYPICAL_ODDS, TYPICAL_LESIONS, TYPICAL_GAP_DAYS, TYPICAL_AGE, AGE_SPREAD = 0.05, 100, 120, 50, 20
BUILT_IN_FLOOR = 1e-6  # far below any score that the built-in model gives


class States:
    """Builds the states of a slice of a batch's lesions, as float32 (`INPUTS`, lesions)."""

    def __init__(self, seen: Observation, horizon: int) -> None:
        self._seen, visits, chart = seen, seen.visits, seen._chart
        # A recall shows few lesions, so its context is that of the last routine visit.
        recalled = visits.recall & (chart.routine_lesions[visits.patient] > 0)
        mean = np.where(recalled, chart.routine_mean_score[visits.patient], visits.mean(seen.score))
        lesions = np.where(recalled, chart.routine_lesions[visits.patient], visits.sizes)
        days_left = (horizon - visits.day).clip(1)
        context = (
            visits.recall,
            days_left / horizon * 2 - 1,
            np.exp(-days_left / 365) * 2,
            np.log(lesions.clip(1) / TYPICAL_LESIONS),
            chart.first_melanoma_day[visits.patient] < visits.day,
            np.nan_to_num(visits.age - TYPICAL_AGE) / AGE_SPREAD,
        )
        self._context = np.array([mean, *context], np.float32)

    def __call__(self, rows: slice) -> Array:
        seen = self._seen
        start, stop, _ = rows.indices(len(seen))
        lesions = seen._lesion[rows], seen.score[rows], seen.changed[rows]
        bounds = (seen.visits.bounds - start).clip(0, stop - start)
        states: Array = _gather(lesions, bounds, seen.visits.day, self._context, seen._chart)
        np.log(states[:SCORES], out=states[:SCORES])
        return states


@kernel
def _gather(
    rows: tuple[Array, ...], bounds: Array, day: Array, context: Array, chart: Chart
) -> Array:
    """Fill in `INPUTS`, with the scores as odds. `context` is (the visit's inputs, visits)."""
    lesions, scores, changed = rows
    states = np.empty((len(INPUTS), len(lesions)), np.float32)
    one, quarter = np.float32(1), np.float32(0.25)
    for visit in range(len(day)):
        first, stop = np.uint64(bounds[visit]), np.uint64(bounds[visit + 1])
        if first == stop:
            continue
        for row in range(first, stop):
            lesion, score = np.uint64(lesions[row]), np.float32(scores[row])
            times = np.float32(chart.times_seen[lesion])
            states[0, row] = score
            states[1, row] = chart.last_score[lesion] if times else score
            states[2, row] = chart.score_sum[lesion] / times if times else score
            states[4, row] = changed[row]
            states[5, row] = chart.last_action[lesion] == MONITOR
            states[6, row] = times == 0
            states[7, row] = times
            states[8, row] = (day[visit] - chart.last_day[lesion]) if times else 0
            states[9, row] = chart.times_compared[lesion]
            states[10, row] = chart.times_changed[lesion]
        states[3, first:stop] = context[0, visit]
        for column in range(1, len(context)):
            states[OF_LESION + column - 1, first:stop] = context[column, visit]
    floor, typical = np.float32(BUILT_IN_FLOOR), np.float32(TYPICAL_ODDS)
    for column in range(SCORES):
        for at in range(len(lesions)):
            states[column, at] = (states[column, at] + floor) / (
                (one - states[column, at] + floor) * typical
            )
    for at in range(len(lesions)):  # counts and gaps level off
        states[7, at] /= one + quarter * states[7, at]
        states[8, at] /= np.float32(TYPICAL_GAP_DAYS) + quarter * states[8, at]
        states[9, at] /= one + quarter * states[9, at]
        states[10, at] /= one + quarter * states[10, at]
    return states
