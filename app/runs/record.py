"""The format of `run.json`.

Version 2 adds `code`, the fingerprint of nevisim's source, and `sha256`, the hash of each file that
the run wrote. A record of version 1 is read with neither.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from ...cohorts.errors import InputError, check_version
from ...cohorts.files import file_hash

RECORD = "run.json"
FORMAT_VERSION = 2


def write_record(folder: Path, content: dict[str, Any]) -> None:
    """Write the record of the files that are in `folder`."""
    hashes = {name: file_hash(folder / name) for name in sorted(p.name for p in folder.iterdir())}
    files = {"files": [*hashes, RECORD], "sha256": hashes}
    text = json.dumps({"format_version": FORMAT_VERSION} | content | files, default=_plain)
    record = json.loads(text)
    record["sha256"][RECORD] = _own_hash(record)
    (folder / RECORD).write_bytes((json.dumps(record, indent=2) + "\n").encode())


def read_record(path: Path) -> dict[str, Any]:
    """The content of a `run.json` of any version. Raises InputError for any other file."""
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        version, files = record["format_version"], record["files"]
        ours = "nevisim" in record["versions"] and all(map(_is_plain_name, files))
        ours = (
            ours and isinstance(files, list) and isinstance(record.setdefault("sha256", {}), dict)
        )
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, TypeError, KeyError, RecursionError):
        ours = False
    if not ours:
        raise InputError(f"{path} is not the record of a nevisim run, or is damaged.")
    try:
        check_version(RECORD, version, FORMAT_VERSION)
    except InputError as error:
        raise InputError(f"{path} is damaged, or from a newer nevisim. {error}") from error
    return record


def is_as_written(folder: Path, name: str, record: dict[str, Any]) -> bool:
    """Whether one of a run's files, the record included, still has the hash that it was given."""
    now = _own_hash(record) if name == RECORD else file_hash(folder / name)
    return bool(now == record["sha256"].get(name))


def _own_hash(record: dict[str, Any]) -> str:
    """A file cannot hold its own hash, so the record's is that of everything else in it."""
    others = {name: digest for name, digest in record["sha256"].items() if name != RECORD}
    return hashlib.sha256(json.dumps(record | {"sha256": others}).encode()).hexdigest()


def _is_plain_name(name: str) -> bool:
    return name == Path(name).name and not name.startswith(".") and name.isprintable()


def _plain(value: Any) -> Any:
    """For JSON: numpy's numbers and arrays as Python's, and paths and dates as text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
