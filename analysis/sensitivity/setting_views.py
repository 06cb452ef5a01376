"""The tables that people read of a sweep over settings."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from ..costing import Units
from ..reporting import View, listed, number, with_interval
from .decision import telling_points
from .points import span
from .setting_sweep import OUTCOMES

FEWEST_SETTINGS, MOST_POINTS = 8, 45  # in the leading table
MONTE_CARLO = "In brackets: 95% Monte Carlo intervals."
COUNTED = (
    "Melanomas are those that a pathologist reports, however late they come to light, and deaths "
    "are those expected in a lifetime. A time horizon, if one is set, ends all the counts."
)


def count_style(outcome: str) -> str:
    """Return the number format of one of the `OUTCOMES`."""
    return ",.0f" if outcome.startswith(("benign", "visits")) else ",.1f"


def tornado_views(tornado: pl.DataFrame, gain: str, units: Units) -> list[View]:
    """Return the settings that matter most and, for the report alone, all the others."""
    rows = pl.DataFrame(
        {
            "Setting": row["setting"],
            "Range": span(row["low"], row["high"]),
            "At the low end": _interval(row, "at_low"),
            "At the high end": _interval(row, "at_high"),
            "Changes the best strategy?": _verdict(row),
        }
        for row in tornado.to_dicts()
    )
    first = max(FEWEST_SETTINGS, int((tornado["changes_best"] & tornado["beyond_error"]).sum()))
    caption = f"The net benefit of {gain}, for each patient. {MONTE_CARLO}"
    if len(rows) <= first:
        return [
            View(units.heading("How each setting bears on the choice"), rows, caption, lead=True)
        ]
    rest = f"The other {len(rows) - first:,} settings"
    cut = f"{caption} {rest} matter less, and are in the report and in tornado.csv."
    return [
        View(
            units.heading("The settings that bear most on the choice"), rows[:first], cut, lead=True
        ),
        View(units.heading(rest), rows[first:], caption, detail=True),
    ]


def _interval(row: dict[str, Any], column: str) -> str:
    return with_interval([row[column + end] for end in ("", "_low", "_high")])


def _verdict(row: dict[str, Any]) -> str:
    if row["beyond_error"]:
        return f"yes, to {row['rival']}" if row["changes_best"] else "no"
    return f"perhaps, to {row['rival']}" if row["changes_best"] else "too close to call"


def point_views(
    rows: pl.DataFrame, keys: Sequence[str], strategy: str, gain: str, units: Units
) -> list[View]:
    """Return the net benefit, and then the outcomes, at each value of one or two settings."""
    rows, winners = rows.rename({"value": keys[0]}, strict=False), rows.filter("best")
    kept, cut = telling_points(winners["strategy"], MOST_POINTS), ""
    if len(kept) < len(winners):
        cut = (
            f" These are {len(kept)} of the {len(winners):,} points in sweep.csv, chosen first "
            "from those at which the best strategy changes."
        )
    rows = rows.filter(pl.col("point").is_in(kept.tolist()))

    def place(row: dict[str, Any]) -> dict[str, str]:
        return {key: f"{row[key]:z,.6g}" for key in keys}

    benefits = [
        place(row)
        | {"Net benefit": _interval(row, "lead")}
        | {"Best": best["strategy"] if best["lead"] else f"{best['strategy']} = {best['rival']}"}
        for row, best in zip(
            rows.filter(strategy=strategy).to_dicts(), rows.filter("best").to_dicts(), strict=True
        )
    ]
    outcomes = [
        place(row) | {"Strategy": row["strategy"]} | _counts(row) for row in rows.to_dicts()
    ]
    title = units.heading(f"Net benefit of {gain}")
    return [
        View(title, pl.DataFrame(benefits), MONTE_CARLO + cut, lead=True),
        View("Outcomes for 1,000 patients", pl.DataFrame(outcomes), COUNTED + cut, detail=True),
    ]


def _counts(row: dict[str, Any]) -> dict[str, str]:
    return {label: number(row[name], count_style(name)) for name, label in OUTCOMES.items()}


def base_view(base: pl.DataFrame, units: Units) -> View:
    """Return each strategy's standing and outcomes before anything is varied."""
    rows = [
        {"Strategy": row["strategy"], units.heading("Behind the best"): number(row["behind_best"])}
        | _counts(row)
        for row in base.sort("behind_best", maintain_order=True).to_dicts()
    ]
    caption = f"Net benefit is for each patient, and the counts are for 1,000. {COUNTED}"
    return View("The base case", pl.DataFrame(rows), caption, detail=True)


def outcome_views(rows: pl.DataFrame, base: pl.DataFrame, order: pl.Series) -> list[View]:
    """Return how far each setting moves the outcomes of the base case's two best strategies."""
    leaders = base.filter("best")["strategy", "rival"].row(0)
    swept = rows.filter(pl.col("strategy").is_in(leaders))
    moves = pl.any_horizontal(pl.col(*OUTCOMES).n_unique().over("setting", "strategy") > 1)
    swept = swept.filter(moves.any().over("setting")).sort(
        pl.col("setting").cast(pl.Enum(order)), maintain_order=True
    )
    table = []
    for (setting, strategy), own in swept.group_by("setting", "strategy", maintain_order=True):
        low, high = (_counts(own.row(end, named=True)) for end in (0, -1))
        ends = {name: " to ".join(dict.fromkeys([low[name], high[name]])) for name in low}
        table.append({"Setting": setting, "Strategy": strategy} | ends)
    caption = (
        f"From the low end of each range to the high end, under {listed(leaders)}. Settings that "
        "move none of these are left out. sweep.csv has every strategy."
    )
    title = "Outcomes for 1,000 patients"
    return [View(title, pl.DataFrame(table), caption, detail=True)] if table else []


def sobol_view(sobol: pl.DataFrame, gain: str) -> View:
    """Return the Sobol indices, largest first."""
    rows = [
        {
            "Setting": row["setting"],
            "First order": "{first_order:z.2f} ± {first_order_margin:.2f}".format(**row),
            "Total": "{total:z.2f} ± {total_margin:.2f}".format(**row),
        }
        for row in sobol.to_dicts()
    ]
    caption = "Shares of variance, with 95% bootstrap margins. More --samples narrow them."
    title = f"Sobol indices for the net benefit of {gain}"
    return View(title, pl.DataFrame(rows), caption, lead=True)
