"""Benefit against harm, with a point for each policy."""

import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from ..reporting import MARKERS, colours, legend_below, literal, new_figure
from .decision import Decision

ROOM = 1.8  # the view reaches this many times the furthest policy


def trade_off(
    decision: Decision, labels: dict[str, str], curve: pl.DataFrame | None, simulated: bool
) -> Figure:
    """`labels` names the measures across and up. `curve` has them for each cut-off."""
    (across, across_label), (up, up_label) = labels.items()
    figure, (axes,) = new_figure(f"{up_label} against {across_label.lower()}", simulated=simulated)
    axes.set_title(decision.scope, loc="left", fontsize=10)
    furthest = 0.0
    if curve is not None:
        swept = curve.filter(pl.col("policy").is_null())
        axes.plot(swept[across], swept[up], color="#999999", label="one cut-off on the score")
    for position, (policy, colour) in enumerate(
        colours(list(decision.ranking.comparison.groups)).items()
    ):
        # An end that is withheld is NaN, and draws nothing.
        (x, *across_ends), (y, *up_ends) = (decision.total(policy, name) for name in labels)
        axes.plot(across_ends, [y, y], [x, x], up_ends, c=colour, linewidth=1)
        marker = MARKERS[position % len(MARKERS)]
        axes.plot(x, y, marker, color=colour, markeredgecolor="white", ms=9, label=literal(policy))
        furthest = max(furthest, x)
    right = min(ROOM * furthest, axes.get_xlim()[1]) or axes.get_xlim()[1]
    axes.set(xlabel=across_label, ylabel=up_label, xlim=(-0.02 * right, right))
    axes.set_ylim(bottom=-0.02 * axes.get_ylim()[1])
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    legend_below(figure, "Bars are 95% intervals")
    return figure
