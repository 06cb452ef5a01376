"""Generated patients and their lesions: everything that no policy can change."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtr, ndtri

from ..arrays import Array, offsets, ranges
from ..errors import InputError
from ..kernels import kernel
from ..lazy import lazy
from ..randomness import NORMALS, Stream, arrivals, branch, keys, normal_index, uniforms
from ..recorded import Cohort
from ..scenario import DAYS_PER_YEAR, MOST_NEVI, Scenario, Scores
from .melanomas import Melanomas
from .mortality import age_at_death, built_in_life_table
from .scores import ScoreModel, built_in_scores, fit_scores

YOUNGEST, OLDEST = 18, 90
LAST_DAY = 100_000  # past any lifetime


@dataclass(frozen=True, eq=False)
class World:
    """A scenario, with what its files hold."""

    scenario: Scenario
    fitted_scores: ScoreModel
    life_table: Array
    reading: tuple[str, ...] = ()  # how the scores' files and the life table were read

    @classmethod
    def of(cls, scenario: Scenario) -> Self:
        scores, life_table = built_in_scores(), built_in_life_table()
        reading: list[str] = []
        if scenario.scores.files:
            cohort = _scored_cohort(scenario.scores)
            scores, reading = fit_scores(cohort, scores), list(cohort.notes)
        if scenario.cohort.life_table:
            from .life_tables import read_life_table

            life_table = read_life_table(*scenario.cohort.life_table, note=reading.append)
        return cls(scenario, scores, life_table, tuple(reading))

    @property
    def notes(self) -> list[str]:
        auc = f"AUC {self.scores.auc:.3f} for melanomas at their last routine visit"
        notes = [f"Scores: {self.scores.source}; {auc}.", *self.reading]
        if not self.scenario.melanoma.self_detection_per_mm:
            notes.append(
                "Survival counts from when a melanoma would come to light unaided. With "
                "melanoma.self_detection_per_mm at 0 that is late or never, so deaths are too few."
            )
        return notes

    @lazy
    def scores(self) -> ScoreModel:
        auc = self.scenario.scores.auc
        return self.fitted_scores if auc is None else self.fitted_scores.with_auc(auc)

    @lazy
    def experience(self) -> dict[str, Any]:
        """The settings that shape what a clinic sees. Stage, survival and prices do not."""
        unused = {
            "cohort": {"patients", "replications", "life_table"},
            "scores": {"files", "columns"},
            "clinic": {"visits_per_day", "excisions_per_day"},
        }
        sections = ("cohort", "melanoma", "scores", "change", "clinic")
        settings = {
            f"{section}.{key}": value
            for section in sections
            for key, value in getattr(self.scenario, section)
            if key not in unused.get(section, ())
        }
        scores = self.fitted_scores.to_json() | {"source": ""}
        data = {"score model": scores, "life table": self.life_table.round(6).tolist()}
        digests = {
            k: hashlib.sha256(json.dumps(v).encode()).hexdigest()[:16] for k, v in data.items()
        }
        numbers = {key: None if value is None else float(value) for key, value in settings.items()}
        return numbers | digests


@dataclass(frozen=True)
class Lesions:
    """A row for each, by patient and then in order of appearance."""

    bounds: Array  # by patient
    appears: Array
    latent: Array  # the lasting part of its rank among lesions of its kind
    suspicious: Array
    melanoma: Array  # its row in `Melanomas` if it is or would become one, else -1
    # By row in `Melanomas`
    of_melanoma: Array
    melanoma_latent: Array


class Population:
    """Patients by number. A patient is the same in any population that has their number."""

    def __init__(self, world: World, number: Array, seed: int) -> None:
        self.world, self.number, self.seed = world, number, seed
        cohort = world.scenario.cohort
        age, sex, count, self._risk, self._look, life, self.staying = uniforms(
            self.keys(Stream.PATIENT), 7
        )
        sd = max(cohort.age_sd, 1e-9)
        low, high = ndtr((np.array([YOUNGEST, OLDEST]) - cohort.mean_age) / sd)
        self.age = cohort.mean_age + cohort.age_sd * ndtri(low + age * (high - low))
        self.male = sex < cohort.male_share
        self._relative_count = _mean_one(cohort.lesions_spread, count)
        self.nevi = np.clip(cohort.mean_lesions * self._relative_count, 1, MOST_NEVI)
        self.nevi = self.nevi.round().astype(np.int64)
        years_left = age_at_death(world.life_table, self.age, self.male, life) - self.age
        self.other_death = whole_days(years_left * DAYS_PER_YEAR).clip(1)
        self.end = np.minimum(self.other_death, cohort.horizon)  # of new lesions and onsets

    def __len__(self) -> int:
        return len(self.number)

    def keys(self, stream: Stream) -> Array:
        return keys(self.seed, stream, self.number)

    @lazy
    def melanomas(self) -> Melanomas:
        scenario = self.world.scenario
        model, power = scenario.melanoma, scenario.melanoma.nevus_count_power
        mean_effect = np.exp(power * (power - 1) * scenario.cohort.lesions_spread**2 / 2)
        rate = model.rate * _mean_one(model.risk_spread, self._risk) / DAYS_PER_YEAR
        rate *= self._relative_count**power / mean_effect
        start = -float(model.years_unchecked) * DAYS_PER_YEAR
        counts, onset = arrivals(self.keys(Stream.ONSETS), rate, start, self.end)
        patient = np.repeat(np.arange(len(self)), counts)
        key = branch(self.keys(Stream.MELANOMA)[patient], ranges(0 * counts, counts))
        return Melanomas.draw(scenario, patient, onset, key)

    @lazy
    def lesions(self) -> Lesions:
        scenario, scores, melanomas = self.world.scenario, self.world.scores, self.melanomas
        # A melanoma present at entry, or arising in a nevus, takes a random place among the
        # entry nevi. The others join the new nevi. So a lesion's position says nothing of it.
        position = (melanomas.site * self.nevi[melanomas.patient]).astype(np.int64)
        wish = np.flatnonzero(melanomas.in_nevus | (melanomas.onset <= 0))
        sites = melanomas.patient[wish] * MOST_NEVI + position[wish]
        de_novo = np.ones(len(melanomas), bool)
        de_novo[wish[np.unique(sites, return_index=True)[1]]] = False

        rate = scenario.cohort.new_nevi / DAYS_PER_YEAR * self.nevi
        counts, times = arrivals(self.keys(Stream.NEW_NEVI), rate, 0.0, self.end)
        added = np.bincount(melanomas.patient[de_novo], minlength=len(self))
        bounds = offsets(self.nevi + counts + added)
        before = offsets(counts)
        # Patients are far apart on this axis, so one search serves them all.
        axis = np.repeat(np.arange(len(self)), counts) * float(LAST_DAY) + times
        owner, onset = melanomas.patient[de_novo], melanomas.onset[de_novo].clip(0)
        earlier_nevi = axis.searchsorted(owner * float(LAST_DAY) + onset) - before[owner]
        position[de_novo] = self.nevi[owner] + earlier_nevi + ranges(0 * added, added)
        of_melanoma = bounds[melanomas.patient] + position

        melanoma = np.full(bounds[-1], -1, np.int32)
        melanoma[of_melanoma] = np.arange(len(melanomas))
        new = ranges(bounds[:-1] + self.nevi, counts + added)
        appears = np.zeros(bounds[-1], np.int32)
        appears[new[melanoma[new] < 0]] = whole_days(times)
        appears[of_melanoma[de_novo]] = whole_days(onset)

        # Patients at higher risk have nevi that score higher.
        spread, key = scenario.melanoma.risk_spread, self.keys(Stream.LESION)
        link = np.clip(scores.risk_link / spread, -1, 1) if spread else 0
        effect = link * ndtri(self._risk) + (1 - link**2) ** 0.5 * ndtri(self._look)
        own = NORMALS[normal_index(branch(key[melanomas.patient], position))]
        melanoma_latent = scores.melanoma_latent(effect[melanomas.patient] - link * spread, own)
        latent, suspicious = _looks(
            key,
            bounds,
            scores.benign_latent(effect, np.zeros(1)).astype(np.float32),
            scores.benign_latent(np.zeros(1), NORMALS).astype(np.float32),
            np.uint64(round(scenario.scores.suspicious_share * 2**32)),
        )
        return Lesions(bounds, appears, latent, suspicious, melanoma, of_melanoma, melanoma_latent)


def _scored_cohort(settings: Scores) -> Cohort:
    from ..recorded import read_cohort

    pairs = (item.partition("=") for item in settings.columns.split(",") if item.strip())
    try:
        return read_cohort(*settings.files, columns={r.strip(): n.strip() for r, _, n in pairs})
    except InputError as error:
        raise InputError(str(error).replace("--column ", "--set scores.columns=")) from error


def whole_days(time: Array) -> Array:
    """The first day on which something that happens at `time` has happened."""
    return np.ceil(np.minimum(time, LAST_DAY)).astype(np.int32)


def _mean_one(spread: float, draws: Array) -> Array:
    factor: Array = np.exp(spread * ndtri(draws) - spread**2 / 2)
    return factor


@kernel
def _looks(
    key: Array,
    bounds: Array,
    patient_effect: Array,
    lesion_effects: Array,
    suspicious_below: np.uint64,
) -> tuple[Array, Array]:
    latent, suspicious = np.empty(bounds[-1], np.float32), np.empty(bounds[-1], np.bool_)
    for patient in range(len(key)):
        first, own_key, effect = np.uint64(bounds[patient]), key[patient], patient_effect[patient]
        for lesion in range(first, np.uint64(bounds[patient + 1])):
            bits = branch(own_key, lesion - first)
            latent[lesion] = effect + lesion_effects[normal_index(bits)]
            suspicious[lesion] = (bits & np.uint64(0xFFFFFFFF)) < suspicious_below
    return latent, suspicious
