import hashlib
import json
import shutil
import sys
from pathlib import Path

import polars as pl
import pytest

import nevisim as ns
from nevisim.analysis.interface import full_signature
from nevisim.app.runs import repeat_checks
from nevisim.app.runs.analyses import find_analysis
from nevisim.cohorts.files import input_files

COHORT = "lesion,date,score,dx\né,01/02/2024,0.9,mel\né,02/01/2024,0.1,nv\nb,03/04/2024,0.6,nv\n"
REPLAY = ("replay", "a.csv", "--policy", "naive", "--encoding", "cp1252", "--date-order", "dmy")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("a.csv").write_text(COHORT, "cp1252")


def edit_record(**changes):
    record = Path("out/run.json")
    record.write_text(json.dumps(json.loads(record.read_text("utf-8")) | changes))


def test_a_moved_project_repeats_to_the_same_files(cli, tmp_path, monkeypatch):
    assert cli(*REPLAY, "--out", "out")[0] == 0
    monkeypatch.chdir(tmp_path)
    shutil.move("project", "moved")
    status, _, error = cli("repeat", "moved/out/run.json", "--out", "again")
    assert (status, error.strip()) == (0, "")
    for path in Path("moved/out").glob("*.[chs]*"):
        assert path.read_bytes() == Path("again", path.name).read_bytes()
    assert ns.repeat("again").summary["melanomas_caught"].to_list() == [1]


def test_a_changed_or_missing_input_is_named(cli):
    cli(*REPLAY, "--out", "out")
    Path("a.csv").write_text(COHORT.replace("0.9", "0.2"), "cp1252")
    status, _, error = cli("repeat", "out", "--out", "again")
    assert status == 0
    assert "a.csv has changed" in error
    assert "a.csv has changed" in Path("again/report.html").read_text("utf-8")
    with pytest.warns(UserWarning) as warnings:
        assert ns.repeat("out").summary["melanomas_caught"].to_list() == [0]
    assert "has changed" in str(warnings[0].message)
    Path("a.csv").unlink()
    with pytest.raises(ns.InputError, match=r"a\.csv is missing"):
        ns.repeat("out")


def test_code_is_imported_only_when_the_user_names_it(cli):
    cli(*REPLAY, "--out", "out")
    source = "open('imported', 'w').close()\nact = lambda seen: ['excise'] * len(seen)"
    Path("a_strangers.py").write_text(source)
    arguments = json.loads(Path("out/run.json").read_text("utf-8"))["arguments"]
    edit_record(arguments=arguments | {"policies": {"theirs": "a_strangers:act"}})
    status, _, error = cli("repeat", "out")
    assert status == 2
    assert "--trust a_strangers" in error
    assert not Path("imported").exists()
    assert cli("repeat", "out", "--trust", "a_strangers")[0] == 0
    assert Path("imported").exists()


def test_records_that_cannot_be_repeated(cli):
    ns.save(ns.replay(pl.DataFrame({"score": [0.1, 0.9], "target": [0, 1]}), ["naive"]), "out")
    for changes, message in [
        ({}, "in no file"),
        ({"arguments": {"unknown": 1}}, "damaged"),
        ({"inputs": None}, "damaged"),
        ({"function": "save"}, "names no analysis"),
        ({"format_version": 99}, "newer nevisim"),
    ]:
        edit_record(**changes)
        status, _, error = cli("repeat", "out")
        assert status == 2
        assert message in error


def test_the_record_holds_the_hash_of_what_was_read():
    with ns.file_options(encoding="cp1252", date_order="dmy"):
        read, cohort = (
            hashlib.sha256(Path("a.csv").read_bytes()).hexdigest(),
            ns.read_cohort("a.csv"),
        )

        def editing(seen):
            Path("a.csv").write_text(COHORT.replace("0.9", "0.2"), "cp1252")
            return ["dismiss"] * len(seen)

        during = ns.replay("a.csv", {"editing": editing})
        ns.read_cohort("a.csv")
        for result in during, ns.replay(cohort, ["naive"]):
            ns.save(result, "out")
            assert json.loads(Path("out/run.json").read_bytes())["inputs"] == {"a.csv": read}


@pytest.mark.parametrize("kind", ["evaluate", "from_draws", "weights", "rewards", "stored run"])
def test_every_kind_of_input_is_hashed_as_it_is_read(kind, monkeypatch):
    shutil.copytree(Path(__file__).parents[2] / "released/0.1.0", ".", dirs_exist_ok=True)
    numbers = [n / 41 for n in range(1, 41)]
    pl.DataFrame({"score": numbers, "target": [0, 1] * 20}).write_csv("scores.csv")
    pl.DataFrame(dict.fromkeys(["cost_a", "effect_a", "cost_b", "effect_b"], numbers)).write_csv(
        "d.csv"
    )
    run = {
        "evaluate": lambda: ns.evaluate("scores.csv"),
        "from_draws": lambda: ns.economics(from_draws="d.csv", wtp=1),
        "weights": lambda: ns.simulate(policies="rl.safetensors", patients=20, years=1),
        "rewards": lambda: ns.replay(policies="naive", rewards="rewards.csv"),
        "stored run": lambda: ns.economics(from_run="economics"),
    }[kind]
    monkeypatch.setattr(input_files, "file_hash", lambda _: "hashed after it was read")
    inputs = run().run.inputs
    assert inputs
    for path in inputs:
        assert input_files.hash_as_read(path) == hashlib.sha256(path.read_bytes()).hexdigest()


def test_a_file_that_changes_as_it_is_read_is_refused():
    with pytest.raises(ns.InputError, match="changed while"), input_files.open_input(Path("a.csv")):
        Path("a.csv").write_bytes(b"shorter")


def test_a_record_cannot_choose_where_anything_is_written(cli):
    ns.save(ns.replay(policies=["dqn:updates=5"], folds=2), "out")
    arguments = json.loads(Path("out/run.json").read_bytes())["arguments"]
    edit_record(arguments=arguments | {"save_network": "elsewhere.safetensors"})
    status, _, error = cli("repeat", "out")
    assert (status, "save_network" in error) == (0, True)
    assert not Path("elsewhere.safetensors").exists()


def test_a_repeat_takes_every_argument_but_those_that_send_or_write():
    analyses = list(filter(None, map(find_analysis, ns.__all__)))
    assert len(analyses) >= 9
    left = [full_signature(each.function).parameters.keys() - each.repeats for each in analyses]
    never = {"cache", "more", "out", "progress", "save_network", "scheduler", "store", "workers"}
    assert set().union(*left) == never
    assert not any(each.repeats & never for each in analyses)


def test_changed_code_and_the_numbers_that_it_moves_are_named(cli, monkeypatch):
    cli(*REPLAY, "--out", "out")
    monkeypatch.setattr(repeat_checks, "CODE", "another")
    error = cli("repeat", "out")[2]
    assert ("code has changed" in error, "results differ" in error) == (True, False)
    arguments = json.loads(Path("out/run.json").read_bytes())["arguments"]
    edit_record(arguments=arguments | {"policies": {"naive": "dismiss-all"}})
    assert (
        "differ from the original run's in summary.csv (melanomas_caught" in cli("repeat", "out")[2]
    )
    Path("out/summary.csv").unlink()
    assert "differ from the original run's in summary.csv;" in cli("repeat", "out")[2]
