"""What a clinic knows when it decides. The truth is not here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, Self

import numpy as np

from ..cohorts.arrays import Array
from ..cohorts.diagnoses import Diagnosis
from ..cohorts.errors import InputError
from ..cohorts.lazy import lazy
from ..cohorts.scenario import NO_GROUP, Doctor
from .actions import UNSEEN, Action
from .perception import Eyes, Photograph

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
    imaged: Array  # whether a dermoscopy image was asked for
    # By patient
    routine_mean_score: Array
    routine_lesions: Array
    excisions: Array
    first_melanoma_day: Array
    images_kept: Array  # whether any was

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
            imaged=np.zeros(lesions, bool),
            routine_mean_score=np.zeros(patients),
            routine_lesions=np.zeros(patients, np.int32),
            excisions=np.zeros(patients, np.int32),
            first_melanoma_day=np.full(patients, NEVER, np.int32),
            images_kept=np.zeros(patients, bool),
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
    dermoscopy: Array | None = None  # whether monitoring keeps an image, where it may not
    group: Array | None = None  # a position in `group_names`, where patients have risk groups
    group_names: tuple[str, ...] = (NO_GROUP,)

    @lazy
    def sizes(self) -> Array:
        sizes: Array = self.bounds[1:] - self.bounds[:-1]
        return sizes

    def per_row(self, values: Array) -> Array:
        """Repeat each visit's value for each of its lesions."""
        return np.repeat(values, self.sizes, axis=0)

    def mean(self, values: Array) -> Array:
        """Return the mean over each visit's lesions, or 0 for a visit that shows none."""
        seen = self.sizes > 0
        means = np.zeros((len(seen), *values.shape[1:]), values.dtype)
        sums = np.add.reduceat(values, self.bounds[:-1][seen], axis=0)
        means[seen] = (sums.T / self.sizes[seen]).T
        return means

    def least(self, values: Array) -> Array:
        """Return the lowest value among each visit's lesions, or 0 for a visit that shows none."""
        seen = self.sizes > 0
        least = np.zeros(len(seen), values.dtype)
        least[seen] = np.minimum.reduceat(values, self.bounds[:-1][seen])
        return least


class Examiner(Protocol):
    """What a source of visits works out about the lesions on show, if a policy asks."""

    doctor: Doctor
    featureless_share: float  # of melanomas

    def impressions(self, seen: "Observation", eyes: Eyes) -> Array:
        """Return each row's impression to these eyes."""

    def photographs(self, seen: "Observation") -> Array:
        """Return each row's `Photograph`."""

    def lesion_keys(self, seen: "Observation") -> Array:
        """Return a number for each row that is the lesion's own in any batch."""


