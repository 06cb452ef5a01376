"""Visits of generated patients: who is due, who comes, and what follows from a decision."""

from typing import NamedTuple

import numpy as np
from numba import njit

from ...cohorts.arrays import Array, offsets
from ...cohorts.diagnoses import Diagnosis
from ...cohorts.kernels import kernel
from ...cohorts.model import LAST_DAY, Population, whole_days
from ...cohorts.randomness import Stream, branch, uniform
from ...cohorts.scenario import DAYS_PER_YEAR, ClinicSettings
from ...policies.observation import NEVER, Chart, Observation, Visits
from .booking import Book
from .examination import LesionArrays, examine

# Days to a recall, and the share who attend it. Argenziano 2008, BJD 159:331.
RECALL_ATTENDANCE = (91, 183, 365), (0.84, 0.63, 0.30)


class Diary(NamedTuple):
    """Each patient's appointments. `due` is on the clinic's calendar; other days are their own."""

    due: Array
    recall: Array  # whether the next appointment is one
    entry: Array  # on the calendar
    leaves: Array  # drop-out or the horizon
    death: Array
    attendance_keys: Array
    attendance: Array  # of routine visits, and of recalls
    routine_days: int
    recall_days: int
    gap: int  # no two visits are closer


class MelanomaOutcomes(NamedTuple):
    """What becomes of each melanoma, as things stand."""

    bounds: Array  # by patient
    onset: Array
    stage_days: Array
    death_days: Array
    other_death: Array  # by patient
    removed: Array
    stage: Array
    lethal: bool


class GeneratedVisits:
    """One pass through a population. Unless `lethal`, patients live as if no melanoma killed."""

    def __init__(
        self,
        population: Population,
        arrays: LesionArrays,
        settings: ClinicSettings,
        *,
        tables: Array | None = None,
        lethal: bool = True,
        invited: bool = True,
    ) -> None:
        self.population, self.settings, self.tables, self._lesions = (
            population,
            settings,
            tables,
            arrays,
        )
        self.lesion_bounds = arrays.bounds
        melanomas, everyone = population.melanomas, np.arange(len(population))
        self.diary = _diary(population, settings)
        self.due = self.diary.due
        if not invited:
            self.due[:] = NEVER
        self.outcomes = MelanomaOutcomes(
            offsets(np.bincount(melanomas.patient, minlength=len(population))),
            melanomas.onset,
            melanomas.stage_days,
            melanomas.death_days,
            population.other_death,
            melanomas.self_detection.copy(),
            np.zeros(len(melanomas), np.int8),
            lethal,
        )
        self._first_melanoma = np.empty(len(population), np.int32)
        _settle(self.outcomes, everyone, self.diary.death, self._first_melanoma)
        self._visits_book = Book(settings.visits_per_day)
        self._excisions_book = Book(settings.excisions_per_day)
        self._day, self._waited = np.zeros((2, len(population)), np.int32)
        self.unserved = np.zeros(len(population), np.int32)  # left while in the queue for a visit
        # Batches of (patient, day, recall, lesions shown, days queued) and of
        # (patient, lesion, day decided, day done).
        self.visits: list[tuple[Array, ...]] = []
        self.excisions: list[tuple[Array, ...]] = []

    def earliest_return(self, today: int) -> int:
        return today + self.diary.gap

    def admit(self, patients: Array) -> Array:
        diary = self.diary
        patients = _attending(diary, patients)
        if not self.settings.limited:
            self._day[patients] = self.due[patients]
            return patients
        patients = patients[self.due[patients].argsort(kind="stable")]
        slot = self._visits_book.take(self.due[patients])
        self._waited[patients] = slot - self.due[patients]
        self._day[patients] = day = slot - diary.entry[patients]
        served = day < np.minimum(diary.leaves[patients], diary.death[patients])
        self.due[patients[~served]] = NEVER
        self.unserved[patients[~served]] += 1
        return patients[served]

    def show(self, patients: Array, chart: Chart) -> Observation:
        day, recall = self._day[patients], self.diary.recall[patients]
        chart.first_melanoma_day[patients] = self._first_melanoma[patients]
        bounds, lesion, score, changed = examine(
            self._lesions, patients, day, recall, chart.last_action, chart.last_day
        )
        age = self.population.age[patients] + day / DAYS_PER_YEAR
        tables = None if self.tables is None else self.tables[patients]
        visits = Visits(patients, day, recall, age, bounds, tables)
        self.visits.append((patients, day, recall, visits.sizes, self._waited[patients]))
        return Observation(score, changed, visits, chart, lesion, _keys=self._lesion_keys)

    def _lesion_keys(self, seen: Observation) -> Array:
        visits = seen.visits
        patient = visits.per_row(self.population.keys(Stream.POLICY)[visits.patient])
        first = visits.per_row(self.lesion_bounds[visits.patient])
        lesion_keys: Array = branch(patient, seen._lesion - first)
        return lesion_keys

    def truth(self, seen: Observation) -> Array:
        melanoma = self._lesions.melanoma[seen._lesion]
        rows = np.flatnonzero(melanoma >= 0)
        truth = np.full(len(seen), Diagnosis.NV, np.int8)
        truth[rows[self.outcomes.onset[melanoma[rows]] <= seen.day[rows]]] = Diagnosis.MEL
        return truth

    def follow_up(self, seen: Observation, monitoring: Array, excised: Array, chart: Chart) -> None:
        visits = seen.visits
        if len(excised):
            visit = visits.bounds.searchsorted(excised, "right") - 1
            patient, lesion, day = visits.patient[visit], seen._lesion[excised], visits.day[visit]
            entry = self.diary.entry[patient]
            done = self._excisions_book.take(entry + day + self.settings.excision_wait_days) - entry
            self.excisions.append((patient, lesion, day, done))
            melanoma = self._lesions.melanoma[lesion]
            if len(rows := np.flatnonzero(melanoma >= 0)):
                np.minimum.at(self.outcomes.removed, melanoma[rows], done[rows].astype(float))
                _settle(self.outcomes, patient[rows], self.diary.death, self._first_melanoma)
        _book_next(self.diary, visits.patient, visits.day, monitoring)


