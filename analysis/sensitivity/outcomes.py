"""The tallies of each policy under each of many reward tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...policies.rewards import RewardTable
from ...policies.specs import kind_of, specs_argument
from ..execution import Runner
from ..replay import NOT_SHOWN, Replay
from ..simulation import run_study
from ..statistics import Comparison
from ..study import Study, trained_ranges, under_table
from .cells import cells_of, with_cells
from .one_visit import OneVisit
from .recalibration import Calibrated

TABLES_PER_PART = 5000  # where they are tallied all at once
# Each management table has its own idea of the right action, so these do not compare.
BY_OWN_STANDARD = "^(right|accuracy|mean_recall|sensitivity_.*)$"


@dataclass(frozen=True)
class Subject:
    """`replay` or `simulate`, with everything but the reward table."""

    function: Callable[..., Any]
    source: Any
    policies: dict[str, Any]
    options: dict[str, Any]

    def run(self, rewards: RewardTable, **more: Any) -> Any:
        return self.function(self.source, self.policies, rewards=rewards, **self.options, **more)


class Tallier:
    """Every frame that it gives has a row per table and policy. `point` numbers the tables."""

    def __init__(self, subject: Subject, base: RewardTable, runner: Runner) -> None:
        self.subject, self.runner = subject, runner
        self.usual = subject.run(base, progress=runner.progress)
        recorded = isinstance(self.usual, Replay)
        self.base: RewardTable = (self.usual if recorded else self.usual.study).rewards
        self._specs = subject.policies if recorded else self.usual.study.specs
        self._study = None if recorded else self.usual.study
        self.trained = trained_ranges(self._study.policies) if self._study else []
        self._actions = self.usual.actions if recorded else None
        self._calibrated = Calibrated.of(self.usual) if recorded else None
        self.at_once = self._calibrated and OneVisit.of(self.usual, self._calibrated)

    def cells(self, cells: Array, stage: str) -> pl.DataFrame:
        """For tables shaped like the base table: a row of `cells` for each."""
        if self.at_once:
            tables = cells.reshape(len(cells), len(self.base.classes), -1)
            parts = np.split(tables, range(TABLES_PER_PART, len(tables), TABLES_PER_PART))
            return self._map(OneVisit.tallies, self.at_once, parts, stage)
        made = [with_cells(self.base, row) for row in cells]
        if self._calibrated:
            return self._map(_run_calibrated, (self._calibrated, self._actions), made, stage)
        return self._afresh(made, stage)

    def tables(self, tables: Sequence[RewardTable], stage: str) -> pl.DataFrame:
        cells = [cells_of(table) for table in tables]
        if all(list(own) == list(cells_of(self.base)) for own in cells):
            return self.cells(np.array([list(own.values()) for own in cells]), stage)
        return self._afresh(tables, stage)

    def _afresh(self, tables: Sequence[RewardTable], stage: str) -> pl.DataFrame:
        if self._study is None:
            return self._map(_replay, (self.subject, self._actions), tables, stage)
        for trained in self.trained:  # before the first table, not at the one that fails
            trained.check(
                np.array(
                    [table.cells for table in tables if table.for_monitoring] or [self.base.cells]
                )
            )
        return self._map(_simulate, self._study, tables, stage)

    def _map(self, function: Any, shared: Any, parts: Sequence[Any], stage: str) -> pl.DataFrame:
        policies, inputs = self._specs, self.usual.run.inputs
        frames = self.runner.map(
            function, shared, parts, inputs=inputs, policies=policies, stage=stage
        )
        point = (pl.int_range(pl.len()) // len(policies)).alias("point")
        kept = pl.all() if self.base.diagnostic else pl.exclude(BY_OWN_STANDARD)
        frame = pl.concat(frames, how="diagonal_relaxed").select(point, kept)
        return frame.with_columns(pl.col("^.*_treated$").fill_null(0))  # by tables with no `treat`


Actions = dict[str, Array]


def _replay(shared: tuple[Subject, Actions], table: RewardTable) -> pl.DataFrame:
    subject, usual = shared
    result = subject.run(table)
    standing = _standing(result.comparison, specs_argument(subject.policies))
    frame: pl.DataFrame = result.comparison.summary
    return frame.with_columns(_changed(result.actions, usual), *standing)


def _simulate(study: Study, table: RewardTable) -> pl.DataFrame:
    comparison = run_study(under_table(study, table), defer_replications=True).comparison
    return comparison.summary.with_columns(_standing(comparison, specs_argument(study.specs)))


def _run_calibrated(shared: tuple[Calibrated, Actions], table: RewardTable) -> pl.DataFrame:
    calibrated, usual = shared
    ledger = calibrated.ledger(table)
    return ledger.comparison().summary.with_columns(_changed(ledger.actions, usual))


def _changed(actions: Actions, usual: Actions) -> pl.Series:
    """Of the showings that both tables lead to, those with another action."""
    counts = [
        ((now != usual[name]) & (now != NOT_SHOWN) & (usual[name] != NOT_SHOWN)).sum()
        for name, now in actions.items()
    ]
    return pl.Series("decisions_changed", counts, pl.Int64)


def _standing(comparison: Comparison, specs: dict[str, str]) -> list[pl.Series]:
    """How far each policy's reward is behind the best, and whether that is beyond chance."""
    names, totals = list(comparison.groups), comparison.summary["reward"].to_numpy()
    real = np.array([not kind_of(specs[name]).traits.told_truth for name in names])
    if real.sum() < 2:
        return []
    # Sums in another order differ in the last digit, which must not decide a tie.
    best = np.argmax(real & np.isclose(totals, totals[real].max(), rtol=1e-12, atol=0))
    gaps, lows, _ = zip(
        *(comparison.difference(names[best], n, "reward") for n in names), strict=True
    )
    errors = [comparison.standard_error(names[best], name, "reward") for name in names]
    return [
        pl.Series("best", np.arange(len(real)) == best),
        pl.Series("behind_best", gaps),
        pl.Series("behind_best_se", errors, pl.Float64),
        pl.Series("behind_best_low", lows, pl.Float64),
    ]
