"""Finding the table in a file: its kind, its separator and its header row."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from statistics import median_high
from typing import IO, TYPE_CHECKING, Literal

import polars as pl

from ..errors import InputError, suggestion
from .input_files import open_input
from .options import options_in_force

if TYPE_CHECKING:
    from fastexcel import ExcelReader, ExcelSheet

MAX_ROWS = 50_000_000
MAX_TEXT_BYTES = 8 * 2**30
SAMPLE_ROWS = 100
SEPARATORS = "\t;|,"  # the comma is last, as it is also a decimal mark
_ALIGNED_NUMBERS = re.compile(r"[-+\d.][-+\d.eE]*( +([-+\d.][-+\d.eE]*|NA))+")


@dataclass(frozen=True)
class Grid:
    """A header and the cells below it, as they were found."""

    header: list[str]
    cells: pl.DataFrame
    first_row: int  # the number that a spreadsheet would show beside the first row of cells
    above: Sequence[Sequence[str | None]] = ()  # the rows above the header
    separator: str = ","
    # By position, for a workbook's columns of text: the cells that it holds as numbers.
    stored_numbers: dict[int, pl.Series] = field(default_factory=dict)


def read_grid(path: Path) -> Grid:
    """Read a file as Parquet, a workbook or delimited text, whichever its first bytes show."""
    try:
        with open_input(path) as file:
            start = file.peek(8)
            if start.startswith(b"PAR1"):
                scan = pl.scan_parquet(file)
                check_rows(str(path), scan.select(pl.len()).collect().item())
                cells = scan.collect()
                return Grid(cells.columns, cells, 1)
            if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
                return _workbook(path, file.read())
            stream = gzip.open(file) if start.startswith(b"\x1f\x8b") else file  # noqa: SIM115
            return _delimited(path, _as_utf8(path, stream))  # type: ignore[arg-type]
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {options_in_force().get('encoding', 'UTF-8')} text. Save it as UTF-8, "
            "or name its encoding: --encoding cp1252 for Excel on Windows, --encoding utf-16 for "
            'Excel\'s "Unicode text".'
        ) from error
    except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"Cannot read {path}: {cause}.") from error


def check_rows(name: str, rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{name} has more than {MAX_ROWS:,} rows, which is the limit.")


def _header_row(rows: Sequence[Sequence[str | None]]) -> int | None:
    """The first row that is about as full as the table's rows are. Titles are shorter."""
    filled = [sum(bool(cell and cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        return None
    usual = median_high([count for count in filled if count > 1] or [1])
    return next(
        number
        for number, (row, count) in enumerate(zip(rows, filled, strict=True))
        if count >= 0.7 * usual or (count == usual - 1 > 1 and not row[0])
    )


def _workbook(path: Path, content: bytes) -> Grid:
    import fastexcel

    try:
        book = fastexcel.read_excel(content)
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in book.sheet_names
        }
        name = _choose_sheet(path, sheets)
        top = sheets[name].to_polars().head(SAMPLE_ROWS).rows()
        row = _header_row(top) or 0
        cells, numbers = _sheet_cells(book, name, row + 1)
        return Grid([cell or "" for cell in top[row]], cells, row + 2, top[:row], ",", numbers)
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"Cannot read {path} as a workbook: {cause}.") from error


def _sheet_cells(
    book: "ExcelReader", sheet: str, skipped: int
) -> tuple[pl.DataFrame, dict[int, pl.Series]]:
    """The cells below the header, and the numbers that stand among text, with every digit.

    One cell of text makes its whole column text, with numbers rounded to nine decimal places.
    """

    def read_as(kind: Literal["float", "datetime"] | None) -> pl.DataFrame:
        return book.load_sheet(
            sheet, header_row=None, skip_rows=skipped, schema_sample_rows=None, dtypes=kind
        ).to_polars()

    cells = read_as(None)
    texts = [at for at, kind in enumerate(cells.dtypes) if kind == pl.String]
    if not texts:
        return cells, {}
    # Text that spells a number is read as a float too, but only a true number as a moment as well.
    floats, moments = read_as("float"), read_as("datetime")
    return cells, {at: floats[:, at].set(moments[:, at].is_null(), None) for at in texts}


def _choose_sheet(path: Path, sheets: dict[str, "ExcelSheet"]) -> str:
    wanted: str | None = options_in_force().get("sheet")
    visible = [
        name for name, sheet in sheets.items() if sheet.height and sheet.visible == "visible"
    ]
    if wanted and wanted in sheets and sheets[wanted].height:
        return wanted
    if not wanted:  # a sheet of remarks, one cell wide, is not a table
        visible = [name for name in visible if sheets[name].width > 1] or visible
    if len(visible) == 1:
        return visible[0]
    if not visible:
        raise InputError(f"{path} is empty.")
    if wanted:
        raise InputError(f"{path} has no sheet '{wanted}'. {suggestion(wanted, visible)}")
    raise InputError(f"{path} has the sheets {', '.join(visible)}. Choose with --sheet NAME.")


def _as_utf8(path: Path, stream: IO[bytes]) -> bytes:
    content, rows = io.BytesIO(), -SAMPLE_ROWS
    text = io.TextIOWrapper(stream, options_in_force().get("encoding", "utf-8"))
    while piece := text.read(2**24):
        if "\0" in piece:
            raise UnicodeError
        content.write((piece if content.tell() else piece.lstrip("\ufeff")).encode())
        check_rows(str(path), rows := rows + piece.count("\n"))
        if content.tell() > MAX_TEXT_BYTES:
            limit = MAX_TEXT_BYTES // 2**30
            raise InputError(f"{path} holds over {limit} GB of text. Save it as Parquet.")
    text.detach()  # or it would close the file, which its owner has yet to check
    return content.getvalue()


def _delimited(path: Path, content: bytes) -> Grid:
    lines = [line.decode() for line in islice(io.BytesIO(content), SAMPLE_ROWS)]
    if (row := _aligned_header(lines)) is not None:
        return _aligned(path, content, lines, row)
    try:
        separator = _separator(lines)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        top, ends = zip(*[(cells, reader.line_num) for cells in reader] or [([], 0)], strict=True)
    except csv.Error as error:
        raise InputError(f"Cannot read {path} as a table: {error}.") from error
    hinted = bool(lines) and bool(re.fullmatch(r'"?sep=."?\s*', lines[0]))
    row = _header_row([[], *top[1:]] if hinted else top)
    if row is None:
        raise InputError(f"{path} is empty.")
    header, skipped = top[row], ends[row - 1] if row else 0
    if _has_row_names(header, [cells for cells in top[row + 1 :] if cells]):
        header = ["", *header]
    schema = {str(number): pl.String for number in range(len(header))}
    cells = None
    if f'{separator} "' not in "".join(lines):  # polars would keep such quotes as text
        with suppress(pl.exceptions.PolarsError):
            cells = pl.read_csv(
                content, has_header=False, separator=separator, skip_lines=skipped, schema=schema
            )
    if cells is None:
        content = _squared(path, content, separator, row, len(header))
        cells = pl.read_csv(content, has_header=False, schema=schema)
    return Grid(header, cells.slice(1), row + 2, top[:row], separator)


def _aligned_header(lines: list[str]) -> int | None:
    """The header's line, if most lines are numbers with only spaces between them."""
    filled = [number for number, line in enumerate(lines) if line.strip()]
    numeric = [number for number in filled if _ALIGNED_NUMBERS.fullmatch(lines[number].strip())]
    above = [number for number in filled if numeric and number < numeric[0]]
    if 2 * len(numeric) < len(filled) or not above:
        return None
    # A single column of numbers such as 1 234.5 has spaces too, but not in as many words above.
    return above[-1] if len(lines[above[-1]].split()) == len(lines[numeric[0]].split()) else None


def _aligned(path: Path, content: bytes, lines: list[str], header_row: int) -> Grid:
    header = lines[header_row].split()
    rows = pl.Series(content.decode().split("\n")[header_row + 1 :]).str.extract_all(r"\S+")
    widths = rows.list.len()
    if len(uneven := (~widths.is_in([0, len(header)])).arg_true()):
        raise InputError(
            f"{path}, row {header_row + 2 + uneven[0]}: there are {widths[uneven[0]]} cells, but "
            f"the header has {len(header)}. Between spaces, an empty cell must be written as NA."
        )
    cells = {str(at): rows.list.get(at, null_on_oob=True) for at in range(len(header))}
    return Grid(
        header, pl.DataFrame(cells), header_row + 2, [[line] for line in lines[:header_row]]
    )


def _separator(lines: list[str]) -> str:
    """Of those that split most rows alike, the one that finds the most words in the header."""
    alike, words = {}, {}
    for separator in SEPARATORS:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        if widths:
            alike[separator] = max(widths.values())
            words[separator] = sum(cell[:1].isalpha() for cell in rows[_header_row(rows) or 0])
    likely = [separator for separator in alike if alike[separator] > 0.6 * max(alike.values())]
    return max(likely, key=words.__getitem__, default=",")


def _has_row_names(header: list[str], rows: list[list[str]]) -> bool:
    """R's write.table numbers the rows, and leaves that column out of the header."""
    return len(rows) > 1 and all(
        len(cells) == len(header) + 1 and cells[-1] and cells[0] == str(number)
        for number, cells in enumerate(rows, 1)
    )


def _squared(path: Path, content: bytes, separator: str, header_row: int, width: int) -> bytes:
    """Hand-typed rows as strict CSV, or else an error that names the row, as polars cannot."""
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8")
    strict = io.StringIO()
    writer, row = csv.writer(strict, lineterminator="\n"), header_row
    try:
        reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
        for row, cells in enumerate(islice(reader, header_row, None), header_row + 1):
            if any(cell.strip() for cell in cells[width:]):
                raise InputError(
                    f"{path}, row {row}: there are {len(cells)} cells, but the header has "
                    f"{width}. A value that holds '{separator}' needs quotes around it."
                )
            writer.writerow([*cells, *[""] * width][:width])
    except csv.Error as error:
        raise InputError(f"{path}, row {row + 1}: a quotation mark is unmatched.") from error
    return strict.getvalue().encode()
