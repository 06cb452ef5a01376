"""A replay of `expected-reward` under another table, with the calibrations that it already has."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...cohorts.arrays import Array
from ...policies.policy import Policy
from ...policies.rewards import RewardTable, rewards_argument
from ...policies.rules import ExpectedReward
from ...simulator.recorded import Timeline
from ..replay import Replay, ReplayLedger


@dataclass(frozen=True)
class Fold:
    patients: Array
    timeline: Timeline
    policy: ExpectedReward
    weights: Array  # of the table's rows, as a column: all 1 unless the classes are balanced


@dataclass(frozen=True)
class Calibrated:
    """A calibration depends on which classes a table has, but not on its values."""

    name: str
    timeline: Timeline
    folds: list[Fold]
    seed: int

    @classmethod
    def of(cls, replay: Replay) -> Self | None:
        """None unless the replay is of this one policy, with one table for all patients."""
        timeline, (name, *others) = replay.timeline, replay.actions
        fits = replay.fitted.get(name, {})
        if others or not fits or timeline.tables is not None:
            return None
        folds = []
        for part, policy in fits.items():
            if not isinstance(policy, ExpectedReward):
                return None
            ones = replace(replay.rewards, values=np.ones_like(replay.rewards.values))
            if replay.run.arguments["weighting"] == "balanced":
                rest = timeline.lesions["truth"][replay.fold[timeline.lesions["patient"]] != part]
                ones = ones.balanced(rest, np.ones(len(rest)))
            patients = np.flatnonzero(replay.fold == part)
            folds.append(Fold(patients, timeline.select(patients), policy, ones.values[:, :1]))
        return cls(name, timeline, folds, replay.run.arguments["seed"])

    def _policies(self, table: RewardTable) -> list[ExpectedReward]:
        weighed = (replace(table, values=table.values * fold.weights) for fold in self.folds)
        return [replace(f.policy, rewards=own) for f, own in zip(self.folds, weighed, strict=True)]

    def ledger(self, table: RewardTable) -> ReplayLedger:
        ledger = ReplayLedger(self.timeline, table, [self.name], self.seed)
        for fold, policy in zip(self.folds, self._policies(table), strict=True):
            ledger.follow(self.name, policy, fold.timeline, fold.patients)
        return ledger

    def again(self, replay: Replay, table: RewardTable) -> Replay:
        """The replay that this was made of, under a table in force with the same cells."""
        arguments = replay.run.arguments | {"rewards": rewards_argument(table)}
        details = replay.run.details | {"rewards_in_force": table.to_frame().to_dicts()}
        fits: dict[int, Policy] = dict(
            zip(replay.fitted[self.name], self._policies(table), strict=True)
        )
        run = replace(replay.run, arguments=arguments, details=details)
        return replace(
            replay, rewards=table, ledger=self.ledger(table), fitted={self.name: fits}, run=run
        )
