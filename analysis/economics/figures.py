"""Each strategy's net benefit, subgroup by subgroup."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from ..costing import GREY, Units, explain_bars, label_axis, name_rows
from ..reporting import MARKERS, colours, legend_below, literal, new_figure
from .views import subgroup_name

ROW_HEIGHT = 0.6  # of the space between two subgroups


def subgroups_figure(subgroups: pl.DataFrame, units: Units) -> Figure:
    first, *others = subgroups.partition_by("strategy")
    height = 2 + len(first) * (0.2 + 0.08 * len(others))
    figure, (axes,) = new_figure("Net benefit by subgroup", simulated=True, height=height)
    palette = colours([own["strategy"][0] for own in (first, *others)])
    for at, own in enumerate(others):
        name, marker = own["strategy"][0], MARKERS[(at + 1) % len(MARKERS)]
        rows = np.arange(len(own)) + ROW_HEIGHT * ((at + 0.5) / len(others) - 0.5)
        gain, low, high = own["incremental_net_benefit", "low", "high"].to_numpy().T
        axes.plot([low, high], [rows, rows], color=palette[name], lw=1)
        axes.plot(gain, rows, marker, color=palette[name], ms=5, label=literal(name))
    axes.axvline(0, color=GREY, lw=1)
    for row in np.flatnonzero(first["factor"].is_first_distinct())[1:]:
        axes.axhline(row - 0.5, color=GREY, lw=0.5)
    explain_bars(axes, subgroups["low"].count() > 0)
    name_rows(axes, [subgroup_name(*row) for row in first["factor", "subgroup"].rows()])
    label_axis(axes.xaxis, units.heading(f"Net benefit a patient over {first['strategy'][0]}"))
    legend_below(figure)
    return figure
