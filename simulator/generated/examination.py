"""What the classifier and the kept images show of generated lesions at a visit."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ...cohorts.arrays import Array
from ...cohorts.kernels import kernel
from ...cohorts.model import GRID, REACH, Population, ScoreModel
from ...cohorts.randomness import NORMALS, Stream, branch, normal_index, uniform
from ...cohorts.scenario import DAYS_PER_MONTH
from ...policies.actions import Action

LEVELS = 4096  # of the normal variable, at which scores are tabulated
PER_UNIT = LEVELS / (2 * REACH)
MONITOR, EXCISE = Action.MONITOR.value, Action.EXCISE.value


class LesionArrays(NamedTuple):
    """A population's arrays and rates, in the form that the kernel reads."""

    bounds: Array
    appears: Array
    level: Array  # the lasting part of a lesion's position in `benign`
    suspicious: Array
    melanoma: Array
    melanoma_level: Array
    onset: Array
    self_detection: Array
    score_keys: Array
    change_keys: Array
    noise: Array
    benign: Array
    benign_logits: Array
    melanoma_logits: Array
    days_to_develop: float
    change_hazards: Array  # a day: plain, suspicious, melanoma
    lasting_share: float


def lesion_arrays(population: Population) -> LesionArrays:
    scenario, lesions = population.world.scenario, population.lesions
    change, shift = scenario.change, np.float32(scenario.scores.plain_shift * PER_UNIT)
    changing = [change.plain_12_months, change.suspicious_3_months, change.melanoma_3_months]
    hazards = -np.log1p(-np.minimum(changing, 1 - 1e-15)) / DAYS_PER_MONTH / [12, 3, 3]
    level = (lesions.latent + np.float32(REACH)) * np.float32(
        PER_UNIT
    ) - ~lesions.suspicious * shift
    return LesionArrays(
        lesions.bounds,
        lesions.appears,
        level,
        lesions.suspicious,
        lesions.melanoma,
        (lesions.melanoma_latent + REACH) * PER_UNIT,
        population.melanomas.onset,
        population.melanomas.self_detection,
        population.keys(Stream.SCORE),
        population.keys(Stream.CHANGE),
        *_tables(population.world.scores),
        max(scenario.scores.months_to_develop * DAYS_PER_MONTH, 1e-9),
        hazards,
        float(change.lasting_share),
    )


@lru_cache(maxsize=8)
def _tables(model: ScoreModel) -> tuple[Array, Array, Array, Array]:
    latent = (np.arange(LEVELS) + 0.5) / PER_UNIT - REACH
    logits = np.array([np.interp(latent, GRID, kind) for kind in (model.benign, model.melanoma)])
    noise = NORMALS * np.float32(model.noise_share**0.5 * PER_UNIT)
    return noise, expit(logits[0]), logits[0], logits[1]


@kernel
def examine(
    arrays: LesionArrays,
    patients: Array,
    days: Array,
    recalls: Array,
    last_action: Array,
    last_day: Array,
) -> tuple[Array, Array, Array, Array]:
    """Each visit's range of rows, and each row's lesion, score and change signal."""
    most = (arrays.bounds[patients + 1] - arrays.bounds[patients]).sum()
    lesions, scores = np.empty(most, np.int32), np.empty(most, np.float64)
    changed, bounds = np.zeros(most, np.bool_), np.zeros(len(patients) + 1, np.int64)
    appears, levels, melanomas = arrays.appears, arrays.level, arrays.melanoma
    noise, benign = arrays.noise, arrays.benign
    plain_hazard, suspicious_hazard, melanoma_hazard = arrays.change_hazards
    row = np.uint64(0)  # unsigned indices spare the check for negative ones
    for visit, patient in enumerate(patients):
        day, recall = days[visit], recalls[visit]
        key = branch(arrays.score_keys[patient], day)
        first, stop = np.uint64(arrays.bounds[patient]), np.uint64(arrays.bounds[patient + 1])
        while appears[stop - np.uint64(1)] > day:
            stop -= np.uint64(1)
        for lesion in range(first, stop):
            last = last_action[lesion]
            if last != MONITOR and (recall or last == EXCISE):
                continue
            jitter = noise[normal_index(branch(key, lesion - first))]
            level = levels[lesion] + jitter
            score = benign[_index(level)]
            age, melanoma = -1.0, melanomas[lesion]
            if melanoma >= 0:
                if arrays.self_detection[melanoma] <= day:
                    continue
                age = day - arrays.onset[melanoma]
                if age >= 0:
                    start = arrays.benign_logits[_index(level)]
                    full = arrays.melanoma_logits[_index(arrays.melanoma_level[melanoma] + jitter)]
                    logit = start + min(age / arrays.days_to_develop, 1) * (full - start)
                    score = 1 / (1 + np.exp(-logit))
            if last == MONITOR:
                gap = day - last_day[lesion]
                as_melanoma = min(max(age, 0), gap)
                as_nevus = suspicious_hazard if arrays.suspicious[lesion] else plain_hazard
                hazard = (gap - as_melanoma) * as_nevus + as_melanoma * melanoma_hazard
                lesion_key = branch(arrays.change_keys[patient], lesion - first)
                changed[row] = _reading(lesion_key, day, arrays.lasting_share) < -np.expm1(-hazard)
            lesions[row], scores[row] = lesion, score
            row += np.uint64(1)
        bounds[visit + 1] = row
    return bounds, lesions[:row], scores[:row], changed[:row]


@kernel
def _index(level: float) -> np.uint64:
    return np.uint64(min(max(int(level), 0), LEVELS - 1))


@kernel
def _reading(lesion_key: np.uint64, day: int, lasting_share: float) -> float:
    """A uniform number: some of the time the lesion's own, and otherwise that day's."""
    today = branch(lesion_key, day)
    reading: float = uniform(lesion_key if uniform(today) < lasting_share else branch(today, 0))
    return reading
