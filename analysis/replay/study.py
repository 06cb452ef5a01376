"""A recorded cohort with its policies fitted: what a replay starts from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ...cohorts.files import options_in_force
from ...cohorts.model import built_in_cohort
from ...cohorts.recorded import Cohort
from ...policies.policy import Learner, Policy
from ...policies.rewards import RewardTable, read_rewards, rewards_argument, tables_from_columns
from ...policies.specs import make_policy, policy_files, specs_argument
from ...simulator.recorded import Timeline
from ..interface import Options
from ..reporting import Run
from .checks import check_apart, check_policies, check_table
from .folds import assign_folds, check_folds, class_weights, training_set

FITTING_OPTIONS = ("weighting", "folds", "seed", "device")


class Fold(NamedTuple):
    """Some patients, and the policies that were fitted without them."""

    number: int
    patients: Array  # positions in the whole cohort, ascending
    policies: dict[str, Policy]
    class_weights: Array  # (classes, 1): what fitting multiplied each row of the table by
    timeline: Timeline | None = None  # of these patients, if it is kept between replays


@dataclass(frozen=True)
class ReplayStudy:
    """The counterpart, for recorded patients, of a scenario's `Study`."""

    timeline: Timeline
    given_rewards: RewardTable
    specs: dict[str, Any]  # each policy, as the user named it
    fixed: dict[str, Policy]  # the policies that need no fitting
    folds: list[Fold]  # none, if no policy needs fitting
    fold_of: Array  # each patient's fold
    fit_on: Cohort | None
    options: Options  # only those that fitting depends on, since workers are sent the study
    notes: list[str]

    @classmethod
    def prepare(
        cls, cohort: Cohort, specs: dict[str, Any], options: Options, fit_on: Cohort | None = None
    ) -> Self:
        """Fit the policies that need it, by cross-validation or else on the cohort `fit_on`."""
        rewards, weighting = read_rewards(options.rewards), options.weighting
        timeline = Timeline.of(cohort, seed=options.seed)
        table = table_in_force(rewards, several_visits=timeline.several_visits)
        timeline = _with_own_tables(timeline, table, weighting)
        made = {
            name: make_policy(spec, name, table, options.device) for name, spec in specs.items()
        }
        notes = check_policies(cohort, made)
        learners = {name: policy for name, policy in made.items() if isinstance(policy, Learner)}

        if fit_on is None:
            apart, fold_of = None, assign_folds(timeline, options.folds, options.seed)
            if learners:
                check_folds(timeline, fold_of, options.folds)
            used = len(np.unique(fold_of))
            how = f"in {used} folds by patient, and reported on held-out patients"
        else:
            apart = _with_own_tables(Timeline.of(fit_on, seed=options.seed), table, weighting)
            fold_of = np.zeros(timeline.patients, np.int32)
            notes += [check_apart(cohort, fit_on), *(f"To fit on: {n}" for n in fit_on.notes)]
            if learners:
                check_policies(fit_on, learners)
                check_folds(apart, None, 1)
            how = f"on the {apart.patients:,} patients of --fit-on"

        folds = []
        numbers = np.unique(fold_of).tolist() if learners else []
        for done, number in enumerate(numbers):
            rest = apart or timeline.select(np.flatnonzero(fold_of != number))
            training, fits = training_set(rest, table, options), {}
            for name, learner in learners.items():
                options.progress(f"Fold {done + 1} of {len(numbers)}: {name}", done / len(numbers))
                fits[name] = learner.fit(training)
            weights = class_weights(rest, table, weighting)
            folds.append(Fold(number, np.flatnonzero(fold_of == number), fits, weights))
        if learners:
            notes.append(f"Fitted {how}: {', '.join(learners)}. Intervals hold those fits fixed.")
        for name, learner in learners.items():
            said = dict.fromkeys(fold.policies[name].note for fold in folds)
            more = (note.removeprefix(learner.note).strip() for note in said)
            notes += [f"{name}: {note}" for note in more if note]
        fixed = {name: policy for name, policy in made.items() if isinstance(policy, Policy)}
        options = Options(**{name: getattr(options, name) for name in FITTING_OPTIONS})
        return cls(timeline, rewards, specs, fixed, folds, fold_of, fit_on, options, notes)

    @property
    def rewards(self) -> RewardTable:
        """The table in force."""
        return table_in_force(self.given_rewards, several_visits=self.timeline.several_visits)

    @property
    def fitted(self) -> dict[str, dict[int, Policy]]:
        """The fitted policies, by name and then by the fold that was held out."""
        names = [name for name in self.specs if name not in self.fixed]
        return {name: {fold.number: fold.policies[name] for fold in self.folds} for name in names}

    @property
    def takes_any_table(self) -> bool:
        """Whether the fits hold under every table with the same rows and columns."""
        fits = (policy for fold in self.folds for policy in fold.policies.values())
        follow = all(fit.follows_table and not fit.table_range for fit in fits)
        return follow and not self.fixed and self.timeline.tables is None

    def held_out(self) -> Iterator[tuple[Fold, Timeline]]:
        """Yield each fold with its patients' visits, one at a time to spare memory."""
        for fold in self.folds:
            whole = self.timeline if self.fit_on else None
            yield fold, fold.timeline or whole or self.timeline.select(fold.patients)

    def for_many_tables(self) -> Self:
        """Return the study with its folds' visits kept, if other tables will reuse the folds."""
        if not self.takes_any_table:
            return self
        return replace(self, folds=[fold._replace(timeline=own) for fold, own in self.held_out()])

    def under_table(self, table: RewardTable) -> Self:
        """Return the study under a new reward table, refitting only if a policy depends on it."""
        old = self.given_rewards
        if not self.takes_any_table or (table.classes, table.actions) != (old.classes, old.actions):
            options = replace(self.options, rewards=table)
            return self.prepare(self.timeline.cohort, self.specs, options, self.fit_on)

        def under(fold: Fold) -> Fold:
            weighted = replace(table, values=table.values * fold.class_weights)
            return fold._replace(
                policies={name: fit.for_table(weighted) for name, fit in fold.policies.items()}
            )

        return replace(self, given_rewards=table, folds=list(map(under, self.folds)))

    def run(self) -> Run:
        """Return what it takes to repeat this replay."""
        cohort = self.timeline.cohort
        read = next((each for each in (cohort, self.fit_on) if each and each.sources), cohort)
        other_files = self.given_rewards.source or policy_files(self.specs) or not read.sources
        reading = read.columns, (options_in_force() if other_files else {}) or read.file_options
        arguments = {
            "cohort": _cohort_argument(cohort, reading),
            "columns": read.columns,
            "policies": specs_argument(self.specs),
            "rewards": rewards_argument(self.given_rewards),
            **{name: getattr(self.options, name) for name in FITTING_OPTIONS},
        }
        if self.fit_on:
            arguments["fit_on"] = _cohort_argument(self.fit_on, reading) or "built-in"
        details = {
            "rewards_in_force": self.rewards.to_frame().to_dicts(),
            "fitted": {n: [p.describe() for p in by.values()] for n, by in self.fitted.items()},
        }
        inputs = input_files(cohort, self.specs, self.given_rewards, self.fit_on)
        return Run("replay", arguments, inputs, details, file_options=reading[1])


