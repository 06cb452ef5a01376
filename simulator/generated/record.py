"""The record of one pass through a population: its events, and how each lesion ended."""

from dataclasses import dataclass

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import Diagnosis
from ...cohorts.kernels import in_place_kernel
from ...cohorts.lazy import lazy
from ...cohorts.model import Population
from ...cohorts.scenario import DAYS_PER_MONTH
from ...policies.actions import Action
from ..clinic import Clinic
from ..outcomes import Outcomes
from .excision import EXCISIONS
from .visits import GeneratedVisits

Columns = dict[str, Array]
VISITS = "patient", "day", "recall", "lesions", "days_queued"
DISMISS, MONITOR, EXCISE = map(np.int8, (Action.DISMISS, Action.MONITOR, Action.EXCISE))


@dataclass(frozen=True)
class Record:
    """Days count from each patient's entry. `patient` is a position in the population."""

    source: GeneratedVisits
    clinic: Clinic

    @property
    def population(self) -> Population:
        return self.source.population

    @property
    def death(self) -> Array:
        """Each patient's day of death, from any cause, however long after the horizon."""
        return self.source.diary.death

    @lazy
    def end(self) -> Array:
        """The day of death, or the horizon."""
        end: Array = np.minimum(self.death, self.population.end)
        return end

    @property
    def died_of_melanoma(self) -> Array:
        killed: Array = self.death < self.population.other_death
        return killed

    @lazy
    def visits(self) -> Columns:
        """One row for each visit that a patient attended."""
        empty = {name: np.zeros(0, bool if name == "recall" else np.int32) for name in VISITS}
        batches = empty, *self.source.visits
        return {name: np.concatenate([batch[name] for batch in batches]) for name in VISITS}

    @lazy
    def routine_visits(self) -> Array:
        """The number that each patient attended."""
        visits = self.visits
        return np.bincount(visits["patient"][~visits["recall"]], minlength=len(self.end))

    @lazy
    def excisions(self) -> Columns:
        """One row for each excision that the clinic booked, with its `Route`.

        One is not `done` if death or self-detection came first. A benign lesion is `overcalled` if
        the pathologist reports it as melanoma in situ.
        """
        booked = dict(zip(EXCISIONS, np.concatenate(self.source.excisions, axis=1), strict=True))
        booked |= {flag: booked[flag].astype(bool) for flag in ("benign", "overcalled")}
        melanoma = self.population.lesions.melanoma[booked["lesion"]]
        noticed = np.append(self.population.melanomas.self_detection, np.inf)[melanoma]
        return booked | {"done": booked["day"] < np.minimum(self.death[booked["patient"]], noticed)}

    @lazy
    def melanomas(self) -> Columns:
        """A row for each of the population's, whether or not it came to pass.

        One has `arisen` unless it was `averted` or its patient died first. It is `found` if it
        is removed in the patient's lifetime, however long after the horizon. `removed`, `stage`
        and `thickness_mm` are those of that removal, or of the one that death forestalled.
        A pathologist has `reported` most of those found as melanoma.
        """
        natural, outcomes = self.population.melanomas, self.source.outcomes
        end, removed = self.end[natural.patient], outcomes.removed
        lesion = self.population.lesions.of_melanoma
        in_time = natural.onset < end
        averted = in_time & (removed < natural.onset)
        found = in_time & ~averted & (removed < self.death[natural.patient])
        caught = found & (removed < natural.self_detection)
        return {
            "patient": natural.patient,
            "lesion": lesion,
            "onset": natural.onset,
            "removed": removed,
            "stage": outcomes.stage,
            "thickness_mm": natural.thickness(np.minimum(removed, 1e9)),
            "survival_clock": natural.self_detection,
            "arisen": in_time & ~averted,
            "averted": averted,
            "caught": caught,
            "self_detected": found & ~caught & (removed <= end),
            "found": found,
            "reported": found & ~(natural.undercalled & (outcomes.stage == 0)),
            "months": (np.minimum(removed, end) - natural.onset).clip(0) / DAYS_PER_MONTH,
        }

    @lazy
    def outcomes(self) -> Outcomes:
        """Three rows a patient for benign lesions, then one for each arisen or averted melanoma."""
        chart, lesions, patients = self.clinic.chart, self.population.lesions, len(self.end)
        melanomas = self.melanomas
        own = {
            name: column[melanomas["arisen"] | melanomas["averted"]]
            for name, column in melanomas.items()
        }
        lesion, action = own["lesion"], chart.last_action.copy()
        action[self.excisions["lesion"][~self.excisions["done"]]] = DISMISS
        own_action = np.where(own["self_detected"], DISMISS, action[lesion].clip(0))
        action[lesion] = len(Action)
        sums, tallies = (
            np.zeros((3, patients, 3), np.int32),
            (chart.times_seen, self.clinic.recalls),
        )
        _sum_by_action(lesions.bounds, lesions.appears, self.end, action, *tallies, sums)
        count, decisions, recalls = sums.reshape(3, -1)
        blank = np.zeros(3 * patients, bool)
        routine_visits = np.zeros(3 * patients + len(lesion), np.int32)
        routine_visits[: 3 * patients : 3] = self.routine_visits
        return Outcomes(
            patients=patients,
            patient=np.append(np.arange(patients).repeat(3), own["patient"]),
            truth=np.where(np.append(blank, own["arisen"]), Diagnosis.MEL, Diagnosis.NV),
            action=np.append(np.tile(np.arange(3, dtype=np.int8), patients), own_action),
            count=np.append(count, np.ones(len(lesion), np.int32)),
            decisions=np.append(decisions, chart.times_seen[lesion]),
            recalls=np.append(recalls, self.clinic.recalls[lesion]),
            months=np.append(blank, own["months"]),
            flags={flag: np.append(blank, own[flag]) for flag in ("self_detected", "averted")},
            routine_visits=routine_visits,
        )


@in_place_kernel
def _sum_by_action(
    bounds: Array,
    appears: Array,
    end: Array,
    action: Array,
    times_seen: Array,
    recalls: Array,
    sums: Array,
) -> None:
    """Fill in `sums` of lesions, decisions and recall showings, by patient and last action.

    Only the count is split by action. A lesion whose action is past the last one is left out.
    """
    for patient in range(len(end)):
        first, stop = np.uint64(bounds[patient]), np.uint64(bounds[patient + 1])
        while stop > first and appears[stop - np.uint64(1)] > end[patient]:
            stop -= np.uint64(1)
        dismissed = monitored = excised = shown = recalled = 0
        for lesion in range(first, stop):
            last = action[lesion]
            dismissed += last <= DISMISS
            monitored += last == MONITOR
            excised += last == EXCISE
            shown += times_seen[lesion] * (last <= EXCISE)
            recalled += recalls[lesion] * (last <= EXCISE)
        sums[0, patient, DISMISS], sums[0, patient, MONITOR] = dismissed, monitored
        sums[0, patient, EXCISE] = excised
        sums[1, patient, DISMISS], sums[2, patient, DISMISS] = shown, recalled
