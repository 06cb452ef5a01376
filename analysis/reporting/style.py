"""One look for every figure."""

from collections.abc import Sequence
from itertools import cycle

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...cohorts.printable import printable
from ...policies.specs import kind_of

# Paul Tol's muted palette. Built-in policies use Okabe and Ito's. Both suit colour-blind readers.
OTHER_COLOURS = ("#332288", "#88CCEE", "#882255", "#999933", "#44AA99", "#AA4499", "#117733")
MARKERS = "osD^vP<X>"
INK, FAINT = "#222222", "#DDDDDD"


def colours(names: Sequence[str]) -> dict[str, str]:
    """A colour for each name. The first policy of a built-in kind has that kind's colour."""
    chosen: dict[str, str] = {}
    spare = cycle(OTHER_COLOURS)
    for name in names:
        own = kind_of(name).colour
        chosen[name] = own if own and own not in chosen.values() else next(spare)
    return chosen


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
    columns = max(1, 80 // (max(map(len, labels), default=0) + 6))
    figure.legend(
        handles, labels, loc="outside lower center", ncols=columns, frameon=False, title=title
    )
    figure.set_figheight(figure.get_figheight() + 0.22 * max(len(labels) // columns - 2, 0))
