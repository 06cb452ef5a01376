"""The one reader of tabular input."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import polars as pl

from ..errors import InputError
from .options import options_in_force
from .spellings import DATE_ORDERS, as_dates, as_numbers, plain_numbers, without_time
from .table_files import Grid, check_rows, read_grid

if TYPE_CHECKING:
    import pandas as pd

TableSource: TypeAlias = "str | Path | pl.DataFrame | pd.DataFrame"

FLAGS = dict.fromkeys(("1", "1.0", "1,0", "1.00", "1,00", "true", "t", "yes", "y"), True) | (
    dict.fromkeys(("0", "0.0", "0,0", "0.00", "0,00", "false", "f", "no", "n"), False)
)
MISSING = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"]
_BLANKS = " \t\r\n\u00a0\u202f\u200b\ufeff"


def stripped(typed: str) -> str:
    """Return text without blanks at its ends, including the invisible ones of spreadsheets."""
    return typed.strip(_BLANKS)


def column_name(typed: str) -> str:
    """Return the form in which names are compared: "Visit Date" is "visit_date"."""
    return re.sub(r"[\s.\-]+", "_", stripped(typed).lower())


@dataclass(frozen=True)
class Table:
    """A table whose cells are typed on request, so that an error can name its row."""

    name: str
    frame: pl.DataFrame
    lines: pl.Series
    spelling: dict[str, str]  # each column's name as the user wrote it
    titles: str = ""  # the text above the header
    separator: str = ","
    repeated: frozenset[str] = frozenset()  # names that head several columns
    options: dict[str, str] = field(default_factory=options_in_force)
    # For a workbook's columns of text, the cells that it holds as numbers, indexed by line.
    stored_numbers: dict[str, pl.Series] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        """Names in lower case, with underscores for spaces, dots and hyphens."""
        return self.frame.columns

    def where(self, kept: pl.Series) -> Self:
        """The table with only the rows that are marked, which keep their numbers."""
        return replace(self, frame=self.frame.filter(kept), lines=self.lines.filter(kept))

    def error(self, row: int, cause: str) -> InputError:
        """Return an error that names the file, and the row as a spreadsheet numbers it."""
        return InputError(f"{self.name}, row {self.lines[row]}: {cause}")

    def refuse(self, column: str, wrong: pl.Series, why: str) -> None:
        """Raise an error for the first cell, if any, that is marked as wrong."""
        if len(rows := wrong.arg_true()):
            cell = str(self.frame[column][rows[0]]).strip()[:80]
            raise self.error(rows[0], f"'{self.spelling[column]}' is '{cell}', {why}.")

    def text(self, column: str, *, optional: bool = False) -> pl.Series:
        """Cells as trimmed text. Empty ones, and the likes of NA, need `optional`."""
        cells = self._cells(column)
        text = cells.cast(pl.String)
        if cells.dtype.is_float():  # pandas turns whole-number ids to floats if one is missing
            text = text.str.strip_suffix(".0")
        if text.str.contains(r"[^!-~]").any():  # plain text, the usual kind, needs no copy
            text = text.str.strip_chars(_BLANKS).str.normalize("NFC")
            text = text.str.replace_all("[\u00a0\u202f]", " ")  # ids that look alike are alike
        missing = text.is_in(MISSING)
        if not optional:
            self.refuse(column, missing & (text != ""), "but a value is needed")
        return self._complete(column, text.set(missing, None) if missing.any() else text, optional)

    def numbers(self, column: str, *, optional: bool = False) -> pl.Series:
        """Finite numbers. A percentage, such as 12%, is read as a fraction."""
        cells = self._cells(column)
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            values = cells.cast(pl.Float64)
            values = values.fill_nan(None) if optional else self._complete(column, values, False)
            self.refuse(column, ~values.is_finite(), "which is not a number")
            return values
        text = self.text(column, optional=optional)
        stored = self.stored_numbers[column][self.lines] if column in self.stored_numbers else None
        if stored is not None:  # these have no spelling to interpret
            text = text.set(stored.is_not_null(), None)
        values = text.cast(pl.Float64, strict=False)
        if values.null_count() > text.null_count() or self._usual_decimal != "point":
            values = self._spelled_numbers(column, text)
        wrong = text.is_not_null() & ~values.is_finite().fill_null(False)
        self.refuse(column, wrong, "which is not a number")
        return values if stored is None else values.fill_null(stored)

    def has_numbers(self, column: str) -> bool:
        """Whether any of the first cells is a number, however spelled."""
        plain = plain_numbers(self.frame[column].drop_nulls().head(1000).cast(pl.String))
        return any(as_numbers(plain, mark).is_not_null().any() for mark in ("point", "comma"))

    def dates(self, column: str, *, optional: bool = False) -> pl.Series:
        """Whole days. One order of day and month must fit the whole column."""
        cells = self._cells(column)
        if cells.dtype in (pl.Date, pl.Datetime):
            return self._complete(column, cells.dt.date(), optional)
        text = self.text(column, optional=optional)
        if text.str.contains(":", literal=True).any():
            text = without_time(text)
        meanings = {}
        for typed in text.drop_nulls().unique(maintain_order=True):
            if not (days := as_dates(typed)):
                self.refuse(column, text == typed, "which is not a date such as 2024-01-31")
            meanings[typed] = days
        self._refuse_swapped_dates(column, text, meanings)
        orders = [self.options["date_order"]] if "date_order" in self.options else [*DATE_ORDERS]
        for typed, days in meanings.items():
            if len(orders) > 1 and len(days) > 1 and re.fullmatch(r"\d\d?([/.]\d\d?){2}", typed):
                days.pop("ymd", None)  # nobody puts a two-digit year first with slashes or dots
            if not days.keys() & orders:
                why = f"but dates are being read in the order {' or '.join(orders)}"
                self.refuse(column, text == typed, why)
            orders = [order for order in orders if order in days]
        for typed, days in meanings.items():
            if len({days[order] for order in orders}) > 1:
                choices = (f"{days[o]:%d %B %Y} (--date-order {o})" for o in orders)
                self.refuse(column, text == typed, f"which may be {' or '.join(choices)}")
        chosen = {typed: days[orders[0]] for typed, days in meanings.items()}
        return text.replace_strict(chosen, default=None, return_dtype=pl.Date)

    def flags(self, column: str, *, optional: bool = False) -> pl.Series:
        """Cells such as 1, 0, yes and no, as Booleans."""
        cells = self._cells(column)
        if cells.dtype.is_numeric() and ((cells == 0) | (cells == 1)).sum() == len(cells):
            return cells == 1
        values = self.coded(column, FLAGS, "1 or 0 (yes or no)", optional=optional)
        return values.cast(pl.Boolean)

    def coded(
        self, column: str, codes: Mapping[str, object], meaning: str, *, optional: bool = False
    ) -> pl.Series:
        """Each cell's value in `codes`, whose keys are in lower case."""
        text = self.text(column, optional=optional)
        typed = {word: codes.get(word.lower()) for word in text.drop_nulls().unique()}
        if unknown := [word for word, value in typed.items() if value is None]:
            self.refuse(column, text.is_in(unknown), f"which is not {meaning}")
        return text.replace_strict({**codes, **typed}, default=None)

    def _refuse_swapped_dates(
        self, column: str, text: pl.Series, meanings: dict[str, dict[str, date]]
    ) -> None:
        """A spreadsheet that expects the other order converts 02/01/2023, but not 13/04/2023."""
        left = [typed for typed, days in meanings.items() if ("dmy" in days) != ("mdy" in days)]
        real = {
            typed: days["ymd"]
            for typed, days in meanings.items()
            if len(days) == len(DATE_ORDERS) and len(set(days.values())) == 1
        }
        doubtful = [typed for typed, day in real.items() if day.month != day.day <= 12]
        # In a text file, 2023-02-25 shows that such dates were typed so, and not converted.
        by_hand = column not in self.stored_numbers and any(day.day > 12 for day in real.values())
        if left and doubtful and not by_hand:
            line = self.lines.filter(text == doubtful[0])[0]
            self.refuse(
                column,
                text == left[0],
                f"which is text, but row {line} holds a real date, {real[doubtful[0]]:%d %B %Y}. "
                "A spreadsheet leaves this mix when it has swapped day and month wherever it "
                "could. Check the dates against their source, and write them all as 2024-01-31",
            )

    def _cells(self, column: str) -> pl.Series:
        if column in self.repeated:
            raise InputError(f"{self.name} has several columns named '{self.spelling[column]}'.")
        cells = self.frame[column]
        if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
            raise InputError(f"{self.name}: '{column}' holds {cells.dtype}, not text or numbers.")
        return cells

    def _complete(self, column: str, values: pl.Series, optional: bool) -> pl.Series:
        if not optional and values.has_nulls():
            raise self.error(values.is_null().arg_true()[0], f"'{self.spelling[column]}' is empty.")
        return values

    @property
    def _usual_decimal(self) -> str | None:
        """Semicolons suggest decimal commas, so that 1.234 may be over a thousand."""
        return self.options.get("decimal", "point" if self.separator == "," else None)

    def _spelled_numbers(self, column: str, text: pl.Series) -> pl.Series:
        plain = plain_numbers(text)
        if "decimal" in self.options:
            return as_numbers(plain, self.options["decimal"])
        point, comma = as_numbers(plain, "point"), as_numbers(plain, "comma")
        if (either := point != comma).any():
            sample = self.frame.head(1000).select(pl.col(pl.String)).get_columns()
            marks = _marks_in(plain) or _marks_in(plain_numbers(pl.concat([text[:0], *sample])))
            if not marks and self.separator != ";" and not plain.str.contains(",").any():
                marks = {"point"}
            if len(marks) != 1:
                row = either.arg_true()[0]
                choices = f"{point[row]:g} (--decimal point) or {comma[row]:g} (--decimal comma)"
                self.refuse(column, either, f"which may be {choices}")
            if marks == {"comma"}:
                return comma.fill_null(point)
        return point.fill_null(comma)


