"""Fitting a drawn figure to a width, so that every label lies inside it whatever the names."""

import re
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from math import ceil

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FixedLocator, MaxNLocator

# Lengths are in points, of which an inch has 72.
LINE_HEIGHT = 1.25  # times the size of the font
MARGIN = 14
LEGEND_KEY = 4  # the room for a key and the gaps around it, times the size of the font
ROW_NAMES_SHARE = 0.36  # of the figure's width
MOST_LINES = 9
# Used, where installed, for the scripts that matplotlib's own font lacks.
OTHER_FONTS = (
    *("Noto Sans CJK JP", "Hiragino Sans", "PingFang SC", "Yu Gothic", "Microsoft YaHei"),
    *("Malgun Gothic", "Arial Unicode MS", "Noto Sans Devanagari", "Noto Sans Thai"),
)


@contextmanager
def any_script() -> Iterator[None]:
    """An SVG holds text, which a browser draws with its own fonts. Ours need only measure it."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def fitted(figure: Figure, narrow_to: float | None = None) -> Figure:
    """Wrap a figure's labels and make it as tall as they need, with its legend below.

    With `narrow_to`, a width in inches, its panels are first put one above another.
    """
    if not (engine := figure.get_layout_engine()):
        return figure
    panels = [axes for axes in figure.axes if axes.get_visible() and axes.get_subplotspec()]
    if narrow_to:
        _stack(figure, panels, narrow_to)
    width = 72 * figure.get_figwidth()
    with any_script():
        for title in figure.texts:
            _grow(figure, _wrap(title, width - MARGIN))
        _place_legends(figure, panels, width - MARGIN)
        rows = len({axes.get_position().y0 for axes in panels})
        _grow(figure, rows * max((_wrap_row_names(axes, width) for axes in panels), default=0))
        _use_other_fonts(figure)
        engine.execute(figure)  # only now is each panel's size known
        _grow(figure, rows * max(map(_fit_panel, panels), default=0))
    return figure


def settle(figure: Figure) -> None:
    """Fix the panels in place. Each save would otherwise measure and draw the figure twice."""
    if engine := figure.get_layout_engine():
        with any_script():
            engine.execute(figure)
        figure.set_layout_engine(None)


def _stack(figure: Figure, panels: list[Axes], inches: float) -> None:
    rows = len({axes.get_position().y0 for axes in panels}) or 1
    height = figure.get_figheight()
    if not any(isinstance(axes.yaxis.get_major_locator(), FixedLocator) for axes in panels):
        height *= 0.8  # with no rows to name, a narrow panel can also be lower
    if len(panels) > rows:
        height = 0.8 + (height - 0.8) * len(panels) / rows
        grid = figure.add_gridspec(len(panels), 1)
        for position, axes in enumerate(panels):
            axes.set_subplotspec(grid[position])
            axes.tick_params(labelleft=True)
        for axes in figure.axes:
            if not axes.get_visible():
                axes.remove()
    figure.set_size_inches(inches, height)


def _grow(figure: Figure, points: float) -> None:
    figure.set_figheight(figure.get_figheight() + points / 72)


def _place_legends(figure: Figure, panels: list[Axes], room: float) -> None:
    """Legends go below, in as many columns as fit. Several panels keep their own."""
    legends = list(figure.legends)
    if len(panels) == 1 and (own := panels[0].get_legend()):
        legends.append(own)
    if not legends:
        return
    keys = [key for legend in legends for key in legend.legend_handles if key]
    labels = [text for legend in legends for text in legend.get_texts()]
    title = legends[0].get_title()
    for legend in legends:
        legend.remove()
    if not labels:
        return
    size = _size(labels[0])
    for text in title, *labels:
        _wrap(text, room - LEGEND_KEY * size)
    widest = max(_width(text.get_text(), size) for text in labels) + LEGEND_KEY * size
    rows = ceil(len(labels) / max(room // widest, 1))
    legend = figure.legend(
        keys,
        [text.get_text() for text in labels],
        loc="outside lower center",
        ncols=ceil(len(labels) / rows),
        title=title.get_text(),
        fontsize=size,
        columnspacing=1,
        frameon=False,
    )
    _grow(figure, max(_height(legend, figure) - 3 * LINE_HEIGHT * size, 0))


def _height(legend: Legend, figure: Figure) -> float:
    return legend.get_window_extent().height * 72 / figure.dpi


def _wrap_row_names(axes: Axes, width: float) -> float:
    """Return the height that the panel lacks, if its rows' names are not to overlap."""
    if not isinstance(axes.yaxis.get_major_locator(), FixedLocator):
        return 0
    labels = axes.get_yticklabels()
    if not sum(_wrap(label, ROW_NAMES_SHARE * width) for label in labels):
        return 0
    names = [label.get_text() for label in labels]
    axes.set_yticks(axes.get_yticks(), names)
    lines = max(name.count("\n") for name in names) + 1.5
    has = axes.bbox.height * 72 / axes.figure.dpi
    return max(len(names) * lines * LINE_HEIGHT * _size(labels[0]) - 0.8 * has, 0)


