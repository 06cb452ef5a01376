import numpy as np
import polars as pl
import pytest
from pytest import approx

import nevisim as ns

MEASURED = np.linspace(0.5, 4.5, 200)
SIGNS = np.resize([1, -1, -1, 1], 200)


def agreement(errors, **more):
    rows = {"predicted_mm": MEASURED + errors, "measured_mm": MEASURED, **more}
    return ns.evaluate(pl.DataFrame(rows))


def metrics(result):
    return {name: tuple(ends) for name, *ends, _ in result.metrics.iter_rows()}


def test_bland_and_altmans_data(data):
    columns = {"predicted": "wright1", "measured": "mini1"}
    found = metrics(ns.evaluate(data / "reference/bland_altman_1986_pefr.csv", columns=columns))
    assert found["bias"] == approx((-2.117647, -22.04884, 17.81354), abs=1e-5)
    assert found["sd_of_differences"][0] == approx(38.76513, abs=1e-5)
    assert found["upper_limit_of_agreement"][0] == approx(73.86201, abs=1e-5)


@pytest.mark.parametrize(
    ("errors", "outliers", "fixed", "proportional"),
    [
        (0.2 * SIGNS, False, False, False),
        (np.where(abs(np.arange(200) - 99.5) < 6, 1.1, 0.01) * SIGNS, True, False, False),
        (np.full(200, 0.2), False, True, False),
        (MEASURED - 2.5, False, False, True),
    ],
)
def test_errors_with_one_mae_are_told_apart(errors, outliers, fixed, proportional):
    result = agreement(0.1 * errors / np.abs(errors).mean())
    assert metrics(result)["mae"][0] == approx(0.1)
    words = result.findings()[0]
    assert ("outliers" in words) == outliers
    assert ("is a fixed bias" in words) == fixed
    assert ("is a proportional bias" in words) == proportional
    assert ("do not hold at every size" in words) == proportional
    assert words.startswith(("MAE is 0.100 ", "MAE is 0.1000 "))  # 0.1 may be a hair under


def test_slopes_in_closed_form(tmp_path):
    result = agreement(0.5 * MEASURED)
    found = metrics(result)
    assert (found["slope_on_measured"][0], found["proportional_bias"][0]) == approx((0.5, 0.4))
    ns.save(result, tmp_path)
    assert (tmp_path / "bland_altman.svg").exists()


def test_repeated_patients_widen_the_interval():
    errors = np.repeat(np.random.default_rng(0).normal(size=50), 4)
    apart = metrics(agreement(errors))["bias"]
    together = metrics(agreement(errors, patient_id=np.arange(200) // 4))["bias"]
    assert np.ptp(together) / np.ptp(apart) == approx(2.05, abs=0.02)


def test_a_missing_value_is_named():
    with pytest.raises(ns.InputError, match="row 3"):
        agreement(np.where(np.arange(200) == 2, np.nan, 0))


def test_measurements_in_their_own_file_are_joined_by_id():
    measured = pl.DataFrame({"lesion_id": range(200), "measured": MEASURED})
    predicted = pl.DataFrame({"lesion_id": range(200), "predicted": MEASURED + 0.25})
    result = ns.evaluate(measured, predicted.reverse().head(190))
    assert metrics(result)["rmse"][0] == approx(0.25)
    assert "Left out: 10 rows" in result.notes()[0]
    with pytest.raises(ns.InputError, match="already has a measured value"):
        ns.evaluate(pl.concat([measured, measured]), predicted)