def table_in_force(table: RewardTable, *, several_visits: bool) -> RewardTable:
    """Return the table with its prices of time, where lesions are managed over several visits."""
    return table.over_time() if several_visits and not table.diagnostic else table


def input_files(
    cohort: Cohort, specs: Mapping[str, Any], rewards: RewardTable, fit_on: Cohort | None
) -> tuple[Path, ...]:
    """Return every file that a replay reads."""
    others = fit_on.sources if fit_on else ()
    return (*cohort.sources, *filter(None, [rewards.source]), *policy_files(specs), *others)


def _cohort_argument(cohort: Cohort, reading: tuple[Any, Any]) -> list[str] | str | None:
    """How `run.json` names a cohort. None stands for the built-in one.

    A repeat has one way of `reading`: the columns and the file options that are recorded.
    """
    if cohort.sources and (cohort.columns, cohort.file_options) == reading:
        return [str(path) for path in cohort.sources]
    if cohort.sources:
        return "<columns or file options for one cohort alone in memory>"
    return None if cohort.simulated and cohort is built_in_cohort() else "<a cohort in memory>"


def _with_own_tables(timeline: Timeline, table: RewardTable, weighting: str) -> Timeline:
    """The timeline with its patients' own reward tables, if they have any."""
    check_table(timeline, table)
    tables = tables_from_columns(table, timeline.cohort.rows)
    if tables is None:
        return timeline
    if weighting != "natural":
        raise InputError("Patients' own reward tables cannot be combined with --weighting.")
    return replace(timeline, tables=tables)
