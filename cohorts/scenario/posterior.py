"""Joint draws of calibrated settings, which a scenario refers to by the name of their file."""

import hashlib
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import polars as pl

from ..arrays import Array
from ..errors import InputError, suggestion
from ..files import read_input
from .settings import Doubt, setting

POSTERIOR, BUILT_IN, UNSAVED = "posterior", "built-in", "unsaved:"
CALIBRATED = "calibrated to Salerni 2012, JAAD 67:e17, and Moloney 2014, JAMA Dermatol 150:819"

_unsaved: dict[str, pl.DataFrame] = {}


def calibrated(key: str, unit: str, **bounds: Any) -> Any:
    """Declare a setting whose default is its mean in the built-in posterior."""
    mean = rounded_mean(draws_of(BUILT_IN, key))
    return setting(mean, unit, CALIBRATED, doubt=Doubt(POSTERIOR, 0, CALIBRATED), **bounds)


def rounded_mean(draws: Array) -> float:
    return float(f"{draws.mean():.3g}")


def draws_of(file: str, column: str) -> Array:
    """Return one setting's draws. The same row of every column is one joint draw."""
    draws = _built_in() if file == BUILT_IN else _read(file)
    if column not in draws.columns:
        raise InputError(f"{file} has no draws of {column}. {suggestion(column, draws.columns)}")
    values = draws[column]
    if values.is_empty() or values.has_nulls() or not values.dtype.is_numeric():
        raise InputError(f"In {file}, {column} must hold a number in every row.")
    return values.to_numpy()


def names_a_file(file: str) -> bool:
    return file != BUILT_IN and not file.startswith(UNSAVED)


def remember(draws: pl.DataFrame) -> str:
    """Return a name by which scenarios can refer to these draws for as long as Python runs."""
    name = UNSAVED + hashlib.sha256(draws.to_numpy().tobytes()).hexdigest()[:16]
    _unsaved[name] = draws
    return name


@cache
def _built_in() -> pl.DataFrame:
    return pl.read_parquet(files(__package__).joinpath("built_in_posterior.parquet").read_bytes())


def _read(file: str) -> pl.DataFrame:
    if file in _unsaved:
        return _unsaved[file]
    if file.startswith(UNSAVED):
        raise InputError(
            "This scenario comes from a calibration that was not saved, so its draws are lost. "
            "Save a calibration with ns.save, and use the scenario.toml in its folder."
        )
    try:
        return pl.read_parquet(read_input(Path(file)))
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Cannot read the posterior draws in {file}: {error}") from error
