"""One look for every figure."""

from collections.abc import Sequence
from itertools import cycle

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...cohorts.printable import printable

# Okabe and Ito's palette and Paul Tol's muted one, both safe for colour-blind readers.
POLICY_COLOURS = {
    "naive": "#E69F00",
    "threshold": "#0072B2",
    "expected-reward": "#009E73",
    "dqn": "#CC79A7",
    "change": "#56B4E9",
    "rl": "#D55E00",
    "no-surveillance": "#777777",
    "perfect": "#000000",
}
OTHER_COLOURS = ("#332288", "#88CCEE", "#882255", "#999933", "#44AA99", "#AA4499", "#117733")
MARKERS = "osD^vP<X>"
INK, FAINT = "#222222", "#DDDDDD"


def colours(names: Sequence[str]) -> dict[str, str]:
    """A colour for each name. The first policy of a built-in kind has that kind's colour."""
    own, spare = dict(POLICY_COLOURS), cycle(OTHER_COLOURS)
    return {name: own.pop(name.partition(":")[0], "") or next(spare) for name in names}


def literal(text: str) -> str:
    """Users' text, kept from being read as mathematics or as a hidden legend entry."""
    return printable(text).replace("$", r"\$").replace("_", "\u200b_", text.startswith("_"))


def new_figure(
    title: str, *, simulated: bool = False, panels: int = 1, height: float = 4.4
) -> tuple[Figure, list[Axes]]:
    """Return an empty figure and its side-by-side panels. The title says "(simulated)" if so."""
    figure = Figure(figsize=(7.2 if panels == 1 else 9.6, height), layout="constrained")
    figure.suptitle(title + (" (simulated)" if simulated else ""), x=0.01, ha="left", color=INK)
    axes = list(figure.subplots(1, panels, squeeze=False)[0])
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
