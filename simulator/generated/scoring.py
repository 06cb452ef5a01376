"""What the classifier and the kept dermoscopy images show of generated lesions at a visit."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from ...cohorts.arrays import Array
from ...cohorts.kernels import in_place_kernel, inlined
from ...cohorts.model import GRID, LAST_DAY, REACH, Population, ScoreModel, World
from ...cohorts.randomness import NORMALS, Stream, branch, normal_index, uniform, uniforms
from ...cohorts.scenario import DAYS_PER_MONTH, DAYS_PER_YEAR
from ...policies.actions import Action
from ...policies.observation import Chart

LEVELS = 4096  # of the latent score, at which scores are tabulated
PER_SD = LEVELS / (2 * REACH)
MONITOR, EXCISE = Action.MONITOR.value, Action.EXCISE.value
LANES = 32  # a loop over a multiple of this leaves nothing that vector instructions cannot take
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
    position: Array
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

    def level_reaching(self, score: float) -> int:
        """Return a level under which every nevus scores less than this."""
        return int(np.argmax(np.append(self.scores[:-1] >= score, True)))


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


class Scored(NamedTuple):
    """The lesions that a batch of visits puts to the policy."""

    counts: Array  # by visit: the lesions that were scored, whether or not they have a row
    bounds: Array  # visit i holds the rows from bounds[i] to bounds[i + 1]
    lesion: Array
    score: Array


def score_lesions(
    lesions: LesionArrays,
    classifier: Classifier,
    visits: tuple[Array, Array, Array],
    chart: Chart,
    least_level: int,
) -> Scored:
    """Score every lesion that is due. `visits` holds each one's patient, day and recall flag.

    A nevus under `least_level` that has no kept image gets no row. It is only counted as seen.
    """
    sizes = lesions.bounds.take(visits[0] + 1) - lesions.bounds.take(visits[0])
    longest = sizes.max(initial=0) // LANES * LANES + LANES
    bounds, most = np.zeros(len(sizes) + 1, np.int64), sizes.sum() + LANES
    scored = Scored(np.empty_like(sizes), bounds, np.empty(most, np.int32), np.empty(most))
    due = np.empty(longest, np.uint8)
    scratch = due, due.view(np.uint64), np.empty(longest, np.uint32), np.empty(longest, np.float32)
    _score(lesions, classifier, visits, chart, least_level, scratch, scored)
    return Scored(scored.counts, bounds, scored.lesion[: bounds[-1]], scored.score[: bounds[-1]])


@in_place_kernel
def _score(
    lesions: LesionArrays,
    classifier: Classifier,
    visits: tuple[Array, Array, Array],
    chart: Chart,
    least_level: int,
    scratch: tuple[Array, Array, Array, Array],
    scored: Scored,
) -> None:
    patients, days, recalls = visits
    due, eight_due, levels, jitters = scratch
    counts, bounds, shown, scores = scored
    noise, benign, logits = classifier.noise, classifier.scores, classifier.logits
    shift, drifting = np.float32(lesions.plain_shift * PER_SD), classifier.drifting_effect
    early, late, first_effect, later_effect = np.float32(0), np.float32(0), 0.0, 0.0
    row = np.uint64(0)  # unsigned indices spare the check for negative ones
    for visit in range(len(patients)):
        patient, day = patients[visit], days[visit]
        if visit == 0 or day != days[visit - 1]:
            angle, weight = classifier.lesion_turn * day, classifier.lesion_weight * PER_SD
            early, late = np.float32(weight * np.cos(angle)), np.float32(weight * np.sin(angle))
            angle = classifier.patient_turn * day
            first_effect, later_effect = np.cos(angle), np.sin(angle)
        key = branch(classifier.keys[patient], day)
        effect = drifting[patient, 0] * first_effect + drifting[patient, 1] * later_effect
        effect += classifier.risk_effect[patient]
        middle = REACH + classifier.visit_weight * NORMALS[normal_index(key)]
        plain = np.float32((middle + classifier.patient_weight * effect) * PER_SD - shift)
        terms = plain, shift, early, late
        melanomas = range(lesions.melanomas[patient], lesions.melanomas[patient + 1])
        first, stop = lesions.bounds[patient], lesions.bounds[patient + 1]
        while not recalls[visit] and stop > first and lesions.appears[stop - 1] > day:
            stop -= 1

        # Short loops without branches, so that the compiler can vectorise them. They run on into
        # the next lesions, which are never due.
        start, size, first_row = np.uint64(first), np.int32(stop - first), row
        padded = np.uint64(min((size + LANES - 1) // LANES * LANES, len(lesions.gone) - first))
        eight_due[size >> 3], hidden = 0, np.int32(0)  # the last patient has no next lesions
        if recalls[visit]:
            for own in range(padded):
                due[own] = (chart.last_action[start + own] == MONITOR) & (np.int32(own) < size)
            for at in range(row, _list_due(eight_due, size, start, shown, row)):
                lesion = np.uint64(shown[at])
                jitter = noise[normal_index(branch(key, position_of(lesions, lesion, start)))]
                shown[row] = lesion
                scores[row] = benign[_index(_level(lesions, lesion, terms) + jitter)]
                row += np.uint64(lesions.gone[lesion] > day)
        else:
            for own in range(padded):
                left = (chart.last_action[start + own] != EXCISE) & (np.int32(own) < size)
                due[own] = left & (lesions.gone[start + own] > day)
            if len(lesions.position):  # `position_of` in one loop would not be vectorised
                for own in range(padded):
                    levels[own] = normal_index(branch(key, lesions.position[start + own]))
            else:
                for own in range(padded):
                    levels[own] = normal_index(branch(key, own))
            for own in range(np.uint64(size)):
                jitters[own] = noise[levels[own]]
            for own in range(padded):
                levels[own] = _index(_level(lesions, start + own, terms) + jitters[own])
            if least_level:
                for melanoma in melanomas:  # its own score comes later, so it must have a row
                    if day >= lesions.onset[melanoma]:
                        levels[lesions.of_melanoma[melanoma] - first] = LEVELS - 1
                for own in range(padded):
                    low = (levels[own] < np.uint32(least_level)) & (not chart.imaged[start + own])
                    hide = (due[own] != 0) & low
                    times = chart.times_seen[start + own]
                    chart.times_seen[start + own] = np.int16(times + 1) if hide else times
                    due[own] = (due[own] != 0) & (not low)
                    hidden = np.int32(hidden + hide)
            row = _list_due(eight_due, size, start, shown, row)
            for at in range(first_row, row):
                scores[at] = benign[levels[np.uint64(shown[at]) - start]]
        bounds[visit + 1], counts[visit] = row, np.int64(row - first_row) + hidden

        for melanoma in melanomas:
            found = row_of_melanoma(lesions, melanoma, day, shown, bounds, visit)
            if found >= 0:
                lesion = np.uint64(shown[found])
                full = middle + classifier.melanoma_weight * lesions.melanoma_look[melanoma]
                full += classifier.melanoma_loading * (effect - classifier.melanoma_centre)
                jitter = noise[normal_index(branch(key, position_of(lesions, lesion, start)))]
                before = logits[0, _index(_level(lesions, lesion, terms) + jitter)]
                kind = 2 if lesions.featureless[melanoma] else 1
                after = logits[kind, _index(np.float32(full * PER_SD) + jitter)]
                logit = before + development(lesions, melanoma, day) * (after - before)
                scores[found] = 1 / (1 + np.exp(-logit))


@inlined
def _list_due(
    eight_due: Array, size: np.int32, start: np.uint64, shown: Array, row: np.uint64
) -> np.uint64:
    """Add the due lesions to `shown` from `row` on, and return the next free row.

    `eight_due` has a byte for each of the `size` lesions from `start`, in little-endian words.
    """
    for at in range(np.uint64((size + 7) >> 3)):
        eight, first = eight_due[at], np.uint64(8) * at
        if eight:
            for own in range(8):
                shown[row] = start + first + np.uint64(own)
                row += (eight >> np.uint64(8 * own)) & np.uint64(1)
    return row


@inlined
def position_of(lesions: LesionArrays, lesion: Any, first: Any) -> np.uint64:
    """Return a lesion's position among its patient's, which start at the row `first`."""
    return (
        np.uint64(lesions.position[lesion]) if len(lesions.position) else np.uint64(lesion - first)
    )


@inlined
def _level(lesions: LesionArrays, lesion: np.uint64, terms: tuple[np.float32, ...]) -> np.float32:
    """A nevus's latent score before the image's noise, in `LEVELS`."""
    plain, shift, early, late = terms
    lasting: np.float32 = early * lesions.look[lesion] + late * lesions.later_look[lesion]
    return plain + shift * np.float32(lesions.suspicious[lesion]) + lasting


@inlined
def _index(level: np.float32) -> np.uint32:
    level = level if level > np.float32(0) else np.float32(0)
    return np.uint32(np.int32(level if level < np.float32(LEVELS - 1) else np.float32(LEVELS - 1)))


@inlined
def row_of_melanoma(
    lesions: LesionArrays, melanoma: int, day: int, shown: Array, bounds: Array, visit: int
) -> int:
    """Return the row at which a visit shows a melanoma, or -1 if it has not begun or has none."""
    if day < lesions.onset[melanoma]:
        return -1
    lesion, low, high = lesions.of_melanoma[melanoma], int(bounds[visit]), int(bounds[visit + 1])
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if shown[middle] < lesion else (low, middle)
    return low if low < bounds[visit + 1] and shown[low] == lesion else -1


@inlined
def development(lesions: LesionArrays, melanoma: int, day: int) -> float:
    """How far, from 0 to 1, a melanoma has come from looking like a nevus."""
    share: float = min((day - lesions.onset[melanoma]) / lesions.days_to_develop, 1.0)
    return share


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
    imaged, changed = np.zeros(len(shown), bool), np.zeros(len(shown), bool)
    rows = np.empty(len(shown) + 1, np.uint32)
    _compare(lesions, dermoscopy, visits, shown, chart, rows, imaged, changed)
    return imaged, changed


@in_place_kernel
def _compare(
    lesions: LesionArrays,
    dermoscopy: Dermoscopy,
    visits: tuple[Array, Array, Array],
    shown: Array,
    chart: Chart,
    rows: Array,
    imaged: Array,
    changed: Array,
) -> None:
    patients, days, bounds = visits
    former = lesions.former_position
    for visit in range(len(patients)):
        patient, day, count = patients[visit], days[visit], np.uint64(0)
        if not (dermoscopy.offered[patient] and chart.images_kept[patient]):
            continue
        for row in range(np.uint64(bounds[visit]), np.uint64(bounds[visit + 1])):
            rows[count] = row
            count += np.uint64(chart.imaged[np.uint32(shown[row])])
        for at in range(count):
            row = rows[at]
            lesion = np.uint32(shown[row])
            gap, melanoma = float(day - chart.last_day[lesion]), lesions.melanoma[lesion]
            as_melanoma = 0.0
            if melanoma >= 0:
                as_melanoma = min(max(day - lesions.onset[melanoma], 0.0), gap)
            unsettled = lesions.suspicious[lesion] & (chart.times_compared[lesion] == 0)
            unsettled &= chart.last_action[lesion] == MONITOR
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
            passing = branch(today, 0)
            reading = uniform(own if uniform(today) < dermoscopy.lasting_share else passing)
            imaged[row] = True
            changed[row] = reading < hazard and reading < -np.expm1(-hazard)  # the first is quicker
