"""`threshold` where a classifier tells several cancers apart: a cut-off for each of them."""

from dataclasses import dataclass, replace

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import BENIGN_KINDS, Diagnosis
from ...cohorts.errors import InputError
from ..observation import Observation
from ..policy import Learner, Policy, Training
from ..rewards import RewardTable
from .cut_offs import gain_by_cut_off, meet_sensitivity
from .fixed import NAIVE_CUT_OFF, worded

CANCERS = (Diagnosis.MEL, Diagnosis.BCC, Diagnosis.AKIEC)  # the gravest first
MOST_ROUNDS = 20


@dataclass(frozen=True)
class ClassThresholds(Policy):
    """Acts on the gravest cancer that reaches its cut-off, else on the likeliest benign class."""

    rewards: RewardTable
    cut_offs: dict[Diagnosis, float]
    thread_safe = True

    def act(self, seen: Observation) -> Array:
        best, benign = self.rewards.best_action, [k for k in seen.classes if k in BENIGN_KINDS]
        if not benign:
            raise InputError("Cut-offs by class need a probability for each class.")
        likeliest = np.argmax([_evidence(seen, kind) for kind in benign], axis=0)
        actions: Array = best[benign][likeliest]
        for kind in sorted(self.cut_offs, key=CANCERS.index, reverse=True):
            actions[_evidence(seen, kind) >= self.cut_offs[kind]] = best[kind]
        return actions

    def beliefs(self, seen: Observation) -> Array | None:
        return seen.probabilities

    def describe(self) -> dict[str, float | str]:
        return worded({kind.name.lower(): value for kind, value in self.cut_offs.items()})


@dataclass(frozen=True)
class ClassThresholdLearner(Learner):
    """Sets each cut-off that is not given to its best value in turn, until none moves."""

    given: dict[Diagnosis, float]
    sensitivity: float | None = None  # for melanoma

    def fit(self, training: Training) -> Policy:
        seen, rewards, given = training.seen, training.rewards, dict(self.given)
        if self.sensitivity is not None:
            given[Diagnosis.MEL] = meet_sensitivity(training, self.sensitivity).excise
        free = [k for k in CANCERS if k in rewards.classes and k in seen.classes and k not in given]
        policy = ClassThresholds(rewards, dict.fromkeys(free, NAIVE_CUT_OFF) | given)
        payoffs, rows = training.payoffs() * training.weight[:, None], np.arange(len(seen))

        def at(kind: Diagnosis, cut_off: float) -> ClassThresholds:
            return replace(policy, cut_offs=policy.cut_offs | {kind: cut_off})

        def earned(rule: Policy) -> Array:
            return payoffs[rows, rewards.column_of[rule.act(seen)]]

        for _ in range(MOST_ROUNDS):
            before = policy.cut_offs
            for kind in free:
                gain = earned(at(kind, 0)) - earned(at(kind, np.inf))
                cut_offs, gains = gain_by_cut_off(_evidence(seen, kind), gain[None])
                policy = at(kind, float(cut_offs[gains.argmax()]))
            if policy.cut_offs == before:
                break
        return policy


def _evidence(seen: Observation, kind: Diagnosis) -> Array:
    if kind == Diagnosis.MEL:
        return seen.score
    if seen.probabilities is None or kind not in seen.classes:
        raise InputError(f"A cut-off for {kind.name.lower()} needs that class's probabilities.")
    return seen.probabilities[:, seen.classes.index(kind)]
