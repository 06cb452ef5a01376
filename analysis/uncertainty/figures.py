"""Acceptability curves, and the value of information."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ...cohorts.scenario import Z_95
from ..costing import GREY, Units, label_axis, name_rows
from ..reporting import INK, MARKERS, colours, legend_below, literal, new_figure
from .draws import Draws

BARS_SHOWN, SIZES_NAMED = 8, 7
FEWEST_DRAWS_FOR_BARS = 500  # with fewer, the 95% margin of a small EVPPI falls short


def acceptability_figure(
    table: pl.DataFrame, chosen_wtp: float, units: Units, simulated: bool
) -> Figure:
    """Draw each strategy's chance of being best, from the table that `acceptability` gives."""
    title = "Acceptability curves and frontier"
    figure, (axes,) = new_figure(title, simulated=simulated, height=5)
    names = table["strategy"].unique(maintain_order=True).to_list()
    for row, (name, colour) in enumerate(colours(names).items()):
        own = table.filter(strategy=name)
        wtp, share, marker = own["wtp"], own["probability_best"], MARKERS[row % len(MARKERS)]
        axes.plot(wtp, share, color=colour, marker=marker, markevery=10, label=literal(name))
        optimal = np.where(own["optimal"], share, np.nan)
        axes.plot(wtp, optimal, color=colour, lw=8, alpha=0.3, solid_capstyle="butt")
    axes.plot([], [], color=GREY, lw=8, alpha=0.3, label="highest mean net benefit")
    axes.axvline(chosen_wtp, color=GREY, ls="--", lw=1)
    axes.set(ylabel="Probability of being best", ylim=(-0.03, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    label_axis(axes.xaxis, _wtp_label(units))
    legend_below(figure)
    return figure


def information_figure(
    table: pl.DataFrame, evppi: pl.DataFrame, draws: Draws, wtp: float, units: Units
) -> Figure:
    """Draw the EVPI from the acceptability `table`, beside the largest EVPPIs at `wtp`."""
    partial = evppi.filter(wtp=wtp).head(BARS_SHOWN)
    figure, (whole, *others) = new_figure(
        "Value of perfect information, per person",
        simulated=draws.simulated,
        panels=2 if len(partial) else 1,
    )
    whole.plot(table["wtp"], table["evpi"], color=INK)
    whole.axvline(wtp, color=GREY, ls="--", lw=1)
    whole.set_ylim(bottom=0)
    label_axis(whole.xaxis, _wtp_label(units))
    whole.tick_params(labelsize=8)
    label_axis(whole.yaxis, units.heading("EVPI"))
    for bars in others:
        enough = len(draws) >= FEWEST_DRAWS_FOR_BARS
        errors = Z_95 * partial["standard_error"] if enough else None
        bars.barh(range(len(partial)), partial["evppi"], xerr=errors, color="#88CCEE", ecolor=INK)
        name_rows(bars, [name.removeprefix("economics.") for name in partial["parameters"]])
        bars.set_xlim(left=0)
        label_axis(bars.xaxis, f"EVPPI at {units.rate(wtp)}")
    return figure


def _wtp_label(units: Units) -> str:
    return units.heading(f"Willingness to pay per {units.effect}")


def research_figure(table: pl.DataFrame, units: Units, simulated: bool) -> Figure:
    """Draw each study's EVSI by its size, and beside it the net benefit if studies have costs."""
    panels = {"evsi": ("standard_error", "EVSI per person")}
    if "enbs" in table.columns:
        panels["enbs"] = "enbs_standard_error", "Expected net benefit of sampling"
    title = f"Value of a study at {units.rate(table['wtp'][0])}, with 95% margins"
    figure, all_axes = new_figure(literal(title), simulated=simulated, panels=len(panels), height=5)
    studies = colours(table["study"].unique(maintain_order=True).to_list())
    for axes, (measure, (error, words)) in zip(all_axes, panels.items(), strict=True):
        for row, (name, colour) in enumerate(studies.items()):
            sizes, values, errors = table.filter(study=name)["sample_size", measure, error]
            marker = MARKERS[row % len(MARKERS)]
            axes.plot(sizes, values, color=colour, marker=marker, label=literal(name))
            ends = [values - Z_95 * errors, values + Z_95 * errors]
            axes.plot([sizes, sizes], ends, color=colour, lw=1, alpha=0.6)
        axes.axhline(0, color=GREY, lw=1)
        axes.set(xscale="log", xlabel="Size of each arm")
        axes.xaxis.set_major_formatter("{x:,.10g}")
        tried = table["sample_size"].unique().sort()
        axes.set_xticks(tried.gather_every(1 + len(tried) // SIZES_NAMED))
        axes.minorticks_off()
        label_axis(axes.yaxis, units.heading(words))
    legend_below(figure)
    return figure
