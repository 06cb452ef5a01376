"""The values at which a sweep tries a setting, or an option of a policy."""

import re
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from math import inf
from typing import Any, get_args

from ...cohorts.errors import InputError
from ...cohorts.scenario import (
    Distribution,
    Scenario,
    changed,
    field_of,
    limits,
    settings_of,
    value_of,
)
from ...policies.specs import make_policy, with_options
from ..study import Study
from .points import Axis, read_axis

USUAL_RANGE = (0.75, 1.25)  # times the value of a setting that has no distribution (assumption)
PERCENTAGE = re.compile(r"(?<![^:,\s])([+-]?(?:\d+\.?\d*|\.\d+))\s*%")


def interval_of(distribution: Distribution) -> str:
    """Return a distribution's 95% interval, as a range."""
    return ":".join(f"{distribution.quantile(share):.4g}" for share in (0.025, 0.975))


def setting_axis(scenario: Scenario, key: str, setting: str, given: Any, points: int) -> Axis:
    """Read the range of `key`, which is the scenario's `setting` or a strategy's own copy of it."""
    field = field_of(setting)
    kinds = {field.annotation, *get_args(field.annotation)}
    if not kinds & {int, float} or isinstance(value_of(scenario, setting), tuple):
        raise InputError(f"{key} is not a number, so it cannot be swept.")
    if given is None:
        value = value_of(scenario, key) if key in settings_of(scenario) else None
        given = _around(key, value, limits(field)[1])

    def as_set(percentage: re.Match[str]) -> Any:
        return value_of(changed(scenario, {setting: percentage[0]}), setting)

    axis = read_axis(key, _without_percentages(given, as_set), points)
    return _whole(axis) if int in kinds else axis


def option_axis(study: Study, key: str, given: Any, points: int) -> Axis:
    """Read the range of `strategies.NAME.policy.OPTION`, and see that the policy accepts it."""
    value = study.option(key)
    counts = isinstance(value, int) and value > 1
    if given is None:
        number = isinstance(value, int | float) and not isinstance(value, bool) and value < inf
        span = _around(key, value if number else None, 1 if number and value <= 1 else inf)
    else:
        span = _without_percentages(given, lambda percentage: Decimal(percentage[1]) / 100)
    axis = read_axis(key, span, points)
    if counts and (given is None or not (axis.values % 1).any()):
        axis = _whole(axis)
    name, _, option = key.removeprefix("strategies.").rpartition(".policy.")
    for each in axis.values.tolist():  # made but not fitted, which takes no time
        spec = with_options(study.specs[name], study.policies[name], {option: each})
        make_policy(spec, name, study.rewards, study.device)
    return axis


def _around(key: str, value: float | None, most: float) -> str:
    if not value:
        raise InputError(f"{key} needs a range, as in {key}=LOW:HIGH.")
    return ":".join(str(min(value * times, most)) for times in USUAL_RANGE)


def _without_percentages(given: Any, fraction: Callable[[re.Match[str]], Any]) -> Any:
    if isinstance(given, str):
        return PERCENTAGE.sub(lambda percentage: str(fraction(percentage)), given)
    if isinstance(given, list | tuple):
        return [_without_percentages(item, fraction) for item in given]
    return given


def _whole(axis: Axis) -> Axis:
    return replace(read_axis(axis.key, axis.values.round(), 0), whole=True)
