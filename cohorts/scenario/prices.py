"""Costs, utilities and discount rates."""

from itertools import pairwise
from math import prod
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from .distributions import Z_95
from .settings import ASSUMPTION, Doubt, Section, beta, gamma, setting

CURRENCY, PRICE_YEAR = "A$", 2024
CURRENCY_SPELLINGS = ("AUD", "AU$", "$A", "A$")
PRICE_INDEX = "Australia's consumer price index (World Bank, FP.CPI.TOTL.ZG)"
INFLATION = {
    2016: 1.277,
    2017: 1.949,
    2018: 1.911,
    2019: 1.611,
    2020: 0.847,
    2021: 2.864,
    2022: 6.594,
    2023: 5.597,
    2024: 3.162,
}  # per cent, over the year before
ELLIOTT = "Elliott 2017, Appl Health Econ Health Policy 15:805"
TRAN = "Tran 2018, BJD 178:384"
PBAC = "Australia's Pharmaceutical Benefits Advisory Committee"
VISIT_DOUBT = Doubt(
    "gamma", (169.20 - 55.58) / (2 * Z_95) / 112.80, "Gordon 2020's range, read as a 95% interval"
)


def inflated(amount: float, year: int) -> float:
    """Return an amount of an earlier year in the price year's dollars."""
    return round(amount * prod(1 + INFLATION[y + 1] / 100 for y in range(year, PRICE_YEAR)), 2)


def cost(
    amount: float, per: str, source: str = ASSUMPTION, year: int = PRICE_YEAR, *, doubt: Doubt
) -> Any:
    """Declare a cost, raised from the `year` of its source to the price year."""
    if year != PRICE_YEAR:
        source += f": A${amount:,.10g} in {year}, raised to {PRICE_YEAR} by {PRICE_INDEX}"
    return setting(inflated(amount, year), f"cost {per}", source, doubt=doubt, ge=0, le=1e15)


def utility(value: float, when: str, source: str = ASSUMPTION, doubt: Doubt | None = None) -> Any:
    """Declare the utility of a state of health, from 0 to 1."""
    return setting(value, f"utility {when}", source, doubt=doubt, ge=0, le=1)


