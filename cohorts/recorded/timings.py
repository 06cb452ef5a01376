"""Columns that may tell a lesion's visits apart, though they have none of the usual names."""

import re
from shlex import quote

import polars as pl

from ..errors import InputError
from ..files import Table, as_dates, without_time

TIMING = "timing:"  # in a part, the start of the name of such a column
TIMINGS = f"^{TIMING}.*$"
TIME_WORDS = r"\b(date|(day|week|month|year)s?|visit|time ?point|follow ?up)\b"
CLOCK_WORDS = r"\b(time|timestamp|taken|captured)\b(?! by)"  # beside a date, these part no visits
ARCHIVE_DAY = TIMING + "acquisition_day"  # the ISIC Archive's, which few of its images have
DAY_ZERO = 10_957  # 1 January 2000


def as_date(days: pl.Series) -> pl.Series:
    return (days.floor().cast(pl.Int32) + DAY_ZERO).cast(pl.Date)


def read_timings(table: Table, free: list[str], *, dated: bool) -> list[pl.Series]:
    """Return the columns that hold dates, or whose names speak of time."""
    timings, timely = [], TIME_WORDS if dated else f"{TIME_WORDS}|{CLOCK_WORDS}"
    for name in free:
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", table.spelling[name]).lower()
        if TIMING + name == ARCHIVE_DAY:
            timings.append(as_date(table.numbers(name, optional=True)).alias(ARCHIVE_DAY))
        elif re.search(timely, words) or _holds_dates(table.frame[name]):
            cells = without_time(" " + table.text(name, optional=True))  # so a bare time goes too
            timings.append(cells.alias(TIMING + table.spelling[name]))
    return timings


def settle_timings(name: str, rows: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Stop, rather than average as one visit a lesion's images from different days."""
    if ARCHIVE_DAY in rows.columns and "date" not in rows and len(_varying(rows, ARCHIVE_DAY)):
        days = rows[ARCHIVE_DAY]
        notes.append(
            f"Visits are dated by acquisition_day. Images without one count as taken on the first "
            f"day ({days.null_count():,})."
        )
        rows = rows.with_columns(date=days.fill_null(strategy="min"))
    for column in rows.select(pl.col(TIMINGS)).columns:
        if len(varying := _varying(rows, column)):
            row, typed = varying.row(0, named=True), column.removeprefix(TIMING)
            raise InputError(
                f"{name}: '{typed}' differs between the images of lesion '{row['lesion_id']}', "
                f"which would be averaged as one visit. If it dates the visits, give --column "
                f"{quote(f'date={typed}')}, or --column {quote(f'day={typed}')} for a number of "
                "days. If not, remove the column."
            )
    return rows.drop(TIMINGS)


def _varying(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    visit = [name for name in ("lesion_id", "date") if name in rows.columns]
    values = rows.select(*visit, column).drop_nulls(column).unique(maintain_order=True)
    return values.filter(pl.struct(visit).is_duplicated())


def _holds_dates(cells: pl.Series) -> bool:
    if cells.dtype in (pl.Date, pl.Datetime):
        return True
    if cells.dtype != pl.String and not cells.dtype.is_integer():
        return False
    sample = without_time(cells.drop_nulls().head(9).cast(pl.String).str.strip_chars())
    # Of plain numbers, only those like 20240131 are taken for dates.
    dated = [
        bool(re.fullmatch(r"(19|20)\d{6}|.*\d[-/. ].*[-/. ]\d.*|.*[A-Za-z]{3}.*\d", text))
        and bool(as_dates(text))
        for text in sample
    ]
    return sum(dated) > len(dated) / 2
