"""Costs, effects and decisions worded for people."""

from dataclasses import dataclass

import polars as pl

from ..reporting import View, listed, number, style_for, with_interval
from ..valuation import FIXED_ITEMS, ITEMS
from .frontier import FRONTIER

ITEM_LABELS = {
    "ai": "AI fee",
    "ai_setup": "AI set-up",
    "ai_licence": "AI licence",
    "follow_up": "Follow-up",
}


@dataclass(frozen=True)
class Units:
    """How to word money and effects. The defaults suit another model's draws, which have none."""

    currency: str = ""
    effect: str = "unit of effect"
    effects: str = "Effect"
    money_style: str = ",.0f"
    effect_style: str = ",.4f"

    def money(self, value: float, style: str = "") -> str:
        digits = number(abs(value), style or self.money_style)
        return f"{'-' if value < 0 and digits.strip('0.') else ''}{self._sign}{digits}"

    @property
    def _sign(self) -> str:
        """A code such as GBP stands apart from the digits."""
        return self.currency + " " * self.currency[-1:].isalpha()

    def rate(self, value: float) -> str:
        return f"{self._sign}{number(value, style_for([value], 2))} per {self.effect}"

    def heading(self, words: str) -> str:
        return f"{words}, {self.currency}" if self.currency else words


def item_label(item: str) -> str:
    return ITEM_LABELS.get(item, item.replace("_", " ").capitalize())


def items_shown(breakdown: pl.DataFrame) -> list[str]:
    """The items of cost, without a set-up or licence that no strategy pays."""
    paid = set(breakdown.filter(pl.col("cost") > 0)["item"])
    return [item for item in ITEMS if item in paid or item not in FIXED_ITEMS]


def with_net_benefit(cea: pl.DataFrame, wtp: float) -> pl.DataFrame:
    return cea.with_columns(wtp=wtp, net_benefit=wtp * pl.col("effect") - pl.col("cost"))


def ranked(cea: pl.DataFrame) -> list[str]:
    """Strategies by falling net benefit."""
    return cea.sort("net_benefit", "strategy", descending=[True, False])["strategy"].to_list()


def tied(cea: pl.DataFrame) -> list[str]:
    """The strategies that share the highest net benefit, but for rounding."""
    best = cea.filter(strategy=ranked(cea)[0]).row(0, named=True)
    level = (pl.col("net_benefit") - best["net_benefit"]).abs() <= 1e-12 * abs(best["cost"])
    return sorted(cea.filter(level)["strategy"])


def verdict(cea: pl.DataFrame, units: Units) -> str:
    """Return a sentence that names the strategy with the highest net benefit, and says why."""
    row = cea.filter(strategy=ranked(cea)[0]).row(0, named=True)
    name, cost = row["strategy"], units.money(row["cost"])
    if len(cea) == 1:
        return f"{name} costs {cost}. There is no other strategy to compare it with."
    if len(level := tied(cea)) > 1:
        return f"At {units.rate(row['wtp'])}, {listed(level)} tie for the highest net benefit."
    lead = f"At {units.rate(row['wtp'])}, {name} has the highest net benefit"
    if row["icer"] is not None:
        return f"{lead}. Its ICER against {row['comparator']} is {units.rate(row['icer'])}."
    if len(cea.filter(status=FRONTIER)) == 1:
        return f"{lead}. It dominates: no other strategy costs less or is more effective."
    dearer = cea.sort("icer", "strategy", nulls_last=True).row(0, named=True)
    return f"{lead}. It costs least, and {dearer['strategy']} costs {units.rate(dearer['icer'])}."


def cea_view(title: str, cea: pl.DataFrame, units: Units) -> View:
    rows = [
        {
            "Strategy": row["strategy"],
            units.heading("Cost"): number(row["cost"], units.money_style),
            units.effects: number(row["effect"], units.effect_style),
            "Status": row["status"],
            "ICER": "" if row["icer"] is None else number(row["icer"], style_for([row["icer"]], 3)),
            units.heading("Net benefit"): number(row["net_benefit"], units.money_style),
        }
        for row in cea.sort("cost", "effect").iter_rows(named=True)
    ]
    caption = (
        "Each ICER is against the next cheaper strategy on the frontier. "
        f"Net benefit is at {units.rate(cea['wtp'][0])}."
    )
    return View(title, pl.DataFrame(rows), caption)


def increments_view(title: str, increments: pl.DataFrame, units: Units, caption: str) -> View:
    """`increments` has a row for each strategy and measure, with `value`, `low` and `high`."""
    columns = {
        "cost": (units.heading("Cost"), units.money_style),
        "effect": (units.effects, units.effect_style),
        "net_benefit": (units.heading("Net benefit"), units.money_style),
    }
    rows: dict[str, dict[str, str]] = {}
    for name, measure, *ends in increments["strategy", "measure", "value", "low", "high"].rows():
        heading, style = columns[measure]
        rows.setdefault(name, {"Strategy": name})[heading] = with_interval(ends, "+z" + style)
    return View(title, pl.DataFrame(list(rows.values())), caption)
