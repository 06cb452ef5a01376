"""What an economic analysis was given: each input with its source, and what to know of prices."""

import polars as pl

from ...cohorts.scenario import BUILT_IN_MONEY, Economics, Scenario, converted_prices, described
from ..costing import Appraisal, Ledger, Units
from ..reporting import listed

COLUMNS = dict.fromkeys(["setting", "value", "text", "distribution", "unit", "source"], str)


def inputs_table(ledger: Ledger) -> pl.DataFrame:
    """Every setting, then each strategy's own. One that is no number is given as `text`."""
    scenario, rows = ledger.scenario, []
    entries = list(described(scenario))
    for name, policy in ledger.policies.items():
        own = {"policy": policy} | ledger.own[name]
        entries += [(f"strategies.{name}.{k}", v, "", "set by the user") for k, v in own.items()]
    for key, value, unit, source in entries:
        doubt = scenario.uncertainty.get(key)
        value = doubt.base_value if doubt else value
        text = "unset" if value is None else str(value)
        cells = (value, None) if isinstance(value, int | float) else (None, text)
        rows.append((key, *cells, str(doubt) if doubt else None, unit, source))
    return pl.DataFrame(rows, COLUMNS | {"value": float}, orient="row")


def conversion_notes(scenario: Scenario, wtp: float) -> list[str]:
    """What became of the Australian defaults, in a scenario that is in other money."""
    prices, default, notes = scenario.economics, Economics(), []
    if prices.money == BUILT_IN_MONEY:
        return []
    if converted := converted_prices(scenario):
        notes.append(
            f"These are Australian defaults, converted from {BUILT_IN_MONEY} to {prices.money} "
            f"at a rate of {prices.conversion_rate:g}, and not local prices: "
            f"{', '.join(converted)}."
        )
    elif prices.conversion_rate:
        notes.append("Every price is given, so economics.conversion_rate converts none.")
    if not prices.photography_cost:
        notes.append("Total-body photographs are free here. Set economics.photography_cost.")
    foreign = prices.canonical_currency != default.currency
    converted_too = wtp == default.willingness_to_pay * (prices.conversion_rate or 1)
    if foreign and converted_too and prices.cost_discount_rate == default.cost_discount_rate:
        notes.append("The willingness to pay and discount rate are Australia's. Check them.")
    return notes


def pricing_notes(base: Appraisal, units: Units) -> list[str]:
    """Who pays for the AI, and what is assumed."""
    prices, cohort = base.ledger.scenario.economics, base.ledger.scenario.cohort
    paying = [name for name, own in base.prices.items() if own.ai_fee]
    notes = [f"The AI's fee is charged to: {', '.join(paying) or 'no strategy'}."]
    if fixed := [name for name in base.prices if base.fixed_cost(name)]:
        shares = listed([f"{units.money(base.fixed_cost(name))} under {name}" for name in fixed])
        notes.append(
            f"The AI's set-up and licence are shared among {prices.budget_population:,} patients "
            f"(economics.budget_population), which for each comes to {shares}."
        )
    if not cohort.years_established:
        notes.append(
            "All patients are newly enrolled, so the first year holds a backlog of melanomas. "
            "For a clinic that is already running, set cohort.years_established."
        )
    converted = converted_prices(base.ledger.scenario)
    assumed = [
        name
        for name, field in Economics.model_fields.items()
        if name.endswith(("_cost", "_fee", "utility"))
        and field.description == "assumption"
        and (name in converted or getattr(prices, name) == field.default)
    ]
    if not cohort.life_table:
        assumed.append("a United States life table")
    return notes + [f"Assumed, for want of a source: {', '.join(assumed)}."] * bool(assumed)
