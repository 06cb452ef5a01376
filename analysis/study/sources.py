"""For commands that take either a recorded cohort or a scenario."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...cohorts.errors import InputError
from ...cohorts.scenario import Scenario
from .study import scenario_with


def as_scenario(
    source: Any,
    settings: Mapping[str, Any] | None,
    patients: int | None,
    years: float | None,
    scores: Any,
    *,
    wanted: bool,
) -> Scenario | None:
    """None for a recorded cohort. With no source, any setting calls for the built-in scenario."""
    wanted = wanted or bool(settings or scores) or patients is not None or years is not None
    sources = source if isinstance(source, list | tuple) else [source]
    if len(sources) > 1 and any(map(_is_scenario, sources)):
        raise InputError("Give one scenario, or cohort files, but not both.")
    if len(sources) == 1 and (_is_scenario(sources[0]) or (source is None and wanted)):
        return scenario_with(sources[0], settings, patients, years, scores)
    if wanted:
        raise InputError("Settings belong to a scenario (a .toml file), not to a recorded cohort.")
    return None


def _is_scenario(source: Any) -> bool:
    if isinstance(source, str | Path):
        return Path(source).suffix.lower() == ".toml"
    return isinstance(source, Scenario | Mapping)