def _fit_panel(axes: Axes) -> float:
    """Wrap what is written around a panel. Return the height that this adds."""
    width, height = (pixels * 72 / axes.figure.dpi for pixels in axes.bbox.size)
    above = [text for text in axes.get_children() if isinstance(text, Text)]
    added = max(_wrap(text, width) for text in above)
    _wrap(axes.yaxis.label, height)
    if legend := axes.get_legend():
        for text in legend.get_texts():
            _wrap(text, width - LEGEND_KEY * _size(text))
    if _crowded(axes) and isinstance(locator := axes.xaxis.get_major_locator(), MaxNLocator):
        locator.set_params(nbins=3)
    if _crowded(axes):
        axes.tick_params(axis="x", labelrotation=90)
        added += max(_width(text.get_text(), _size(text)) for text in axes.get_xticklabels())
    return added + _wrap(axes.xaxis.label, width)


def _crowded(axes: Axes) -> bool:
    boxes = [text.get_window_extent() for text in axes.get_xticklabels() if text.get_text()]
    return any(first.padded(2).overlaps(second) for first, second in pairwise(boxes))


def _wrap(text: Text, room: float) -> float:
    """Break a text into lines that fit. Return the height that this adds."""
    before, size = text.get_text(), _size(text)
    if _width(before, size) <= room:
        return 0
    lines = [line for part in before.split("\n") for line in _lines(part, size, room)]
    if len(lines) > MOST_LINES:  # variants of a name differ at its end, as a rule
        lines = [*lines[: MOST_LINES - 3], "\u2026", *lines[-2:]]
    text.set_text("\n".join(lines))
    return max(len(lines) - 1 - before.count("\n"), 0) * LINE_HEIGHT * size


def _lines(text: str, size: float, room: float) -> Iterator[str]:
    """Break after a space or between the parts of a spec, and within a word only if need be."""
    line = ""
    for word in re.findall(r".+?(?:[\s:@/_]+|[,.](?![\d\s])|$)", text):
        fits = _width(word.rstrip(), size) <= room
        for piece in [word] if fits else re.findall(r"\\\$|.", word):
            if line and _width(line + piece.rstrip(), size) > room:
                yield line.rstrip()
                line = ""
            line += piece
    yield line


def _size(text: Text) -> float:
    return float(text.get_fontsize())


def _width(text: str, size: float) -> float:
    return size * max(sum(map(_character_width, line)) for line in text.split("\n"))


@cache
def _character_width(character: str) -> float:
    """As a share of the font's size. A missing character is measured as the box that stands in."""
    measured = text_to_path.get_text_width_height_descent(
        f"|{character}|", FontProperties(size=1), ismath=False
    )[0]
    bars = text_to_path.get_text_width_height_descent("||", FontProperties(size=1), ismath=False)[0]
    return max(measured - bars, float(unicodedata.east_asian_width(character) in "WF"))


def _use_other_fonts(figure: Figure) -> None:
    own = get_font(findfont(FontProperties()))
    for text in figure.findobj(Text):
        if not all(own.get_char_index(ord(c)) for c in text.get_text() if not c.isascii()):
            installed = set(fontManager.get_font_names())
            text.set_fontfamily(
                [*text.get_fontfamily(), *(f for f in OTHER_FONTS if f in installed)]
            )
