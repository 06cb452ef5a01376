"""Any result as one page that needs nothing else."""

import base64
import re
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl
from markupsafe import Markup, escape
from rich.cells import cell_len

from ...cohorts.printable import printable
from .pictures import Drawing
from .run import Run
from .run_settings import run_view
from .terms import Glossary, named_in
from .view import GAP, View, column_groups, unbroken_pieces

if TYPE_CHECKING:
    from jinja2 import Template

MAX_BYTES = 4_500_000
FIGURE_BYTES = 2_400_000  # for all figures together; base64 adds a third
MAX_ITEMS = 2000  # rows, columns, tables or sentences; halved until the page fits
MAX_CHARACTERS = 2000
MAX_CARDS = 8
# The characters that fit across A4, in small type and in ordinary type.
PAGE_WIDTH, ROOMY_WIDTH = 100, 80
LONGEST_WORD = 22  # a longer one may be broken
_FIGURES_OR_BLANK = re.compile(r"(n/a|[-+\u2212<>(]?\s?[^\w\s]?\d\S*( .{0,40})?)?")


class Content(NamedTuple):
    """All that a page shows of a result, but for its figures."""

    title: str
    simulated: bool
    run: Run
    findings: list[str]
    basis: list[str]
    descriptions: Mapping[str, str]
    notes: list[str]
    views: list[View]
    terms: Mapping[str, str]


def render(result: Content, figures: Sequence[Drawing], whole_page: bool) -> str:
    """Return the HTML, with its lists and tables shortened until it fits in `MAX_BYTES`."""
    images, left = [], FIGURE_BYTES
    for drawing in figures:
        size = len(drawing.svg) + len(drawing.phone_svg)
        images.append({"drawing": drawing, "fits": size <= left})
        left -= size * (size <= left)
    views = sorted(result.views, key=lambda view: (not view.lead, view.detail))
    views = [view for view in views if view.frame.width]
    settings, limit = run_view(result.run), MAX_ITEMS
    while True:
        page = _template().render(
            result=result,
            first=lambda sentences, limit=limit: _first(list(sentences), limit),
            new_terms=Glossary(result.terms).new_in,
            named_in=named_in,
            breakable=_breakable,
            source=_source,
            images=images,
            tables=[_table(view, limit) for view in views[:limit]],
            tables_left_out=max(len(views) - limit, 0),
            settings=_table(settings, limit) if len(settings.frame) else None,
            version=version("nevisim"),
            whole_page=whole_page,
        )
        if len(page.encode()) <= MAX_BYTES or limit == 1:
            return page
        limit //= 2


def _source(svg: bytes) -> Markup:
    # As an <img>, a figure can run nothing, and its ids cannot clash with another's.
    return Markup(f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}")


def _table(view: View, limit: int) -> dict[str, Any]:
    cells, (rows, columns), cuts = view.cells(limit)[:, :limit], view.frame.shape, []
    if cells.height < rows:
        which = f"first {limit:,}" if view.importance is None else f"most important {limit:,}"
        cuts.append(f"the {which} of {rows:,} rows")
    if cells.width < columns:
        cuts.append(f"the first {limit:,} of {columns:,} columns")
    widths = {column.name: _least_width(column) for column in cells}
    return {
        "view": view,
        "parts": [_part(cells[names], widths) for names in column_groups(widths, PAGE_WIDTH)],
        "cut": f"Showing {' and '.join(cuts)}. The saved files have them all." if cuts else "",
        "words": [view.title, *cells.columns, *cells[:, 0], view.caption],
    }


def _least_width(column: pl.Series) -> float:
    """In digits' widths, of which spaces and punctuation take half."""
    pieces = set(unbroken_pieces(column))
    return min(max(cell_len(p) - sum(map(p.count, " ,.()-")) / 2 for p in pieces), LONGEST_WORD)


def _part(cells: pl.DataFrame, least: Mapping[str, float]) -> dict[str, Any]:
    kinds = ["", *(_kind(column) for column in cells[:, 1:])]
    widths = [least[name] for name in cells.columns]
    return {
        "headings": cells.columns,
        "kinds": kinds,
        "classes": [
            f"{kind}{' unbroken' * (width == LONGEST_WORD)}".strip()
            for kind, width in zip(kinds, widths, strict=True)
        ],
        "dense": sum(widths) + GAP * len(widths) > ROOMY_WIDTH,
        # On a phone, a card for each row hides nothing; a long table of numbers scrolls instead.
        "cards": cells.width > 3 and (len(cells) <= MAX_CARDS or "prose" in kinds),
        "rows": cells.rows(),
    }


def _kind(cells: pl.Series) -> str:
    if all(map(_FIGURES_OR_BLANK.fullmatch, cells)):
        return "number"
    return "prose" if max(map(len, cells)) > 40 else ""


def _first(sentences: list[str], limit: int) -> list[str]:
    more = len(sentences) - limit
    return [*sentences[:limit], f"({more:,} more are not shown.)"] if more > 0 else sentences


def _breakable(text: str) -> Markup:
    """Let a long name, such as a setting's, break between its parts and not within a word."""
    return Markup(re.sub(r"(?<=[._/:,@])(?=[^\W\d])", "<wbr>", escape(_shown(text))))


def _shown(value: Any) -> Any:
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    if len(value) > MAX_CHARACTERS:
        kept = value[:MAX_CHARACTERS].rsplit(" ", 1)[0]
        value = f"{kept} \u2026 ({len(value) - len(kept):,} more characters)"
    return printable(value)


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
