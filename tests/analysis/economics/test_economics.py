import json
import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

import nevisim as ns
from nevisim.analysis.study.parameters import draw_parameters, uncertain
from nevisim.analysis.valuation.pricing import ITEMS
from nevisim.app.runs.repeating import repeat
from nevisim.cohorts.scenario.scenario_files import DEFAULT, value_of
from nevisim.simulator.generated.groups import Group

RULES = {"none": "no-surveillance", "ai": "threshold:excise=0.2,monitor=0.1"}
SMALL = {"cohort.patients": 400, "cohort.mean_lesions": 10, "melanoma.rate": 0.1}
CERTAIN = {key: value_of(DEFAULT, key) for key in DEFAULT.uncertainty} | SMALL
CERTAIN |= {"pathology.undercall": 0}
FEE = {"distribution": "uniform", "low": 0, "high": 2000}
RATE = {"distribution": "gamma", "mean": 0.1, "sd": 0.03}


def economics(settings=(), policies=RULES, **options):
    return ns.economics(None, policies, settings=CERTAIN | dict(settings), **options)


@pytest.fixture(scope="module")
def base():
    return economics()


@pytest.fixture(scope="module")
def stored(base, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    ns.save(base, folder)
    return folder


@pytest.fixture
def no_simulation(base, monkeypatch):
    monkeypatch.setattr(Group, "open", lambda *_, **__: pytest.fail("it simulated"))


def test_expected_outcomes_are_those_of_patients_who_really_die():
    deadly = CERTAIN | {"cohort.patients": 20_000, "cohort.mean_lesions": 2, "melanoma.rate": 0.3}
    deadly |= {f"survival.{stage}": 0.3 for stage in ("ia", "ib", "iia", "iib", "iic", "iii")}
    deadly |= {"survival.iv": 0.1, "economics.visit_cost": 1, "economics.recall_cost": 1}
    deadly |= {"economics.time_horizon_years": 10}
    priced, lived = economics(deadly), ns.simulate(None, RULES, settings=deadly).summary
    deaths = lived["melanoma_deaths_before_horizon"].to_numpy()
    assert deaths.min() > 1000
    assert 20_000 * priced.summary["melanoma_death_risk"].to_numpy() == approx(deaths, rel=0.06)
    years = 20_000 * priced.summary["life_years_undiscounted"].to_numpy()
    assert years == approx(lived["patient_years"].to_numpy(), rel=0.005)
    visits = priced.breakdown.filter(pl.col("item").is_in(["visits", "recalls"]), strategy="ai")
    assert 20_000 * visits["cost_undiscounted"].sum() == approx(lived["visits"][1], rel=0.005)


def test_the_breakdown_and_the_budget_add_up():
    result = economics({"economics.time_horizon_years": 10})
    items = result.breakdown.drop("item").group_by("strategy", maintain_order=True).sum()
    years = result.budget.group_by("strategy", maintain_order=True).sum()
    assert items["cost"].to_list() == approx(result.cea["cost"].to_list())
    plain = result.summary["cost_undiscounted"].to_numpy()
    assert years["cost"].to_numpy() == approx(1000 * plain)
    assert years["impact"].to_numpy() == approx(1000 * (plain - plain[0]))


def test_without_surveillance_only_melanomas_cost_anything(base):
    spent = dict(base.breakdown.filter(strategy="none")["item", "cost"].rows())
    assert [spent[item] > 0 for item in ITEMS] == [False] * 6 + [True] * 4
    row = base.summary.row(0, named=True)
    assert row["excisions_per_patient"] == row["melanomas_found_per_patient"]


def test_identical_strategies_differ_by_exactly_nothing():
    twins = {"a": "naive", "b": "naive"}
    result = economics({"melanoma.rate": RATE}, twins, draws=6)
    assert result.increments["value", "low", "high"].to_numpy().tolist() == [[0, 0, 0]] * 3
    assert result.cea["status"].to_list() == ["frontier"] * 2
    assert set(result.acceptability["probability_best"]) == {0.5}
    assert "tie" in result.findings()[0]


def test_a_strategy_may_have_its_own_costs_and_only_the_ai_pays_the_fee():
    change = "change:excise=0.3,monitor=0.1"
    dear = {"policy": change, "economics": {"visit_cost": 500, "ai_fee": 7}}
    strategies = {"plain": change, "dear": dear, "no AI": "dismiss-all"}
    result = economics({"economics.visit_cost": 100}, strategies)
    spent = result.breakdown.pivot("item", index="strategy", values="cost")
    assert spent["visits"][1] == approx(5 * spent["visits"][0])
    assert spent["ai"].to_list() == approx([spent["ai"][1] * 30 / 7, spent["ai"][1], 0])
    assert spent["ai"][1] > 0


def test_a_horizon_of_five_years_prices_five_yearly_visits():
    faithful = {"clinic.drop_out": 0, "clinic.routine_attendance": 1, "melanoma.rate": 0}
    young = {"cohort.mean_age": 18, "cohort.age_sd": 0, "economics.visit_cost": 1}
    result = economics(faithful | young | {"economics.time_horizon_years": 5})
    visits = result.breakdown.filter(strategy="ai", item="visits")["cost_undiscounted"][0]
    assert visits == approx(5, abs=0.03)  # a few die
    assert result.budget.filter(strategy="ai")["visits"][:5].sum() == approx(1000 * visits)


def test_the_monte_carlo_error_is_the_spread_between_seeds():
    runs = [economics(seed=seed) for seed in range(40)]
    gaps = pl.concat(run.increments.filter(measure="net_benefit") for run in runs)
    spent = pl.concat(run.budget.filter(strategy="ai", year=2) for run in runs)
    for values, errors in (gaps["value", "standard_error"], spent["impact", "standard_error"]):
        assert values.std() == approx((errors**2).mean() ** 0.5, rel=0.3)


def test_it_says_when_noise_is_too_large_to_rank(base):
    cost, effect = base.increments["value"][:2]
    fee_paid = base.breakdown.filter(strategy="ai", item="ai")["cost"][0]
    fee = base.scenario.economics.ai_fee
    wtp = 10 * abs(cost / effect) + 1e6
    level = fee * (1 + (wtp * effect - cost) / fee_paid)
    close, clear = (
        ns.economics(from_run=base, wtp=wtp, settings={"economics.ai_fee": times * level})
        for times in (1.01, 100)
    )
    assert "cannot tell it from" in close.findings()[0] and "too large to" in close.basis()[0]
    assert "is the best value" in clear.findings()[0] and "small enough to" in clear.basis()[0]
    tiny = economics({"cohort.patients": 3})
    assert "too small to say" in tiny.findings()[0] and "too few melanomas" in tiny.basis()[0]


def test_a_stored_run_is_priced_as_a_new_one_would_be(stored, tmp_path, request):
    changes = {"economics.ai_fee": 99, "economics.effect_discount_rate": 0, "survival.iii": 0.5}
    fresh = economics(changes)
    request.getfixturevalue("no_simulation")
    again = ns.economics(from_run=stored, settings=changes)
    assert_frame_equal(again.summary, fresh.summary, check_exact=True)
    assert_frame_equal(again.budget, fresh.budget, check_exact=True)
    assert_frame_equal(again.subgroups, fresh.subgroups, check_exact=True)
    prices = tmp_path / "prices.toml"
    prices.write_text("[economics]\nai_fee = 99\neffect_discount_rate = 0\n[survival]\niii = 0.5")
    assert_frame_equal(ns.economics(prices, from_run=stored).summary, fresh.summary)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"format_version": 3}, "up to 2, not 3"),
        ({"scenario": {"cohort": {"patients": 5}}}, "do not belong"),
        ({"policies": None}, "cannot be read"),
    ],
)
def test_a_damaged_stored_run_is_refused(stored, tmp_path, damage, message):
    for path in stored.glob("ledger*"):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    index = json.loads((stored / "ledger.json").read_text())
    (tmp_path / "ledger.json").write_text(json.dumps(index | damage))
    with pytest.raises(ns.InputError, match=message):
        ns.economics(from_run=tmp_path)


