"""The cost-effectiveness plane, acceptability, the value of information, and where money goes."""

from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from ...cohorts.scenario import Z_95
from ..costing import FRONTIER, Appraisal, Units, contrast, item_label
from ..reporting import INK, MARKERS, colours, legend_below, literal, new_figure
from ..uncertainty import Draws

if TYPE_CHECKING:
    from ..uncertainty import DrawsAnalysis

DRAWS_SHOWN = 1000
BARS_SHOWN = 8
FEWEST_DRAWS_FOR_BARS = 500  # with fewer, the 95% margin of a small EVPPI falls short
GREY = "#777777"
BARS = "Bars are 95% Monte Carlo intervals"
ITEM_COLOURS = ("#4477AA", "#66CCEE", "#228833", "#CCBB44", "#EE6677", "#BBBBBB", "#AA3377")


def plane(
    cea: pl.DataFrame,
    draws: Draws | None,
    units: Units,
    simulated: bool,
    intervals: pl.DataFrame | None = None,
) -> Figure:
    figure, (axes,) = new_figure("Cost-effectiveness plane", simulated=simulated, height=5)
    first = cea["strategy"][0]
    cea = cea.with_columns(pl.col("cost", "effect") - pl.col("cost", "effect").first())
    on_frontier = cea.filter(status=FRONTIER).sort("cost")
    if len(on_frontier) > 1:
        axes.plot(on_frontier["effect"], on_frontier["cost"], color=INK, lw=1.2, label="frontier")
    for row, (name, colour) in enumerate(colours(list(cea["strategy"])).items()):
        if draws is not None and row:
            shown = np.unique(np.linspace(0, len(draws) - 1, DRAWS_SHOWN, dtype=int))
            effect, cost = (v[row, shown] - v[0, shown] for v in (draws.effect, draws.cost))
            axes.plot(effect, cost, ".", color=colour, ms=5, alpha=0.4, mew=0, zorder=1)
        x, y, marker = cea["effect"][row], cea["cost"][row], MARKERS[row % len(MARKERS)]
        if intervals is not None and row:
            up, along = intervals.filter(strategy=name)["low", "high"].to_numpy()[:2]
            axes.plot(along, [y, y], [x, x], up, color=colour, lw=1)
        axes.plot(x, y, marker, color=colour, mec="white", ms=10, label=literal(name), zorder=3)
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    across, wtp = np.array(axes.get_xlim()), cea["wtp"][0]
    axes.plot(across, wtp * across, "--", color=GREY, lw=1, label=literal(units.rate(wtp)))
    _label(axes.xaxis, f"{units.effects} gained over {first}")
    _label(axes.yaxis, units.heading("Extra cost"))
    _explain_bars(axes, intervals is not None and intervals["low"].count() > 0)
    legend_below(figure)
    return figure


