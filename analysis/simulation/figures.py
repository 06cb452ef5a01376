"""Figures of a simulation: stage at detection, and curves over time."""

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ..reporting import colours, legend_below, literal, new_figure

LINES = ("-", "--", "-.", ":")


def stage_figure(stages: pl.DataFrame) -> Figure:
    table = stages.pivot("stage", index="policy", values="share").fill_null(0).fill_nan(0)
    title = "Stage of melanomas when they are found"
    figure, (axes,) = new_figure(title, simulated=True, height=1.9 + 0.45 * len(table))
    rows, left = range(len(table)), np.zeros(len(table))
    shades = colormaps["cividis_r"](np.linspace(0, 1, table.width - 1))
    for stage, shade in zip(table.columns[1:], shades, strict=True):
        axes.barh(rows, table[stage], left=left, color=shade, edgecolor="white", label=stage)
        left += table[stage].to_numpy()
    axes.set_yticks(rows, [literal(name) for name in table["policy"]])
    axes.set(xlim=(0, 1), xlabel="Share of all the melanomas ever found")
    axes.invert_yaxis()
    axes.grid(False)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    legend_below(figure)
    return figure


def curves_figure(title: str, curves: pl.DataFrame, labels: dict[str, str]) -> Figure:
    """`labels` names the columns across and up."""
    (across, across_label), (up, up_label) = labels.items()
    figure, (axes,) = new_figure(title, simulated=True)
    names = curves["policy"].unique(maintain_order=True).to_list()
    for position, (name, colour) in enumerate(colours(names).items()):
        rows, line = curves.filter(policy=name), LINES[position % len(LINES)]
        axes.plot(rows[across], rows[up], line, color=colour, label=literal(name))
    axes.set(xlabel=across_label, ylabel=up_label)
    axes.set_xlim(left=0)
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    legend_below(figure)
    return figure
