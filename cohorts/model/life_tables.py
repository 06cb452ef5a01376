"""The yearly probability of death from any cause, by sex and age."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ..arrays import Array
from ..errors import InputError
from ..files import Table, TableSource, as_table, column_name, named_grid

AGES = 120
YOUNG_ADULT, LAST_AGE_NEEDED = 30, 85
FIRST_AGE_OF_RATES_OVER_1 = 95  # any younger, and such rates are per 1,000 or the like
FIRST_AGE_OF_CERTAIN_DEATH = 100  # so few live longer that a table may close there
SEXES = ("female", "male")
_SEX_WORDS = {
    word: sex
    for sex, words in enumerate(("f female females woman women", "m male males man men"))
    for word in words.split()
}
_TITLE_WORDS = r"\b(females?|males?|women|men)\b"  # not "man", as in the Isle of Man
_AGE = r"age|x|age_\(?(?:years|x)\)?"
_PROBABILITY = r"1?qx|q\(x\)|q_x|q|probability_of_death|death_probability"
_RATE = r"1?mx|m\(x\)|m_x|(?:central_)?death_rate"


class _Schedule(NamedTuple):
    """The rows of a table that give mortality by age for one sex, or for both."""

    sexes: tuple[int, ...]
    table: Table
    column: str


def read_life_table(
    *sources: TableSource,
    year: int | None = None,
    note: Callable[[str], object] = lambda sentence: None,
) -> Array:
    """An array of shape (2, 120): for women and then men, the risk of dying at each age.

    A table has `age` and either `qx` or `mx` (with `sex`, unless it is for both), or else `male`
    and `female`. Of several years, the latest is used unless `year` is given. Ages past the
    table's last have that age's risk, and likewise those before its first. `note` is given
    sentences that say how the table was read.
    """
    if not sources:
        raise InputError("Give at least one life table.")
    risks: dict[int, Array] = {}
    for source in sources:
        for table in _side_by_side(source):
            of_year, period = _one_year(table, year)
            for schedule in _schedules(of_year):
                if twice := risks.keys() & schedule.sexes:
                    raise InputError(
                        f"{table.name} gives the {SEXES[min(twice)]} life table a second time. "
                        "Give each sex once, named in a sex column, the title or the file's name."
                    )
                by_age, how = _risks(schedule)
                risks |= dict.fromkeys(schedule.sexes, by_age)
                whom = " and ".join(f"{SEXES[sex]}s" for sex in schedule.sexes)
                note(f"Life table for {whom}: {table.name}{period}, {how}.")
    for sex, name in enumerate(SEXES):
        if sex not in risks:
            raise InputError(
                f"The life table has no {name} rows. Give one table for both sexes, or two files: "
                '--set cohort.life_table=\'["females.txt", "males.txt"]\'.'
            )
    return np.stack([risks[0], risks[1]])


def _side_by_side(source: TableSource) -> Iterator[Table]:
    """The one table, or a table for each sex where a row above the header names them in turn."""
    name, grid = named_grid(source)
    keys = [column_name(typed) for typed in grid.header]
    twice = {key for key in keys if key and keys.count(key) == len(SEXES)}
    # A column that stands once, such as the age, serves both sexes. One of mortality cannot.
    shared = {k for k in keys if keys.count(k) == 1 and not re.match(f"{_PROBABILITY}|{_RATE}", k)}
    for row in reversed(grid.above if twice else ()):
        labels = list(dict.fromkeys(cell for cell in row if cell and _sexes_in(cell)))
        if len(labels) == len(SEXES):
            for turn, label in enumerate(labels):
                own = [
                    k if k in shared or (k in twice and keys[:at].count(k) == turn) else None
                    for at, k in enumerate(keys)
                ]
                yield replace(as_table(name, grid, own), titles=label)
            return
    yield as_table(name, grid)


def _words(name: str) -> str:
    """A title or a file's name in lower-case words, as "aus mx" for AUSMx."""
    return re.sub(r"[\W_\d]+|(?<=\w)(?=[A-Z][a-z])", " ", name).lower()


def _sexes_in(title: str) -> tuple[int, ...]:
    return tuple(sorted({_SEX_WORDS[word] for word in re.findall(_TITLE_WORDS, title.lower())}))


def _first(table: Table, pattern: str) -> str | None:
    return next((name for name in table.columns if re.fullmatch(pattern, name)), None)


def _without(table: Table, column: str, pattern: str) -> Table:
    """The table with this pattern taken out of a column's text."""
    if table.frame[column].dtype != pl.String:
        return table
    cells = table.frame[column].str.strip_chars().str.replace(pattern, "")
    return replace(table, frame=table.frame.with_columns(cells.alias(column)))


def _one_year(table: Table, year: int | None) -> tuple[Table, str]:
    """The rows of that year or else the latest, and words that name it."""
    if "year" not in table.columns:
        return table, ""
    # A period such as 2020-2022 goes by its first year, and 1990+ marks a change of borders.
    years = _without(table, "year", r"\b\s*[-+/\u2013].*$").numbers("year")
    if not (chosen := years == (years.max() if year is None else year)).any():
        raise InputError(f"{table.name} has no rows for {year}.")
    table = table.where(chosen)
    return table, f", year {table.text('year')[0]}"


