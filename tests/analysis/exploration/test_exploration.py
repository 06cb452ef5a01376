from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st

import nevisim as ns
from nevisim.analysis.exploration import TableEditor, changes
from nevisim.analysis.replay import study
from nevisim.policies.rewards import TableRange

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
        *[("caught", 25), ("watched", 0), ("late", 25), ("none", 50)],
        *[("excised", 25), ("watched", 25), ("none", 50)],
    ]


def test_where_monitoring_takes_over_the_people_and_the_words_show_it(four):
    wary, plain = (ns.Exploration(four, p).base for p in (RULE.replace("0.2", "0.05"), RULE))
    assert wary.of_100["people"][:4].to_list() == [25, 25, 0, 50]
    assert [change.words for change in changes(wary, plain)] == [
        "250 more melanomas left in place, but monitored",
        "250 fewer melanomas missed",
        "250 more harmless moles monitored",
    ]
    assert all(change.chance is not False for change in changes(wary, plain))
    assert changes(plain, plain) == []


def test_a_difference_that_rounds_to_nothing_is_still_told():
    cohort = pl.DataFrame({"score": [0.9, 0.6, *[0.1] * 2998], "target": [1, *[0] * 2999]})
    keen, plain = (ns.Exploration(cohort, f"threshold:excise={at}").base for at in (0.5, 0.7))
    assert [change.words for change in changes(keen, plain)] == [
        "under 1 more harmless mole cut out"
    ]


def test_what_decided_by_hand(four):
    decided = ns.Exploration(four, RULE).base.decided
    assert decided["action", "times", "melanomas"].rows() == [("monitor", 1, 0), ("excise", 2, 1)]


def test_bands_of_risk_are_given_only_where_they_decide():
    natural, balanced = (
        ns.Exploration("built-in", weighting=weighting, folds=2).base
        for weighting in ("natural", "balanced")
    )
    # Monitoring beats dismissing from 0.1 / 4.1, and excising beats it from 0.9 / 6.9.
    assert "monitor from 2.4%, excise from 13.0%" in natural.advice
    assert "%" not in balanced.advice


EDITOR = TableEditor(ns.read_rewards(), timed=True, generated=True, table_range=TableRange())


@given(st.floats(1, 200), st.floats(1, 50), st.floats(-1, -0.5))
def test_answers_are_read_back_and_each_sets_only_its_own_cells(excisions, recalls, excise):
    edited = EDITOR.base_cells | {"benign.excise": excise, "per_visit": -0.25}
    first = EDITOR.answered(edited, excisions=excisions)
    second = EDITOR.answered(first, recalls=recalls)
    expected = {"excisions": excisions, "recalls": recalls}
    assert EDITOR.answers(second) == pytest.approx(expected, rel=1e-4)
    assert {key for key in first if first[key] != edited[key]} <= {
        f"melanoma.{column}" for column in ("dismiss", "monitor", "per_month_undetected")
    }
    recall_prices = {"benign.monitor", "benign.per_recall", "melanoma.per_recall"}
    assert {key for key in first if first[key] != second[key]} <= recall_prices


def test_ranges_by_hand():
    limits = TableRange((1, 0, 0, 0, 0.02, 0, -1), (200, 1, 0.2, 1, 1, 1, 1))
    editor = TableEditor(ns.read_rewards(), timed=True, generated=False, table_range=limits)
    cells = editor.base_cells
    assert editor.answer_range(cells, "excisions") == (1, 200)
    assert editor.answer_range(cells, "recalls") == (1, 50)
    assert editor.cell_range(cells, "melanoma.dismiss") == (-200, -6)  # no milder than monitoring


def test_a_scenarios_preferences_are_set_aside():
    own = {"preferences.excisions_per_melanoma": 5, "preferences.excisions_spread": 0.5}
    plain, personal = (
        ns.Exploration(None, "expected-reward", patients=300, settings=SMALL["settings"] | more)
        for more in ({}, own)
    )
    assert (plain.preferences_set_aside, personal.preferences_set_aside) == (False, True)
    wary = personal.under(personal.answered(80, None))
    assert wary.totals == plain.under(plain.answered(80, None)).totals
    assert wary.totals["melanomas_missed"] < personal.base.totals["melanomas_missed"]
    assert personal.scenario_file() == plain.scenario_file()


class Yearly(ns.Policy):
    """Excises every lesion that it sees after the first visit."""

    visit_months = (6, 12)
    months = 12

    def act(self, seen):
        return (2 * (seen.day > 0)).astype(np.int8)

    def next_visit(self, seen, actions):
        return np.full(len(seen), self.months)


class HalfYearly(Yearly):
    months = 6


def test_personal_schedules_are_counted_and_part_where_only_one_side_has_a_visit():
    often, yearly = (
        ns.Exploration(None, policy(), patients=30, years=0.9).base
        for policy in (HalfYearly, Yearly)
    )
    assert (often.asked, yearly.asked) == ({6: 1}, {12: 1})
    parted = often.differences(yearly)
    assert parted["day", "action", "other"].unique().rows() == [(183, "excise", "no visit")]
    assert len(parted) == often.decided["times"].sum()


def test_the_price_of_a_visit_is_kept():
    table = ns.read_rewards().to_frame().with_columns(per_visit=-0.5)
    exploration = ns.Exploration(None, RULE, rewards=table, patients=30)
    assert exploration.under(exploration.answered(20, 5)).rewards.per_visit == -0.5
    free = exploration.under({"per_visit": 0}).totals
    routine = free["visits"] - free["recall_visits"]
    assert free["reward"] - exploration.base.totals["reward"] == pytest.approx(
        routine / 2, rel=0.05
    )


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
