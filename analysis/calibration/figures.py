"""Figures of a calibration: the fit against its targets, and each prior against its posterior."""

from math import ceil
from textwrap import fill

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import (
    LogLocator,
    MaxNLocator,
    NullFormatter,
    PercentFormatter,
    StrMethodFormatter,
)
from scipy.special import ndtri

from ..reporting import INK, legend_below, literal, new_figure
from ..simulation import SHARES, WORDS
from .priors import Prior

COLUMNS = 3
MODEL, PRIOR, MISSED = "#0072B2", "#BBBBBB", "#D55E00"
LOG_FROM = 12  # a prior whose ends differ by this factor is drawn on a log scale


def fit_figure(fit: pl.DataFrame) -> Figure:
    """Draw a panel for each figure, with its predictive interval and what was observed."""
    figure, panels = _grid("The model against each observed figure", len(fit), 0.95)
    for axes, row in zip(panels, fit.iter_rows(named=True), strict=True):
        colour = INK if row["within"] else MISSED
        ends = [np.nan if end is None else end for end in (row["low"], row["high"])]
        axes.plot(
            ends,
            [0, 0],
            color=MODEL,
            linewidth=7,
            alpha=0.45,
            solid_capstyle="butt",
            label="95% of simulated clinics",
        )
        axes.plot(np.array(row["observed"], float), 0, "D", color=colour, label="Observed")
        if row["observed"] is None:
            stated = (
                row["observed_low"] or 0,
                row["observed_high"] or max(ends[1], row["observed_low"] or 0),
            )
            axes.plot(stated, [0, 0], "|-", color=colour)
        cohort = f"{literal(row['cohort'])}{', held out' * (row['use'] == 'check')}\n"
        title = cohort * (fit["cohort"].n_unique() > 1) + WORDS[row["figure"]]
        axes.set_title(title, fontsize=9, loc="left")
        axes.set_xlim(left=min(axes.get_xlim()[0], 0))  # so that an interval's width shows
        axes.xaxis.set_major_locator(MaxNLocator(4))
        if row["figure"] in SHARES:
            axes.xaxis.set_major_formatter(PercentFormatter(1))
    legend_below(figure)
    return figure


def settings_figure(prior: Prior, posterior: pl.DataFrame) -> Figure:
    """Draw a panel for each setting, with its prior and its posterior."""
    figure, panels = _grid("Each setting before and after calibration", len(prior), 1.25)
    even = ndtri((np.arange(len(posterior)) + 0.5) / len(posterior))
    for axes, unknown, after in zip(panels, prior.unknowns, posterior, strict=True):
        before, draws = unknown.values(even), after.to_numpy()
        low, high = np.quantile(np.append(before, draws), [0.005, 0.995])
        if unknown.prior.distribution != "beta" and low > 0 and high / low > LOG_FROM:
            bins = np.geomspace(low, high, 26)
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if high / low < 100 else (1,)))
            axes.xaxis.set(
                major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter()
            )
        else:
            bins = np.linspace(low, max(high, low + 1e-9), 26)
        axes.hist(before, bins.tolist(), color=PRIOR, label="Before (prior)")
        axes.hist(draws, bins.tolist(), color=MODEL, alpha=0.6, label="After (posterior)")
        axes.set_title(fill(literal(after.name), 40), fontsize=9, loc="left")
    legend_below(figure)
    return figure


def _grid(title: str, count: int, row_height: float) -> tuple[Figure, list[Axes]]:
    rows = ceil(count / COLUMNS)
    figure, panels = new_figure(
        title, simulated=True, panels=COLUMNS, rows=rows, height=0.9 + rows * row_height
    )
    for axes in panels:
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
        axes.tick_params(labelsize=8)
    for axes in panels[count:]:
        axes.set_visible(False)
    return figure, panels[:count]
