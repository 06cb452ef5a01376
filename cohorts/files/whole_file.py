"""Writing one file whole, or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A place to write to. If the block ends well, what is there becomes `path`.

    This is for files that nevisim names itself. Those that a user names go through `saving`.
    """
    with as_write_error(path):
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".nevisim-", dir=path.parent) as staging:
            yield Path(staging, path.name)
            Path(staging, path.name).replace(path)


@contextmanager
def as_write_error(path: Path) -> Iterator[None]:
    """Report a full disk or a missing permission as an InputError that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
