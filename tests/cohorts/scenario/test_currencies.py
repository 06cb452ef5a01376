import json
import shutil
import tomllib
from pathlib import Path

import pytest
from pytest import approx

import nevisim as ns
from nevisim.cohorts.scenario.currencies import PRICES, converted_prices
from nevisim.cohorts.scenario.scenario_files import DEFAULT, described, scenario_argument, to_toml

RELEASED = Path(__file__).parents[2] / "released" / "0.1.0"
POUNDS = {"currency": "GBP", "conversion_rate": 0.4}
ENGLAND = {"economics.base_case": "england"}


def printed(**economics):
    """The scenario that 0.1.0 printed, with some lines edited."""
    content = tomllib.loads((RELEASED / "scenario.toml").read_text("utf-8"))
    return {"economics": content["economics"] | economics}


@pytest.mark.parametrize("change", [{"currency": "GBP"}, {"price_year": 2020}])
def test_defaults_are_never_relabelled(change):
    fixed = change | {"advanced_cost": DEFAULT.economics.advanced_cost}
    for content in {"economics": change}, printed(**change), {"economics": fixed}:
        with pytest.raises(ns.InputError, match=r"advanced_cost\. Set economics\.conversion_rate"):
            ns.read_scenario(content)


@pytest.mark.parametrize("content", [lambda **given: {"economics": given}, printed])
def test_a_rate_converts_the_defaults_and_their_spread_but_not_ones_own(content):
    scenario = ns.read_scenario(content(**POUNDS, ai_fee=30))
    assert scenario.economics.advanced_cost == approx(0.4 * 143_582.51)
    assert scenario.uncertainty["economics.advanced_cost"].sd == approx(0.4 * 28_700)
    assert scenario.economics.ai_fee == 30 and "ai_fee" not in converted_prices(scenario)
    sources = {key: source for key, _, _, source in described(scenario)}
    assert sources["economics.advanced_cost"].startswith("converted from A$143,582.51 at 0.4")
    for saved in tomllib.loads(to_toml(scenario)), scenario_argument(scenario):
        assert ns.read_scenario(saved) == scenario  # and so is not converted twice
    dearer = ns.read_scenario(scenario, {"economics.conversion_rate": 0.8}).economics
    assert (dearer.recall_cost, dearer.ai_fee) == (64, 30)


def test_the_threshold_is_converted_only_with_the_currency():
    assert ns.read_scenario({"economics": POUNDS}).economics.willingness_to_pay == 20_000
    later = ns.read_scenario({"economics": {"price_year": 2026, "conversion_rate": 1.05}}).economics
    assert (later.recall_cost, later.willingness_to_pay) == (84, 50_000)


def test_a_released_scenario_with_all_its_own_prices_opens():
    own = {name: 100 for name in PRICES if name in printed()["economics"]}
    for content in printed(currency="GBP", **own), {"economics": {"currency": "GBP", **own}}:
        prices = ns.read_scenario(content).economics
        assert {name: getattr(prices, name) for name in own} == own
        assert (prices.photography_cost, prices.willingness_to_pay) == (0, 50_000)


def test_another_spelling_of_the_dollar_changes_nothing():
    assert ns.read_scenario({"economics.currency": "AUD"}).economics.recall_cost == 80


def test_england():
    prices = ns.read_scenario(ENGLAND | {"economics.effect_discount_rate": "1.5%"}).economics
    assert (prices.currency, prices.willingness_to_pay, prices.recall_cost) == ("£", 25_000, 40)
    assert (prices.cost_discount_rate, prices.effect_discount_rate) == (0.035, 0.015)
    assert prices.utility_by_age == "uk-norms"
    assert ns.read_scenario(printed(), ENGLAND).economics == ns.read_scenario(ENGLAND).economics


@pytest.mark.parametrize(
    ("first", "then", "message"),
    [
        ({"economics.ai_fee": 10}, ENGLAND, r"set in 2024 A\$.*economics\.ai_fee"),
        ({"strategies": {"a": {"policy": "naive", "economics.ai_fee": 9}}}, ENGLAND, "ai_fee of a"),
        (ENGLAND, {"economics.price_year": 2026}, "Set economics.conversion_rate"),
        (ENGLAND, {"economics.conversion_rate": "unset"}, "Set economics.conversion_rate"),
        (ENGLAND, {"economics": POUNDS | {"currency": "EUR"}}, "willingness_to_pay"),
        ({}, {"economics.conversion_rate": 0.5}, "needs another economics.currency"),
        ({}, printed(base_case="england"), "Leave out economics.currency"),
        ({}, {"economics.base_case": "wales"}, "england"),
    ],
)
def test_no_amount_outlasts_its_currency(first, then, message):
    with pytest.raises(ns.InputError, match=message):
        ns.read_scenario(first, then)


def test_a_converted_price_keeps_the_source_of_its_spread():
    drawn = ns.economics(from_run=RELEASED / "economics", settings={"economics": POUNDS}, draws=2)
    sources = dict(drawn.uncertainty.view().frame["Setting", "Source of the spread"].rows())
    assert "Gordon" in sources["economics.visit_cost"]


def test_a_stored_run_that_relabelled_its_prices_opens_and_can_be_converted(tmp_path):
    folder = shutil.copytree(RELEASED / "economics", tmp_path / "run")
    dollars = ns.economics(from_run=folder)
    index = json.loads((folder / "ledger.json").read_bytes())
    index["scenario"]["economics"]["currency"] = "GBP"
    (folder / "ledger.json").write_text(json.dumps(index))
    stored = ns.economics(from_run=folder)
    assert stored.cea.equals(dollars.cea)
    assert "from 2024 A$ to 2024 GBP at a rate of 1," in " ".join(stored.brief_notes())
    halved = ns.economics(from_run=folder, settings={"economics.conversion_rate": 0.5})
    assert halved.cea["cost"].to_numpy() == approx(dollars.cea["cost"].to_numpy() / 2)
