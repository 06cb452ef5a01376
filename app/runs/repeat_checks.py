"""How a repeated run differs from its original: in what it starts from, and in its numbers."""

import hashlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ...analysis.reporting import CODE, Result, versions
from ...cohorts.files import file_hash
from .record import is_as_written
from .saving import as_csv

TOLERANCE = 1e-9  # relative: sums taken in another order differ by less
COLUMNS_NAMED = 4


def changed_sources(stored: dict[str, Any], folder: Path) -> Iterator[str]:
    """A sentence for each input, library or piece of nevisim that is not as it was."""
    for name, digest in stored["inputs"].items():
        if digest is None:
            yield f"Whether {name} has changed since the original run cannot be checked."
        elif file_hash(folder / name) != digest:
            yield f"{name} has changed since the original run, so the results may differ."
    then = stored["versions"]
    if moved := [f"{n} {v} (was {then.get(n)})" for n, v in versions().items() if then.get(n) != v]:
        yield f"This is not the original run's software: {', '.join(moved)}."
    if stored.get("code") != CODE:
        yield (
            "nevisim's code has changed since the original run, so the results may differ. "
            "The changelog says where they move."
        )


def changed_results(stored: dict[str, Any], folder: Path, result: Result) -> Iterator[str]:
    """Sentences on where a repeat's CSV tables differ from the original's, kept in `folder`."""
    images = stored["details"].get("images_sha256")
    if images and images != result.run.details.get("images_sha256"):
        yield "The images have changed since the original run."
    moved: list[str] = []
    unchecked: list[str] = []
    for name, table in result.files().items():
        if isinstance(table, str | bytes) or not (
            name.endswith(".csv") and name in stored["files"]
        ):
            continue
        now = as_csv(table.lazy().collect()).encode()
        if stored["sha256"].get(name) == hashlib.sha256(now).hexdigest():
            continue
        if not _is_intact(folder, name, stored):
            (moved if stored["sha256"] else unchecked).append(name)
        elif difference := _difference((folder / name).read_bytes(), now):
            moved.append(f"{name} ({difference})")
    if moved:
        yield f"The results differ from the original run's in {'; '.join(moved)}."
    if unchecked:
        yield f"The original's {', '.join(unchecked)} could not be compared: not found in {folder}."


def _is_intact(folder: Path, name: str, stored: dict[str, Any]) -> bool:
    """A record with no hashes has to be taken at its word."""
    return is_as_written(folder, name, stored) if stored["sha256"] else (folder / name).is_file()


def _difference(original: bytes, repeated: bytes) -> str:
    """Which of the columns that both tables have are not the same. Empty if none."""
    try:
        then, now = (pl.read_csv(io.BytesIO(t), infer_schema=False) for t in (original, repeated))
    except pl.exceptions.PolarsError:
        return "the original cannot be read"
    if len(then) != len(now):
        return f"{len(now):,} rows, not {len(then):,}"
    names = [c.name for c in now if c.name in then.columns and not _same(c, then[c.name])]
    more = f" and {len(names) - COLUMNS_NAMED} more" if len(names) > COLUMNS_NAMED else ""
    return ", ".join(names[:COLUMNS_NAMED]) + more


def _same(first: pl.Series, second: pl.Series) -> bool:
    numbers = [cells.cast(pl.Float64, strict=False).to_numpy() for cells in (first, second)]
    close = np.isclose(numbers[0], numbers[1], rtol=TOLERANCE, atol=0)
    return bool((close | first.eq_missing(second).to_numpy()).all())
