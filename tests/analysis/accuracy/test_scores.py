import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st
from pytest import approx
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import nevisim as ns
from nevisim.analysis.statistics.roc import Roc
from nevisim.analysis.statistics.roc_bootstrap import _draws


def metric(result, name, **where):
    return result.metrics.filter(metric=name, **where).select("value", "low", "high").row(0)


def scored(rows=400, seed=0, prefix=""):
    random = np.random.default_rng(seed)
    risk = expit(random.normal(-1, 1.5, rows))
    target = (random.random(rows) < risk).astype(int)
    ids = [f"{prefix}{row}" for row in range(rows)]
    return pl.DataFrame({"lesion_id": ids, "score": risk, "target": target})


def test_proc_reference_values(data):
    options = {"columns": {"truth": "outcome"}, "positive": "Poor"}
    file = data / "reference/proc_asah.csv"
    result = ns.evaluate(file, models=["s100b", "wfns", "ndka"], **options)
    assert metric(result, "auc", model="ndka") == approx((0.611958, 0.501245, 0.722671), abs=1e-6)
    test = result.differences.filter(model="wfns", versus="s100b", metric="auc")
    assert test.select("z", "p_value").row(0) == approx((2.208984, 0.027176), abs=1e-6)


def test_dcurves_reference_values(data):
    columns = {"truth": "cancer", "score": "famhistory"}
    result = ns.evaluate(data / "reference/dcurves_df_binary.csv", columns=columns)
    curve = result.curves()["decision_curve"]
    expected = pl.read_csv(
        data / "reference/dcurves_expected_famhistory.csv", infer_schema_length=None
    )
    for ours, theirs in ("net_benefit", "famhistory"), ("net_benefit_of_all", "all"):
        np.testing.assert_allclose(
            curve[ours], expected.filter(variable=theirs)["net_benefit"], atol=1e-10
        )


def test_the_papers_classifier_and_the_isic_scores(data):
    result = ns.evaluate(data / "ham10000/vectorDB.csv")
    assert round(metric(result, "accuracy")[0], 3) == 0.785
    assert round(metric(result, "melanoma_sensitivity")[0], 3) == 0.410
    isic = data / "isic2020"
    result = ns.evaluate(isic / "ISIC_2020_Training_GroundTruth_v2.csv", *sorted(isic.glob("oof*")))
    assert [round(auc.value, 3) for auc in result.auc.values()] == [0.874, 0.933]
    assert "from 2,056 patients" in " ".join(result.notes())


def test_many_ties_do_not_overflow():
    truth = np.arange(100_000) >= 50_000
    roc = Roc(truth, (np.arange(100_000) >= 75_000).astype(float))
    assert (roc.auc.value, roc.standard_error) == approx((0.75, 0.001118), abs=1e-6)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), max_size=30))
def test_auc_and_delong_match_the_pairwise_definition(rows):
    truth, score = map(np.array, zip(*rows, *[(True, 2), (False, 2)] * 2, strict=True))
    pairs = (np.sign(score[truth][:, None] - score[~truth]) + 1) / 2
    variance = sum(side.var(ddof=1) / len(side) for side in (pairs.mean(0), pairs.mean(1)))
    roc = Roc(truth, score.astype(float))
    assert (roc.auc.value, roc.standard_error**2) == approx((pairs.mean(), variance))


def test_each_resampled_auc_is_that_of_the_resampled_patients():
    rows = scored()
    truth, score = rows["target"].to_numpy() == 1, rows["score"].round(1).to_numpy()
    patient = np.arange(400) % 37
    resampled = Roc(truth, score, patient, seed=3).resampled
    for auc, drawn in zip(resampled[:5], _draws(37, 3), strict=False):
        assert auc == approx(roc_auc_score(truth, score, sample_weight=drawn[patient]))


@pytest.mark.parametrize("patients", [400, 5000])
def test_copying_each_patients_row_does_not_narrow_intervals(patients):
    rows = scored(patients).rename({"lesion_id": "patient_id"})
    once, often = (ns.evaluate(pl.concat([rows] * n), cut_off=0.3) for n in (1, 5))
    for name in "melanoma_auc", "sensitivity_at_cut_off", "calibration_slope", "brier_score":
        (_, low, high), (_, low_often, high_often) = metric(once, name), metric(often, name)
        assert high_often - low_often == approx(high - low, rel=0.12)


