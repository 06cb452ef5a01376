"""What the classifier and the kept dermoscopy images show of generated lesions at a visit."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from ...cohorts.arrays import Array
from ...cohorts.kernels import kernel
from ...cohorts.model import GRID, LAST_DAY, REACH, Population, ScoreModel, World
from ...cohorts.randomness import NORMALS, Stream, branch, normal_index, uniform, uniforms
from ...cohorts.scenario import DAYS_PER_MONTH, DAYS_PER_YEAR
from ...policies.actions import Action
from ...policies.observation import Chart

LEVELS = 4096  # of the latent score, at which scores are tabulated
PER_SD = LEVELS / (2 * REACH)
MONITOR, EXCISE = Action.MONITOR.value, Action.EXCISE.value
SHORT_TERM_DAYS = 3 * DAYS_PER_MONTH


class LesionArrays(NamedTuple):
    """A population's lesions, in the form that compiled kernels read. See `Lesions`."""

    bounds: Array
    appears: Array
    gone: Array
    suspicious: Array
    look: Array
    later_look: Array
    private_look: Array
    melanoma: Array
    of_melanoma: Array
    melanoma_look: Array
    former_position: Array
    melanomas: Array  # patient i has those from melanomas[i] to melanomas[i + 1]
    onset: Array
    featureless: Array
    plain_shift: float
    days_to_develop: float

    @classmethod
    def of(cls, population: Population) -> "LesionArrays":
        lesions, melanomas = vars(population.lesions), population.melanomas
        settings = population.world.scenario.scores
        return cls(
            **{name: lesions[name] for name in cls._fields if name in lesions},
            melanomas=melanomas.patient.searchsorted(np.arange(len(population) + 1)),
            onset=melanomas.onset,
            featureless=melanomas.featureless,
            plain_shift=float(settings.plain_shift),
            days_to_develop=max(settings.months_to_develop * DAYS_PER_MONTH, 1e-9),
        )


class Classifier(NamedTuple):
    """How one classifier sees a population. The weights are SDs of the latent score."""

    keys: Array  # by patient
    risk_effect: Array  # by patient: the part of their effect that goes with their risk
    drifting_effect: Array  # by patient: the rest, at entry and a quarter of its cycle later
    melanoma_centre: float  # the mean patient effect among melanomas
    patient_weight: float
    visit_weight: float
    lesion_weight: float
    melanoma_loading: float
    melanoma_weight: float
    patient_turn: float  # radians a day
    lesion_turn: float
    noise: Array  # equally likely values, in levels
    scores: Array  # of a nevus, by level
    logits: Array  # by level, in rows: nevus, melanoma, featureless melanoma

    @classmethod
    def of(cls, population: Population, world: World) -> "Classifier":
        """`world` may be a strategy's own, with another classifier than the population's."""
        model, spread = world.scores, population.world.scenario.melanoma.risk_spread
        link, keys = model.risk_correlation(spread), population.keys(Stream.SCORE)
        drifting = ndtri(uniforms(population.keys(Stream.PATIENT_EFFECT), 2))
        parts = model.variances
        return cls(
            keys,
            link * population.own_risk,
            np.ascontiguousarray((1 - link**2) ** 0.5 * drifting.T),
            float(link * spread),
            parts.patient**0.5,
            parts.visit**0.5,
            parts.lesion**0.5,
            *model.melanoma_weights,
            model.patient_turn(link) / DAYS_PER_YEAR,
            model.lesion_turn / DAYS_PER_YEAR,
            *_tables(model),
        )


class Dermoscopy(NamedTuple):
    """How lesions differ from their kept images. Hazards are daily."""

    keys: Array  # by patient
    offered: Array  # by patient
    settled_hazard: float
    suspicious_hazard: float  # in the first three months of short-term monitoring
    melanoma_hazard: float
    lasting_share: float
    day_offset: int  # keeps a run-in's readings apart from those of the same days afterwards

    @classmethod
    def of(cls, population: Population, offered: Array) -> "Dermoscopy":
        change = population.world.scenario.change
        changing = [change.plain_12_months, change.suspicious_3_months, change.melanoma_3_months]
        hazards = -np.log1p(-np.minimum(changing, 1 - 1e-15)) / DAYS_PER_MONTH / [12, 3, 3]
        settled, suspicious, melanoma = hazards
        keys, lasting = population.keys(Stream.CHANGE), float(change.lasting_share)
        return cls(
            keys,
            offered,
            settled,
            suspicious,
            melanoma,
            lasting,
            LAST_DAY * bool(population.run_in),
        )


@lru_cache(maxsize=8)
def _tables(model: ScoreModel) -> tuple[Array, Array, Array]:
    latent = (np.arange(LEVELS) + 0.5) / PER_SD - REACH
    logits = np.array([np.interp(latent, GRID, k) for k in (model.benign, *model.melanoma_kinds)])
    return NORMALS * np.float32(model.variances.image**0.5 * PER_SD), expit(logits[0]), logits


