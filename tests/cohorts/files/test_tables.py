import csv
import gzip
import hashlib
import io
from datetime import date, datetime

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, strategies as st

from nevisim import InputError, file_options
from nevisim.cohorts.files import table_files
from nevisim.cohorts.files.input_files import hash_as_read
from nevisim.cohorts.files.tables import read_table

PLAIN = "patient_id,score,date\n007,0.25,2020-01-31\nZoë,0.5,2021-02-03\n"
ROWS = [("007", 0.25, date(2020, 1, 31)), ("Zoë", 0.5, date(2021, 2, 3))]


def typed(table):
    columns = table.text("patient_id"), table.numbers("score"), table.dates("date")
    return list(zip(*columns, strict=True))


@pytest.fixture
def read(tmp_path):
    def from_content(content):
        path = tmp_path / "table [1].csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path)

    return from_content


def column(read, cells, separator=","):
    return read("\n".join([f"id{separator}x", *(f'a{separator}"{cell}"' for cell in cells)]))


SAVED = {
    "plain": PLAIN,
    "gzip": gzip.compress(PLAIN.encode()),
    "byte-order mark": "\ufeff" + PLAIN,
    "windows": PLAIN.replace("\n", "\r\n"),
    "old mac": PLAIN.replace("\n", "\r"),
    "tabs": PLAIN.replace(",", "\t"),
    "german": PLAIN.replace(",", ";").replace(".", ","),
    "separator hint": "sep=;\n" + PLAIN.replace(",", ";"),
    "titles": "Clinic A; export\nMade on 3 May, by hand\n\n" + PLAIN,
    "padded title": "Clinic A,,\n,,\n" + PLAIN,
    "empty rows": "\n" + PLAIN.replace("\n", "\n\n , ,\n"),
    "spaces": PLAIN.replace(",", " , "),
    "quotes after spaces": PLAIN.replace(",0.25", ', "0.25"'),
    "headings": PLAIN.replace("patient_id,score", "Patient ID,SCORE"),
    "trailing separators": PLAIN.replace("31\n", "31,\n"),
    "percent": PLAIN.replace("0.25", "25%").replace("0.5", "50 %"),
    "decomposed accent": PLAIN.replace("ë", "e\u0308"),
    "write.csv": '"","patient.id","score","date"\n"1","007",0.25,2020-01-31\n'
    '"2","Zoë",0.5,2021-02-03\n',
    "write.table": "patient_id\tscore\tdate\n1\t007\t0.25\t2020-01-31\n2\tZoë\t0.5\t2021-02-03\n",
    "inch mark": 'patient_id,score,date,size\n007,0.25,2020-01-31,1" wide\nZoë,0.5,2021-02-03\n',
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_values(read, form):
    assert typed(read(SAVED[form])) == ROWS


def test_frames_and_parquet(tmp_path):
    frame = pl.DataFrame(ROWS, ["patient_id", "score", "date"], orient="row")
    frame.write_parquet(tmp_path / "a.parquet")
    indexed = frame.to_pandas().set_index("patient_id")
    for source in (frame, frame.lazy(), frame.to_pandas(), indexed, tmp_path / "a.parquet"):
        assert typed(read_table(source)) == ROWS
    gaps = read_table(pd.DataFrame({"id": [17, None], "x": [1, 2]}))
    assert gaps.text("id", optional=True).to_list() == ["17", None]


def test_workbook_keeps_digits_dates_and_row_numbers(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        sheet = book.add_worksheet("Lesions")
        sheet.write(1, 1, "Export")
        sheet.write_row(3, 1, ["Patient ID", "Score", "Date"])
        sheet.write_row(4, 1, ["007", 1.23456789e-12, datetime(2020, 1, 2, 9, 30)])
        sheet.write_row(6, 1, [12, 0.5, date(2021, 2, 3)])
        book.add_worksheet("Empty")
        book.add_worksheet("Notes").write_row(0, 0, ["author", "clinic"])
        book.add_worksheet("Read me").write(0, 0, "One row per lesion")
    with pytest.raises(InputError, match=r"sheets Lesions, Notes\. Choose with --sheet"):
        read_table(tmp_path / "a.xlsx")
    with file_options(sheet="Lesions"):
        table = read_table(tmp_path / "a.xlsx")
    expected = [("007", 1.23456789e-12, date(2020, 1, 2)), ("12", 0.5, date(2021, 2, 3))]
    assert typed(table) == expected
    assert table.lines.to_list() == [5, 7]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_named_not_guessed(read, encoding):
    with pytest.raises(InputError, match=f"--encoding {encoding}"):
        read(PLAIN.encode(encoding))
    with file_options(encoding=encoding):
        assert typed(read(PLAIN.encode(encoding))) == ROWS


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "1,000"], [1234.5, 1000]),
        (["1.234,5", "1.000"], [1234.5, 1000]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["$1,200.00", "(300)", "\u22124", "1 234 567", "12,5 €"], [1200, -300, -4, 1234567, 12.5]),
        (["1e-3", "7.3%", "+2", ".5"], [0.001, 0.073, 2, 0.5]),
        (["1.250", "3"], [1.25, 3]),
    ],
)
def test_numbers(read, cells, values):
    assert column(read, cells).numbers("x").to_list() == values


