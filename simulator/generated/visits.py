"""Visits of generated patients: who is seen, what is shown, and what follows from a decision."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ...cohorts.arrays import Array, offsets
from ...cohorts.diagnoses import Diagnosis
from ...cohorts.kernels import kernel
from ...cohorts.model import LAST_DAY, Population
from ...cohorts.randomness import Stream, branch, uniform, uniforms
from ...cohorts.scenario import DAYS_PER_YEAR, Scenario
from ...policies.observation import NEVER, Chart, Observation, Visits
from .booking import Book
from .diary import attending, book_next, open_diary, set_intervals
from .examination import GeneratedExaminer
from .scoring import Classifier, Dermoscopy, LesionArrays, compare_images, score_lesions


class Route(IntEnum):
    """What the clinic had on a lesion when it decided to excise it."""

    EXAMINATION = 0  # only that day's look
    PHOTOGRAPHS = 1  # it was flagged as new or changed, and had no kept image
    IMAGED = 2  # it had a kept image, from which it did not differ
    CHANGED = 3


class MelanomaOutcomes(NamedTuple):
    """What becomes of each melanoma, as things stand."""

    bounds: Array  # by patient
    onset: Array
    stage_days: Array
    death_days: Array
    other_death: Array  # by patient
    removed: Array
    stage: Array
    undercalled: Array
    lethal: bool


class GeneratedVisits:
    """One pass through a population, in the clinic and with the doctor of `scenario`.

    Unless `lethal`, patients live as if no melanoma killed.
    """

    def __init__(
        self,
        population: Population,
        lesions: LesionArrays,
        classifier: Classifier,
        scenario: Scenario,
        *,
        tables: Array | None = None,
        lethal: bool = True,
        invited: bool = True,
        visit_months: tuple[int, ...] = (),
    ) -> None:
        self.population, self.settings, self.tables = population, scenario.clinic, tables
        self._lesions, self._classifier, self.lesion_bounds = lesions, classifier, lesions.bounds
        settings, melanomas, patients = self.settings, population.melanomas, len(population)
        photographed, imaged = uniforms(population.keys(Stream.EQUIPMENT), 2)
        self.examiner = GeneratedExaminer(
            population, lesions, scenario, photographed < settings.photography
        )
        self._dermoscopy = Dermoscopy.of(population, imaged < settings.dermoscopy)
        self._group_names = tuple(scenario.all_groups)
        self._pathology = population.keys(Stream.PATHOLOGY), scenario.pathology.overcall
        self.diary = open_diary(population, settings, visit_months)
        self.due = self.diary.due
        if not invited:
            self.due[:] = NEVER
        self.outcomes = MelanomaOutcomes(
            offsets(np.bincount(melanomas.patient, minlength=patients)),
            melanomas.onset,
            melanomas.stage_days,
            melanomas.death_days,
            population.other_death,
            melanomas.self_detection.copy(),
            np.zeros(len(melanomas), np.int8),
            melanomas.undercalled,
            lethal,
        )
        # The day on which a melanoma is first reported, rightly or not.
        self.first_report = np.where(population.earlier_melanoma, -1, LAST_DAY).astype(np.int32)
        self._first_overcall = self.first_report.copy()
        self._settle(np.arange(patients))
        self._visits_book = Book(settings.visits_per_day)
        self._excisions_book = Book(settings.excisions_per_day)
        self._day, self._waited = np.zeros((2, patients), np.int32)
        self.unserved = np.zeros(patients, np.int32)  # left while in the queue for a visit
        self.visits: list[dict[str, Array]] = []  # columns, in batches
        self.excisions: list[dict[str, Array]] = []

    def earliest_return(self, today: int) -> int:
        return today + self.diary.gap

    def admit(self, patients: Array) -> Array:
        diary = self.diary
        patients = attending(diary, patients)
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
        day, recall, lesions = self._day[patients], self.diary.recall[patients], self._lesions
        chart.first_melanoma_day[patients] = self.first_report[patients]
        bounds, lesion, score = score_lesions(
            lesions, self._classifier, patients, day, recall, chart.last_action
        )
        batch = patients, day, bounds
        imaged, changed = compare_images(lesions, self._dermoscopy, batch, lesion, chart)
        age = self.population.age[patients] + day / DAYS_PER_YEAR
        tables = None if self.tables is None else self.tables[patients]
        offered = self._dermoscopy.offered[patients]
        groups = self.population.group[patients], self._group_names
        visits = Visits(patients, day, recall, age, bounds, tables, offered, *groups)
        self.visits.append(
            {
                "patient": patients,
                "day": day,
                "recall": recall,
                "lesions": visits.sizes,
                "days_queued": self._waited[patients],
            }
        )
        return Observation(
            score, changed, visits, chart, lesion, _examiner=self.examiner, _imaged=imaged
        )

    def truth(self, seen: Observation) -> Array:
        melanoma = self._lesions.melanoma[seen._lesion]
        rows = np.flatnonzero(melanoma >= 0)
        truth = np.full(len(seen), Diagnosis.NV, np.int8)
        truth[rows[self.outcomes.onset[melanoma[rows]] <= seen.day[rows]]] = Diagnosis.MEL
        return truth

    def reschedule(self, visits: Visits, months: Array) -> None:
        decided = ~visits.recall & (visits.sizes > 0)
        set_intervals(self.diary, visits.patient[decided], months[decided])

    def follow_up(self, seen: Observation, monitoring: Array, excised: Array, chart: Chart) -> None:
        visits = seen.visits
        if len(excised):
            self._excise(seen, excised)
        self.examiner.photograph(visits.patient[~visits.recall], visits.day[~visits.recall])
        book_next(self.diary, visits.patient, visits.day, monitoring)

    def _excise(self, seen: Observation, rows: Array) -> None:
        visit = seen.visits.bounds.searchsorted(rows, "right") - 1
        patient, day, lesion = (
            seen.visits.patient[visit],
            seen.visits.day[visit],
            seen._lesion[rows],
        )
        entry, (keys, overcall) = self.diary.entry[patient], self._pathology
        done = self._excisions_book.take(entry + day + self.settings.excision_wait_days) - entry
        flagged = self.examiner.photographs_of(seen, rows) > 0
        route = np.where(seen.imaged[rows], Route.IMAGED.value + seen.changed[rows], flagged)
        melanoma = self._lesions.melanoma[lesion]
        hosts = np.flatnonzero(melanoma >= 0)
        benign = np.ones(len(rows), bool)
        benign[hosts] = done[hosts] < self.outcomes.onset[melanoma[hosts]]
        report = uniform(branch(keys[patient], lesion - self.lesion_bounds[patient]))
        overcalled = benign & (report < overcall)
        self.excisions.append(
            {
                "patient": patient,
                "lesion": lesion,
                "decided": day,
                "day": done,
                "route": route,
                "benign": benign,
                "overcalled": overcalled,
            }
        )
        np.minimum.at(self.outcomes.removed, melanoma[hosts], done[hosts].astype(float))
        np.minimum.at(self._first_overcall, patient[overcalled], done[overcalled].astype(np.int32))
        self._settle(patient[overcalled | (melanoma >= 0)])

    def _settle(self, patients: Array) -> None:
        self.first_report[patients] = self._first_overcall[patients]
        _settle(self.outcomes, patients, self.diary.death, self.first_report)


@kernel
def _settle(outcomes: MelanomaOutcomes, patients: Array, death: Array, first_report: Array) -> None:
    """Work out these patients' stages and deaths from the days their melanomas are removed."""
    for patient in patients:
        dies, first = float(outcomes.other_death[patient]), float(first_report[patient])
        for melanoma in range(outcomes.bounds[patient], outcomes.bounds[patient + 1]):
            removed = outcomes.removed[melanoma]
            stage = 0
            for day in outcomes.stage_days[melanoma]:
                stage += day < removed
            outcomes.stage[melanoma] = stage
            if removed >= outcomes.onset[melanoma] and (
                stage or not outcomes.undercalled[melanoma]
            ):
                first = min(first, removed)
            if outcomes.lethal:
                dies = min(dies, outcomes.death_days[melanoma, stage])
        death[patient], first_report[patient] = np.ceil(dies), np.ceil(first)
