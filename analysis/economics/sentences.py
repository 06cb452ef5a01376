"""The findings of an economic analysis, in plain words."""

from collections.abc import Callable
from typing import Any

import polars as pl
from scipy.special import ndtri

from ...cohorts.scenario import Z_95, Scenario
from ..costing import Units, ranked, tied
from ..outcomes import PEOPLE
from ..reporting import listed, number
from ..uncertainty import DrawsAnalysis

BUDGET_YEARS = 5
EVENTS = {
    "melanoma_deaths": ("deaths from melanoma", ",.1f"),
    "late_melanomas": ("melanomas found late", ",.1f"),
    "excisions": ("excisions", ",.0f"),
    "visits": ("visits", ",.0f"),
}


def challenger(cea: pl.DataFrame, first: str) -> str | None:
    """The strategy with the highest net benefit, leaving out the comparator."""
    return next((name for name in ranked(cea) if name != first), None)


def decision(cea: pl.DataFrame, leads: pl.DataFrame, units: Units) -> str:
    """Which strategy to choose, and no more firmly than the `leads` over the others allow."""
    best, level = ranked(cea)[0], tied(cea)
    at = f"At {units.rate(cea['wtp'][0])},"
    if len(cea) == 1:
        cost = units.money(cea["cost"][0])
        return f"{best} costs {cost} a patient. There is no other strategy to compare it with."
    if len(level) > 1:
        return f"{at} {listed(level)} tie for the best value for money."
    if leads["monte_carlo_error"].has_nulls():
        return f"{at} {best} comes out ahead, but this run is too small to say if that is chance."
    if close := leads.filter(pl.col("lead_low") < 0)["comparator"].to_list():
        return f"{at} {best} comes out ahead, but this run cannot tell it from {listed(close)}."
    return f"{at} {best} is the best value for money."


def trade_off(cea: pl.DataFrame, name: str, is_best: bool, units: Units) -> str:
    """What a strategy costs and gains against the first."""
    first, own = cea.row(0, named=True), cea.filter(strategy=name).row(0, named=True)
    cost, effect = (PEOPLE * (own[measure] - first[measure]) for measure in ("cost", "effect"))
    spends = f"{'saves' if cost < 0 else 'costs'} {units.money(abs(cost))}{' more' * (cost > 0)}"
    gains = f"{'loses' if effect < 0 else 'gains'} {abs(effect):,.1f} QALYs"
    change = f"{spends} and {gains}" if cost or effect else "changes neither costs nor QALYs"
    who = name if is_best else f"the closest alternative, {name},"
    return f"For {PEOPLE:,} patients, {who} {change} against {first['strategy']}."


def chance(acceptability: pl.DataFrame, name: str, drawn: DrawsAnalysis) -> str:
    """How often the chosen strategy is best, as the settings vary."""
    share = acceptability.filter(wtp=drawn.wtp[0], strategy=name)["probability_best"][0]
    return (
        f"These are means over {len(drawn.draws):,} draws of the uncertain settings, and {name} "
        f"is best in {share:.1%} of them."
    )


def events(changes: pl.DataFrame, name: str) -> str:
    """What a strategy changes in the clinic, without passing chance off as a change."""
    own = {row["measure"]: row for row in changes.filter(strategy=name).iter_rows(named=True)}
    changed, unclear = [], []
    for measure, (words, style) in EVENTS.items():
        value, low, high = (own[measure][part] for part in ("value", "low", "high"))
        if value and (low is None or low > 0 or high < 0):
            direction = "more" if value > 0 else "fewer"
            changed.append(f"{number(abs(value), style)} {direction} {words}")
        else:
            unclear.append(words)
    parts = [listed(changed)] if changed else []
    parts += [f"no clear change in {listed(unclear)}"] if unclear else []
    doubt = ", though any of that may be chance" * changes["standard_error"].has_nulls()
    return f"In the base case, {name} brings those patients {', and '.join(parts)}{doubt}."


