"""Scenarios as TOML, and changes to them by dotted key."""

import tomllib
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import tomlkit
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from ..errors import InputError, check_choice, check_version, suggestion
from ..files import read_input
from .currencies import BASE_CASE, BASE_CASES, RATE, in_one_currency, local_sources
from .distributions import UNSET, Distribution, read_distribution
from .posterior import names_a_file
from .scenario import GROUP_SOURCES, NO_GROUP, RiskGroup, Scenario
from .settings import Section
from .typed_values import is_share, typed_numbers

ScenarioSource: TypeAlias = Scenario | str | Path | Mapping[str, Any] | None

FORMAT_VERSION = 1
DEFAULT = Scenario()
SETTINGS: dict[str, FieldInfo] = {
    f"{name}.{key}": field
    for name, section in DEFAULT
    if isinstance(section, Section)
    for key, field in type(section).model_fields.items()
}
FILE_SETTINGS = ("cohort.life_table", "scores.files")
OWN_SCORES = {"scores.files", "scores.columns"}  # either gives a strategy another classifier
# The sections in which a strategy may have settings of its own, and how those settings' names end.
OWN_SECTIONS = {
    "clinic": ("",),
    "doctor": ("",),
    "photographs": ("",),
    "scores": ("files", "columns", "auc", "noise_share", "visit_share", "persistence"),
    "economics": ("_cost", "_fee", "_disutility"),
}

S = TypeVar("S", bound=Section)


def read_scenario(
    source: ScenarioSource = None, settings: Mapping[str, Any] | None = None
) -> Scenario:
    """Read a scenario, and change some of its settings.

    Args:
        source: A TOML file, its content as a dictionary, or None for the built-in scenario.
        settings: New values by dotted key, as in `{"clinic.routine_interval_days": 183}`.

    Returns:
        The scenario, which cannot be changed in place.

    Raises:
        InputError: If the file cannot be read, or a setting is unknown or out of its range.
    """
    if isinstance(source, str | Path):
        scenario = with_file(DEFAULT, Path(source))
    elif isinstance(source, Mapping):
        scenario = changed(DEFAULT, source)
    elif isinstance(source, Scenario | None):
        scenario = source or DEFAULT
    else:
        raise InputError("The first argument is a scenario. Give policies as policies=[...].")
    return changed(scenario, settings) if settings else scenario


def changed(scenario: Scenario, settings: Mapping[str, Any], folder: Path = Path()) -> Scenario:
    """Return the scenario with these settings. The names of files start from `folder`.

    A plain value takes the place of the setting's distribution, if it had one. A whole table of
    `groups` replaces the scenario's, while a dotted key changes or adds one group.
    """
    settings = dict(settings)
    check_version("scenario", settings.pop("format_version", FORMAT_VERSION), FORMAT_VERSION)
    groups, uncertainty = dict(scenario.groups), dict(scenario.uncertainty)
    if "groups" in settings:
        groups, uncertainty = {}, {k: v for k, v in uncertainty.items() if k in SETTINGS}
    update: dict[str, Any] = {"groups": groups, "uncertainty": uncertainty}
    if "strategies" in settings:
        update["strategies"] = _strategies(settings.pop("strategies"), folder)
    sections: dict[str, dict[str, Any]] = {}
    given = _with_base_case(dict(_flattened(settings)))
    for key, value in given.items():
        value = _typed(key, value, folder)
        uncertainty.pop(key, None)
        if distribution := _distribution(key, value, folder):
            uncertainty[key], whole = distribution, field_of(key).annotation is int
            value = distribution.base_value
            value = round(value) if whole and value is not None else value
        section, _, name = key.rpartition(".")
        sections.setdefault(section, {})[name] = value
    for section, values in sections.items():
        if group := section.partition(".")[2]:
            if group not in groups and "share" not in values:
                hint = suggestion(group, list(groups)) + " " if groups else ""
                raise InputError(
                    f"There is no risk group '{group}'. {hint}A new one needs a share."
                )
            groups[group] = _section(section, groups.get(group, RiskGroup()), values)
        else:
            update[section] = _section(section, getattr(scenario, section), values)
    after = _checked(scenario.model_copy(update=update))
    return in_one_currency(scenario, after, {*given, *update})


