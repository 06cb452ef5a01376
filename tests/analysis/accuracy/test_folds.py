"""On which rows `evaluate` chooses a cut-off."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.special import expit

import nevisim as ns

ROW = np.arange(600)
TARGET = (ROW % 7 == 0) * 1
ROWS = pl.DataFrame(
    {
        "lesion_id": [f"lesion{row}" for row in ROW],
        "site": ROW % 3,
        "target": TARGET,
        "score": expit(np.random.default_rng(0).normal(1.5 * TARGET + 0.7 * (ROW % 3))),
    }
)


def sensitivity(result):
    return result.metrics.filter(metric="sensitivity_at_cut_off")["value"].item()


def test_given_folds_are_those_that_are_left_out():
    caught = 0
    for site in range(3):
        test, rest = ROWS.filter(site=site), ROWS.filter(pl.col("site") != site)
        caught += sensitivity(ns.evaluate(test, fit_on=rest)) * test["target"].sum()
    columns = {"fold": "site"}
    for result in (
        ns.evaluate(ROWS, columns=columns),
        ns.evaluate(ns.read_cohort(ROWS, columns=columns)),
    ):
        assert sensitivity(result) == approx(caught / TARGET.sum())
        assert result.origin.endswith("the other 2 of 3 folds")
    with pytest.raises(ns.InputError, match="must be in exactly one fold"):
        ns.evaluate(ROWS.with_columns(patient_id=pl.int_range(600) // 2), columns=columns)


def test_rows_without_ids_get_the_same_folds_in_any_order():
    rows = ROWS.select("target", "score")
    found = [ns.evaluate(each).metrics["value"] for each in (rows, rows.reverse())]
    assert found[0].to_numpy() == approx(found[1].to_numpy())


def test_cohorts_are_kept_apart_by_the_ids_that_their_files_gave():
    images = ROWS.rename({"lesion_id": "image_id"})
    training = ns.read_cohort(images[:305].with_columns(lesion_id="of " + pl.col("image_id")))
    with pytest.raises(ns.InputError, match="chosen on 5 of this cohort's ids"):
        ns.evaluate(ns.read_cohort(images[300:]), fit_on=training)
    (remark, *_) = ns.evaluate(ns.read_cohort(images[305:]), fit_on=training).remarks
    assert "image ids" in remark and "shared patients cannot be ruled out" in remark
