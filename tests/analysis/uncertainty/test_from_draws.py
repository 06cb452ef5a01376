import json

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.stats import norm

import nevisim as ns


def of_benefit(benefit, parameters=None, **options):
    """Analyse net benefits as they are: no costs, and an effect worth 1."""
    columns = dict(parameters or {})
    for name, values in benefit.items():
        columns |= {f"cost_{name}": np.zeros(len(values)), f"effect_{name}": values}
    return ns.economics(from_draws=pl.DataFrame(columns), wtp=1, **options)


def values(result):
    return dict(result.evppi.filter(wtp=result.wtp[0])["parameters", "evppi"].rows())


def test_the_optimal_strategy_need_not_be_the_likeliest():
    result = of_benefit({"A": [0, 0, 0, 100], "B": [10, 10, 10, 10]})
    rows = result.acceptability.filter(wtp=1)["probability_best", "optimal", "evpi"].rows()
    assert rows == [(0.25, True, 7.5), (0.75, False, 7.5)]
    assert "B is best more often, in 75.0%" in result.findings()[1]


@pytest.mark.parametrize("order", ["ABC", "CBA", "BCA"])
def test_identical_strategies_share_their_draws(order):
    benefit = {"A": [5, 5, 5, 0], "B": [5, 5, 5, 0], "C": [1, 1, 1, 1]}
    result = of_benefit({name: benefit[name] for name in order})
    rows = result.acceptability.filter(wtp=1).sort("strategy")["probability_best", "optimal"].rows()
    assert rows == [(0.375, True), (0.375, True), (0.25, False)]
    assert "A and B tie" in result.findings()[0]


def test_rounding_does_not_break_a_tie():
    draws = pl.DataFrame({"cost_A": 0, "effect_A": 0, "cost_B": 0.3, "effect_B": 0.1})
    rows = ns.economics(from_draws=draws, wtp=3).acceptability.filter(wtp=3)
    assert rows["probability_best", "optimal"].rows() == [(0.5, True), (0.5, True)]


def test_equal_icers_can_have_opposite_net_benefit():
    draws = {"cost_A": 0, "cost_B": 1000, "cost_C": -1000}
    draws |= {"effect_A": 0, "effect_B": 0.1, "effect_C": -0.1}
    cea = ns.economics(from_draws=pl.DataFrame(draws), wtp=50_000).cea
    assert cea["icer"].to_list() == approx([10_000, 10_000, None])
    assert cea["net_benefit"].to_list() == approx([0, 4000, -4000])


@pytest.mark.parametrize("repeats", [1, 250])
def test_evppi_of_two_coins(repeats):
    x, y = np.tile([[1, 1, -1, -1], [1, -1, 1, -1]], repeats)
    result = of_benefit({"A": 0 * x, "B": 2 * x + 2 * y - 1}, {"x": x, "y": y}, evppi=[["x", "y"]])
    assert values(result) == approx({"x": 0.5, "y": 0.5, "x + y": 0.75})


def test_evppi_matches_closed_forms():
    x, y, z, idle = np.random.default_rng(1).normal(size=(4, 20_000))
    parameters = {"x": x, "y": y, "z": z, "idle": idle, "fixed": 0 * x}
    found = values(of_benefit({"A": 0 * x, "B": 2 * x + (y**2 - 1) + z}, parameters))
    assert found["x"] == approx(2 * norm.pdf(0), abs=0.03)
    assert found["y"] == approx(2 * norm.pdf(1), abs=0.03)  # a straight line would find nothing
    assert found["idle"] < 0.02 and found["fixed"] == 0
    product = of_benefit({"A": 0 * x, "B": x * y}, {"x": x, "y": y}, evppi=[["x", "y"]])
    assert values(product)["x + y"] == approx(1 / np.pi, abs=0.02)


def test_the_standard_error_of_evppi_is_its_spread():
    estimates = []
    for seed in range(60):
        x, rest = np.random.default_rng(seed).normal(size=(2, 500))
        result = of_benefit({"A": 0 * x, "B": x + rest + 0.3}, {"x": x})
        estimates.append(result.evppi["evppi", "standard_error"].row(0))
    found, errors = np.transpose(estimates)
    assert found.std() == approx(errors.mean(), rel=0.25)


def test_agrees_with_bcea(data):
    result = ns.economics(from_draws=data / "reference" / "bcea_vaccine_psa.csv", wtp=25_000)
    row = result.acceptability.filter(wtp=25_000, strategy="Vaccination").row(0, named=True)
    assert result.cea["icer"][1] == approx(20_098, abs=0.5)
    assert result.increments.filter(measure="net_benefit")["value"][0] == approx(1.2284, abs=5e-5)
    assert (row["probability_best"], row["evpi"]) == approx((0.529, 2.4145), abs=5e-5)


def test_agrees_with_voi(data):
    pair = ["p_side_effects_t2", "logor_side_effects"]
    source, wtp = data / "reference" / "voi_chemo_psa.csv", [20_000, 10_000, 30_000]
    result = ns.economics(from_draws=source, wtp=wtp, evppi=[pair])
    evpi = [result.acceptability.filter(wtp=value)["evpi"][0] for value in wtp]
    assert evpi == approx([368.605096, 8.764867, 206.468705], abs=1e-6)
    assert values(result)[pair[0]] == approx(262.1, rel=0.015)
    assert values(result)[" + ".join(pair)] == approx(333.5, rel=0.015)


def test_the_command_writes_tables_that_its_record_repeats(cli, tmp_path):
    source, out = tmp_path / "draws.csv", tmp_path / "out"
    source.write_text(
        "site,cost_Usual care,cost_$x$,effect_Usual care,effect_$x$,p\n"
        "a,0,10,0,1,0.1\nb,0,30,0,1,0.2\nc,0,20,0,1,0.3\n"
    )
    status, printed, _ = cli("economics", "--from-draws", source, "--wtp", 25, "--out", out)
    assert (
        status == 0 and "ICER against Usual care is 20" in printed and "not used: site" in printed
    )
    cea = pl.read_csv(out / "cea.csv")
    assert cea.columns[:5] == ["strategy", "cost", "effect", "status", "icer"]
    curves = pl.read_csv(out / "acceptability.csv")
    assert curves.columns[:5] == ["wtp", "strategy", "probability_best", "optimal", "evpi"]
    again = ns.economics(**json.loads((out / "run.json").read_text())["arguments"])
    assert again.acceptability["evpi"].to_list() == approx(curves["evpi"].to_list())


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("cost_A,effect_A,cost_B\n1,1,1\n", [], "'cost_B' but no 'effect_B'"),
        ("cost_A,effect_A,effect_B\n1,1,1\n", [], "'effect_B' but no 'cost_B'"),
        ("cost,effect\n1,1\n", [], "needs the columns cost_NAME"),
        ("cost_A,effect_A\n1,1\nnan,1\n", [], "row 3"),
        ("cost_A,effect_A,p\n1,1,1\n1,1,oops\n", [], "row 3"),
        ("cost_A,effect_A\n", [], "draws.csv"),
        ("cost_A,effect_A\n1,1\n", ["--wtp", "-5"], "from 0 up"),
        ("cost_A,effect_A,risk\n1,1,1\n", ["--evppi", "risks"], "Did you mean 'risk'"),
    ],
)
def test_bad_draws_are_refused(cli, tmp_path, text, options, message):
    (tmp_path / "draws.csv").write_text(text)
    status, _, error = cli("economics", "--from-draws", tmp_path / "draws.csv", *options)
    assert status == 2 and message in error
