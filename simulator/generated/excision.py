"""What follows from the decision to excise: the wait, the pathologist's report, and survival."""

from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.kernels import in_place_kernel, inlined
from ...cohorts.model import LAST_DAY, Population
from ...cohorts.randomness import Stream, branch, uniform
from ...cohorts.scenario import Scenario
from .booking import Book, open_book, take_slot
from .diary import Diary
from .examination import Camera, photograph_of
from .scoring import LesionArrays, position_of


class Route(IntEnum):
    """What the clinic had on a lesion when it decided to excise it."""

    EXAMINATION = 0  # only that day's look
    PHOTOGRAPHS = 1  # it was flagged as new or changed, and had no kept image
    IMAGED = 2  # it had a kept image, from which it did not differ
    CHANGED = 3


IMAGED = Route.IMAGED.value
EXCISIONS = "patient", "lesion", "decided", "day", "route", "benign", "overcalled"


class Surgery(NamedTuple):
    """A clinic's list for excisions, and its pathologist."""

    book: Book
    wait_days: int  # before an excision can take a place in the book
    keys: Array  # by patient
    overcall: float

    @classmethod
    def of(cls, population: Population, scenario: Scenario) -> Self:
        clinic, keys = scenario.clinic, population.keys(Stream.PATHOLOGY)
        book, overcall = open_book(clinic.excisions_per_day), float(scenario.pathology.overcall)
        return cls(book, clinic.excision_wait_days, keys, overcall)


class MelanomaOutcomes(NamedTuple):
    """What becomes of each melanoma, as things stand."""

    # By melanoma
    onset: Array
    stage_days: Array
    death_days: Array
    undercalled: Array
    removed: Array
    stage: Array
    # By patient
    bounds: Array
    other_death: Array
    death: Array
    first_overcall: Array
    first_report: Array  # the day on which a melanoma is first reported, rightly or not
    lethal: bool

    @classmethod
    def of(cls, population: Population, bounds: Array, death: Array, lethal: bool) -> Self:
        """Return the outcomes if nothing is excised. `death` is filled in, and kept up to date."""
        melanomas = population.melanomas
        reported = np.where(population.earlier_melanoma, -1, LAST_DAY).astype(np.int32)
        outcomes = cls(
            onset=melanomas.onset,
            stage_days=np.ascontiguousarray(melanomas.stage_days),
            death_days=np.ascontiguousarray(melanomas.death_days),
            undercalled=melanomas.undercalled,
            removed=melanomas.self_detection.copy(),
            stage=np.zeros(len(melanomas), np.int8),
            bounds=bounds,
            other_death=population.other_death,
            death=death,
            first_overcall=reported,
            first_report=reported.copy(),
            lethal=lethal,
        )
        _settle_all(outcomes)
        return outcomes


@in_place_kernel
def excise(
    lesions: LesionArrays,
    camera: Camera,
    diary: Diary,
    surgery: Surgery,
    outcomes: MelanomaOutcomes,
    visits: tuple[Array, ...],
    rows: tuple[Array, ...],
    excised: Array,
    booked: Array,
) -> None:
    """Book the `excised` rows of a batch. `booked` gets a row for each of `EXCISIONS`."""
    patients, days, recalls, bounds = visits
    shown, imaged, changed = rows
    visit = 0
    for at in range(len(excised)):
        row = excised[at]
        while bounds[visit + 1] <= row:
            visit += 1
        patient, day, lesion = patients[visit], days[visit], shown[row]
        entry, melanoma = diary.entry[patient], lesions.melanoma[lesion]
        done = take_slot(surgery.book, entry + day + surgery.wait_days) - entry
        flagged = not recalls[visit] and photograph_of(lesions, camera, patient, lesion, day) > 0
        benign = melanoma < 0 or done < outcomes.onset[melanoma]
        position = position_of(lesions, lesion, lesions.bounds[patient])
        report = uniform(branch(surgery.keys[patient], position))
        overcalled = benign and report < surgery.overcall
        booked[0, at], booked[1, at], booked[2, at], booked[3, at] = patient, lesion, day, done
        booked[4, at] = IMAGED + changed[row] if imaged[row] else flagged
        booked[5, at], booked[6, at] = benign, overcalled
        if melanoma >= 0:
            outcomes.removed[melanoma] = min(outcomes.removed[melanoma], done)
        if overcalled:
            outcomes.first_overcall[patient] = min(outcomes.first_overcall[patient], done)
        if overcalled or melanoma >= 0:
            _settle(outcomes, patient)


@in_place_kernel
def _settle_all(outcomes: MelanomaOutcomes) -> None:
    for patient in range(len(outcomes.death)):
        _settle(outcomes, patient)


@inlined
def _settle(outcomes: MelanomaOutcomes, patient: int) -> None:
    """Work out a patient's stages and death from the days their melanomas are removed."""
    dies, first = float(outcomes.other_death[patient]), float(outcomes.first_overcall[patient])
    for melanoma in range(outcomes.bounds[patient], outcomes.bounds[patient + 1]):
        removed, stage = outcomes.removed[melanoma], 0
        for later in range(outcomes.stage_days.shape[1]):
            stage += outcomes.stage_days[melanoma, later] < removed
        outcomes.stage[melanoma] = stage
        if removed >= outcomes.onset[melanoma] and (stage or not outcomes.undercalled[melanoma]):
            first = min(first, removed)
        if outcomes.lethal:
            dies = min(dies, outcomes.death_days[melanoma, stage])
    outcomes.death[patient], outcomes.first_report[patient] = np.ceil(dies), np.ceil(first)
