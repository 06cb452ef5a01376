"""The tallies of each policy under each of many reward tables."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ...policies.rewards import RewardTable
from ...policies.specs import kind_of
from ...simulator.generated import comparable_by_reward
from ..execution import Runner
from ..replay import NOT_SHOWN, Replay, ReplayStudy, run_replay
from ..simulation import Simulation, run_study
from ..statistics import Comparison
from .cells import named_cells, same_cells, with_cells
from .one_visit import OneVisit
from .points import TIE
from .studies import AnyStudy, under_table

TABLES_PER_PART = 5000  # where they are tallied all at once
# Each management table has its own idea of the right action, so these do not compare.
BY_OWN_STANDARD = "^(right|accuracy|mean_recall|sensitivity_.*)$"


class _BaseCase(NamedTuple):
    """What a worker needs to tally any other table."""

    study: AnyStudy
    actions: dict[str, Array]  # of a replay: each policy's action for each row of the cohort


class RewardSweep:
    """Tallies a study under other tables, in frames with a row per table (`point`) and policy."""

    def __init__(self, study: AnyStudy, runner: Runner) -> None:
        self.study, self.runner, self.base_table = study, runner, study.rewards
        self.base_result: Replay | Simulation
        if isinstance(study, ReplayStudy):
            self.base_result = run_replay(study, runner.progress)
            self.one_visit = OneVisit.of(self.base_result)
            actions, policies = self.base_result.actions, {}
        else:
            self.base_result, self.one_visit = run_study(study, runner.progress), None
            actions, policies = {}, study.policies
        self._base_case = _BaseCase(study, actions)
        self.trained_ranges = [p.table_range for p in policies.values() if p.table_range]

    def in_trained_range(self, cells: Array) -> Array:
        """For each row of `cells` (tables, cells): whether every network was trained for it."""
        within = np.ones(len(cells), bool)
        for trained in self.trained_ranges:
            for at, table in enumerate(cells):
                try:
                    trained.check(table.reshape(1, 2, -1))
                except InputError:
                    within[at] = False
        return within

    def tally_cells(self, cells: Array, stage: str = "Reward tables") -> pl.DataFrame:
        """Tally tables shaped like the base table, given as `cells` (tables, cells)."""
        if self.one_visit is None:
            return self.tally_tables([with_cells(self.base_table, row) for row in cells], stage)
        tables = cells.reshape(len(cells), len(self.base_table.classes), -1)
        parts = np.split(tables, range(TABLES_PER_PART, len(tables), TABLES_PER_PART))
        return self._map(OneVisit.tallies, self.one_visit, parts, stage)

    def tally_tables(
        self, tables: Sequence[RewardTable], stage: str = "Reward tables"
    ) -> pl.DataFrame:
        """Tally tables of any shape."""
        if self.one_visit and same_cells([self.base_table, *tables]):
            return self.tally_cells(
                np.array([list(named_cells(t).values()) for t in tables]), stage
            )
        if usable := [table.cells for table in tables if table.for_monitoring]:
            for trained in self.trained_ranges:  # before the first table, not at the one that fails
                trained.check(np.array(usable))
        # Copies, since what a table has cached would change the hash that its part is stored by.
        return self._map(_tally_table, self._base_case, list(map(replace, tables)), stage)

    def _map(self, function: Any, shared: Any, parts: Sequence[Any], stage: str) -> pl.DataFrame:
        policies, inputs = self.study.specs, self.base_result.run.inputs
        frames = self.runner.map(
            function, shared, parts, inputs=inputs, policies=policies, stage=stage
        )
        point = (pl.int_range(pl.len()) // len(policies)).alias("point")
        kept = pl.all() if self.base_table.diagnostic else pl.exclude(BY_OWN_STANDARD)
        frame = pl.concat(frames, how="diagonal_relaxed").select(point, kept)
        return frame.with_columns(pl.col("^.*_treated$").fill_null(0))  # by tables with no `treat`


def _tally_table(base: _BaseCase, table: RewardTable) -> pl.DataFrame:
    study = under_table(base.study, table)
    if isinstance(study, ReplayStudy):
        replay = run_replay(study)
        comparison, changed = replay.comparison, [_decisions_changed(replay.actions, base.actions)]
    else:
        comparison, changed = run_study(study, defer_replications=True).comparison, []
    return comparison.summary.with_columns(*changed, *_gaps_to_best(comparison, study))


def _decisions_changed(actions: dict[str, Array], base: dict[str, Array]) -> pl.Series:
    """For each policy: of the showings that both tables lead to, those with another action."""
    counts = [
        ((now != base[name]) & (now != NOT_SHOWN) & (base[name] != NOT_SHOWN)).sum()
        for name, now in actions.items()
    ]
    return pl.Series("decisions_changed", counts, pl.Int64)


def ranked_policies(study: AnyStudy) -> list[str]:
    """Return those whose rewards may be compared: no bound, and none with more free visits."""
    real = [name for name, spec in study.specs.items() if not kind_of(spec).traits.told_truth]
    if isinstance(study, ReplayStudy) or not real:
        return real
    return comparable_by_reward({name: study.strategies[name] for name in real}, study.rewards)[0]


def _gaps_to_best(comparison: Comparison, study: AnyStudy) -> list[pl.Series]:
    """How far each policy's reward is behind the best, and whether that is beyond chance."""
    names, totals = list(comparison.groups), comparison.summary["reward"].to_numpy()
    ranked = np.isin(names, ranked_policies(study))
    if ranked.sum() < 2:
        return []
    # Sums in another order differ in the last digit, which must not decide a tie.
    best = names[np.argmax(ranked & np.isclose(totals, totals[ranked].max(), rtol=TIE, atol=0))]
    rows = []
    for name, counts in zip(names, ranked, strict=True):
        gap, low, _ = comparison.difference(best, name, "reward")
        row = gap, comparison.standard_error(best, name, "reward"), low
        bound = kind_of(study.specs[name]).traits.told_truth
        rows.append((name == best, *(row if counts or bound else [None] * 3)))
    schema = {"best": bool, "behind_best": float, "behind_best_se": float, "behind_best_low": float}
    return pl.DataFrame(rows, schema, orient="row").get_columns()
