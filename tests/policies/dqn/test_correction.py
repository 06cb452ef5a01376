"""`dqn` keeps to `expected-reward`, unless the state holds more than the score."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax

import nevisim as ns
from nevisim.cohorts.diagnoses import Diagnosis
from nevisim.policies.dqn.learner import DqnLearner
from nevisim.policies.dqn.policy import DqnPolicy
from nevisim.policies.dqn.settings import DqnSettings
from nevisim.policies.dqn.validation import PATIENCE, Validation
from nevisim.policies.networks.weights import load_weights
from nevisim.policies.observation import first_sight
from nevisim.policies.policy import Training
from nevisim.policies.rules.expected_reward import ExpectedRewardLearner
from nevisim.simulator.recorded import Timeline

DQN, RULE = DqnLearner(settings=DqnSettings(300, 256, 256)), ExpectedRewardLearner()
CLASSES = (Diagnosis.MEL, Diagnosis.BCC, Diagnosis.NV)
LESIONS = 4000


def single_lesions(seed, signal):
    """Scores, features, truth and true risks. `signal` is what the features add, in SDs."""
    random = np.random.default_rng(seed)
    kind = random.integers(3, size=LESIONS)
    evidence = random.normal(size=(LESIONS, 3)) + np.eye(3)[kind]
    features = random.normal(size=(LESIONS, 20)) + signal * np.eye(3, 20)[kind]
    scores = softmax(2 * evidence, axis=1)
    seen = first_sight(
        scores[:, 0], np.arange(LESIONS + 1), CLASSES, scores, features.astype(np.float32)
    )
    return seen, np.array(CLASSES)[kind], softmax(evidence + signal * features[:, :3], axis=1)


def task(seen, truth, rewards="paper-diagnosis"):
    return Training(seen, truth, np.ones(len(seen)), ns.read_rewards(rewards), 0, "cpu")


def share_of_possible_gain(training, seen, true_values):
    rule, network = (
        true_values[np.arange(len(seen)), learner.fit(training).values(seen).argmax(axis=1)].mean()
        for learner in (RULE, DQN)
    )
    assert true_values.max(axis=1).mean() - rule > 0.1
    return (network - rule) / (true_values.max(axis=1).mean() - rule)


@pytest.mark.parametrize("rewards", ["paper-diagnosis", "paper-management"])
def test_it_nears_the_bayes_rule_where_features_tell_more_than_scores(rewards):
    training = task(*single_lesions(0, 1.5)[:2], rewards)
    seen, _, risks = single_lesions(1, 1.5)
    true_values = risks @ training.rewards.by_diagnosis[list(CLASSES)]
    assert share_of_possible_gain(training, seen, true_values) > 0.75


def test_it_nears_the_bayes_rule_where_a_lesion_stands_out_from_the_patients_others():
    def patients(seed):
        random = np.random.default_rng(seed)
        own = random.normal(size=(LESIONS // 10, 10))
        risk = expit(3 * (own - own.mean(axis=1, keepdims=True)) - 4).ravel()
        score = expit(own + 3 * random.normal(size=(len(own), 1))).ravel()
        truth = np.where(random.random(LESIONS) < risk, Diagnosis.MEL, Diagnosis.NV)
        return first_sight(score, np.arange(0, LESIONS + 1, 10)), truth, risk

    training, (seen, _, risk) = task(*patients(0)[:2], "default"), patients(1)
    true_values = np.column_stack([1 - risk, risk]) @ training.rewards.values
    assert share_of_possible_gain(training, seen, true_values) > 0.75


@pytest.mark.parametrize("rewards", ["paper-diagnosis", "paper-expert-2", "paper-management"])
def test_features_that_are_noise_cost_nothing(rewards):
    training, (seen, *_) = task(*single_lesions(0, 0)[:2], rewards), single_lesions(1, 0)
    policy = DQN.fit(training)
    assert policy.values(seen) == pytest.approx(RULE.fit(training).values(seen))
    assert policy.describe()["correction_share"] == 0
    assert "as expected-reward does" in policy.note


def test_too_few_patients_to_validate_on_leave_the_calibrated_values():
    seen, truth, _ = single_lesions(0, 1.5)
    few = replace(seen, visits=replace(seen.visits, patient=np.arange(LESIONS) % 7))
    assert DQN.fit(task(few, truth)).describe()["correction_share"] == 0


def test_training_stops_when_validation_no_longer_improves(monkeypatch):
    checked, check = [], Validation.check

    def noted(self, updates):
        stop = check(self, updates)
        checked.append((updates, self.best.updates))
        return stop

    monkeypatch.setattr(Validation, "check", noted)
    DqnLearner(settings=DqnSettings(5000, 64, 64)).fit(task(*single_lesions(0, 0)[:2]))
    last, best = checked[-1]
    assert last == best + PATIENCE < 5000


def test_a_patients_visits_are_all_held_out_or_none(monkeypatch):
    row, split = np.arange(240), []
    cohort = {
        "patient_id": row % 40,
        "lesion_id": row,
        "date": [f"202{year}-01-01" for year in row // 80],
        "score": (row % 40 + 1) / 100,  # so that a score names its patient
        "target": (row % 7 == 0).astype(int),
    }
    monkeypatch.setattr(Validation, "check", lambda self, _: split.append(self.training) or True)
    DQN.fit(task(*Timeline.of(ns.read_cohort(pl.DataFrame(cohort))).examples(), "default"))
    assert np.unique(split[0].score, return_counts=True)[1].tolist() == [6] * 30


def test_the_baseline_is_saved_with_the_correction(tmp_path):
    seen, truth, _ = single_lesions(0, 1.5)
    scores_only = first_sight(seen.score, seen.visits.bounds, features=seen.features)
    for trained_on in seen, scores_only:
        policy = DqnLearner(settings=DqnSettings(50, 256, 256)).fit(
            task(trained_on, truth, "paper-management")
        )
        assert policy.describe()["correction_share"] > 0
        policy.save(path := tmp_path / f"{len(trained_on.classes)}.safetensors")
        opened = DqnPolicy.from_weights(*load_weights(path)[1:])
        assert opened.values(seen) == pytest.approx(policy.values(trained_on), abs=1e-9)


def test_it_says_that_it_does_not_follow_patients_own_tables():
    seen = first_sight(np.linspace(0.01, 0.99, 6), np.arange(7))
    truth, cells = np.array([Diagnosis.NV, Diagnosis.MEL] * 3), ns.read_rewards().over_time().cells
    own = replace(seen, visits=replace(seen.visits, tables=np.array([cells] * 6)))
    assert "own reward table" in DQN.fit(task(own, truth, "default")).note
    assert "own reward table" not in DQN.fit(task(seen, truth, "default")).note
