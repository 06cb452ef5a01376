"""Replacing one run's files by another's, in a folder that may also hold the user's own.

New files are written to `.nevisim/new`. The earlier run then moves to `.nevisim/old`, record
first, and the new one moves in, record last. So the folder never shows files of two runs, it has
a `run.json` only when it is whole, and a swap that was cut short can be undone.
"""

import json
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from nevisim.cohorts.errors import InputError

RECORD, REPORT, WORK = "run.json", "report.html", ".nevisim"
FORMAT_VERSION = 1
MAIN_TABLES = {
    "replay": ["summary.csv"],
    "simulate": ["summary.csv"],
    "economics": ["cea.csv"],
    "evaluate": ["metrics.csv"],
    "sweep": ["sweep.csv"],
}


def read_record(path: Path) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        version, files = record["format_version"], record["files"]
        ours = "nevisim" in record["versions"] and all(map(_is_plain_name, files))
        ours = ours and isinstance(files, list) and version >= 1
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, TypeError, KeyError, RecursionError):
        ours = False
    if not ours:
        raise InputError(f"{path} is not the record of a nevisim run, or is damaged.")
    if version > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer nevisim. Upgrade to use it.")
    return record


def check_folder(folder: Path, names: Iterable[str] = ()) -> None:
    """Refuse a folder that could not take a run with these files. Creates nothing."""
    with _as_input_error(folder):
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise InputError(f"Cannot write to {folder}: {nearest} is not a folder.")
        tempfile.TemporaryFile(dir=nearest).close()
        if nearest == folder:
            with _locked(folder):
                _clear_work(folder)
                _earlier_files(folder, [REPORT, *names])


@contextmanager
def reserving(folder: Path, command: str) -> Iterator[None]:
    """Check a command's `--out` before its work."""
    check_folder(folder, MAIN_TABLES.get(command, []))
    yield


@contextmanager
def replacing_run(folder: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """An empty folder to write a run into. If the block ends well, that run replaces the last."""
    new, old = folder / WORK / "new", folder / WORK / "old"
    with _as_input_error(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with _locked(folder), _kill_as_exit():
            _clear_work(folder)
            try:
                new.mkdir(parents=True)
                yield new
                names = _record_last(read_record(new / RECORD)["files"])
                earlier = _earlier_files(folder, names)
                _check_not_inputs(folder, earlier, inputs)
                for name in names:  # a full disk may show only now
                    with (new / name).open("r+b") as file:
                        os.fsync(file.fileno())
                old.mkdir()
                for name in reversed(earlier):
                    (folder / name).replace(old / name)
                for name in names:
                    (new / name).replace(folder / name)
            finally:
                _clear_work(folder)


def _clear_work(folder: Path) -> None:
    """Undo a swap that did not finish. This too may be cut short, and run again."""
    new, old = folder / WORK / "new", folder / WORK / "old"
    if old.exists() and (new / RECORD).exists():
        moved_in = [n for n in read_record(new / RECORD)["files"] if not (new / n).exists()]
        for name in filter(lambda name: (folder / name).exists(), moved_in):
            (folder / name).replace(new / name)
        for name in _record_last(path.name for path in old.iterdir()):
            (old / name).replace(folder / name)
        old.rmdir()
    if (folder / WORK).exists():
        shutil.rmtree(folder / WORK)


def _earlier_files(folder: Path, coming: Iterable[str]) -> list[str]:
    listed = []
    if (folder / RECORD).exists():
        try:
            listed = read_record(folder / RECORD)["files"]
        except InputError as error:
            raise InputError(f"{error} Move it, or choose another --out.") from error
    earlier = _record_last(name for name in listed if (folder / name).is_file())
    for name in coming:
        if name not in earlier and os.path.lexists(folder / name):
            raise InputError(
                f"{folder / name} is not from an earlier run. Move it, or choose another --out."
            )
    return earlier


def _check_not_inputs(folder: Path, earlier: list[str], inputs: Iterable[Path]) -> None:
    doomed = {(folder / name).resolve() for name in earlier}
    for path in inputs:
        if path.resolve() in doomed:
            raise InputError(
                f"Saving in {folder} would remove {path}, which this run reads. "
                "Choose another --out."
            )


def _record_last(names: Iterable[str]) -> list[str]:
    return sorted(set(names), key=lambda name: (name == RECORD, name))


def _is_plain_name(name: str) -> bool:
    return name == Path(name).name and not name.startswith(".") and name.isprintable()


@contextmanager
def _as_input_error(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror or error}.") from error


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Two runs with one `--out` take turns, where the file system can lock a folder."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, handle)
            with suppress(OSError):
                fcntl.flock(handle, fcntl.LOCK_EX)
        yield


@contextmanager
def _kill_as_exit() -> Iterator[None]:
    """A plain `kill` then unwinds as Ctrl-C does."""
    with ExitStack() as stack:
        in_main = threading.current_thread() is threading.main_thread()
        if in_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            stack.callback(signal.signal, signal.SIGTERM, signal.SIG_DFL)
        yield
