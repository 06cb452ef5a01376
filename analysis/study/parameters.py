"""Drawing the uncertain settings of a scenario."""

import tomllib
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ...cohorts.model import World
from ...cohorts.scenario import (
    BUILT_IN,
    OWN_SCORES,
    POSTERIOR,
    Distribution,
    Scenario,
    changed,
    field_of,
    own_key,
    own_settings,
    read_distribution,
    with_own,
)
from .study import Study, is_option_key

MOST_ATTEMPTS = 100
AUC = "scores.auc"
CHOSEN = ("economics.willingness_to_pay", "economics.price_year", "economics.budget_population")

Own = dict[str, dict[str, Any]]  # each strategy's own settings


@dataclass(frozen=True)
class Parameter:
    """An uncertain setting, by its dotted key, and its distribution. A policy's option has none."""

    setting: str | None
    distribution: Distribution
    drawn_with: str | None = None  # the key of another, whose random numbers it shares

    def values(self, shares: Array) -> Array:
        """Return a draw for each uniform number. In a posterior, that number picks the row."""
        kind = field_of(self.setting).annotation if self.setting else float
        given = self.distribution
        if given.file:
            values: Array = (draws := given.draws)[(shares * len(draws)).astype(int)]
        else:
            values = given.quantile(shares)
        return values.round() if int in (kind, *get_args(kind)) else values


def uncertain(scenario: Scenario, own: Own) -> dict[str, Parameter]:
    """Return the uncertain settings by key. A strategy's own start with `strategies.NAME.`."""
    found = {key: Parameter(key, given) for key, given in sorted(scenario.uncertainty.items())}
    first_with = {(scenario.scores.files, scenario.scores.columns): AUC}  # by classifier
    for strategy, settings in own.items():
        for name, value in settings.items():
            if given := with_own(scenario, {name: value}).uncertainty.get(own_key(name)):
                found[strategy_key(strategy, name)] = Parameter(own_key(name), given)
        if doubt := _own_auc_doubt(scenario, settings):
            key, scores = strategy_key(strategy, AUC), with_own(scenario, settings).scores
            first = first_with.setdefault((scores.files, scores.columns), key)
            found[key] = Parameter(AUC, doubt, drawn_with=first)
    for key in sorted(found.keys() & CHOSEN):
        raise InputError(f"{key} is a choice, not an unknown. Give it a plain value.")
    return found


def uncertain_options(given: Mapping[str, Any]) -> dict[str, Parameter]:
    """Return the options of policies that have distributions, each as a table or as TOML text."""
    example = 'strategies.NAME.policy.OPTION={distribution="uniform", low=0.1, high=0.3}'
    found = {}
    for key, value in given.items():
        try:
            table = tomllib.loads(f"value = {value}")["value"] if isinstance(value, str) else value
            distribution = read_distribution(table)
        except tomllib.TOMLDecodeError:
            distribution = None
        except ValueError as error:
            raise InputError(f"{key}: {str(error).rstrip('.')}.") from error
        if distribution is None or not is_option_key(key):
            raise InputError(f"--draw-option takes {example}, not '{key}={value}'.")
        found[key] = Parameter(None, distribution)
    return found


def check_options(study: Study, values: Mapping[str, Array]) -> None:
    """Refuse, before any draw is simulated, an option's extreme values if its policy does."""
    for key in filter(is_option_key, values):
        for draw in (values[key].argmin(), values[key].argmax()):
            try:
                study.with_options(one_draw(values, int(draw)))
            except InputError as error:
                raise InputError(f"A draw of {key} is impossible. {error}") from error


def drawn(scenario: Scenario, own: Own, values: Mapping[str, float]) -> tuple[Scenario, Own]:
    """Return the scenario and each strategy's own settings, under one draw's values."""
    shared = {key: value for key, value in values.items() if not key.startswith("strategies.")}
    keys = [key for key in values if key not in shared and not is_option_key(key)]
    strategies = {name: dict(settings) for name, settings in own.items()}
    for key in keys:
        strategy, section, name = key.removeprefix("strategies.").rsplit(".", 2)
        strategies[strategy] |= own_settings({f"{section}.{name}": values[key]})
    return changed(scenario, shared), strategies


def _own_auc_doubt(scenario: Scenario, settings: Mapping[str, Any]) -> Distribution | None:
    """The sampling error of a strategy's AUC, if that is fitted to its own file of scores."""
    if AUC in settings or not settings.keys() & OWN_SCORES:
        return None
    held = scenario.scores.auc is None and AUC not in scenario.uncertainty  # by scores.auc=unset
    return None if held else World.of(with_own(scenario, settings)).auc_doubt()


def draw_parameters(
    scenario: Scenario, own: Own, parameters: Mapping[str, Parameter], count: int, seed: int
) -> tuple[dict[str, Array], int]:
    """Return draws, joint within a posterior, and how many impossible ones were made again.

    A draw's value does not depend on the number of draws, nor on which other settings vary.
    """
    values = {key: np.empty(count) for key in parameters}
    waiting, redrawn = np.arange(count), 0
    for attempt in range(MOST_ATTEMPTS):
        for key, parameter in parameters.items():
            stream = _stream(parameter.drawn_with or key, parameter.distribution)
            random = np.random.default_rng([seed, zlib.crc32(stream.encode()), attempt])
            values[key][waiting] = parameter.values(random.random(count)[waiting])
        causes = _impossible(scenario, own, values, waiting)
        if not causes:
            return values, redrawn
        waiting, redrawn = np.array(list(causes)), max(redrawn, len(causes))
        if redrawn > max(0.75 * count, 20):
            break
    raise InputError(f"Most draws of these distributions are impossible. {causes[waiting[0]]}")


def _stream(key: str, distribution: Distribution) -> str:
    """Settings of one posterior share their random numbers, wherever its file is kept."""
    return key if distribution.file is None else POSTERIOR + str(distribution.file == BUILT_IN)


def one_draw(values: Mapping[str, Array], draw: int) -> dict[str, float]:
    return {key: float(column[draw]) for key, column in values.items()}


def _impossible(
    scenario: Scenario, own: Own, values: Mapping[str, Array], draws: Iterable[int]
) -> dict[int, InputError]:
    causes = {}
    for draw in draws:
        try:
            shared, strategies = drawn(scenario, own, one_draw(values, draw))
            for settings in filter(None, strategies.values()):
                with_own(shared, settings)
        except InputError as error:
            causes[draw] = error
    return causes


def strategy_key(strategy: str, name: str) -> str:
    return f"strategies.{strategy}.{own_key(name)}"
