import numpy as np
import pytest

import nevisim as ns
from nevisim.cohorts.diagnoses import Diagnosis
from nevisim.policies.observation import first_sight
from nevisim.policies.policy import Training
from nevisim.policies.rules.expected_reward import ExpectedRewardLearner


def test_a_row_that_pools_classes_gets_the_sum_of_their_true_probabilities():
    classes = (Diagnosis.MEL, Diagnosis.BCC, Diagnosis.BKL, Diagnosis.NV, Diagnosis.DF)
    random, count = np.random.default_rng(0), 5000
    chances = random.dirichlet(np.full(5, 0.2), count)
    truth = np.array(classes)[(chances.cumsum(axis=1) < random.random((count, 1))).sum(axis=1)]
    seen = first_sight(chances[:, 0], np.arange(count + 1), classes, chances)
    table = ns.read_rewards("paper-management")  # benign, melanoma, bcc, akiec
    policy = ExpectedRewardLearner().fit(Training(seen, truth, np.ones(count), table, 0))
    expected = [chances[:, 2:].sum(axis=1), chances[:, 0], chances[:, 1], np.zeros(count)]
    assert np.abs(policy.class_risks(seen) - expected).mean() == pytest.approx(0, abs=0.01)
