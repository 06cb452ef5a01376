"""Visits of generated patients: who is seen, what is shown, and what follows from a decision."""

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import Diagnosis
from ...cohorts.kernels import in_place_kernel
from ...cohorts.lazy import lazy
from ...cohorts.model import Population
from ...cohorts.randomness import Stream, uniforms
from ...cohorts.scenario import DAYS_PER_YEAR, Scenario
from ...policies.observation import NEVER, Chart, Observation, Visits
from .diary import Diary, admit, book_next, open_diary, set_intervals
from .examination import Camera, GeneratedExaminer
from .excision import EXCISIONS, MelanomaOutcomes, Surgery, excise
from .scoring import Classifier, Dermoscopy, LesionArrays, compare_images, score_lesions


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
        settings = self.settings
        photographed, imaged = uniforms(population.keys(Stream.EQUIPMENT), 2)
        self.examiner = GeneratedExaminer(
            population, lesions, scenario, photographed < settings.photography
        )
        self._dermoscopy = Dermoscopy.of(population, imaged < settings.dermoscopy)
        self._least_level = 0
        self._group_names = tuple(scenario.all_groups)
        self._surgery = Surgery.of(population, scenario)
        self.diary = open_diary(population, settings, visit_months)
        self.due = self.diary.due
        if not invited:
            self.due[:] = NEVER
        self.outcomes = MelanomaOutcomes.of(population, lesions.melanomas, self.diary.death, lethal)
        self.visits: list[dict[str, Array]] = []  # columns, in batches
        self.excisions = [np.zeros((len(EXCISIONS), 0), np.int32)]  # in batches

    def earliest_return(self, today: int) -> int:
        return today + self.diary.gap

    def leave_out_below(self, score: float) -> bool:
        self._least_level = self._classifier.level_reaching(score)
        return self._least_level > 0

    @lazy
    def _rank(self) -> Array:
        """Of each patient's number. Those who are due on one day queue in that order."""
        return self.population.number.argsort().argsort()

    def admit(self, patients: Array) -> Array:
        queueing, seen = self.settings.limited, np.empty_like(patients)
        if queueing:
            turn = self.due[patients].astype(np.int64) * len(self.due) + self._rank[patients]
            patients = patients[turn.argsort()]
        return seen[: admit(self.diary, patients, queueing, seen)]

    def show(self, patients: Array, chart: Chart) -> Observation:
        day, recall, lesions = self.diary.day[patients], self.diary.recall[patients], self._lesions
        chart.first_melanoma_day[patients] = self.outcomes.first_report[patients]
        counts, bounds, lesion, score = score_lesions(
            lesions, self._classifier, (patients, day, recall), chart, self._least_level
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
                "lesions": counts,
                "days_queued": self.diary.waited[patients],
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
        visits, camera = seen.visits, self.examiner.camera
        batch = visits.patient, visits.day, visits.recall, visits.bounds
        if len(excised):
            self.excisions.append(booked := np.empty((len(EXCISIONS), len(excised)), np.int32))
            rows = seen._lesion, seen.imaged, seen.changed
            clinic = camera, self.diary, self._surgery, self.outcomes
            excise(self._lesions, *clinic, batch, rows, excised, booked)
        _send_home(self.diary, camera, batch, monitoring)


@in_place_kernel
def _send_home(diary: Diary, camera: Camera, visits: tuple[Array, ...], monitoring: Array) -> None:
    """Take new photographs after each routine visit, and book every patient's next appointment."""
    patients, days, recalls, _ = visits
    for visit in range(len(patients)):
        patient = patients[visit]
        if camera.offered[patient] and not recalls[visit]:
            camera.last_day[patient] = days[visit]
        book_next(diary, patient, days[visit], monitoring[visit])
