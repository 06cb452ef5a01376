"""How a classifier scores lesions: real distributions, tied together by a normal variable.

A lesion's latent score is a standard normal: the sum of a patient effect, a lasting
lesion effect and noise at each visit. The distributions themselves come from data.

Melanomas are commoner in patients whose nevi score high, and share less of the patient effect.
Without those two facts, a patient's other lesions would tell a policy far more than they do.
"""

import json
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.resources import files
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.special import expit, ndtr, ndtri

from ..arrays import Array
from ..diagnoses import BENIGN_KINDS, Diagnosis
from ..errors import InputError
from ..logits import finite_bounds, logits_of
from ..recorded import Cohort

REACH, STEPS = 4.5, 360
GRID = np.linspace(-REACH, REACH, STEPS + 1)
NUMBERS = ("patient_share", "noise_share", "risk_link", "melanoma_loading")
FEWEST_LESIONS = 20  # of each kind, to fit a distribution
FEWEST_REPEATS = 50  # to estimate a share of the variance


@dataclass(frozen=True, eq=False)
class ScoreModel:
    """Logit scores at each point of `GRID`, and shares of the normal variable's variance."""

    benign: Array
    melanoma: Array
    patient_share: float
    noise_share: float
    source: str
    risk_link: float = 0  # melanomas' mean patient effect, in SDs
    melanoma_loading: float = 0  # of a melanoma's latent score, on the patient effect

    @property
    def lesion_share(self) -> float:
        return 1 - self.patient_share - self.noise_share

    def benign_latent(self, patient: Array, lesion: Array) -> Array:
        """The lasting part of a latent score, from two standard normals."""
        latent: Array = (
            self.patient_share**0.5 * patient + max(self.lesion_share, 0) ** 0.5 * lesion
        )
        return latent

    def melanoma_latent(self, patient: Array, lesion: Array) -> Array:
        """The same, with `patient` centred on the mean among melanomas."""
        own = max(1 - self.noise_share - self.melanoma_loading**2, 0) ** 0.5
        latent: Array = self.melanoma_loading * patient + own * lesion
        return latent

    def score(self, latent: Array, melanoma: Array) -> Array:
        logits = np.interp(latent, GRID, self.melanoma), np.interp(latent, GRID, self.benign)
        scores: Array = expit(np.where(melanoma, *logits))
        return scores

    @cached_property
    def auc(self) -> float:
        latent = ndtri((np.arange(20_000) + 0.5) / 20_000)
        benign, melanoma = (np.interp(latent, GRID, kind) for kind in (self.benign, self.melanoma))
        below = benign.searchsorted(melanoma, "left") + benign.searchsorted(melanoma, "right")
        return float(below.mean() / 2 / len(latent))

    def pooled_logits(self) -> Array:
        """Evenly spaced quantiles of both kinds' logits, which set the model's scale."""
        latent = ndtri((np.arange(1000) + 0.5) / 1000)
        return np.concatenate([np.interp(latent, GRID, k) for k in (self.benign, self.melanoma)])

    def with_auc(self, auc: float) -> "ScoreModel":
        """The same benign scores, with melanomas' logits shifted until the AUC is met."""
        from scipy.optimize import brentq

        def shifted(by: float) -> ScoreModel:
            return replace(self, melanoma=self.melanoma + by)

        # Shifted this far either way, the two kinds no longer overlap.
        reach = 2 * float(np.ptp([self.benign, self.melanoma])) or 1
        return shifted(brentq(lambda by: shifted(by).auc - auc, -reach, reach, xtol=1e-8 * reach))

    def to_json(self) -> dict[str, Any]:
        lists = {name: getattr(self, name).round(4).tolist() for name in ("benign", "melanoma")}
        shares = {name: round(getattr(self, name), 4) for name in NUMBERS}
        return {"source": self.source} | shares | lists

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        arrays: dict[str, Any] = {name: np.array(saved[name]) for name in ("benign", "melanoma")}
        return cls(**saved | arrays)


