"""The options that add a schedule to any policy's spec, as in `change:schedule=tiers`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...cohorts.errors import InputError
from ..registry import Kind

SCHEDULE_OPTIONS = ("schedule", "visits", "months")
DESCRIPTIONS = {
    "tiers": "Sets the time to the next visit by the patient's risk group and melanoma history.",
    "personal": "Sets the time to the next visit by each patient's own forecast of melanoma.",
}


@dataclass(frozen=True)
class WithSchedule:
    """A policy that is an object in memory, and the options of its schedule."""

    policy: Any
    options: dict[str, str]

    @property
    def __name__(self) -> str:
        name = getattr(self.policy, "__name__", type(self.policy).__name__)
        return _joined(name, self.options)


def with_schedule(
    policy: Any,
    schedule: str = "tiers",
    *,
    visits: float | str | None = None,
    months: Sequence[int] | str | None = None,
) -> Any:
    """Add a fitted schedule to any policy, as the option `schedule=` does to a named one.

    Args:
        policy: What decides on lesions: a name, a saved network, or your own function or object.
        schedule: `tiers` or `personal`.
        visits: The most visits, as a multiple of those at the clinic's own interval.
        months: The intervals to choose from. Default: every whole month from 3 to 24.

    Returns:
        A policy for any `policies` argument that follows generated patients.
    """
    if months is not None and not isinstance(months, str):
        months = "/".join(map(str, months))
    given = zip(SCHEDULE_OPTIONS, (schedule, visits, months), strict=True)
    options = {key: str(value) for key, value in given if value is not None}
    if isinstance(policy, str | Path):
        return _joined(str(policy), options)
    return WithSchedule(policy, options)


def _joined(spec: str, options: dict[str, str]) -> str:
    listed = ",".join(f"{key}={value}" for key, value in options.items())
    return f"{spec}{',' if '=' in spec.partition(':')[2] else ':'}{listed}"


def split_schedule(spec: Any) -> tuple[Any, dict[str, str]]:
    """Return a spec without its schedule, and the schedule's options, which are none without one.

    A schedule belongs to the whole spec, even where it follows the options of an adviser.
    """
    if isinstance(spec, WithSchedule):
        return spec.policy, spec.options
    options: dict[str, str] = {}
    if not (isinstance(spec, str) and _option("schedule").search(spec)):
        return spec, options
    rest = spec
    for key in SCHEDULE_OPTIONS:
        while found := _option(key).search(rest):
            if key in options:
                raise InputError(f"Policy '{spec}': give each option once, as NAME=VALUE.")
            options[key] = found["value"].strip()
            after = rest[found.end() + 1 :]
            rest = rest[: found.start()] + (found["before"] + after if after else "")
    return rest, options


def scheduled_kind(kind: Kind, schedule: str) -> Kind:
    """Return what is known of a policy once it has this schedule."""
    description = f"{kind.description} {DESCRIPTIONS.get(schedule, '')}".strip()
    uses_ai = kind.uses_ai or schedule == "personal"
    return replace(kind, description=description, uses_ai=uses_ai, colour=None, saveable=False)


def _option(key: str) -> re.Pattern[str]:
    return re.compile(rf"(?P<before>[:,])\s*{key}\s*=(?P<value>[^,]*)")
