"""Fitting a schedule: first who is at risk, and then how many visits there are to share out."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, nan
from typing import Self

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError, suggestion
from ...cohorts.logits import finite_bounds, logits_of
from ..policy import MOST_MONTHS, Learner, Policy, Training
from ..registry import Spec
from ..rules import goal_of
from .forecast import Forecast, Watched, fit_forecast
from .options import DESCRIPTIONS
from .policy import Scheduled, square_root_rule
from .predictors import Personal, Tiers

MONTHS = tuple(range(3, 25))
LEVELS = 1000  # candidates, from all patients at the longest interval to all at the shortest
CLOSE_ENOUGH = 0.005  # the share of a budget of visits that may be left unused
REWARD_TRIALS = 4


@dataclass
class ScheduleLearner(Learner):
    """Fits `policy` if it learns, and then a schedule for it.

    Attributes:
        name: The spec, for error messages.
        policy: What decides on lesions.
        personal: Whether the forecast is the patient's own, or that of their tier.
        months: The intervals to choose from, in rising order.
        visits: The most visits, as a multiple of those that `policy` has at the clinic's interval.
            Without it, the schedule has those that earn most, or that many if visits are free.
    """

    name: str
    policy: Policy | Learner
    personal: bool
    months: tuple[int, ...] = MONTHS
    visits: float | None = None

    def __post_init__(self) -> None:
        self.needs_change, self.goal = self.policy.needs_change, goal_of(self.policy)

    @classmethod
    def around(cls, policy: Policy | Learner, spec: Spec) -> Self:
        """Add the schedule of `spec`, which holds only the schedule's options, to a policy."""
        schedule = spec.options["schedule"]
        if schedule not in DESCRIPTIONS:
            hint = suggestion(schedule, list(DESCRIPTIONS))
            raise spec.error(f"there is no schedule '{schedule}'. {hint}")
        if policy.told_truth or not policy.invites:
            raise spec.error("this policy cannot take a schedule.")
        if limits := goal_of(policy).limits:
            raise spec.error(
                f"{next(iter(limits))} would be met at the clinic's interval, which the schedule "
                "then changes. Limit a schedule with visits= instead."
            )
        return cls(spec.text, policy, schedule == "personal", _months(spec), _visits(spec))

    def fit(self, training: Training) -> Policy:
        if training.follow_up is None:
            raise InputError(
                f"Policy '{self.name}' sets the dates of visits, but a replay has only those that "
                "were recorded. Use simulate for personal schedules."
            )
        policy = self.policy.fit(training) if isinstance(self.policy, Learner) else self.policy
        if policy.visit_months:
            raise InputError(f"Policy '{self.name}' already sets its own schedule.")
        predictors = Tiers(training.risk_groups)
        if self.personal:
            bounds = finite_bounds(logits_of(training.seen.score))
            predictors = Personal(training.risk_groups, bounds)
        watched = Watched(policy, predictors)
        forecast = fit_forecast(watched, training.follow_up(watched))
        levels, rates = _levels(forecast, self.months)
        coefficients, tiers = forecast.coefficients, predictors.tiers_among(forecast.predictors)

        def scheduled(at: int) -> Scheduled:
            return Scheduled(policy, predictors, coefficients, levels[at], self.months, tiers)

        trial = self.goal.trial_of(training)
        if self.visits is None and (training.rewards.per_visit or self.goal.objective != "reward"):
            return scheduled(most_rewarding(rates, lambda at: trial(scheduled(at)).value))
        share, usual = self.visits or 1, trial(policy).yearly["visits"]
        at, used = within_budget(
            rates, share * usual, lambda at: trial(scheduled(at)).yearly["visits"]
        )
        if used > share * usual:
            raise InputError(
                f"Policy '{self.name}' cannot keep to visits={share:g}: even at {self.months[-1]} "
                f"months it has {used / usual:.3g} times the visits of the clinic's interval. "
                "Give a higher visits=, or longer months=."
            )
        return scheduled(at)


def _levels(forecast: Forecast, months: tuple[int, ...]) -> tuple[Array, Array]:
    """Return distinct levels of the rule, and their routine visits a year, in rising order."""
    shares, every = np.linspace(0, 1, LEVELS), forecast.predictors @ forecast.coefficients
    logs = np.quantile(every, shares, weights=forecast.weight, method="inverted_cdf")
    levels = np.linspace(np.log(months[-1]) + logs[-1] / 2, np.log(months[0]) + logs[0] / 2, LEVELS)
    rates = [np.mean(12 / square_root_rule(logs, level, months)) for level in levels]
    distinct, first = np.unique(rates, return_index=True)
    return levels[first], distinct


def within_budget(
    rates: Array, budget: float, visits_of: Callable[[int], float]
) -> tuple[int, float]:
    """Return the position in `rates` that comes nearest below a budget, and its visits.

    Recalls and missed appointments make the visits of a trial nearly a multiple of its rate, so a
    few trials are enough. If none keeps to the budget, the lowest rate is returned.
    """
    tried: dict[int, float] = {}
    aim = wanted = budget * (1 - CLOSE_ENOUGH / 2)
    while (at := max(int(rates.searchsorted(wanted, "right")) - 1, 0)) not in tried:
        tried[at] = visits_of(at)
        if budget * (1 - CLOSE_ENOUGH) <= tried[at] <= budget:
            break
        wanted = rates[at] * aim / tried[at]
    best = max((at for at in tried if tried[at] <= budget), key=tried.__getitem__, default=0)
    return best, tried[best]


def most_rewarding(rates: Array, reward_of: Callable[[int], float]) -> int:
    """Return the position in `rates` at the top of a smooth curve through a few trials.

    Costs go as the rate, for visits, and as its inverse, for delay. The best of many trials would
    instead be the one whose last visits happened to fall well against the horizon.
    """
    spread = np.geomspace(rates[0], rates[-1], 2 * REWARD_TRIALS + 1)[1::2]
    tried = np.unique(rates.searchsorted(spread).clip(max=len(rates) - 1))
    terms = np.column_stack([np.ones(len(rates)), rates, 1 / rates])
    if len(tried) < terms.shape[1]:  # too few for a curve, which only a few months can cause
        return max({0, *tried.tolist(), len(rates) - 1}, key=reward_of)
    curve = np.linalg.lstsq(terms[tried], [reward_of(at) for at in tried])[0]
    return int(np.argmax(terms @ curve))


def _months(spec: Spec) -> tuple[int, ...]:
    if (given := spec.options.get("months")) is None:
        return MONTHS
    parts = [part.strip() for part in given.split("/")]
    if not all(part.isdecimal() and 1 <= float(part) <= MOST_MONTHS for part in parts):
        raise spec.error(
            f"months must be whole numbers from 1 to {MOST_MONTHS}, as in 6/12/24, not '{given}'."
        )
    return tuple(sorted(set(map(int, parts))))


def _visits(spec: Spec) -> float | None:
    if (given := spec.options.get("visits")) is None:
        return None
    try:
        visits = float(given)
    except ValueError:
        visits = nan
    if not 0 < visits < inf:
        raise spec.error(f"visits must be a number above 0, as in 0.85, not '{given}'.")
    return visits
