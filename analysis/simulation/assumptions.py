"""A scenario and its strategies, in words for a report."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from ...cohorts.printable import score_text
from ...cohorts.scenario import Scenario, described, own_key, value_of, with_own
from ...policies.policy import SHIPPED_NETWORK, Policy
from ...policies.specs import kind_of, specs_argument
from ..outcomes import policy_description
from ..reporting import View, listed
from ..study import Study
from .replications import FEWEST_REPLICATIONS
from .validation import OwnSettings, departures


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
    if (own := with_own(scenario, {key: value})).uncertainty.get(own_key(key)):
        value = value_of(own, own_key(key))  # a distribution's base case
    if key.endswith("routine_interval_days"):
        return f"routine visits every {value} days, not {scenario.clinic.routine_interval_days}"
    return f"{key} set to {_worded(value)}"


def assumed_of_the_ai(study: Study) -> list[str]:
    """Return what is assumed of the AI, if any strategy uses one."""
    if not any(kind_of(spec).uses_ai for spec in study.specs.values()):
        return []
    apart = any(key.startswith("scores.") for own in study.own.values() for key in own)
    return [
        "The AI is assumed to score every lesion at every routine visit, with an AUC of "
        f"{study.world.scores.auc:.2f}{', unless a strategy has its own' * apart}."
        + " Strategies that learn did so from other patients of this same model, so they may do "
        "less well in real ones." * bool(study.fitted)
    ]


def study_cautions(study: Study) -> list[str]:
    """Return the notes that even a short account of a simulation must give."""
    built_in = [] if study.scenario.scores.files else study.world.notes[:1]
    notes = [note for note in study.notes if note not in built_in]
    return [*departures(study.scenario, study.own), *notes, *_queue_notes(study)]


def study_notes(study: Study) -> list[str]:
    """Return what a simulation read, assumed and fitted."""
    notes = [
        "All patients are simulated. Intervals show sampling noise, not doubt about the model.",
        *study.notes,
        *_queue_notes(study),
    ]
    return notes + [_how_fitted(name, study.policies[name]) for name in study.fitted]


def _how_fitted(name: str, policy: Policy) -> str:
    described = policy.describe()
    choices = ", ".join(
        f"{key} {value if isinstance(value, str) else score_text(value)}"
        for key, value in described.items()
        if value != SHIPPED_NETWORK
    )
    fitted = f"was fitted on separate patients{': ' * bool(choices)}{choices}."
    if SHIPPED_NETWORK not in described.values():
        return f"{name} {fitted}"
    return (
        f"{name} uses the network that comes with nevisim. That was trained beforehand on other "
        "simulated patients, and not in this run."
        + f" Its schedule {fitted}"
        * bool(policy.visit_months)
    )


def _queue_notes(study: Study) -> list[str]:
    if not study.limited:
        return []
    return [
        "Queues tie patients together. The figures are of one clinic, and their intervals "
        + (
            f"come from its spread over {study.replications} independent replications."
            if study.replications >= FEWEST_REPLICATIONS
            else f"need cohort.replications of at least {FEWEST_REPLICATIONS}."
        )
    ]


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
