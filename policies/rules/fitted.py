"""`threshold` and `change`: rules whose cut-offs are fitted, unless the user gives them."""

from dataclasses import dataclass, field
from functools import partial
from math import inf

import numpy as np

from ...cohorts.errors import InputError
from ..actions import Action
from ..policy import Learner, Policy, Training
from ..registry import Spec, register
from .class_cut_offs import CANCERS, ClassThresholdLearner, ClassThresholds
from .cut_offs import best_for_one_visit, meet_sensitivity
from .fixed import Change, Threshold
from .tuning import GOAL_OPTIONS, FreeCutOff, Goal, tune

BY_CANCER = {kind.name.lower(): kind for kind in CANCERS}
OPTIONS = ("excise", "monitor", "sensitivity", *BY_CANCER, *GOAL_OPTIONS)
FIRST_SHARES = (0.1, 0.01, 0.001, 0.0001)  # of lesions, that the first trials of `change` monitor


@register(
    "threshold",
    options=OPTIONS,
    diagnoses=True,
    family="rule",
    colour="#0072B2",
    description="Excises a lesion when the AI's score reaches a cut-off, and may monitor from a "
    "lower one.",
)
@dataclass(frozen=True)
class ThresholdLearner(Learner):
    """Fits the cut-offs that earn most, or else the highest one that meets `sensitivity`."""

    sensitivity: float | None = None
    monitor: float | None = None
    by_class: bool = False  # a cut-off for each cancer, if the classifier tells them apart
    goal: Goal = field(default_factory=Goal)

    @classmethod
    def from_spec(cls, spec: Spec) -> Policy | Learner:
        if "excise" in spec.options:
            spec.check_manages()
        if "monitor" in spec.options:
            spec.check_monitors()
        sensitivity = spec.shares(["sensitivity"]).get("sensitivity")
        for rival in "excise", "mel":
            if sensitivity is not None and rival in spec.options:
                raise spec.error(f"give {rival} or sensitivity, not both.")
        if spec.rewards.lesion_level and "excise" not in spec.options:
            return cls._for_each_cancer(spec, sensitivity)
        spec.check_options(["excise", "monitor", "sensitivity", *GOAL_OPTIONS])
        given = _in_order(spec, ["excise", "monitor"])
        goal = Goal.of(spec.options, spec.text, free="excise" not in given and sensitivity is None)
        if "excise" in given:
            return Threshold(**given)
        return cls(sensitivity, given.get("monitor"), goal=goal)

    @classmethod
    def _for_each_cancer(cls, spec: Spec, sensitivity: float | None) -> Policy | Learner:
        cancers = {name: kind for name, kind in BY_CANCER.items() if kind in spec.rewards.classes}
        spec.check_options([*cancers, "sensitivity"])
        given = {cancers[name]: cut_off for name, cut_off in spec.cut_offs(cancers).items()}
        if len(given) == len(cancers):
            return ClassThresholds(spec.rewards, given)
        if given:
            return ClassThresholdLearner(given, sensitivity)
        return cls(sensitivity, by_class=True)

    def fit(self, training: Training) -> Policy:
        if self.by_class and training.seen.probabilities is not None:
            return ClassThresholdLearner({}, self.sensitivity).fit(training)
        monitor = self.monitor
        if Action.MONITOR not in training.rewards.actions:
            monitor = inf
        if self.sensitivity is not None:
            return meet_sensitivity(training, self.sensitivity, inf if monitor is None else monitor)
        start = best_for_one_visit(training, monitor)
        if training.trial is None and self.goal == Goal():
            return Threshold(**start)
        fixed = {} if monitor is None else {"monitor": start.pop("monitor")}
        starts = [start]
        if not fixed:
            starts.append(dict.fromkeys(start, min(start.values())))
        build = partial(_rule, Threshold, fixed)
        return tune(build, dict.fromkeys(start, FreeCutOff()), training, self.goal, starts)


@register(
    "change",
    options=["excise", "monitor", "keep", *GOAL_OPTIONS],
    family="rule",
    colour="#56B4E9",
    description="Monitors lesions that the AI scores as suspicious, and excises those that change"
    " or score very high.",
)
@dataclass(frozen=True)
class ChangeLearner(Learner):
    """Fits the cut-offs of `Change` that are not given."""

    given: dict[str, float]
    goal: Goal = field(default_factory=Goal)
    needs_change = True

    @classmethod
    def from_spec(cls, spec: Spec) -> Policy | Learner:
        spec.check_monitors()
        given = _in_order(spec, ["excise", "monitor", "keep"])
        fixed = {"excise", "monitor"} <= set(given)
        goal = Goal.of(spec.options, spec.text, free=not fixed)
        return Change(**given) if fixed else cls(given, goal)

    def fit(self, training: Training) -> Policy:
        if training.trial is None:
            raise InputError("The change policy needs lesions that are seen more than once.")
        starts = [
            {"monitor": score, "excise": excise, "keep": keep}
            for score in np.quantile(training.seen.score, 1 - np.array(FIRST_SHARES))
            # Where melanomas are common, it pays to excise at once, far from "never".
            for excise, keep in ((inf, score), (inf, inf), (score, inf))
        ]
        free = {name: FreeCutOff() for name in starts[0] if name not in self.given}
        return tune(partial(_rule, Change, self.given), free, training, self.goal, starts)


def _rule(kind: type[Threshold | Change], given: dict[str, float], **free: float) -> Policy:
    """Return the rule, with `never` for a free `monitor` that lies too high to act."""
    cut_offs = given | free
    if free.get("monitor", -1) >= cut_offs["excise"]:
        cut_offs["monitor"] = inf
    return kind(**cut_offs)


def _in_order(spec: Spec, names: list[str]) -> dict[str, float]:
    given = spec.cut_offs(names)
    if given.get("excise", inf) < given.get("monitor", 0) < inf:
        raise spec.error("monitor must not be above excise.")
    return given
