from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st

import nevisim as ns
from nevisim.simulator import clinic, recorded

MONTH = 365 / 12
COLUMNS = ["patient_id", "lesion_id", "day", "visit_type", "score", "diagnosis"]
DISMISS, MONITOR, TREAT, EXCISE = 0.1, 0.3, 0.5, 0.9
RULE = "threshold:excise=0.8,monitor=0.2"
TABLE = pl.DataFrame(
    [
        ("benign", 0.0, -0.1, -1.0, -0.5, 0.0, -0.1),
        ("melanoma", -10, -6, 0, -8, -0.5, -0.1),
        ("bcc", -3, -2, 0, -1, 0, -0.1),
    ],
    ["class", "dismiss", "monitor", "excise", "treat", "per_month_undetected", "per_recall"],
    orient="row",
)
BY_HAND = [
    ("A", "caught", 0, "routine", MONITOR, "nv"),
    ("A", "caught", 91, "recall", EXCISE, "mel"),  # the diagnosis changes
    ("A", "caught", 366, "routine", DISMISS, "mel"),  # gone by now
    ("A", "dismissed", 0, "routine", DISMISS, "nv"),
    ("A", "dismissed", 91, "recall", EXCISE, "nv"),  # not recalled
    ("A", "dismissed", 366, "routine", DISMISS, "nv"),
    ("A", "watched", 0, "routine", MONITOR, "nv"),
    ("A", "watched", 91, "recall", MONITOR, "nv"),
    ("A", "watched", 366, "routine", MONITOR, "nv"),
    ("A", "censored", 0, "routine", MONITOR, "mel"),
    ("A", "missed", 0, "routine", DISMISS, "mel"),
    ("A", "missed", 366, "routine", DISMISS, "mel"),
    ("A", "needless", 0, "routine", EXCISE, "nv"),
    ("A", "needless", 366, "routine", DISMISS, "nv"),
    ("A", "unseen", 91, "recall", EXCISE, "nv"),  # never shown, and censored
    ("B", "b1", 0, "routine", TREAT, "mel"),
    ("B", "b2", 0, "routine", TREAT, "nv"),
    *[("B", f"bcc{s}", 0, "routine", s, "bcc") for s in (DISMISS, MONITOR, TREAT, EXCISE)],
]


def frame(rows):
    table = pl.DataFrame(rows, COLUMNS, orient="row")
    return table.with_columns(date=date(2020, 1, 1) + pl.duration(days="day")).drop("day")


def as_scored(seen):
    words = {DISMISS: "dismiss", MONITOR: "monitor", TREAT: "treat", EXCISE: "excise"}
    return [words[score] for score in seen.score]


def test_a_cohort_worked_out_by_hand():
    result = ns.replay(frame(BY_HAND), [as_scored], rewards=TABLE)
    expected = {"patients": 2, "lesions": 13, "decisions": 17, "recall_showings": 2}
    for group in "melanomas", "other_cancers":
        expected[group] = 4
        expected |= {f"{group}_{end}": 1 for end in ("caught", "monitored", "treated", "missed")}
    expected |= {f"benign_{end}": 1 for end in ("excised", "monitored", "treated")}
    expected |= {"benign_dismissed": 2, "censored": 2, "melanomas_censored": 1}
    expected |= {"melanomas_caught_best": 2, "melanomas_caught_worst": 1}
    expected |= {"melanomas_missed_best": 1, "melanomas_missed_worst": 2}
    assert result.summary.select(*expected).row(0, named=True) == expected
    endings, recalls, waiting = -0.1 - 6 - 10 - 1 - 8 - 0.5 - 6, -0.2, -0.5 * (91 + 366) / MONTH
    assert result.summary["reward"][0] == pytest.approx(endings + recalls + waiting)
    caught = result.decisions.filter(lesion="caught")
    assert caught.select("visit", "action").rows() == [(1, "monitor"), (2, "excise")]
    assert any("it changed: 1." in note for note in result.notes())


def test_a_policy_sees_each_lesions_own_history():
    log = []

    def spy(seen):
        names = "day", "recall", "monitored", "times_seen", "days_since_seen", "earlier_melanoma"
        log.extend(zip(*(getattr(seen, name).tolist() for name in names), strict=True))
        return as_scored(seen)

    ns.replay(frame([r for r in BY_HAND if r[1] in ("caught", "watched")]), [spy], rewards=TABLE)
    first, recall = (0, False, False, 0, 0, False), (91, True, True, 1, 91, False)
    assert log == [first, first, recall, recall, (366, False, True, 2, 275, True)]


