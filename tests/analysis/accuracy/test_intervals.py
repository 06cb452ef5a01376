"""Intervals hold with few cases, or are withheld. benchmarks/coverage_accuracy.py has more."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import nevisim as ns
from nevisim.analysis.accuracy.operating_point import point_rates
from nevisim.analysis.statistics.clusters import Clusters
from nevisim.analysis.statistics.proportions import differences, proportion, share

SAMPLES = Path(__file__).parent / "samples"


def covered(intervals, truth):
    return np.mean([low <= truth <= high for _, low, high in intervals])


def test_one_melanoma_gives_no_interval_for_what_rests_on_it(tmp_path):
    result = ns.evaluate(SAMPLES / "one_melanoma.csv", cut_off=0.5)
    found = {name: ends for name, *ends, _ in result.metrics.iter_rows()}
    assert found["roc_area_at_cut_off"] == found["mean_recall"] == [0.9, None, None]
    assert found["sensitivity_at_cut_off"] == approx([1, 0.025, 1])
    for name in "melanoma_auc", "calibration_slope", "calibration_intercept", "brier_score":
        assert found[name][1:] == [None, None]
    assert "too few melanomas" in " ".join(result.notes())
    ns.save(result, tmp_path)


def test_a_difference_with_no_interval_claims_nothing():
    rows = pl.read_csv(SAMPLES / "one_melanoma.csv").with_columns(other=1 - pl.col("score"))
    result = ns.evaluate(rows, models=["score", "other"], cut_off=0.5)
    assert result.findings()[-1].endswith("-0.940, from too few rows for an interval.")
    withheld = result.differences.filter(metric="roc_area_at_cut_off")
    assert withheld.select("low", "high", "p_value").row(0) == (None, None, None)


@pytest.mark.parametrize("size", [1, 3, 5, 10, 30, 100])
def test_the_exact_coverage_of_a_proportion(size):
    hits, truths = np.arange(size + 1), np.linspace(0.005, 0.995, 199)[:, None]
    _, low, high = np.array([proportion(count / size, size) for count in hits]).T
    coverage = (stats.binom.pmf(hits, size, truths) * (low <= truths) * (truths <= high)).sum(1)
    assert coverage.min() > 0.92
    assert coverage.mean() > 0.95


@pytest.mark.parametrize(("hits", "size", "method"), [(2, 9, "exact"), (30, 40, "wilson")])
def test_proportions_match_scipy(hits, size, method):
    expected = stats.binomtest(hits, size).proportion_ci(method=method)
    assert proportion(hits / size, size)[1:] == approx(tuple(expected))


@pytest.mark.parametrize("melanomas", [3, 5, 10])
def test_coverage_with_few_melanomas(melanomas):
    random, truth = np.random.default_rng(0), np.arange(100 + melanomas) < melanomas
    areas, aucs, gaps = [], [], []
    for _ in range(200):
        score = 2 * truth + random.normal(size=len(truth))
        rates = {str(cut): point_rates(truth, score >= cut, Clusters()) for cut in (0.8, 1.2)}
        areas.append(rates["0.8"]["roc_area"].interval)
        gaps.append(differences(rates)["1.2", "0.8"]["sensitivity"].interval)
        aucs.append(ns.roc_auc(truth, score))
    chance = stats.norm.cdf
    assert covered(areas, (chance(1.2) + chance(0.8)) / 2) > 0.93
    assert covered(gaps, chance(0.8) - chance(1.2)) > 0.93
    assert covered(aucs, chance(2 / 2**0.5)) > 0.93


def test_a_large_paired_difference_is_mcnemars():
    first = np.repeat([True, True, False, False], [5000, 300, 500, 4200])
    second = np.repeat([True, False, True, False], [5000, 300, 500, 4200])
    everyone = np.ones(10_000, bool)
    rates = {n: {"hit": share(x, everyone, Clusters())} for n, x in (("a", first), ("b", second))}
    margin = 1.96 * (800 - 200**2 / 10_000) ** 0.5 / 10_000
    found = differences(rates)["b", "a"]["hit"].interval
    assert found == approx((0.02, 0.02 - margin, 0.02 + margin), abs=2e-5)


def test_few_cases_against_a_known_expectation_give_the_exact_poisson_interval():
    rows = pl.DataFrame({"score": np.full(100_000, 1e-4), "target": [1] * 4 + [0] * 99_996})
    found = ns.evaluate(rows).metrics.filter(metric="observed_to_expected").row(0)[1:4]
    assert found == approx((0.4, 0.10899, 1.02416), abs=1e-4)  # 4 events: 1.0899 to 10.2416


def test_few_pairs_claim_no_bias(tmp_path):
    result = ns.evaluate(pl.DataFrame({"measured": [1, 2, 3], "predicted": [1.4, 2.1, 3.9]}))
    assert result.metrics["low"].is_null().all()
    assert "too few pairs to judge any bias" in result.findings()[0]
    ns.save(result, tmp_path)
