"""Doubt about the classifier, the doctor and the patients' attendance."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import nevisim as ns
from nevisim.analysis.study.parameters import draw_parameters, drawn, uncertain
from nevisim.cohorts.files import options_in_force
from nevisim.cohorts.model import World
from nevisim.cohorts.model.score_fitting import auc_error
from nevisim.cohorts.scenario import DEFAULT, scenario_argument, to_toml, value_of, with_own
from nevisim.simulator.generated.groups import map_on_threads

INTERVENTION = {
    "scores.auc": None,
    "scores.noise_share": 0.38,
    "doctor.lasting_share": 0.75,
    "doctor.follow_more": 1,
    "doctor.follow_less": 0.665,
    "clinic.routine_attendance": 0.9,
    "clinic.recall_attendance_odds": 1,
    "clinic.drop_out": 0.03,
}


def scores_file(folder, melanomas, separation):
    truth = np.arange(10 * melanomas) < melanomas
    latent = np.random.default_rng(0).normal(separation * truth)
    rows = {"patient_id": np.arange(len(truth)), "score": 1 / (1 + np.exp(2 - latent))}
    rows = pl.DataFrame(rows | {"diagnosis": np.where(truth, "melanoma", "nevus")})
    rows.with_columns(lesion_id="patient_id").write_csv(path := folder / f"{melanomas}.csv")
    return path, truth, latent


def test_the_intervention_is_drawn_and_its_base_case_is_saved_unmoved(tmp_path):
    values, _ = draw_parameters(DEFAULT, {}, uncertain(DEFAULT, {}), 30, 0)
    assert all(values[key].std() > 0 for key in INTERVENTION)
    (tmp_path / "saved.toml").write_text(to_toml(DEFAULT))
    for source in (None, scenario_argument(DEFAULT), tmp_path / "saved.toml"):
        scenario = World.of(ns.read_scenario(source)).scenario
        assert {key: value_of(scenario, key) for key in INTERVENTION} == INTERVENTION
        assert scenario.uncertainty == DEFAULT.uncertainty


def test_the_doubt_about_a_files_auc_is_delongs_and_follows_the_file(tmp_path):
    scenario = DEFAULT
    for melanomas, separation in ((60, 1), (240, 1.4)):
        path, truth, latent = scores_file(tmp_path, melanomas, separation)
        saved = scenario_argument(scenario)
        scenario = World.of(ns.read_scenario(saved, {"scores.files": [path]})).scenario
        doubt, delong = scenario.uncertainty["scores.auc"], ns.roc_auc(truth, latent)
        assert scenario.scores.auc is None
        assert doubt.mean == approx(delong.value, abs=0.003)
        assert doubt.sd == approx((delong.high - delong.low) / 3.92, rel=0.1)


def test_copies_of_a_patients_lesions_do_not_narrow_the_doubt():
    scores = np.random.default_rng(0).normal([[0], [1]], size=(2, 200))
    kinds = [pl.DataFrame({"patient_id": np.arange(200), "score": each}) for each in scores]
    copied = [pl.concat([kind] * 4) for kind in kinds]
    assert auc_error(*copied) == approx(auc_error(*kinds), rel=0.01)


@pytest.mark.parametrize("separation", [-1, 0.3, 12])
def test_useless_and_perfect_scores_can_still_be_drawn(tmp_path, separation):
    settings = {
        "scores.files": [scores_file(tmp_path, 20, separation)[0]],
        "scores.columns": "score=score",
    }
    scenario = World.of(ns.read_scenario(settings=settings)).scenario
    values, redrawn = draw_parameters(scenario, {}, uncertain(scenario, {}), 20, 0)
    assert ("scores.auc" in values) == (separation > 0) and redrawn < 3


def test_a_strategys_own_classifier_keeps_its_own_accuracy(tmp_path):
    own = {"weak": {"scores.files": [str(scores_file(tmp_path, 60, 1)[0])]}}
    assert uncertain(DEFAULT, own)["strategies.weak.scores.auc"].distribution.mean < 0.85
    for given in (None, 0.7):
        values = {"scores.auc": 0.94} | ({"strategies.weak.scores.auc": given} if given else {})
        scenario, settings = drawn(DEFAULT, own, values)
        assert with_own(scenario, settings["weak"]).scores.auc == given


def test_a_strategys_own_scores_are_read_under_the_options_of_the_call(tmp_path):
    path = scores_file(tmp_path, 60, 2)[0]
    (renamed := tmp_path / "renamed.csv").write_text(path.read_text().replace("nevus", "type A"))
    summaries = []
    for file in path, renamed:
        own = {"own": {"policy": "threshold:excise=0.3", "scores.files": [file]}}
        with ns.file_options(diagnoses={"type A": "nv"}):
            summaries.append(ns.simulate(policies=own, patients=10_000, years=1).summary)
    assert summaries[0].equals(summaries[1])


def test_the_pools_threads_have_the_callers_file_options():
    with ns.file_options(encoding="cp1252"):
        seen = map_on_threads(lambda _: options_in_force(), [1, 2], [])
    assert seen == [{"encoding": "cp1252"}] * 2


def test_the_built_in_doubt_is_that_of_its_source(data):
    names = "ISIC_2020_Training_GroundTruth_v2.csv", "oof_768_ef5_01.csv"
    scenario = ns.read_scenario({"scores.files": [data / "isic2020" / name for name in names]})
    assert World.of(scenario).auc_doubt() == DEFAULT.uncertainty["scores.auc"]


def test_the_odds_of_attending_a_recall_multiply_the_published_ones():
    def summary(settings):
        return ns.simulate(None, "usual-care", patients=40, years=2, settings=settings).summary

    quartered = summary({"clinic.recall_attendance_odds": 0.25})
    assert quartered.equals(summary({"clinic.recall_attendance": 0.21 / (0.21 + 0.16)}))
    assert not quartered.equals(summary({}))
