"""Any result as one page that needs nothing else."""

import base64
import io
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import polars as pl
from markupsafe import Markup

from ...cohorts.printable import printable
from .run import Run

if TYPE_CHECKING:
    from jinja2 import Template
    from matplotlib.figure import Figure

MAX_BYTES = 4_500_000
FIGURE_BYTES = 2_400_000  # for all figures together; base64 adds a third
MAX_ITEMS = 256  # rows, columns, tables or sentences; halved until the page fits
MAX_CHARACTERS = 2000
MAX_CARDS = 8
WIDE_INCHES = 8
_FIGURES_OR_BLANK = re.compile(r"(n/a|[-+\u2212<>(]?\s?[^\w\s]?\d\S*( .{0,40})?)?")


@dataclass(frozen=True)
class View:
    """A small table for people to read: its headings and cells are already worded."""

    title: str
    frame: pl.DataFrame
    caption: str = ""
    detail: bool = False  # for the report, not the terminal


class Content(NamedTuple):
    """All that a page shows of a result, but for its figures."""

    title: str
    simulated: bool
    run: Run
    findings: list[str]
    notes: list[str]
    views: list[View]


class Drawing(NamedTuple):
    """A figure with its name, and its picture as SVG."""

    name: str
    figure: "Figure"
    svg: bytes

    @classmethod
    def of(cls, name: str, figure: "Figure") -> Self:
        return cls(name, figure, _picture(figure, "svg"))


def render(result: Content, figures: Sequence[Drawing], whole_page: bool) -> str:
    """Return the HTML, with its lists and tables shortened until it fits in `MAX_BYTES`."""
    images, left = [], FIGURE_BYTES
    for position, drawing in enumerate(figures):
        kind, content = "svg+xml", drawing.svg
        if len(content) > left / (len(figures) - position):  # thousands of points, as a rule
            kind, content = "png", _picture(drawing.figure, "png")
        fits = len(content) <= left
        left -= len(content) * fits
        images.append(_image(drawing, kind, content if fits else b""))
    run, views = result.run, result.views
    settings = {name: _setting(value) for name, value in (run.arguments | run.file_options).items()}
    limit = MAX_ITEMS
    while True:
        page = _template().render(
            result=result,
            findings=_first(result.findings, limit),
            notes=_first(result.notes, limit),
            images=images,
            tables=[_table(view, limit) for view in views[:limit]],
            tables_left_out=max(len(views) - limit, 0),
            settings={name: value for name, value in settings.items() if value},
            version=version("nevisim"),
            whole_page=whole_page,
        )
        if len(page.encode()) <= MAX_BYTES or limit == 1:
            return page
        limit //= 2


def _picture(figure: "Figure", kind: str) -> bytes:
    from matplotlib import rc_context

    content = io.BytesIO()
    with rc_context({"svg.hashsalt": "nevisim"}):  # with no date either, one run gives one file
        figure.savefig(content, format=kind, dpi=150, metadata={"Date": None})
    return content.getvalue()


def _image(drawing: Drawing, kind: str, content: bytes) -> dict[str, Any]:
    # As an <img>, a figure can run nothing, and its ids cannot clash with another's.
    source = Markup(f"data:image/{kind};base64,{base64.b64encode(content).decode()}")
    return {
        "name": drawing.name,
        "source": source if content else None,
        "title": drawing.figure.get_suptitle().replace("\\$", "$") or drawing.name,
        "wide": drawing.figure.get_figwidth() > WIDE_INCHES,
    }


def _table(view: View, limit: int) -> dict[str, Any]:
    shown = view.frame[:limit, :limit]
    rows = [["" if cell is None else str(cell) for cell in row] for row in shown.iter_rows()]
    columns = [[row[position] for row in rows] for position in range(shown.width)]
    kinds = ["", *map(_kind, columns[1:])]
    cut = [
        f"the first {part:,} of {whole:,} {what}"
        for what, part, whole in zip(
            ("rows", "columns"), shown.shape, view.frame.shape, strict=True
        )
        if part < whole
    ]
    return {
        "view": view,
        "headings": shown.columns,
        "kinds": kinds,
        # On a phone, a card for each row hides nothing; a long table of numbers scrolls instead.
        "cards": shown.width > 3 and (len(rows) <= MAX_CARDS or "prose" in kinds),
        "rows": rows,
        "cut": f"Showing {' and '.join(cut)}." if cut else "",
    }


def _kind(cells: list[str]) -> str:
    if all(map(_FIGURES_OR_BLANK.fullmatch, cells)):
        return "number"
    return "prose" if max(map(len, cells)) > 40 else ""


def _first(sentences: list[str], limit: int) -> list[str]:
    more = len(sentences) - limit
    return [*sentences[:limit], f"({more:,} more are not shown.)"] if more > 0 else sentences


def _setting(value: Any) -> str:
    if isinstance(value, dict) and all(name == item for name, item in value.items()):
        value = list(value)
    if isinstance(value, list) and not any(isinstance(item, dict | list) for item in value):
        return ", ".join(map(str, value))
    if isinstance(value, dict | list):
        return json.dumps(value, default=str, ensure_ascii=False)
    return "" if value is None else str(value)


def _shown(value: Any) -> Any:
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return printable(value[:MAX_CHARACTERS]) + "\u2026" * (len(value) > MAX_CHARACTERS)


@cache
def _template() -> "Template":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    return Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    ).get_template("report.html")
