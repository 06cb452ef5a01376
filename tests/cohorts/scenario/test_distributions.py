import tomllib

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from nevisim import InputError, read_scenario
from nevisim.cohorts.scenario.distributions import read_distribution
from nevisim.cohorts.scenario.prices import inflated
from nevisim.cohorts.scenario.scenario_files import to_toml

FORMS = [
    ("beta", {"alpha": 2, "beta": 6}, stats.beta(2, 6)),
    ("beta", {"mean": 0.5, "sd": 0.05**0.5}, stats.beta(2, 2)),
    ("gamma", {"shape": 4, "scale": 25}, stats.gamma(4, scale=25)),
    ("gamma", {"shape": 4, "rate": 0.04}, stats.gamma(4, scale=25)),
    ("gamma", {"mean": 100, "sd": 50}, stats.gamma(4, scale=25)),
    ("lognormal", {"meanlog": 1, "sdlog": 0.5}, stats.lognorm(0.5, scale=np.e)),
    ("normal", {"mean": 100, "low": 80.40036, "high": 119.59964}, stats.norm(100, 10)),
    ("triangular", {"low": 1, "mode": 2, "high": 5}, stats.triang(0.25, 1, 4)),
    ("uniform", {"low": 0, "high": 5}, stats.uniform(0, 5)),
]


@pytest.mark.parametrize(("family", "given", "known"), FORMS)
def test_each_form_is_the_distribution_that_it_names(family, given, known):
    shares = np.array([0.001, 0.3, 0.5, 0.975])
    distribution = read_distribution({"distribution": family, **given})
    assert distribution.quantile(shares) == approx(known.ppf(shares))

    scenario = read_scenario(settings={"economics.visit_cost": {"distribution": family, **given}})
    assert scenario.economics.visit_cost == approx(known.mean())
    assert read_scenario(tomllib.loads(to_toml(scenario))) == scenario


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("visit_cost", "-1", "greater than or equal to 0"),
        ("advanced_utility", "1.2", "less than or equal to 1"),
        ("visit_cost", "{distribution='normal', mean=100, sd=60}", "reaches below 0"),
        ("visit_cost", "{distribution='uniform', low=-1, high=5000}", "reaches below 0"),
        ("advanced_utility", "{distribution='gamma', mean=0.9, sd=0.1}", "reaches above 1"),
        ("advanced_utility", "{distribution='beta', mean=0.9, sd=0.4}", "sd below 0.3"),
        ("visit_cost", "{distribution='beta', mean=90, sd=4}", "mean below 1"),
        ("visit_cost", "{distribution='gamma', mean=0, sd=4}", "mean above 0"),
        ("visit_cost", "{distribution='gamma', mean=9, sd=0}", "sd must be above 0"),
        ("visit_cost", "{distribution='gamma', mean=9, sd=nan}", "sd must be a number"),
        ("visit_cost", "{distribution='gamma', mean=9}", "takes mean, sd"),
        ("visit_cost", "{distribution='gama', mean=9, sd=1}", "Did you mean 'gamma'"),
        ("visit_cost", "{mean=9, sd=1}", "is written as"),
        ("visit_cost", "{distribution='uniform', low=5, high=1}", "low must be below high"),
        ("visit_cost", "{distribution='uniform', low=1, high=5, mean=2}", "its mean is 3"),
        ("visit_cost", "{distribution='lognormal', meanlog=900, sdlog=90}", "of the logarithm"),
        ("currency", "{distribution='uniform', low=1, high=5}", "only a setting that is a number"),
    ],
)
def test_impossible_settings_are_refused(key, value, message):
    with pytest.raises(InputError, match=f"economics.{key}.*{message}"):
        read_scenario(settings={f"economics.{key}": value})


def test_a_plain_value_removes_the_default_uncertainty():
    assert "economics.ai_fee" in read_scenario().uncertainty
    assert "economics.ai_fee" not in read_scenario(settings={"economics.ai_fee": 5}).uncertainty


def test_prices_are_brought_to_one_year():
    assert inflated(100, 2024) == 100
    assert inflated(100, 2022) == approx(100 * 1.05597 * 1.03162, abs=0.005)
