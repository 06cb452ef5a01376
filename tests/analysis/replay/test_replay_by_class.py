import numpy as np
import polars as pl
import pytest

import nevisim as ns

POLICIES = ["naive", "threshold", "expected-reward", "dqn:updates=160,learning_rate=0.01"]
CLASSES = ["mel", "bcc", "akiec", "bkl", "nv", "df", "vasc"]
BY_HAND = pl.DataFrame(
    [
        ("a", "mel", 1.0, 0.0, 0.0, 0.0),
        ("b", "mel", 0.25, 0, 0.5, 0.25),
        ("c", "mel", 0.3, 0.3, 0, 0.4),
        ("d", "bcc", 0.125, 0.125, 0.75, 0),
        ("e", "akiec", 0, 0, 1, 0),
        ("f", "nv", 0.5, 0.25, 0, 0.25),
        ("g", "nv", 0, 0, 0, 1),
    ],
    ["lesion_id", "diagnosis", "mel", "bcc", "akiec", "nv"],
    orient="row",
)


def test_diagnosis_by_hand():
    result = ns.replay(BY_HAND, ["naive", "perfect"], rewards="paper-diagnosis")
    expected = {
        "accuracy": 3 / 7,
        "mean_recall": (1 / 3 + 0 + 1 + 1 / 2) / 4,
        "sensitivity_melanoma": 1 / 3,
        "mismanagement_rate": 2 / 5,
        "benign_called_melanoma": 1,
        "reward": 5 - 4 - 5 - 2 + 2 - 3 + 1,
    }
    assert result.summary.select(*expected).row(0, named=True) == pytest.approx(expected)
    assert result.summary["accuracy"][1] == 1
    naive = result.confusion.filter(policy="naive").select("truth", "mel", "bcc", "akiec", "nv")
    assert naive.rows() == [
        ("melanoma", 1, 0, 1, 1),
        ("bcc", 0, 0, 1, 0),
        ("akiec", 0, 0, 1, 0),
        ("nv", 1, 0, 0, 1),
    ]
    entropy = result.entropy.filter(pl.col("answers") != "all")
    assert entropy.select("answers", "decisions", "median").rows() == [
        ("right", 3, 0),
        ("wrong", 4, pytest.approx(1.5)),
    ]


def test_management_by_hand():
    result = ns.replay(BY_HAND, "naive", rewards="paper-management")
    assert result.confusion.drop("policy").rows() == [  # dismiss, excise, treat
        ("benign", 1, 1, 0),
        ("melanoma", 1, 1, 1),
        ("bcc", 0, 0, 1),
        ("akiec", 0, 0, 1),
    ]
    row = result.summary.select("mismanaged", "cancers", "melanomas_treated", "reward").row(0)
    assert row == (2, 5, 1, 5 - 5 - 5 + 1 + 3 - 3 + 5)


def test_dismiss_or_excise_goes_by_the_sum_of_cancers():
    result = ns.replay(BY_HAND, ["naive", "naive:rule=top-class"], rewards="paper-expert-1")
    assert result.summary["cancers_excised"].to_list() == [5, 4]


def test_given_cut_offs_by_class():
    spec = "threshold:mel=0.3,bcc=0.1,akiec=0.5"
    actions = ns.replay(BY_HAND, spec, rewards="paper-diagnosis").decisions["action"]
    assert actions.to_list() == ["mel", "akiec", "mel", "bcc", "akiec", "mel", "nv"]


def calibrated(prefix, seed):
    random = np.random.default_rng(seed)
    chances = random.dirichlet(np.full(7, 0.15), 3000)
    truth = (chances.cumsum(axis=1) < random.random((3000, 1))).sum(axis=1)
    ids = pl.Series([f"{prefix}{number:04}" for number in range(3000)])
    labels = pl.Series(np.take(CLASSES, truth))
    return pl.DataFrame(chances, CLASSES).with_columns(lesion_id=ids, diagnosis=labels)


@pytest.mark.parametrize(
    "table", ["paper-diagnosis", "paper-diagnosis-unknown", "paper-management", "paper-expert-5"]
)
def test_every_policy_comes_near_the_known_optimum(table):
    test, rewards = calibrated("test", 1), ns.read_rewards(table)
    result = ns.replay(test, POLICIES, rewards=table, fit_on=calibrated("train", 0))
    values = test.select(CLASSES).to_numpy() @ rewards.by_diagnosis[1:8]
    best, blind = values.max(axis=1).mean(), values.mean(axis=0).max()
    for policy, least in zip(POLICIES, (0.85, 0.85, 0.93, 0.97), strict=True):
        earned = values[np.arange(3000), rewards.column_of[result.actions[policy]]].mean()
        assert earned - blind > least * (best - blind), policy
    assert result.entropy["policy"].unique(maintain_order=True).to_list() == POLICIES
    if table.endswith("unknown"):
        assert result.summary["unknown"].sign().to_list() == [0, 0, 1, 1]


def test_the_papers_classifier_on_its_training_images(data):
    cohort = data / "ham10000" / "vectorDB.csv"
    result = ns.replay(cohort, ["naive", "expected-reward"], rewards="paper-diagnosis")
    naive, exact = result.summary.select("accuracy", "sensitivity_melanoma").rows()
    assert naive == pytest.approx((0.785, 0.410), abs=0.0005)
    assert exact == pytest.approx((0.877, 0.765), abs=0.005)


@pytest.mark.parametrize(
    ("cohort", "policy", "message"),
    [
        (BY_HAND.select("diagnosis", score="mel"), "naive", "a probability for each class"),
        (BY_HAND.with_columns(diagnosis=pl.lit("benign")), "naive", "no row for 'benign'"),
        (BY_HAND, "excise-all", "wants a diagnosis"),
        (BY_HAND, "threshold:excise=0.2", "wants a diagnosis"),
        (
            pl.concat(BY_HAND.with_columns(date=pl.date(2020, month, 1)) for month in (1, 6)),
            "naive",
            "one visit of each",
        ),
    ],
)
def test_what_cannot_be_diagnosed(cohort, policy, message):
    with pytest.raises(ns.InputError, match=message):
        ns.replay(cohort, policy, rewards="paper-diagnosis")
