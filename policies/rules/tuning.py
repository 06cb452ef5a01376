"""Tuning the free options of any rule, on trials of training patients."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from math import inf, isfinite, nan
from typing import Any, Self

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ..policy import Policy, Training, Trial
from .plateau import middle_of_plateau

LIMITS = ("max_excisions", "max_benign_excisions", "max_recalls", "max_visits")
GOAL_OPTIONS = ("objective", *LIMITS)
OBJECTIVES = ("reward", "net-benefit")
LEVELS = 256  # the values that each option can take, evenly along its range
FIRST_STEP, LAST_STEP = 0.12, 0.004  # as shares of each range
MOST_TRIALS_EACH = 25  # in one search, for each free option
SCATTERED = 32  # trials spread over the ranges, where no good start is known
RAREST = 1e-5  # the least share of lesions that a cut-off passes, short of none


@dataclass(frozen=True)
class Free:
    """As the default of a policy's option, this asks for the option to be tuned.

    Attributes:
        low: The lowest value to try.
        high: The highest value to try.
        log: Whether to search evenly in the logarithm, which suits a range of several decades.
    """

    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        if not (0 if self.log else -inf) < self.low < self.high < inf:
            raise InputError(f"{self} needs finite limits, low below high, and above 0 for log.")

    def levels(self, training: Training) -> Array:
        """Return the values to choose from, in rising order."""
        spaced: Any = np.geomspace if self.log else np.linspace
        levels: Array = spaced(self.low, self.high, LEVELS)
        return levels


@dataclass(frozen=True)
class FreeCutOff(Free):
    """A free cut-off of the score, which is tuned alike on any classifier's scale.

    It is searched by the share of lesions that reach it, from all of them to none.
    """

    low: float = field(default=0, init=False)
    high: float = field(default=1, init=False)
    log: bool = field(default=False, init=False)

    def levels(self, training: Training) -> Array:
        score = np.sort(training.seen.score)
        passing = np.geomspace(len(score), max(RAREST * len(score), 1), LEVELS - 1)
        return np.concatenate([[0], score[-passing[1:].round().astype(int)], [inf]])


@dataclass(frozen=True)
class Goal:
    """What a rule is tuned for, and the most that it may use in a patient-year."""

    objective: str = "reward"
    limits: dict[str, float] = field(default_factory=dict)
    of_adviser: bool = field(default=False, compare=False)

    @classmethod
    def of(cls, options: Mapping[str, Any], policy: str, *, free: bool = True) -> Self:
        """Read the `GOAL_OPTIONS` of a policy, which must have something `free` to use them."""
        given = {key: options[key] for key in GOAL_OPTIONS if key in options}
        if given and not free:
            raise InputError(f"Policy '{policy}' has nothing left to tune for {next(iter(given))}.")
        if (objective := given.pop("objective", "reward")) not in OBJECTIVES:
            raise InputError(f"Policy '{policy}': objective must be reward or net-benefit.")
        limits = {key: _number(value) for key, value in given.items()}
        for key in (key for key, most in limits.items() if not (isfinite(most) and most > 0)):
            raise InputError(f"Policy '{policy}': {key} must be above 0, not '{given[key]}'.")
        return cls(objective, limits)

    @property
    def note(self) -> str:
        """What a result should say of it, unless it is plainly the highest reward."""
        if self == Goal():
            return ""
        limits = f", with at most {_listed(self.limits)} a patient-year" * bool(self.limits)
        caveat = " Other patients may exceed a limit by chance." * bool(self.limits)
        if self.limits and self.of_adviser:
            caveat = " That holds for the adviser acting alone. The doctor may do far more."
        return f"Tuned for {self.objective.replace('-', ' ')} on training patients{limits}.{caveat}"

    def trial_of(self, training: Training) -> Callable[[Policy], Trial]:
        """Return the means to try a policy, valued by this objective."""
        if self.objective != "reward" and training.priced_trial is None:
            raise InputError("Only a scenario has prices: a replay cannot tune for net benefit.")
        trial = training.watch if self.objective == "reward" else training.priced_trial
        assert trial is not None
        return trial

    def excess(self, trial: Trial) -> list[float]:
        """Return how far a trial is over each limit, as the logarithm of a ratio."""
        used = self.used(trial)
        return [np.log((used[key] + most) / (2 * most)) for key, most in self.limits.items()]

    def used(self, trial: Trial) -> dict[str, float]:
        return {key: trial.yearly[key.removeprefix("max_")] for key in self.limits}


def tune(
    build: Callable[..., Policy],
    free: Mapping[str, Free],
    training: Training,
    goal: Goal | None = None,
    starts: Sequence[Mapping[str, float]] = (),
) -> Policy:
    """Return the best policy that SciPy's COBYQA tried and that kept within the goal's limits.

    Args:
        build: Makes the policy, given each free option as a keyword.
        free: The range of each option.
        training: The patients to try it on. Every trial meets the same ones.
        goal: By default, the highest reward, with no limits.
        starts: Good guesses at the highest reward. The search sets out from the best of them.

    Raises:
        InputError: If no policy that was tried kept within the limits.
    """
    from scipy.optimize import NonlinearConstraint, minimize

    goal = goal or Goal()
    trials = _Trials(build, free, training, goal)
    tried = trials.tried

    def trial_at(point: Array) -> Trial:
        return trials.at([point])[0]

    def best() -> tuple[Array, Policy, Trial]:
        return min(tried.values(), key=lambda t: (max([0, *goal.excess(t[-1])]), -t[-1].value))

    def search(step: float) -> None:
        within = NonlinearConstraint(lambda point: goal.excess(trial_at(point)), -inf, -1e-3)
        steps = {"initial_tr_radius": step, "final_tr_radius": LAST_STEP}
        minimize(
            lambda point: -trial_at(point).value,
            best()[0],
            method="COBYQA",
            bounds=[(0, 1)] * len(free),
            constraints=[within] if goal.limits else [],
            options=steps | {"maxfev": MOST_TRIALS_EACH * len(free)},
        )

    thorough = not starts or goal != Goal()
    scattered = _scattered(len(free), training.seed) if thorough else ()
    trials.at([*map(trials.point_of, starts), *scattered])
    search(FIRST_STEP)
    if thorough:  # a second search gets past many of the ledges on which a first one stops
        search(FIRST_STEP / 2)
    for start in starts[:1]:  # as it was given, since it may beat the levels on either side of it
        trials.with_values([tuple(start[name] for name in free)], [best()[0]])
    _, policy, trial = best()
    if max(goal.excess(trial), default=0) > 0:
        raise InputError(
            f"No rule that was tried kept to {_listed(goal.limits)} a patient-year. "
            f"The nearest had {_listed(goal.used(trial))}."
        )
    return policy


def tune_smoothly(
    build: Callable[..., Policy],
    free: Mapping[str, Free],
    training: Training,
    goal: Goal,
    start: Mapping[str, float],
) -> Policy:
    """As `tune`, for a few options that many settings suit nearly as well as the best.

    It returns the middle of those settings. Limits leave no such plateau, so they go to `tune`.
    """
    if goal.limits:
        return tune(build, free, training, goal, [start])
    trials = _Trials(build, free, training, goal)
    middle = middle_of_plateau(
        lambda points: [trial.value for trial in trials.at(list(points))], trials.point_of(start)
    )
    return trials.policy_with(trials.values_at(middle))


class _Trials:
    """Tries a rule at points of the unit cube, which has a side for each free option."""

    def __init__(
        self, build: Callable[..., Policy], free: Mapping[str, Free], training: Training, goal: Goal
    ) -> None:
        levels_of = cache(lambda each: each.levels(training))
        self._levels = {name: levels_of(each) for name, each in free.items()}
        self._build, self._map, self._follow = build, training.map_trials, goal.trial_of(training)
        self.tried: dict[tuple[float, ...], tuple[Array, Policy, Trial]] = {}

    def point_of(self, values: Mapping[str, float]) -> Array:
        steps = [own.searchsorted(values[name]) for name, own in self._levels.items()]
        point: Array = np.array(steps) / (LEVELS - 1)
        return point

    def values_at(self, point: Array) -> tuple[float, ...]:
        steps = zip(self._levels.values(), (point.clip(0, 1) * (LEVELS - 1)).round(), strict=True)
        return tuple(float(own[int(step)]) for own, step in steps)

    def policy_with(self, values: tuple[float, ...]) -> Policy:
        return self._build(**dict(zip(self._levels, values, strict=True)))

    def at(self, points: Sequence[Array]) -> list[Trial]:
        return self.with_values([self.values_at(point) for point in points], points)

    def with_values(self, wanted: list[tuple[float, ...]], points: Sequence[Array]) -> list[Trial]:
        """Return the trial of each set of values. Those that are new may run side by side."""
        new = [values for values in dict.fromkeys(wanted) if values not in self.tried]
        policies = list(map(self.policy_with, new))
        trials = self._map(self._follow, policies)
        for values, policy, trial in zip(new, policies, trials, strict=True):
            self.tried[values] = points[wanted.index(values)].copy(), policy, trial
        return [self.tried[values][-1] for values in wanted]


def _scattered(options: int, seed: int) -> Array:
    """Points spread over the unit cube, and the two corners at which rules do most and least."""
    from scipy.stats import qmc

    spread = qmc.Sobol(options, seed=seed).random(SCATTERED)
    return np.vstack([spread, np.zeros(options), np.ones(options)])


def _listed(amounts: Mapping[str, float]) -> str:
    words = {key: key.removeprefix("max_").replace("_", " ") for key in amounts}
    return " and ".join(f"{amounts[key]:.4g} {words[key]}" for key in amounts)


def _number(value: Any) -> float:
    try:
        return float(value)
    except ValueError:
        return nan


def goal_of(learner: Any) -> Goal:
    """Return what a learner, or else its adviser, is tuned for."""
    goal: Goal = getattr(learner.adviser or learner, "goal", None) or Goal()
    return replace(goal, of_adviser=True) if learner.adviser else goal
