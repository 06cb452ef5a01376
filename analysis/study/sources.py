"""For commands that take either a recorded cohort or a scenario."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...cohorts.errors import InputError
from ...cohorts.scenario import Scenario
from ..interface import Options
from .study import scenario_with


def as_scenario(source: Any, options: Options, *, wanted: bool) -> Scenario | None:
    """Return the scenario that `source` names, or None if it names a recorded cohort.

    With no source, the built-in scenario is used if one is `wanted`, or if an option changes it.
    """
    sized = options.patients is not None or options.years is not None
    wanted = wanted or sized or bool(options.settings or options.scores)
    sources = source if isinstance(source, list | tuple) else [source]
    if len(sources) > 1 and any(map(_is_scenario, sources)):
        raise InputError("Give one scenario, or cohort files, but not both.")
    if len(sources) == 1 and (_is_scenario(sources[0]) or (source is None and wanted)):
        return scenario_with(sources[0], options)
    if wanted:
        raise InputError("Settings belong to a scenario (a .toml file), not to a recorded cohort.")
    return None


def _is_scenario(source: Any) -> bool:
    if isinstance(source, str | Path):
        return Path(source).suffix.lower() == ".toml"
    return isinstance(source, Scenario | Mapping)
