"""Every setting of a generated cohort and its clinic, with its unit and source."""

from itertools import pairwise
from typing import Any, Self

from pydantic import model_validator

from .distributions import Distribution, default_distributions
from .prices import Economics
from .settings import Section, beta, gamma, setting, share

MOST_PATIENTS, MOST_YEARS, MOST_NEVI = 20_000_000, 80, 5000
DAYS_PER_YEAR = 365  # everywhere, so that each year holds exactly one yearly visit
DAYS_PER_MONTH = DAYS_PER_YEAR / 12
BARCELONA = "calibrated to Salerni 2012, JAAD 67:e17"
AJCC = "AJCC 8, Gershenwald 2017, CA Cancer J Clin 67:472"
ARGENZIANO = "Argenziano 2008, BJD 159:331"


class Patients(Section):
    patients: int = setting(10_000, "people", ge=1, le=MOST_PATIENTS)
    years: float = setting(10, "years of surveillance, of 365 days", gt=0, le=MOST_YEARS)
    replications: int = setting(20, "runs of a clinic with limited capacity", ge=1, le=1000)
    mean_age: float = setting(45, "years at entry", ge=18, le=90)
    age_sd: float = setting(13, "years; ages are kept from 18 to 90", ge=0, le=50)
    male_share: float = share(0.5, "patients")
    mean_lesions: float = setting(150, "nevi at entry, before the cap of 5,000", ge=1, le=MOST_NEVI)
    lesions_spread: float = setting(0.7, "SD of the log count", ge=0, le=2)
    new_nevi: float = setting(0.015, "a year, for each nevus at entry", ge=0, le=0.2)
    life_table: tuple[str, ...] = setting(
        (), "files", "none: a curve fitted to the United States period life table for 2017"
    )

    @property
    def horizon(self) -> int:
        """The first day after surveillance."""
        return max(round(DAYS_PER_YEAR * self.years), 1)


class Melanoma(Section):
    rate: float = setting(0.022, "onsets per patient-year", BARCELONA, ge=0, le=2, doubt=gamma(0.2))
    risk_spread: float = setting(
        1.2,
        "SD of patients' log rate",
        "assumption, after 55 melanomas in 44 of 524 patients: Barata 2023, Nat Med 29:1941",
        ge=0,
        le=2,
    )
    nevus_count_power: float = setting(0.5, "the rate grows as this power of the count", ge=0, le=1)
    years_unchecked: float = setting(1.5, "years of onsets still in place at entry", ge=0, le=30)
    in_nevus_share: float = share(0.54, "melanomas", "Haenssle 2016, JAMA Dermatol")
    never_invades_share: float = share(0.3, "melanomas", doubt=beta(0.3))
    in_situ_months: float = setting(
        16, "mean, for those that invade", BARCELONA, ge=0, le=1200, doubt=gamma(0.3)
    )
    first_thickness_mm: float = setting(0.2, "mm on invasion", gt=0, le=1)
    fast_share: float = share(0.2, "invasive melanomas", doubt=beta(0.3))
    slow_growth: float = setting(
        0.024, "median mm a month", BARCELONA, ge=0.001, le=10, doubt=gamma(0.3)
    )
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
    self_detection_in_situ: float = setting(0.05, "a year", ge=0, le=100)
    self_detection_per_mm: float = setting(
        0.5, "more a year, for each mm", ge=0, le=100, doubt=gamma(0.3)
    )


class Stages(Section):
    ulceration_mm: float = setting(3.5, "thickness by which half have ulcerated", gt=0)
    nodal_mm: float = setting(7, "thickness by which half have reached the nodes", gt=0)
    distant_mm: float = setting(25, "thickness by which half have spread further", gt=0)
    steepness: float = setting(1.7, "log odds of each, per log mm", ge=0.1)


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