class Economics(Section):
    """Changing any of these prices a run again without simulating it again."""

    currency: str = setting(
        CURRENCY, "of every amount; another needs conversion_rate, or your prices", max_length=12
    )
    price_year: int = setting(
        PRICE_YEAR, "of every amount; another needs the same", ge=1900, le=2200
    )
    conversion_rate: float | None = setting(
        None,
        f"what one {PRICE_YEAR} {CURRENCY} is worth in that currency and year",
        "unset: no default price is converted",
        ge=1e-6,
        le=1e9,
    )
    willingness_to_pay: float = setting(
        50_000, "for a QALY", "assumption: an informal Australian threshold", ge=0
    )
    cost_discount_rate: float = setting(0.05, "a year", PBAC, ge=0, le=1)
    effect_discount_rate: float = setting(0.05, "a year", PBAC, ge=0, le=1)
    time_horizon_years: float | None = setting(
        None, "years over which costs and QALYs count", "unset: the lifetime", gt=0
    )
    budget_population: int = setting(
        1000, "people in the budget impact, who share the AI's set-up and licence", ge=1
    )
    uptake: tuple[Annotated[float, Field(ge=0, le=1)], ...] = setting(
        (1,), "share who have switched strategy in each year; the last stays", min_length=1
    )
    age_bands: tuple[Annotated[int, Field(gt=0)], ...] = setting(
        (40, 60), "ages at entry at which a subgroup starts", max_length=20
    )
    nevus_bands: tuple[Annotated[int, Field(gt=0)], ...] = setting(
        (100, 200), "counts of nevi at which a subgroup starts", max_length=20
    )

    visit_cost: float = cost(
        112.80,
        "of a routine visit",
        "Gordon 2020, BMJ Open 10:e034388 (its year assumed)",
        2018,
        doubt=VISIT_DOUBT,
    )
    photography_cost: float = cost(
        50, "more for a routine visit with total-body photographs", doubt=gamma(0.4)
    )
    recall_cost: float = cost(80, "of a recall visit", doubt=gamma(0.3))
    ai_fee: float = cost(
        30, "more for each visit or recall, where a policy uses the AI", doubt=gamma(0.3)
    )
    ai_setup_cost: float = setting(
        0, "cost for the whole clinic, once, where a policy uses the AI", ge=0, le=1e15
    )
    ai_licence_cost: float = setting(
        0, "cost for the whole clinic, at the start of each year of using the AI", ge=0, le=1e15
    )
    excision_cost: float = cost(200, "of excising any lesion", doubt=gamma(0.3))
    pathology_cost: float = cost(100, "of examining an excised lesion", doubt=gamma(0.3))
    in_situ_cost: float = cost(
        644, "of treatment", "Gordon 2022, IJERPH 19:3178", 2021, doubt=gamma(0.2)
    )
    stage_i_ii_cost: float = cost(
        1681, "of a year's treatment, paid once", ELLIOTT, 2017, doubt=gamma(0.2)
    )
    stage_iii_cost: float = cost(
        37_729, "of a year's treatment, paid once", ELLIOTT, 2017, doubt=gamma(0.2)
    )
    stage_iv_cost: float = cost(
        115_109, "of a year's treatment, paid once", ELLIOTT, 2017, doubt=gamma(0.2)
    )
    follow_up_cost: float = cost(
        300, "a year, from the second, after an invasive melanoma", doubt=gamma(0.3)
    )
    advanced_cost: float = cost(
        115_109, "a year, before a melanoma death", ELLIOTT, 2017, doubt=gamma(0.2)
    )

    baseline_utility: float = utility(1, "without melanoma; it multiplies those below")
    utility_by_age: Literal["level", "uk-norms"] = setting(
        "level", "level, or uk-norms: every utility is scaled to the UK's for that age and sex"
    )
    in_situ_utility: float = utility(0.97, "in the year after an in situ melanoma", doubt=beta(0.5))
    surgery_utility: float = utility(
        0.77, "in months 0 to 3 after stage I or II", TRAN, doubt=beta(0.2)
    )
    recovery_utility: float = utility(
        0.85, "in months 3 to 12 after stage I or II", TRAN, doubt=beta(0.2)
    )
    stage_i_ii_utility: float = utility(
        0.97, "in later years after stage I or II", TRAN, doubt=beta(0.5)
    )
    stage_iii_utility: float = utility(0.77, "after stage III", TRAN, doubt=beta(0.2))
    advanced_utility: float = utility(
        0.76, "after stage IV, and before a melanoma death", TRAN, doubt=beta(0.2)
    )
    excision_disutility: float = setting(
        0.001, "QALYs lost to an excision", ge=0, le=1, doubt=gamma(0.5)
    )
    recall_disutility: float = setting(
        0.0002, "QALYs lost to a recall", ge=0, le=1, doubt=gamma(0.5)
    )
    follow_up_years: float = setting(
        5, "years of lower utility and follow-up after an invasive melanoma", ge=1, le=120
    )
    advanced_years: float = setting(
        1, "years of advanced disease before a death", ge=0, le=10, doubt=gamma(0.3)
    )

    @field_validator("uptake")
    @classmethod
    def _never_falls(cls, shares: tuple[float, ...]) -> tuple[float, ...]:
        if any(later < earlier for earlier, later in pairwise(shares)):
            raise ValueError("each share counts all who have switched so far, so it cannot fall")
        return shares

    @field_validator("age_bands", "nevus_bands")
    @classmethod
    def _rises(cls, starts: tuple[int, ...]) -> tuple[int, ...]:
        if any(later <= earlier for earlier, later in pairwise(starts)):
            raise ValueError("each must be above the one before")
        return starts

    @property
    def canonical_currency(self) -> str:
        """The currency, with every spelling of the Australian dollar made the same."""
        return CURRENCY if self.currency.upper() in CURRENCY_SPELLINGS else self.currency

    @property
    def money(self) -> str:
        """The year and currency of every amount, as in "2024 A$"."""
        return f"{self.price_year} {self.canonical_currency}"
