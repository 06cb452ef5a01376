"""For whom, at what price, and from what budget."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx

import nevisim as ns
from nevisim.analysis.costing.ledger import is_priced
from nevisim.analysis.costing.wording import Units
from nevisim.analysis.economics import sentences
from nevisim.analysis.economics.subgroups import FOLDS, best_plan, held_out_gains
from nevisim.cohorts.scenario.scenario_files import value_of

AI = "threshold:excise=0.2,monitor=0.1"
RULES = {"none": "no-surveillance", "ai": AI, "rare": f"{AI}@routine_interval_days=730"}
SMALL = {"cohort.patients": 2000, "cohort.mean_lesions": 8, "melanoma.rate": 0.1}
RELEASED = Path(__file__).parents[2] / "released" / "0.1.0" / "economics"


@pytest.fixture(scope="module")
def run():
    return ns.economics(None, RULES, settings=SMALL)


def repriced(run, wtp=None, **prices):
    return ns.economics(from_run=run, settings={"economics": prices}, wtp=wtp)


def test_subgroups_add_up_to_the_whole(run):
    run = repriced(run, ai_licence_cost=5000, age_bands=[50], nevus_bands=[5, 10])
    assert run.subgroups["subgroup"].unique(maintain_order=True).to_list() == [
        *("earlier-melanoma", "familial", "many-nevi", "other", "under 50", "50 or more"),
        *("female", "male", "under 5", "5 to 9", "10 or more"),
    ]
    for own in run.subgroups.partition_by("factor"):
        amounts = pl.col("cost", "effect", "net_benefit") * pl.col("share")
        whole = own.group_by("strategy", maintain_order=True).agg(amounts.sum(), pl.sum("patients"))
        assert whole["patients"].to_list() == [2000] * 3
        assert whole[:, 1:4].to_numpy() == approx(run.cea[whole.columns[1:4]].to_numpy())
    intervals = dict(run.subgroups["strategy", "routine_interval_days"].rows())
    assert intervals == {"none": None, "ai": 365, "rare": 730}


def test_a_subgroup_is_the_same_patients_as_in_a_run_of_that_group(run):
    alone = ns.economics(None, RULES, settings=SMALL | {"cohort.only_group": "familial"})
    among = run.base.ledger.profiles["group"] == 1
    rows = run.subgroups.filter(subgroup="familial")
    for name, cost, effect in rows["strategy", "cost", "effect"].rows():
        own = alone.base.values[name]
        assert (cost, effect) == approx((own.cost[among].mean(), own.qalys[among].mean()))
    whole = alone.increments.filter(measure="net_benefit")["value"]
    assert (rows["low"][1:] < whole).all() and (whole < rows["high"][1:]).all()


def test_choosing_on_noise_gains_nothing_and_a_real_difference_is_found():
    random, member = np.random.default_rng(0), np.arange(1000) // 250
    fold, free = np.arange(1000) % FOLDS, np.zeros(3)
    noise = random.normal(size=(200, 3, 1000))
    held_out = [held_out_gains(each, free, member, fold).mean() for each in noise]
    means = noise.reshape(200, 3, 4, 250).mean(axis=3)
    same_patients = means.max(axis=1).mean(axis=1) - means.mean(axis=2).max(axis=1)
    assert np.mean(held_out) == approx(0, abs=0.007) and same_patients.mean() > 0.02
    # The second strategy gains 1 in one subgroup of four, and loses 1 in the rest.
    truth = np.array([0 * member, np.where(member == 0, 1, -1), -9 + 0 * member])
    assert held_out_gains(truth + noise[0] / 9, free, member, fold).mean() == approx(0.25, abs=0.01)


@pytest.mark.parametrize(("fixed", "choice"), [(0.2, [1, 0]), (0.3, [0, 0])])
def test_the_subgroups_that_use_the_ai_must_cover_its_whole_fixed_cost(fixed, choice):
    gains = np.array([[0, 0], [25, -75]])  # in all, among 100 patients
    assert best_plan(gains, np.array([0, fixed]), 100).choice.tolist() == choice


def test_it_finds_that_only_those_at_risk_are_worth_checking():
    groups = {"groups": {"high": {"share": 0.3, "relative_risk": 1000}}}
    result = ns.economics(groups, {"none": "no-surveillance", "ai": AI}, settings=SMALL)
    high = result.subgroups.filter(subgroup="high")
    cost, effect = (high[measure].diff()[1] for measure in ("cost", "effect"))
    result = repriced(result, wtp=1e5, ai_fee=0, visit_cost=(1e5 * effect - cost) / 25)
    by_group = result.subgroups.filter(factor="risk group")
    best = by_group.filter("best")
    assert best["subgroup", "strategy"].rows() == [("high", "ai"), ("other", "none")]
    gain = (best["share"] * best["net_benefit"]).sum() - result.cea["net_benefit"].max()
    value = result.stratification.row(0, named=True)
    assert value["value"] == approx(gain) and 0 < value["low"] < gain
    assert "ai (every 365 days) for high; none for other" in " ".join(result.findings())
    assert by_group.filter(subgroup="other", strategy="ai")["low"][0] is None  # too few melanomas


def test_a_personal_schedule_has_no_fixed_interval(tmp_path):
    class Quarterly(ns.Policy):
        visit_months = (3,)

        def act(self, seen):
            return np.zeros(len(seen.score), np.int8)

        def next_visit(self, seen, actions):
            return np.full(len(actions), 3)

    result = ns.economics(None, {"own": Quarterly(), "fixed": AI}, patients=20, years=1)
    for name, content in result.stored_run().items():
        if isinstance(content, str):
            (tmp_path / name).write_text(content, "utf-8")
        else:
            content.write_parquet(tmp_path / name)
    rows = ns.economics(from_run=tmp_path).subgroups["strategy", "routine_interval_days"].rows()
    assert set(rows) == {("own", None), ("fixed", 365)}


def test_queues_give_subgroups_their_errors_from_whole_clinics():
    queue = SMALL | {"cohort.patients": 100, "cohort.years": 3, "clinic.visits_per_day": 0.5}
    result = ns.economics(None, {"none": "no-surveillance", "ai": AI}, settings=queue)
    everyone = repriced(result, age_bands=[]).subgroups.filter(factor="age", strategy="ai")
    whole = result.increments.filter(measure="net_benefit")
    assert everyone["low", "high"].to_numpy() == approx(whole["low", "high"].to_numpy())
    men = result.subgroups.filter(subgroup="male", strategy="ai")
    male = result.base.ledger.profiles["male"].reshape(20, 100)
    ai, none = (result.base.by_patient(name)["net_benefit"] for name in ("ai", "none"))
    sums, counts = ((ai - none).reshape(20, 100) * male).sum(axis=1), male.sum(axis=1)
    residuals = sums - counts * sums.sum() / counts.sum()  # the usual error of a ratio of means
    assert men["standard_error"][0] == approx(residuals.std(ddof=1) / counts.mean() / 20**0.5)


def test_a_released_run_has_no_subgroups_and_says_so():
    result = ns.economics(from_run=RELEASED)
    assert result.subgroups.is_empty() and "no subgroups" in " ".join(result.notes())
    assert "more visits, though any of that may be chance" in result.findings()[1]  # too small
    stored = pl.read_csv(RELEASED / "cea.csv")["cost", "effect"].to_numpy()
    assert result.cea["cost", "effect"].to_numpy() == approx(stored, rel=1e-3)
    with pytest.raises(ns.InputError, match="needs each patient's age"):
        repriced(RELEASED, utility_by_age="uk-norms").findings()


def test_at_the_threshold_price_the_ai_breaks_even(run):
    wtp, fixed = 200_000, {"ai_setup_cost": 40_000}
    row = repriced(run, wtp, **fixed).threshold_price.row(0, named=True)
    assert (row["strategy"], row["comparator"], row["ai_fee"]) == ("ai", "none", 30)
    gaps = [
        repriced(run, wtp, ai_fee=row[fee], **fixed).base.gap("ai", "none", "net_benefit")
        for fee in ("threshold_fee", "low", "high")
    ]
    assert gaps[0].value == approx(0, abs=1e-6)
    # At each end of the fee's interval, the net benefit's own interval just reaches 0.
    assert (gaps[1].low, gaps[2].high) == approx((0, 0), abs=0.1 * gaps[0].error)
    assert "even if free" in " ".join(repriced(run, 0, visit_cost=900).findings())


@pytest.mark.parametrize(("high", "verb"), [(-1.0, "would"), (16.0, "may"), (None, "may")])
def test_a_free_ai_is_said_not_to_pay_only_if_the_whole_interval_agrees(high, verb):
    row = {"threshold_fee": -10.0, "low": high and -40.0, "high": high, "comparator": "usual"}
    assert sentences._worth(row, Units()).startswith(f"{verb} not pay against usual even if free")


@pytest.mark.parametrize("later", [10, 30])
def test_the_budgets_finding_says_if_later_years_reverse_it(later):
    impact = [-20.0] * 5 + [later] * 5
    yearly = pl.DataFrame({"strategy": "ai", "impact": impact, "standard_error": 0.1})
    words = sentences.budget(yearly, "ai", ns.read_scenario(), Units())
    assert "lowers spending by 100 over 5 years" in words
    assert ("raises spending by 50 over 10 years" in words) == ("reverse" in words) == (later == 30)


def test_a_note_says_when_a_rule_was_fitted_again_for_another_interval():
    rules = {"yearly": "threshold", "twice": "threshold@routine_interval_days=183", "ai": AI}
    notes = ns.simulate(None, rules, settings=SMALL, years=3).notes()
    assert any(note.startswith("yearly and twice were each fitted") for note in notes)
    rules["twice"] = "threshold@economics.ai_fee=5"
    assert "each fitted" not in " ".join(ns.simulate(None, rules, settings=SMALL, years=3).notes())


@pytest.mark.parametrize("uncertain", ["ai_fee", "visit_cost"])
def test_the_threshold_price_moves_with_other_costs_but_not_with_the_fee(run, uncertain):
    fixed = {key: value_of(run.scenario, key) for key in run.scenario.uncertainty if is_priced(key)}
    drawn = {f"economics.{uncertain}": {"distribution": "uniform", "low": 0, "high": 200}}
    result = ns.economics(from_run=run, settings=fixed | drawn, draws=8)
    spent = run.breakdown.filter(strategy="ai").pivot("item", index="strategy", values="cost")
    expected = np.full(8, run.threshold_price["threshold_fee"][0])
    if uncertain == "visit_cost":
        rise = result.draws["economics.visit_cost"].to_numpy() / 138.06 - 1
        expected -= rise * spent["visits"][0] / (spent["ai"][0] / 30)
    fee, *ends = result.threshold_price["threshold_fee", "low", "high"].row(0)
    cohort = ns.economics(from_run=result).threshold_price
    noise = cohort.select(pl.col("low", "high") - pl.col("threshold_fee")).row(0)
    margins = np.hypot(np.quantile(expected, [0.025, 0.975]) - fee, noise)
    assert [fee, *ends] == approx(expected.mean() + np.array([0, -margins[0], margins[1]]))


def test_the_threshold_price_of_simulated_draws_is_where_their_means_are_equal():
    doubt = {"distribution": "uniform", "low": 10, "high": 90}
    strategies = {"none": "no-surveillance", "ai": {"policy": AI, "economics.ai_fee": doubt}}
    small = SMALL | {"cohort.patients": 50, "cohort.years": 2}
    drawn = ns.economics(None, strategies, settings=small, draws=4, draw_patients=50, wtp=1e7)
    fee = drawn.threshold_price["threshold_fee"][0]
    paid = drawn.draws["strategies.ai.economics.ai_fee"].to_numpy()
    extra = ((fee - paid) * drawn.uncertainty.sampled.checks[1]).mean()
    assert extra == approx(drawn.cea["net_benefit"].diff()[1])


def test_gradual_uptake_phases_in_the_fees_but_not_the_licence():
    faithful = {"clinic.routine_attendance": 1, "clinic.drop_out": 0.1, "melanoma.rate": 0}
    clinic = {"cohort.years": 4, "cohort.years_established": 2, "cohort.mean_lesions": 2}
    paying = {"policy": "dismiss-all", "economics": {"ai_fee": 10, "ai_licence_cost": 500}}
    strategies = {"now": "dismiss-all", "new": paying}
    at_once = ns.economics(None, strategies, settings=faithful | clinic, patients=5000)
    whole = at_once.budget.filter(strategy="new")["ai"].to_numpy()
    assert whole == approx(10_000 * 0.9 ** np.arange(4), rel=0.04)
    gradual = repriced(at_once, uptake="[20%,50%,100%]")
    new = gradual.budget.filter(strategy="new")
    assert new["ai"].to_numpy() == approx(whole * [0.2, 0.5, 1, 1], rel=0.02)
    assert (new["impact"] - new["ai"]).to_list() == approx([500] * 4)
    assert gradual.cea.equals(at_once.cea)
    assert "an established clinic of 1,000" in " ".join(gradual.findings())


def test_photographs_are_an_item_of_their_own(run):
    spent = repriced(run, visit_cost=100).breakdown.pivot("item", index="strategy", values="cost")
    assert spent["photographs"].to_list() == approx([0, *(spent["visits"][1:] / 2)])


def test_only_the_ai_pays_for_its_set_up(run):
    dearer = repriced(run, ai_setup_cost=9000, budget_population=900)
    assert (dearer.cea["cost"] - run.cea["cost"]).to_list() == approx([0, 10, 10])
    assert dearer.budget.filter(strategy="ai")["ai_setup"].to_list() == approx([9000] + [0] * 9)


def test_a_stored_strategys_own_price_is_not_relabelled():
    own = ns.economics(None, "naive@economics.ai_fee=9", patients=5, years=1)
    with pytest.raises(ns.InputError, match="ai_fee of naive"):
        repriced(own, base_case="england")


def test_perfect_is_set_aside():
    strategies = {"none": "no-surveillance", "ai": AI, "bound": "perfect"}
    result = ns.economics(None, strategies, settings=SMALL | {"cohort.patients": 300}, wtp=1e6)
    assert result.cea["net_benefit"].arg_max() == 2
    assert "bound" not in result.findings()[0] and "bound is set aside" in result.findings()[1]
    assert "bound" not in result.subgroups.filter("may_be_best")["strategy"]


def test_changes_for_a_thousand_patients_are_those_of_the_totals(run):
    changes = dict(run.outcomes.filter(strategy="ai")["measure", "value"].rows())
    totals = run.summary.select(pl.selectors.float().diff() * 1000).row(1, named=True)
    assert changes["melanoma_deaths"] == approx(totals["melanoma_death_risk"])
    assert changes["excisions"] == approx(totals["excisions_per_patient"])
    assert changes["visits"] == approx(totals["visits_per_patient"] + totals["recalls_per_patient"])
    found = changes["early_melanomas"] + changes["late_melanomas"]
    assert found == approx(totals["melanomas_found_per_patient"]) and changes["late_melanomas"] < 0
