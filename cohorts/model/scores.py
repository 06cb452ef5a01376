"""How a classifier scores lesions: real distributions, tied together by a latent normal score.

A nevus's latent score is the sum of a patient effect and a lesion effect, which both drift, a
shift shared by one visit's images, and noise in each image. The distributions come from data.

Melanomas are commoner in patients whose nevi score high, and share less of the patient effect.
Without those two facts, a patient's other lesions would tell a policy far more than they do.
"""

import json
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.resources import files
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, ndtr, ndtri

from ..arrays import Array

REACH, STEPS = 4.5, 360
GRID = np.linspace(-REACH, REACH, STEPS + 1)
AUC_POINTS = 20_000  # quantiles of each kind of lesion
PERSISTENCE_YEARS = 5
FITTED_AT_ONE_VISIT = ("patient_share", "risk_link", "melanoma_loading")


class Variances(NamedTuple):
    """The parts of a nevus's latent score, as shares of its variance."""

    patient: float
    lesion: float
    visit: float
    image: float


@dataclass(frozen=True, eq=False)
class ScoreModel:
    """Logit scores at each point of `GRID`, and how the latent score is made up.

    What one visit shows is fitted to a file. The rest are the scenario's settings of those names.
    """

    benign: Array
    melanoma: Array
    source: str
    patient_share: float  # the correlation of two nevi of one patient at one visit
    risk_link: float  # how far melanomas' patients lie above all patients on that shared part
    melanoma_loading: float  # of a melanoma's latent score, on that part
    noise_share: float = 0
    visit_share: float = 0
    lesion_persistence: float = 1
    patient_persistence: float = 1
    featureless_share: float = 0
    auc_error: float | None = None  # the standard error of the AUC, if it was fitted to a file

    @property
    def variances(self) -> Variances:
        """One visit cannot tell a patient from their visit, so the two share `patient_share`."""
        visit = min(self.visit_share * self.noise_share, self.patient_share)
        patient = min(self.patient_share - visit, 1 - self.noise_share)
        lesion = max(1 - self.noise_share - patient, 0)
        return Variances(patient, lesion, visit, self.noise_share - visit)

    @property
    def melanoma_weights(self) -> tuple[float, float]:
        """The weights of the patient effect and of its own look in a melanoma's latent score."""
        parts, lasting = self.variances, (1 - self.noise_share) ** 0.5
        shared = self.melanoma_loading * self.patient_share**0.5 - parts.visit
        loading = float(np.clip(shared / max(parts.patient, 0.01) ** 0.5, -lasting, lasting))
        return loading, max(lasting**2 - loading**2, 0) ** 0.5

    def risk_correlation(self, risk_spread: float) -> float:
        """Return how the patient effect correlates with a log risk that has this SD.

        Risk does not drift, so the link can be no stronger than the effect's persistence allows.
        """
        shift = self.risk_link * (self.patient_share / max(self.variances.patient, 0.01)) ** 0.5
        most = self.patient_persistence**0.5
        return float(np.clip(shift / risk_spread, -most, most)) if risk_spread else 0

    @property
    def lesion_turn(self) -> float:
        """An effect drifts by turning between two normals. This is its angle in a year."""
        return float(np.arccos(self.lesion_persistence)) / PERSISTENCE_YEARS

    def patient_turn(self, risk_correlation: float) -> float:
        """Return the same for the part of the patient effect that does not go with risk."""
        fixed = min(risk_correlation**2, 0.999)
        persistence = max((self.patient_persistence - fixed) / (1 - fixed), 0)
        return float(np.arccos(persistence)) / PERSISTENCE_YEARS

    @cached_property
    def melanoma_kinds(self) -> tuple[Array, Array]:
        """The logits of melanomas with features, and without. Together they are `melanoma`.

        Featureless ones score as suspicious nevi do, as far as there are melanomas that low.
        """
        share, below = self.featureless_share, ndtr(GRID)
        if not share:
            return self.melanoma, self.melanoma
        like_nevi = share * np.interp(self.melanoma, self.benign, below)
        featureless = below + np.minimum.accumulate(np.minimum(like_nevi - below, 0))
        parts = np.maximum.accumulate([below - featureless, featureless], axis=1)
        first, second = (np.interp(below * part[-1], part, self.melanoma) for part in parts)
        return first, second

    def score(self, latent: Array, melanoma: Array) -> Array:
        """Return the score at each latent score, for a developed melanoma or a suspicious nevus."""
        logits = np.interp(latent, GRID, self.melanoma), np.interp(latent, GRID, self.benign)
        scores: Array = expit(np.where(melanoma, *logits))
        return scores

    @cached_property
    def auc(self) -> float:
        """Of developed melanomas against suspicious nevi."""
        return float(placements(*self._quantiles(AUC_POINTS)).mean())

    def _quantiles(self, count: int) -> list[Array]:
        latent = ndtri((np.arange(count) + 0.5) / count)
        return [np.interp(latent, GRID, kind) for kind in (self.benign, self.melanoma)]

    def with_auc(self, auc: float) -> "ScoreModel":
        """Return the same benign scores, with melanomas' logits shifted until the AUC is met."""
        from scipy.optimize import brentq

        benign, melanoma = self._quantiles(AUC_POINTS)

        def excess(shift: float) -> float:
            return float(placements(benign, melanoma + shift).mean()) - auc

        # Shifted this far either way, the two kinds no longer overlap.
        reach = 2 * float(np.ptp([self.benign, self.melanoma])) or 1
        shift = brentq(excess, -reach, reach, xtol=1e-8 * reach)
        return replace(self, melanoma=self.melanoma + shift)

    def to_json(self) -> dict[str, Any]:
        """Return what was fitted to one visit, in a form that `from_json` reads."""
        lists = {name: getattr(self, name).round(4).tolist() for name in ("benign", "melanoma")}
        shares = {name: round(getattr(self, name), 4) for name in FITTED_AT_ONE_VISIT}
        return {"source": self.source} | shares | lists

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        arrays: dict[str, Any] = {name: np.array(saved[name]) for name in ("benign", "melanoma")}
        return cls(**saved | arrays)


def placements(ordered: Array, scores: Array) -> Array:
    """Return the share of the `ordered` scores that lie below each of `scores`. Ties count half."""
    below = ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")
    return below / (2 * len(ordered))


@cache
def built_in_scores() -> ScoreModel:
    """Return the fit to one network's scores on SIIM-ISIC 2020."""
    text = files(__package__).joinpath("built_in_scores.json").read_text("utf-8")
    return ScoreModel.from_json(json.loads(text))
