import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import example, given, strategies as st
from pytest import approx

import nevisim as ns
from nevisim import InputError
from nevisim.analysis.uncertainty.draw_files import read_draws
from nevisim.analysis.uncertainty.draws import Draws

SAMPLES = Path(__file__).parent / "draws"
FRAME = pl.read_csv(SAMPLES / "suffix.csv")
COSTS, EFFECTS = FRAME[:, :2].to_numpy().T, FRAME[:, 2:4].to_numpy().T
GAPS = [pl.col(f"New_{x}") - pl.col(f"Old_{x}") for x in ("Cost", "Eff")]
NUMBERED = (SAMPLES / "summary_rows.csv").read_text().split("Mean")[0]


def is_whole(draws):
    return np.array_equal(draws.cost, COSTS) and np.array_equal(draws.effect, EFFECTS)


@pytest.fixture
def read(tmp_path):
    def from_files(**texts):
        for name, text in texts.items():
            (tmp_path / f"{name}.csv").write_text(text)
        return read_draws(*(tmp_path / f"{name}.csv" for name in texts))

    return from_files


@pytest.mark.parametrize(
    ("names", "said"),
    [
        (["summary_rows"], "left out as summaries: Mean (row 32), SD (row 33)"),
        (["suffix"], "Effects: Old_Eff, New_Eff"),
        (["costs", "effects", "parameters"], "Costs: costs1, costs2"),
    ],
)
def test_other_models_layouts(cli, tmp_path, names, said):
    files = [word for name in names for word in ("--from-draws", SAMPLES / f"{name}.csv")]
    status, printed, _ = cli("economics", *files, "--wtp", 20_000, "--out", tmp_path)
    assert status == 0 and said in " ".join(printed.split()) and "30 draws" in printed
    curves = pl.read_csv(tmp_path / "acceptability.csv")
    assert curves.filter(wtp=20_000)["evpi"][0] == approx(735.63, abs=0.005)
    assert len(json.loads((tmp_path / "run.json").read_text())["inputs"]) == len(names)
    again = ns.repeat(tmp_path).draws
    assert is_whole(again) and list(again.parameters) == ([] if "summary_rows" in names else ["p"])


def test_dollars():
    assert read_draws(SAMPLES / "dollars.csv").cost.tolist() == [[1502.9, 1402.9], [3331.5, 3031.5]]


@pytest.mark.parametrize(
    "header",
    [
        "Cost Old (£),Cost New (£),QALY Old,QALY New,drug_cost",
        "CostOld,CostNew,EffectOld,EffectNew,costly",
        "costs.Old,costs.New,effectiveness.old,effectiveness.new,efficacy",
        "Old cost,New cost,Old QALYs,New QALYs,cost_drug",
        "OldCost,NewCost,OldEff,NewEff,p",
        "cost_Old,cost_New,effect_Old,effect_New,qaly_loss",
        "cost_Old,cost_New,effect_Old,effect_New,eff_drug",
    ],
)
def test_ways_to_name_the_columns(read, header):
    draws = read(a=header + "\n" + FRAME.write_csv(include_header=False))
    assert is_whole(draws) and draws.strategies == ["Old", "New"]
    assert list(draws.parameters) == [header.split(",")[-1]]


def test_files_named_for_what_they_hold(read):
    costs, effects = (pl.DataFrame({"Old": old, "New": new}) for old, new in (COSTS, EFFECTS))
    inputs = FRAME.select(cost_drug="p").write_csv()
    draws = read(qalys=effects["New", "Old"].write_csv(), psa_cost=costs.write_csv(), params=inputs)
    assert is_whole(draws) and list(draws.parameters) == ["cost_drug"]


def test_increments_and_net_benefit_are_neither_strategies_nor_parameters():
    gaps = {f"Inc_{x}": pl.col(f"New_{x}") - pl.col(f"Old_{x}") for x in ("Cost", "Eff")}
    draws = read_draws(FRAME.with_columns(**gaps, ICER=1, NMB_New=2, Iteration=pl.int_range(30)))
    assert is_whole(draws) and list(draws.parameters) == ["p"]
    assert "not used: Inc_Cost, Inc_Eff, ICER, NMB_New" in " ".join(draws.notes)
    named_alike = FRAME.with_columns(Delta_Cost=500, Delta_Eff=5)
    assert read_draws(named_alike).strategies == ["Old", "New", "Delta"]


@pytest.mark.parametrize("label", ["draw", "", "Iteration", "Durchlauf"])
@pytest.mark.parametrize(
    "word", ["Average:", "Std. Dev.", "STDEV", "Lower 95% CI", "Deterministic", "97.5%", "Total"]
)
def test_summary_rows_however_labelled(read, label, word):
    header, rows = NUMBERED.replace("draw", label).split("\n", 1)
    for text in (f"{header}\n{rows}\n{word},1,2,3,4\n", f"{header}\n{word},1,2,,\n{rows}"):
        draws = read(a=text)
        assert is_whole(draws) and not draws.parameters and f"{word} (row" in " ".join(draws.notes)


def test_summary_rows_in_a_workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([FRAME.columns, *FRAME.rows(), [], [1, 2, 3, 4, "Mean"]]):
            sheet.write_row(at, 0, row)
    draws = read_draws(tmp_path / "a.xlsx")
    assert is_whole(draws) and draws.parameters["p"].tolist() == FRAME["p"].to_list()


