"""Reading a run's input files, and remembering the SHA-256 of the bytes that were read."""

import hashlib
import io
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from ..errors import InputError

_LAST_READ: dict[str, str | None] = {}  # by real path; None for a pipe
_DESTINATIONS: ContextVar[tuple[Path, ...]] = ContextVar("destinations", default=())


class _ReadPath(type(Path())):  # type: ignore[misc]
    """A path that keeps the hash of one reading, even if the file is changed and read again."""

    sha256: str | None


@contextmanager
def open_input(path: Path) -> Iterator[io.BufferedReader]:
    """Open a file to read its bytes. Raises InputError if it changes before the block ends."""
    check_not_inputs(_DESTINATIONS.get(), [path])
    with path.open("rb") as file:
        before, digest = os.fstat(file.fileno()), None
        if stat.S_ISREG(before.st_mode):
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            file.seek(0)
        yield file
        after = os.fstat(file.fileno())
    if digest and (before.st_size, before.st_mtime_ns) != (after.st_size, after.st_mtime_ns):
        raise InputError(f"{path} changed while it was being read. Run again once it is complete.")
    _LAST_READ[os.path.realpath(path)] = digest


def read_input(path: Path) -> bytes:
    """A whole file, read through `open_input`."""
    with open_input(path) as file:
        return file.read()


def as_read(path: Path) -> Path:
    """An equal path that remembers the last reading, for an object that outlives that reading."""
    remembering = _ReadPath(path)
    remembering.sha256 = hash_as_read(path)
    return remembering


def hash_as_read(path: Path) -> str | None:
    """The SHA-256 that an input had when it was read, or None if it was a pipe."""
    if isinstance(path, _ReadPath) and hasattr(path, "sha256"):
        return path.sha256
    real = os.path.realpath(path)
    return _LAST_READ[real] if real in _LAST_READ else file_hash(path)


def file_hash(path: Path) -> str | None:
    """A file's SHA-256 now, or None for what cannot be read again, such as a pipe."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def not_reading(destinations: Iterable[Path]) -> Iterator[None]:
    """Inside the block, opening one of these files as an input is refused.

    A run names the files that it will replace, and so stops as it reads, before its long work.
    """
    token = _DESTINATIONS.set((*_DESTINATIONS.get(), *(path.absolute() for path in destinations)))
    try:
        yield
    finally:
        _DESTINATIONS.reset(token)


def check_not_inputs(destinations: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse to replace an input, by whatever link or spelling either path reaches it."""
    existing = [path for path in destinations if path.exists()]
    for path in inputs:
        if path.exists() and any(map(path.samefile, existing)):
            raise InputError(
                f"Saving would replace {path}, which this run reads. Choose another place to save."
            )
