"""Replay a recorded cohort under several policies."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError, check_choice
from ...cohorts.files import check_destination
from ...cohorts.model import built_in_cohort
from ...cohorts.recorded import Cohort, read_cohort
from ...policies.networks import DEVICES
from ...policies.policy import Learner, Policy
from ...policies.rewards import (
    RewardsSource,
    RewardTable,
    read_rewards,
    rewards_argument,
    tables_from_columns,
)
from ...policies.specs import (
    PolicySpecs,
    kind_of,
    make_policy,
    named,
    saved_networks,
    specs_argument,
)
from ...simulator.recorded import Timeline
from ..interface import analysis
from ..reporting import Progress, Run, no_progress
from .by_class import ReplayByClass
from .checks import check_apart, check_policies, check_table
from .folds import WEIGHTINGS, assign_folds, check_folds, training_set
from .ledger import ReplayLedger
from .result import Replay

DEFAULT_POLICIES = ("naive", "threshold", "expected-reward", "dqn")


@analysis(
    repeats="cohort policies fit_on",
    writes="summary.csv intervals.csv differences.csv curve.csv curve.svg rewards.csv "
    "decisions.parquet",
)
def replay(
    cohort: Any = None,
    policies: PolicySpecs = DEFAULT_POLICIES,
    *,
    rewards: RewardsSource = "default",
    weighting: str = "natural",
    folds: int = 5,
    fit_on: Any = None,
    seed: int = 0,
    device: str = "auto",
    columns: Mapping[str, str] | None = None,
    save_network: str | Path | None = None,
    progress: Progress = no_progress,
) -> Replay:
    """Tally what each policy would catch, monitor and excise.

    `cohort` is a `Cohort`, or what `read_cohort` takes; without one, the built-in cohort is used.
    Whatever needs fitting is cross-validated by patient, or else fitted on the cohort `fit_on`.
    `save_network` names a file for `dqn`, fitted on all the patients that it may be fitted on.
    """
    check_choice("weighting", weighting, WEIGHTINGS)
    check_choice("device", device, DEVICES)
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    specs, given = named(policies), read_rewards(rewards)
    to_save = _network_to_save(specs, Path(save_network)) if save_network else None
    progress("Reading", 0)
    cohort = as_cohort(cohort, columns)
    timeline = Timeline.of(cohort)
    table = given.over_time() if timeline.several_visits and not given.diagnostic else given
    timeline = _priced(timeline, table, weighting)
    made = {name: make_policy(spec, name, table, device) for name, spec in specs.items()}
    notes = check_policies(cohort, made)
    learners = {name: policy for name, policy in made.items() if isinstance(policy, Learner)}

    apart = None
    if fit_on is None:
        fold = assign_folds(timeline, folds, seed)
        if learners:
            check_folds(timeline, fold, folds)
            how = f"in {len(np.unique(fold))} folds by patient, and reported on held-out patients"
            notes.append(_fitting_note(learners, how))
    else:
        fit_on, fold = as_cohort(fit_on, columns), np.zeros(timeline.patients, np.int32)
        apart = _priced(Timeline.of(fit_on), table, weighting)
        notes += [check_apart(cohort, fit_on), *(f"To fit on: {note}" for note in fit_on.notes)]
        if learners:
            check_policies(fit_on, learners)
            check_folds(apart, None, 1)
            notes.append(_fitting_note(learners, f"on the {apart.patients:,} patients of --fit-on"))
    inputs = (*cohort.sources, *filter(None, [given.source]), *saved_networks(specs))
    inputs += () if fit_on is None else fit_on.sources
    if save_network:
        check_destination(Path(save_network), inputs)

    ledger = ReplayLedger(timeline, table, list(made), seed)
    for name, policy in made.items():
        if isinstance(policy, Policy):
            progress(name, 0)
            ledger.follow(name, policy, timeline, np.arange(timeline.patients))
    fitted: dict[str, dict[int, Policy]] = {name: {} for name in learners}
    parts = len(np.unique(fold))
    for done, (part, rest, reported) in enumerate(_splits(timeline, fold, apart) if fitted else ()):
        training = training_set(rest, table, weighting, seed, device)
        for name, learner in learners.items():
            progress(f"Fold {done + 1} of {parts}: {name}", done / parts)
            fitted[name][part] = learner.fit(training)
            ledger.follow(name, fitted[name][part], reported, np.flatnonzero(fold == part))
    for name, fits in fitted.items():
        own = (fit.note for fit in fits.values() if fit.note and fit.note != learners[name].note)
        notes += [f"{name}: {note}" for note in dict.fromkeys(own)]
    if to_save:
        progress(f"Saving {to_save}", 1)
        network: Any = fitted[to_save].get(0)
        if apart is None:
            network = learners[to_save].fit(training_set(timeline, table, weighting, seed, device))
        network.save(save_network)
        notes.append(f"{save_network} holds {to_save}. Use it on patients it was not fitted on.")

    arguments = {
        "cohort": _files(cohort),
        "columns": cohort.columns,
        "policies": specs_argument(specs),
        "rewards": rewards_argument(given),
        "weighting": weighting,
        "folds": folds,
        "seed": seed,
        "device": device,
    }
    if fit_on is not None:
        arguments["fit_on"] = _files(fit_on) or "built-in"
    details = {
        "rewards_in_force": table.to_frame().to_dicts(),
        "fitted": {name: [p.describe() for p in by.values()] for name, by in fitted.items()},
    }
    run = Run("replay", arguments, inputs, details)
    kind = ReplayByClass if table.lesion_level else Replay
    return kind(timeline, table, ledger, fold, fitted, run, notes)


def as_cohort(cohort: Any, columns: Mapping[str, str] | None = None) -> Cohort:
    if isinstance(cohort, Cohort):
        return cohort
    if cohort is None or (isinstance(cohort, str) and cohort == "built-in"):
        return built_in_cohort()
    return read_cohort(cohort, columns=columns)


def cohort_argument(cohort: Cohort) -> str | None:
    """How `run.json` names a cohort that came from no file."""
    return None if cohort.simulated and cohort is built_in_cohort() else "<a cohort in memory>"


def _files(cohort: Cohort) -> list[str] | str | None:
    return [str(path) for path in cohort.sources] or cohort_argument(cohort)


def _priced(timeline: Timeline, table: RewardTable, weighting: str) -> Timeline:
    """The timeline with its patients' own reward tables, if they have any."""
    check_table(timeline, table)
    tables = tables_from_columns(table, timeline.cohort.rows)
    if tables is None:
        return timeline
    if weighting != "natural":
        raise InputError("Patients' own reward tables cannot be combined with --weighting.")
    return Timeline(timeline.cohort, timeline.rows, tables)


def _splits(
    timeline: Timeline, fold: Array, apart: Timeline | None
) -> Iterator[tuple[int, Timeline, Timeline]]:
    """Each fold, the patients to fit on, and the patients to report on."""
    if apart is not None:
        yield 0, apart, timeline
        return
    for part in np.unique(fold).tolist():
        rest, held_out = np.flatnonzero(fold != part), np.flatnonzero(fold == part)
        yield part, timeline.select(rest), timeline.select(held_out)


def _fitting_note(learners: Mapping[str, Learner], how: str) -> str:
    return f"Fitted {how}: {', '.join(learners)}. Intervals hold those fits fixed."


def _network_to_save(specs: Mapping[str, Any], path: Path) -> str:
    if path.suffix != ".safetensors":
        raise InputError(f"The name of a saved network ends in .safetensors, unlike {path}.")
    names = [name for name in specs if kind_of(specs[name]).saveable]
    if len(names) != 1:
        raise InputError(f"--save-network needs exactly one dqn policy, not {len(names)}.")
    return names[0]
