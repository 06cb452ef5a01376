"""The explorer's figures. They must stay legible at the width of a phone."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from ...cohorts.scenario import DAYS_PER_YEAR
from ..reporting import INK, literal, new_figure

SIDES: tuple[dict[str, Any], ...] = (  # the second still shows on top of the first
    {"color": "#0072B2", "marker": "o", "ms": 13},
    {"color": "#D55E00", "marker": "D", "ms": 7},
)
ACTIONS: dict[str, dict[str, Any]] = {
    "dismiss": {"color": "#999999", "marker": ".", "ms": 5},
    "monitor": {"color": "#56B4E9", "marker": "s", "ms": 6},
    "treat": {"color": "#009E73", "marker": "^", "ms": 7},
    "excise": {"color": "#E69F00", "marker": "X", "ms": 10},
}
ROOM = 2  # the view reaches this many times the furthest point
MOST_LESIONS, NAME_LENGTH = 15, 16
WIDTH = 5  # inches


def _set_margins(figure: Figure, height: float, *, left: float, bottom: float) -> None:
    """Margins in inches. A layout engine would draw everything twice, at every keystroke."""
    figure.set_layout_engine(None)
    figure.set_size_inches(WIDTH, height)
    edges = {"left": left / WIDTH, "right": 0.96, "bottom": bottom / height}
    figure.subplots_adjust(**edges, top=1 - 0.42 / height)


def on_the_curve(
    label: str, curve: pl.DataFrame, totals: Mapping[str, dict[str, Any]], simulated: bool
) -> Figure:
    """A point for each table, from its `totals`, on a curve with this label."""
    figure, (axes,) = new_figure("Benefit against harm", simulated=simulated)
    _set_margins(figure, 3.5, left=0.75, bottom=0.55)
    axes.plot(curve["benign_excised"], curve["melanomas_caught"], color="#999999", label=label)
    for (name, own), style in zip(totals.items(), cycle(SIDES)):
        point = own["benign_excised"], own["melanomas_caught"]
        axes.plot(*point, ls="", markeredgecolor="white", label=literal(name), **style)
    furthest = max(own["benign_excised"] for own in totals.values())
    right = min(ROOM * furthest, axes.get_xlim()[1]) or axes.get_xlim()[1]
    axes.set(
        xlabel="Benign lesions excised", ylabel="Melanomas caught", xlim=(-0.02 * right, right)
    )
    axes.set_ylim(bottom=0)
    axes.locator_params(nbins=5)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    axes.legend(frameon=False, loc="lower right", fontsize=9)
    return figure


def lesions_over_visits(history: pl.DataFrame, simulated: bool) -> Figure:
    """A line for each lesion, with a mark for each decision."""
    one_visit = (history["day"] == 0).all()  # time then has nothing to show, and the score has
    across = pl.col("score") if one_visit else pl.col("day") / DAYS_PER_YEAR
    rows = history.drop_nulls("lesion").with_columns(x=across)
    order = rows.select("lesion").unique(maintain_order=True)  # those that matter come first
    cut = f": {MOST_LESIONS} of {len(order)}" if len(order) > MOST_LESIONS else ""
    order = order.head(MOST_LESIONS)
    rows = rows.join(
        order.sort(pl.col("lesion").str.len_chars(), "lesion").with_row_index("at"), "lesion"
    )
    title = "Lesions at the visit" if one_visit else "Lesions over visits"
    figure, (axes,) = new_figure(title + cut, simulated=simulated)
    longest = min(max(map(len, order["lesion"]), default=1), NAME_LENGTH)
    _set_margins(figure, 2 + 0.2 * len(order), left=0.45 + 0.075 * longest, bottom=1.05)
    ill = rows.filter(pl.col("truth").str.contains("melanoma")).group_by("at")
    spans = ill.agg(start=pl.col("x").min().clip(0), end=pl.col("x").max())
    for number, (at, *ends) in enumerate(spans.rows()):
        label = "" if number else "melanoma"
        axes.plot(
            ends, [at, at], color="#CC79A7", alpha=0.45, lw=12, solid_capstyle="round", label=label
        )
        axes.plot(ends[0], at, "o", color="#EBC9DC", ms=15)  # a span of no length draws nothing
    for action, style in ACTIONS.items():
        if len(own := rows.filter(action=action)):
            axes.plot(own["x"], own["at"], ls="", label=action, **style)
    if len(own := rows.filter(event="found by the patient")):
        axes.plot(own["x"], own["at"], "*", color=INK, ms=10, label="found by the patient")
    names = rows.unique("at").sort("at")["lesion"]
    axes.set_yticks(range(len(names)), [literal(name[-NAME_LENGTH:]) for name in names], size=8)
    across_label = "Score" if one_visit else "Years since the first visit"
    axes.set(xlabel=across_label, ylabel="Lesion", ylim=(len(names) - 0.3, -0.7))
    if len(rows):
        figure.legend(loc="lower center", ncols=3, handletextpad=1.2, frameon=False, fontsize=9)
    return figure