@kernel
def score_lesions(
    lesions: LesionArrays,
    classifier: Classifier,
    patients: Array,
    days: Array,
    recalls: Array,
    last_action: Array,
) -> tuple[Array, Array, Array]:
    """Return each visit's range of rows, and each row's lesion and score."""
    sizes = lesions.bounds[patients + 1] - lesions.bounds[patients]
    shown, scores = np.empty(sizes.sum() + 1, np.int32), np.empty(sizes.sum() + 1)
    bounds, most = np.zeros(len(patients) + 1, np.int64), sizes.max() if len(sizes) else 0
    levels, draws, kept = (
        np.empty(most, np.float32),
        np.empty(most, np.uint16),
        np.empty(most, np.uint8),
    )
    noise, benign, logits = classifier.noise, classifier.scores, classifier.logits
    shift = np.float32(lesions.plain_shift * PER_SD)
    row = np.uint64(0)  # unsigned indices spare the check for negative ones
    for visit, patient in enumerate(patients):
        day, first, stop = days[visit], lesions.bounds[patient], lesions.bounds[patient + 1]
        while stop > first and lesions.appears[stop - 1] > day:
            stop -= 1
        key = branch(classifier.keys[patient], day)
        angle, drifting = classifier.patient_turn * day, classifier.drifting_effect
        effect = drifting[patient, 0] * np.cos(angle) + drifting[patient, 1] * np.sin(angle)
        effect += classifier.risk_effect[patient]
        middle = REACH + classifier.visit_weight * NORMALS[normal_index(key)]
        plain = np.float32((middle + classifier.patient_weight * effect) * PER_SD - shift)
        angle, weight = classifier.lesion_turn * day, classifier.lesion_weight * PER_SD
        early, late = np.float32(weight * np.cos(angle)), np.float32(weight * np.sin(angle))

        # Short loops without look-ups or branches, so that the compiler can vectorise them.
        start, count, recall = np.uint64(first), np.uint64(stop - first), recalls[visit]
        for own in range(count):
            draws[own] = normal_index(branch(key, own))
        for own in range(count):
            lasting = early * lesions.look[start + own] + late * lesions.later_look[start + own]
            levels[own] = plain + shift * np.float32(lesions.suspicious[start + own]) + lasting
        for own in range(count):
            last = last_action[start + own]
            due = (last == MONITOR) | ((last != EXCISE) & ~recall)
            kept[own] = due & (lesions.gone[start + own] > day)
        for own in range(count):
            shown[row], scores[row] = start + own, benign[_index(levels[own] + noise[draws[own]])]
            row += np.uint64(kept[own])
        bounds[visit + 1] = row

        for melanoma in range(lesions.melanomas[patient], lesions.melanomas[patient + 1]):
            at = lesions.of_melanoma[melanoma] - first
            if day >= lesions.onset[melanoma] and at < count and kept[at]:
                full = middle + classifier.melanoma_weight * lesions.melanoma_look[melanoma]
                full += classifier.melanoma_loading * (effect - classifier.melanoma_centre)
                jitter, kind = noise[draws[at]], 2 if lesions.featureless[melanoma] else 1
                before = logits[0, _index(levels[at] + jitter)]
                after = logits[kind, _index(np.float32(full * PER_SD) + jitter)]
                logit = before + development(lesions, melanoma, day) * (after - before)
                scores[bounds[visit] + np.count_nonzero(kept[:at])] = 1 / (1 + np.exp(-logit))
    return bounds, shown[:row], scores[:row]


@kernel
def compare_images(
    lesions: LesionArrays,
    dermoscopy: Dermoscopy,
    visits: tuple[Array, Array, Array],
    shown: Array,
    chart: Chart,
) -> tuple[Array, Array]:
    """Return, for each row, whether the lesion has a kept image, and whether it differs from it.

    `visits` holds each visit's patient, day and range of rows.
    """
    patients, days, bounds = visits
    imaged, changed = np.zeros(len(shown), np.bool_), np.zeros(len(shown), np.bool_)
    last_action, times_compared, has_image = chart.last_action, chart.times_compared, chart.imaged
    former = lesions.former_position
    rows = np.empty(np.diff(bounds).max() + 1 if len(patients) else 0, np.uint64)
    for visit, patient in enumerate(patients):
        if not (dermoscopy.offered[patient] and chart.images_kept[patient]):
            continue
        day, count = days[visit], np.uint64(0)
        for row in range(np.uint64(bounds[visit]), np.uint64(bounds[visit + 1])):
            rows[count] = row
            count += np.uint64(has_image[np.uint64(shown[row])])
        for row in rows[:count]:
            lesion = np.uint64(shown[row])
            gap, melanoma = float(day - chart.last_day[lesion]), lesions.melanoma[lesion]
            as_melanoma = min(max(day - lesions.onset[melanoma], 0), gap) if melanoma >= 0 else 0
            unsettled = lesions.suspicious[lesion] & (times_compared[lesion] == 0)
            unsettled &= last_action[lesion] == MONITOR
            as_suspicious = min(gap - as_melanoma, SHORT_TERM_DAYS) * unsettled
            hazard = (
                as_melanoma * dermoscopy.melanoma_hazard
                + as_suspicious * dermoscopy.suspicious_hazard
                + (gap - as_melanoma - as_suspicious) * dermoscopy.settled_hazard
            )
            # Some readings repeat the lesion's own tendency, and the others are that day's.
            position = former[lesion] if len(former) else shown[row] - lesions.bounds[patient]
            own = branch(dermoscopy.keys[patient], position)
            today = branch(own, day + dermoscopy.day_offset)
            reading = uniform(
                own if uniform(today) < dermoscopy.lasting_share else branch(today, 0)
            )
            imaged[row] = True
            changed[row] = reading < hazard and reading < -np.expm1(-hazard)  # the first is quicker
    return imaged, changed


@kernel
def development(lesions: LesionArrays, melanoma: int, day: int) -> float:
    """How far, from 0 to 1, a melanoma has come from looking like a nevus."""
    share: float = min((day - lesions.onset[melanoma]) / lesions.days_to_develop, 1)
    return share


@kernel
def _index(level: np.float32) -> np.uint64:
    return np.uint64(np.int32(min(max(level, np.float32(0)), np.float32(LEVELS - 1))))
