"""The guard on every file that is saved under a name of the user's choosing.

A file is replaced only if nevisim wrote it, nobody has changed it since, and the run does not
read it. The evidence is its SHA-256, kept in a hidden receipt beside it. A file that looks like
nevisim's but has no receipt, as those from 0.1.0, may have been edited, so it is set aside.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from warnings import warn

from ..errors import InputError
from .input_files import check_not_inputs, file_hash, not_reading
from .whole_file import as_write_error, replacing

# The columns that mark an exported cohort, and the header entry that marks saved weights.
EXPORT_COLUMNS = (
    "patient_id,lesion_id,date,visit_type,score,diagnosis,changed,age,onset_date,simulated"
)
WEIGHTS_HEADER = b'"__metadata__":{"nevisim":'
HEAD_BYTES = 4096


def check_destination(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Raise InputError if `saving` would refuse this path. Creates nothing."""
    with as_write_error(path):
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder.")
        check_writable(path.parent)
        check_not_inputs([path], inputs)
        if not os.path.lexists(path) or _is_empty(path):
            return
        if _receipt(path).is_file():
            if file_hash(path) not in _receipt(path).read_text("ascii", "replace").split():
                raise edited(path)
        elif not (path.is_file() and _looks_like_ours(path)):
            raise not_ours(path)


@contextmanager
def reserving_file(path: Path | None) -> Iterator[None]:
    """Check a destination before the work in the block, and stop that work if it reads the file."""
    if path:
        check_destination(path)
    with not_reading([path] if path else []):
        yield


@contextmanager
def saving(path: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """A place to write to, which becomes `path` if the block ends well and the guard allows it."""
    inputs = tuple(inputs)
    check_destination(path, inputs)
    with replacing(path) as staged:
        yield staged
        check_destination(path, inputs)  # the block may have taken hours
        old, new = file_hash(path), file_hash(staged)
        if old not in (None, new) and not (_receipt(path).exists() or _is_empty(path)):
            kept = path.rename(unused_name(path.with_name(f"{path.stem}.earlier{path.suffix}")))
            warn(f"{path} may have been edited, so it is kept as {kept}.", stacklevel=1)
        _write_receipt(path, old, new)  # true of either file, should the move be cut short
    _write_receipt(path, new)


def check_writable(folder: Path) -> None:
    """Raise unless files can be made in this folder, or the folder itself can be."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"Cannot write to {folder}: {nearest} is not a folder.")
    tempfile.TemporaryFile(dir=nearest).close()


def edited(path: Path) -> InputError:
    """Return the error for a file that was changed after nevisim wrote it."""
    return InputError(
        f"{path} has been changed since nevisim wrote it. Move it, or save somewhere else."
    )


def not_ours(path: Path) -> InputError:
    """Return the error for a file that nevisim did not write."""
    return InputError(f"{path} is not from an earlier run. Move it, or save somewhere else.")


def unused_name(path: Path) -> Path:
    """`path`, or the same with the first number that makes it new."""
    numbered = (path.with_stem(f"{path.stem}-{n}") if n > 1 else path for n in count(1))
    return next(name for name in numbered if not os.path.lexists(name))


def _is_empty(path: Path) -> bool:
    """As a file from `mktemp` is. Replacing it loses nothing."""
    return path.is_file() and path.stat().st_size == 0


def _receipt(path: Path) -> Path:
    return path.with_name(f".{path.name}.nevisim")


def _write_receipt(path: Path, *hashes: str | None) -> None:
    with replacing(_receipt(path)) as staged:
        staged.write_bytes(" ".join(filter(None, hashes)).encode())


def _looks_like_ours(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
        if head.startswith(b"PAR1"):
            import polars as pl

            try:
                head = ",".join(pl.read_parquet_schema(path)).encode() + b"\n"
            except pl.exceptions.PolarsError:
                return False
    return head.startswith(f"{EXPORT_COLUMNS}\n".encode()) or WEIGHTS_HEADER in head