def test_a_nevus_excised_before_its_onset_is_benign_and_averted():
    rows = [("A", "a", 0, "routine", EXCISE, "nv"), ("A", "a", 366, "routine", EXCISE, "mel")]
    cohort = frame(rows).with_columns(onset_date=date(2020, 1, 1) + timedelta(100))
    summary = ns.replay(cohort, ["naive", "perfect"]).summary
    counts = summary.select("melanomas", "melanomas_averted", "benign_excised")
    assert counts.rows() == [(0, 1, 1), (1, 0, 0)]
    assert summary["reward"].to_list() == pytest.approx([-1, -0.5 * 266 / MONTH])


@st.composite
def cohorts(draw):
    kinds = st.sampled_from(["routine", "routine", "recall"])
    showing = st.tuples(kinds, st.sampled_from([DISMISS, MONITOR, EXCISE]), st.booleans())
    keys = st.tuples(st.integers(0, 3), st.integers(0, 2), st.sampled_from([0, 1, 30, 91, 400]))
    return [
        (f"P{patient}", f"L{patient}{lesion}", day, kind, score, "mel" if melanoma else "nv")
        for (patient, lesion, day), (kind, score, melanoma) in draw(
            st.dictionaries(keys, showing, min_size=1, max_size=40)
        ).items()
    ]


def one_lesion_at_a_time(rows):
    decisions, endings, reward = [], [], 0.0
    for lesion in {row[1] for row in rows}:
        record, last = sorted(row[2:] for row in rows if row[1] == lesion), "dismiss"
        for day, kind, score, _ in record:
            if kind == "routine" or last == "monitor":
                last = {DISMISS: "dismiss", MONITOR: "monitor", EXCISE: "excise"}[score]
                decisions.append((lesion, date(2020, 1, 1) + timedelta(day), last))
                reward -= 0.1 * (kind == "recall")
            if last == "excise":
                break
        melanoma = record[-1][3] == "mel"
        endings.append((melanoma, last))
        reward += TABLE[last][int(melanoma)] - 0.5 * melanoma * (day - record[0][0]) / MONTH
    return sorted(decisions), endings, reward


@given(cohorts())
def test_batches_agree_with_following_each_lesion_alone(rows):
    result = ns.replay(frame(rows), RULE)
    decisions, endings, reward = one_lesion_at_a_time(rows)
    assert sorted(result.decisions.select("lesion", "date", "action").rows()) == decisions
    totals = result.summary.row(0, named=True)
    names = ["melanomas_caught", "melanomas_monitored", "melanomas_missed"]
    names += ["benign_excised", "benign_monitored", "benign_dismissed"]
    ends = [(mel, end) for mel in (True, False) for end in ("excise", "monitor", "dismiss")]
    assert [totals[name] for name in names] == [endings.count(end) for end in ends]
    assert sum(totals[name] for name in names) == totals["lesions"]
    assert totals["reward"] == pytest.approx(reward)


@given(cohorts(), st.integers(0, 100))
def test_nothing_is_seen_after_excision(rows, seed):
    random = np.random.default_rng(seed)
    result = ns.replay(frame(rows), [lambda seen: random.integers(3, size=len(seen))])
    last = pl.col("date") == pl.col("date").max().over("lesion")
    assert result.decisions.filter(~last, action="excise").is_empty()
    assert len(result.decisions) == result.summary["decisions"][0]


@given(cohorts(), st.randoms())
def test_the_order_of_rows_is_irrelevant(rows, random):
    one, other = (ns.replay(frame(r), RULE) for r in (rows, random.sample(rows, len(rows))))
    assert one.decisions.equals(other.decisions)
    assert one.summary.equals(other.summary)


@given(cohorts())
def test_the_curve_is_what_each_cut_off_would_give(rows):
    curve = ns.replay(frame(rows), "naive").curve.drop_nulls("cut_off")
    result = ns.replay(frame(rows), [f"threshold:excise={c}" for c in curve["cut_off"]])
    counts = ["melanomas_caught", "benign_excised"]
    assert result.summary.select(counts).rows() == curve.select(counts).rows()


def test_the_size_of_a_batch_is_irrelevant(monkeypatch):
    def run():
        cohort = ns.read_cohort(frame(BY_HAND), features=np.ones((len(BY_HAND), 4)))
        return ns.replay(cohort, [as_scored], rewards=TABLE).decisions

    whole = run()
    monkeypatch.setattr(clinic, "LESIONS_PER_BATCH", 2)
    assert run().equals(whole)
    monkeypatch.setattr(recorded, "FEATURE_BYTES_PER_BATCH", 1)
    assert run().equals(whole)