def _schedules(table: Table) -> list[_Schedule]:
    """Probabilities are preferred to rates, in a table that has both."""
    for measure in (_PROBABILITY, None, _RATE):
        per_sex = {}
        for name in table.columns:
            word = re.sub(rf"^({measure})_|_({measure})$", "", name) if measure else name
            if len(word) > 1 and word in _SEX_WORDS and (word != name or not measure):
                per_sex[name] = _SEX_WORDS[word]
        if measure and (column := _first(table, measure)) and not per_sex:
            if sex_column := _first(table, "sex|gender"):
                sexes = table.coded(sex_column, _SEX_WORDS, "male or female")
                return [
                    _Schedule((sex,), table.where(sexes == sex), column)
                    for sex in sexes.unique().sort()
                ]
            named = _sexes_in(table.titles) or _sexes_in(_words(Path(table.name).stem))
            return [_Schedule(named or (0, 1), table, column)]
        if per_sex:
            return [_Schedule((sex,), table, name) for name, sex in per_sex.items()]
    raise _no_columns(table)


def _no_columns(table: Table) -> InputError:
    return InputError(
        f"{table.name}: a life table needs the columns age and qx (probabilities of death), age "
        f"and mx (death rates), or age, male and female. "
        f"It has: {', '.join(table.spelling.values())}."
    )


def _holds_rates(table: Table, column: str) -> bool:
    """As the column's name says, or else the title, or else the file's name."""
    if column not in _SEX_WORDS:
        return bool(re.search(rf"(^|_)({_RATE})($|_)", column))
    for words in map(_words, (table.titles, Path(table.name).stem)):
        probabilities = bool(re.search(r"\bq ?x\b|probabilit", words))
        rates = bool(re.search(r"\bm ?x\b|death rate|central|hazard", words))
        if probabilities != rates:
            return rates
        if rates or re.search(r"\brates?\b", words):  # actuaries call qx a rate of mortality too
            raise InputError(
                f"{table.name} may hold probabilities of death or death rates. Name its columns "
                "male_qx and female_qx for probabilities, or male_mx and female_mx for rates."
            )
    return False


def _risks(schedule: _Schedule) -> tuple[Array, str]:
    """The probability of death at every age, and words that say how it was found."""
    _, table, column = schedule
    if not (age := _first(table, _AGE)):
        raise _no_columns(table)
    ages = _without(table, age, r"\s*(\+|and over)$").numbers(age)  # as in 110+
    table.refuse(age, (ages < 0) | (ages != ages.floor()), "not a whole age")
    # Where nobody was left alive, the Human Mortality Database prints a full stop.
    values = _without(table, column, r"^\.$").numbers(column, optional=True)
    known = ages <= max(ages.filter(values.is_not_null()).to_list(), default=AGES)
    table, ages, values = table.where(known), ages.filter(known), values.filter(known)
    if values.has_nulls():
        raise table.error(values.is_null().arg_true()[0], f"'{table.spelling[column]}' is empty.")
    if _holds_rates(table, column):
        wrong = (values < 0) | ((values > 1) & (ages < FIRST_AGE_OF_RATES_OVER_1))
        table.refuse(column, wrong, "which is not a rate of deaths per person per year")
        risks, how = -np.expm1(-values.to_numpy()), "death rates, with q = 1 - exp(-m)"
    else:
        table.refuse(column, ~values.is_between(0, 1), "which is not a probability from 0 to 1")
        table.refuse(
            column,
            (values == 1) & (ages < FIRST_AGE_OF_CERTAIN_DEATH),
            "which is for an open group of ages, and not for one year. Write 1 - exp(-1 / e) in "
            "its place, where e is the life expectancy at that age",
        )
        risks, how = values.to_numpy(), "yearly probabilities of death"
    by_age = _every_age(table, ages, risks)
    if by_age[YOUNG_ADULT] > max(by_age[LAST_AGE_NEEDED], 0.5):
        raise InputError(
            f"{table.name}: '{table.spelling[column]}' falls with age, as chances of surviving do. "
            "Give probabilities of death, which are 1 less those."
        )
    span = f"ages {min(ages):.0f} to {max(ages):.0f}"
    return by_age, f"{span}, '{table.spelling[column]}' read as {how}"


def _every_age(table: Table, ages: pl.Series, risks: Array) -> Array:
    rows = pl.DataFrame({"age": ages, "risk": risks}).with_row_index("row").sort("age", "row")
    for row, age, step in rows.select("row", "age", step=pl.col("age").diff()).iter_rows():
        if step == 0:
            raise table.error(row, f"age {age:.0f} has two rows.")
        if step and step > 1:  # an abridged table's risks are for five years, not one
            raise table.error(row, f"age {age - 1:.0f} is missing. Give every year of age.")
    if (last := rows["age"][-1]) < LAST_AGE_NEEDED:
        raise InputError(f"{table.name} ends at age {last:.0f}. It must reach {LAST_AGE_NEEDED}.")
    return np.asarray(np.interp(np.arange(AGES), rows["age"].to_numpy(), rows["risk"].to_numpy()))
