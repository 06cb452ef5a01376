import io
import re
import zipfile

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nevisim as ns

HOSTILE = ["=1+1", "{=SUM(A1)}", "https://example.org", "<r>0012</r>"]
RULES = ["no-surveillance", "naive", "threshold:excise=0.2", "dismiss-all"]
SMALL = {"cohort.patients": 300, "cohort.mean_lesions": 5, "melanoma.rate": 0.1}
WTP = [50_000, *range(10_000, 17_000, 1000)]


@pytest.fixture(scope="module")
def base():
    return ns.economics(None, dict(zip(HOSTILE, RULES, strict=True)), settings=SMALL, wtp=WTP)


@pytest.fixture(scope="module")
def drawn(base):
    return ns.economics(from_run=base, draws=12, wtp=WTP)


@pytest.fixture(scope="module")
def both(base):
    return ns.economics(from_run=base, draws=4, what_if={"economics.ai_fee": 5})


def test_the_workbook_holds_the_tables_and_text_stays_text(drawn):
    files = drawn.files()
    sheets = pl.read_excel(files["results.xlsx"], sheet_id=0)
    assert sheets["findings"]["text"][1] == drawn.findings()[0]
    assert {"cea.csv", "inputs.csv", "simulated_costs.csv"} <= set(sheets["contents"]["file"])
    for name in "cea", "increments", "budget", "simulated_costs":
        table = files[f"{name}.csv"]
        read = sheets[name.replace("_", " ")].cast(table.schema)
        assert_frame_equal(read, table, rel_tol=1e-14)
    visit = sheets["inputs"].filter(setting="economics.visit_cost").row(0, named=True)
    assert visit["value"] == 138.06 and "Gordon" in visit["source"]
    with zipfile.ZipFile(io.BytesIO(files["results.xlsx"])) as book:
        xml = b"".join(book.read(name) for name in book.namelist() if "worksheets" in name)
    assert b"<f" not in xml and b"<hyperlink" not in xml
    assert drawn.files()["results.xlsx"] == files["results.xlsx"]


def test_draws_have_a_row_each_and_a_column_for_each_strategy(drawn):
    files = drawn.files()
    for measure in "cost", "effect":
        table = files[f"simulated_{measure}s.csv"]
        assert table.columns == HOSTILE and len(table) == 12
        assert table.mean().row(0) == pytest.approx(drawn.cea[measure].to_list())
    parameters = files["simulated_parameters.csv"]
    assert_frame_equal(parameters, drawn.draws[parameters.columns])


def test_increments_and_the_frontier_beside_them_are_of_one_kind(drawn):
    files = drawn.files()
    for ending, basis in ("", "draws"), ("_base_case", "base case"):
        cea, increments = files[f"cea{ending}.csv"], files[f"increments{ending}.csv"]
        assert {*cea["basis"], *increments["basis"]} == {basis}
        gaps = increments.filter(measure="cost")["value"].to_list()
        assert gaps == pytest.approx((cea["cost"][1:] - cea["cost"][0]).to_list())


@pytest.mark.parametrize("kind", ["base", "drawn", "both"])
def test_each_table_says_what_it_is_and_has_a_file_with_its_numbers(kind, request):
    result = request.getfixturevalue(kind)
    files = result.files()
    for view in result.views():
        table = files[re.search(r"The numbers are in (\w+\.csv)", view.caption)[1]]
        assert all(part in view.title.lower() for part in table["basis"][0].split(", "))
        numbers = table.select(pl.selectors.numeric()).to_numpy().ravel()
        if not len(numbers):
            assert table[view.frame.columns].equals(view.frame)
        elif "inputs" not in view.caption:
            for cell in view.frame[:, 1:].to_numpy().ravel():
                for shown in re.findall(r"(?:^|\(|to )([+-]?[\d,]+\.?\d*%?)(?=$| |\))", cell):
                    digits = shown.rstrip("%").replace(",", "")
                    gaps = abs(numbers * (100 if "%" in shown else 1) - float(digits))
                    assert (gaps <= 0.51 / 10 ** len(digits.partition(".")[2])).any(), view.title


def test_labels_lie_inside_their_figures(check_figures, long_names):
    strategies = dict(zip(long_names, RULES, strict=True))
    check_figures(ns.economics(None, strategies, settings=SMALL))


def test_each_figure_says_what_it_is(both):
    labels = {name: draw().get_suptitle().split(".")[0] for name, draw in both.figures().items()}
    assert labels["what_if"] == "What-if beside base case"
    assert (labels["plane"], labels["budget"]) == ("Draws", "Base case")


@pytest.mark.parametrize("kind", ["base", "drawn"])
def test_every_willingness_to_pay_is_shown(kind, request):
    views = request.getfixturevalue(kind).views()
    (view,) = (view for view in views if "net_benefit.csv" in view.caption)
    assert view.frame.columns[1:] == [f"At {wtp:,}" for wtp in WTP] and not view.detail
