"""Replacing one run's files by another's, in a folder that may also hold the user's own.

New files are written to `new`, in a hidden work folder. The earlier run then moves to `old`, record
first, and the new one moves in, record last. So the folder never shows files of two runs, it has
a `run.json` only when it is whole, and a swap that was cut short can be undone.
"""

import os
import shutil
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from warnings import warn

from ...cohorts.errors import InputError
from ...cohorts.files import (
    as_write_error,
    check_not_inputs,
    check_writable,
    edited,
    not_ours,
    not_reading,
    unused_name,
)
from .record import RECORD, is_as_written, read_record

REPORT = "report.html"
WORK, LOCK = Path(".nevisim", "unfinished-save"), ".nevisim.lock"
SET_ASIDE = "earlier-run"


def check_folder(folder: Path, names: Iterable[str] = ()) -> list[Path]:
    """Refuse a folder that could not take a run with these files. Creates nothing.

    Returns the files of the earlier run, which saving would remove.
    """
    with as_write_error(folder):
        check_writable(folder)
        if not folder.exists():
            return []
        check_writable(folder / WORK)
        with _locked(folder):
            _clear_work(folder)
            return [folder / name for name in _earlier_files(folder, [REPORT, *names])]


@contextmanager
def reserving(folder: Path, names: Iterable[str]) -> Iterator[None]:
    """Check a command's `--out` before its work, and stop it if it reads what it would remove."""
    with not_reading(check_folder(folder, names)):
        yield


@contextmanager
def replacing_run(folder: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """An empty folder to write a run into. If the block ends well, that run replaces the last."""
    new, old = folder / WORK / "new", folder / WORK / "old"
    with as_write_error(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with _locked(folder), _kill_as_exit():
            _clear_work(folder)
            try:
                new.mkdir(parents=True)
                yield new
                names = _record_last(read_record(new / RECORD)["files"])
                for name in names:  # a full disk may show only now
                    with (new / name).open("r+b") as file:
                        os.fsync(file.fileno())
                earlier = _earlier_files(folder, names)
                check_not_inputs([folder / name for name in earlier], inputs)
                old.mkdir()
                for name in reversed(earlier):
                    (folder / name).replace(old / name)
                for name in names:
                    (new / name).replace(folder / name)
            finally:
                _clear_work(folder)


def _clear_work(folder: Path) -> None:
    """Undo a swap that did not finish, or tidy up after one. This too may be cut short."""
    new, old = folder / WORK / "new", folder / WORK / "old"
    if old.exists() and (new / RECORD).exists():
        moved_in = [n for n in read_record(new / RECORD)["files"] if not (new / n).exists()]
        for name in filter(lambda name: (folder / name).exists(), moved_in):
            (folder / name).replace(new / name)
        for name in _record_last(path.name for path in old.iterdir()):
            (old / name).replace(folder / name)
        old.rmdir()
    elif (old / RECORD).exists() and not read_record(old / RECORD)["sha256"]:
        kept = old.rename(unused_name(folder / SET_ASIDE))
        warn(f"The earlier run's files may have been edited, so they are in {kept}.", stacklevel=1)
    if (folder / WORK).exists():
        shutil.rmtree(folder / WORK)
        with suppress(OSError):  # it may hold files of the user's
            (folder / WORK.parent).rmdir()


def _earlier_files(folder: Path, coming: Iterable[str]) -> list[str]:
    """The earlier run's files. Raises InputError if one is edited, or a user's is in the way."""
    earlier = []
    if (folder / RECORD).exists():
        try:
            record = read_record(folder / RECORD)
        except InputError as error:
            raise InputError(f"{error} Move it, or save somewhere else.") from error
        earlier = _record_last(name for name in record["files"] if (folder / name).is_file())
        for name in reversed(earlier):
            if record["sha256"] and not is_as_written(folder, name, record):
                raise edited(folder / name)
    for name in coming:
        if name not in earlier and os.path.lexists(folder / name):
            raise not_ours(folder / name)
    return earlier


def _record_last(names: Iterable[str]) -> list[str]:
    return sorted(set(names), key=lambda name: (name == RECORD, name))


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Two runs with one `--out` take turns."""
    from filelock import FileLock

    with FileLock(folder / LOCK):
        try:
            yield
        finally:
            # A run that waits sees that its lock file is gone, and makes another. Windows refuses
            # to remove an open file, and there filelock does so on release.
            with suppress(OSError):
                (folder / LOCK).unlink()


@contextmanager
def _kill_as_exit() -> Iterator[None]:
    """A plain `kill` then unwinds as Ctrl-C does."""
    with ExitStack() as stack:
        in_main = threading.current_thread() is threading.main_thread()
        if in_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, signal.SIGTERM, signal.SIG_DFL)
        yield
