"""Rules that need no fitting."""

from dataclasses import asdict, dataclass
from math import inf
from typing import Any, Self

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import BENIGN_KINDS
from ..actions import Action
from ..observation import Observation
from ..policy import Policy
from ..registry import Spec, register
from ..rewards import RewardTable

NAIVE_CUT_OFF = 0.5


def graded(monitor: Array, excise: Array) -> Array:
    """Excise where `excise`, else monitor where `monitor`, else dismiss."""
    actions: Array = (monitor | excise).view(np.int8) + excise.view(np.int8)
    return actions


@dataclass(frozen=True)
class Always(Policy):
    """Takes the same action on every lesion."""

    action: Action
    thread_safe = True
    reads_earlier_scores = False
    reads_score = False

    @property
    def dismisses_below(self) -> float:
        return inf if self.action == Action.DISMISS else 0

    def act(self, seen: Observation) -> Array:
        return np.full(len(seen), self.action, np.int8)


@register(
    "dismiss-all",
    uses_ai=False,
    description="Leaves every lesion in place, to mark one extreme.",
)
@dataclass(frozen=True)
class DismissAll(Always):
    action: Action = Action.DISMISS


@register(
    "excise-all",
    uses_ai=False,
    description="Excises every lesion, to mark one extreme.",
)
@dataclass(frozen=True)
class ExciseAll(Always):
    action: Action = Action.EXCISE


@register(
    "no-surveillance",
    uses_ai=False,
    colour="#777777",
    description="Invites nobody, so patients must notice their own melanomas.",
)
class NoSurveillance(DismissAll):
    """Nobody is invited: melanomas are found by their owners, or not at all."""

    invites = False


@register(
    "perfect",
    uses_ai=False,
    diagnoses=True,
    colour="#000000",
    description="Is told what each lesion really is, which no clinic knows.",
)
@dataclass(frozen=True)
class Perfect(Policy):
    """The best action for the truth, which the clinic tells to this policy alone."""

    rewards: RewardTable
    thread_safe = told_truth = True
    reads_earlier_scores = False
    reads_score = False

    @classmethod
    def from_spec(cls, spec: Spec) -> Self:
        return cls(spec.rewards)

    def act(self, seen: Observation) -> Array:
        raise TypeError("An observation does not hold the truth; only a clinic can run `perfect`.")

    def act_on_truth(self, seen: Observation, truth: Array) -> Array:
        table, visits = self.rewards, seen.visits
        best = table.best_action.take(truth)
        if visits.tables is None:
            return best
        own = table.codes[visits.tables[:, :, : len(table.actions)].argmax(axis=2)]
        row = table.row_of[truth]
        return np.where(row >= 0, own[visits.per_row(np.arange(len(own))), row], best)


@register(
    "naive",
    options=["rule"],
    diagnoses=True,
    family="rule",
    colour="#E69F00",
    description="Takes the AI at its word, and acts on whichever diagnosis it finds likeliest.",
)
@dataclass(frozen=True)
class Naive(Policy):
    """Takes the most probable class as the truth, or else the likelier of cancer and none."""

    rewards: RewardTable
    by_malignancy: bool = False
    thread_safe = True
    reads_earlier_scores = False

    @classmethod
    def from_spec(cls, spec: Spec) -> Self:
        rewards = spec.rewards
        # As in Barata et al., where the only choice is whether to excise any kind of cancer.
        two_ways = rewards.lesion_level and rewards.actions == (Action.DISMISS, Action.EXCISE)
        rule = spec.options.get("rule", "malignancy" if two_ways else "top-class")
        if rule == "malignancy":
            spec.check_manages()
        elif rule != "top-class":
            raise spec.error("naive takes only rule=top-class or rule=malignancy.")
        return cls(rewards, rule == "malignancy")

    @property
    def dismisses_below(self) -> float:
        return NAIVE_CUT_OFF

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
class CutOffRule(Policy):
    """A rule whose fields are all cut-offs of the score. Infinity stands for never."""

    thread_safe = True
    reads_earlier_scores = False

    def score_cut_offs(self) -> dict[str, float]:
        return {name: score for name, score in asdict(self).items() if score < inf}

    def describe(self) -> dict[str, float | str]:
        return worded(asdict(self))

    def fitted_options(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Threshold(CutOffRule):
    """Excises a lesion that scores `excise` or more, and monitors one that scores `monitor`."""

    excise: float
    monitor: float = inf

    @property
    def dismisses_below(self) -> float:
        return min(self.excise, self.monitor)

    def act(self, seen: Observation) -> Array:
        return graded(seen.score >= self.monitor, seen.score >= self.excise)

    def beliefs(self, seen: Observation) -> Array | None:
        return seen.probabilities


@dataclass(frozen=True)
class Change(CutOffRule):
    """Short-term monitoring: keep an image of a suspicious lesion, and excise it if it changes.

    A lesion found stable goes back to routine checks, unless it scores `keep` or more.
    """

    excise: float
    monitor: float
    keep: float = inf
    needs_change = True

    @property
    def dismisses_below(self) -> float:
        return min(self.excise, self.monitor)

    def act(self, seen: Observation) -> Array:
        monitor = (seen.score >= self.monitor) & (~seen.monitored | (seen.score >= self.keep))
        return graded(monitor, (seen.score >= self.excise) | seen.changed)


def worded(cut_offs: dict[str, float]) -> dict[str, float | str]:
    """Return the cut-offs as a run records them, with infinity written as `never`."""
    return {name: "never" if value == inf else value for name, value in cut_offs.items()}
