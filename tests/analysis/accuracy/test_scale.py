"""Results do not hang on how near to 0 or 1 the scores reach."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.special import expit

import nevisim as ns


def values(rows, **options):
    return dict(ns.evaluate(rows, **options).metrics.select("metric", "value").iter_rows())


@pytest.mark.parametrize("zero", [0, 1e-17])
def test_risks_of_exactly_0_and_1_are_no_outliers(zero):
    rows = pl.read_csv(Path(__file__).parent / "samples/forest.csv")
    rows = rows.with_columns(pl.col("score").clip(zero))
    clipped = rows.with_columns(pl.col("score").clip(0.01, 0.99))
    assert values(rows, cut_off=0.41) == approx(values(clipped, cut_off=0.41), abs=0.01)
    assert "by -5.6 and +3.5 points" in ns.evaluate(rows, cut_off=0.41).findings()[1]


@pytest.mark.parametrize("centre", [-5, 0, 2])
def test_stretching_the_logits_moves_calibration_alone(centre):
    random = np.random.default_rng(0)
    logits = random.normal(centre, 1.5, 3000)
    target = (random.random(3000) < expit(logits)).astype(int)
    plain, stretched = (
        values(pl.DataFrame({"score": expit(times * logits), "target": target})) for times in (1, 6)
    )
    assert stretched.pop("calibration_slope") == approx(plain["calibration_slope"] / 6, rel=0.01)
    assert stretched.pop("calibration_intercept") is not None
    for name in stretched.keys() - {"cut_off", "brier_score", "observed_to_expected"}:
        assert stretched[name] == approx(plain[name], abs=0.002), name