@pytest.mark.parametrize("kind", [list, np.array, lambda ids: np.array(ids, object), pl.Series])
def test_a_missing_patient_id_is_refused_however_it_is_held(kind):
    truth, score, ids = [0, 1] * 20, np.arange(40), [float(row // 2) for row in range(40)]
    assert ns.roc_auc(truth, score, kind(ids)) == ns.roc_auc(truth, score, np.arange(40) // 2)
    for ids_with_gap in kind([*ids[:-1], np.nan]), [*map(str, ids[:-1]), np.nan]:
        with pytest.raises(ns.InputError, match="At position 39, there is no patient"):
            ns.roc_auc(truth, score, ids_with_gap)


def test_roc_area_is_not_the_auc():
    controls = np.linspace(0.0005, 0.9995, 1000)
    cases = np.r_[np.full(5, 0.1), np.linspace(0.7, 0.99, 95)]
    rows = pl.DataFrame({"score": np.r_[cases, controls], "target": [1] * 100 + [0] * 1000})
    result = ns.evaluate(rows, cut_off=0.638)
    names = ("sensitivity", "specificity", "roc_area")
    assert [metric(result, f"{n}_at_cut_off")[0] for n in names] == approx([0.95, 0.638, 0.794])
    assert metric(result, "melanoma_auc")[0] == approx(0.808, abs=0.001)
    assert ns.roc_area(95.0, 63.8) == approx(79.4)
    assert metric(result, "sensitivity_at_cut_off")[1:] == approx((0.8882, 0.9785), abs=1e-4)


def test_calibration_matches_statsmodels():
    import statsmodels.api as sm

    rows = scored(2000).with_columns(pl.col("score") ** 2)
    truth, odds = rows["target"].to_numpy(), logit(rows["score"].to_numpy())
    result, family = ns.evaluate(rows), sm.families.Binomial()
    slope = sm.GLM(truth, sm.add_constant(odds), family).fit(cov_type="HC0")
    intercept = sm.GLM(truth, np.ones(2000), family, offset=odds).fit(cov_type="HC0")
    for name, fit in ("calibration_slope", slope), ("calibration_intercept", intercept):
        assert metric(result, name) == approx((fit.params[-1], *fit.conf_int()[-1]), abs=1e-3)
    assert "understate" in result.findings()[1]


def test_the_cut_off_comes_from_the_training_rows_alone():
    training = pl.DataFrame({"score": np.arange(1, 21) / 21, "target": [0] * 10 + [1] * 10})
    test = scored()
    result = ns.evaluate(test, fit_on=training, sensitivity=0.8)
    assert metric(result, "cut_off")[0] == 13 / 21
    expected = (test.filter(target=1)["score"] >= 13 / 21).mean()
    names = [f"sensitivity_at_{side}cut_off" for side in ("higher_", "", "lower_")]
    higher, at, lower = (metric(result, name)[0] for name in names)
    assert higher < at == expected < lower
    assert metric(ns.evaluate(test, fit_on=training, specificity=0.7), "cut_off")[0] == approx(
        1 / 3
    )
    with pytest.raises(ns.InputError, match="other patients"):
        ns.evaluate(test, fit_on=test.head(50))


def test_a_folds_cut_off_ignores_its_own_labels():
    rows = scored()
    first = ns.evaluate(rows)
    held_out = pl.Series(first.sample.fold == 0)
    flipped = rows.with_columns(target=pl.col("target") ^ held_out.cast(int))
    before, after = (next(iter(r.models.values())).cut_offs for r in (first, ns.evaluate(flipped)))
    assert before[0] == after[0]
    assert (before != after).any()


def test_models_are_paired_by_id_and_disjoint_files_are_one_model():
    rows = scored()
    result = ns.evaluate(rows, rows.reverse().head(390))
    assert result.differences["difference"].abs().max() == 0
    assert "Left out: 10 rows" in " ".join(result.notes())
    (stacked,) = ns.evaluate(rows.head(200), rows.tail(200)).auc.values()
    assert stacked == ns.roc_auc(rows["target"], rows["score"])
    with pytest.raises(ns.InputError, match="disagree on the truth"):
        ns.evaluate(rows.drop("lesion_id"), rows.drop("lesion_id").reverse())


def test_row_order_changes_nothing():
    rows = scored().with_columns(patient_id=pl.int_range(400) % 90)
    first, second = (ns.evaluate(r).metrics.select(pl.col(float)) for r in (rows, rows.reverse()))
    np.testing.assert_allclose(first, second)


def test_a_cohort_is_evaluated_like_its_file():
    rows = scored()
    assert [*ns.evaluate(ns.read_cohort(rows)).auc.values()] == [*ns.evaluate(rows).auc.values()]
    assert ns.evaluate(ns.built_in_cohort()).simulated


@pytest.mark.parametrize("scores", [[0.1, 0.2, 0.8, 0.9], [0.5] * 4, [0, 0, 0, 0], [-3, 9, 2, 40]])
@pytest.mark.parametrize("targets", [[0, 0, 1, 1], [0, 0, 0, 1]])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_tiny_and_degenerate_samples_claim_no_false_certainty(scores, targets):
    result = ns.evaluate(pl.DataFrame({"score": scores, "target": targets}))
    assert result.findings() and result.views() and result.notes() and result.files()
    assert result.metrics.filter(pl.col("low") == pl.col("high")).is_empty()


def test_the_command_writes_metrics_and_can_be_repeated(cli, tmp_path):
    scored().write_csv(file := tmp_path / "model.csv")
    assert cli("evaluate", file, "--sensitivity", 0.9, "--out", tmp_path / "out")[0] == 0
    metrics = pl.read_csv(tmp_path / "out/metrics.csv")
    assert metrics.columns[:4] == ["metric", "value", "low", "high"]
    run = json.loads((tmp_path / "out/run.json").read_text())
    assert ns.evaluate(**run["arguments"]).metrics["value"].to_list() == metrics["value"].to_list()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("score,target\n0.1,0\nNaN,1\n", [], "row 3"),
        ("score,target\n0.1,0\n0.2,0\n", [], "0 of the 2 rows"),
        ("lesion_id,target\na,0\nb,1\n", [], "no score"),
        ("score,target\n0.1,0\n0.2,1\n", ["--sensitivity", 95], "at most 1"),
        ("score,target\n0.1,0\n0.2,1\n", ["--model", "scor"], "Did you mean 'score'"),
    ],
)
def test_bad_input(cli, tmp_path, text, options, message):
    (file := tmp_path / "bad.csv").write_text(text)
    status, _, error = cli("evaluate", file, *options)
    assert status == 2
    assert message in error


def test_a_few_patients_give_no_interval():
    rows = scored()
    auc = ns.roc_auc(rows["target"], rows["score"], np.arange(400) % 3)
    assert np.isnan([auc.low, auc.high]).all()
