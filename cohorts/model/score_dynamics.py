"""Fitting how scores move over time, from a file that scores lesions at several visits.

Half the mean squared difference between two latent scores (the variogram) depends on whether
they are of one lesion, and on the time between them. Resampling patients gives the intervals.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from ..arrays import Array, offsets
from ..kernels import kernel
from ..scenario import DAYS_PER_YEAR
from .scores import PERSISTENCE_YEARS, ScoreModel

RESAMPLES = 400
FEWEST_PATIENTS = 30  # who show a kind of pair, for it to be used
BIN_DAYS, BINS = DAYS_PER_YEAR / 2, 21  # pairs over ten years apart are not used
SAME_LESION, OTHER_LESION = range(2)
PAIRS, HALF_SQUARES, YEARS = range(3)
PERSISTENCES = np.linspace(0, 1, 501)  # those that are tried
LEAST_SPAN_YEARS = 1.5  # between the shortest and the longest gap, to tell drift from noise


def fit_dynamics(benign: pl.DataFrame, model: ScoreModel, risk_spread: float) -> dict[str, Array]:
    """Return each setting that the rows can show: its estimate, and then its resampled values.

    `benign` is from `benign_rows`. `model` gives the persistence that the rows cannot show.
    """
    if benign["date"].null_count() or not benign["lesion_id"].is_duplicated().any():
        return {}
    moments, pairs = _by_patient(benign)
    usable = np.count_nonzero(pairs[..., PAIRS], axis=0) >= FEWEST_PATIENTS
    if not usable[SAME_LESION].any():
        return {}
    patients, random = len(moments), np.random.default_rng(0)
    weights = np.ones((RESAMPLES + 1, patients))
    weights[1:] = random.multinomial(patients, np.full(patients, 1 / patients), RESAMPLES)
    count, total, squares = (weights @ moments).T
    variance = squares / count - (total / count) ** 2
    sums = np.tensordot(weights, pairs, 1)  # by resample, kind of pair, gap and quantity
    gamma = sums[..., HALF_SQUARES] / sums[..., PAIRS].clip(1) / variance[:, None, None]
    years = sums[0, ..., YEARS] / sums[0, ..., PAIRS].clip(1)
    gaps = np.flatnonzero(usable[SAME_LESION, 1:]) + 1
    years, weight = years[SAME_LESION, gaps], sums[0, SAME_LESION, gaps, PAIRS]
    same = gamma[:, SAME_LESION, gaps]
    if not usable[OTHER_LESION, [0, *gaps]].all():  # one lesion a patient: noise alone shows
        return {"noise_share": same[:, 0].clip(0, 1)}

    # Two lesions differ by lesion + image at one visit. Across visits they differ by that, by
    # the visit's shift, and by the patient's drift. One lesion lacks only its own lasting part.
    together, apart = gamma[:, OTHER_LESION, :1], gamma[:, OTHER_LESION, gaps]
    drifts = np.ptp(years) >= LEAST_SPAN_YEARS
    tried = PERSISTENCES if drifts else np.array([model.lesion_persistence])
    curves = np.cos(np.outer(np.arccos(tried), years) / PERSISTENCE_YEARS)
    lesion, best = _best_multiple(apart - same, curves, weight)
    found = {"lesion_persistence": tried[best]}

    tried = PERSISTENCES if drifts else np.array([model.patient_persistence])
    curves = np.array([_patient_correlation(model, each, risk_spread, years) for each in tried])
    patient, best = _best_multiple(1 - apart, curves, weight)
    found["patient_persistence"] = tried[best]
    noise = (1 - patient - lesion).clip(1e-3, 1)
    shares = {"noise_share": noise, "visit_share": (1 - together[:, 0] - patient) / noise}
    return {name: v.clip(0, 1) for name, v in (shares | (found if drifts else {})).items()}


def _patient_correlation(
    model: ScoreModel, persistence: float, risk_spread: float, years: Array
) -> Array:
    model = replace(model, patient_persistence=persistence)
    link = model.risk_correlation(risk_spread)
    correlation: Array = link**2 + (1 - link**2) * np.cos(model.patient_turn(link) * years)
    return correlation


def _best_multiple(observed: Array, curves: Array, weight: Array) -> tuple[Array, Array]:
    """For each row of `observed`, the multiple and number of the curve nearest to it."""
    products, norms = (observed * weight) @ curves.T, curves**2 @ weight
    best = (products.clip(0) ** 2 / norms).argmax(axis=1)
    return products[np.arange(len(best)), best] / norms[best], best


def _by_patient(benign: pl.DataFrame) -> tuple[Array, Array]:
    """Each patient's count, sum and sum of squares; and their sums over pairs of rows."""
    rows = benign.select(
        patient=pl.col("patient_id").rle_id(),
        lesion=pl.col("lesion_id").rank("dense").over("patient_id") - 1,
        visit=pl.col("date").rank("dense").over("patient_id") - 1,
        day=pl.col("date").cast(pl.Int64),
        latent="latent",
    )
    patient, lesion, visit, day, latent = (column.to_numpy() for column in rows)
    moments = np.column_stack([np.bincount(patient, latent**power) for power in range(3)])
    return moments, _pair_sums(offsets(np.bincount(patient)), lesion, visit, day, latent)


@kernel
def _pair_sums(bounds: Array, lesion: Array, visit: Array, day: Array, latent: Array) -> Array:
    """Sums by patient, kind of pair, gap and quantity. Gap 0 holds pairs within one visit."""
    sums = np.zeros((len(bounds) - 1, 2, BINS + 1, 3))
    for patient in range(len(bounds) - 1):
        rows = slice(bounds[patient], bounds[patient + 1])
        scores = np.full((visit[rows].max() + 1, lesion[rows].max() + 1), np.nan)
        days, moments = np.zeros(len(scores)), np.zeros((len(scores), 3))
        for row in range(rows.start, rows.stop):
            scores[visit[row], lesion[row]], days[visit[row]] = latent[row], day[row]
            for power in range(3):
                moments[visit[row], power] += latent[row] ** power
        for first in range(len(scores)):
            for second in range(first, len(scores)):
                gap = days[second] - days[first]
                if (column := int(gap / BIN_DAYS + 1.5) if gap else 0) > BINS:
                    break
                same_pairs, same_squares = 0.0, 0.0
                for difference in scores[first] - scores[second]:
                    if not np.isnan(difference):
                        same_pairs, same_squares = same_pairs + 1, same_squares + difference**2
                one, other = moments[first], moments[second]
                squares = one[2] * other[0] + other[2] * one[0] - 2 * one[1] * other[1]
                # Scaled so that each lesion counts once, as it does among pairs of one lesion.
                scale = 1 / max(max(one[0], other[0]) - 1, 1)
                others = (one[0] * other[0] - same_pairs) * scale, (squares - same_squares) * scale
                for kind, (pairs, squares) in enumerate(((same_pairs, same_squares), others)):
                    sums[patient, kind, column, PAIRS] += pairs
                    sums[patient, kind, column, HALF_SQUARES] += squares / 2
                    sums[patient, kind, column, YEARS] += pairs * gap / DAYS_PER_YEAR
    return sums
