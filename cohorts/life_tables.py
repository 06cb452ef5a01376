"""The yearly probability of death from any cause, by sex and age."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

from nevisim.cohorts.arrays import Array
from nevisim.cohorts.errors import InputError
from nevisim.cohorts.tables import Table, TableSource, read_table

AGES = 120
SEXES = ("female", "male")
_SEX_WORDS = {
    word: sex
    for sex, words in enumerate(("f female females woman women", "m male males man men"))
    for word in words.split()
}
_RISK = r"qx|q\(x\)|q_x|q|probability_of_death|death_probability"
LAST_AGE_NEEDED = 85


def read_life_table(
    *sources: TableSource,
    year: int | None = None,
    note: Callable[[str], object] = lambda sentence: None,
) -> Array:
    """An array of shape (2, 120): for women and then men, the risk of dying at each age.

    A table has `age` and either `qx` (with `sex`, unless it is for both) or `male` and `female`.
    Of several years, the latest is used unless `year` is given. Ages past the table's last have
    that age's risk, and likewise those before its first.
    """
    if not sources:
        raise InputError("Give at least one life table.")
    risks: dict[int, Array] = {}
    for table in map(read_table, sources):
        for sex, rows in _by_sex(table, year):
            if sex in risks:
                raise InputError(f"{table.name} gives the {SEXES[sex]} life table a second time.")
            risks[sex] = _every_age(table, rows)
            note(f"Life table, {SEXES[sex]}: probabilities of death from {table.name}.")
    for sex, name in enumerate(SEXES):
        if sex not in risks:
            raise InputError(f"The life table has no {name} rows. Give the table for both sexes.")
    return np.stack([risks[0], risks[1]])


def _by_sex(table: Table, year: int | None) -> list[tuple[int, pl.DataFrame]]:
    age = next((name for name in ("age", "x") if name in table.columns), None)
    risk = next((name for name in table.columns if re.fullmatch(_RISK, name)), None)
    per_sex = {
        name: _SEX_WORDS[word]
        for name in table.columns
        if len(word := re.sub(rf"^({_RISK})_|_({_RISK})$", "", name)) > 1 and word in _SEX_WORDS
    }
    if not age or not (risk or per_sex):
        raise InputError(
            f"{table.name}: a life table needs the columns age and qx, or age, male and female."
        )
    open_ended = table.text(age).str.strip_suffix("+")  # as in 110+
    ages = open_ended.str.replace(",", ".").cast(pl.Float64, strict=False)
    table.refuse(age, ~((ages >= 0) & (ages == ages.floor())).fill_null(False), "not a whole age")
    rows = pl.DataFrame({"age": ages}).with_row_index("row")
    if "year" in table.columns:
        years = table.numbers("year")
        rows = rows.filter(years == (years.max() if year is None else year))
        if rows.is_empty():
            raise InputError(f"{table.name} has no rows for {year}.")

    def with_risk(column: str) -> pl.DataFrame:
        values = table.numbers(column)
        table.refuse(column, ~values.is_between(0, 1), "which is not a probability from 0 to 1")
        return rows.with_columns(risk=values[rows["row"]])

    if not risk:
        return [(sex, with_risk(name)) for name, sex in per_sex.items()]
    rows = with_risk(risk)
    if column := next((name for name in ("sex", "gender") if name in table.columns), None):
        sexes = table.coded(column, _SEX_WORDS, "male or female")[rows["row"]]
        return [(sex, rows.filter(sexes == sex)) for sex in sexes.unique()]
    words = re.findall(r"[a-z]{3,}", table.titles.lower())
    in_title = {_SEX_WORDS[word] for word in words if word in _SEX_WORDS}
    return [(sex, rows) for sex in in_title or (0, 1)]


def _every_age(table: Table, rows: pl.DataFrame) -> Array:
    rows = rows.sort("age", "row")
    for row, age, step in rows.select("row", "age", step=pl.col("age").diff()).iter_rows():
        if step == 0:
            raise table.error(row, f"age {age:.0f} has two rows.")
        if step and step > 1:  # an abridged table's risks are for five years, not one
            raise table.error(row, f"age {age - 1:.0f} is missing. Give every year of age.")
    if (last := rows["age"][-1]) < LAST_AGE_NEEDED:
        raise InputError(f"{table.name} ends at age {last:.0f}. It must reach {LAST_AGE_NEEDED}.")
    return np.asarray(np.interp(np.arange(AGES), rows["age"].to_numpy(), rows["risk"].to_numpy()))
