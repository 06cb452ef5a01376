"""The figures of sweeps."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import StrMethodFormatter

from ..reporting import INK, MARKERS, colours, legend_below, literal, new_figure

Labels = Mapping[str, str]  # an axis label, by column
LOW, HIGH = "#88CCEE", "#332288"
PLAIN = "{x:,.10g}"
MOST_BARS, MOST_NAMES = 15, 25


def lines(
    frame: pl.DataFrame, by: str, across: str, up: Labels, marks: Sequence[float], simulated: bool
) -> Figure:
    """A line for each value of `by`. `marks` are where the best of them changes."""
    figure, panels = new_figure(f"As {literal(across)} varies", simulated=simulated, panels=len(up))
    for panel, (measure, label) in zip(panels, up.items(), strict=True):
        for own, style in _series(frame, by):
            panel.plot(own["value"], own[measure], markevery=len(own) // 30 + 1, ms=4, **style)
        for at, mark in enumerate(marks):
            word = "" if at else f"the best {by} changes"
            panel.axvline(mark, color=INK, linestyle=":", linewidth=1, label=word)
        panel.set(xlabel=literal(across), ylabel=literal(label))
        panel.yaxis.set_major_formatter(StrMethodFormatter(PLAIN))
    legend_below(figure)
    return figure


def tornado(
    title: str,
    swings: pl.DataFrame,
    by: str,
    labels: Labels,
    base: Mapping[str, float],
    simulated: bool,
) -> Figure:
    """A panel for each `measure`. Bars run from the base case to each end of a range."""
    order = swings.filter(measure=next(iter(labels))).head(MOST_BARS)
    height = 1.9 + 0.42 * len(order)
    figure, panels = new_figure(title, simulated=simulated, panels=len(labels), height=height)
    names = [
        f"{key}\n{low:,.6g} to {high:,.6g}" for key, low, high in order[by, "low", "high"].rows()
    ]
    for panel, (measure, label) in zip(panels, labels.items(), strict=True):
        own = order.select(by).join(swings.filter(measure=measure), by, maintain_order="left")
        for end, colour, shift in ("low", LOW, -0.18), ("high", HIGH, 0.18):
            reach, at = own[f"at_{end}"] - base[measure], np.arange(len(own)) + shift
            panel.barh(
                at, reach, 0.36, base[measure], color=colour, label=f"{end} end of the range"
            )
        panel.axvline(base[measure], color=INK, linewidth=1, label="base case")
        _name_bars(panel, names if panel is panels[0] else [""] * len(names), label)
        panel.use_sticky_edges = False
    legend_below(figure)
    return figure


def shares(
    title: str, frame: pl.DataFrame, by: str, bars: Labels, label: str, simulated: bool
) -> Figure:
    """Shares of variance. A column `NAME_margin` gives the error bars of `NAME`."""
    frame = frame.head(MOST_BARS)
    figure, (panel,) = new_figure(title, simulated=simulated, height=1.9 + 0.42 * len(frame))
    for (column, word), colour, shift in zip(bars.items(), (HIGH, LOW), (-0.18, 0.18), strict=True):
        margin = frame.get_column(f"{column}_margin", default=None)
        at = np.arange(len(frame)) + shift
        panel.barh(at, frame[column], 0.36, xerr=margin, color=colour, ecolor="#777777", label=word)
    _name_bars(panel, frame[by].to_list(), label)
    legend_below(figure)
    return figure


def heat_maps(
    title: str, frame: pl.DataFrame, keys: Sequence[str], labels: Labels, simulated: bool
) -> Figure:
    figure, panels = new_figure(title, simulated=simulated, panels=len(labels))
    for panel, (measure, label) in zip(panels, labels.items(), strict=True):
        panel.set_title(literal(label), size=10)
        mesh = panel.pcolormesh(*_mesh(frame, keys, measure), cmap="viridis", rasterized=True)
        figure.colorbar(mesh, format=PLAIN)
        _name_grid(panel, frame, keys)
    return figure


def best_map(frame: pl.DataFrame, keys: Sequence[str], by: str, simulated: bool) -> Figure:
    figure, (panel,) = new_figure(f"The best {by}", simulated=simulated)
    named = colours(frame[by].unique(maintain_order=True).to_list())
    best = frame.filter("best").with_columns(code=pl.col(by).cast(pl.Enum([*named])).to_physical())
    palette = ListedColormap(list(named.values()))
    panel.pcolormesh(*_mesh(best, keys, "code"), cmap=palette, vmin=-0.5, vmax=len(named) - 0.5)
    _name_grid(panel, frame, keys)
    patches = [Patch(color=c, label=literal(name)) for name, c in named.items() if name in best[by]]
    figure.legend(handles=patches, loc="outside lower center", ncols=3, frameon=False)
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