class Scores(Section):
    files: tuple[str, ...] = setting(
        (), "cohort files to fit to", "none: a fit to a network's scores on SIIM-ISIC 2020"
    )
    columns: str = setting(
        "", "ROLE=NAME for those files, with commas between", "none: the usual names"
    )
    auc: float | None = setting(
        None, "of developed melanomas against suspicious nevi", "unset: as fitted", ge=0.5, lt=1
    )
    suspicious_share: float = share(0.1, "nevi that score like the lesions in the files")
    plain_shift: float = setting(1.5, "SDs by which the other nevi rank lower", ge=0, le=5)
    months_to_develop: float = setting(12, "from onset to a melanoma's full score", ge=0, le=240)


class ChangeRates(Section):
    """How often a lesion differs from its kept image."""

    melanoma_3_months: float = share(
        0.93, "melanomas", "assumption, after Altamura 2008, Arch Dermatol 144:502"
    )
    suspicious_3_months: float = share(
        0.17, "suspicious nevi", "Menzies 2001, Arch Dermatol 137:1583"
    )
    plain_12_months: float = share(0.04, "plain nevi", "Kittler 2000, JAAD 43:467")
    lasting_share: float = share(0.5, "readings decided by the lesion, not by the day")


class ClinicSettings(Section):
    routine_interval_days: int = setting(365, "days", ge=7, le=36_500)
    recall_interval_days: int = setting(
        91, "days", "Menzies 2001, Arch Dermatol 137:1583", ge=7, le=36_500
    )
    routine_attendance: float = share(0.9, "appointments after the first")
    recall_attendance: float | None = share(
        None, "recalls", f"unset: 84%, 63% and 30% at 3, 6 and 12 months; {ARGENZIANO}"
    )
    drop_out: float = setting(0.03, "share of patients a year", ge=0, lt=1)
    excision_wait_days: int = setting(14, "days, before any queue", ge=0, le=3650)
    visits_per_day: float | None = setting(None, "capacity", "unset: unlimited", ge=0.01, le=1e7)
    excisions_per_day: float | None = setting(None, "capacity", "unset: unlimited", ge=0.01, le=1e7)

    @property
    def limited(self) -> bool:
        return self.visits_per_day is not None or self.excisions_per_day is not None


class Preferences(Section):
    """Patients' own answers, log-normal within two SDs of the median."""

    excisions_per_melanoma: float | None = setting(
        None, "median needless excisions accepted to find one early", "unset: as the table", gt=0
    )
    excisions_spread: float = setting(0, "SD of the log answer", ge=0, le=2)
    recalls_per_excision: float | None = setting(
        None, "median extra checks accepted to avoid an excision", "unset: as the table", gt=0
    )
    recalls_spread: float = setting(0, "SD of the log answer", ge=0, le=2)

    @model_validator(mode="after")
    def _spreads_have_medians(self) -> Self:
        if self.excisions_spread and self.excisions_per_melanoma is None:
            raise ValueError("excisions_spread needs excisions_per_melanoma, its median")
        if self.recalls_spread and self.recalls_per_excision is None:
            raise ValueError("recalls_spread needs recalls_per_excision, its median")
        return self


class Scenario(Section):
    """Every setting of a generated cohort, by section. Make one with `read_scenario`."""

    cohort: Patients = Patients()
    melanoma: Melanoma = Melanoma()
    stages: Stages = Stages()
    survival: Survival = Survival()
    scores: Scores = Scores()
    change: ChangeRates = ChangeRates()
    clinic: ClinicSettings = ClinicSettings()
    preferences: Preferences = Preferences()
    economics: Economics = Economics()
    # By name: a `policy`, and any settings of the clinic that are its own.
    strategies: dict[str, dict[str, Any]] = {}  # noqa: RUF012 (pydantic copies defaults)
    # By dotted key. The setting itself holds the distribution's mean.
    uncertainty: dict[str, Distribution] = default_distributions(locals())
    source: str | None = None  # the file that it was read from
