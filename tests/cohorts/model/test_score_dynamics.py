"""How generated scores move over time, and fitting that back from a file."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.special import ndtr, ndtri
from sklearn.metrics import roc_auc_score

import nevisim as ns
from nevisim.cohorts.model import GRID, World

STEADY_SKIN = {
    "groups": {},
    "scores.suspicious_share": 1,
    "cohort.mean_lesions": 12,
    "cohort.lesions_spread": 0,
    "cohort.new_nevi": 0,
    "cohort.fading_nevi": 0,
    "cohort.mean_age": 20,
    "clinic.routine_attendance": 1,
    "clinic.recall_attendance": 0,
    "clinic.drop_out": 0,
}
TRUTH = {
    "scores.noise_share": 0.5,
    "scores.visit_share": 0.3,
    "scores.lesion_persistence": 0.6,
    "scores.patient_persistence": 0.8,
}


def exported(patients, years, settings):
    settings = STEADY_SKIN | settings
    return ns.simulate(policies="naive", patients=patients, years=years, settings=settings).cohort()


def test_correlations_follow_from_the_settings():
    """Of the 0.43 shared at a visit, 0.15 is the visit's and 0.28 the patient's. 0.22 lasts."""
    rows = exported(4000, 5.01, TRUTH | {"melanoma.rate": 0})
    rows = rows.filter(pl.len().over("patient_id") == 72).sort("patient_id", "date", "lesion_id")
    z = ndtri((rows["score"].rank().to_numpy() - 0.5) / len(rows)).reshape(-1, 6, 12)
    shared = World.of(ns.read_scenario()).scores.patient_share
    patient, lesion = shared - 0.15, 0.5 - (shared - 0.15)
    assert (z[:, :, 0] * z[:, :, 1]).mean() == approx(shared, abs=0.03)
    assert (z[:, 0] * np.roll(z[:, 5], 1, axis=1)).mean() == approx(0.8 * patient, abs=0.025)
    assert (z[:, 0] * z[:, 5]).mean() == approx(0.8 * patient + 0.6 * lesion, abs=0.025)


@pytest.fixture(scope="module")
def longitudinal(tmp_path_factory):
    file = tmp_path_factory.mktemp("scores") / "cohort.parquet"
    exported(2500, 6.01, TRUTH).write_parquet(file)
    return file


def test_a_longitudinal_file_gives_back_its_settings(longitudinal):
    result = ns.simulate(policies="naive", patients=5, scores=longitudinal)
    scenario = result.study.scenario
    for key, truth in TRUTH.items():
        fitted = scenario.uncertainty[key]
        assert abs(fitted.mean - truth) < 3 * fitted.sd < 0.15
    assert f"scores.noise_share {scenario.scores.noise_share:.2f} (0." in " ".join(result.notes())


def test_a_setting_outranks_the_file_and_draws_use_the_rest(longitudinal):
    settings = {"scores.noise_share": 0.2, "cohort.mean_lesions": 5}
    result = ns.economics(
        policies="naive", patients=20, draws=4, scores=longitudinal, settings=settings
    )
    assert result.scenario.scores.noise_share == 0.2
    assert "but your 0.20 is used" in " ".join(result.notes())
    drawn = result.files()["draws.csv"]["scores.lesion_persistence"].to_numpy()
    assert drawn == approx(np.full(4, 0.6), abs=0.1)


@pytest.mark.parametrize(("auc", "share"), [(None, 0.08), (0.99, 0.08), (0.8, 0.3)])
def test_featureless_melanomas_leave_the_distribution_of_all_as_fitted(auc, share):
    model = World.of(
        ns.read_scenario({"scores.auc": auc, "melanoma.featureless_share": share})
    ).scores
    levels = np.quantile(model.melanoma, [0.35, 0.45, 0.5, 0.6])
    featured, featureless, whole, nevi = (
        np.interp(levels, logits, ndtr(GRID))
        for logits in (*model.melanoma_kinds, model.melanoma, model.benign)
    )
    assert (1 - share) * featured + share * featureless == approx(whole, abs=0.005)
    assert (featureless >= whole).all() and (featureless <= nevi + 0.01).all()


def test_entry_scores_foretell_a_later_melanoma_as_they_do_in_isic():
    """There, a patient's mean benign score in their first age band has an AUC of 0.67."""
    settings = {
        "cohort.mean_lesions": 16,
        "scores.suspicious_share": 1,
        "cohort.lesions_spread": 0.7,
    }
    result = ns.simulate(policies="dismiss-all", patients=20_000, years=0.01, settings=settings)
    entry = result.cohort().filter(diagnosis="nevus").group_by("patient_id")
    means = entry.agg((pl.col("score") / (1 - pl.col("score"))).log().mean()).sort("patient_id")
    later = ns.simulate(policies="no-surveillance", patients=20_000, settings=settings).melanomas
    number = means["patient_id"].str.slice(1).cast(pl.Int64).to_numpy()
    has_one = np.isin(number, later.filter(pl.col("onset_day") > 0)["patient"])
    assert roc_auc_score(has_one, means["score"]) == approx(0.67, abs=0.04)


def test_a_strategy_may_have_its_own_classifier():
    rule, settings = "threshold:excise=0.2", {"cohort.mean_lesions": 30, "melanoma.rate": 0.1}
    both = ns.simulate(policies=[rule, f"{rule}@scores.auc=0.99"], patients=800, settings=settings)
    apart = ns.simulate(policies=rule, patients=800, settings=settings | {"scores.auc": 0.99})
    usual, better = both.summary.drop("policy").rows()
    assert better == apart.summary.drop("policy").row(0) != usual
    with pytest.raises(ns.InputError, match="same for every strategy"):
        ns.simulate(policies=f"{rule}@scores.suspicious_share=1")