def _with_base_case(settings: dict[str, Any]) -> dict[str, Any]:
    """`economics.base_case` is short for a country's settings. Those given with it outrank them."""
    if BASE_CASE not in settings:
        return settings
    country = str(settings.pop(BASE_CASE)).lower()
    check_choice("base case", country, list(BASE_CASES))
    if "economics.currency" in settings:  # as in a printed scenario, which would outrank it all
        raise InputError(
            f"{BASE_CASE} sets the currency, threshold and discount rates. Leave out "
            "economics.currency, and any of the others that you do not mean to keep."
        )
    case = {key: value for key, (value, _) in BASE_CASES[country].items()}
    year = "economics.price_year"
    if str(settings.get(year, case[year])) != str(case[year]) and RATE not in settings:
        raise InputError(
            f"{BASE_CASE} converts prices to {case[year]}. For another year, set {RATE}."
        )
    return case | settings


def _distribution(key: str, value: Any, folder: Path) -> Distribution | None:
    try:
        distribution = read_distribution(value, folder)
        if distribution and distribution != DEFAULT.uncertainty.get(key):
            distribution.check_fits(field_of(key))
    except ValueError as error:
        raise InputError(f"{key}: {_cause(error)}") from error
    return distribution


def _section(name: str, current: S, values: Mapping[str, Any]) -> S:
    try:
        return type(current)(**dict(current) | dict(values))
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join([name, *map(str, first["loc"][:1])])
        given = f" is {first['input']!r}" if first["loc"] else ""
        too_high = first["type"].startswith("less_than") and is_share(key, field_of(key))
        hint = " Write a percentage with its sign, as in 3.5%." * too_high
        raise InputError(f"{key}{given}: {_cause(error)}{hint}") from error


def _checked(scenario: Scenario) -> Scenario:
    if NO_GROUP in scenario.groups:
        raise InputError(f"'{NO_GROUP}' names the patients in no risk group. Choose another name.")
    if (total := sum(group.share for group in scenario.groups.values())) > 1 + 1e-9:
        shares = ", ".join(f"{name} {group.share:g}" for name, group in scenario.groups.items())
        raise InputError(f"The risk groups' shares add up to {total:g}, more than 1: {shares}.")
    if scenario.cohort.only_group:
        check_choice("risk group", scenario.cohort.only_group, list(scenario.all_groups))
    return scenario


def settings_of(scenario: Scenario) -> dict[str, FieldInfo]:
    """Return every setting by dotted key: those of any scenario, then its risk groups'."""
    fields = RiskGroup.model_fields
    return SETTINGS | {
        f"groups.{g}.{name}": fields[name] for g in scenario.groups for name in fields
    }


def value_of(scenario: Scenario, key: str) -> Any:
    """Return the value of the setting with this dotted key."""
    field_of(key)
    section, *group, name = key.split(".")
    found = scenario.groups.get(group[0], RiskGroup()) if group else getattr(scenario, section)
    return getattr(found, name)


def field_of(key: str) -> FieldInfo:
    """Return the declaration of the setting with this dotted key."""
    if key in SETTINGS:
        return SETTINGS[key]
    if _of_a_group(key):
        check_choice("setting of a risk group", key.split(".")[2], list(RiskGroup.model_fields))
        return RiskGroup.model_fields[key.split(".")[2]]
    same_name = [known for known in SETTINGS if known.endswith("." + key.split(".")[-1])]
    near = same_name or get_close_matches(key, SETTINGS, n=1)
    hint = f"Did you mean '{near[0]}'?" if near else "`nevisim scenario` lists them all."
    raise InputError(f"There is no setting '{key}'. {hint}")


def _of_a_group(key: str) -> bool:
    return key.startswith("groups.") and key.count(".") == 2


def scenario_argument(scenario: Scenario) -> dict[str, Any]:
    """Every setting, as `run.json` holds them and `read_scenario` takes them."""
    content = scenario.model_dump(mode="json", exclude={"source"})
    for key, distribution in content.pop("uncertainty").items():
        *path, name = key.split(".")
        reduce(getitem, path, content)[name] = {
            k: v for k, v in distribution.items() if v is not None
        }
    return {"format_version": FORMAT_VERSION} | content


def scenario_inputs(scenario: Scenario) -> tuple[Path, ...]:
    """Return the files that the scenario's settings name."""
    names = [name for key in FILE_SETTINGS for name in value_of(scenario, key)]
    names += [given.file for given in scenario.uncertainty.values() if given.file]
    return tuple(map(Path, dict.fromkeys(filter(names_a_file, names))))


def described(scenario: Scenario) -> Iterator[tuple[str, Any, str, str]]:
    """Each setting's key, value, unit and source."""
    content, local = scenario_argument(scenario), local_sources(scenario)
    for key, field in settings_of(scenario).items():
        source = GROUP_SOURCES.get(key, str(field.description))
        if value_of(scenario, key) != value_of(DEFAULT, key):
            drawn = key in scenario.uncertainty and scenario.uncertainty[key].file
            source = "calibrated" if drawn else "set by the user"
        yield (
            key,
            reduce(getitem, key.split("."), content),
            str(field.title),
            local.get(key, source),
        )