def _marks_in(plain: pl.Series) -> set[str]:
    """The decimal marks that some cell shows beyond doubt."""
    point, comma = (as_numbers(plain, mark).is_not_null() for mark in ("point", "comma"))
    return {
        mark for mark, only in [("point", point > comma), ("comma", comma > point)] if only.any()
    }


def read_table(source: TableSource, *, name: str | None = None) -> Table:
    """Read CSV or TSV (gzipped or not), a workbook, Parquet or a data frame, which gets `name`."""
    return as_table(*named_grid(source, name))


def as_list(given: Any) -> list[Any]:
    """Return an argument that may be None, one source or name, or several, as a list."""
    if given is None:
        return []
    return list(given) if isinstance(given, Sequence) and not isinstance(given, str) else [given]


def named_grid(source: TableSource, name: str | None = None) -> tuple[str, Grid]:
    """The first half of `read_table`, for a reader that needs the header just as it was written."""
    if isinstance(source, str | Path):
        return str(source), read_grid(Path(source))
    name = name or "the data frame"
    return name, _frame_grid(source, name)


def is_unnamed(typed: str) -> bool:
    """Whether this heads the row numbers of R or pandas, or nothing."""
    return bool(re.fullmatch(r"|unnamed:_\d+|_\d+|__index_level_\d+__", column_name(typed)))