def threshold_price(
    prices: pl.DataFrame, cea: pl.DataFrame, units: Units, interval: Callable[[str], int | None]
) -> list[str]:
    """What the AI may cost under its best strategy, given each strategy's days between visits."""
    prices = prices.filter(wtp=cea["wtp"][0])
    name = next((name for name in ranked(cea) if name in prices["strategy"]), None)
    if name is None:
        return []
    own = prices.filter(strategy=name)
    usual, hardest = own.row(0, named=True), own.sort("threshold_fee").row(0, named=True)
    fee = units.money(usual["ai_fee"], ",.2f")
    words = f"With {name}, the AI {_worth(usual, units)}. The fee used here is {fee}."
    days = interval(usual["comparator"])
    if days and interval(name) != days:
        words += " The two have different intervals between visits, whose effect is in that price."
    if usual["threshold_fee"] > max(hardest["threshold_fee"], 0):
        words += f" It {_worth(hardest, units)}."
    return [words]


def _worth(row: dict[str, Any], units: Units) -> str:
    fee, low, high = (
        None if row[part] is None else units.money(row[part], ",.2f")
        for part in ("threshold_fee", "low", "high")
    )
    interval = f"95% interval: {low} to {high}" if low else "the run is too small for an interval"
    against = f"against {row['comparator']}"
    if row["threshold_fee"] < 0:
        verb = "would" if high is not None and row["high"] < 0 else "may"
        free = f"{verb} not pay {against} even if free"
        return f"{free}: it breaks even at {fee} a visit ({interval})"
    return f"is worth up to {fee} a visit {against} ({interval})"


def for_whom(subgroups: pl.DataFrame, values: pl.DataFrame, units: Units) -> list[str]:
    """Whether it pays to choose by subgroup, and if so how."""
    if values.is_empty() or values["standard_error"].has_nulls():
        return []
    # The best of several factors is named, so each must pass a stricter test (Bonferroni's).
    stricter = ndtri(0.025 / len(values)) / ndtri(0.025)
    gain = pl.col("value")
    clear = values.filter(gain > stricter * (gain - pl.col("low"))).sort(gain, descending=True)
    if clear.is_empty():
        factors = ", ".join(values["factor"])
        return [f"Choosing by subgroup ({factors}) shows no clear gain over one strategy for all."]
    factor, value, low, high, _ = clear.row(0)
    chosen = subgroups.filter(factor=factor, best=True)
    plans = [
        f"{own['strategy'][0]}{every(own['routine_interval_days'][0])} for "
        f"{listed(own['subgroup'].to_list())}"
        for own in chosen.partition_by("strategy")
    ]
    close = subgroups.filter(factor=factor, may_be_best=True, best=False)["subgroup"]
    doubt = ""
    if len(close):
        doubt = f" For {listed(close.unique(maintain_order=True).to_list())}, that may be chance."
    amount = f"{units.money(value)} a patient ({units.money(low)} to {units.money(high)})"
    return [
        f"In the base case, choosing by {factor} gains {amount} over one strategy for all: "
        f"{'; '.join(plans)}.{doubt}"
    ]


def every(days: int | None) -> str:
    return "" if days is None else f" (every {days:,} days)"


def budget(yearly: pl.DataFrame, name: str, scenario: Scenario, units: Units) -> str:
    """What a strategy does to spending in the first years, and in all if that is the opposite."""
    every_year = yearly.filter(strategy=name)
    first, whole = (years["impact"].sum() for years in (every_year[:BUDGET_YEARS], every_year))
    verb, amount, doubt = _spending(every_year[:BUDGET_YEARS], units)
    words = f"For {clinic(scenario)}, {name} {verb} spending by {amount}, in the base case.{doubt}"
    if float(first) * float(whole) < 0:
        verb, amount, doubt = _spending(every_year, units)
        words += f" Later years reverse that: it {verb} spending by {amount}.{doubt}"
    return words


def _spending(years: pl.DataFrame, units: Units) -> tuple[str, str, str]:
    """The direction of these years' impact, its amount, and any doubt about it."""
    total, errors = float(years["impact"].sum()), years["standard_error"]
    span = f"{len(years)} years" if len(years) > 1 else "a year"
    # However the years are correlated, their sum's error is at most the sum of their errors.
    unsure = errors.has_nulls() or abs(total) < Z_95 * float(errors.sum())
    doubt = " That may be chance." * bool(total and unsure)
    return "lowers" if total < 0 else "raises", f"{units.money(abs(total))} over {span}", doubt


def clinic(scenario: Scenario) -> str:
    """Whose budget it is."""
    people, years = scenario.economics.budget_population, scenario.cohort.years_established
    return f"{'an established' if years else 'a new'} clinic of {people:,} patients"
