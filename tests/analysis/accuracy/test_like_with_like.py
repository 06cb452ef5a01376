"""Readers and models are compared on the same cases and classes, and repeats are clustered."""

import numpy as np
import polars as pl
from pytest import approx

import nevisim as ns
from nevisim.policies.rules.reader_habits import habits_from

CASE = np.arange(400)


def read_by_four(cases):
    return cases.join(pl.DataFrame({"reader": list("abcd")}), how="cross")


def test_a_model_that_answers_as_each_arm_does_is_level_with_both():
    melanoma, easy = CASE % 2 == 1, CASE < 200
    called = melanoma == (np.where(easy, 9, 6) > CASE // 2 % 10)
    names = {"truth": melanoma, "diagnosis": called}
    cases = {"case": CASE, "arm": np.where(easy, "easy", "hard")}
    reads = pl.DataFrame(cases | {name: np.where(is_, "mel", "nv") for name, is_ in names.items()})
    scores = pl.DataFrame({"image_id": CASE, "score": np.where(called, 0.9, 0.1)})
    gaps = ns.evaluate(read_by_four(reads), scores, cut_off=0.5).readers.differences
    of_model = gaps.filter(pl.col("arm") != "hard", metric="melanoma_roc_area")
    assert {*of_model["versus"]} == {"easy", "hard"}
    assert of_model["difference"].to_numpy() == approx(0)


def test_a_model_is_marked_on_the_classes_that_the_readers_were_asked_for():
    truth, melanoma = np.array(["nv", "bkl", "df", "mel"])[CASE % 4], CASE % 4 == 3
    answers = {"case": CASE, "truth": truth, "diagnosis": np.where(melanoma, "mel", "benign")}
    chances = {"mel": np.where(melanoma, 0.9, 0.04), "nv": np.where(melanoma, 0.04, 0.9)}
    scores = pl.DataFrame({"image_id": CASE, **chances, "bkl": 0.03, "df": 0.03})
    gaps = ns.evaluate(read_by_four(pl.DataFrame(answers)), scores, cut_off=0.5).readers.differences
    assert "accuracy" in gaps["metric"] and gaps["difference"].to_numpy() == approx(0)


def test_readers_are_marked_on_the_classes_that_the_model_gives():
    truth = np.array(["nv", "bkl", "bcc", "mel"])[CASE % 4]
    swapped = np.array(["bkl", "nv", "bcc", "mel"])[CASE % 4]
    reads = read_by_four(pl.DataFrame({"case": CASE, "truth": truth, "diagnosis": swapped}))
    right = {"benign": CASE % 4 < 2, "bcc": truth == "bcc", "mel": truth == "mel"}
    scores = pl.DataFrame(
        {"image_id": CASE} | {k: np.where(v, 0.9, 0.05) for k, v in right.items()}
    )
    readers = ns.evaluate(reads, scores, cut_off=0.5).readers
    assert readers.metrics.filter(metric="accuracy")["value"].to_list() == [0.5]  # not the model's
    assert "marked on those alone" in readers.views()[-1].caption
    gaps = readers.differences
    assert "accuracy" in gaps["metric"] and gaps["difference"].to_numpy() == approx(0)


def test_predictions_that_are_joined_on_an_id_are_clustered_by_it():
    random, ids = np.random.default_rng(0), np.arange(20).repeat(10)
    measured = random.uniform(1, 9, 20)
    predicted = random.normal(measured)[ids]
    first, second = (
        ns.evaluate(
            pl.DataFrame({name: ids, "predicted": predicted}),
            pl.DataFrame({name: np.arange(20), "measured": measured}),
        ).metrics.select("value", "low", "high")
        for name in ("id", "lesion_id")
    )
    assert first.equals(second)


def test_advice_that_only_ever_differs_one_way_gives_that_rate(tmp_path):
    rows = []
    for case in range(100):
        truth, own = "mel" if case < 20 else "nv", "dismiss" if 12 <= case < 96 else "excise"
        advice = "excise" if case < 40 else own  # more cautious in 28 cases, and followed in 7
        rows.append(("r", case, "alone", truth, own, None))
        rows.append(("r", case, "aided", truth, own if case % 4 else advice, advice))
    names = ["reader", "case", "arm", "truth", "management", "advice"]
    pl.DataFrame(rows, names, orient="row").write_csv(file := tmp_path / "study.csv")
    habits = habits_from(file, None)
    assert habits["follow_more"] == 0.25 and "follow_less" not in habits


def test_votes_say_nothing_of_monitoring(tmp_path):
    votes = {"image": ["a", "b"], "truth": ["mel", "nv"], "mel": [60, 2], "nv": [40, 196]}
    pl.DataFrame(votes | {"bcc": [0, 2]}).write_csv(file := tmp_path / "votes.csv")
    assert habits_from(file, None) == {"sensitivity": 0.6, "false_positives": 0.01}