@pytest.mark.parametrize(
    ("cell", "separator", "point"), [("1,250", ",", 1250), ("1.250", ";", 1.25)]
)
def test_a_mark_that_could_be_either_is_not_guessed(read, cell, separator, point):
    with pytest.raises(InputError, match=r"row 2.*--decimal point.*--decimal comma"):
        column(read, [cell, "3"], separator).numbers("x")
    with file_options(decimal="point"):
        assert column(read, [cell], separator).numbers("x")[0] == point


@pytest.mark.parametrize("cell", ["NaN", "inf", "", "1,2,3", "1.2.3", "about 3", "3 4", "<0.01"])
def test_what_is_not_a_number_names_its_row(read, cell):
    with pytest.raises(InputError, match="row 6: 'x'"):
        read(f'Title\nid,x\na,1\n\n\nb,"{cell}"\n').numbers("x")


@pytest.mark.parametrize(
    "cell",
    [
        *("2021-03-25", "2021/3/25", "20210325", "25.03.2021", "3/25/21", "25/03/21", "44280"),
        *("25 Mar 2021", "25-Mar-21", "25MAR2021", "March 25th, 2021", "Thursday, 25 March 2021"),
        *("2021-03-25T23:30:00+02:00", "3/25/2021 1:05 PM", "2021-03-25 00:00:00.000"),
    ],
)
def test_dates(read, cell):
    assert column(read, [cell]).dates("x")[0] == date(2021, 3, 25)


def test_every_month_by_name(read):
    days = [date(2021, month, 9) for month in range(1, 13)]
    assert column(read, [f"{day:%d %B %Y}" for day in days]).dates("x").to_list() == days


def test_day_and_month_are_settled_by_the_column_or_by_the_user(read):
    assert column(read, ["01/02/2024", "13/02/2024"]).dates("x")[0] == date(2024, 2, 1)
    with pytest.raises(InputError, match=r"01 February 2024 \(--date-order dmy\) or 02 January"):
        column(read, ["01/02/2024"]).dates("x")
    with file_options(date_order="mdy"):
        assert column(read, ["01/02/2024"]).dates("x")[0] == date(2024, 1, 2)
    for cells in (["13/02/2024", "02/13/2024"], ["2024-01-01", "2023-02-29"], ["2024-01-01", "3"]):
        with pytest.raises(InputError, match="row 3"):
            column(read, cells).dates("x")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,0,5\n4,5\n", "row 3: there are 3 cells"),
        ('a,b\n1,2\n3,"4\n5,6\n', "row 3: a quotation mark"),
        ("a,b,B\n1,2,3\n", "several columns named 'B'"),
        (gzip.compress(b"a,b\n" * 100, mtime=0)[:-9], "Cannot read"),
        (b"PAR1 cut short", "Cannot read"),
        (b"PK\x03\x04 cut short", "as a workbook"),
    ],
)
def test_broken_files(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content).numbers("b")


def test_row_limit(read, monkeypatch):
    monkeypatch.setattr(table_files, "MAX_ROWS", 10)
    with pytest.raises(InputError, match="more than 10 rows"):
        read(gzip.compress(b"a,b\n" + b"1,2\n" * 500))


