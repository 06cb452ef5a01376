import polars as pl
import pytest
from hypothesis import given, strategies as st

from nevisim.analysis.costing.frontier import frontier_table

F, D, E = "frontier", "dominated", "extendedly dominated"


@pytest.mark.parametrize(
    ("points", "status", "icers"),
    [
        ([(0, 0), (10, 1), (10, 2)], [F, D, F], [None, None, 5]),
        ([(0, 0), (10, 1), (20, 1)], [F, F, D], [None, 10, None]),
        ([(0, 0), (20, 1), (50, 2), (54, 3)], [F, E, E, F], [None, None, None, 18]),
        ([(5, 2), (9, 1), (9, 2)], [F, D, D], [None, None, None]),
        ([(0, 0), (10, 1), (10, 1)], [F, F, F], [None, 10, 10]),
        ([(0, 0), (1, 0.1), (3, 0.3), (4, 0.4)], [F] * 4, [None, 10, 10, 10]),
        ([(7, 1)], [F], [None]),
    ],
)
def test_known_frontiers(points, status, icers):
    table = frontier_table(list("ABCD"[: len(points)]), points)
    assert table["status"].to_list() == status
    assert table["icer"].to_list() == pytest.approx(icers)


POINTS = st.lists(st.tuples(st.integers(0, 8), st.integers(0, 5)), min_size=1, max_size=7)


@given(POINTS, st.randoms())
def test_order_never_matters(points, random):
    named = [(f"s{n}", point) for n, point in enumerate(points)]
    before = frontier_table(*zip(*named, strict=True))
    random.shuffle(named)
    assert frontier_table(*zip(*named, strict=True)).sort("strategy").equals(before)


@given(POINTS, st.floats(0.01, 10))
def test_the_highest_net_benefit_is_on_the_frontier(points, wtp):
    table = frontier_table([f"s{n}" for n in range(len(points))], points)
    assert table.sort(wtp * pl.col("effect") - pl.col("cost"))["status"][-1] == F


def of(rows):
    return frontier_table(rows["strategy"].to_list(), rows["cost", "effect"].rows())


def test_agrees_with_dampack(data):
    rows = pl.read_csv(data / "reference" / "dampack_icers.csv")
    status = rows["expected_status"].replace({"ND": F, "D": D, "ED": E})
    assert of(rows)["status"].to_list() == status.to_list()
    assert of(rows)["icer"].to_list() == rows["expected_icer"].to_list()


def test_agrees_with_heemod(data):
    cases = pl.read_csv(data / "reference" / "heemod_frontiers.csv").partition_by("case")
    assert len(cases) == 13
    for rows in cases:
        assert (of(rows)["status"] == F).to_list() == (rows["expected_on_frontier"] == 1).to_list()