@pytest.mark.parametrize("change", [{"clinic.routine_interval_days": 183}, {"economics.ai_fee": 1}])
def test_a_what_if_is_the_other_scenario_run_alone(base, change):
    both, alone = economics(what_if=change), economics(change)
    assert_frame_equal(both.what_if.summary, alone.summary)
    assert both.changes["Setting"].to_list() == list(change)
    untouched = both.differences.filter(strategy="none")
    assert untouched["value", "low", "high"].to_numpy().tolist() == [[0, 0, 0]] * 3
    gaps = dict(both.differences.filter(strategy="ai")["measure", "value"].rows())
    assert gaps["cost"] == approx(alone.cea["cost"][1] - base.cea["cost"][1])
    assert gaps["incremental_net_benefit"] == approx(gaps["net_benefit"])


def test_scenarios_with_their_own_strategies_are_compared_and_repeated(tmp_path):
    first, second = ({"strategies": {name: {"policy": spec}}} for name, spec in RULES.items())
    both = ns.economics(first, versus=second, settings=SMALL)
    assert both.differences["strategy", "comparator"].unique().rows() == [("ai", "none")]
    ns.save(both, tmp_path)
    assert_frame_equal(repeat(tmp_path).differences, both.differences)


def test_draws_of_a_price_have_no_noise_and_a_known_answer(base, no_simulation):
    cost, effect = base.increments["value"][:2]
    uses = base.breakdown.filter(strategy="ai", item="ai")["cost"][0] / 30
    settings = {"economics.ai_fee": FEE}
    result = ns.economics(from_run=base, settings=settings, draws=60)
    draws = result.draws
    assert (draws["cost_ai"] - draws["cost_none"]).to_numpy() == approx(
        cost + uses * (draws["economics.ai_fee"].to_numpy() - 30)
    )
    benefit = 50_000 * effect - (draws["cost_ai"] - draws["cost_none"]).to_numpy()
    evpi = result.acceptability.filter(wtp=50_000)["evpi"][0]
    assert evpi == approx(benefit.clip(0).mean() - max(benefit.mean(), 0))
    assert result.evppi["evppi"][0] == approx(evpi)