def to_toml(scenario: Scenario) -> str:
    """Return the scenario as a file, with each setting's unit and source as a comment."""
    document = tomlkit.document().add("format_version", tomlkit.item(FORMAT_VERSION))
    for key, value, unit, source in described(scenario):
        section, *group, name = key.split(".")
        table = document.setdefault(section, tomlkit.table(is_super_table=bool(group)))
        item = _toml(value).comment(f"{unit} [{source}]")
        item.trivia.comment_ws = "  "
        (table.setdefault(group[0], {}) if group else table)[name] = item
    document.setdefault("groups", {})  # an empty table, or the built-in groups would return
    for name, strategy in scenario.strategies.items():
        table = {key: _toml(value) for key, value in strategy.items()}
        document.setdefault("strategies", tomlkit.table(is_super_table=True))[name] = table
    return document.as_string()


def _toml(value: Any) -> Any:
    if isinstance(value, dict):
        (table := tomlkit.inline_table()).update(value)
        return table
    return tomlkit.item(UNSET if value is None else value)


def with_file(scenario: Scenario, path: Path) -> Scenario:
    """Return the scenario with the settings of a TOML file."""
    try:
        scenario = changed(
            scenario, tomllib.loads(read_input(path).decode("utf-8-sig")), path.parent
        )
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        advice = (
            "" if path.suffix == ".toml" else ". For files of scores, put --scores before each."
        )
        raise InputError(f"{path} is not a TOML scenario in UTF-8: {error}{advice}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return scenario.model_copy(update={"source": str(path)})


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        key = prefix + name
        if isinstance(value, Mapping) and key not in SETTINGS and not _of_a_group(key):
            yield from _flattened(value, key + ".")
        else:
            if key != BASE_CASE:
                field_of(key)
            yield key, value


def _typed(key: str, value: Any, folder: Path) -> Any:
    """Text from the command line may hold percentages, or a TOML list or table."""
    value = typed_numbers(key, field_of(key), value)
    if isinstance(value, str) and value.startswith(("[", "{")):
        try:
            value = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{key} is {value!r}, which is not valid TOML.") from error
    if key in FILE_SETTINGS:
        names = value if isinstance(value, list | tuple) else [value]
        return [str((folder / str(name)).absolute()) for name in names]
    return None if isinstance(value, str) and value == UNSET else value


def _strategies(given: Any, folder: Path) -> dict[str, dict[str, Any]]:
    example = 'as in [strategies.twice-yearly] with policy = "change"'
    if not isinstance(given, Mapping):
        raise InputError(f"strategies must be tables, {example}.")
    strategies = {}
    for name, strategy in given.items():
        if not (isinstance(strategy, Mapping) and isinstance(strategy.get("policy"), str)):
            raise InputError(f"Strategy '{name}' needs a policy, {example}.")
        own = own_settings(strategy)
        own |= {key: _typed(key, own[key], folder) for key in FILE_SETTINGS if key in own}
        with_own(DEFAULT, own)
        strategies[name] = {"policy": strategy["policy"], **own}
    return strategies


def own_settings(strategy: Mapping[str, Any]) -> dict[str, Any]:
    """Return a strategy's own settings by dotted key. The clinic's go by their bare names."""
    given: dict[str, Any] = {}
    for name, value in strategy.items():
        if name in OWN_SECTIONS:
            if not isinstance(value, Mapping):
                raise InputError(f"A strategy's '{name}' must be a table of settings.")
            given |= {f"{name}.{key}": setting for key, setting in value.items()}
        elif name != "policy":
            given[name] = value
    return {key.removeprefix("clinic."): value for key, value in given.items()}


def own_key(name: str) -> str:
    """Return the key of the scenario's setting that one of `own_settings` overrides."""
    key = name if "." in name else f"clinic.{name}"
    field_of(key)
    section, _, setting = key.partition(".")
    if section not in OWN_SECTIONS or not setting.endswith(OWN_SECTIONS[section]):
        raise InputError(f"{key} must be the same for every strategy.")
    return key


def with_own(scenario: Scenario, own: Mapping[str, Any]) -> Scenario:
    """Return the scenario as a strategy with these `own_settings` has it."""
    settings = {own_key(name): value for name, value in own.items()}
    if settings.keys() & OWN_SCORES and scenario.scores.auc is not None:
        settings.setdefault("scores.auc", None)  # the scenario's AUC is of another classifier
    return changed(scenario, settings)


def _cause(error: ValueError) -> str:
    cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
    cause = cause.removeprefix("Value error, ").replace("Input should", "it should")
    return cause.rstrip(".") + "."
