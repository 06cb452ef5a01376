"""No command, and no function, replaces an input or a file that is the user's."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

import nevisim as ns
from nevisim.analysis.interface import ANALYSES
from nevisim.app.runs.analyses import find_analysis, usual_files
from nevisim.app.runs.folders import REPORT, replacing_run
from nevisim.app.runs.record import write_record
from nevisim.cohorts.files.output_files import saving

SMALL = ("--patients", 60, "--years", 2, "--policy", "naive")
DQN = ("replay", "--policy", "dqn:updates=5", "--folds", 2)
RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def refused(cli):
    """Run a command that must stop for this cause, with no result shown and no file changed."""

    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    def run(cause, *arguments):
        before = files()
        status, shown, error = cli(*arguments)
        assert (status, shown.strip()) == (2, "")
        assert cause in error
        assert files() == before

    return run


def write(path, content):
    with saving(Path(path)) as staged:
        staged.write_bytes(content)


def append(path):
    Path(path).write_bytes(Path(path).read_bytes() + b"\n")


@pytest.mark.parametrize(
    "spelling", ["same", "dots", "symbolic link", "hard link", "linked folder"]
)
def test_an_export_never_replaces_an_input(cli, refused, spelling):
    assert cli("simulate", *SMALL, "--set", "melanoma.rate=0.5", "--export", "a/c.csv")[0] == 0
    name = {"same": "a/c.csv", "dots": "a/../a/c.csv", "linked folder": "b/c.csv"}.get(
        spelling, "d.csv"
    )
    try:
        Path("b").symlink_to("a", target_is_directory=True)
        (os.link if spelling == "hard link" else os.symlink)("a/c.csv", "d.csv")
    except OSError:
        pytest.skip("this account may not make links")
    refused("which this run reads", "simulate", *SMALL, "--scores", name, "--export", "a/c.csv")
    result = ns.simulate(policies="naive", patients=20, years=1, scores=[name])
    with pytest.raises(ns.InputError, match="which this run reads"):
        result.export("a/c.csv")


@pytest.mark.parametrize(
    "command",
    [
        ("simulate", *SMALL, "--export", "mine.csv"),
        ("simulate", *SMALL, "--export", "mine.parquet"),
        (*DQN, "--save-network", "mine.safetensors"),
        ("train", "--out", "mine.safetensors"),
        ("scenario", "--out", "mine.toml"),
    ],
)
def test_a_users_file_is_refused_before_the_work(refused, command):
    pl.DataFrame({"patient_id": ["a"]}).write_parquet(command[-1])
    refused(f"{command[-1]} is not from an earlier run", *command)


@pytest.mark.parametrize(
    "command",
    [
        ("simulate", *SMALL, "--export", "ours.csv"),
        (*DQN, "--save-network", "ours.safetensors"),
        ("scenario", "--out", "ours.toml"),
    ],
)
def test_a_rerun_replaces_its_own_file_until_that_is_edited(cli, refused, command):
    other = ("--set", "cohort.patients=7") if command[0] == "scenario" else ("--seed", 1)
    assert cli(*command)[0] == 0
    first = Path(command[-1]).read_bytes()
    assert cli(*command, *other)[0] == 0
    assert Path(command[-1]).read_bytes() != first
    assert [path.name for path in Path().glob("[!.]*")] == [command[-1]]
    append(command[-1])
    refused(f"{command[-1]} has been changed", *command)


def test_weights_without_a_receipt_are_set_aside(cli):
    shutil.copy(RELEASED / "dqn.safetensors", "w.safetensors")
    status, _, error = cli(*DQN, "--save-network", "w.safetensors")
    assert (status, "kept as w.earlier.safetensors" in error) == (0, True)
    assert Path("w.earlier.safetensors").read_bytes() == (RELEASED / "dqn.safetensors").read_bytes()


def test_a_file_that_appears_during_the_work_is_kept():
    with (
        pytest.raises(ns.InputError, match="not from an earlier run"),
        saving(Path("a.csv")) as new,
    ):
        new.write_bytes(b"ours")
        Path("a.csv").write_bytes(b"mine")
    assert Path("a.csv").read_bytes() == b"mine"


def test_an_empty_file_is_replaced():
    Path("a.csv").touch()
    write("a.csv", b"ours")
    assert [path.read_bytes() for path in Path().glob("[!.]*")] == [b"ours"]


def test_a_scenario_is_saved_as_it_is_printed(cli, refused):
    currency = ("--set", "economics.currency=€", "--set", "economics.conversion_rate=0.6")
    cli("scenario", *currency, "--out", "s.toml")
    assert Path("s.toml").read_bytes().decode() == cli("scenario", *currency)[1]
    assert ns.read_scenario("s.toml").economics.currency == "€"
    refused("which this run reads", "scenario", "s.toml", "--out", "s.toml")


def test_out_keeps_edited_outputs_and_inputs(cli, refused):
    command = ("simulate", *SMALL, "--out", "out")
    assert cli(*command)[0] == 0
    refused("which this run reads", *command, "out/scenario.toml")
    refused("which this run reads", *command, "--rewards", "out/../out/rewards.csv")
    refused("which this run reads", "repeat", "out", "--out", "out")
    refused("another name", "simulate", *SMALL, "--out", "new", "--export", "new/summary.csv")
    for result in ns.simulate("out/scenario.toml", "naive"), ns.repeat("out"):
        with pytest.raises(ns.InputError, match="which this run reads"):
            ns.save(result, "out")
    for name in ["stages.csv", REPORT]:
        append(Path("out", name))
        refused(f"{name} has been changed", "replay", "--policy", "naive", "--out", "out")
        Path("out", name).unlink()
    record = Path("out/run.json")
    record.write_bytes(record.read_bytes().replace(b'"seed": 0', b'"seed": 1'))
    refused("run.json has been changed", *command)


def test_out_keeps_files_in_its_hidden_folders(cli):
    names = [".nevisim/notes", ".nevisim/new/run.json", ".nevisim/old/a.csv", ".parts/notes"]
    for path in (mine := [Path("out", name) for name in names]):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"mine")
    for _ in range(2):
        assert cli("replay", "--policy", "naive", "--out", "out")[0] == 0
    assert [path.read_bytes() for path in mine] == [b"mine"] * 4


def test_a_file_in_the_way_after_the_work_costs_neither(cli, monkeypatch):
    monkeypatch.setitem(ANALYSES, "replay", find_analysis("replay")._replace(writes=()))
    Path("curve.csv").write_bytes(b"mine")
    status, _, error = cli("replay", "--policy", "naive", "--out", ".")
    assert (status, "saved in new-run instead" in error) == (2, True)
    assert Path("curve.csv").read_bytes() == b"mine"
    assert pl.read_csv("new-run/summary.csv")["melanomas"].to_list() == [55]


@pytest.mark.parametrize(
    "command", [("simulate", *SMALL), ("economics", *SMALL), ("replay", *SMALL[4:])]
)
def test_every_usual_file_is_known_before_the_work(cli, command):
    assert cli(*command, "--out", "out")[0] == 0
    assert {path.name for path in Path("out").glob("[!.]*")} <= set(usual_files(command[0]))


def test_runs_with_one_folder_take_turns():
    def save(number):
        with replacing_run(Path("out")) as new:
            for name in "ab":
                (new / name).write_bytes(bytes([number]))
            write_record(new, {"versions": {"nevisim": "0"}})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(save, range(24)))
    assert sorted(path.name for path in Path("out").iterdir()) == ["a", "b", "run.json"]
    assert Path("out/a").read_bytes() == Path("out/b").read_bytes()