@cache
def built_in_scores() -> ScoreModel:
    text = files(__package__).joinpath("built_in_scores.json").read_text("utf-8")
    return ScoreModel.from_json(json.loads(text))


def fit_scores(cohort: Cohort, fallback: ScoreModel) -> ScoreModel:
    """Fit to routine visits. A share that the cohort cannot show comes from `fallback`."""
    rows = cohort.rows.filter(~pl.col("recall"))
    benign = rows.filter(pl.col("diagnosis").last().over("lesion_id").is_in(list(BENIGN_KINDS)))
    # A melanoma's last score is the nearest to fully developed.
    melanoma = rows.filter(diagnosis=Diagnosis.MEL).unique("lesion_id", keep="last")
    counts = benign["lesion_id"].n_unique(), len(melanoma)
    if min(counts) < FEWEST_LESIONS:
        raise InputError(
            f"Fitting scores needs {FEWEST_LESIONS} benign lesions and as many melanomas. "
            f"This cohort has {counts[0]:,} and {counts[1]:,}."
        )
    benign, melanoma = (
        kind.with_columns(latent=ndtri((kind["score"].rank().to_numpy() - 0.5) / len(kind)))
        for kind in (benign, melanoma.sort("lesion_id"))
    )
    alike = _correlation_within(benign, "lesion_id")
    noise = fallback.noise_share if alike is None else 1 - alike
    once_each = benign.unique("lesion_id", keep="first", maintain_order=True)
    patient = _correlation_within(once_each, "patient_id")
    patient_share = min(fallback.patient_share if patient is None else patient, 1 - noise)
    link, loading = fallback.risk_link, fallback.melanoma_loading
    peers = benign.group_by("patient_id").agg(peers=pl.col("latent").mean())
    paired = melanoma.join(peers, "patient_id", maintain_order="left")
    if patient is not None and len(paired) >= FEWEST_LESIONS:
        per_sd = 1 / patient_share**0.5 if patient_share > 0.01 else 0
        link = paired["peers"].to_numpy().mean() * per_sd
        loading = np.cov(paired["peers"], paired["latent"])[0, 1] * per_sd
    reach = (1 - noise) ** 0.5
    bounds = finite_bounds(logits_of(rows["score"].to_numpy()))
    return ScoreModel(
        _quantiles(benign["score"], bounds),
        _quantiles(melanoma["score"], bounds),
        patient_share,
        noise,
        f"fitted to {counts[0]:,} benign lesions and {counts[1]:,} melanomas in "
        + (", ".join(path.name for path in cohort.sources) or "a data frame"),
        float(np.clip(link, -2, 2)),
        float(np.clip(loading, -reach, reach)),
    )


def _quantiles(scores: pl.Series, bounds: tuple[float, float]) -> Array:
    logits = logits_of(scores.to_numpy()).clip(*bounds)
    return np.asarray(np.quantile(logits, ndtr(GRID), method="hazen"))


def _correlation_within(rows: pl.DataFrame, group: str) -> float | None:
    """The intraclass correlation of `latent`, by one-way analysis of variance."""
    latent = pl.col("latent")
    groups = rows.group_by(group, maintain_order=True).agg(
        size=pl.len(), mean=latent.mean(), squares=((latent - latent.mean()) ** 2).sum()
    )
    size, mean, squares = (groups[name].to_numpy().astype(float) for name in groups.columns[1:])
    if min(len(rows) - len(groups), 5 * len(groups)) < FEWEST_REPEATS or not rows["latent"].var():
        return None
    within = squares.sum() / (len(rows) - len(groups))
    between = size @ (mean - np.average(mean, weights=size)) ** 2 / (len(groups) - 1)
    typical = (len(rows) - size @ size / len(rows)) / (len(groups) - 1)
    return float(np.clip((between - within) / (between + (typical - 1) * within), 0, 1))
