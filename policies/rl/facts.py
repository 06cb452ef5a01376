"""What a clinic knows of itself and of its classifier, and tells `rl` before the first visit."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri

from ...cohorts.arrays import Array
from ...cohorts.lazy import lazy
from ...cohorts.model import GRID, Population, World
from ...cohorts.scenario import DAYS_PER_MONTH, DAYS_PER_YEAR
from .inputs import CLINIC, REACH, TYPICAL_INCIDENCE, TYPICAL_NEVI

# Assumptions, which bring each input to about unit size. Saved weights depend on them.
TYPICAL_AGE, AGE_SPREAD, TYPICAL_RECALL_DAYS, TYPICAL_MELANOMA_RANK = 50, 20, 91, 2
TYPICAL_RATES = 0.01, 0.015, 0.17, 0.04  # at which nevi are flagged, appear, and change
# Few nevi score above this rank, so from there on the melanomas' scores set the scale.
TOP_BENIGN_RANK, RANK_PER_MELANOMA_SD = 3, 0.4
DECILE = 1.28  # SDs
EARLY = 0.25  # of the way from a plain nevus's logit to a typical melanoma's
LEVELS = 1 << 16
CENSUS = np.arange(2000) + (5 << 40)  # patients whom no report and no training includes


class RankTable(NamedTuple):
    """Ranks by the odds of a score. Read as an integer, a float rises about as its logarithm."""

    ranks: Array
    lowest: int  # the bits of the odds at the first level
    levels_per_bit: float


@dataclass(frozen=True, eq=False)
class ClinicFacts:
    """How steady scores are, and how melanomas develop, are not among them: no clinic knows."""

    horizon: int
    routine_days: int
    recall_days: int
    benign: list[float]  # the logits of suspicious nevi, at each point of `GRID`
    melanoma: list[float]
    numbers: dict[str, float]  # the `CLINIC` inputs

    @classmethod
    def of(cls, world: World) -> Self:
        scenario, model = world.scenario, world.scores
        cohort, clinic, scores = scenario.cohort, scenario.clinic, scenario.scores
        patients = Population(world, CENSUS, 0)
        incidence = scenario.melanoma.rate * patients.group_risk.mean()
        low, median, high = np.interp([-DECILE, 0, DECILE], GRID, model.melanoma)
        plain = np.interp(-1, GRID, model.benign)
        looks = np.array([low, median, high, plain + EARLY * (median - plain)])
        looks = _ranks(looks, model.benign, model.melanoma) - TYPICAL_MELANOMA_RANK
        change = scenario.change
        benign_rates = [scenario.photographs.false_alarms, cohort.new_nevi]
        benign_rates += [change.suspicious_3_months, change.plain_12_months]
        numbers = (
            np.log(clinic.routine_interval_days / DAYS_PER_YEAR),
            np.log(clinic.recall_interval_days / TYPICAL_RECALL_DAYS),
            clinic.excision_wait_days / DAYS_PER_MONTH,
            clinic.photography,
            min(cohort.years_established, 2) / 2,
            clinic.drop_out * 10,
            (1 - clinic.routine_attendance) * 4,
            np.log(max(incidence, 1e-6) / TYPICAL_INCIDENCE),
            np.log(patients.nevi.mean() / TYPICAL_NEVI),
            (cohort.mean_age - TYPICAL_AGE) / AGE_SPREAD,
            patients.earlier_melanoma.mean(),
            -scores.plain_shift * (1 - scores.suspicious_share),
            *looks,
            model.patient_share * 2,
            # A small file fits these two loosely, so they are kept within what training met.
            np.clip(model.risk_link, 0, 1.2),
            np.clip(model.melanoma_loading, 0, 0.6) * 2,
            *np.log((np.array(benign_rates) / TYPICAL_RATES + 0.1) / 1.1),
        )
        return cls(
            cohort.horizon,
            clinic.routine_interval_days,
            clinic.recall_interval_days,
            model.benign.tolist(),
            model.melanoma.tolist(),
            dict(zip(CLINIC, np.clip(numbers, -REACH, REACH).tolist(), strict=True)),
        )

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "rank_table"}

    @lazy
    def rank_table(self) -> RankTable:
        logits = np.array([self.benign, self.melanoma])
        ends = np.clip([logits.min(), logits.max() + 1e-6], -700, 700)  # as far as odds can go
        lowest, highest = np.exp(ends).view(np.int64).tolist()
        step = max((highest - lowest) / (LEVELS - 1), 1)
        odds = (lowest + (np.arange(LEVELS) * step).astype(np.int64)).view(float)
        return RankTable(_ranks(np.log(odds), *logits).astype(np.float32), lowest, 1 / step)


def _ranks(logits: Array, benign: Array, melanoma: Array) -> Array:
    top = _latent(np.interp(TOP_BENIGN_RANK, GRID, benign), melanoma)
    beyond = (_latent(logits, melanoma) - top).clip(0)
    ranks: Array = _latent(logits, benign).clip(max=TOP_BENIGN_RANK) + RANK_PER_MELANOMA_SD * beyond
    return ranks


def _latent(logits: Array | float, quantiles: Array) -> Array:
    """Return where logits lie in a distribution, in SDs. Tied quantiles share their middle rank."""
    levels, first, count = np.unique(quantiles, return_index=True, return_counts=True)
    middle = ndtri((ndtr(GRID[first]) + ndtr(GRID[first + count - 1])) / 2)
    return np.asarray(np.interp(logits, levels, middle))
