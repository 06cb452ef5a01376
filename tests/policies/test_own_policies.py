import sys

import numpy as np
import polars as pl
import pytest

import nevisim as ns

COHORT = pl.DataFrame(
    {"lesion_id": range(40), "score": np.linspace(0, 1, 40), "target": [0, 0, 0, 1] * 10}
)


@pytest.mark.parametrize(
    "answer",
    [
        lambda high: np.where(high, "excise", "dismiss"),
        lambda high: 2 * high,
        lambda high: np.array([ns.Action(2 * int(one)) for one in high], object),
        lambda high: pl.Series(np.where(high, "excise", "dismiss")),
    ],
)
def test_actions_may_be_words_or_codes(answer):
    result = ns.replay(COHORT, {"naive": "naive", "own": lambda seen: answer(seen.score > 0.5)})
    assert result.actions["own"].tolist() == result.actions["naive"].tolist()


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (lambda seen: 1 / 0, r"ZeroDivisionError.*test_own_policies.py, line \d+"),
        (lambda seen: seen.truth, "no attribute 'truth'"),
        (lambda seen: None, r"shape \(\) for 40 lesions"),
        (lambda seen: np.zeros((len(seen), 3)), r"shape \(40, 3\)"),
        (lambda seen: np.zeros(3), r"shape \(3,\)"),
        (lambda seen: seen.score > 0.5, "returned False"),
        (lambda seen: seen.score * np.nan, "returned nan"),
        (lambda seen: ["treat"] * len(seen), "returned treat"),
        (lambda seen: np.full(len(seen), 258), "returned 258"),
        (lambda seen: seen.score.fill(0), "read-only"),
        (3, "neither a function"),
    ],
)
def test_a_faulty_policy_is_an_error_and_never_a_number(policy, message):
    with pytest.raises(ns.InputError, match=f"'mine'.*{message}"):
        ns.replay(COHORT, {"mine": policy})


def test_a_learner_starts_afresh_in_each_fold_and_cannot_spoil_another():
    fits = []

    class Careless:
        count = 0

        def fit(self, training):
            self.count += 1
            fits.append((self.count, len(training.truth)))
            training.truth[:] = 0

        def act(self, seen):
            return np.zeros(len(seen))

    both, alone = (ns.replay(COHORT, p, folds=4) for p in ([Careless, "threshold"], "threshold"))
    assert fits == [(1, 30)] * 4
    assert both.actions["threshold"].tolist() == alone.actions["threshold"].tolist()


def test_module_and_name(tmp_path, monkeypatch):
    (tmp_path / "my_rules.py").write_text("def cut(seen):\n    return ['excise'] * len(seen)\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    assert ns.replay(COHORT, "my_rules:cut").summary["benign_excised"][0] == 30
    with pytest.raises(ns.InputError, match="no attribute 'other'"):
        ns.replay(COHORT, "my_rules:other")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("treshold", "Did you mean 'threshold'"),
        ("threshold:excise=2", "from 0 to 1"),
        ("threshold:excise=0.1,monitor=0.2", "must not be above"),
        ("threshold:excise=0.1,sensitivity=0.9", "not both"),
        ("threshold:excise", "NAME=VALUE"),
        ("perfect:x=1", "takes no options"),
        ("naive:rule=best", "rule=top-class"),
        ("change", "'changed' column"),
        ("absent.safetensors", "no file"),
        (["naive", "naive"], "twice"),
    ],
)
def test_bad_specs(spec, message):
    with pytest.raises(ns.InputError, match=message):
        ns.replay(COHORT, spec)


class Noted:
    note = "assumes a calibrated score."

    def act(self, seen):
        return np.zeros(len(seen), int)


class NotedLearner(Noted):
    def fit(self, training):
        return None


@pytest.mark.parametrize("policy", [Noted, NotedLearner])
def test_an_own_policys_note_is_shown(policy):
    assert "mine: assumes a calibrated score." in ns.replay(policies={"mine": policy}).notes()
