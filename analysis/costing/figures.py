"""The cost-effectiveness plane, where the money goes, budget impact, and two scenarios."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from ...cohorts.arrays import Array
from ..reporting import INK, MARKERS, cloud, colours, legend_below, literal, new_figure
from .appraisal import Appraisal, contrast
from .frontier import FRONTIER
from .wording import Units, item_label, items_shown

DRAWS_SHOWN = 1000
GREY = "#777777"
BARS = "Bars are 95% Monte Carlo intervals"
ITEM_COLOURS = {
    "visits": "#4477AA",
    "photographs": "#223355",
    "recalls": "#66CCEE",
    "ai": "#228833",
    "ai_setup": "#114419",
    "ai_licence": "#99CC99",
    "excisions": "#CCBB44",
    "treatment": "#EE6677",
    "follow_up": "#BBBBBB",
    "advanced_disease": "#AA3377",
}


def plane_figure(
    cea: pl.DataFrame,
    units: Units,
    simulated: bool,
    *,
    draws: tuple[Array, Array] | None = None,
    intervals: pl.DataFrame | None = None,
) -> Figure:
    """`draws` holds effects and then costs, each with a row per strategy and a column per draw."""
    figure, (axes,) = new_figure("Cost-effectiveness plane", simulated=simulated, height=5)
    first = cea["strategy"][0]
    cea = cea.with_columns(pl.col("cost", "effect") - pl.col("cost", "effect").first())
    on_frontier = cea.filter(status=FRONTIER).sort("cost")
    if len(on_frontier) > 1:
        axes.plot(on_frontier["effect"], on_frontier["cost"], color=INK, lw=1.2, label="frontier")
    for row, (name, colour) in enumerate(colours(list(cea["strategy"])).items()):
        if draws is not None and row:
            shown = np.unique(np.linspace(0, draws[0].shape[1] - 1, DRAWS_SHOWN, dtype=int))
            effect, cost = (v[row, shown] - v[0, shown] for v in draws)
            axes.plot(effect, cost, color=colour, zorder=1, **cloud(len(shown)))
        x, y, marker = cea["effect"][row], cea["cost"][row], MARKERS[row % len(MARKERS)]
        if intervals is not None and row:
            up, along = intervals.filter(strategy=name)["low", "high"].to_numpy()[:2]
            axes.plot(along, [y, y], [x, x], up, color=colour, lw=1)
        axes.plot(x, y, marker, color=colour, mec="white", ms=10, label=literal(name), zorder=3)
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    across, wtp = np.array(axes.get_xlim()), cea["wtp"][0]
    axes.plot(across, wtp * across, "--", color=GREY, lw=1, label=literal(units.rate(wtp)))
    label_axis(axes.xaxis, f"{units.effects} gained over {first}")
    label_axis(axes.yaxis, units.heading("Extra cost"))
    explain_bars(axes, intervals is not None and intervals["low"].count() > 0)
    legend_below(figure)
    return figure


def costs_figure(breakdown: pl.DataFrame, units: Units) -> Figure:
    wide = breakdown.pivot("item", index="strategy", values="cost")
    height = 2 + 0.6 * len(wide)
    figure, (axes,) = new_figure("Where the money goes", simulated=True, height=height)
    left = np.zeros(len(wide))
    for item in items_shown(breakdown):
        label, colour = item_label(item), ITEM_COLOURS[item]
        axes.barh(range(len(wide)), wide[item], 0.6, left, color=colour, ec="white", label=label)
        left = left + wide[item].to_numpy()
    name_rows(axes, wide["strategy"].to_list())
    axes.set_xlim(0, 1.03 * left.max() or 1)
    label_axis(axes.xaxis, units.heading("Discounted cost for each patient"))
    legend_below(figure)
    return figure


def budget_figure(yearly: pl.DataFrame, people: int, units: Units) -> Figure:
    figure, (axes,) = new_figure(f"Budget impact for {people:,} people", simulated=True, height=5)
    names = yearly["strategy"].unique(maintain_order=True).to_list()
    for row, (name, colour) in enumerate(colours(names).items()):
        own, marker = yearly.filter(strategy=name), MARKERS[row % len(MARKERS)]
        year, impact, low, high = own["year", "impact", "low", "high"].to_numpy().T
        axes.plot(year, impact, color=colour, marker=marker, label=literal(name))
        axes.plot([year, year], [low, high], color=colour)
    axes.set_xlabel("Year")
    explain_bars(axes, yearly["low"].count() > 0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    label_axis(axes.yaxis, units.heading("Extra spending, undiscounted"))
    legend_below(figure)
    return figure


def what_if_figure(first: Appraisal, second: Appraisal, units: Units) -> Figure:
    reference = next(iter(first.values))
    names = list(first.values | second.values)
    figure, (axes,) = new_figure(
        "Net benefit in two scenarios", simulated=True, height=2 + 0.6 * len(names)
    )
    palette = colours(names)
    for label, side, shift, fill_style in (
        ("first scenario", first, -0.14, "none"),
        ("what-if", second, 0.14, "full"),
    ):
        baseline = side if reference in side.values else first, reference
        for name in side.values:
            gap, *ends, _ = contrast("net_benefit", [(side, name)], [baseline])
            row = names.index(name) + shift
            axes.plot(np.array(ends, float), [row, row], color=palette[name], lw=1.2)
            axes.plot(gap, row, "o", color=palette[name], fillstyle=fill_style, ms=8)
        axes.plot([], [], "o", color=INK, fillstyle=fill_style, label=label)
    axes.axvline(0, color=GREY, lw=1)
    explain_bars(axes, not (first.ledger.too_small and second.ledger.too_small))
    name_rows(axes, names)
    label_axis(axes.xaxis, units.heading(f"Net benefit over {reference}"))
    legend_below(figure)
    return figure


def explain_bars(axes: Axes, drawn: bool) -> None:
    if drawn:
        axes.set_title(BARS, loc="right", color=GREY, fontsize=9)


def name_rows(axes: Axes, names: list[str]) -> None:
    labels = [literal(name) for name in names]
    axes.set_yticks(range(len(names)), labels, fontsize=9)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(False, axis="y")


def label_axis(axis: Axis, words: str) -> None:
    axis.set_label_text(literal(words))
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(StrMethodFormatter("{x:z,.10g}"))
