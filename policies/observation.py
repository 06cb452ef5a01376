"""What a clinic knows when it decides. The truth is not here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..cohorts.arrays import Array
from ..cohorts.diagnoses import Diagnosis
from ..cohorts.lazy import lazy
from .actions import UNSEEN, Action

NEVER = np.iinfo(np.int32).max // 2  # a day that no calendar reaches, safe to add to


class Chart(NamedTuple):
    """The clinic's notes from earlier visits. Scores near 1 need float64 to differ."""

    # By lesion
    last_action: Array
    last_day: Array
    last_score: Array
    score_sum: Array
    times_seen: Array
    times_compared: Array
    times_changed: Array
    # By patient
    routine_mean_score: Array
    routine_lesions: Array
    excisions: Array
    first_melanoma_day: Array

    @classmethod
    def blank(cls, patients: int, lesions: int) -> Self:
        return cls(
            last_action=np.full(lesions, UNSEEN, np.int8),
            last_day=np.zeros(lesions, np.int32),
            last_score=np.zeros(lesions),
            score_sum=np.zeros(lesions),
            times_seen=np.zeros(lesions, np.int16),
            times_compared=np.zeros(lesions, np.int16),
            times_changed=np.zeros(lesions, np.int16),
            routine_mean_score=np.zeros(patients),
            routine_lesions=np.zeros(patients, np.int32),
            excisions=np.zeros(patients, np.int32),
            first_melanoma_day=np.full(patients, NEVER, np.int32),
        )


@dataclass(frozen=True)
class Visits:
    """The visits in a batch, one entry for each."""

    patient: Array
    day: Array  # since the patient's first visit
    recall: Array
    age: Array  # NaN where it is not recorded
    bounds: Array  # visit i holds the rows from bounds[i] to bounds[i + 1]
    tables: Array | None = None  # each patient's own `RewardTable.cells`, where they differ

    @lazy
    def sizes(self) -> Array:
        return np.diff(self.bounds)

    def per_row(self, values: Array) -> Array:
        return np.repeat(values, self.sizes, axis=0)

    def mean(self, values: Array) -> Array:
        """The mean of each visit's rows."""
        seen = self.sizes > 0
        means = np.zeros((len(seen), *values.shape[1:]), values.dtype)
        sums = np.add.reduceat(values, self.bounds[:-1][seen], axis=0)
        means[seen] = (sums.T / self.sizes[seen]).T
        return means


@dataclass(frozen=True)
class Observation:
    """A batch of lesions. Each attribute is an array with a row per lesion.

    History is looked up on first use, so a policy pays only for what it reads. Read it during
    the call: the chart moves on afterwards.
    """

    score: Array
    changed: Array  # since the kept image; false where there is none
    visits: Visits
    _chart: Chart
    _lesion: Array
    classes: tuple[Diagnosis, ...] = ()
    probabilities: Array | None = None  # a column per class
    features: Array | None = None
    _keys: Callable[["Observation"], Array] | None = None

    def __len__(self) -> int:
        return len(self.score)

    @lazy
    def day(self) -> Array:
        return self.visits.per_row(self.visits.day)

    @lazy
    def lesion_key(self) -> Array:
        """For random numbers: a uint64 that is the lesion's own in any fold, group or batch."""
        return (self._keys(self) if self._keys else np.arange(len(self))).astype(np.uint64)

    @lazy
    def age(self) -> Array:
        return self.visits.per_row(self.visits.age)

    @lazy
    def recall(self) -> Array:
        return self.visits.per_row(self.visits.recall)

    @lazy
    def monitored(self) -> Array:
        """Whether the last action was `monitor`, so that an image was kept."""
        monitored: Array = self._chart.last_action.take(self._lesion) == Action.MONITOR.value
        return monitored

    @lazy
    def times_seen(self) -> Array:
        return self._chart.times_seen.take(self._lesion)

    @lazy
    def times_compared(self) -> Array:
        """Earlier showings with a kept image."""
        return self._chart.times_compared.take(self._lesion)

    @lazy
    def times_changed(self) -> Array:
        """Earlier showings at which it had changed."""
        return self._chart.times_changed.take(self._lesion)

    @lazy
    def days_since_seen(self) -> Array:
        """0 at a lesion's first showing."""
        days: Array = (self.day - self._chart.last_day.take(self._lesion)) * (self.times_seen > 0)
        return days

    @lazy
    def previous_score(self) -> Array:
        """The score at the last showing; today's at the first."""
        return np.where(self.times_seen > 0, self._chart.last_score.take(self._lesion), self.score)

    @lazy
    def earlier_mean_score(self) -> Array:
        """The mean over earlier showings; today's score at the first."""
        mean = self._chart.score_sum.take(self._lesion) / np.maximum(self.times_seen, 1)
        return np.where(self.times_seen > 0, mean, self.score)

    @lazy
    def patient_mean_score(self) -> Array:
        """The mean over the patient's lesions shown at this visit."""
        return self.visits.per_row(self.visits.mean(self.score))

    @lazy
    def lesions_at_visit(self) -> Array:
        return self.visits.per_row(self.visits.sizes)

    @lazy
    def earlier_excisions(self) -> Array:
        return self.visits.per_row(self._chart.excisions[self.visits.patient])

    @lazy
    def earlier_melanoma(self) -> Array:
        """Whether pathology has already reported a melanoma in this patient."""
        first = self._chart.first_melanoma_day[self.visits.patient]
        return self.visits.per_row(first < self.visits.day)


def first_sight(
    score: Array,
    bounds: Array,
    classes: tuple[Diagnosis, ...] = (),
    probabilities: Array | None = None,
    features: Array | None = None,
) -> Observation:
    """Lesions with no history, grouped into visits by `bounds`."""
    count = len(bounds) - 1
    zeros = np.zeros(count, np.int32)
    visits = Visits(zeros, zeros, zeros.astype(bool), np.full(count, np.nan), bounds)
    unchanged, lesion = np.zeros(len(score), bool), np.zeros(len(score), np.int32)
    chart = Chart.blank(1, 1)
    return Observation(score, unchanged, visits, chart, lesion, classes, probabilities, features)
