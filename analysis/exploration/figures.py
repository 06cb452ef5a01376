"""The explorer's figures. They must stay legible at the width of a phone."""

from collections.abc import Mapping
from itertools import cycle

import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from ...cohorts.scenario import DAYS_PER_YEAR
from ..reporting import INK, literal, new_figure
from .consequences import Outlook

SIDES = (("#0072B2", "o", 13), ("#D55E00", "D", 7))  # the second still shows on top of the first
ACTIONS = {
    "dismiss": ("#999999", ".", 5),
    "monitor": ("#56B4E9", "s", 6),
    "treat": ("#009E73", "^", 7),
    "excise": ("#E69F00", "X", 10),
}
ROOM = 2  # the view reaches this many times the furthest point
MOST_LESIONS, NAME_LENGTH = 15, 16
WIDTH = 5  # inches


def _frame(figure: Figure, height: float, *, left: float, bottom: float) -> None:
    """Margins in inches. A layout engine would draw everything twice, at every keystroke."""
    figure.set_layout_engine(None)
    figure.set_size_inches(WIDTH, height)
    edges = {"left": left / WIDTH, "right": 0.96, "bottom": bottom / height}
    figure.subplots_adjust(**edges, top=1 - 0.42 / height)


def on_the_curve(
    label: str, curve: pl.DataFrame, outlooks: Mapping[str, Outlook], simulated: bool
) -> Figure:
    figure, (axes,) = new_figure("Benefit against harm", simulated=simulated)
    _frame(figure, 3.5, left=0.75, bottom=0.55)
    axes.plot(curve["benign_excised"], curve["melanomas_caught"], color="#999999", label=label)
    for (name, outlook), (colour, marker, size) in zip(outlooks.items(), cycle(SIDES)):
        point = outlook.totals["benign_excised"], outlook.totals["melanomas_caught"]
        axes.plot(
            *point, marker, color=colour, markeredgecolor="white", ms=size, label=literal(name)
        )
    furthest = max(outlook.totals["benign_excised"] for outlook in outlooks.values())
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
    _frame(figure, 2 + 0.2 * len(order), left=0.45 + 0.075 * longest, bottom=1.05)
    ill = rows.filter(pl.col("truth").str.contains("melanoma")).group_by("at")
    spans = ill.agg(start=pl.col("x").min().clip(0), end=pl.col("x").max())
    for number, (at, *ends) in enumerate(spans.rows()):
        label = "" if number else "melanoma"
        axes.plot(
            ends, [at, at], color="#CC79A7", alpha=0.45, lw=12, solid_capstyle="round", label=label
        )
        axes.plot(ends[0], at, "o", color="#EBC9DC", ms=15)  # a span of no length draws nothing
    for action, (colour, marker, size) in ACTIONS.items():
        if len(own := rows.filter(action=action)):
            axes.plot(own["x"], own["at"], marker, color=colour, ms=size, label=action)
    if len(own := rows.filter(event="found by the patient")):
        axes.plot(own["x"], own["at"], "*", color=INK, ms=10, label="found by the patient")
    names = rows.unique("at").sort("at")["lesion"]
    axes.set_yticks(range(len(names)), [literal(name[-NAME_LENGTH:]) for name in names], size=8)
    across_label = "Score" if one_visit else "Years since the first visit"
    axes.set(xlabel=across_label, ylabel="Lesion", ylim=(len(names) - 0.3, -0.7))
    if len(rows):
        figure.legend(loc="lower center", ncols=3, handletextpad=1.2, frameon=False, fontsize=9)
    return figure
