"""Settings for the course of melanoma, from onset to death."""

from itertools import pairwise
from typing import Self

from pydantic import model_validator

from .posterior import calibrated
from .settings import Section, beta, gamma, setting, share

AJCC = "AJCC 8, Gershenwald 2017, CA Cancer J Clin 67:472"


class Melanoma(Section):
    """Who gets a melanoma, where, and how it grows until its owner finds it."""

    rate: float = calibrated(
        "melanoma.rate", "onsets per patient-year, at the ages of entry", ge=0, le=2
    )
    risk_spread: float = calibrated(
        "melanoma.risk_spread", "SD of the log rate between like patients", ge=0, le=2
    )
    nevus_count_power: float = setting(0.5, "the rate grows as this power of the count", ge=0, le=1)
    risk_doubling_years: float = setting(
        25, "years of age", "assumption, after Banky 2005, Arch Dermatol 141:998", ge=5, le=1e6
    )
    years_unchecked: float = calibrated(
        "melanoma.years_unchecked", "years of onsets still in place at enrolment", ge=0, le=30
    )
    in_nevus_share: float = share(0.54, "melanomas", "Haenssle 2016, JAMA Dermatol")
    suspicious_risk: float = calibrated(
        "melanoma.suspicious_risk", "of a suspicious nevus, against a plain one", gt=0, le=1000
    )
    resemblance: float = setting(
        0.5, "correlation of its lasting look with its nevus's", doubt=beta(0.5), ge=0, le=1
    )
    featureless_share: float = setting(
        0.08, "share that never look worse than a suspicious nevus", doubt=beta(0.5), ge=0, le=0.5
    )
    never_invades_share: float = calibrated(
        "melanoma.never_invades_share", "share of melanomas", ge=0, le=1
    )
    in_situ_months: float = calibrated(
        "melanoma.in_situ_months", "mean, for those that invade", ge=0, le=1200
    )
    first_thickness_mm: float = calibrated(
        "melanoma.first_thickness_mm", "mm on invasion", gt=0, le=1
    )
    fast_share: float = calibrated("melanoma.fast_share", "share of invasive melanomas", ge=0, le=1)
    slow_growth: float = calibrated("melanoma.slow_growth", "median mm a month", ge=0.001, le=10)
    fast_growth: float = setting(
        0.13,
        "median mm a month",
        "Liu 2006, Arch Dermatol 142:1551",
        ge=0.001,
        le=10,
        doubt=gamma(0.3),
    )
    slow_spread: float = setting(
        0.56, "SD of the log rate", "derived from Argenziano 2010, BJD 162:267", ge=0, le=2
    )
    fast_spread: float = setting(0.8, "SD of the log rate", ge=0, le=2)
    self_detection_in_situ: float = calibrated(
        "melanoma.self_detection_in_situ", "a year", ge=0, le=100
    )
    self_detection_per_mm: float = calibrated(
        "melanoma.self_detection_per_mm", "more a year, for each mm", ge=0, le=100
    )


class Stages(Section):
    """When a growing melanoma ulcerates and spreads."""

    ulceration_mm: float = setting(3.5, "thickness by which half have ulcerated", gt=0)
    nodal_mm: float = setting(7, "thickness by which half have reached the nodes", gt=0)
    distant_mm: float = setting(25, "thickness by which half have spread further", gt=0)
    steepness: float = setting(1.7, "log odds of each, per log mm", ge=0.1)
    months_to_symptoms: float = setting(
        12, "mean from the first of these until symptoms bring it to light", ge=0, le=120
    )


class Survival(Section):
    """Melanoma-specific survival by stage."""

    ia: float = setting(0.98, "alive at 10 years", AJCC, gt=0, le=1, doubt=beta(0.1))
    ib: float = setting(0.94, "alive at 10 years", AJCC, gt=0, le=1, doubt=beta(0.1))
    iia: float = setting(0.88, "alive at 10 years", AJCC, gt=0, le=1)
    iib: float = setting(0.82, "alive at 10 years", AJCC, gt=0, le=1)
    iic: float = setting(0.75, "alive at 10 years", AJCC, gt=0, le=1)
    iii: float = setting(0.69, "alive at 10 years", AJCC, gt=0, le=1, doubt=beta(0.05))
    iv: float = setting(0.25, "alive at 10 years", gt=0, le=1)
    late_half_life_years: float = setting(5, "years for the hazard to halve, after year 10", gt=0)

    @property
    def ten_year(self) -> tuple[float, ...]:
        """By `Stage`."""
        return 1, self.ia, self.ib, self.iia, self.iib, self.iic, self.iii, self.iv

    @model_validator(mode="after")
    def _falls_with_stage(self) -> Self:
        if any(earlier < later for earlier, later in pairwise(self.ten_year)):
            raise ValueError("a later stage must not have better survival than an earlier one")
        return self
