"""The one interface that every policy has."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..cohorts.arrays import Array
from .networks import DEVICES as DEVICES
from .observation import Observation
from .rewards import RewardTable


class Policy(ABC):
    """Maps a batch of lesions to actions."""

    thread_safe = False  # whether several batches may be decided at once
    needs_change = False  # whether it is meaningless without a change signal
    note = ""  # what a result should say of its assumptions
    fitted_on: Array | None = None  # the `Cohort` fingerprints that a network was trained on

    @abstractmethod
    def act(self, seen: Observation) -> Array:
        """An int8 `Action` for each row."""

    def beliefs(self, seen: Observation) -> Array | None:
        """The probabilities behind each decision, a row per lesion, if the policy has any."""
        return None

    @property
    def trained_for(self) -> dict[str, Any] | None:
        """The `World.experience` that a sequential network learned from."""
        return None

    def for_table(self, rewards: RewardTable) -> Self:
        """The same policy under another table, if it takes the table as an input."""
        return self

    def explain(self, seen: Observation) -> dict[str, Array]:
        """What lies behind each decision, by column: the risk, and each action's value."""
        return {}

    def describe(self) -> dict[str, float | str]:
        """What fitting chose, for the record of a run."""
        return {}


@dataclass(frozen=True)
class Training:
    """The patients that a policy may be fitted on. It is never reported on them."""

    seen: Observation  # their routine visits, each lesion as if shown for the first time
    truth: Array  # a `Diagnosis` for each row
    weight: Array  # how many real lesions each row stands for; 1 unless some were oversampled
    rewards: RewardTable  # with the weighting of classes already applied
    seed: int
    device: str = "auto"
    # Where there are several visits: follows the patients under a policy, and gives its
    # total reward and the share of melanomas that it caught.
    trial: Callable[[Policy], tuple[float, float]] | None = None
    # Where the patients are generated: gives `rl` for their scenario, from a training seed.
    sequential: Callable[[int], Policy] | None = None
    # Where plain nevi and young melanomas are among the rows: those that a study would pick.
    picked: Array | None = None
    fingerprints: Callable[[], Array] | None = None  # of recorded patients, for a saved network

    def payoffs(self) -> Array:
        """What each action (a column) earns on each row, by the patient's own table if any."""
        rewards, visits = self.rewards, self.seen.visits
        if visits.tables is None:
            return rewards.by_diagnosis.take(self.truth, axis=0)
        row, visit = rewards.row_of[self.truth], visits.per_row(np.arange(len(visits.tables)))
        return np.where(row[:, None] >= 0, visits.tables[visit, row, :-2], 0.0)


class Learner(ABC):
    """A policy that must first be fitted."""

    needs_change = False
    note = ""  # what a result should say of its assumptions

    @abstractmethod
    def fit(self, training: Training) -> Policy: ...