@given(
    st.lists(
        st.tuples(
            st.from_regex(r'[0-9a-zé][0-9a-zé,;" \n]{0,6}[0-9]', fullmatch=True),
            st.floats(0, 1),
            st.dates(date(1950, 1, 1), date(2090, 1, 1)),
        ),
        min_size=1,
    ),
    st.sampled_from(",;\t"),
    st.sampled_from(".,"),
    st.sampled_from(["%Y-%m-%d", "%d %B %Y", "%b %d, %Y"]),
    st.sampled_from(["", "A title\n", "A title\n\n"]),
)
def test_what_is_written_is_read(tmp_path_factory, rows, separator, mark, layout, title):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(["patient_id", "score", "date"])
    writer.writerows((n, repr(x).replace(".", mark), day.strftime(layout)) for n, x, day in rows)
    path = tmp_path_factory.mktemp("written") / "a.csv"
    path.write_bytes((title + text.getvalue()).encode())
    assert typed(read_table(path)) == rows


@given(st.text('a1,;"\n\r\t .%\0é', max_size=40))
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("any") / "a.csv"
    path.write_bytes(text.encode())
    try:
        table = read_table(path)
        assert all(table.numbers(name).is_finite().all() for name in table.columns)
    except InputError as error:
        assert str(path) in str(error)


def workbook_column(tmp_path, cells):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "Export")
        sheet.write_column(1, 0, ["id", *["a"] * len(cells)])
        sheet.write_column(1, 1, ["x", *cells])
    return read_table(tmp_path / "a.xlsx")


@pytest.mark.parametrize(("text", "value"), [("0.5", 0.5), ("0,5", 0.5), ("NA", None)])
def test_one_text_cell_changes_no_other_number(tmp_path, text, value):
    numbers = [1.23456789e-12, 0.1234567890123, 1 - 1e-12, 1.234, -2.5e-11, -1234.567, 1e15]
    table = workbook_column(tmp_path, [text, *numbers])
    assert table.numbers("x", optional=True).to_list() == [value, *numbers]
    assert table.where(table.lines > 3).numbers("x").to_list() == numbers


def test_the_decimal_mark_is_only_that_of_a_workbooks_text(tmp_path):
    with file_options(decimal="comma"):
        table = workbook_column(tmp_path, [1.234, "1.234", 0.25])
    assert table.numbers("x").to_list() == [1.234, 1234, 0.25]


@pytest.mark.parametrize("order", [None, "dmy"])
@pytest.mark.parametrize("text", ["13/04/2023", "04/13/2023", "13.4.23"])
def test_dates_that_a_spreadsheet_swapped_are_refused(tmp_path, read, text, order):
    with file_options(date_order=order):
        tables = [
            workbook_column(tmp_path, [date(2023, 10, 1), text, date(2023, 5, 20)]),
            workbook_column(tmp_path, [45200, text]),
            column(read, ["2023-10-01 00:00:00", text]),
        ]
    for table in tables:
        with pytest.raises(InputError, match=r"is text, but row \d holds a real date, 01 October"):
            table.dates("x")


def test_mixed_dates_that_cannot_have_been_swapped(tmp_path, read):
    days = [date(2023, 10, 1), date(2023, 4, 13), date(2023, 5, 20)]
    retyped = workbook_column(tmp_path, [days[0], "2023-04-13", days[2]])
    by_hand = column(read, ["2023-10-01", "13/04/2023", "2023-05-20"])
    assert retyped.dates("x").to_list() == by_hand.dates("x").to_list() == days
    assert workbook_column(tmp_path, ["13/04/2023", days[2]]).dates("x").to_list() == days[1:]


@pytest.mark.parametrize(
    "cell", ["A$1,502.90", "US$ 1,502.90", "$NZ1502.9", "1 502,90 kr", "EUR1502.9"]
)
def test_currencies(read, cell):
    assert column(read, [cell]).numbers("x").to_list() == [1502.9]


def test_numbers_aligned_with_spaces(read):
    text = "A title, with commas\n\n  a    b\n  1  0.5\n\n 10   NA\n 11 -1e3\n"
    table = read(text)
    assert table.numbers("b", optional=True).to_list() == [0.5, None, -1000]
    assert table.lines.to_list() == [4, 6, 7]
    with pytest.raises(InputError, match="row 8: there are 1 cells"):
        read(text + "     0.5\n")
    assert read("cost\n1 234.5\n2 000.0\n").numbers("cost").to_list() == [1234.5, 2000]


def test_a_table_is_hashed_as_it_was_read(tmp_path):
    (path := tmp_path / "a.csv").write_bytes(PLAIN.encode())
    read_table(path)
    path.write_text("changed")
    assert hash_as_read(path) == hashlib.sha256(PLAIN.encode()).hexdigest()
