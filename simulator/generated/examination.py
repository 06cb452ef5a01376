"""What a doctor and total-body photographs perceive of generated lesions.

Neither reads the classifier's settings, so an unaided doctor decides alike under any classifier.
"""

from typing import NamedTuple

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.kernels import kernel
from ...cohorts.model import Population
from ...cohorts.randomness import NORMALS, Stream, branch, normal_index
from ...cohorts.scenario import DAYS_PER_YEAR, Scenario
from ...policies.observation import NEVER, Observation
from ...policies.perception import Eyes, Photograph, impression
from .scoring import LesionArrays, development

NEW, CHANGED = Photograph.NEW.value, Photograph.CHANGED.value


class Camera(NamedTuple):
    """Total-body photography of a population."""

    last_day: Array  # by patient: of the last photographs, or NEVER
    new_found: float
    false_alarms: float
    melanoma_hazard: float  # a day, of changing enough to show


class GeneratedExaminer:
    """The `Examiner` of one pass through a population."""

    def __init__(
        self, population: Population, lesions: LesionArrays, scenario: Scenario, offered: Array
    ) -> None:
        self.doctor, self._lesions, self._offered = scenario.doctor, lesions, offered
        self.featureless_share = scenario.melanoma.featureless_share
        self._keys, photographs = population.daily_keys(Stream.EXAMINATION), scenario.photographs
        self._policy_keys = population.keys(Stream.POLICY)
        self._camera = Camera(
            np.full(len(population), NEVER, np.int32),
            float(photographs.new_found),
            float(photographs.false_alarms),
            -np.log1p(-min(photographs.melanoma_12_months, 1 - 1e-15)) / DAYS_PER_YEAR,
        )

    def examine(self, seen: Observation, eyes: Eyes) -> tuple[Array, Array]:
        """Return each row's impression to these eyes, and its `Photograph`."""
        visits = seen.visits
        batch = visits.patient, visits.day, visits.recall, visits.bounds
        return _examine(self._lesions, eyes, self._camera, self._keys, batch, seen._lesion)

    def photographs_of(self, seen: Observation, rows: Array) -> Array:
        """Return the `Photograph` of a few rows, in rising order, without examining the rest."""
        visits, eyes = seen.visits, Eyes.of(self.doctor)
        batch = visits.patient, visits.day, visits.recall, rows.searchsorted(visits.bounds)
        return _examine(self._lesions, eyes, self._camera, self._keys, batch, seen._lesion[rows])[1]

    def photograph(self, patients: Array, days: Array) -> None:
        """Note that these patients had a routine visit, at which new photographs are taken."""
        self._camera.last_day[patients] = np.where(self._offered[patients], days, NEVER)

    @property
    def last_photographed(self) -> Array:
        """By patient: the day of the last photographs, or NEVER."""
        return self._camera.last_day

    def lesion_keys(self, seen: Observation) -> Array:
        """Return a key for each row that is the lesion's own in any group or batch."""
        visits = seen.visits
        first = visits.per_row(self._lesions.bounds[visits.patient])
        keys: Array = branch(
            visits.per_row(self._policy_keys[visits.patient]), seen._lesion - first
        )
        return keys


@kernel
def _examine(
    lesions: LesionArrays,
    eyes: Eyes,
    camera: Camera,
    keys: Array,
    visits: tuple[Array, Array, Array, Array],
    shown: Array,
) -> tuple[Array, Array]:
    patients, days, recalls, bounds = visits
    impressions, photographs = np.empty(len(shown), np.float32), np.zeros(len(shown), np.int8)
    look, private_look, suspicious = lesions.look, lesions.private_look, lesions.suspicious
    appears, melanomas, shift = lesions.appears, lesions.melanoma, lesions.plain_shift
    for visit, patient in enumerate(patients):
        day, since = days[visit], camera.last_day[patient]
        compared = since < day and not recalls[visit]
        key, first = branch(keys[patient], day), np.uint64(lesions.bounds[patient])
        for row in range(np.uint64(bounds[visit]), np.uint64(bounds[visit + 1])):
            lesion = np.uint64(shown[row])
            bits, melanoma, flagged = (
                branch(key, lesion - first),
                melanomas[lesion],
                camera.false_alarms,
            )
            today, private = NORMALS[normal_index(bits)], private_look[lesion]
            seen = impression(eyes, look[lesion], private, today) - shift * (not suspicious[lesion])
            if melanoma >= 0 and day >= lesions.onset[melanoma]:
                full = impression(eyes, lesions.melanoma_look[melanoma], private, today)
                full += eyes.separation * (not lesions.featureless[melanoma])
                seen += development(lesions, melanoma, day) * (full - seen)
                growing = max(day - max(lesions.onset[melanoma], since), 0)
                flagged = 1 - (1 - flagged) * np.exp(-camera.melanoma_hazard * growing)
            impressions[row] = seen
            if compared:
                new = appears[lesion] > since
                chance = np.uint32(bits) * 2.0**-32
                if chance < (camera.new_found if new else flagged):
                    photographs[row] = NEW if new else CHANGED
    return impressions, photographs
