import runpy
from pathlib import Path

import polars as pl
import pytest

import nevisim as ns


@pytest.fixture
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["example"])
    return lambda name: runpy.run_path(str(Path(__file__).parents[3] / "examples" / name))


def test_policy_comparison(example):
    example("policy_comparison.py")
    summary = pl.read_csv("out/policy_comparison/summary.csv")
    assert summary["melanomas"].to_list() == [55] * 3
    assert summary["reward"][0] == pytest.approx(ns.replay(None, ["naive"]).summary["reward"][0])


def test_reward_sensitivity(example):
    cell = example("reward_sensitivity.py")["cell"]
    effects = pl.read_csv("out/reward_sensitivity/ranking/importance.csv")
    excised = effects.filter(measure="benign_excised", cell="benign.excise").row(0, named=True)
    assert excised["at_low"] < excised["at_high"]  # a cheaper excision is chosen more often
    assert pl.read_csv("out/reward_sensitivity/closer/sweep.csv")[cell].n_unique() == 7
