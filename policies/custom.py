"""Users' own policies, checked so that a mistake in one cannot become a number."""

import atexit
import gc
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass
from functools import partial, update_wrapper
from importlib import import_module
from inspect import Parameter, isfunction, signature
from pathlib import Path
from traceback import extract_tb
from typing import Any

import numpy as np

from ..cohorts.arrays import Array
from ..cohorts.errors import InputError, suggestion
from .observation import Observation
from .policy import MOST_MONTHS, Learner, Policy, Training
from .rewards import RewardTable
from .rules import GOAL_OPTIONS, Free, Goal, Perfect, tune, worded

_TRUSTED: ContextVar[Sequence[str] | None] = ContextVar("trusted_modules", default=None)


@contextmanager
def importing_only(modules: Sequence[str]) -> Iterator[None]:
    """Allow only these modules, for specs that come from a file rather than from the user."""
    token = _TRUSTED.set([modules] if isinstance(modules, str) else modules)
    try:
        yield
    finally:
        _TRUSTED.reset(token)


def import_policy(spec: str) -> Any:
    """Return the object that `module:name` names. The working folder is searched last."""
    module, _, name = spec.partition(":")
    module = module.removesuffix(".py")
    if (trusted := _TRUSTED.get()) is not None and module not in trusted:
        raise InputError(
            f"This run's policy '{spec}' would run the Python module '{module}', found among the "
            f"installed packages or in {Path.cwd()}. If you know that code, add --trust {module}."
        )
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    # The command line skips the last garbage collection, which closes files that a class holds.
    atexit.unregister(gc.freeze)
    with _blame(spec):
        return getattr(import_module(module), name)


@dataclass(frozen=True)
class WithOptions:
    """Your own policy with some options set, as `MODULE:NAME:OPTION=VALUE` sets them.

    Attributes:
        policy: A function, whose options are its arguments after `seen`, or a class, whose options
            are those of its constructor.
        options: The values to give it. If it has `Free` options, these may also include the
            tuner's `objective` and limits.
    """

    policy: Any
    options: Mapping[str, Any]


def checked(policy: Any, name: str, rewards: RewardTable) -> Policy | Learner:
    """Wrap a function, or a class or object with `act` or `fit`, to check its answers."""
    if isinstance(policy, Perfect):
        return policy
    own = policy if isinstance(policy, WithOptions) else WithOptions(policy, {})
    defaults = _defaults_of(own.policy)
    steering = {key: own.options[key] for key in own.options if key not in defaults}
    for key in (key for key in steering if key not in GOAL_OPTIONS):
        hint = suggestion(key, list(defaults)) if defaults else "It has none."
        raise InputError(f"Policy '{name}' has no option '{key}'. {hint}")
    options = {key: own.options.get(key, default) for key, default in defaults.items()}
    for key in (key for key, value in options.items() if value is Parameter.empty):
        raise InputError(f"Policy '{name}' needs a value for its option '{key}'.")
    free = {key: value for key, value in options.items() if isinstance(value, Free)}
    goal = Goal.of(steering, name, free=bool(free))
    make = partial(_made, own.policy, name, rewards, **options)
    return _TunedLearner(make, free, goal, own.policy) if free else make()


def _defaults_of(policy: Any) -> dict[str, Any]:
    """The options of a class are its constructor's arguments, and a function's follow `seen`."""
    is_class = isinstance(policy, type)
    if not (is_class or isfunction(policy) or isinstance(policy, partial)):
        return {}
    return {
        parameter.name: parameter.default
        for parameter in list(signature(policy).parameters.values())[0 if is_class else 1 :]
        if parameter.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
    }


def _made(policy: Any, name: str, rewards: RewardTable, /, **options: Any) -> Policy | Learner:
    if isinstance(policy, type):
        with _blame(name):
            policy = policy(**options)
    elif options:
        policy = update_wrapper(partial(policy, **options), policy)
    if hasattr(policy, "fit"):
        return _CheckedLearner(policy, name, rewards, options)
    return _CheckedPolicy(policy, name, rewards, options=options)