def as_table(name: str, grid: Grid, keys: Sequence[str | None] | None = None) -> Table:
    """`keys` gives each column a name other than its usual one, or None to leave it out."""
    if keys is None:
        keys = [None if is_unnamed(typed) else column_name(typed) for typed in grid.header]
    columns: dict[str, pl.Series] = {}
    spelling, repeated, stored = {}, set(), {}
    for at, (column, typed, cells) in enumerate(zip(keys, grid.header, grid.cells, strict=False)):
        if column is None:
            continue
        if at in grid.stored_numbers:
            numbers = grid.stored_numbers[at]
            stored[column] = pl.concat([numbers.clear(grid.first_row), numbers])
        if column in columns and not cells.equals(columns[column]):
            repeated.add(column)
        columns[column], spelling[column] = cells, stripped(typed)
    frame = pl.DataFrame(columns)
    lines = pl.int_range(grid.first_row, grid.first_row + len(frame), dtype=pl.UInt32, eager=True)
    if frame.width and (blank := _blank_rows(frame)).any():
        frame, lines = frame.filter(~blank), lines.filter(~blank)
    if frame.is_empty():
        raise InputError(f"{name} has no rows of data.")
    titles = " ".join(cell for row in grid.above for cell in row if cell)
    return Table(
        name,
        frame,
        lines,
        spelling,
        titles,
        grid.separator,
        frozenset(repeated),
        stored_numbers=stored,
    )


def _blank_rows(frame: pl.DataFrame) -> pl.Series:
    blank = pl.repeat(True, len(frame), eager=True)
    for cells in frame:
        is_text = cells.dtype == pl.String
        blank &= ~cells.str.contains(r"[^\s\x1a]").fill_null(False) if is_text else cells.is_null()
        if not blank.any():
            break
    return blank


def _frame_grid(source: Any, name: str) -> Grid:
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    try:
        if hasattr(source, "iloc"):  # pandas: a named index is a column like any other
            source = pl.from_pandas(source.reset_index(drop=not any(source.index.names)))
        cells = pl.DataFrame(source)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Cannot read {name} as a table: {error}") from error
    check_rows(name, len(cells))
    return Grid(cells.columns, cells, 1)
