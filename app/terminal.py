"""Results and progress in the terminal."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ParamSpec, TypeVar

import polars as pl
from rich import box
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.progress import BarColumn, Progress as ProgressBar, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from ..analysis.reporting import (
    GAP,
    Glossary,
    Progress,
    Result,
    column_groups,
    named_in,
    unbroken_pieces,
)
from ..cohorts.errors import InputError
from ..cohorts.files import unused_name
from ..cohorts.printable import printable
from .runs import REPORT, save

LONGEST_UNBROKEN = 40
SPARE_FOLDER = "new-run"

P = ParamSpec("P")
R = TypeVar("R")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    bar = ProgressBar(*columns, console=console, transient=True, disable=not console.is_interactive)
    with plain_warnings(), bar:
        task = bar.add_task("Starting", total=1.0)
        yield lambda stage, done: bar.update(task, description=printable(stage), completed=done)


def with_progress(analysis: Callable[P, R], *arguments: P.args, **keywords: P.kwargs) -> R:
    """Call an analysis, showing its progress as a bar."""
    with progress_bar() as progress:
        keywords["progress"] = progress
        return analysis(*arguments, **keywords)


def deliver(result: Result, out: Path | None) -> None:
    """Print a result, and save it where `--out` says. Either may fail without losing the other."""
    try:
        more = _show(result)
    finally:
        if out:
            _save_somewhere(result, out)
    if out:
        print(printable(f"\nSaved in {out}. Open {out / REPORT} for the report."))
    elif more:
        print("\nAdd --out DIR for the report, which has more tables and notes.")


def caution(sentence: str) -> None:
    print(printable(f"Warning: {sentence}"), file=sys.stderr)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show Python's warnings as one line each, without the source line that raised them."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: caution(str(message))
        yield


def _save_somewhere(result: Result, out: Path) -> None:
    """A file may get in the way while the work goes on. That should not cost the work."""
    try:
        with plain_warnings():
            save(result, out)
    except InputError as refusal:
        spare = unused_name(out / SPARE_FOLDER)
        try:
            save(result, spare)
        except InputError:
            raise refusal from None
        raise InputError(f"{refusal} This run is saved in {spare} instead.") from refusal


def _show(result: Result) -> bool:
    """Print the findings and the main tables. Return whether the report has more to read."""
    console = Console()
    if not console.is_terminal:
        console.width = 120

    def say(*lines: str, style: str = "") -> None:
        if lines:
            console.print(_text("\n".join(["", *lines])), style=style)

    console.print(_text(result.title + " (simulated)" * result.simulated), style="bold")
    findings, views, notes = result.findings(), result.views(), result.brief_notes()
    say(*findings)
    for view in sorted(views, key=lambda view: not view.lead):
        if not view.detail and view.frame.width:
            say(view.title, style="bold")
            cells = view.cells()
            widths = {column.name: _least_width(column) for column in cells}
            for number, names in enumerate(column_groups(widths, console.width)):
                console.line(min(number, 1))
                console.print(_table(cells[names], console.width))
            if view.caption:
                console.print(_text(view.caption), style="dim")
    say(*result.basis()[:1], *notes)
    terms = named_in(" ".join(findings[:1]), result.descriptions())
    terms |= Glossary(result.terms()).new_in(*findings)
    say(*(f"{term}: {meaning}" for term, meaning in terms.items()), style="dim")
    say(*result.run.cautions, style="bold")
    return any(view.detail for view in views) or notes != result.notes()


def _least_width(column: pl.Series) -> int:
    return min(max(map(cell_len, unbroken_pieces(column))), LONGEST_UNBROKEN)


def _table(frame: pl.DataFrame, width: int) -> Table:
    widths = {column.name: _least_width(column) for column in frame}
    if sum(max(widths[c.name], *map(cell_len, ["", *c])) + GAP for c in frame) - GAP > width:
        frame = frame.with_columns(pl.all().str.replace(r" (\([^()]* to [^()]*\))$", "\n$1"))
    lines = {column.name: "\n".join([column.name, *column]).split("\n") for column in frame}
    lacks = {name: max(map(cell_len, lines[name])) - widths[name] for name in lines}
    spare = max(width - sum(widths.values()) - GAP * (frame.width - 1), 0)
    for name in sorted(lacks, key=lacks.__getitem__):
        extra = min(max(lacks[name], 0), spare)
        widths[name], spare = widths[name] + extra, spare - extra
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=0)
    for position, name in enumerate(frame.columns):
        side: JustifyMethod = "right" if position else "left"
        room = widths[name] + (GAP - 1) * bool(position)  # the box adds one space
        table.add_column(_text(name), justify=side, overflow="fold", width=room)
    for row in frame.iter_rows():
        table.add_row(*map(_text, row))
    return table


def _text(words: str) -> Text:
    """Shown as it is: neither rich's markup nor the terminal's."""
    return Text(printable(words))
