import json

import polars as pl
import pytest

import nevisim as ns

HEADER = "patient_id,lesion_id,score,diagnosis\n"


def cohort_text(prefix="", scale=40):
    rows = (
        f"{prefix}P{n // 2},{prefix}L{n},{n / scale},{'nv' if n % 3 else 'mel'}\n"
        for n in range(40)
    )
    return HEADER + "".join(rows)


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("earlier")
    ns.save(ns.replay(policies="naive"), folder)
    return folder


def test_a_run_writes_its_files_and_can_be_repeated(cli, tmp_path):
    test, training, out = tmp_path / "test.csv", tmp_path / "training.csv", tmp_path / "out"
    test.write_text(cohort_text())
    training.write_text(cohort_text("other", 41))
    policies = ["threshold", "naive", "dqn:updates=3"]
    options = [word for policy in policies for word in ("--policy", policy)]
    options += ["--fit-on", training, "--save-network", tmp_path / "q.safetensors"]
    status, printed, _ = cli("replay", test, *options, "--out", out)
    assert status == 0
    assert "needless excisions" in printed
    assert "monitor from 2.4% to 13.0%" in (tmp_path / "out" / "report.html").read_text("utf-8")
    assert pl.read_csv(out / "summary.csv")["policy"].to_list() == policies
    decisions = pl.read_parquet(out / "decisions.parquet")
    assert {"policy", "patient", "lesion", "visit", "fold", "action"} <= set(decisions.columns)
    assert (out / "curve.svg").exists()
    arguments = json.loads((out / "run.json").read_text("utf-8"))["arguments"]
    assert ns.replay(**arguments).decisions.equals(decisions)
    assert cli("replay", test, "--policy", tmp_path / "q.safetensors")[0] == 0
    assert cli("replay", training, "--policy", tmp_path / "q.safetensors")[0] == 2


def test_a_diagnosis_run_reports_by_class(cli, tmp_path):
    (tmp_path / "a.csv").write_text("diagnosis,mel,nv\nmel,0.8,0.2\nnv,0.6,0.4\n")
    options = "--rewards", "paper-diagnosis", "--policy", "naive", "--out", tmp_path / "out"
    status, printed, _ = cli("replay", tmp_path / "a.csv", *options)
    assert (status, "right diagnoses" in printed) == (0, True)
    assert pl.read_csv(tmp_path / "out" / "confusion.csv")["mel"].to_list() == [1, 1]
    assert (tmp_path / "out" / "confusion.svg").exists()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("lesion_id,score\na,0.1\n", [], "truth"),
        (HEADER + "P,a,0.1,nv\nP,b,1.2,nv\n", [], "row 3"),
        (HEADER + "P,a,0.1,nv\nP,b,,nv\n", [], "row 3"),
        (HEADER + "P,a,0.1,nv\nP,b,NaN,nv\n", [], "row 3"),
        (HEADER + "P,a,0.1,banana\n", [], "banana"),
        (HEADER + "P,a,0.1,nv\nQ,a,0.1,nv\n", [], "under patient"),
        (HEADER + "P,a,0.1,nv\nQ,b,0.9,mel\n", [], "too few"),
        (cohort_text(), ["--rewards", "paper-monitor"], "paper-monitoring"),
        (cohort_text(), ["--folds", "1"], "at least 2 folds"),
        (cohort_text(), ["--device", "tpu"], "no device 'tpu'"),
        (cohort_text(), ["--policy", "naive", "--save-network", "q.safetensors"], "one dqn"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_earlier_output(
    cli, tmp_path, earlier, text, options, message
):
    (tmp_path / "cohort.csv").write_text(text)
    before = {path: path.read_bytes() for path in earlier.iterdir()}
    status, printed, error = cli("replay", tmp_path / "cohort.csv", *options, "--out", earlier)
    assert (status, printed, error.count("Error:")) == (2, "", 1)
    assert message in error
    assert {path: path.read_bytes() for path in earlier.iterdir()} == before
