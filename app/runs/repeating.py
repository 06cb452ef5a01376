"""Running again what a `run.json` describes."""

import inspect
import re
from collections.abc import Callable, Sequence
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import Any
from warnings import warn

from ...analysis.interface import full_signature
from ...analysis.reporting import Progress, Result, no_progress
from ...cohorts.errors import InputError
from ...cohorts.files import options_in_force, read_input
from ...cohorts.recorded import file_options
from ...policies.custom import importing_only
from .analyses import find_analysis
from .record import RECORD, read_record
from .repeat_checks import changed_results, changed_sources

FIELDS = {
    "arguments": dict,
    "details": dict,
    "file_options": dict,
    "inputs": dict,
    "versions": dict,
    "started_in": str,
}


def repeat(
    record: str | Path,
    *,
    trust: Sequence[str] = (),
    progress: Progress = no_progress,
    caution: Callable[[str], None] = warn,
) -> Result:
    """Repeat the run in a `run.json`, or in the folder that holds one.

    A record may come from anyone, so nothing in it can choose where data is sent or written.

    Args:
        record: The `run.json`, or its folder.
        trust: The modules from which a policy given as `module:name` may be imported.
        progress: As for `simulate`.
        caution: Called with a sentence for each input, library or code that has changed, before
            the work starts, and for tables that come out differently. The report keeps them too.

    Returns:
        The result of the analysis that the record names.

    Raises:
        InputError: If the record is damaged, or an input is missing or was held in no file.
    """
    path = record_path(record)
    stored = read_record(path)
    read_input(path)  # the record is an input too: saving over it would lose the original run
    function, arguments = _call(path, stored)
    folder = _starting_folder(path, stored)
    cautions = list(changed_sources(stored, folder))
    if left_out := sorted(stored["arguments"].keys() - arguments.keys()):
        cautions.append(f"A repeat does not take these from {path}: {', '.join(left_out)}.")
    for sentence in cautions:
        caution(sentence)
    if "progress" in full_signature(function).parameters:
        arguments["progress"] = progress
    then, now = file_options(**stored["file_options"]), file_options(**options_in_force())
    with chdir(folder), then, now, importing_only(trust):
        result: Result = function(**arguments)
    for sentence in changed_results(stored, path.parent, result):
        caution(sentence)
        cautions.append(sentence)
    read = (*result.run.scenario_files, path.absolute())
    result.run = replace(result.run, cautions=cautions, scenario_files=read)
    return result


def record_path(record: str | Path) -> Path:
    return Path(record, RECORD) if Path(record).is_dir() else Path(record)


def _call(path: Path, stored: dict[str, Any]) -> tuple[Callable[..., Any], dict[str, Any]]:
    """Return the function that a record names, and those of its arguments that are safe."""
    if (analysis := find_analysis(stored.get("function"))) is None:
        raise InputError(f"{path} names no analysis that can be repeated.")
    function = analysis.function
    for name, kind in FIELDS.items():
        if not isinstance(stored.get(name), kind):
            raise InputError(f"{path} is damaged: '{name}' is missing or malformed.")
    try:
        full_signature(function).bind(**stored["arguments"])
        inspect.signature(file_options).bind(**stored["file_options"])
    except TypeError as error:
        raise InputError(f"{path} is damaged, or from another version: {error}.") from error
    arguments = {k: value for k, value in stored["arguments"].items() if k in analysis.repeats}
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
