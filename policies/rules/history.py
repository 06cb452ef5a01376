"""`history`: add up points for a lesion's signs, and act on the risk that they give."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import Diagnosis
from ...cohorts.errors import InputError
from ...cohorts.randomness import branch, uniform
from ..observation import Observation
from ..policy import Learner, Policy, Training
from ..registry import Spec, register
from .fixed import graded, worded
from .signs import SIGNS, Ranks, points_of
from .tuning import GOAL_OPTIONS, Free, Goal, tune_smoothly

TUNED = ("excise", "monitor", "keep")
RISKS = Free(1e-4, 1, log=True)
# The rule under which the points are fitted, and from which tuning starts (an assumption).
FIRST_CUT_OFFS = {"excise": 0.1, "monitor": 0.01, "keep": 0.03}
# Images have no price, so they are not tuned. These keep fewer than usual care does.
IMAGE_SHARE, FLAGGED_TIMES = 0.05, 4
ROUNDS = 2  # of fitting the points to the lesions that the last round's rule left in place
SURE_RISK, LEAST_CHANCE = 0.01, 0.002  # a benign row is sampled in proportion to its risk
FEWEST_ROWS = 10_000  # a small cohort is sampled more densely
PENALTY = 0.1  # on each squared departure from the first points, for signs that are seldom seen


@dataclass(frozen=True, eq=False)
class History(Policy):
    """Its cut-offs are risks. `keep` stands in for `monitor` once a lesion has a kept image."""

    ranks: Ranks
    weights: Array  # the points of each of `SIGNS`
    excise: float
    monitor: float
    keep: float
    image: float  # the share of lesions that are imaged at a first visit, with no recall
    imaged_from: tuple[float, float]  # the scores that it takes then, and when flagged later
    thread_safe = True
    reads_earlier_scores = False  # it keeps its own notes of them

    def act(self, seen: Observation) -> Array:
        return self._decide(seen, points_of(seen, self.ranks, self.weights))

    def act_with_risk(self, seen: Observation) -> tuple[Array, Array]:
        points = points_of(seen, self.ranks, self.weights)
        return self._decide(seen, points), expit(points)

    def _decide(self, seen: Observation, points: Array) -> Array:
        def reaches(risk: float) -> Array:
            reached: Array = points >= np.float32(logit(min(risk, 1)))
            return reached

        monitor = (reaches(self.keep) & seen.imaged) | (reaches(self.monitor) & ~seen.imaged)
        if self.image:
            at_first, if_flagged = (seen.score >= score for score in self.imaged_from)
            seen.keep_images((seen.first_visit & at_first) | (seen.flagged & if_flagged))
        return graded(monitor, reaches(self.excise))

    def explain(self, seen: Observation) -> dict[str, Array]:
        return {"risk": expit(points_of(seen, self.ranks, self.weights))}

    def fitted_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*TUNED, "image")}

    def describe(self) -> dict[str, float | str]:
        points = zip(SIGNS, self.weights.tolist(), strict=True)
        return worded(self.fitted_options()) | {f"points_{sign}": each for sign, each in points}


@register(
    "history",
    options=[*TUNED, "image", *GOAL_OPTIONS],
    family="rule",
    colour="#882255",
    description="Adds up points for a lesion's AI score, its rise, newness and change, and "
    "excises or monitors by the total.",
)
@dataclass(frozen=True)
class HistoryLearner(Learner):
    """Fits the points by logistic regression, and then tunes the cut-offs that are not given."""

    given: dict[str, Any]
    image: float = IMAGE_SHARE
    goal: Goal = field(default_factory=Goal)

    @classmethod
    def from_spec(cls, spec: Spec) -> Self:
        spec.check_monitors()
        given = spec.cut_offs(TUNED)
        goal = Goal.of(spec.options, spec.text, free=len(given) < len(TUNED))
        return cls(given, **spec.shares(["image"]), goal=goal)

    def fit(self, training: Training) -> Policy:
        if training.trial is None:
            raise InputError("The history policy needs lesions that are seen more than once.")
        ranks = Ranks.of(training.seen.score, training.weight)
        first = np.array([points for points, _ in SIGNS.values()])
        passing = np.minimum([self.image, FLAGGED_TIMES * self.image], 1)
        scores = tuple(np.quantile(training.seen.score, 1 - passing, method="lower").tolist())
        rule = History(ranks, first, **FIRST_CUT_OFFS, image=self.image, imaged_from=scores)
        for _ in range(ROUNDS):
            rule = replace(rule, weights=_regression(*_examples(rule, training), first))
        rule = replace(rule, **self.given)
        free = {name: RISKS for name in TUNED if name not in self.given}
        build = partial(replace, rule)
        return tune_smoothly(build, free, training, self.goal, FIRST_CUT_OFFS) if free else rule


def _examples(rule: History, training: Training) -> tuple[Array, Array, Array]:
    """Return the signs, truth and weight of every melanoma's showing, and of a sample of others."""
    least, batches = min(max(LEAST_CHANCE, FEWEST_ROWS / len(training.seen)), 1), []

    def on_batch(seen: Observation, truth: Array, weight: Array) -> None:
        signs, melanoma = np.empty((len(seen), len(SIGNS)), np.float32), truth == Diagnosis.MEL
        odds = np.exp(points_of(seen, rule.ranks, rule.weights, signs))
        chance = (odds / SURE_RISK + melanoma).clip(least, 1)
        kept = np.flatnonzero(uniform(branch(branch(seen.lesion_key, seen.day), 1)) < chance)
        batches.append((signs[kept], melanoma[kept], weight[kept] / chance[kept]))

    assert training.watch is not None
    training.watch(rule, on_batch)
    signs, melanoma, weight = map(np.concatenate, zip(*batches, strict=True))
    if melanoma.any():  # so that the penalty weighs against the number that were really seen
        weight = weight / weight[melanoma].mean()
    return signs.astype(float), melanoma, weight


def _regression(signs: Array, melanoma: Array, weight: Array, first: Array) -> Array:
    """Logistic regression, in which the warning signs may not lower the risk."""
    from scipy.optimize import minimize
    from threadpoolctl import threadpool_limits

    def loss(weights: Array) -> tuple[float, Array]:
        points, departure = signs @ weights, weights - first
        misfit = weight @ (np.logaddexp(0, points) - melanoma * points)
        slope = (weight * (expit(points) - melanoma)) @ signs
        return misfit + PENALTY * departure @ departure, slope + 2 * PENALTY * departure

    bounds = [(0 if warns else None, None) for _, warns in SIGNS.values()]
    with threadpool_limits(1):
        weights: Array = minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds).x
    return weights
