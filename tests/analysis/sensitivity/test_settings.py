import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nevisim as ns

PAIR = ["no-surveillance", "threshold:excise=0.2"]
SMALL = {"patients": 400, "settings": {"cohort.mean_lesions": 10, "melanoma.rate": 0.05}}


def economics(changes=None, policies=PAIR):
    return ns.economics(None, policies, patients=400, settings=SMALL["settings"] | (changes or {}))


def gain(result):
    return result.increments.filter(measure="net_benefit").row(0, named=True)


def test_reward_tables_on_generated_patients_give_what_simulate_gives():
    policies = ["expected-reward", "naive", "perfect"]
    result = ns.sweep(None, policies, tables=["default", "paper-monitoring"], **SMALL)
    for name in ("default", "paper-monitoring"):
        expected = ns.simulate(None, policies, rewards=name, **SMALL).summary
        assert_frame_equal(result.summary.filter(table=name)[expected.columns], expected)
    assert result.simulated and result.findings() and result.views()


@pytest.fixture
def network():
    from nevisim.policies.rl.learner import SHIPPED

    return str(SHIPPED)


def test_rl_answers_each_table_as_simulate_does_and_resumes(network, tmp_path):
    tables = {"few": ns.rewards_from_answers(2), "many": ns.rewards_from_answers(100)}
    first, again = (ns.sweep(None, network, tables=tables, store=tmp_path, **SMALL) for _ in "12")
    for name, table in tables.items():
        expected = ns.simulate(None, network, rewards=table, **SMALL).summary
        assert_frame_equal(again.summary.filter(table=name)[expected.columns], expected)
    assert first.summary["benign_monitored", "benign_excised", "recall_showings"].n_unique() == 2
    assert "Parts reused" in again.notes()[-1]


def test_rl_is_asked_only_about_tables_that_it_was_trained_for(network):
    # Monitoring a melanoma may not cost more than missing it, which is 10.
    small = SMALL | {"patients": 20}
    drawn = ns.sweep(None, network, vary="melanoma.monitor", method="random", samples=10, **small)
    assert len(drawn.summary) == 10
    assert drawn.summary["melanoma.monitor"].min() >= -10
    assert -10 <= ns.sweep(None, network, vary="melanoma.monitor", **small).summary["value"][0] < -9
    with pytest.raises(ns.InputError, match="outside the range"):
        ns.sweep(None, network, vary="melanoma.monitor=-12:-3", **small)


def test_a_tornado_gives_what_economics_gives_at_each_end():
    vary = {"economics.visit_cost": [0, 2000], "clinic.routine_interval_days": "182.6:730"}
    result = ns.sweep(None, PAIR, vary=vary, **SMALL)
    assert result.tornado.filter(setting="clinic.routine_interval_days")["low"].item() == 183
    for row in result.tornado.to_dicts():
        for end in ("low", "high"):
            expected = gain(economics({row["setting"]: row[end]}))
            assert row[f"at_{end}"] == pytest.approx(expected["value"])
            assert row[f"at_{end}_se"] == pytest.approx(expected["standard_error"])


def test_a_tornado_tells_apart_increments_with_the_same_icer():
    # (cost, effect) and (-cost, -effect) share an ICER, but not a net benefit.
    one, other = (
        ns.sweep(None, p, vary="economics.visit_cost=50,150", **SMALL) for p in (PAIR, PAIR[::-1])
    )
    assert one.tornado["at_low"].item() == pytest.approx(-other.tornado["at_low"].item())
    assert one.tornado["at_high"].item() < one.tornado["at_low"].item()


def test_two_way_points_are_each_their_own_scenario():
    vary = {"economics.excision_cost": [100, 900], "melanoma.rate": [0.01, 0.1]}
    summary = ns.sweep(None, PAIR, vary=vary, method="two-way", **SMALL).summary
    assert len(summary) == 8
    for row in summary.filter(strategy=PAIR[1]).to_dicts():
        expected = gain(economics({key: row[key] for key in vary}))["value"]
        assert row["incremental_net_benefit"] == pytest.approx(expected)
        assert row["best"] == (expected > 0)


def test_the_break_even_willingness_to_pay_is_the_icer():
    dear = {"economics.visit_cost": 5000}
    icer = economics(dear).cea["icer"].drop_nulls().item()
    vary = {"economics.willingness_to_pay": [0, 10 * icer]}
    options = SMALL | {"settings": SMALL["settings"] | dear}
    result = ns.sweep(None, PAIR, vary=vary, method="break-even", **options)
    switch = result.switches.filter(question="best strategy").row(0, named=True)
    assert switch["value"] == pytest.approx(icer, rel=1e-5)
    assert [switch["before"], switch["after"]] == PAIR
    doubt = result.switches.filter(after="too close to call")["value"].item()
    edge = gain(economics(dear | {"economics.willingness_to_pay": doubt}))
    assert doubt < icer
    assert "Within Monte Carlo error, that could be anywhere from" in result.findings()[0]
    assert edge["high"] == pytest.approx(0, abs=1)


def test_no_break_even_in_the_range_is_said():
    result = ns.sweep(None, PAIR, vary="economics.visit_cost=1e6:2e6", method="break-even", **SMALL)
    assert result.switches.is_empty()
    assert "No setting changes the best strategy" in result.findings()[0]


