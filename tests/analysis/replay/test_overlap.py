"""One check of shared patients, for --fit-on and for saved networks."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import nevisim as ns
from nevisim.analysis.exploration.api import Exploration

RELEASED_DQN = Path(__file__).parents[2] / "released/0.1.0/dqn.safetensors"
ALL_IDS = "patient_id", "lesion_id", "image_id"


def rows(prefix, ids=ALL_IDS, seed=0, count=300):
    random = np.random.default_rng(seed)
    score = random.beta(1, 3, count)
    named = {
        "patient_id": [f"{prefix}P{row // 3}" for row in range(count)],
        "lesion_id": [f"{prefix}L{row}" for row in range(count)],
        "image_id": [f"{prefix}I{row}" for row in range(count)],
    }
    target = (random.random(count) < score).astype(int)
    return pl.DataFrame({name: named[name] for name in ids} | {"score": score, "target": target})


def by_replay(test, training):
    return ns.replay(test, "threshold", fit_on=training).notes()


def by_evaluate(test, training):
    return ns.evaluate(test, fit_on=training).notes()


def by_network(test, training):
    fitted = ns.replay(rows("other", seed=9), "dqn:updates=1", fit_on=training).fitted
    return ns.replay(test, [fitted["dqn:updates=1"][0]]).notes()


@pytest.fixture(params=[by_replay, by_evaluate, by_network])
def notes(request):
    return lambda test, training: " ".join(request.param(test, training))


@pytest.mark.parametrize("name", ALL_IDS)
def test_one_shared_id_of_any_kind_is_refused(notes, name):
    test, training = rows("b", seed=1), rows("a", [name] if name == "image_id" else ALL_IDS)
    test[0, name] = training[7, name]
    with pytest.raises(ns.InputError, match=f"1 of this cohort's ids.*'{training[7, name]}'"):
        notes(test, training)


def test_images_are_recognised_after_their_scores_are_averaged(notes):
    test = rows("a").with_columns(lesion_id=pl.col("patient_id") + pl.col("target").cast(str))
    with pytest.raises(ns.InputError, match="300 of this cohort's ids, such as image 'aI0'"):
        notes(test, rows("a", ["image_id"], seed=1))


def test_an_id_is_recognised_under_another_heading(notes):
    training = rows("a", ["image_id"], seed=1).rename({"image_id": "lesion_id"})
    with pytest.raises(ns.InputError, match="'aI0'"):
        notes(rows("a", ["image_id"]), training)


@pytest.mark.parametrize("part", [slice(None), slice(100), slice(200, None)])
def test_the_same_rows_are_recognised_without_ids(notes, part):
    with pytest.raises(ns.InputError, match="these very lesions"):
        notes(rows("a").head(270), rows("a", [])[part].reverse())


@pytest.mark.parametrize("part", [slice(None), slice(100)])
def test_the_same_rows_are_recognised_under_respelt_ids(notes, part):
    with pytest.raises(ns.InputError, match="these very lesions"):
        notes(rows("A"), rows("a")[part])


def test_a_folds_network_may_be_reported_on_the_patients_held_out_from_it():
    cohort = rows("a").with_columns(fold=pl.int_range(300) // 150)
    folded = ns.replay(cohort, "dqn:updates=1", columns={"fold": "fold"})
    network = folded.fitted["dqn:updates=1"][0]
    assert "none of this cohort's" in " ".join(ns.replay(cohort.filter(fold=0), [network]).notes())


@pytest.mark.parametrize("digits", [1, 2, 3, 4, 16])
@pytest.mark.parametrize("count", [40, 3000])
def test_rounded_scores_of_other_rows_are_not_taken_for_the_same(digits, count):
    test, training = rows("", [], 0, count), rows("", [], 1, 1000)
    rounded = pl.col("score").round(digits)
    found = by_evaluate(test.with_columns(rounded), training.with_columns(rounded))
    assert "shared lesions cannot be ruled out" in " ".join(found)


@pytest.mark.parametrize(
    ("ours", "theirs", "doubt"),
    [
        (ALL_IDS, ALL_IDS, None),
        (ALL_IDS, ["image_id"], "shared patients cannot be ruled out"),
        (["lesion_id"], ["image_id"], "no kind of id in common"),
        (ALL_IDS, [], "no kind of id in common"),
    ],
)
def test_the_note_claims_only_what_was_checked(notes, ours, theirs, doubt):
    said = notes(rows("b", ours, seed=1), rows("a", theirs))
    assert doubt in said if doubt else "ruled out" not in said
    assert ("none of this cohort's" in said) == bool({*ours} & {*theirs})
    assert "held-out" not in said


def test_numbers_of_different_kinds_or_patients_do_not_clash(notes):
    numbered = pl.int_range(300)
    images, lesions = rows("", []), rows("", [], seed=1)
    said = notes(images.with_columns(image_id=numbered), lesions.with_columns(lesion_id=numbered))
    assert "no kind of id in common" in said
    restarting = (
        rows(x, ["patient_id"], seed).with_columns(lesion_id=numbered % 3)
        for seed, x in enumerate("ab")
    )
    assert "none of this cohort's patient ids" in notes(*restarting)


def test_isic_scores_cannot_be_fitted_on_themselves(data):
    names = "ISIC_2020_Training_GroundTruth_v2.csv", "oof_768_ef5_01.csv"
    truth, scores = (data / "isic2020" / name for name in names)
    with pytest.raises(ns.InputError, match="such as image 'ISIC_"):
        ns.replay([truth, scores], "threshold", fit_on=scores)


def test_a_network_saved_by_0_1_0_is_refused_on_its_own_patients_only():
    own = ns.built_in_cohort()
    for run in (
        lambda: ns.replay(own, [RELEASED_DQN]),
        lambda: ns.sweep(own, [RELEASED_DQN], vary={"melanoma.dismiss": [-20, -5]}),
        lambda: Exploration(own, str(RELEASED_DQN)).base,
    ):
        with pytest.raises(ns.InputError, match=r"was fitted on [\d,]+ of this cohort's ids"):
            run()
    others = own.rows.with_columns(pl.col("patient_id", "lesion_id") + "x")
    said = ns.replay(replace(own, rows=others), [RELEASED_DQN]).notes()
    assert "does not record which kinds of id" in " ".join(said)
