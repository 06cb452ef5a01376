from itertools import product
from math import inf

import numpy as np
import pytest
from hypothesis import given, strategies as st

import nevisim as ns
from nevisim.cohorts.diagnoses import Diagnosis
from nevisim.policies.observation import first_sight
from nevisim.policies.policy import Training
from nevisim.policies.rules.class_cut_offs import ClassThresholdLearner
from nevisim.policies.rules.fitted import ChangeLearner, ThresholdLearner
from nevisim.policies.rules.fixed import Threshold

LEVELS = [0.0, 0.1, 0.3, 0.30000000000000004, 0.7, 1.0]
LESIONS = st.tuples(st.sampled_from(LEVELS), st.booleans(), st.sampled_from([0.1, 1, 30]))


def training(rows, rewards="default"):
    score, melanoma, weight = map(np.array, zip(*rows, strict=True))
    seen = first_sight(score, np.arange(len(rows) + 1))
    truth = np.where(melanoma, Diagnosis.MEL, Diagnosis.NV)
    return Training(seen, truth, weight, ns.read_rewards(rewards), 0)


@given(
    st.lists(LESIONS, min_size=1, max_size=30),
    st.sampled_from(["default", "paper-monitoring"]),
    st.sampled_from([None, 0.3, inf]),
)
def test_the_fitted_cut_offs_are_the_best_of_all(rows, rewards, monitor):
    task = training(rows, rewards)

    def reward(policy):
        return task.rewards.by_diagnosis[task.truth, policy.act(task.seen)] @ task.weight

    pairs = product([*LEVELS, inf], [*LEVELS, inf] if monitor is None else [monitor])
    best = max(reward(Threshold(*pair)) for pair in pairs)
    assert reward(ThresholdLearner(monitor=monitor).fit(task)) == pytest.approx(best)


def test_the_highest_cut_off_that_meets_a_sensitivity():
    task = training([(score / 10, True, 1) for score in range(1, 11)] + [(0.95, False, 1)])
    assert ThresholdLearner(sensitivity=0.8).fit(task).excise == 0.3
    assert ThresholdLearner(sensitivity=0.81).fit(task).excise == 0.2


def test_each_cancer_gets_its_own_cut_off():
    classes = (Diagnosis.MEL, Diagnosis.BCC, Diagnosis.NV)
    chances = np.array([[0.2, 0.7, 0.1], [0.1, 0.4, 0.5], [0.1, 0.2, 0.7], [0, 0, 1]])
    seen = first_sight(chances[:, 0], np.arange(5), classes, chances)
    truth = np.array([*classes, Diagnosis.NV])
    task = Training(seen, truth, np.ones(4), ns.read_rewards("paper-diagnosis"), 0)
    policy = ClassThresholdLearner({}).fit(task)
    assert policy.describe() == pytest.approx({"mel": 1 / 7, "bcc": 1 / (1 + 6**0.5)})  # mid-logit
    assert [ns.Action(a).label for a in policy.act(seen)] == ["mel", "bcc", "nv", "nv"]


def test_over_several_visits_the_search_is_no_worse_than_the_single_visit_optimum():
    from nevisim.analysis.interface.options import Options
    from nevisim.analysis.replay.folds import training_set
    from nevisim.simulator.recorded import Timeline

    task = training_set(Timeline.of(ns.built_in_cohort()), ns.read_rewards(), Options(device="cpu"))
    one_visit = Training(task.seen, task.truth, task.weight, task.rewards, 0)
    searched, single = (task.trial(ThresholdLearner().fit(t))[0] for t in (task, one_visit))
    assert searched >= single
    assert task.trial(ChangeLearner({}).fit(task))[0] > task.trial(Threshold(inf))[0]
