"""The built-in policies, by name. Each one registers itself beside its own code."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import inf, nan
from typing import Any, Literal, TypeVar

from ..cohorts.errors import InputError, suggestion
from .actions import Action
from .policy import Learner, Policy, Traits
from .rewards import RewardTable

ADVICE = "advice"  # the option whose value is the spec of another policy, the adviser
Registered = TypeVar("Registered", bound=type[Traits])


@dataclass(frozen=True)
class Kind:
    """What is known of a policy from its name alone, before it is made or fitted.

    Attributes:
        name: What users type. It is empty for a saved network and for a user's own policy.
        traits: The registered class.
        options: The options that the name takes, as in `NAME:OPTION=VALUE,...`. If `advice` is
            among them, the policy that it names is made first and arrives as `Spec.adviser`.
        files: The options that name a file. A run records those files among its inputs.
        uses_ai: Whether the clinic pays the fee for the AI. It always does with an adviser.
        uses_photographs: Whether the clinic pays for total-body photographs even with no AI.
        diagnoses: Whether it can answer a reward table that asks for a diagnosis.
        family: Reports say so when a `network` fails to beat a simple `rule`.
        ignores_time: Whether it weighs the rewards of one visit, and never the prices of time.
        saveable: Whether a replay can save the fitted policy as a file.
        colour: Its colour in figures. Without one, it is given a spare colour.
        description: What it does, in a sentence for the reader of a report.
    """

    name: str = ""
    traits: type[Traits] = Traits
    options: Sequence[str] = ()
    files: Sequence[str] = ()
    uses_ai: bool = True
    uses_photographs: bool = False
    diagnoses: bool = False
    family: Literal["rule", "network"] | None = None
    ignores_time: bool = False
    saveable: bool = False
    colour: str | None = None
    description: str = "Follows a rule that the author of this analysis supplied."


REGISTRY: dict[str, Kind] = {}


def register(name: str, **declared: Any) -> Callable[[Registered], Registered]:
    """Decorate a `Policy` or a `Learner` so that users can name it. Keywords are those of `Kind`.

    The class is called with its options, which must then be numbers from 0 to 1. A class that
    needs anything else defines the class method `from_spec(spec: Spec)`.
    """

    def add(policy: Registered) -> Registered:
        if name in REGISTRY:
            raise ValueError(f"Two policies are registered as '{name}'.")
        REGISTRY[name] = Kind(name, policy, **declared)
        return policy

    return add


@dataclass(frozen=True)
class Spec:
    """A built-in policy as the user asked for it, such as `threshold:excise=0.2`."""

    text: str  # as typed
    name: str
    options: dict[str, str]
    rewards: RewardTable  # the table in force
    adviser: Policy | Learner | None = None

    def error(self, cause: str) -> InputError:
        return InputError(f"Policy '{self.text}': {cause}")

    def check_options(self, known: Sequence[str]) -> None:
        """Refuse any option that is not among these."""
        for key in self.options:
            if not known:
                raise self.error(f"{self.name} takes no options.")
            if key not in known:
                hint = suggestion(key, known)
                raise InputError(f"Policy '{self.text}' has no option '{key}'. {hint}")

    def check_manages(self) -> None:
        """Refuse a reward table that asks for a diagnosis."""
        if self.rewards.diagnostic:
            raise InputError(
                f"Policy '{self.text}' manages lesions, but {self.rewards.name} wants a diagnosis."
            )

    def check_monitors(self) -> None:
        """Refuse a reward table that has no `monitor` action."""
        if Action.MONITOR not in self.rewards.actions:
            raise InputError(
                f"Policy '{self.text}' monitors, but the reward table has no such column."
            )

    def shares(self, keys: Iterable[str]) -> dict[str, float]:
        """Return those of these options that were given, each a number from 0 to 1."""
        return self._numbers(keys, float, 0, 1, "from 0 to 1")

    def counts(self, keys: Iterable[str]) -> dict[str, int]:
        """Return those of these options that were given, each a whole number above 0."""
        return self._numbers(keys, int, 1, inf, "a whole number above 0")

    def cut_offs(self, keys: Iterable[str]) -> dict[str, float]:
        """As `shares`, but `never` is also allowed, and is returned as infinity."""
        never = {key: self.options[key] == "never" for key in keys if key in self.options}
        return {key: inf if never[key] else self.shares([key])[key] for key in never}

    def _numbers(
        self, keys: Iterable[str], read: type, low: float, high: float, wanted: str
    ) -> dict[str, Any]:
        numbers = {}
        for key in filter(self.options.__contains__, keys):
            try:
                numbers[key] = read(self.options[key])
            except ValueError:
                numbers[key] = nan
            if not low <= numbers[key] <= high:
                raise self.error(f"{key} must be {wanted}, not '{self.options[key]}'.")
        return numbers
