import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

import nevisim as ns
from nevisim.cohorts.diagnoses import Diagnosis
from nevisim.policies.observation import first_sight
from nevisim.policies.policy import Training
from nevisim.policies.rules import calibration
from nevisim.policies.rules.calibration import RIDGE, calibrate

CLASSES = tuple(Diagnosis(code) for code in range(1, 8))


def fitted(seen, truth, weight=None, rewards="paper-diagnosis"):
    weight = np.ones(len(seen)) if weight is None else weight
    return calibrate(Training(seen, truth, weight, ns.read_rewards(rewards), 0))


def overconfident(lesions, seed):
    """What a classifier with too low a temperature says, the truth, and the true risks."""
    random, shares = np.random.default_rng(seed), np.array([11, 5, 3, 11, 66, 2, 2]) / 100
    kind = random.choice(7, lesions, p=shares)
    evidence = 2 * (random.normal(size=(lesions, 7)) + 2 * np.eye(7)[kind])
    said = softmax(2 * evidence, axis=1)
    seen = first_sight(said[:, 0], np.arange(lesions + 1), CLASSES, said)
    return seen, np.array(CLASSES)[kind], softmax(evidence + np.log(shares), axis=1)


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(4, 2000), st.floats(0, 12))
def test_one_score_is_calibrated_as_by_scikit_learn(seed, lesions, separation):
    random, melanoma = np.random.default_rng(seed), np.arange(lesions) % 30 == 0
    score = expit(random.normal(separation * melanoma))
    seen, weight = first_sight(score, np.arange(lesions + 1)), random.uniform(0.1, 2, lesions)
    ours = fitted(seen, np.where(melanoma, Diagnosis.MEL, Diagnosis.NV), weight, "default")
    evidence = ours.scale.evidence(seen.score, None)
    theirs = LogisticRegression(C=2 / RIDGE, solver="newton-cholesky", tol=1e-10)
    expected = theirs.fit(evidence, melanoma, weight).predict_proba(evidence)
    assert pytest.approx(expected, abs=1e-5) == ours.probabilities(seen).T


def test_without_shrinkage_classes_are_calibrated_as_by_scikit_learn(monkeypatch):
    monkeypatch.setattr(calibration, "SHRINKAGE", 0)
    seen, truth, _ = overconfident(1000, 0)
    ours = fitted(seen, truth)
    evidence = ours.scale.evidence(seen.score, seen.probabilities)
    theirs = LogisticRegression(C=1 / RIDGE, solver="newton-cholesky", tol=1e-10)
    expected = ours.members @ theirs.fit(evidence, truth).predict_proba(evidence).T
    assert ours.probabilities(seen) == pytest.approx(expected, abs=1e-5)


def test_shrinkage_brings_few_lesions_nearer_the_true_risks(monkeypatch):
    training, (seen, _, risks) = overconfident(400, 0)[:2], overconfident(2000, 1)

    def error():
        found = fitted(*training)
        return np.square(found.probabilities(seen) - found.members @ risks.T).mean()

    shrunk = error()
    monkeypatch.setattr(calibration, "SHRINKAGE", 0)
    assert shrunk < error() / 2