def test_noise_is_not_taken_for_parameter_uncertainty():
    idle = {"cohort.male_share": {"distribution": "uniform", "low": 0.4999, "high": 0.5001}}
    result = economics(idle | {"cohort.patients": 100, "cohort.years": 3}, draws=150)
    lead = result.monte_carlo.row(0, named=True)
    assert lead["parameter_sd"] < 0.5 * lead["noise_sd"]
    assert lead["monte_carlo_error"] == approx(lead["noise_sd"] / 150**0.5, rel=0.15)


def test_a_strategys_own_distribution_is_drawn():
    interval = {"distribution": "uniform", "low": 60, "high": 700}
    own = {"ai": {"policy": "naive", "routine_interval_days": interval}}
    draws = economics({"economics.visit_cost": 5000}, own, draws=8).draws
    days = draws["strategies.ai.clinic.routine_interval_days"]
    assert (days == days.round()).all()
    assert np.corrcoef(1 / days, draws["cost_ai"])[0, 1] > 0.98


def test_draws_keep_the_rules_and_do_not_depend_on_their_number():
    overlapping = {"survival.ib": {"distribution": "uniform", "low": 0.9, "high": 1}}
    scenario = ns.read_scenario(settings=overlapping)
    few, _ = draw_parameters(scenario, {}, uncertain(scenario, {}), 20, 1)
    many, redrawn = draw_parameters(scenario, {}, uncertain(scenario, {}), 200, 1)
    assert redrawn > 10 and (many["survival.ia"] >= many["survival.ib"]).all()
    assert all(np.array_equal(few[key], many[key][:20]) for key in many)


