"""One look for every figure."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from ...cohorts.printable import printable
from ...policies.specs import kind_of

# Built-in policies use Okabe and Ito's palette. These are from Paul Tol's, without the palest,
# in which a thin line or a single draw would not show.
OTHER_COLOURS = (
    *("#332288", "#88CCEE", "#882255", "#999933", "#44AA99", "#AA4499", "#117733", "#CC6677"),
    *("#663333", "#EE7733", "#0077BB", "#EE3377", "#CC3311", "#004488", "#997700", "#225555"),
)
MARKERS = "osD^vP<X>"
INK, FAINT = "#222222", "#DDDDDD"


def colours(names: Sequence[str]) -> dict[str, str]:
    """A colour for each name. The first policy of a built-in kind has that kind's colour.

    Every other name gets the spare colour that is least like those already in use.
    """
    chosen: dict[str, str] = {}
    for name in names:
        if (own := kind_of(name).colour) and own not in chosen.values():
            chosen[name] = own
    spare = to_rgba_array(OTHER_COLOURS)
    for name in names:
        if name not in chosen:
            recent = ["white", *list(chosen.values())[1 - len(spare) :]]
            distance = np.linalg.norm(spare[:, None] - to_rgba_array(recent), axis=2).min(axis=1)
            chosen[name] = OTHER_COLOURS[distance.argmax()]
    return {name: chosen[name] for name in names}


def cloud(count: int) -> dict[str, Any]:
    """Return `plot`'s keywords for a cloud of so many points: bold if few, and faint if many."""
    size, alpha = (float(np.interp(count, (50, 1000), ends)) for ends in ((4.5, 2.5), (0.7, 0.3)))
    return {"linestyle": "", "marker": "o", "ms": size, "alpha": alpha, "mew": 0}


def literal(text: str) -> str:
    """Users' text, kept from being read as mathematics or as a hidden legend entry."""
    return printable(text).replace("$", r"\$").replace("_", "\u200b_", text.startswith("_"))


def new_figure(
    title: str, *, simulated: bool = False, panels: int = 1, rows: int = 1, height: float = 4.4
) -> tuple[Figure, list[Axes]]:
    """Return an empty figure and its side-by-side panels. The title says "(simulated)" if so."""
    figure = Figure(figsize=(7.2 if panels == 1 else 9.6, height), layout="constrained")
    figure.suptitle(title + (" (simulated)" if simulated else ""), x=0.01, ha="left", color=INK)
    axes = list(figure.subplots(rows, panels, squeeze=False).flat)
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(color=FAINT, linewidth=0.6)
        panel.set_axisbelow(True)
    return figure, axes


def legend_below(figure: Figure, title: str | None = None) -> None:
    """The first panel's legend, where its markers cannot be taken for data."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", frameon=False, title=title)
