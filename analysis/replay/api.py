"""Replay a recorded cohort under several policies."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from ...cohorts.errors import InputError
from ...cohorts.files import check_destination
from ...cohorts.model import built_in_cohort
from ...cohorts.recorded import Cohort, read_cohort
from ...policies.rewards import read_rewards
from ...policies.specs import PolicySpecs, kind_of, make_policy, named
from ..interface import Options, ReplayKeywords, analysis
from ..reporting import Progress, no_progress
from .by_class import ReplayByClass
from .folds import training_set
from .ledger import ReplayLedger
from .result import Replay
from .study import ReplayStudy, input_files

DEFAULT_POLICIES = ("naive", "threshold", "expected-reward", "dqn")


@analysis(
    repeats="cohort policies fit_on",
    writes="summary.csv intervals.csv differences.csv curve.csv curve.svg rewards.csv "
    "decisions.parquet",
)
def replay(
    cohort: Any = None,
    policies: PolicySpecs | None = None,
    *,
    fit_on: Any = None,
    save_network: str | Path | None = None,
    **keywords: Unpack[ReplayKeywords],
) -> Replay:
    """Count what each policy would catch, monitor and excise in a recorded cohort.

    Policies that need fitting are cross-validated by patient, or else fitted on `fit_on`.

    Args:
        cohort: A `Cohort`, or whatever `read_cohort` takes. By default, the built-in cohort.
        policies: The policies to compare, as specs such as `"threshold:excise=0.2"` or as objects.
            By default, `naive`, `threshold`, `expected-reward` and `dqn`.
        fit_on: Another cohort to fit on, in place of folds.
        save_network: A `.safetensors` file for `dqn`, fitted on all the training patients.
        **keywords: The options that analyses share. See `ReplayKeywords`.

    Returns:
        Each policy's tallies, with intervals and paired differences.

    Raises:
        InputError: If an input is unreadable, if the cohort cannot support a policy or the table,
            or if a policy was fitted on any of the patients that it would be reported on.
    """
    options = Options.of(replay, keywords)
    specs = named(DEFAULT_POLICIES if policies is None else policies)
    table, columns, progress = read_rewards(options.rewards), options.columns, options.progress
    to_save = _network_to_save(specs, Path(save_network)) if save_network else None
    progress("Reading", 0)
    cohort, fit_on = _both_read(cohort, fit_on, columns)
    if save_network:
        check_destination(Path(save_network), input_files(cohort, specs, table, fit_on))
    study = ReplayStudy.prepare(cohort, specs, replace(options, rewards=table), fit_on)
    result = run_replay(study, progress)
    if to_save:
        progress(f"Saving {to_save}", 1)
        _fitted_on_all(study, to_save).save(save_network)
        study.notes.append(
            f"{save_network} holds {to_save}. Use it on patients it was not fitted on."
        )
    return result


def run_replay(study: ReplayStudy, progress: Progress = no_progress) -> Replay:
    """Follow every patient under each policy. A fitted policy meets only its held-out patients."""
    timeline, table = study.timeline, study.rewards
    ledger = ReplayLedger(timeline, table, list(study.specs), study.options.seed)
    for name, policy in study.fixed.items():
        progress(name, 0)
        ledger.follow(name, policy, timeline, np.arange(timeline.patients))
    for done, (fold, held_out) in enumerate(study.held_out()):
        progress("Following held-out patients", done / len(study.folds))
        for name, policy in fold.policies.items():
            ledger.follow(name, policy, held_out, fold.patients)
    return (ReplayByClass if table.lesion_level else Replay)(study, ledger, study.run())


def as_cohort(cohort: Any, columns: Mapping[str, str] | None = None) -> Cohort:
    """Return a `Cohort` as it is, read one from files, or give the built-in one for None."""
    if isinstance(cohort, Cohort):
        if columns and dict(columns) != cohort.columns:
            raise InputError("This cohort has been read already. Give `columns` to read_cohort.")
        return cohort
    if cohort is None or (isinstance(cohort, str) and cohort == "built-in"):
        return built_in_cohort()
    return read_cohort(cohort, columns=columns)


def _both_read(
    cohort: Any, fit_on: Any, columns: Mapping[str, str] | None
) -> tuple[Cohort, Cohort | None]:
    """If only one of the two has still to be read, `columns` is for that one."""
    one_unread = fit_on is not None and isinstance(cohort, Cohort) != isinstance(fit_on, Cohort)

    def read(source: Any) -> Cohort:
        return source if one_unread and isinstance(source, Cohort) else as_cohort(source, columns)

    return read(cohort), None if fit_on is None else read(fit_on)


def _fitted_on_all(study: ReplayStudy, name: str) -> Any:
    if study.fit_on:
        return study.fitted[name][0]
    learner: Any = make_policy(study.specs[name], name, study.rewards, study.options.device)
    return learner.fit(training_set(study.timeline, study.rewards, study.options))


def _network_to_save(specs: Mapping[str, Any], path: Path) -> str:
    if path.suffix != ".safetensors":
        raise InputError(f"The name of a saved network ends in .safetensors, unlike {path}.")
    names = [name for name in specs if kind_of(specs[name]).saveable]
    if len(names) != 1:
        raise InputError(f"--save-network needs exactly one dqn policy, not {len(names)}.")
    return names[0]