def test_draws_near_the_mean_by_chance_are_kept():
    for seed in range(100):  # one source of variation, so that such draws are common
        x = np.random.default_rng(seed).normal(size=40)
        assert len(read_draws(pl.DataFrame({"cost_A": 9 + x, "effect_A": 5 - x}))) == 40


def test_two_summaries_may_share_a_label():
    labels = pl.Series([*[None] * 30, "Mean", "95% CI", "95% CI"], dtype=pl.String)
    assert is_whole(read_draws(pl.concat([FRAME, FRAME[:3]]).with_columns(remark=labels)))


@pytest.mark.parametrize("labels", [[None] * 30, [f"sim{n}" for n in range(30)]])
@pytest.mark.parametrize("summaries", [["Mean", "2.5%", "97.5%"], ["2.5%", "50%", "97.5%"]])
def test_percentiles_are_left_out_however_the_draws_are_labelled(labels, summaries):
    table = pl.concat([FRAME, FRAME[:3]]).with_columns(run=pl.Series(labels + summaries))
    assert is_whole(read_draws(table))


def test_d_marks_an_increment():
    assert is_whole(read_draws(FRAME.with_columns(d_Cost=GAPS[0], d_Eff=GAPS[1])))


def test_a_word_in_every_row_marks_no_summary():
    assert is_whole(read_draws(FRAME.with_columns(scenario=pl.lit("Base case"))))


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({"a": NUMBERED + "Mittel,1,2,3,4\n"}, "row 32: 'Mittel' stands where"),
        ({"a": NUMBERED + ",1,2,3,4\n"}, "row 32: an empty cell stands where"),
        (
            {"a": FRAME.write_csv() + "\n" + FRAME.mean().write_csv(include_header=False)},
            "row 33: this is the mean",
        ),
        ({"a": FRAME.write_csv() + "966.52,3017.089,5.028,5.109,0\n"}, "row 32: this is the mean"),
        ({"a": FRAME.write_csv() + "967,3017,5.028,5.109,0\n98,287,.097,.09,0\n"}, "is the mean"),
        ({"a": FRAME.write_csv() + "967,3017,5.03,5.11,0.48\n"}, "row 32: this is the mean"),
        ({"a": FRAME.write_csv() + "\n28995,90512,150,153,14\n"}, "row 33: a blank row"),
        ({"a": FRAME.write_csv().replace("\n", "\n9,8,7,6,5\n1,2,3,4,5\n\n", 1)}, "row 2: a blank"),
        ({"a": FRAME.describe().write_csv()}, "there are no draws"),
        (
            {"a": FRAME.with_columns(run=pl.Series([*[None] * 29, "Mittel"])).write_csv()},
            "row 31: 'Mittel' stands where",
        ),
        ({"a": "cost_A,qaly_A,effect_A\n1,2,3\n"}, "both 'effect_A' and 'qaly_A'"),
        (
            {"a": FRAME.with_columns(Gain_Cost=GAPS[0], Gain_Eff=GAPS[1]).write_csv()},
            "New is the sum of Old and Gain",
        ),
        ({"a": NUMBERED, "b": NUMBERED}, "both have the column 'cost_Old'"),
        ({"a": NUMBERED, "b": "p\n1\n"}, "has 30 draws, but .*b.csv has 1"),
        ({"a": "draw,cost_A\n1,5\n2,6\n", "b": "draw,effect_A\n2,5\n1,6\n"}, "same order"),
        ({"costs": (SAMPLES / "costs.csv").read_text()}, "'costs1' but no 'effect1'"),
        ({"a": "A_Cost,B_Cost,A_Eff\n1,2,3\n"}, "'B_Cost' but no 'B_effect'"),
        ({"a": "cost_A,effect_A,cost_A\n1,2,3\n"}, "several columns named 'cost_A'"),
        ({"a": "cost_A,cost_B,effect_A,effect_B\nA$1,US$2,3,4\n"}, "one currency"),
    ],
)
def test_tables_that_would_mislead_are_refused(read, texts, message):
    with pytest.raises(InputError, match=message):
        read(**texts)


NAMES = st.from_regex(r"[aA1.\-_(]([aA .\-_,;:=$()]{0,4}[aA1.)])?", fullmatch=True)


@given(st.lists(NAMES, min_size=1, max_size=4, unique=True))
@example(["AI-yearly", "AI yearly", "ai yearly", "AI.yearly", "AI_yearly"])
@example(["low cost", "delta", "a (£)", "a", "mean", "NMB"])
def test_written_draws_are_read_back(tmp_path_factory, names):
    cost, effect, values = np.random.default_rng(0).random((3, len(names), 4))
    parameters = {f"strategies.{n}.ai_cost": row for n, row in zip(names, values, strict=True)}
    path = tmp_path_factory.mktemp("draws") / "draws.csv"
    Draws(names, cost, effect, parameters, True).to_frame().write_csv(path)
    draws = read_draws(path)
    assert draws.strategies == names and draws.simulated
    assert np.array_equal(draws.cost, cost) and np.array_equal(draws.effect, effect)
    assert list(draws.parameters) == list(parameters)
