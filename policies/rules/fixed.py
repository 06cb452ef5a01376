"""Policies that are a plain rule."""

from dataclasses import asdict, dataclass
from math import inf

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import BENIGN_KINDS
from ..actions import Action
from ..observation import Observation
from ..policy import Policy
from ..rewards import RewardTable

NAIVE_CUT_OFF = 0.5


def graded(monitor: Array, excise: Array) -> Array:
    """Excise where `excise`, else monitor where `monitor`, else dismiss."""
    actions: Array = (monitor | excise).view(np.int8) + excise.view(np.int8)
    return actions


@dataclass(frozen=True)
class Always(Policy):
    action: Action
    thread_safe = True

    def act(self, seen: Observation) -> Array:
        return np.full(len(seen), self.action, np.int8)


class NoSurveillance(Always):
    """Nobody is invited: melanomas are found by their owners, or not at all."""


class Perfect(Policy):
    """The best action for the truth, which the clinic tells to this policy alone."""

    thread_safe = True

    def __init__(self, rewards: RewardTable) -> None:
        self.best_action = rewards.best_action

    def act(self, seen: Observation) -> Array:
        raise TypeError("An observation does not hold the truth; only a clinic can run `perfect`.")


@dataclass(frozen=True)
class Naive(Policy):
    """Takes the most probable class as the truth, or else the likelier of cancer and none."""

    rewards: RewardTable
    by_malignancy: bool = False
    thread_safe = True

    def act(self, seen: Observation) -> Array:
        if seen.probabilities is None:
            excise = seen.score > NAIVE_CUT_OFF
            return graded(excise, excise)
        if self.by_malignancy:
            excise = seen.probabilities @ ~np.isin(seen.classes, BENIGN_KINDS) > NAIVE_CUT_OFF
            return graded(excise, excise)
        best = self.rewards.best_action[list(seen.classes)]
        actions: Array = best[seen.probabilities.argmax(axis=1)]
        return actions

    def beliefs(self, seen: Observation) -> Array | None:
        return seen.probabilities


@dataclass(frozen=True)
class Threshold(Policy):
    excise: float
    monitor: float = inf
    thread_safe = True

    def act(self, seen: Observation) -> Array:
        return graded(seen.score >= self.monitor, seen.score >= self.excise)

    def beliefs(self, seen: Observation) -> Array | None:
        return seen.probabilities

    def describe(self) -> dict[str, float | str]:
        return worded(asdict(self))


@dataclass(frozen=True)
class Change(Policy):
    """Short-term monitoring: keep an image of a suspicious lesion, and excise it if it changes.

    A lesion found stable goes back to routine checks, unless it scores `keep` or more.
    """

    excise: float
    monitor: float
    keep: float = inf
    thread_safe = True
    needs_change = True

    def act(self, seen: Observation) -> Array:
        monitor = (seen.score >= self.monitor) & (~seen.monitored | (seen.score >= self.keep))
        return graded(monitor, (seen.score >= self.excise) | seen.changed)

    def describe(self) -> dict[str, float | str]:
        return worded(asdict(self))


def worded(cut_offs: dict[str, float]) -> dict[str, float | str]:
    return {name: "never" if value == inf else value for name, value in cut_offs.items()}
