"""The figures of sweeps."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from ..reporting import INK, MARKERS, colours, legend_below, literal, new_figure
from .points import span

Labels = Mapping[str, str]  # an axis label, by column
LOW, HIGH, WHISKER = "#88CCEE", "#332288", "#CC6677"
BARS = HIGH, LOW, "#117733", "#DDCC77"
PLAIN = "{x:,.10g}"
MOST_BARS, MOST_NAMES = 15, 25
ENDS = ("low", LOW, -0.18), ("high", HIGH, 0.18)


def lines(
    frame: pl.DataFrame, by: str, across: str, up: Labels, marks: Sequence[float], simulated: bool
) -> Figure:
    """A line for each value of `by`. `marks` are where the best of them changes.

    A column `NAME_se` gives a band of two standard errors around the measure `NAME`.
    """
    figure, panels = _panels(f"As {literal(across)} varies", len(up), simulated)
    for panel, (measure, label) in zip(panels, up.items(), strict=True):
        for own, style in _series(frame, by):
            panel.plot(own["value"], own[measure], markevery=len(own) // 30 + 1, ms=4, **style)
            if (error := own.get_column(f"{measure}_se", default=None)) is not None:
                band = (own[measure] + side * error for side in (-2, 2))
                panel.fill_between(own["value"], *band, color=style["color"], alpha=0.15, lw=0)
        for at, mark in enumerate(marks):
            word = "" if at else f"the best {by} changes"
            panel.axvline(mark, color=INK, linestyle=":", linewidth=1, label=word)
        panel.set(xlabel=literal(across), ylabel=literal(label))
        panel.yaxis.set_major_formatter(StrMethodFormatter(PLAIN))
    legend_below(figure)
    return figure


def cell_tornado(
    title: str, swings: pl.DataFrame, labels: Labels, base: Mapping[str, float], simulated: bool
) -> Figure:
    """A panel for each `measure`. The cells come in `swings` with the most important first."""
    every = swings.unique("cell", maintain_order=True)
    order = every.head(MOST_BARS)
    title += _cut(len(order), len(every))
    figure, panels = _panels(title, len(labels), simulated, 1.6 + 0.42 * len(order))
    for panel, (measure, label) in zip(panels, labels.items(), strict=True):
        own = order.select("cell").join(
            swings.filter(measure=measure), "cell", maintain_order="left"
        )
        _bars_from(panel, base[measure], own, "cell", label)
        panel.tick_params(labelleft=panel.get_subplotspec().is_first_col())  # type: ignore[union-attr]
    legend_below(figure)
    return figure


def setting_tornado(title: str, ranked: pl.DataFrame, label: str, base: float) -> Figure:
    """Every setting that clearly changes the best strategy has a bar, however many they are."""
    decisive = ranked["changes_best"] & ranked["beyond_error"]
    shown = ranked.head(max(MOST_BARS, int(decisive.sum())))
    title += _cut(len(shown), len(ranked))
    figure, (panel,) = new_figure(title, simulated=True, height=2.1 + 0.42 * len(shown))
    _bars_from(panel, base, shown, "setting", label)
    for end, _, shift in ENDS:
        at, ends = np.arange(len(shown)) + shift, shown[f"at_{end}_low", f"at_{end}_high"]
        word = "95% Monte Carlo interval" if end == "low" and ends[:, 0].count() else ""
        panel.hlines(at, *ends.to_numpy().T, color=WHISKER, linewidth=1, label=word)
    panel.axvline(0, color=INK, linestyle=":", linewidth=1.2, label="the best strategy changes")
    for name, bold in zip(panel.get_yticklabels(), decisive, strict=False):
        name.set_fontweight("bold" if bold else "normal")
    legend_below(figure)
    return figure


def shares(
    title: str, frame: pl.DataFrame, by: str, bars: Labels, label: str, simulated: bool
) -> Figure:
    """Shares of variance. A column `NAME_margin` gives the error bars of `NAME`."""
    title += _cut(min(MOST_BARS, len(frame)), len(frame))
    frame, width = frame.head(MOST_BARS), 0.72 / len(bars)
    height = 1.9 + 0.21 * max(len(bars), 2) * len(frame)
    figure, (panel,) = new_figure(title, simulated=simulated, height=height)
    for place, ((column, word), colour) in enumerate(zip(bars.items(), BARS, strict=False)):
        margin = frame.get_column(f"{column}_margin", default=None)
        at = np.arange(len(frame)) + (place + 0.5) * width - 0.36
        panel.barh(at, frame[column], width, xerr=margin, color=colour, ecolor=WHISKER, label=word)
    _name_bars(panel, frame[by].to_list(), label)
    legend_below(figure)
    return figure


def heat_maps(
    title: str, frame: pl.DataFrame, keys: Sequence[str], labels: Labels, simulated: bool
) -> Figure:
    figure, panels = _panels(title, len(labels), simulated)
    for panel, (measure, label) in zip(panels, labels.items(), strict=True):
        panel.set_title(literal(label), size=10)
        mesh = panel.pcolormesh(*_mesh(frame, keys, measure), cmap="viridis", rasterized=True)
        figure.colorbar(mesh, ax=panel, format=PLAIN)
        _name_grid(panel, frame, keys)
    return figure


def best_map(frame: pl.DataFrame, keys: Sequence[str], by: str, simulated: bool) -> Figure:
    figure, (panel,) = new_figure(f"The best {by}", simulated=simulated)
    named = colours(frame[by].unique(maintain_order=True).to_list())
    best = frame.filter("best").with_columns(code=pl.col(by).cast(pl.Enum([*named])).to_physical())
    palette = ListedColormap(list(named.values()))
    panel.pcolormesh(*_mesh(best, keys, "code"), cmap=palette, vmin=-0.5, vmax=len(named) - 0.5)
    _name_grid(panel, frame, keys)
    for name in best[by].unique(maintain_order=True):
        panel.plot([], [], "s", ms=10, color=named[name], label=literal(name))
    legend_below(figure)
    return figure


def scatter(frame: pl.DataFrame, labels: Labels, simulated: bool) -> Figure:
    """A point for each table and policy."""
    (up, up_label), (across, across_label) = labels.items()
    figure, (panel,) = new_figure("Each reward table's outcome", simulated=simulated)
    many = len(frame) > 500
    for own, style in _series(frame.unique(["policy", across, up], maintain_order=True), "policy"):
        panel.plot(own[across], own[up], ls="", ms=2 if many else 6, rasterized=many, **style)
    if "table" in frame.columns and len(frame) <= MOST_NAMES:
        # Numbers, as in the table of tallies: names would overlap.
        for x, y, points in (
            frame.group_by(across, up).agg(pl.col("point").unique().sort() + 1).rows()
        ):
            text = ", ".join(map(str, points))
            panel.annotate(text, (x, y), (0, 6), textcoords="offset points", ha="right", size=8)
    panel.set(xlabel=across_label, ylabel=up_label)
    panel.xaxis.set_major_formatter(StrMethodFormatter(PLAIN))
    legend_below(figure)
    return figure


def _panels(
    title: str, count: int, simulated: bool, height: float = 4.4
) -> tuple[Figure, list[Axes]]:
    """Up to three panels stand in a row, and four or six in rows of two."""
    rows = 1 if count < 4 else count // 2
    height *= 1 if rows == 1 else 0.8 * rows
    return new_figure(title, simulated=simulated, panels=count // rows, rows=rows, height=height)


def _cut(shown: int, count: int) -> str:
    return f": the {shown} of {count} that matter most" if shown < count else ""


def _bars_from(panel: Axes, base: float, swings: pl.DataFrame, by: str, label: str) -> None:
    """Draw bars from the base case to the outcome at each end of a range."""
    for end, colour, shift in ENDS:
        reach, at = swings[f"at_{end}"] - base, np.arange(len(swings)) + shift
        panel.barh(at, reach, 0.36, base, color=colour, label=f"{end} end of the range")
    panel.axvline(base, color=INK, linewidth=1, label="base case")
    names = [f"{key}\n{span(low, high)}" for key, low, high in swings[by, "low", "high"].rows()]
    _name_bars(panel, names, label)
    panel.use_sticky_edges = False


def _series(frame: pl.DataFrame, by: str) -> Iterator[tuple[pl.DataFrame, dict[str, Any]]]:
    """The rows of each policy or strategy, and the style that it is drawn in."""
    named = colours(frame[by].unique(maintain_order=True).to_list())
    for (name, colour), marker in zip(named.items(), cycle(MARKERS)):
        style = {"color": colour, "marker": marker, "label": literal(name)}
        yield frame.filter(pl.col(by) == name), style


def _mesh(frame: pl.DataFrame, keys: Sequence[str], column: str) -> list[np.ndarray]:
    across, up = (frame[key].unique().sort().to_numpy() for key in keys)
    return [across, up, frame.sort(keys)[column].to_numpy().reshape(len(across), len(up)).T]


def _name_grid(panel: Axes, frame: pl.DataFrame, keys: Sequence[str]) -> None:
    """Ticks stand at values that were tried, each in the middle of its patch."""
    for axis, key in zip((panel.xaxis, panel.yaxis), keys, strict=True):
        values = frame[key].unique().sort()
        axis.set_ticks(values.gather_every((len(values) - 1) // 6 + 1))
        axis.set_major_formatter(StrMethodFormatter("{x:,.6g}"))
        axis.set_label_text(literal(key))


def _name_bars(panel: Axes, names: Sequence[str], label: str) -> None:
    panel.set_yticks(range(len(names)), list(map(literal, names)), size=9)
    panel.set(ylim=(len(names) - 0.5, -0.5), xlabel=literal(label))
    panel.grid(False, axis="y")
    panel.locator_params(axis="x", nbins=5)
    panel.xaxis.set_major_formatter(StrMethodFormatter(PLAIN))