def test_sobol_indices_of_prices_that_add_up():
    # Net benefit is linear in each price, so a uniform price's index goes as its swing squared.
    keys = ["economics.visit_cost", "economics.excision_cost", "economics.recall_cost"]
    vary = dict(zip(keys, ["0:200", "0:2000", "0:500"], strict=True))
    swings = ns.sweep(None, PAIR, vary=vary, **SMALL).tornado
    result = ns.sweep(None, PAIR, vary=vary, method="sobol", samples=128, **SMALL)
    both = result.sobol.join(swings, "setting")
    shares = (both["swing"] ** 2 / (both["swing"] ** 2).sum()).to_numpy()
    np.testing.assert_allclose(both["first_order", "total"].to_numpy().T, [shares] * 2, atol=0.06)
    assert ((both["total"] - shares).abs() <= both["total_margin"]).all()
    assert both.filter(setting=keys[2])["total"].item() == 0  # this policy recalls nobody


def test_a_strategys_own_setting_is_varied_by_its_own_key():
    policies = {"a": PAIR[1], "b": {"policy": PAIR[1], "routine_interval_days": 183}}
    own, shared = "strategies.b.clinic.routine_interval_days", "clinic.routine_interval_days"
    result = ns.sweep(None, policies, vary={own: [183, 365], shared: [183, 365]}, **SMALL)
    ends = {row["setting"]: row for row in result.tornado.to_dicts()}
    assert ends[own]["at_high"] == ends[shared]["at_low"] == 0
    assert ends[own]["at_low"] == ends[shared]["at_high"] != 0


def test_uncertain_settings_span_their_95_per_cent_intervals():
    uniform = {"economics.visit_cost": {"distribution": "uniform", "low": 0, "high": 1000}}
    options = {"patients": 50, "settings": SMALL["settings"] | uniform}
    tornado = ns.sweep(None, PAIR, vary="uncertain", **options).tornado
    assert set(tornado["setting"]) == set(ns.read_scenario(None, options["settings"]).uncertainty)
    assert tornado.filter(setting="economics.visit_cost")["low", "high"].row(0) == (25, 975)


def test_workers_and_resuming_give_the_same_table(tmp_path):
    def run(**more):
        return ns.sweep(None, PAIR, vary="melanoma.rate=0.01:0.1:4", **SMALL, **more)

    def interrupt(stage, done):
        if stage == "Settings" and done >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(store=tmp_path, progress=interrupt)
    resumed = run(store=tmp_path, workers=2)
    assert resumed.notes()[-1] == "Parts reused from an earlier run: 2."
    assert_frame_equal(resumed.summary, run().summary, check_exact=True)


@pytest.mark.parametrize(
    ("method", "figure"),
    [("one-way", "tornado"), ("two-way", "best"), ("break-even", "tornado"), ("sobol", "sobol")],
)
def test_the_command_saves_a_run_that_repeats(cli, tmp_path, method, figure):
    options = [
        "--vary",
        "economics.visit_cost",
        "--vary",
        "economics.ai_fee=0:90:2",
        "--wtp",
        30_000,
    ]
    options += ["--policy", PAIR[0], "--policy", PAIR[1], "--patients", 100, "--method", method]
    status, out, _ = cli(
        "sweep", *options, *["--samples", 8] * (method == "sobol"), "--out", tmp_path
    )
    assert (status, "(simulated)" in out, "30,000" in out) == (0, True, True)
    assert (tmp_path / f"{figure}.svg").exists()
    saved = pl.read_csv(tmp_path / "sweep.csv")
    assert_frame_equal(ns.repeat(tmp_path).summary, saved, check_dtypes=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": "economics.visit_cost=-5:100"}, "impossible scenario. economics.visit_cost"),
        ({"vary": "economics.surgery_utility=0.5:1.2"}, "impossible scenario"),
        ({"vary": "survival.iia=0.1:0.9"}, "later stage"),
        ({"vary": "economics.visit_cots"}, "Did you mean 'economics.visit_cost'"),
        ({"vary": "economics.currency"}, "not a number"),
        ({"vary": "clinic.visits_per_day"}, "needs a range"),
        ({"vary": "economics.visit_cost=75%:125%"}, "not a share"),
        ({"vary": "melanoma.rate", "method": "sobol"}, "two or more settings"),
        ({"method": "sobol", "samples": 100}, "power of 2"),
        ({"method": "sobol", "samples": 65_536}, "at most 100,000"),
        ({"vary": "melanoma.rate", "method": "random"}, "economics --draws"),
        ({"vary": "melanoma.rate", "policies": ["naive"]}, "at least twice"),
    ],
)
def test_bad_input_stops_before_any_work(options, message):
    with pytest.raises(ns.InputError, match=message):
        ns.sweep(**options, progress=lambda stage, done: pytest.fail(stage))


def test_one_strategy_can_vary_a_setting_that_it_shared():
    vary = {"strategies.b.clinic.routine_interval_days": [183, 365]}
    result = ns.sweep(policies={"a": "naive", "b": "naive"}, vary=vary, patients=200)
    gains = result.summary.filter(strategy="b")["incremental_net_benefit"]
    assert gains[0] != 0 == gains[1]