def acceptability(analysis: "DrawsAnalysis") -> Figure:
    title = "Acceptability curves and frontier"
    figure, (axes,) = new_figure(title, simulated=analysis.simulated, height=5)
    table = analysis.acceptability
    for row, (name, colour) in enumerate(colours(analysis.draws.strategies).items()):
        own = table.filter(strategy=name)
        wtp, share, marker = own["wtp"], own["probability_best"], MARKERS[row % len(MARKERS)]
        axes.plot(wtp, share, color=colour, marker=marker, markevery=10, label=literal(name))
        optimal = np.where(own["optimal"], share, np.nan)
        axes.plot(wtp, optimal, color=colour, lw=8, alpha=0.3, solid_capstyle="butt")
    axes.plot([], [], color=GREY, lw=8, alpha=0.3, label="highest mean net benefit")
    axes.axvline(analysis.wtp[0], color=GREY, ls="--", lw=1)
    axes.set(ylabel="Probability of being best", ylim=(-0.03, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    _label(axes.xaxis, _wtp_label(analysis.units))
    legend_below(figure)
    return figure


def information(analysis: "DrawsAnalysis") -> Figure:
    units, wtp = analysis.units, analysis.wtp[0]
    partial = analysis.evppi.filter(wtp=wtp).head(BARS_SHOWN)
    figure, (whole, *others) = new_figure(
        "Value of perfect information, per person",
        simulated=analysis.simulated,
        panels=2 if len(partial) else 1,
    )
    whole.plot(analysis.acceptability["wtp"], analysis.acceptability["evpi"], color=INK)
    whole.axvline(wtp, color=GREY, ls="--", lw=1)
    whole.set_ylim(bottom=0)
    _label(whole.xaxis, _wtp_label(units))
    whole.tick_params(labelsize=8)
    _label(whole.yaxis, units.heading("EVPI"))
    for bars in others:
        enough = len(analysis.draws) >= FEWEST_DRAWS_FOR_BARS
        errors = Z_95 * partial["standard_error"] if enough else None
        bars.barh(range(len(partial)), partial["evppi"], xerr=errors, color="#88CCEE", ecolor=INK)
        _name_rows(bars, [name.removeprefix("economics.") for name in partial["parameters"]])
        bars.set_xlim(left=0)
        _label(bars.xaxis, f"EVPPI at {units.rate(wtp)}")
    return figure


def costs(breakdown: pl.DataFrame, units: Units) -> Figure:
    wide = breakdown.pivot("item", index="strategy", values="cost")
    height = 2 + 0.6 * len(wide)
    figure, (axes,) = new_figure("Where the money goes", simulated=True, height=height)
    left = np.zeros(len(wide))
    for item, colour in zip(wide.columns[1:], ITEM_COLOURS, strict=True):
        label = item_label(item)
        axes.barh(range(len(wide)), wide[item], 0.6, left, color=colour, ec="white", label=label)
        left = left + wide[item].to_numpy()
    _name_rows(axes, wide["strategy"].to_list())
    axes.set_xlim(0, 1.03 * left.max() or 1)
    _label(axes.xaxis, units.heading("Discounted cost for each patient"))
    legend_below(figure)
    return figure


def budget(yearly: pl.DataFrame, people: int, units: Units) -> Figure:
    figure, (axes,) = new_figure(f"Budget impact for {people:,} people", simulated=True, height=5)
    names = yearly["strategy"].unique(maintain_order=True).to_list()
    for row, (name, colour) in enumerate(colours(names).items()):
        own, marker = yearly.filter(strategy=name), MARKERS[row % len(MARKERS)]
        year, impact, low, high = own["year", "impact", "low", "high"].to_numpy().T
        axes.plot(year, impact, color=colour, marker=marker, label=literal(name))
        axes.plot([year, year], [low, high], color=colour)
    axes.set_xlabel("Year")
    _explain_bars(axes, yearly["low"].count() > 0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    _label(axes.yaxis, units.heading("Extra spending, undiscounted"))
    legend_below(figure)
    return figure


def what_if(first: Appraisal, second: Appraisal, units: Units) -> Figure:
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
    _explain_bars(axes, not (first.ledger.too_small and second.ledger.too_small))
    _name_rows(axes, names)
    _label(axes.xaxis, units.heading(f"Net benefit over {reference}"))
    legend_below(figure)
    return figure


def _explain_bars(axes: Axes, drawn: bool) -> None:
    if drawn:
        axes.set_title(BARS, loc="right", color=GREY, fontsize=9)


def _wrapped(name: str) -> str:
    return literal(fill(name.replace("@", " @"), 32, max_lines=3))


def _name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), [_wrapped(name) for name in names], fontsize=9)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(False, axis="y")


def _wtp_label(units: Units) -> str:
    return units.heading(f"Willingness to pay per {units.effect}")


def _label(axis: Axis, words: str) -> None:
    axis.set_label_text(literal(words))
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(StrMethodFormatter("{x:z,.10g}"))
