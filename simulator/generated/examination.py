"""What a doctor and total-body photographs perceive of generated lesions.

Neither reads the classifier's settings, so an unaided doctor decides alike under any classifier.
"""

from typing import NamedTuple

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.kernels import in_place_kernel, inlined
from ...cohorts.lazy import lazy
from ...cohorts.model import Population
from ...cohorts.randomness import NORMALS, Stream, branch, normal_index
from ...cohorts.scenario import DAYS_PER_YEAR, Scenario
from ...policies.observation import NEVER, Observation
from ...policies.perception import Eyes, Photograph, impression
from .scoring import LesionArrays, development, position_of, row_of_melanoma

NOTHING, CHANGED, NEW = (np.int8(each) for each in Photograph)


class Camera(NamedTuple):
    """Total-body photography of a population."""

    keys: Array  # by patient; the doctor's eye uses other bits of the same numbers
    offered: Array  # by patient
    last_day: Array  # by patient: of the last photographs, or NEVER
    new_found: float
    false_alarms: float
    melanoma_hazard: float  # a day, of changing enough to show


class GeneratedExaminer:
    """The `Examiner` of one pass through a population."""

    def __init__(
        self, population: Population, lesions: LesionArrays, scenario: Scenario, offered: Array
    ) -> None:
        self.doctor, self._lesions, self._population = scenario.doctor, lesions, population
        self.featureless_share = scenario.melanoma.featureless_share
        photographs = scenario.photographs
        self.camera = Camera(
            population.daily_keys(Stream.EXAMINATION),
            offered,
            np.full(len(population), NEVER, np.int32),
            float(photographs.new_found),
            float(photographs.false_alarms),
            -np.log1p(-min(photographs.melanoma_12_months, 1 - 1e-15)) / DAYS_PER_YEAR,
        )

    def impressions(self, seen: Observation, eyes: Eyes) -> Array:
        """Return each row's impression to these eyes."""
        visits, found = seen.visits, np.empty(len(seen), np.float32)
        batch = visits.patient, visits.day, visits.bounds
        draws = np.empty(len(seen), np.uint16)
        _look(self._lesions, eyes, self.camera.keys, batch, seen._lesion, draws, found)
        return found

    def photographs(self, seen: Observation) -> Array:
        """Return each row's `Photograph`."""
        visits, found = seen.visits, np.zeros(len(seen), np.int8)
        batch = visits.patient, visits.day, visits.recall, visits.bounds
        _compare_photographs(self._lesions, self.camera, batch, seen._lesion, found)
        return found

    @lazy
    def _policy_keys(self) -> Array:
        return self._population.keys(Stream.POLICY)

    def lesion_keys(self, seen: Observation) -> Array:
        """Return a key for each row that is the lesion's own in any group or batch."""
        visits = seen.visits
        first = visits.per_row(self._lesions.bounds[visits.patient])
        position = seen._lesion - first
        keys: Array = branch(visits.per_row(self._policy_keys[visits.patient]), position)
        return keys


@in_place_kernel
def _look(
    lesions: LesionArrays,
    eyes: Eyes,
    keys: Array,
    visits: tuple[Array, Array, Array],
    shown: Array,
    draws: Array,
    impressions: Array,
) -> None:
    patients, days, bounds = visits
    for visit in range(len(patients)):
        patient, day = patients[visit], days[visit]
        key, start = branch(keys[patient], day), lesions.bounds[patient]
        first, stop = np.uint64(bounds[visit]), np.uint64(bounds[visit + 1])
        for row in range(first, stop):  # apart from the look-ups, so that it is vectorised
            draws[row] = normal_index(branch(key, shown[row] - start))
        for row in range(first, stop):
            impressions[row] = _as_nevus(lesions, eyes, shown[row], NORMALS[draws[row]])
        for melanoma in range(lesions.melanomas[patient], lesions.melanomas[patient + 1]):
            at = row_of_melanoma(lesions, melanoma, day, shown, bounds, visit)
            if at >= 0:
                today, private = NORMALS[draws[at]], lesions.private_look[shown[at]]
                before = _as_nevus(lesions, eyes, shown[at], today)
                full = impression(eyes, lesions.melanoma_look[melanoma], private, today)
                full += eyes.separation * (not lesions.featureless[melanoma])
                impressions[at] = before + development(lesions, melanoma, day) * (full - before)


@inlined
def _as_nevus(lesions: LesionArrays, eyes: Eyes, lesion: int, today: float) -> float:
    at = np.uint32(lesion)
    seen: float = impression(eyes, lesions.look[at], lesions.private_look[at], today)
    return seen - lesions.plain_shift * (not lesions.suspicious[at])


@in_place_kernel
def _compare_photographs(
    lesions: LesionArrays,
    camera: Camera,
    visits: tuple[Array, Array, Array, Array],
    shown: Array,
    photographs: Array,
) -> None:
    patients, days, recalls, bounds = visits
    for visit in range(len(patients)):
        patient, day = patients[visit], days[visit]
        since, start = camera.last_day[patient], lesions.bounds[patient]
        if recalls[visit] or since >= day:
            continue
        key, newer = branch(camera.keys[patient], day), lesions.bounds[patient + 1]
        while newer > start and lesions.appears[newer - 1] > since:
            newer -= 1
        for row in range(np.uint64(bounds[visit]), np.uint64(bounds[visit + 1])):
            bits = branch(key, shown[row] - start)
            photographs[row] = _flag(camera, bits, shown[row] >= newer, camera.false_alarms)
        for melanoma in range(lesions.melanomas[patient], lesions.melanomas[patient + 1]):
            at = row_of_melanoma(lesions, melanoma, day, shown, bounds, visit)
            if at >= 0:
                photographs[at] = photograph_of(lesions, camera, patient, shown[at], day)


@inlined
def photograph_of(
    lesions: LesionArrays, camera: Camera, patient: int, lesion: int, day: int
) -> np.int8:
    """Return one lesion's `Photograph` at a routine visit."""
    since, melanoma = camera.last_day[patient], lesions.melanoma[lesion]
    if since >= day:
        return NOTHING
    changes = camera.false_alarms
    if melanoma >= 0 and day >= lesions.onset[melanoma]:
        growing = day - max(lesions.onset[melanoma], since)
        changes = 1 - (1 - changes) * np.exp(-camera.melanoma_hazard * growing)
    position = position_of(lesions, lesion, lesions.bounds[patient])
    bits = branch(branch(camera.keys[patient], day), position)
    return _flag(camera, bits, lesions.appears[lesion] > since, changes)


@inlined
def _flag(camera: Camera, bits: np.uint64, new: bool, changes: float) -> np.int8:
    found = np.uint32(bits) * 2.0**-32 < (camera.new_found if new else changes)
    return (NEW if new else CHANGED) if found else NOTHING
