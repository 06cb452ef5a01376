"""Every setting of a generated cohort and its clinic, with its unit and source."""

from typing import Any, Self

from pydantic import model_validator

from .distributions import Distribution, default_distributions
from .natural_history import Melanoma, Stages, Survival
from .perception import ChangeRates, Doctor, Pathology, Photographs, Scores
from .prices import Economics
from .settings import Section, beta, gamma, setting, share

MOST_PATIENTS, MOST_YEARS, MOST_NEVI = 20_000_000, 80, 5000
DAYS_PER_YEAR = 365  # everywhere, so that each year holds exactly one yearly visit
DAYS_PER_MONTH = DAYS_PER_YEAR / 12
BANKY = "assumption, after Banky 2005, Arch Dermatol 141:998"
NO_GROUP = "other"
ARGENZIANO = "Argenziano 2008, BJD 159:331"


class Patients(Section):
    """Who is followed, and for how long."""

    patients: int = setting(10_000, "people", ge=1, le=MOST_PATIENTS)
    years: float = setting(10, "years of surveillance, of 365 days", gt=0, le=MOST_YEARS)
    replications: int = setting(20, "runs of a clinic with limited capacity", ge=1, le=1000)
    mean_age: float = setting(45, "years at entry", ge=18, le=90)
    age_sd: float = setting(13, "years; ages are kept from 18 to 90", ge=0, le=50)
    male_share: float = share(0.5, "patients")
    mean_lesions: float = setting(150, "nevi at entry, before the cap of 5,000", ge=1, le=MOST_NEVI)
    lesions_spread: float = setting(0.7, "SD of the log count within a risk group", ge=0, le=2)
    new_nevi: float = setting(0.015, "a year at age 45, for each nevus at entry", ge=0, le=0.2)
    new_nevi_halving_years: float = setting(20, "years of age", BANKY, ge=5, le=1e6)
    fading_nevi: float = setting(0.015, "yearly rate for each nevus, at age 45", ge=0, le=0.2)
    fading_doubling_years: float = setting(40, "years of age", ge=5, le=1e6)
    years_established: float = setting(
        0, "years of usual care before the results start", "0: newly enrolled", ge=0, le=30
    )
    only_group: str = setting("", "the name of a risk group to follow alone", "none: all of them")
    life_table: tuple[str, ...] = setting(
        (), "files", "none: a curve fitted to the United States period life table for 2017"
    )

    @property
    def horizon(self) -> int:
        """The first day after surveillance."""
        return max(round(DAYS_PER_YEAR * self.years), 1)


class RiskGroup(Section):
    """Patients who differ from the rest. The cohort's mean rate and count stay as they are set."""

    share: float = share(0, "patients")
    relative_risk: float = setting(1, "of melanoma, against patients in no group", gt=0, le=1000)
    relative_nevi: float = setting(1, "count, against patients in no group", gt=0, le=100)
    extra_age: float = setting(0, "years, beside the cohort's mean age", ge=-50, le=50)
    earlier_melanoma: float = setting(0, "share who have had a melanoma by entry", ge=0, le=1)


GROUPS = {
    "earlier-melanoma": RiskGroup(share=0.3, relative_risk=3.59, earlier_melanoma=1),
    "familial": RiskGroup(share=0.15, relative_risk=2),
    "many-nevi": RiskGroup(share=0.35, relative_risk=1.5, relative_nevi=2),
}
GROUP_SOURCES = {"groups.earlier-melanoma.relative_risk": "Rinner 2017, JDDG 15:517"}


CAPACITIES = ("clinic.visits_per_day", "clinic.excisions_per_day")


class ClinicSettings(Section):
    """Appointments, equipment and capacity."""

    routine_interval_days: int = setting(365, "days", ge=7, le=36_500)
    recall_interval_days: int = setting(
        91, "days", "Menzies 2001, Arch Dermatol 137:1583", ge=7, le=36_500
    )
    routine_attendance: float = share(0.9, "appointments after the first", doubt=beta(0.5))
    recall_attendance: float | None = share(
        None, "recalls", f"unset: 84%, 63% and 30% at 3, 6 and 12 months; {ARGENZIANO}"
    )
    recall_attendance_odds: float = setting(
        1,
        "times the odds of those figures, while recall_attendance is unset",
        doubt=gamma(0.4),
        gt=0,
    )
    photography: float = share(1, "patients who have total-body photographs")
    dermoscopy: float = share(1, "patients whose monitored lesions are imaged")
    drop_out: float = setting(0.03, "share of patients a year", doubt=gamma(0.5), ge=0, lt=1)
    excision_wait_days: int = setting(14, "days, before any queue", ge=0, le=3650)
    visits_per_day: float | None = setting(None, "capacity", "unset: unlimited", ge=0.01, le=1e7)
    excisions_per_day: float | None = setting(None, "capacity", "unset: unlimited", ge=0.01, le=1e7)

    @property
    def limited(self) -> bool:
        return self.visits_per_day is not None or self.excisions_per_day is not None

    @property
    def unlimited(self) -> Self:
        """The same clinic, with no limit on its capacity."""
        return self.model_copy(update={"visits_per_day": None, "excisions_per_day": None})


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
    groups: dict[str, RiskGroup] = GROUPS
    melanoma: Melanoma = Melanoma()
    stages: Stages = Stages()
    survival: Survival = Survival()
    scores: Scores = Scores()
    change: ChangeRates = ChangeRates()
    photographs: Photographs = Photographs()
    doctor: Doctor = Doctor()
    pathology: Pathology = Pathology()
    clinic: ClinicSettings = ClinicSettings()
    preferences: Preferences = Preferences()
    economics: Economics = Economics()
    # By name: a `policy`, and any settings that are its own.
    strategies: dict[str, dict[str, Any]] = {}  # noqa: RUF012 (pydantic copies defaults)
    # By dotted key. The setting itself holds the distribution's `base_value`.
    uncertainty: dict[str, Distribution] = default_distributions(locals())
    source: str | None = None  # the file that it was read from

    @property
    def all_groups(self) -> dict[str, RiskGroup]:
        """The named risk groups, and then the patients who are in none."""
        rest = max(1 - sum(group.share for group in self.groups.values()), 0)
        return self.groups | {NO_GROUP: RiskGroup(share=rest)}

    @property
    def scaled_groups(self) -> dict[str, RiskGroup]:
        """`all_groups`, with relative risks and counts scaled to a mean of 1 over the cohort."""
        groups = self.all_groups
        means = {
            name: sum(group.share * getattr(group, name) for group in groups.values())
            for name in ("relative_risk", "relative_nevi")
        }
        return {
            label: group.model_copy(update={n: getattr(group, n) / means[n] for n in means})
            for label, group in groups.items()
        }

    @property
    def followed(self) -> RiskGroup:
        """How the patients who are followed differ from the cohort's mean."""
        only = self.cohort.only_group
        return self.scaled_groups[only] if only else RiskGroup()