class _CheckedPolicy(Policy):
    def __init__(
        self,
        policy: Any,
        name: str,
        rewards: RewardTable,
        note: str = "",
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self._options: dict[str, Any] = {
            key: value
            for key, value in (options or {}).items()
            if isinstance(value, int | float | str)
        }
        self._act: Callable[[Observation], Any] = getattr(policy, "act", policy)
        if not callable(self._act):
            raise InputError(f"Policy '{name}' is neither a function nor has an `act` method.")
        self._policy, self._name, self._rewards = policy, name, rewards
        self.needs_change = getattr(policy, "needs_change", False)
        self.thread_safe = getattr(policy, "thread_safe", False)
        self.note = _note_of(policy) or note
        if isinstance(policy, Policy):
            self.fitted_on, self.invites = policy.fitted_on, policy.invites
        self.visit_months = _visit_months(policy, name)

    def act(self, seen: Observation) -> Array:
        seen.score.flags.writeable = False  # the clinic writes it to the chart afterwards
        with _blame(self._name):
            answer = np.asarray(self._act(seen))
        if answer.shape != (len(seen),):
            raise InputError(
                f"Policy '{self._name}' returned shape {answer.shape} for {len(seen)} lesions. "
                "It must return one action for each."
            )
        actions = np.full(len(seen), -1, np.int8)
        if answer.dtype.kind != "b":  # true could mean monitor or excise
            for action in self._rewards.actions:
                actions[(answer == action.label) | (answer == action.value)] = action
        if actions.min() < 0:
            allowed = ", ".join(f"'{a.label}' ({a.value})" for a in self._rewards.actions)
            raise InputError(
                f"Policy '{self._name}' returned {answer[actions.argmin()]}. "
                f"The reward table's actions are {allowed}."
            )
        return actions

    def next_visit(self, seen: Observation, actions: Array) -> Array:
        with _blame(self._name):
            months = np.asarray(self._policy.next_visit(seen, actions.copy()))
        if months.shape != (len(seen),):
            raise InputError(
                f"Policy '{self._name}': next_visit returned shape {months.shape} for {len(seen)} "
                "lesions. It must return a number of months for each."
            )
        declared = np.isin(months, self.visit_months) & (months.dtype.kind in "iuf")
        if not declared.all():
            raise InputError(
                f"Policy '{self._name}': next_visit returned {months[declared.argmin()]}, which "
                f"is not among its visit_months, {self.visit_months}."
            )
        return months

    def beliefs(self, seen: Observation) -> Array | None:
        with _blame(self._name):
            return self._policy.beliefs(seen) if isinstance(self._policy, Policy) else None

    def explain(self, seen: Observation) -> dict[str, Array]:
        with _blame(self._name):
            return self._policy.explain(seen) if isinstance(self._policy, Policy) else {}

    def describe(self) -> dict[str, float | str]:
        own = self._policy.describe() if isinstance(self._policy, Policy) else {}
        return worded(self._options) | own

    def fitted_options(self) -> dict[str, Any]:
        return self._options


class _CheckedLearner(Learner):
    def __init__(
        self, learner: Any, name: str, rewards: RewardTable, options: Mapping[str, Any]
    ) -> None:
        self._learner, self._name, self._rewards, self._options = learner, name, rewards, options
        self.needs_change = getattr(learner, "needs_change", False)
        self.note = _note_of(learner)

    def fit(self, training: Training) -> Policy:
        # Copies, so that nothing reaches the next fold or another policy's training.
        with _blame(self._name):
            learner = deepcopy(self._learner)
            fitted = learner.fit(deepcopy(training))
        policy = learner if fitted is None else fitted
        return _CheckedPolicy(policy, self._name, self._rewards, _note_of(learner), self._options)


class _TunedLearner(Learner):
    """A user's policy that has `Free` options. `make` builds it from values for them."""

    def __init__(
        self, make: Callable[..., Policy | Learner], free: dict[str, Free], goal: Goal, own: Any
    ) -> None:
        self._make, self._free, self.goal = make, free, goal
        self.needs_change, self.note = getattr(own, "needs_change", False), _note_of(own)

    def fit(self, training: Training) -> Policy:
        visits_free = self.goal.objective == "reward" and not (
            training.rewards.per_visit or "max_visits" in self.goal.limits
        )

        def build(**values: float) -> Policy:
            made = self._make(**values)
            policy = made.fit(training) if isinstance(made, Learner) else made
            if policy.visit_months and visits_free:
                raise InputError(
                    "A policy that sets its own schedule cannot be tuned for a reward that leaves "
                    "visits free. Give the table a per_visit column, or the policy max_visits."
                )
            return policy

        return tune(build, self._free, training, self.goal)


def _visit_months(policy: Any, name: str) -> tuple[int, ...]:
    """The intervals that a policy declares. It must have both them and `next_visit`, or neither."""
    months = np.atleast_1d(getattr(policy, "visit_months", ()))
    method = getattr(policy, "next_visit", Policy.next_visit)
    if (getattr(method, "__func__", method) is not Policy.next_visit) != bool(months.size):
        raise InputError(
            f"Policy '{name}' needs both a method next_visit and the visit_months that it chooses "
            "from, such as (6, 12, 24), to set its own schedule."
        )
    if months.dtype.kind not in "iuf" or not np.isin(months, range(1, MOST_MONTHS + 1)).all():
        raise InputError(
            f"Policy '{name}': visit_months must be a list of whole numbers from 1 to "
            f"{MOST_MONTHS}, not {policy.visit_months!r}."
        )
    return tuple(months.astype(int).ravel().tolist())


def _note_of(policy: Any) -> str:
    return str(getattr(policy, "note", None) or "")


@contextmanager
def _blame(name: str) -> Iterator[None]:
    """Turn a failure in the user's code into a message that names the policy and the line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        place = extract_tb(error.__traceback__)[-1]
        inside = place.filename == __file__ or place.filename.startswith("<")
        where = "" if inside else f" ({place.filename}, line {place.lineno})"
        raise InputError(
            f"Policy '{name}' failed: {type(error).__name__}: {error}{where}"
        ) from error
