"""A scenario and its strategies, in words for a report."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from ...cohorts.scenario import Scenario, described
from ...policies.specs import specs_argument
from ..outcomes import policy_description
from ..reporting import View, listed
from .validation import OwnSettings


def strategy_descriptions(
    scenario: Scenario, specs: Mapping[str, Any], own: OwnSettings
) -> dict[str, str]:
    """Return what each strategy's policy does, and how its settings differ from the scenario's."""
    descriptions = {}
    for name, spec in specs_argument(specs).items():
        changes = [_change(scenario, key, value) for key, value in own.get(name, {}).items()]
        settings = f" It has {listed(changes)}." if changes else ""
        descriptions[name] = policy_description(name, spec) + settings
    return descriptions


def _change(scenario: Scenario, key: str, value: Any) -> str:
    if key.endswith("routine_interval_days"):
        return f"routine visits every {value} days, not {scenario.clinic.routine_interval_days}"
    return f"{key} set to {_worded(value)}"


def settings_view(scenario: Scenario, *, economics: bool = False) -> View:
    """Every setting with its source, for the report."""
    means = {key: given.base_value for key, given in scenario.uncertainty.items()}
    rows = [
        (key, _worded(means.get(key, value)), unit, source)
        for key, value, unit, source in described(scenario)
        if economics or not key.startswith("economics.")
    ]
    frame = pl.DataFrame(rows, ["Setting", "Value", "Unit", "Source"], orient="row")
    return View("Assumptions and their sources", frame, detail=True)


def _worded(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(Path(str(name)).name for name in value) or "none"
    return "unset" if value is None else value if isinstance(value, str) else f"{value:.10g}"
