import numpy as np
import pytest
from pytest import approx
from scipy.stats import norm

from nevisim.analysis.statistics.noise import without_noise


@pytest.mark.parametrize("bend", [0, 1])
def test_the_spread_that_is_left_is_the_parameters(bend):
    x, idle, level, noise = np.random.default_rng(0).normal(size=(4, 20_000))
    truth = x + bend * (x**2 - 1)
    outcomes = np.array([100 * level, 100 * level + truth + 2 * noise])
    covariance = np.array([[1e4, 1e4], [1e4, 1e4 + 4]])
    cleaned = without_noise(outcomes, covariance, np.array([x, idle]))
    gap = cleaned[1] - cleaned[0]
    assert cleaned.mean(axis=1) == approx(outcomes.mean(axis=1))
    assert gap.std() == approx(truth.std(), rel=0.05)
    if not bend:  # left in, the noise would make this EVPI 2.2 times as large
        assert gap.clip(0).mean() - max(gap.mean(), 0) == approx(norm.pdf(0), rel=0.08)


@pytest.mark.parametrize("count", [1, 2, 5, 200])
def test_noiseless_draws_are_unchanged_and_ties_stay_ties(count):
    x, y = np.random.default_rng(1).normal(size=(2, count))
    outcomes = np.array([x + y, x + y, 0 * x, x**2])
    assert without_noise(outcomes, np.zeros((4, 4)), x[None]) == approx(outcomes)
    cleaned = without_noise(outcomes, np.full((4, 4), 0.1), x[None])
    assert np.array_equal(cleaned[0], cleaned[1])


@pytest.mark.parametrize("count", [150, 250, 1000])
def test_many_idle_parameters_do_not_turn_noise_into_doubt(count):
    """Of 65 parameters, one matters as much as the noise does."""
    random, spreads = np.random.default_rng(0), []
    for _ in range(20):
        parameters = random.normal(size=(65, count))
        outcomes = parameters[:1] + random.normal(size=count)
        spreads.append(without_noise(outcomes, np.ones((1, 1)), parameters).std(ddof=1))
    assert np.mean(spreads) == approx(1, abs=0.07)
