"""What routine visits cost, and which strategies a table may rank."""

from dataclasses import replace

import polars as pl
import pytest

import nevisim as ns
from nevisim.simulator.generated.comparable import comparable_by_reward

SMALL = {"patients": 300, "settings": {"cohort.mean_lesions": 5, "melanoma.rate": 0.05}}
PRICED = replace(ns.read_rewards(), name="priced", per_visit=-0.25)


def test_each_routine_visit_is_charged_once_and_no_recall_is():
    settings = SMALL["settings"] | {"melanoma.rate": 0}
    policies = ["usual-care", "usual-care@routine_interval_days=183", "no-surveillance"]
    free, priced = (
        ns.simulate(policies=policies, rewards=table, patients=300, settings=settings).summary
        for table in ("default", PRICED)
    )
    routine = free["visits"] - free["recall_visits"]
    assert free["recall_visits"][0] > 0
    assert (free["reward"] - priced["reward"]).to_list() == pytest.approx(list(routine / 4))


def test_free_visits_rank_only_strategies_that_offer_the_same_ones():
    monthly, keen = "naive@routine_interval_days=30", "naive@routine_attendance=1"
    alike = ["naive", "usual-care", "usual-care@recall_interval_days=40"]
    policies = [monthly, *alike, "no-surveillance", keen]
    strategies = ns.simulate(policies=policies, years=1, **SMALL).study.strategies
    apart = [alike, [monthly], ["no-surveillance"], [keen]]
    assert comparable_by_reward(strategies, ns.read_rewards()) == apart
    assert comparable_by_reward(strategies, PRICED) == [policies]


def test_the_summary_counts_the_melanomas_that_are_listed():
    result = ns.simulate(policies=["no-surveillance", "usual-care"], **SMALL)
    listed = result.melanomas.group_by("policy", maintain_order=True).agg(
        melanomas_in_situ=(pl.col("thickness_mm") == 0).sum(),
        melanomas_over_1mm=(pl.col("thickness_mm") >= 1.05).sum(),  # pathologists round to 0.1
    )
    assert result.summary.select(listed.columns).rows() == listed.rows()
    assert result.differences.filter(measure="melanomas_over_1mm")["difference"].item() < 0
    assert result.differences.filter(measure="melanomas_in_situ")["low"].item() > 0


def test_each_melanoma_has_its_patients_risk_group():
    settings = SMALL["settings"] | {"cohort.only_group": "familial"}
    result = ns.simulate(policies="naive", patients=100, settings=settings)
    assert set(result.melanomas["risk_group"]) == {"familial"}
