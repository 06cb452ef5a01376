"""`threshold` and `change`: rules whose cut-offs are fitted, unless the user gives them."""

from dataclasses import dataclass
from math import inf

from ...cohorts.errors import InputError
from ..actions import Action
from ..policy import Learner, Policy, Training
from ..registry import Spec, register
from .class_cut_offs import CANCERS, ClassThresholdLearner, ClassThresholds
from .cut_offs import best_for_one_visit, cut_off_grid, meet_sensitivity, search
from .fixed import Change, Threshold

BY_CANCER = {kind.name.lower(): kind for kind in CANCERS}
OPTIONS = ("excise", "monitor", "sensitivity", *BY_CANCER)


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
        spec.check_options(["excise", "monitor", "sensitivity"])
        given = _in_order(spec, ["excise", "monitor"])
        return Threshold(**given) if "excise" in given else cls(sensitivity, given.get("monitor"))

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
        if training.trial is None:
            return Threshold(**start)
        fixed = {} if monitor is None else {"monitor": start.pop("monitor")}
        return search(lambda **free: Threshold(**free, **fixed), [start], training)


@register(
    "change",
    options=["excise", "monitor", "keep"],
    family="rule",
    colour="#56B4E9",
    description="Monitors lesions that the AI scores as suspicious, and excises those that change"
    " or score very high.",
)
@dataclass(frozen=True)
class ChangeLearner(Learner):
    """Fits the cut-offs of `Change` that are not given, for the highest reward."""

    given: dict[str, float]
    needs_change = True

    @classmethod
    def from_spec(cls, spec: Spec) -> Policy | Learner:
        spec.check_monitors()
        given = _in_order(spec, ["excise", "monitor", "keep"])
        return Change(**given) if {"excise", "monitor"} <= set(given) else cls(given)

    def fit(self, training: Training) -> Policy:
        if training.trial is None:
            raise InputError("The change policy needs lesions that are seen more than once.")
        grid = cut_off_grid(training)
        middle = grid[len(grid) // 3]
        starts = [
            {name: value for name, value in start.items() if name not in self.given}
            for start in (
                {"monitor": middle, "excise": inf, "keep": inf},
                {"monitor": middle, "excise": inf, "keep": middle},
            )
        ]
        return search(lambda **free: Change(**free, **self.given), starts, training)


def _in_order(spec: Spec, names: list[str]) -> dict[str, float]:
    given = spec.cut_offs(names)
    if given.get("excise", inf) < given.get("monitor", 0) < inf:
        raise spec.error("monitor must not be above excise.")
    return given
