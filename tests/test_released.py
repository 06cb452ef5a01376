"""Everything that a release saved still opens, whole. These tests stay for good.

`released/0.1.0` holds files that 0.1.0 wrote. `released/decisions-0.1.0` holds a simulated cohort
that it exported, and its decisions in a replay of that cohort under its two saved networks.
"""

import json
import shutil
import tomllib
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nevisim as ns
from nevisim.cohorts.scenario.scenario_files import to_toml

RELEASED = Path(__file__).parent / "released"
RUNS = ["economics", "replay", "simulate"]


@pytest.fixture(autouse=True)
def inside_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED / "0.1.0", tmp_path / "0.1.0"))


@pytest.mark.parametrize(
    "file", ["scenario.toml", "economics/scenario.toml", "simulate/scenario.toml"]
)
def test_a_scenario_keeps_every_value(file):
    saved = tomllib.loads(Path(file).read_text("utf-8"))
    opened = tomllib.loads(to_toml(ns.read_scenario(file)))
    del saved["format_version"]
    assert len(saved) > 3
    for section, settings in saved.items():
        assert {name: opened[section][name] for name in settings} == settings


@pytest.mark.parametrize("file", ["rewards.csv", "replay/rewards.csv", "simulate/rewards.csv"])
def test_a_reward_table_keeps_every_cell(file):
    saved = pl.read_csv(file).sort("class")
    opened = ns.read_rewards(file).to_frame().sort("class")
    assert_frame_equal(opened[saved.columns], saved, check_dtypes=False)


def test_the_scenario_rewards_and_rl_weights_simulate(cli):
    command = "simulate scenario.toml --patients 300 --policy rl.safetensors --rewards rewards.csv"
    assert cli(*command.split(), "--out", "again")[0] == 0
    summary = pl.read_csv("again/summary.csv")
    assert summary.select("policy", "patients").rows() == [("rl.safetensors", 300)]
    assert summary["melanomas_caught"][0] > 0


def test_a_stored_economic_run_is_priced_again(cli):
    costs = []
    for fee in (10, 20):
        command = f"economics --from-run economics --set economics.ai_fee={fee} --out again"
        assert cli(*command.split())[0] == 0
        costs.append(dict(pl.read_csv("again/cea.csv").select("strategy", "cost").rows()))
    none, with_ai = "no-surveillance", "change:excise=0.5,monitor=0.1"
    assert costs[0][none] == costs[1][none]
    assert costs[0][with_ai] < costs[1][with_ai]
    for table in Path("economics").glob("*.parquet"):
        stored = pl.read_parquet(table)
        assert_frame_equal(pl.read_parquet(Path("again", table.name))[stored.columns], stored)


@pytest.mark.parametrize("run", RUNS)
def test_a_run_repeats_and_names_each_table_that_moved(cli, run):
    status, _, warnings = cli("repeat", f"{run}/run.json", "--out", "again")
    assert status == 0
    assert "code has changed" in warnings
    assert "has changed since" not in warnings.replace("code has changed since", "")
    said = next((line for line in warnings.splitlines() if "results differ" in line), "")
    for table in Path(run).glob("*.csv"):
        then, now = pl.read_csv(table), pl.read_csv(Path("again", table.name))
        try:
            assert_frame_equal(now[then.columns], then, rel_tol=1e-9, abs_tol=0)
        except AssertionError:
            assert f" {table.name} (" in said
        else:
            assert f" {table.name} (" not in said
    then, now = (json.loads(Path(folder, "run.json").read_bytes()) for folder in (run, "again"))
    assert now["arguments"]["policies"] == then["arguments"]["policies"]


def test_stored_weights_decide_as_they_did():
    folder = RELEASED / "decisions-0.1.0"
    policies = {"rl": "rl.safetensors", "dqn": "dqn.safetensors"}
    result = ns.replay(folder / "cohort.parquet", policies, rewards="rewards.csv")
    recorded = pl.read_parquet(folder / "decisions.parquet")
    assert recorded.select("policy", "action").n_unique() == 6
    decided = result.decisions.select(recorded.columns).cast({"action": pl.String})
    assert_frame_equal(decided, recorded, check_row_order=False)


def test_a_new_run_into_its_folder_sets_its_files_aside(cli):
    Path("replay/summary.csv").write_bytes(b"edited, though nothing records that")
    before = {path.name: path.read_bytes() for path in Path("replay").iterdir()}
    for _ in range(2):
        assert cli("replay", "--policy", "naive", "--out", "replay")[0] == 0
    (kept,) = (path for path in Path("replay").iterdir() if path.is_dir())
    assert {path.name: path.read_bytes() for path in kept.iterdir()} == before
    assert pl.read_csv("replay/summary.csv")["policy"].to_list() == ["naive"]


def test_a_new_export_sets_its_export_aside():
    exported = Path(shutil.copy(RELEASED / "decisions-0.1.0/cohort.parquet", "."))
    before, result = exported.read_bytes(), ns.simulate(policies="naive", patients=20, years=1)
    with pytest.warns(UserWarning, match=r"kept as cohort\.earlier\.parquet"):
        result.export(exported)
    assert Path("cohort.earlier.parquet").read_bytes() == before
    assert pl.read_parquet(exported)["patient_id"].n_unique() == 20