def _diary(population: Population, settings: ClinicSettings) -> Diary:
    routine, recall = settings.routine_interval_days, settings.recall_interval_days
    keys = population.keys(Stream.ATTENDANCE)
    # Where patients compete for places, they enter evenly over the first interval.
    entry = (uniform(keys) * routine * settings.limited).astype(np.int32)
    with np.errstate(divide="ignore"):
        years_staying = np.log(population.staying) / -abs(np.log1p(-settings.drop_out))
    horizon = population.world.scenario.cohort.horizon
    recalled = settings.recall_attendance
    if recalled is None:
        recalled = float(np.interp(recall, *RECALL_ATTENDANCE))
    return Diary(
        due=entry.copy(),
        recall=np.zeros(len(keys), bool),
        entry=entry,
        leaves=whole_days(years_staying * DAYS_PER_YEAR).clip(1, horizon),
        death=np.empty(len(keys), np.int32),
        attendance_keys=keys,
        attendance=np.array([settings.routine_attendance, recalled], float),
        routine_days=routine,
        recall_days=recall,
        gap=min(routine, recall) // 2,
    )


@kernel
def _attending(diary: Diary, patients: Array) -> Array:
    """A missed appointment is not made up: the next one is routine."""
    comes = np.ones(len(patients), np.bool_)
    for position, patient in enumerate(patients):
        day = diary.due[patient] - diary.entry[patient]
        chance = diary.attendance[1 if diary.recall[patient] else 0]
        if day > 0 and uniform(branch(diary.attendance_keys[patient], day)) > chance:
            comes[position] = False
            _book(diary, patient, day, False)
    return patients[comes]


@kernel
def _book_next(diary: Diary, patients: Array, days: Array, monitoring: Array) -> None:
    for visit, patient in enumerate(patients):
        _book(diary, patient, days[visit], monitoring[visit])


@njit(inline="always")
def _book(diary: Diary, patient: int, today: int, monitoring: bool) -> None:
    """Routine visits keep their dates. One that is about to come stands in for the recall."""
    routine = ((today + diary.gap - 1) // diary.routine_days + 1) * diary.routine_days
    recall = monitoring and today + diary.recall_days + diary.gap <= routine
    day = today + diary.recall_days if recall else routine
    here = day < min(diary.leaves[patient], diary.death[patient])
    diary.due[patient] = diary.entry[patient] + day if here else NEVER
    diary.recall[patient] = recall


@kernel
def _settle(
    outcomes: MelanomaOutcomes, patients: Array, death: Array, first_melanoma: Array
) -> None:
    """Work out these patients' stages and deaths from the days their melanomas are removed."""
    for patient in patients:
        dies, first = float(outcomes.other_death[patient]), float(LAST_DAY)
        for melanoma in range(outcomes.bounds[patient], outcomes.bounds[patient + 1]):
            removed = outcomes.removed[melanoma]
            stage = 0
            for day in outcomes.stage_days[melanoma]:
                stage += day < removed
            outcomes.stage[melanoma] = stage
            if removed >= outcomes.onset[melanoma]:
                first = min(first, removed)
            if outcomes.lethal:
                dies = min(dies, outcomes.death_days[melanoma, stage])
        death[patient], first_melanoma[patient] = np.ceil(dies), np.ceil(first)
