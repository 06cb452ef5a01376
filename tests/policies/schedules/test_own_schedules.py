"""Users' own policies that set the next routine visit."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nevisim as ns

FEW = {"cohort.mean_lesions": 5, "melanoma.rate": 0.1, "cohort.replications": 1}
FAITHFUL = {"clinic.routine_attendance": 1, "clinic.drop_out": 0, "cohort.lesions_spread": 0}


class Every:
    def __init__(self, months=6, visit_months=(6,)):
        self.months, self.visit_months = months, visit_months

    def act(self, seen):
        return (seen.score > 0.05).astype(int) + (seen.score > 0.3)

    def next_visit(self, seen, actions):
        return np.full(len(seen), self.months)


class ByGroup(Every):
    def next_visit(self, seen, actions):
        return np.where(seen.risk_group == "familial", 6, 24)


@pytest.mark.parametrize("queue", [{}, {"clinic.visits_per_day": 0.8}])
def test_the_same_months_for_all_is_the_fixed_interval(queue):
    settings = FEW | queue | {"clinic.routine_interval_days": 183}
    policies = {"own": Every(), "fixed": Every().act}
    result = ns.simulate(policies=policies, patients=200, years=4, settings=settings)
    own, fixed = result.summary.drop("policy").iter_slices(1)
    assert_frame_equal(own, fixed)
    assert (own["mean_visit_wait_days"].item() > 30) == bool(queue)


def test_each_group_comes_back_when_it_is_told_to():
    young = {"cohort.mean_age": 18, "cohort.age_sd": 0, "melanoma.rate": 0}
    policies = {"fixed": Every().act, "own": ByGroup(visit_months=(6, 24))}
    result = ns.simulate(policies=policies, patients=40, years=3, settings=FAITHFUL | young)
    groups = result.risk_groups
    for patient in range(8):
        days = result.timeline(patient).filter(event="routine visit")["day"].unique().sort()
        assert days.to_list() in ([0, 183, 366, 549, 732, 915], [0, 730])
    more = groups.filter(policy="own", measure="visits").select(
        "risk_group", pl.col("difference") > 0
    )
    assert more.filter("difference")["risk_group"].to_list() == ["familial"]


def test_the_groups_add_up_to_the_cohort_and_match_their_melanomas():
    deadly = {"melanoma.fast_share": 1, "melanoma.fast_growth": 2, "melanoma.in_situ_months": 1}
    result = ns.simulate(policies="naive", patients=400, settings=FEW | deadly)
    groups = result.risk_groups
    assert result.summary["melanoma_deaths_before_horizon"].item() > 0
    for measure in "visits", "melanoma_deaths", "melanomas_over_1mm":
        assert groups.filter(measure=measure)["value"].sum() == result.summary[measure].item()
    listed = result.melanomas.filter(pl.col("outcome") != "averted")["risk_group"].value_counts()
    counted = groups.filter(measure="melanomas").select("risk_group", "value")
    assert dict(counted.rows()) == dict(listed.rows())


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (Every(9, (6, 12)), r"returned 9, which is not among its visit_months, \(6, 12\)"),
        (Every(True, (1,)), "returned True"),
        (Every("6"), "returned 6, which is not among"),
        (Every(6, ()), "needs both"),
        (Every(6, (0, 6)), "whole numbers from 1 to 120"),
        (Every(6, (6, 365)), "whole numbers from 1 to 120"),
        (Every(6, "6"), "whole numbers"),
        (type("One", (Every,), {"next_visit": lambda *_: 6})(), r"shape \(\)"),
        (type("Broken", (Every,), {"next_visit": lambda *_: 1 / 0})(), "ZeroDivisionError"),
    ],
)
def test_a_mistake_is_named(policy, message):
    with pytest.raises(ns.InputError, match=message):
        ns.simulate(policies=policy, patients=5, years=1, settings=FEW)


@pytest.mark.parametrize("policy", [Every(), "naive:schedule=tiers"])
def test_a_replay_cannot_move_its_visits(policy):
    cohort = pl.DataFrame({"lesion_id": range(40), "score": 0.5, "target": [0, 1] * 20})
    with pytest.raises(ns.InputError, match="only those that were recorded"):
        ns.replay(cohort, policy, folds=2)


def test_an_adviser_cannot_bring_a_schedule(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    with pytest.raises(ns.InputError, match="advice is on lesions alone"):
        ns.simulate(policies="usual-care:advice=test_own_schedules:Every", patients=5)
