from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest

import nevisim as ns
from nevisim.analysis.replay import study

# Patient a: a melanoma that scores high, and a suspicious nevus. b: a melanoma that scores low.
# c: a nevus that scores high at its second visit. d: nothing of note.
ROWS = """patient_id,lesion_id,date,score,diagnosis
a,a1,2020-01-01,0.9,melanoma
a,a2,2020-01-01,0.3,nevus
b,b1,2020-01-01,0.1,melanoma
c,c1,2020-01-01,0.1,nevus
c,c1,2021-01-01,0.8,nevus
c,c1,2022-01-01,0.8,nevus
d,d1,2020-01-01,0.1,nevus
"""
SMALL = {"patients": 300, "settings": {"cohort.mean_lesions": 10, "melanoma.rate": 0.05}}
RULE = "threshold:excise=0.5,monitor=0.2"


@pytest.fixture
def four(tmp_path):
    (tmp_path / "four.csv").write_text(ROWS)
    return tmp_path / "four.csv"


def test_of_100_people_by_hand(four):
    people = ns.Exploration(four, RULE).base.of_100
    assert people["kind", "people"].rows() == [
        *[("caught", 25), ("late", 25), ("none", 50)],
        *[("excised", 25), ("watched", 25), ("none", 50)],
    ]


def test_a_patients_history_by_hand(four):
    history = ns.Exploration(four, RULE).base.history("c")
    assert history["day", "action"].rows() == [(0, "dismiss"), (366, "excise")]
    assert history["why"][1] == "Cut-offs of the score: excise from 0.5, monitor from 0.2."


def test_differences_are_each_lesions_first(four):
    one, other = (ns.Exploration(four, p).base for p in (RULE, "threshold:excise=0.9,monitor=0.2"))
    assert one.differences(other)["lesion", "day", "action", "other"].rows() == [
        ("c1", 366, "excise", "monitor")
    ]
    assert one.differences(one).is_empty()


@pytest.mark.parametrize("source", ["built-in", None])
def test_differences_and_reasons_agree_with_each_patients_history(source):
    options = {"folds": 2} if source else SMALL
    exploration = ns.Exploration(source, "expected-reward", **options)
    sides = {"action": exploration.base, "other": exploration.under(exploration.answered(60, 20))}
    found = sides["action"].differences(sides["other"])
    assert found["truth"][0] == "melanoma"
    for row in found[[0, -1]].to_dicts():
        for column, consequences in sides.items():
            history = consequences.history(row["patient"], everything=True).drop_nulls("action")
            then = history.filter(lesion=row["lesion"], day=row["day"])
            assert then["action", "truth"].rows() == [(row[column], row["truth"])]
            assert (
                history["why"].str.extract(r"Expected reward: (\w+)") == history["action"]
            ).all()


def test_of_100_generated_people_agrees_with_their_melanomas():
    consequences = ns.Exploration(None, RULE, **SMALL).base
    rows = consequences.result.melanomas.filter(pl.col("outcome") != "averted")
    late = rows.filter(pl.col("outcome") != "caught")["patient"].n_unique()
    expected = [rows["patient"].n_unique() - late, late]
    assert (consequences.of_100["share"][:2] * SMALL["patients"]).to_list() == pytest.approx(
        expected
    )
    assert consequences.of_100.group_by("topic").agg(pl.sum("people"))["people"].to_list() == [
        100,
        100,
    ]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"benign.excise": None}, "benign, excise must be a number"),
        ({"benign.excise": 1e300}, "ordinary size"),
        ({"melanoma.per_recall": 1}, "Time is a cost"),
        ({"bcc.excise": 1}, "no cell"),
    ],
)
def test_bad_cells(four, cells, message):
    with pytest.raises(ns.InputError, match=message):
        ns.Exploration(four, RULE).under(cells)


@pytest.mark.parametrize(("policy", "refitted"), [("expected-reward", False), ("threshold", True)])
def test_the_explorer_and_a_sweep_agree_and_refit_only_where_needed(policy, refitted, monkeypatch):
    random = np.random.default_rng(0)
    score = random.beta(1, 4, 600)
    cohort = pl.DataFrame({"score": score, "target": (random.random(600) < score).astype(int)})
    swept = ns.sweep(cohort, policy, vary={"benign.excise": [-4, -0.5]}, folds=2).summary
    exploration = ns.Exploration(cohort, policy, folds=2)
    monkeypatch.setattr(study, "training_set", fitting := Mock(wraps=study.training_set))
    for row in swept.to_dicts():
        totals = exploration.under({"benign.excise": row["value"]}).totals
        assert totals == pytest.approx({name: row[name] for name in totals})
    assert swept["benign_excised"].n_unique() == 2
    assert fitting.called == refitted


def test_too_many_generated_patients_are_refused():
    with pytest.raises(ns.InputError, match="follows at most"):
        ns.Exploration(patients=1_000_000)


def test_a_tables_consequences_repeat_to_their_own_numbers():
    consequences = ns.Exploration("built-in", weighting="balanced", folds=2).under(
        {"benign.excise": -9}
    )
    assert ns.replay(**consequences.result.run.arguments).summary.equals(
        consequences.result.summary
    )
