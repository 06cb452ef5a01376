"""The value of further studies, against published values, closed forms and direct sums."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st
from polars.testing import assert_frame_equal
from pytest import approx
from scipy import stats

import nevisim as ns
from nevisim.app.runs.repeating import repeat

SHARES = (np.arange(4000) + 0.5) / 4000  # even quantiles leave no sampling error to allow for


def table(benefit, **parameters):
    """Draws in which the net benefit of B over A is as given, at a willingness to pay of 1."""
    return pl.DataFrame({"effect_B": benefit, **parameters}).with_columns(
        cost_A=0, cost_B=0, effect_A=0
    )


def valued(benefit, parameters, study, sizes, **options):
    draws = table(benefit, **parameters)
    return ns.economics(from_draws=draws, wtp=1, evsi=study, sample_size=sizes, **options)


def test_agrees_with_voi_and_with_the_sum_over_results(data):
    result = ns.economics(
        from_draws=data / "reference" / "voi_chemo_psa.csv",
        wtp=20_000,
        evsi=["p_side_effects_t1,p_side_effects_t2:binomial", "p_side_effects_t2:binomial"],
        sample_size=[100, 1000],
    )
    both, _, hundred, thousand = result.evsi["evsi"]
    assert [both, both, hundred, thousand] == approx([242.1, 242.6, 222.4, 257.0], rel=0.03)


def test_a_normal_mean_has_its_closed_form():
    sizes, x = np.array([1, 10, 100, 10**6]), stats.norm.ppf(SHARES, 0.5, 2)
    spread = 4 / np.sqrt(4 + 36 / sizes)  # the SD of the posterior mean
    truth = spread * stats.norm.pdf(0.5 / spread) - 0.5 * stats.norm.sf(0.5 / spread)
    found = valued(x, {"x": x}, "x:normal=6", sizes).evsi["evsi"].to_numpy()
    assert found == approx(truth, rel=0.005)


@pytest.mark.parametrize("size", [3, 40, 5000])
def test_a_proportion_and_a_rate_have_their_conjugate_values(size):
    counts, p = np.arange(10 * size + 50), stats.beta.ppf(SHARES, 3, 7)
    truth = stats.betabinom.pmf(counts, size, 3, 7) @ ((3 + counts) / (10 + size) - 0.33).clip(0)
    assert valued(p - 0.33, {"p": p}, "p:binomial", size).evsi["evsi"][0] == approx(truth, rel=0.01)
    rate, chances = stats.gamma.ppf(SHARES, 4, scale=0.1), stats.nbinom(4, 10 / (10 + size))
    truth = chances.pmf(counts) @ ((4 + counts) / (10 + size) - 0.42).clip(0)
    found = valued(rate - 0.42, {"r": rate}, "r:poisson", size).evsi["evsi"][0]
    assert found == approx(truth, rel=0.01)


def test_two_arms_have_their_conjugate_value():
    a, b = (each.ravel() for each in np.meshgrid(*[stats.beta.ppf(SHARES[25::50], 2, 2)] * 2))
    counts = np.arange(21)
    chances, means = stats.betabinom.pmf(counts, 20, 2, 2), (2 + counts) / 24
    truth = chances @ (means[:, None] - means - 0.05).clip(0) @ chances
    row = valued(a - b - 0.05, {"a,1": a, "b": b}, "a,1, b:binomial", 20).evsi.row(0, named=True)
    assert (row["evsi"], row["participants"]) == approx((truth, 40), rel=0.01)


@settings(max_examples=12)
@given(st.integers(0, 1000), st.sampled_from(["p:binomial", "p:poisson", "p,q:normal=0.5"]))
def test_evsi_rises_with_size_towards_the_evppi(seed, study):
    random = np.random.default_rng(seed)
    p, q = random.beta(*random.uniform(0.5, 8, 2), size=(2, 200))
    benefit = np.sin(6 * p) - q + random.normal(0, 0.3, 200)
    result = valued(benefit - benefit.mean(), {"p": p, "q": q}, study, [1, 10, 100, 1000, 10**8])
    found, most = result.evsi["evsi"].to_numpy(), result.evsi["ceiling"][0]
    assert most in result.evppi["evppi"]
    assert (np.diff(found) >= -1e-9).all() and found[0] < 0.9 * most
    assert found[-1] == approx(most, rel=0.01)


def test_the_standard_error_of_evsi_is_its_spread():
    estimates = []
    for seed in range(60):
        x, rest = np.random.default_rng(seed).normal(size=(2, 500))
        result = valued(x + rest + 0.3, {"x": x}, "x:normal=3", 10)
        estimates.append(result.evsi["evsi", "standard_error"].row(0))
    found, errors = np.transpose(estimates)
    assert found.std() == approx(errors.mean(), rel=0.25)


def test_the_population_and_the_net_benefit_by_hand():
    """A coin is worth 1 or -1. One toss shows which it is, and so gains a half."""
    p = np.tile([0.0, 1.0], 5000)
    costs = {"study_cost": [100, 2000], "participant_cost": 10}
    people = {"population": 1000, "decision_years": 2, "population_discount": 0.25}
    result = valued(2 * p - 1, {"p": p}, ["p:binomial", "p:normal=0.01"], [1, 5], **costs, **people)
    assert result.evsi["enbs"].to_list() == approx([790, 750, -1110, -1150])
    assert result.population_evpi["population"].to_list() == approx([900, 900])
    *_, whole, cheap, dear, choice = result.findings()
    assert "p:binomial with 1 in each arm" in choice and "chance" not in choice
    assert "900" in whole and "790" in cheap and "is expected to pay for itself" in cheap
    assert "not expected to pay for itself, nor at any size" in dear and "More draws" not in dear


def test_a_parameter_that_does_not_matter_is_not_recommended():
    benefit, idle = np.random.default_rng(0).random((2, 500))
    parameters = {"idle": idle, "fixed": 0 * idle}
    result = valued(benefit - 0.5, parameters, ["idle:binomial", "fixed:binomial"], 100)
    assert not any("expected to improve" in each for each in result.findings())
    assert "would not change the decision" in result.findings()[-1]


def test_long_names_fit_the_figure(check_figures, long_names):
    parameters = dict.fromkeys(long_names[:2], SHARES[::20])
    studies = [f"{name}:binomial" for name in parameters]
    result = valued(SHARES[::20] - 0.4, parameters, studies, [5, 50], population=9, study_cost=5)
    result.figures = result._further.figures
    check_figures(result)


def test_the_command_saves_and_repeats(cli, tmp_path):
    table(SHARES - 0.4, p=SHARES).write_csv(source := tmp_path / "draws.csv")
    options = "--evsi p:binomial --sample-size 50 --sample-size 5 --wtp 100 --wtp 7"
    options += " --population 900 --study-cost 5000"
    status, printed, _ = cli(
        "economics", "--from-draws", source, *options.split(), "--out", tmp_path
    )
    saved = pl.read_csv(tmp_path / "evsi.csv")
    assert status == 0 and "EVSI" in printed and (tmp_path / "evsi.svg").exists()
    assert saved.columns[:5] == ["study", "sample_size", "wtp", "evsi", "standard_error"]
    assert saved["sample_size", "wtp"].rows() == [(5, 100), (50, 100), (5, 7), (50, 7)]
    again = repeat(tmp_path).evsi
    assert_frame_equal(again, saved[again.columns])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"evsi": "p"}, "PARAMETER:DESIGN"),
        ({"evsi": "pp:binomial"}, "no uncertain parameter 'pp'"),
        ({"evsi": "p:binomal"}, "Did you mean 'binomial'"),
        ({"evsi": "x:binomial"}, "x is drawn from"),
        ({"evsi": "x:poisson"}, "a rate, from 0 up"),
        ({"evsi": "x:normal"}, "standard deviation"),
        ({"evsi": "x:normal=nan"}, "above 0"),
        ({"evsi": "p,p:binomial"}, "one arm or two"),
        ({"evsi": ["p:binomial"] * 2}, "once"),
        ({"evsi": "p:binomial", "sample_size": 0}, "--sample-size must be a whole number"),
        ({"evsi": "p:binomial", "sample_size": 2.5}, "--sample-size must be a whole number"),
        ({"evsi": "p:binomial", "study_cost": 5}, "needs --population"),
        ({"evsi": "p:binomial", "study_cost": [5, 6], "population": 9}, "once for each"),
        ({"sample_size": 5}, "needs --evsi or --trial"),
        ({"population": float("nan")}, "--population must be"),
        ({"trial": "visits"}, "--trial would have no effect"),
    ],
)
def test_bad_studies_are_refused(options, message):
    with pytest.raises(ns.InputError, match=message):
        ns.economics(from_draws=table([1.0, -1], p=[0.1, 0.2], x=[-1.0, 3]), **options)
