"""Running again what a `run.json` describes."""

import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir
from pathlib import Path
from typing import Any
from warnings import warn

import nevisim
from nevisim.analysis.provenance import versions
from nevisim.analysis.result import Progress, Result, no_progress
from nevisim.cohorts.errors import InputError
from nevisim.cohorts.file_options import file_options, options_in_force
from nevisim.cohorts.input_files import file_hash
from nevisim.folders import RECORD, read_record
from nevisim.policies.custom import importing_only

ANALYSES = (
    "classify",
    "economics",
    "evaluate",
    "replay",
    "simulate",
    "sweep",
    "timeline",
    "train",
    "train_classifier",
)
FIELDS = {
    "arguments": dict,
    "file_options": dict,
    "inputs": dict,
    "versions": dict,
    "started_in": str,
}
# A record may come from anyone, so it chooses neither where data is sent nor where it is written.
NEVER_REPEATED = ("cache", "export", "out", "progress", "scheduler", "store", "workers")


def repeat(
    record: str | Path,
    *,
    trust: Sequence[str] = (),
    progress: Progress = no_progress,
    caution: Callable[[str], None] = warn,
) -> Result:
    """Repeat the run in a `run.json`, or in the folder that holds one.

    An input or a version that has changed since is passed to `caution` before the work starts,
    and stays in the result's report. A policy given as `module:name` is imported only if its
    module is in `trust`.
    """
    path = Path(record, RECORD) if Path(record).is_dir() else Path(record)
    stored = read_record(path)
    function, arguments = _call(path, stored)
    if "progress" in inspect.signature(function).parameters:
        arguments["progress"] = progress
    folder = _starting_folder(path, stored)
    cautions = list(_changes(stored, folder))
    for sentence in cautions:
        caution(sentence)
    options = stored["file_options"] | options_in_force()
    with chdir(folder), file_options(**options), importing_only(trust):
        result: Result = function(**arguments)
    result.run.cautions.extend(cautions)
    return result


def _call(path: Path, stored: dict[str, Any]) -> tuple[Callable[..., Any], dict[str, Any]]:
    if stored.get("function") not in ANALYSES:
        raise InputError(f"{path} names no analysis that can be repeated.")
    function = getattr(nevisim, stored["function"])
    for name, kind in FIELDS.items():
        if not isinstance(stored.get(name), kind):
            raise InputError(f"{path} is damaged: '{name}' is missing or malformed.")
    try:
        arguments = {n: v for n, v in stored["arguments"].items() if n not in NEVER_REPEATED}
        inspect.signature(function).bind(**arguments)
        inspect.signature(file_options).bind(**stored["file_options"])
    except TypeError as error:
        raise InputError(f"{path} is damaged, or from another version: {error}.") from error
    if held := re.search(r"<([\w ]+) in memory>", str(arguments)):
        raise InputError(
            f"This run used {held[1]} held in no file, so {path} cannot repeat it. "
            "Run the script that made it."
        )
    return function, arguments


def _starting_folder(path: Path, stored: dict[str, Any]) -> Path:
    """Where the run was started, or else wherever its relative paths lead to its inputs."""
    folders = [path.resolve().parent / stored["started_in"], Path.cwd(), path.parent]
    missing = {
        folder: [name for name in stored["inputs"] if not (folder / name).exists()]
        for folder in folders
        if folder.is_dir()
    }
    best = min(missing, key=lambda folder: len(missing[folder]))
    if missing[best]:
        raise InputError(
            f"The run's input {missing[best][0]} is missing. Put it back, or repeat the run from "
            "a folder where that path leads to it."
        )
    return best.resolve()


def _changes(stored: dict[str, Any], folder: Path) -> Iterator[str]:
    for name, digest in stored["inputs"].items():
        if digest is None:
            yield f"Whether {name} has changed since the original run cannot be checked."
        elif file_hash(folder / name) != digest:
            yield f"{name} has changed since the original run, so the results may differ."
    then = stored["versions"]
    if moved := [f"{n} {v} (was {then.get(n)})" for n, v in versions().items() if then.get(n) != v]:
        yield f"This is not the original run's software: {', '.join(moved)}."
