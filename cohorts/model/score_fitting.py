"""Fitting the score model to a cohort file: what any one visit shows."""

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from ..arrays import Array
from ..diagnoses import BENIGN_KINDS, Diagnosis
from ..errors import InputError
from ..logits import finite_bounds, logits_of
from ..recorded import Cohort
from .scores import GRID, ScoreModel, placements

FEWEST_LESIONS = 20  # of each kind, to fit a distribution
FEWEST_REPEATS = 50  # to estimate a share of the variance
VISIT = "patient_id", "date"


def benign_rows(cohort: Cohort) -> pl.DataFrame:
    """Return the routine rows of lesions that stayed benign, each with its `latent` score."""
    rows = cohort.rows.filter(~pl.col("recall"))
    benign = pl.col("diagnosis").last().over("lesion_id").is_in(list(BENIGN_KINDS))
    return _with_latent(rows.filter(benign))


def fit_scores(cohort: Cohort, fallback: ScoreModel) -> ScoreModel:
    """Fit to routine visits. A figure that the cohort cannot show comes from `fallback`."""
    rows, benign = cohort.rows.filter(~pl.col("recall")), benign_rows(cohort)
    # A melanoma's last score is the nearest to fully developed.
    melanoma = rows.filter(diagnosis=Diagnosis.MEL).unique("lesion_id", keep="last")
    melanoma = _with_latent(melanoma.sort("lesion_id"))
    counts = benign["lesion_id"].n_unique(), len(melanoma)
    if min(counts) < FEWEST_LESIONS:
        raise InputError(
            f"Fitting scores needs {FEWEST_LESIONS} benign lesions and as many melanomas. "
            f"This cohort has {counts[0]:,} and {counts[1]:,}."
        )
    share = _correlation_within_visits(benign)
    link, loading = fallback.risk_link, fallback.melanoma_loading
    peers = benign.group_by(VISIT, maintain_order=True).agg(peers=pl.col("latent").mean())
    paired = melanoma.join(peers, VISIT, maintain_order="left", nulls_equal=True)
    if share is not None and len(paired) >= FEWEST_LESIONS:
        per_sd = 1 / share**0.5 if share > 0.01 else 0
        # Patients with many lesions may score low, so the mean over patients need not be 0.
        link = (paired["peers"].to_numpy().mean() - peers["peers"].to_numpy().mean()) * per_sd
        loading = np.cov(paired["peers"], paired["latent"])[0, 1] * per_sd
    bounds = finite_bounds(logits_of(rows["score"].to_numpy()))
    return ScoreModel(
        _quantiles(benign["score"], bounds),
        _quantiles(melanoma["score"], bounds),
        f"fitted to {counts[0]:,} benign lesions and {counts[1]:,} melanomas in "
        + (", ".join(path.name for path in cohort.sources) or "a data frame"),
        fallback.patient_share if share is None else share,
        float(np.clip(link, -2, 2)),
        float(np.clip(loading, -1, 1)),
        auc_error=auc_error(benign, melanoma),
    )


def auc_error(benign: pl.DataFrame, melanoma: pl.DataFrame) -> float:
    """Return DeLong's standard error of the AUC, with each patient's rows taken together.

    Scores that happen not to overlap would give 0, so it is at least half a melanoma's weight.
    """
    influences = []
    for own, other, sign in ((melanoma, benign, 1), (benign, melanoma, -1)):
        placed = placements(np.sort(other["score"].to_numpy()), own["score"].to_numpy())
        influence = sign * (placed - placed.mean()) / (len(own) * (len(own) - 1)) ** 0.5
        influences.append(own.select("patient_id", influence=influence))
    by_patient = pl.concat(influences).group_by("patient_id", maintain_order=True).sum()
    return max(float(np.linalg.norm(by_patient["influence"].to_numpy())), 0.5 / len(melanoma))


def _with_latent(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(latent=ndtri((rows["score"].rank().to_numpy() - 0.5) / len(rows)))


def _quantiles(scores: pl.Series, bounds: tuple[float, float]) -> Array:
    logits = logits_of(scores.to_numpy()).clip(*bounds)
    return np.asarray(np.quantile(logits, ndtr(GRID), method="hazen"))


def _correlation_within_visits(rows: pl.DataFrame) -> float | None:
    """The intraclass correlation of the latent score, by one-way analysis of variance."""
    latent = pl.col("latent")
    groups = rows.group_by(VISIT, maintain_order=True).agg(
        size=pl.len(), mean=latent.mean(), squares=((latent - latent.mean()) ** 2).sum()
    )
    size, mean, squares = (groups[n].to_numpy().astype(float) for n in ("size", "mean", "squares"))
    if min(len(rows) - len(groups), 5 * len(groups)) < FEWEST_REPEATS or not rows["latent"].var():
        return None
    within = squares.sum() / (len(rows) - len(groups))
    between = size @ (mean - np.average(mean, weights=size)) ** 2 / (len(groups) - 1)
    typical = (len(rows) - size @ size / len(rows)) / (len(groups) - 1)
    return float(np.clip((between - within) / (between + (typical - 1) * within), 0, 1))