def test_workers_and_a_resumed_run_give_the_same_draws(tmp_path):
    def draws(**options):
        tiny = {"melanoma.rate": RATE, "cohort.patients": 20, "cohort.years": 2}
        return economics(tiny, draws=52, **options)

    def interrupt(stage, done):
        if "draws" in stage and done > 0:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        draws(store=tmp_path, progress=interrupt)
    resumed, plain = draws(store=tmp_path), draws()
    assert "Parts reused from an earlier run: 1." in resumed.notes()
    assert_frame_equal(resumed.draws, plain.draws, check_exact=True)
    assert not any("reused" in note for note in draws(store=tmp_path, seed=1).notes())
    pytest.importorskip("distributed")
    assert_frame_equal(draws(workers=2).draws, plain.draws, check_exact=True)


def test_the_command_exports_draws_that_give_the_same_answer(cli, tmp_path):
    options = ["--patients", 60, "--set", "cohort.mean_lesions=10", "--draws", 12]
    policies = ["--policy", "no-surveillance", "--policy", RULES["ai"]]
    status, printed, _ = cli("economics", *policies, *options, "--out", tmp_path)
    assert status == 0 and "(simulated)" in printed and "Monte Carlo" in printed
    page = (tmp_path / "report.html").read_text()
    assert "CHEERS 2022" in page and "10. Discount rate" in page and "Elliott 2017" in page
    for again in (ns.economics(from_draws=tmp_path / "draws.csv"), repeat(tmp_path)):
        assert again.simulated
        for name, table in (("cea", again.cea), ("acceptability", again.acceptability)):
            saved = pl.read_csv(tmp_path / f"{name}.csv", schema_overrides=table.schema)
            assert_frame_equal(saved.drop("basis", "simulated"), table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "economics.visit_cost=-1"], "economics.visit_cost"),
        (["--what-if", "economics.baseline_utility=1.1"], "economics.baseline_utility"),
        (["--what-if", "cohort.patients=7"], "same cohort.patients"),
        (["--draws", 1], "--draws must be"),
        (["--evppi", "melanoma.rate"], "need --draws"),
        (["--draws", 5, "--evppi", "melanoma.rates"], "Did you mean 'melanoma.rate'"),
        (["--draws", 5, "--workers", 0], "--workers must be"),
        (["--policy", "naive@economics.cost_discount_rate=0"], "same for every strategy"),
        (["--policy", "naive@economics=5"], "must be a table"),
        (["--patients", 20_000_000], "at most 200,000,000"),
        (["--from-run", "nowhere"], "has no ledger.json"),
        (["--from-run", "STORED", "--years", 5], "another 'cohort.years'"),
        (["--from-run", "STORED", "--policy", "naive"], "--policy would have no effect"),
        (["--from-run", "STORED", "--seed", 3], "come from seed 0"),
        (["--from-run", "STORED", "--draws", 5], "nothing to draw"),
        (["--from-draws", "draws.csv", "--draws", 5], "--draws would have no effect"),
    ],
)
def test_bad_input_is_refused_before_any_simulation(cli, stored, no_simulation, options, message):
    status, _, error = cli("economics", *(stored if o == "STORED" else o for o in options))
    assert status == 2 and message in error


def test_the_example_runs(capsys):
    runpy.run_path(str(Path(__file__).parents[3] / "examples" / "what_if.py"))
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("Fee")]
    gains = [float(line.split()[4].replace(",", "")) for line in lines]
    assert len(gains) == 4 and gains == sorted(set(gains), reverse=True)


def test_evppi_never_exceeds_evpi():
    policies = ["no-surveillance", "naive", "threshold:excise=0.2"]
    result = ns.economics(policies=policies, patients=300, years=5, draws=20)
    evpi = result.acceptability.filter(wtp=50_000)["evpi"][0]
    assert 0 < result.evppi["evppi"].max() <= evpi
