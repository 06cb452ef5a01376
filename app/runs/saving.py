"""What goes into a result's folder."""

import os
from pathlib import Path
from typing import Any

import polars as pl

from ...analysis.reporting import Result, drawings, report, versions
from ...cohorts.files import hash_as_read
from .folders import REPORT, replacing_run
from .record import write_record

FORMULA = r"^(\s*[=+\-@]|[\t\r])"
PLAIN_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def save(result: Result, folder: str | Path) -> None:
    """Write a result's tables, figures, report and `run.json`, whole or not at all.

    Args:
        result: What an analysis returned.
        folder: Where to write. An earlier run's files there are removed, and any others are kept.

    Raises:
        InputError: If the folder cannot be written, or if saving would remove a file that is
            edited, the user's own, or an input.
    """
    folder, run = Path(folder), result.run
    with replacing_run(folder, run.files_read) as new:
        for name, content in result.files().items():
            _write(new / name, content)
        figures = drawings(result)
        for figure in figures:
            _write(new / f"{figure.name}.svg", figure.svg)
        _write(new / REPORT, report(result, figures))
        write_record(new, _record(result, folder))


def as_csv(frame: pl.DataFrame) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    frame = frame.cast({pl.selectors.categorical() | pl.selectors.enum(): pl.String})
    header = pl.DataFrame([_as_text(pl.Series(frame.columns))]).transpose()
    cells = pl.DataFrame([_as_text(c) if c.dtype == pl.String else c for c in frame])
    return header.write_csv(include_header=False) + cells.write_csv(include_header=False)


def _as_text(cells: pl.Series) -> pl.Series:
    risky = cells.str.contains(FORMULA) & ~cells.str.contains(PLAIN_NUMBER)
    return ("'" + cells).zip_with(risky.fill_null(False), cells).alias(cells.name)


def _write(path: Path, content: pl.DataFrame | pl.LazyFrame | str | bytes) -> None:
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif isinstance(content, str):
        path.write_bytes(content.encode())
    elif path.suffix == ".csv":
        _write(path, as_csv(content.lazy().collect()))
    else:
        try:
            content.lazy().sink_parquet(path)
        except pl.exceptions.ComputeError as error:  # how polars reports a full disk
            raise OSError(str(error)) from error


def _record(result: Result, folder: Path) -> dict[str, Any]:
    run = result.run
    same_drive = run.folder.drive == folder.resolve().drive
    started_in = Path(os.path.relpath(run.folder, folder.resolve())) if same_drive else run.folder
    return {
        "function": run.function,
        "simulated": result.simulated,
        "arguments": run.arguments,
        "file_options": run.file_options,
        # Seen from the record, so that a project can be moved as a whole.
        "started_in": started_in.as_posix(),
        "details": run.details,
        "notes": [*run.cautions, *result.notes()],
        "inputs": {str(path): hash_as_read(path) for path in run.inputs},
        "versions": versions(),
        "code": run.code,
    }
