"""A run's arguments as a table, with one plain value in each row."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from .run import Run
from .view import View


def run_view(run: Run) -> View:
    """Return the run's arguments. A scenario's are those that differ from the built-in one."""
    given, caption = dict(_rows(run.arguments | run.file_options)), ""
    if isinstance(run.arguments.get("scenario"), dict):
        from ...cohorts.scenario import DEFAULT, scenario_argument

        built_in = set(_rows({"scenario": scenario_argument(DEFAULT)}))
        given = {name: value for name, value in given.items() if (name, value) not in built_in}
        caption = "Of the scenario, only the settings that differ from the built-in one are listed."
    rows = [(name, value) for name, value in given.items() if value]
    frame = pl.DataFrame(rows, {"Setting": pl.String, "Value": pl.String}, orient="row")
    return View("Settings of this run", frame, caption, detail=True)


def _rows(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and all(key == item for key, item in value.items()):
        value = list(value)  # policies that go by their own names
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        value = dict(enumerate(value, 1))
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _rows(item, f"{name} / {key}" if name else str(key))
    elif isinstance(value, list | tuple):
        yield name, ", ".join(map(str, value))
    else:
        yield name, "" if value is None else str(value)