@dataclass(frozen=True)
class Observation:
    """What a clinic knows of a batch of lesions. Each array has one row per lesion.

    A showing is one appearance of a lesion at a visit. History is looked up on first use, so a
    policy pays only for what it reads. Read it during the call: the chart moves on afterwards.

    Attributes:
        score: The classifier's melanoma score, from 0 to 1.
        changed: Whether the lesion differs from its kept image. It is false where there is none.
        visits: The visits in the batch. The lesions of one visit are consecutive rows.
        classes: The diagnosis of each column of `probabilities`.
        probabilities: The classifier's output as (lesions, classes), if the cohort has it.
        features: Image features as (lesions, features), if the cohort has them.
        extra: By name, the further columns of a file that `--column extra.NAME=HEADING` chose.
    """

    score: Array
    changed: Array
    visits: Visits
    _chart: Chart
    _lesion: Array
    classes: tuple[Diagnosis, ...] = ()
    probabilities: Array | None = None
    features: Array | None = None
    _examiner: Examiner | None = None
    _imaged: Array | None = None  # if not just the lesions that were last monitored
    extra: Mapping[str, Array] = field(default_factory=dict)
    _recorded: Array | None = None  # the `Action` that the real clinic took

    def __len__(self) -> int:
        return len(self.score)

    @lazy
    def day(self) -> Array:
        """The days since the patient's first visit."""
        return self.visits.per_row(self.visits.day)

    @lazy
    def lesion_key(self) -> Array:
        """For random numbers: a uint64 that is the lesion's own in any fold, group or batch."""
        keys = self._examiner.lesion_keys(self) if self._examiner else np.arange(len(self))
        return keys.astype(np.uint64)

    @property
    def _source(self) -> Examiner:
        if self._examiner is None:
            raise InputError("A doctor's impression exists only at visits, not in training rows.")
        return self._examiner

    @lazy
    def _photographs(self) -> Array:
        return self._examiner.photographs(self) if self._examiner else np.zeros(len(self), np.int8)

    @lazy
    def impression(self) -> Array:
        """How bad it looks to the doctor, in SDs above the average suspicious nevus."""
        return self._source.impressions(self, Eyes.of(self._source.doctor))

    @lazy
    def flagged(self) -> Array:
        """Whether total-body photographs show it as new or changed since the last ones."""
        return self._photographs > 0

    @lazy
    def new(self) -> Array:
        """Whether total-body photographs show it as new."""
        new: Array = self._photographs == Photograph.NEW.value
        return new

    @lazy
    def imaged(self) -> Array:
        """Whether a dermoscopy image of it is kept, so that `changed` can be true."""
        return self.monitored if self._imaged is None else self._imaged

    def keep_images(self, rows: Array) -> None:
        """Image the rows that are marked True for long-term monitoring, which books no recall.

        A generated clinic compares them at each later routine visit. A replay cannot.
        """
        rows = np.flatnonzero(rows)
        visit = self.visits.bounds.searchsorted(rows, "right") - 1
        self._chart.imaged[self._lesion[rows]] = True
        self._chart.images_kept[self.visits.patient[visit]] = True

    @lazy
    def first_visit(self) -> Array:
        """Whether this is the patient's first routine visit."""
        return self.visits.per_row(self._chart.routine_lesions[self.visits.patient] == 0)

    @lazy
    def age(self) -> Array:
        """The patient's age in years, or NaN if it was not recorded."""
        return self.visits.per_row(self.visits.age)

    @lazy
    def recall(self) -> Array:
        """Whether the visit is a recall, to look again at monitored lesions."""
        return self.visits.per_row(self.visits.recall)

    @lazy
    def monitored(self) -> Array:
        """Whether the last action was `monitor`, so that an image was kept."""
        monitored: Array = self._chart.last_action.take(self._lesion) == Action.MONITOR.value
        return monitored

    @lazy
    def times_seen(self) -> Array:
        """The number of earlier showings."""
        return self._chart.times_seen.take(self._lesion)

    @lazy
    def times_compared(self) -> Array:
        """The number of earlier showings at which there was a kept image to compare with."""
        return self._chart.times_compared.take(self._lesion)

    @lazy
    def times_changed(self) -> Array:
        """The number of earlier showings at which the lesion had changed."""
        return self._chart.times_changed.take(self._lesion)

    @lazy
    def days_since_seen(self) -> Array:
        """The days since the last showing, or 0 at the first."""
        days: Array = (self.day - self._chart.last_day.take(self._lesion)) * (self.times_seen > 0)
        return days

    @lazy
    def previous_score(self) -> Array:
        """The score at the last showing, or today's score at the first."""
        return np.where(self.times_seen > 0, self._chart.last_score.take(self._lesion), self.score)

    @lazy
    def earlier_mean_score(self) -> Array:
        """The mean score over earlier showings, or today's score at the first."""
        mean = self._chart.score_sum.take(self._lesion) / np.maximum(self.times_seen, 1)
        return np.where(self.times_seen > 0, mean, self.score)

    @lazy
    def patient_mean_score(self) -> Array:
        """The mean score of the patient's lesions shown at this visit."""
        return self.visits.per_row(self.visits.mean(self.score))

    @lazy
    def lesions_at_visit(self) -> Array:
        """The number of the patient's lesions that are shown at this visit."""
        return self.visits.per_row(self.visits.sizes)

    @lazy
    def earlier_excisions(self) -> Array:
        """The number of the patient's lesions that were excised before this visit."""
        return self.visits.per_row(self._chart.excisions[self.visits.patient])

    @lazy
    def earlier_melanoma(self) -> Array:
        """Whether pathology has already reported a melanoma in this patient."""
        return self.visits.per_row(self.melanoma_reported)

    @property
    def melanoma_reported(self) -> Array:
        """`earlier_melanoma`, with one entry for each visit."""
        reported: Array = self._chart.first_melanoma_day[self.visits.patient] < self.visits.day
        return reported

    @lazy
    def risk_group(self) -> Array:
        """The name of the group that the patient was enrolled in, or "other" if there is none."""
        visits = self.visits
        group = np.zeros(len(visits.day), np.intp) if visits.group is None else visits.group
        return visits.per_row(np.array(visits.group_names, object)[group])


def first_sight(
    score: Array,
    bounds: Array,
    classes: tuple[Diagnosis, ...] = (),
    probabilities: Array | None = None,
    features: Array | None = None,
    patient: Array | None = None,
    age: Array | None = None,
) -> Observation:
    """Return an observation of lesions with no history, grouped into visits by `bounds`.

    `patient` numbers each visit's patient. By default, every visit is another patient's.
    `age` is the patient's at each visit.
    """
    count = len(bounds) - 1
    zeros = np.zeros(count, np.int32)
    patient = np.arange(count) if patient is None else patient
    age = np.full(count, np.nan) if age is None else age
    visits = Visits(patient, zeros, zeros.astype(bool), age, bounds)
    unchanged, lesion = np.zeros(len(score), bool), np.zeros(len(score), np.int32)
    chart = Chart.blank(int(patient.max(initial=0)) + 1, 1)
    return Observation(score, unchanged, visits, chart, lesion, classes, probabilities, features)
