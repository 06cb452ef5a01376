"""Scenarios as TOML, and changes to them by dotted key."""

import tomllib
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeAlias

import tomlkit
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from ..errors import InputError, check_version
from ..files import read_input
from .distributions import read_distribution
from .scenario import Scenario
from .settings import Section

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
UNSET = "unset"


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
        scenario = _from_file(Path(source))
    elif isinstance(source, Mapping):
        scenario = changed(DEFAULT, source)
    elif isinstance(source, Scenario | None):
        scenario = source or DEFAULT
    else:
        raise InputError("The first argument is a scenario. Give policies as policies=[...].")
    return changed(scenario, settings) if settings else scenario


def changed(scenario: Scenario, settings: Mapping[str, Any], folder: Path = Path()) -> Scenario:
    """Return the scenario with these settings. The names of files start from `folder`.

    A plain value takes the place of the setting's distribution, if it had one.
    """
    settings = dict(settings)
    check_version("scenario", settings.pop("format_version", FORMAT_VERSION), FORMAT_VERSION)
    update: dict[str, Any] = {"uncertainty": dict(scenario.uncertainty)}
    if "strategies" in settings:
        update["strategies"] = _strategies(settings.pop("strategies"))
    sections: dict[str, dict[str, Any]] = {}
    for key, value in _flattened(settings):
        value = _typed(key, value, folder)
        update["uncertainty"].pop(key, None)
        try:
            distribution = read_distribution(value, SETTINGS[key])
        except ValueError as error:
            raise InputError(f"{key}: {_cause(error)}") from error
        if distribution is not None:
            update["uncertainty"][key] = distribution
            whole = SETTINGS[key].annotation is int
            value = round(distribution.mean) if whole else distribution.mean
        section, name = key.split(".")
        sections.setdefault(section, {})[name] = value
    for section, values in sections.items():
        current = getattr(scenario, section)
        try:
            update[section] = type(current)(**dict(current) | values)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join([section, *map(str, first["loc"][:1])])
            given = f" is {first['input']!r}" if first["loc"] else ""
            raise InputError(f"{key}{given}: {_cause(error)}") from error
    return scenario.model_copy(update=update)


def value_of(scenario: Scenario, key: str) -> Any:
    """Return the value of the setting with this dotted key."""
    check_key(key)
    section, name = key.split(".")
    return getattr(getattr(scenario, section), name)


def check_key(key: str) -> None:
    if key not in SETTINGS:
        same_name = [known for known in SETTINGS if known.endswith("." + key.split(".")[-1])]
        near = same_name or get_close_matches(key, SETTINGS, n=1)
        hint = f"Did you mean '{near[0]}'?" if near else "`nevisim scenario` lists them all."
        raise InputError(f"There is no setting '{key}'. {hint}")


def scenario_argument(scenario: Scenario) -> dict[str, Any]:
    """Every setting, as `run.json` holds them and `read_scenario` takes them."""
    content = scenario.model_dump(mode="json", exclude={"source"})
    for key, distribution in content.pop("uncertainty").items():
        section, name = key.split(".")
        content[section][name] = {k: v for k, v in distribution.items() if v is not None}
    return {"format_version": FORMAT_VERSION} | content


def scenario_inputs(scenario: Scenario) -> tuple[Path, ...]:
    """Return the files that the scenario's settings name."""
    return tuple(Path(name) for key in FILE_SETTINGS for name in value_of(scenario, key))


def described(scenario: Scenario) -> Iterator[tuple[str, Any, str, str]]:
    """Each setting's key, value, unit and source."""
    content = scenario_argument(scenario)
    for key, field in SETTINGS.items():
        section, name = key.split(".")
        default = value_of(scenario, key) == value_of(DEFAULT, key)
        source = str(field.description) if default else "set by the user"
        yield key, content[section][name], str(field.title), source


def to_toml(scenario: Scenario) -> str:
    """Return the scenario as a file, with each setting's unit and source as a comment."""
    document = tomlkit.document().add("format_version", tomlkit.item(FORMAT_VERSION))
    for key, value, unit, source in described(scenario):
        section, name = key.split(".")
        item = _toml(value).comment(f"{unit} [{source}]")
        item.trivia.comment_ws = "  "
        document.setdefault(section, {})[name] = item
    for name, strategy in scenario.strategies.items():
        table = {key: _toml(value) for key, value in strategy.items()}
        document.setdefault("strategies", tomlkit.table(is_super_table=True))[name] = table
    return document.as_string()


def _toml(value: Any) -> Any:
    if isinstance(value, dict):
        (table := tomlkit.inline_table()).update(value)
        return table
    return tomlkit.item(UNSET if value is None else value)


def _from_file(path: Path) -> Scenario:
    try:
        scenario = changed(
            DEFAULT, tomllib.loads(read_input(path).decode("utf-8-sig")), path.parent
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
        if isinstance(value, Mapping) and key not in SETTINGS:
            yield from _flattened(value, key + ".")
        else:
            check_key(key)
            yield key, value


def _typed(key: str, value: Any, folder: Path) -> Any:
    """Text from the command line may hold a TOML list or table."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        try:
            value = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{key} is {value!r}, which is not valid TOML.") from error
    if key in FILE_SETTINGS:
        names = value if isinstance(value, list | tuple) else [value]
        return [str((folder / str(name)).absolute()) for name in names]
    return None if isinstance(value, str) and value == UNSET else value


def _strategies(given: Any) -> dict[str, dict[str, Any]]:
    example = 'as in [strategies.twice-yearly] with policy = "change"'
    if not isinstance(given, Mapping):
        raise InputError(f"strategies must be tables, {example}.")
    strategies = {}
    for name, strategy in given.items():
        if not (isinstance(strategy, Mapping) and isinstance(strategy.get("policy"), str)):
            raise InputError(f"Strategy '{name}' needs a policy, {example}.")
        strategies[name] = {"policy": strategy["policy"], **own_settings(strategy)}
        with_own(DEFAULT, own_settings(strategy))
    return strategies


def own_settings(strategy: Mapping[str, Any]) -> dict[str, Any]:
    """A strategy's clinic settings, with or without `clinic.` before them, and its own costs."""
    for table in ("clinic", "economics"):
        if not isinstance(strategy.get(table, {}), Mapping):
            raise InputError(f"A strategy's '{table}' must be a table of settings.")
    costs = {f"economics.{key}": value for key, value in strategy.get("economics", {}).items()}
    given = {**strategy, **strategy.get("clinic", {}), **costs}
    tables = ("policy", "clinic", "economics")
    return {k.removeprefix("clinic."): v for k, v in given.items() if k not in tables}


def own_key(name: str) -> str:
    """The scenario's setting that one of `own_settings` overrides."""
    if not name.startswith("economics."):
        return f"clinic.{name}"
    check_key(name)
    if not name.endswith(("_cost", "_fee", "_disutility")):
        raise InputError(f"{name} must be the same for every strategy.")
    return name


def with_own(scenario: Scenario, own: Mapping[str, Any]) -> Scenario:
    """Return the scenario as a strategy with these `own_settings` has it."""
    return changed(scenario, {own_key(name): value for name, value in own.items()})


def _cause(error: ValueError) -> str:
    cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
    cause = cause.removeprefix("Value error, ").replace("Input should", "it should")
    return cause.rstrip(".") + "."
