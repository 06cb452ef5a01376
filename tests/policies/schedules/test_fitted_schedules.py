"""`schedule=tiers` and `schedule=personal`."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given, strategies as st

import nevisim as ns
from nevisim.cohorts.model import World
from nevisim.policies.rules.tuning import Goal
from nevisim.policies.schedules.learner import most_rewarding, within_budget
from nevisim.policies.schedules.options import split_schedule
from nevisim.policies.schedules.policy import square_root_rule
from nevisim.policies.specs import kind_of, make_policy, option_of, policy_files, with_options
from nevisim.simulator.generated import Strategy, comparable_by_reward
from nevisim.simulator.training import TrainingSample, training_from

RULE = "threshold:excise=0.1"
TABLE = ns.read_rewards()
SCENARIO = {
    "cohort": {"mean_lesions": 4, "years": 6, "lesions_spread": 0},
    "melanoma": {"rate": 0.05},
    "groups": {"high": {"share": 0.3, "relative_risk": 4}},
}


@pytest.fixture(scope="module")
def sample():
    return TrainingSample.draw(World.of(ns.read_scenario(SCENARIO)), TABLE, 0, size=0.4)


@pytest.fixture(scope="module")
def fit(sample):
    trainings = training_from(sample, "natural", "cpu", lambda *_: None)

    def fitted(spec, per_visit=0):
        table = replace(TABLE, per_visit=per_visit)
        learner = make_policy(spec, str(spec), table, "cpu")
        return learner.fit(
            replace(trainings, rewards=table, watch=partial(sample.trial, rewards=table))
        )

    return fitted


@given(st.floats(0.001, 100), st.sets(st.integers(1, 36), min_size=1))
def test_the_rule_picks_the_cheapest_interval(forecast, months):
    months = tuple(sorted(months))
    cost = lambda interval: 144 / interval + forecast * interval  # noqa: E731
    chosen = square_root_rule(np.log([forecast]), np.log(12), months).item()
    assert cost(chosen) == pytest.approx(min(map(cost, months)))


def test_the_searches_find_known_answers():
    rates = np.linspace(0.5, 4, 351)
    assert rates[most_rewarding(rates, lambda at: -rates[at] - 4 / rates[at])] == 2
    assert most_rewarding(rates[:2], lambda at: at) == 1
    _, visits = within_budget(rates, 2, lambda at: 0.3 + 0.9 * rates[at])
    assert 1.99 <= visits <= 2
    assert within_budget(rates, 0.1, rates.__getitem__) == (0, 0.5)


def test_four_times_the_risk_gets_about_half_the_interval(fit):
    words = fit(f"{RULE},schedule=tiers").describe()["months between visits"].strip("()")
    months = {tier: int(n) for tier, _, n in (t.rpartition(" ") for t in words.split("; "))}
    assert months["other"] / months["high"] == pytest.approx(2, abs=0.4)
    assert months["other after a melanoma"] < months["other"]


def test_a_budget_is_kept_and_finds_melanomas_sooner_in_other_patients(fit):
    policies = {"fixed": RULE, "personal": fit(f"{RULE},schedule=personal")}
    result = ns.simulate(SCENARIO, policies, patients=8000)
    fixed, personal = result.summary["visits"]
    assert personal / fixed == pytest.approx(1, abs=0.03)
    assert result.differences.filter(measure="months_undetected")["high"].item() < 0
    assert comparable_by_reward(result.study.strategies, TABLE) == [["fixed"], ["personal"]]


def test_dearer_visits_are_fewer(fit, sample):
    policies = (fit(f"{RULE},schedule=tiers", price) for price in (-0.02, -0.2, -5))
    cheap, dear, dearest = (sample.trial(policy, TABLE).yearly["visits"] for policy in policies)
    assert cheap > 1.5 * dear > 1.5 * dearest


def test_a_schedule_keeps_to_its_months_and_never_reads_the_horizon(fit, sample):
    policy = fit(ns.with_schedule(RULE, "personal", months=[24, 6, 12]))
    days = []
    for years in 4, 6:
        scenario = ns.read_scenario(SCENARIO, {"cohort.years": years, "melanoma.rate": 0})
        study = ns.simulate(scenario, {"it": policy}, patients=200).study
        [visits] = study.over_groups(lambda g: g.follow(Strategy(policy, sample.clinic)).visits)
        rows = zip(visits["patient"], visits["day"], strict=True)
        days.append({(patient, day) for patient, day in rows if day < 4 * 365})
    assert days[0] == days[1]
    sums = {183 * a + 365 * b for a in range(9) for b in range(5)}
    assert {183, 365, 730} <= {day for _, day in days[0]} <= sums


@pytest.mark.parametrize(
    ("spec", "rest"),
    [
        ("rl:schedule=tiers,visits=2", "rl"),
        ("rl:visits=2,seed=1,schedule=tiers", "rl:seed=1"),
        ("usual-care:advice=rl:schedule=tiers,visits=2", "usual-care:advice=rl"),
        ("rules:mine:schedule = tiers, visits=2,cut=1", "rules:mine:cut=1"),
        ("C:/own.safetensors:schedule=tiers,visits=2", "C:/own.safetensors"),
    ],
)
def test_any_spec_takes_a_schedule(spec, rest):
    assert split_schedule(spec) == (rest, {"schedule": "tiers", "visits": "2"})
    assert split_schedule(ns.with_schedule(rest, visits=2)) == split_schedule(spec)


def test_what_is_known_of_a_policy_with_a_schedule():
    assert not kind_of("usual-care:schedule=tiers").uses_ai
    assert kind_of("usual-care:schedule=personal").uses_ai
    assert [f.name for f in policy_files({"": "a.safetensors:schedule=tiers"})] == ["a.safetensors"]


def test_options_can_be_swept_on_either_side(fit):
    policy = fit(spec := f"{RULE},schedule=tiers,visits=0.9")
    assert [option_of(spec, policy, key) for key in ("visits", "excise")] == [0.9, 0.1]
    changed = with_options(spec, policy, {"visits": 1.5, "excise": 0.2})
    assert [option_of(changed, policy, key) for key in ("visits", "excise")] == [1.5, 0.2]


def test_an_own_schedule_is_not_tuned_while_visits_are_free(fit):
    class Sooner:
        visit_months = (3, 24)

        def __init__(self, above=ns.Free(0, 1)):  # noqa: B008
            self.above = above

        def act(self, seen):
            return 2 * (seen.score > 0.1)

        def next_visit(self, seen, actions):
            return np.where(seen.score > self.above, 3, 24)

    with pytest.raises(ns.InputError, match="leaves visits free"):
        fit(Sooner)


def test_tuning_for_net_benefit_lets_money_set_the_visits(sample):
    def priced_trial(policy):  # best at 1.5 visits a year
        trial = sample.trial(policy, TABLE)
        return trial._replace(value=-trial.yearly["visits"] - 1.5**2 / trial.yearly["visits"])

    learner = make_policy(f"{RULE},schedule=personal", "it", TABLE, "cpu")
    learner.goal = Goal("net-benefit")
    training = training_from(sample, "natural", "cpu", lambda *_: None)
    policy = learner.fit(replace(training, priced_trial=priced_trial))
    assert sample.trial(policy, TABLE).yearly["visits"] == pytest.approx(1.5, abs=0.15)


def test_a_function_takes_a_schedule(fit):
    def mine(seen):
        return 2 * (seen.score > 0.1)

    assert ns.with_schedule(mine).__name__ == "mine:schedule=tiers"
    assert fit(ns.with_schedule(mine)).level == fit(f"{RULE},schedule=tiers").level


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("naive:schedule=personel", "Did you mean 'personal'"),
        ("naive:schedule=tiers,schedule=personal", "each option once"),
        ("naive:schedule=tiers,months=3-24", "as in 6/12/24"),
        ("naive:schedule=tiers,visits=0", "above 0"),
        ("naive:schedule=tiers,visits=0.1", "cannot keep to visits=0.1: even at 24 months"),
        ("change:max_excisions=0.1,schedule=tiers", "Limit a schedule with visits="),
        ("no-surveillance:schedule=tiers", "cannot take a schedule"),
        ("perfect:schedule=tiers", "cannot take a schedule"),
    ],
)
def test_a_wrong_schedule_is_refused(fit, spec, message):
    with pytest.raises(ns.InputError, match=message):
        fit(spec)
