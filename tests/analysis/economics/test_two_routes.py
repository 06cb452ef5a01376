"""Two ways of asking the same question give the same numbers, or else one is refused."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.special import expit

import nevisim as ns
from nevisim.analysis.costing.ledger import too_few_melanomas
from nevisim.analysis.study import OutcomeDraws
from nevisim.cohorts.model import World
from nevisim.cohorts.recorded import from_cohort
from nevisim.cohorts.scenario import described, scenario_argument

SMALL = {"cohort.mean_lesions": 10, "cohort.patients": 300, "melanoma.rate": 0.05}
RULE = "threshold:excise=0.3,monitor=0.1"
BOTH = {"usual": "usual-care", "ai": RULE}
GROUPS = {"x": {"share": 0.2, "relative_risk": 8}, "y": {"share": 0.3}}


def leads(result, setting, strategy="ai"):
    return result.rows.filter(setting=setting, strategy=strategy)["lead"].to_list()


@pytest.mark.parametrize("given", [dict, lambda prices: ns.read_scenario(prices)])
def test_new_prices_keep_a_stored_runs_risk_groups(given):
    scenario, prices = SMALL | {"groups": GROUPS}, {"economics.ai_fee": 10}
    again = ns.economics(given(prices), from_run=ns.economics(scenario, BOTH))
    assert again.subgroups.equals(ns.economics(scenario | prices, BOTH).subgroups)


def test_groups_in_another_order_are_simulated_again():
    swapped = SMALL | {"groups": dict(reversed(GROUPS.items()))}
    both = ns.economics(SMALL | {"groups": GROUPS}, BOTH, versus=swapped)
    assert both.what_if.subgroups.equals(ns.economics(swapped, BOTH).subgroups)


def test_a_file_cannot_put_a_stored_setting_back_to_its_default(tmp_path):
    stored = ns.economics(SMALL | {"clinic.routine_interval_days": 183}, BOTH)
    (file := tmp_path / "yearly.toml").write_text("[clinic]\nroutine_interval_days = 365")
    with pytest.raises(ns.InputError, match=r"another 'clinic\.routine_interval_days'"):
        ns.economics(file, from_run=stored)


def test_a_stored_run_in_pounds_takes_new_prices_beside_a_strategys_own():
    england, own = {"economics.base_case": "england"}, {"policy": RULE, "economics.ai_fee": 12}
    scenario = SMALL | england | {"strategies": {"usual": {"policy": "usual-care"}, "ai": own}}
    prices = england | {"economics.visit_cost": 80}
    again = ns.economics(prices, from_run=ns.economics(scenario))
    assert again.cea.equals(ns.economics(scenario | prices).cea)


def test_a_run_whose_scores_settled_some_settings_takes_the_scenario_that_made_it(tmp_path):
    from_cohort(ns.built_in_cohort()).write_csv(file := tmp_path / "visits.csv")
    scenario = scenario_argument(ns.read_scenario(SMALL | {"scores.files": [file]}))
    stored = ns.economics(scenario, BOTH)
    assert stored.scenario.scores.noise_share != ns.read_scenario().scores.noise_share
    assert ns.economics(scenario, from_run=stored).cea.equals(stored.cea)


def test_policies_are_fitted_for_the_willingness_to_pay_however_it_is_given():
    options = {"policies": {"usual": "usual-care", "ai": "threshold"}, "rewards": "economic"}
    setting = ns.economics(SMALL | {"economics.willingness_to_pay": 200_000}, **options)
    assert ns.economics(SMALL, wtp=200_000, **options).cea.equals(setting.cea)
    with pytest.raises(ns.InputError, match="a what-if cannot change"):
        ns.economics(SMALL, BOTH, wtp=1, what_if={"economics.willingness_to_pay": 2})


def test_a_time_horizon_ends_the_counts_but_not_the_budget():
    whole, short = (
        ns.economics(SMALL | {"economics.time_horizon_years": years}, BOTH) for years in (None, 3)
    )
    assert short.budget["cost"].to_numpy() == approx(whole.budget["cost"].to_numpy())
    histories = short.base.ledger.histories
    visits = {name: ((h.day < 3 * 365) & (h.service < 2)).sum() for name, h in histories.items()}
    more = short.outcomes.filter(measure="visits")["value"].item()
    assert more == approx((visits["ai"] - visits["usual"]) * 1000 / 300)


def test_the_budget_follows_a_strategys_own_drop_out():
    scenario = SMALL | {"economics.uptake": [0.2, 0.5, 1]}
    own = {name: {"policy": policy, "drop_out": 0.25} for name, policy in BOTH.items()}
    shared = ns.economics(scenario | {"clinic.drop_out": 0.25}, BOTH)
    assert ns.economics(scenario, own).budget.equals(shared.budget)


def test_one_risk_group_alone_is_described_and_judged_by_its_own_rate():
    # The cohort's mean relative risk is 0.2 * 8 + 0.8 = 2.4.
    settings = SMALL | {"groups": GROUPS, "cohort.only_group": "y"}
    assert too_few_melanomas(ns.read_scenario(settings), 470)
    assert not too_few_melanomas(ns.read_scenario(settings), 490)
    checklist = str(ns.economics(settings, BOTH).files()["cheers.csv"].rows())
    assert "of the risk group y" in checklist and "0.0208 melanomas a year" in checklist


def test_varying_a_strategys_own_copy_of_a_setting_leaves_the_shared_one_whole():
    cost, fee = "economics.visit_cost", "strategies.usual.economics.ai_fee"
    alone = ns.sweep(SMALL, BOTH, vary={cost: "50,900"})
    both = ns.sweep(SMALL, BOTH, vary={cost: "50,900", f"strategies.ai.{cost}": "1,2", fee: "1,2"})
    assert leads(both, cost) == leads(alone, cost) and both.base.equals(alone.base)
    assert len({*leads(both, f"strategies.ai.{cost}")}) == 2


def test_a_strategy_may_be_named_after_a_section():
    found = []
    for name in "economics", "ai":
        key = f"strategies.{name}.clinic.routine_interval_days"
        result = ns.sweep(SMALL, {"usual": "usual-care", name: RULE}, vary={key: "100,700"})
        found.append(leads(result, key, name))
    assert found[0] == found[1]


def test_the_scenarios_auc_never_reaches_a_strategys_own_scores(tmp_path):
    row = np.arange(2000)
    score = expit(np.random.default_rng(0).normal(2 * (row % 10 == 0) - 3))
    rows = {"patient_id": row // 5, "lesion_id": row, "target": (row % 10 == 0) * 1, "score": score}
    pl.DataFrame(rows).write_csv(file := tmp_path / "scores.csv")
    policies = BOTH | {"own": {"policy": RULE, "scores.files": [str(file)]}}
    plain, sharp = (ns.economics(SMALL | auc, policies).cea for auc in ({}, {"scores.auc": 0.97}))
    assert (
        plain.filter(strategy="own")["cost"].item() == sharp.filter(strategy="own")["cost"].item()
    )
    assert plain.filter(strategy="ai")["cost"].item() != sharp.filter(strategy="ai")["cost"].item()
    own_auc = "strategies.own.scores.auc"
    assert own_auc in ns.economics(SMALL | {"scores.auc": 0.97}, policies, draws=2).draws.columns
    assert len({*leads(ns.sweep(SMALL, policies, vary={own_auc: None}), own_auc, "own")}) > 1
    twins = ns.economics(SMALL, {"own": policies["own"], "twin": policies["own"]}, draws=5).draws
    assert twins[own_auc].std() > 0 and twins["cost_own"].to_list() == twins["cost_twin"].to_list()


def test_a_strategys_own_distribution_is_drawn_when_it_is_given_as_text():
    fee = '{distribution="uniform", low=0, high=100}'
    policies = {"usual": "usual-care", "ai": {"policy": RULE, "economics.ai_fee": fee}}
    draws = ns.economics(from_run=ns.economics(SMALL, policies), draws=20).draws
    assert draws["strategies.ai.economics.ai_fee"].std() > 10


def test_a_what_if_says_that_it_changes_an_established_cohorts_past():
    change = {"clinic.routine_interval_days": 730}
    for years in 0, 2:
        both = ns.economics(SMALL | {"cohort.years_established": years}, BOTH, what_if=change)
        assert ("earlier years of usual care" in " ".join(both.notes())) == bool(years)


def test_a_strategy_with_its_own_distribution_is_described_by_its_base_case():
    attendance = {"distribution": "beta", "alpha": 80, "beta": 20}
    own = {"own": {"policy": RULE, "routine_attendance": attendance}}
    assert "routine_attendance set to 0.8." in ns.simulate(SMALL, own).descriptions()["own"]


def test_a_strategy_named_d_is_no_increment_just_because_of_its_cost():
    random = np.random.default_rng(0)
    price, draws = random.gamma(25, 40, 200), {}
    for name, doses in zip("ABCD", (4, 3, 2, 1), strict=True):
        draws |= {f"cost_{name}": doses * price, f"effect_{name}": random.normal(8, 0.005, 200)}
    assert "D has the highest" in ns.economics(from_draws=pl.DataFrame(draws)).findings()[0]


def test_a_rounded_increment_is_left_out_and_one_on_another_scale_is_refused():
    cost, effect = np.random.default_rng(0).normal([[[5], [9]], [[5], [6]]], 1, (2, 2, 50))
    draws = {"cost_A": cost[0], "cost_B": cost[1], "cost_inc": cost[1] - cost[0]}
    qalys = {"qaly_A": effect[0], "qaly_B": effect[1], "qaly_inc": effect[1] - effect[0]}
    draws = pl.DataFrame(draws | {name: (values / 100).round(3) for name, values in qalys.items()})
    assert {*ns.economics(from_draws=draws).cea["strategy"]} == {"A", "B"}
    with pytest.raises(ns.InputError, match="If it is an increment, delete its columns"):
        ns.economics(from_draws=draws.with_columns(pl.col("qaly_inc") * 1000))


def test_a_run_from_before_photographs_were_priced_does_not_pay_with_its_own_scenario():
    folder = Path(__file__).parents[2] / "released/0.1.0/economics"
    again = ns.economics(folder / "scenario.toml", from_run=folder)
    assert again.cea.equals(ns.economics(from_run=folder).cea)


def test_a_threshold_that_was_not_converted_is_not_said_to_be_australian():
    euros = {"currency": "EUR", "conversion_rate": 0.55, "willingness_to_pay": 50_000}
    sources = {key: source for key, *_, source in described(ns.read_scenario({"economics": euros}))}
    assert sources["economics.willingness_to_pay"].endswith("not converted")


def test_a_network_knows_for_which_risk_group_it_was_fitted():
    groups = "", "other", "familial"
    worlds = [World.of(ns.read_scenario({"cohort.only_group": group})) for group in groups]
    assert len({str(world.experience) for world in worlds}) == 3


def test_a_trial_of_rl_cannot_outlast_the_years_that_it_plans_for():
    policies = {"usual": "usual-care", "ai": "rl"}
    with pytest.raises(ns.InputError, match="ai plans for 2 years"):
        ns.economics(SMALL, policies, years=2, trial="visits", trial_years=5, draws=2)


def test_a_range_that_is_mostly_noise_shows_no_sure_change():
    random, shape = np.random.default_rng(0), (5, 2, 400)
    noisy = random.normal(0, 1, shape) + np.array([0, 1])[:, None]
    noise = np.tile(np.eye(2), (5, 1, 1))
    drawn = OutcomeDraws(["a", "b"], "a", {"x": random.random(400)}, 100, noisy, noise)
    assert (drawn.summary.filter(comparator="a")["low"] > 0).all()
    assert "b is compared with a. Each draw needs more patients to judge" in drawn.findings()[0]
