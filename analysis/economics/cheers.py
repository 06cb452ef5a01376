"""The items of the CHEERS 2022 reporting checklist that a model can fill in."""

import polars as pl

from ...cohorts.scenario import PRICE_INDEX, PRICE_YEAR, Scenario, converted_prices
from ..costing import Ledger
from ..reporting import View
from ..uncertainty import Uncertainty

SOURCES = "See 'Assumptions and their sources'."
LEFT_TO_AUTHORS = (
    "Only the authors can supply items 2 to 4 (abstract, objectives, analysis plan), 21 and 25 "
    "(engagement with patients), 27 (funding) and 28 (conflicts of interest)."
)


def cheers_view(
    ledger: Ledger, uncertainty: Uncertainty | None, lead: str, doubts: list[str]
) -> View:
    """Return the checklist, filled in for a run and for what was found in it."""
    scenario = ledger.scenario
    cohort, clinic, prices = scenario.cohort, scenario.clinic, scenario.economics
    strategies = [
        name if name == policy else f"{name} (policy {policy}{_listed(ledger.own[name])})"
        for name, policy in ledger.policies.items()
    ]
    horizon = f"{prices.time_horizon_years:g} years" if prices.time_horizon_years else "Lifetime"
    parameters, effect = "Parameter uncertainty was not analysed.", "See the Monte Carlo intervals."
    conversion = ""
    if converted_prices(scenario):
        conversion = f", and converted at {prices.conversion_rate:g} for each Australian dollar"
    subgroups = "Results are given by risk group, age, sex and count of nevi, in the base case."
    ageing = " All are scaled to UK norms for age and sex." * (prices.utility_by_age != "level")
    if uncertainty:
        parameters = f"{uncertainty.plan.draws:,} draws. {uncertainty.notes()[0]}"
        effect = "See the acceptability curves and the value of information."
    items = {
        "1. Title": (
            f"A cost-utility analysis of melanoma surveillance: {', '.join(ledger.policies)}."
        ),
        "5. Study population": _population(scenario),
        "6. Setting and location": (
            f"A skin clinic with a routine visit every {clinic.routine_interval_days} days and "
            f"recalls after {clinic.recall_interval_days}. Default prices are Australian."
        ),
        "7. Comparators": "; ".join(strategies) + ".",
        "8. Perspective": "The health system. Patients' time, travel and earnings are left out.",
        "9. Time horizon": f"{horizon}, with surveillance for the first {cohort.years:g} years.",
        "10. Discount rate": (
            f"{100 * prices.cost_discount_rate:g}% a year for costs and "
            f"{100 * prices.effect_discount_rate:g}% for QALYs, from the day of each event."
        ),
        "11. Selection of outcomes": "QALYs; also life-years, melanoma deaths and excisions.",
        "12. Measurement of outcomes": (
            "Expected survival given each melanoma's stage, counted from the day that the patient "
            "would have found it, so that earlier detection gains no lead time."
        ),
        "13. Valuation of outcomes": (
            "Utilities by stage and time since diagnosis; with several melanomas, the lowest. Each "
            f"melanoma death, excision and recall loses a further amount.{ageing} {SOURCES}"
        ),
        "14. Measurement and valuation of resources and costs": (
            "Simulated visits, recalls, uses of the AI, excisions, treatment, follow-up and "
            f"advanced disease, each times its unit cost. {SOURCES}"
        ),
        "15. Currency, price date and conversion": (
            f"{prices.price_year} {prices.currency}. Published default costs were raised to "
            f"{PRICE_YEAR} by {PRICE_INDEX}{conversion}. Costs set by the user are taken as given."
        ),
        "16. Rationale and description of the model": (
            "A discrete-event simulation of single lesions, as policies decide lesion by lesion: "
            "onset, growth, scores, visits and self-detection. The model is nevisim."
        ),
        "17. Analytics and assumptions": (
            f"Every strategy meets the same patients and random numbers (seed {ledger.seed}). "
            "Strictly and extendedly dominated strategies are removed before ICERs are taken. "
            + " ".join(ledger.notes)
        ),
        "18. Heterogeneity": "No subgroup is reported." if ledger.profiles is None else subgroups,
        "19. Distributional effects": "Not analysed: every patient's QALY counts the same.",
        "20. Uncertainty": f"Monte Carlo error is from paired differences. {parameters}",
        "22. Study parameters": SOURCES,
        "23. Summary of main results": lead,
        "24. Effect of uncertainty": " ".join([*doubts[:1], effect]),
        "26. Limitations": (
            "Much of the natural history is assumed or calibrated, not observed. No melanoma "
            "starts after surveillance ends. Other skin cancers and the health costs of added "
            "years of life are left out. Doubt about the model's structure is not in any interval."
        ),
    }
    frame = pl.DataFrame({"Item": list(items), "In this analysis": list(items.values())})
    return View("CHEERS 2022 checklist", frame, LEFT_TO_AUTHORS, detail=True)


def _listed(settings: dict[str, object]) -> str:
    return "".join(f", {key} {value}" for key, value in settings.items())


def _population(scenario: Scenario) -> str:
    cohort, group = scenario.cohort, scenario.followed
    who = f" of the risk group {cohort.only_group}" * bool(cohort.only_group)
    return (
        f"{cohort.patients:,} simulated adults{who}, aged about "
        f"{cohort.mean_age + group.extra_age:g} (SD {cohort.age_sd:g}), {cohort.male_share:.0%} "
        f"male, with {cohort.mean_lesions * group.relative_nevi:.4g} nevi and "
        f"{scenario.melanoma.rate * group.relative_risk:.3g} melanomas a year on average."
    )
