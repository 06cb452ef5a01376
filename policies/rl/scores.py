"""The scores that `rl` reads, from a classifier other than the built-in one.

The chart holds means of scores. Where logits lie far apart, such a mean is little more than its
largest term, and no rescaling brings the rest back. So means of logits are kept here, beside it.
"""

from typing import NamedTuple
from weakref import finalize

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.logits import LogitScale, logits_of
from ..observation import Chart, Observation


class _Means(NamedTuple):
    earlier: Array  # by lesion
    showings: Array  # how many of the lesion's showings that mean covers
    routine: Array  # by patient, at the latest routine visit; NaN before it


_MEANS: dict[tuple[int, LogitScale], _Means] = {}  # each lasts as long as its chart


def standard_scores(seen: Observation, scale: LogitScale) -> Array:
    """Return standard logits as (4, lesions): today's, previous, earlier mean, patient's mean.

    Asking again about the same batch gives the same answer. Where showings passed without being
    asked about, the chart's mean score stands in.
    """

    def standard(score: Array) -> Array:
        return scale(logits_of(score))[:, 0]

    chart, visits, lesion, times = seen._chart, seen.visits, seen._lesion, seen.times_seen
    means = _means_beside(chart, scale)
    today, previous = standard(seen.score), standard(seen.previous_score)

    earlier, behind = means.earlier[lesion], times - means.showings[lesion]
    earlier = earlier + (previous - earlier) * (behind == 1) / times.clip(1)
    if (behind > 1).any():
        earlier = np.where(behind > 1, standard(seen.earlier_mean_score), earlier)
    earlier = np.where(times > 0, earlier, today)
    means.earlier[lesion], means.showings[lesion] = earlier, times

    patient, routine = visits.mean(today), ~visits.recall & (visits.sizes > 0)
    means.routine[visits.patient[routine]] = patient[routine]
    kept = means.routine[visits.patient]
    kept = np.where(np.isnan(kept), standard(chart.routine_mean_score[visits.patient]), kept)
    patient = np.where(visits.recall & (chart.routine_lesions[visits.patient] > 0), kept, patient)
    return np.array([today, previous, earlier, visits.per_row(patient)], np.float32)


def _means_beside(chart: Chart, scale: LogitScale) -> _Means:
    key, lesions = (id(chart.times_seen), scale), len(chart.times_seen)
    if key not in _MEANS:
        routine = np.full(len(chart.routine_lesions), np.nan)
        _MEANS[key] = _Means(np.zeros(lesions), np.zeros(lesions, np.int16), routine)
        finalize(chart.times_seen, _MEANS.pop, key)
    return _MEANS[key]
