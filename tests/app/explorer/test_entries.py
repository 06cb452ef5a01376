import shlex
from base64 import b64encode

import pytest

import nevisim as ns
from nevisim.app.explorer.entries import Upload, loaded, read_number, settle


@pytest.fixture(scope="module")
def exploration(cohort):
    return ns.Exploration(cohort, folds=2)


@pytest.mark.parametrize(
    ("text", "number"),
    [("2,5", 2.5), (" 30 ", 30), ("\u22120,125", -0.125), ("1.125", 1.125), ("\uff13\uff10", 30)],
)
def test_numbers_as_people_type_them(text, number):
    assert read_number(text) == number


@pytest.mark.parametrize(
    "text",
    ["", "40-50", "40-", "ten", "1,000", "1 000", "30%", "nan", "inf", "1e999", "1_0", "2,5,1"],
)
def test_nothing_else_is_guessed_at(text):
    with pytest.raises(ns.InputError):
        read_number(text)


def test_cells_that_are_sound_only_together_are_accepted(exploration):
    typed = {"melanoma.dismiss": "2", "melanoma.excise": "12"}
    cells, messages = settle(exploration, exploration.base_cells, typed)
    assert (cells["melanoma.dismiss"], cells["melanoma.excise"], messages) == (2, 12, {})


@pytest.mark.parametrize("key", ["melanoma.dismiss", "melanoma.monitor", "benign.excise"])
def test_any_harm_without_its_minus_sign_is_questioned(exploration, key):
    cells, messages = settle(exploration, exploration.base_cells, {key: "3"})
    assert cells == exploration.base_cells
    assert "Did you mean -3?" in messages[key]


def load(exploration, name, text):
    return loaded(exploration, Upload(side="patient", name=name, content=b64encode(text.encode())))


def test_a_table_from_a_spreadsheet_loads(exploration):
    text = "\ufeffClass;Excise;Monitor;Dismiss\r\nmelanoma;0;-6;-12,5\r\nbenign;-1;-0,1;0\r\n"
    expected = exploration.base_cells | {"melanoma.dismiss": -12.5}
    assert load(exploration, "../ours.v2.CSV", text) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "ours.csv"),
        ("class,dismiss,excise\nbenign,0,-1\nmelanoma,-10,0\n", "another kind of table"),
        ("class,dismiss,monitor,excise\nbenign,0,0,-1\nmelanoma,ten,-6,0\n", "'ten'"),
        ("class,dismiss,monitor,excise\nbenign,0,0,-1\nmelanoma,10,-6,0\n", "missing a melanoma"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(exploration, text, cause):
    with pytest.raises(ns.InputError, match=f"ours.csv was not loaded.*{cause}") as error:
        load(exploration, "ours.csv", text)
    assert "loaded-table" not in str(error.value)


def test_a_cohorts_command_repeats_the_table_and_the_doctor(cohort, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cohort.write_csv("my cohort.csv")
    exploration = ns.Exploration("my cohort.csv", folds=2, seed=3)
    own = exploration.under({"benign.excise": -3})
    own.rewards.to_frame().write_csv("patient.csv")
    assert cli(*shlex.split(exploration.command("patient.csv"))[1:], "--out", "again")[0] == 0
    counts = ns.repeat("again").summary["benign_excised"].to_list()
    assert counts == [each.totals["benign_excised"] for each in (own, exploration.usual_care)]
