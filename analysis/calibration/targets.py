"""The figures that a calibration aims at, read from a table."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError, suggestion
from ...cohorts.files import Table, column_name
from ...cohorts.scenario import Scenario, with_file
from ..simulation import SCORE_RISE, SHARES, WORDS

ONE_CLINIC = "clinic"  # the cohort's name where the table has no such column
USES = {"fit": True, "check": False}


@dataclass(frozen=True)
class CohortTargets:
    """One cohort's scenario, and what was observed in it."""

    name: str
    scenario: Scenario
    figures: list[str]
    observed: Array  # rows of value, low and high, with NaN where one is not given
    fitted: Array  # for each figure: whether it is fitted, or only checked

    def transformed(self, figures: Array) -> Array:
        """Return figures, a column each, on scales where their sampling error is nearly normal."""
        cohort = self.scenario.cohort
        one_event = 1 / (cohort.patients * cohort.years)  # keeps a rate of 0 finite
        with np.errstate(invalid="ignore"):
            plain, share = np.log(figures + one_event), np.arcsin(np.sqrt(figures))
        plain = np.where(np.equal(self.figures, SCORE_RISE), figures, plain)
        return np.where(np.isin(self.figures, list(SHARES)), share, plain)


def read_targets(table: Table, scenario: Scenario, folder: Path) -> list[CohortTargets]:
    """Return each cohort's targets. A cohort's name is that of a scenario file in `folder`."""
    for name in "figure", "value":
        if name not in table.columns:
            raise InputError(f"{table.name} needs the columns figure and value, and has no {name}.")
    figure = pl.Series([column_name(text) for text in table.text("figure")], dtype=pl.String)
    if len(unknown := figure.filter(~figure.is_in(list(WORDS)))):
        hint = suggestion(unknown[0], list(WORDS))
        table.refuse("figure", figure == unknown[0], f"which is not a known figure. {hint[:-1]}")
    given = {name: _numbers(table, name, figure) for name in ("value", "low", "high")}
    value, low, high = given.values()
    table.refuse("figure", value.is_null() & low.is_null() & high.is_null(), "which has no value")
    outside = (low > high).fill_null(False) | ((value < low) | (value > high)).fill_null(False)
    table.refuse("figure", outside, "whose value must lie from low to high")
    rows = pl.DataFrame({"figure": figure, **given}).with_columns(
        cohort=table.text("cohort") if "cohort" in table.columns else pl.lit(ONE_CLINIC),
        fitted=table.coded("use", USES, "fit or check") if "use" in table.columns else pl.lit(True),
    )
    table.refuse("figure", rows.select("cohort", "figure").is_duplicated(), "which is given twice")
    files = rows["cohort"].unique(maintain_order=True).to_list()
    stems = [Path(str(file)).stem for file in files]
    if alike := [file for file, stem in zip(files, stems, strict=True) if stems.count(stem) > 1]:
        cause = "whose file has the name of another cohort's. Rename one"
        table.refuse("cohort", rows["cohort"] == alike[1], cause)
    if not rows["fitted"].any():
        raise InputError(f"{table.name} has no figure to fit.")
    return [
        CohortTargets(
            Path(str(name)).stem,
            with_file(scenario, folder / str(name)) if "cohort" in table.columns else scenario,
            own["figure"].to_list(),
            own.select(*given).to_numpy().T.astype(float),
            own["fitted"].to_numpy().astype(bool),
        )
        for (name,), own in rows.group_by("cohort", maintain_order=True)
    ]


def _numbers(table: Table, column: str, figure: pl.Series) -> pl.Series:
    if column not in table.columns:
        return pl.repeat(None, len(figure), dtype=pl.Float64, eager=True)
    numbers = table.numbers(column, optional=True)
    table.refuse(column, (numbers < 0) & (figure != SCORE_RISE), "which is negative")
    too_large = (numbers > 1) & figure.is_in(list(SHARES))
    table.refuse(column, too_large, "which is above 1. Write a share as 0.54 or as 54%")
    return numbers
