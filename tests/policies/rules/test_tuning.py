from dataclasses import dataclass
from math import inf

import numpy as np
import polars as pl
import pytest

import nevisim as ns
from nevisim.analysis.interface.options import Options
from nevisim.analysis.replay.folds import training_set
from nevisim.policies.observation import first_sight
from nevisim.policies.policy import Training, Trial
from nevisim.policies.rules.tuning import Free, Goal, tune
from nevisim.policies.specs import make_policy
from nevisim.simulator.recorded import Timeline

RANDOM = np.random.default_rng(0)
SCORE = RANDOM.random(2000)
# Scores are true risks, so under the default table excising pays from a score of 1/11.
COHORT = pl.DataFrame(
    {"lesion_id": range(2000), "score": SCORE, "target": (RANDOM.random(2000) < SCORE).astype(int)}
)
CUT_OFF, SHARE = ns.FreeCutOff(), ns.Free(0, 1)


def hill(point):
    """Highest at (3, 4), and the sum of the two is its number of excisions."""
    return Trial(
        -((point["x"] - 3) ** 2) - (point["y"] - 4) ** 2, 1, {"excisions": sum(point.values())}
    )


def tuned(goal=None):
    seen, one = first_sight(np.ones(1), np.arange(2)), np.ones(1)
    training = Training(seen, one, one, ns.read_rewards(), 0, watch=hill)
    return tune(dict, {"x": Free(0, 10), "y": Free(1, 10, log=True)}, training, goal)


def fitted(policy):
    table = ns.read_rewards()
    training = training_set(Timeline.of(ns.read_cohort(COHORT)), table, Options())
    rule = make_policy(policy, "mine", table, "cpu").fit(training)
    return rule, training.watch(rule)


def above(seen, cut=CUT_OFF):
    return 2 * (seen.score >= cut)


@dataclass
class Above:
    cut: float = SHARE
    otherwise: str = "dismiss"

    def act(self, seen):
        return np.where(seen.score >= self.cut, "excise", self.otherwise)


def test_it_finds_a_known_summit():
    assert tuned() == pytest.approx({"x": 3, "y": 4}, abs=0.06)


def test_under_a_limit_it_finds_the_nearest_point_that_keeps_to_it():
    best = tuned(Goal(limits={"max_excisions": 5}))
    assert best == pytest.approx({"x": 2, "y": 3}, abs=0.15) and sum(best.values()) <= 5
    with pytest.raises(ns.InputError, match=r"kept to 0.5 excisions .* nearest had 1 excisions"):
        tuned(Goal(limits={"max_excisions": 0.5}))


@pytest.mark.parametrize("own", [above, Above])
def test_an_own_rule_comes_near_the_exact_optimum(own):
    (rule, trial), (_, exact) = fitted(own), fitted("threshold:monitor=never")
    assert trial.value == pytest.approx(exact.value, rel=0.015)
    assert rule.describe()["cut"] == pytest.approx(1 / 11, abs=0.06)


@pytest.mark.parametrize(
    "policy", ["threshold:max_excisions=0.2", ns.WithOptions(above, {"max_excisions": 0.2})]
)
def test_a_limit_that_binds_is_used_up_and_never_passed(policy):
    rule, trial = fitted(policy)
    cut = rule.fitted_options().get("cut") or rule.excise
    assert 0.185 < (cut <= SCORE).mean() == trial.yearly["excisions"] <= 0.2


def test_a_given_option_is_not_tuned():
    rule = make_policy(ns.WithOptions(Above, {"cut": inf}), "", ns.read_rewards(), "cpu")
    assert rule.describe() == {"cut": "never", "otherwise": "dismiss"}


def test_results_say_what_was_tuned_for():
    result = ns.replay(COHORT, ns.WithOptions(above, {"max_benign_excisions": 0.1}), folds=2)
    assert any("above: Tuned" in note and "0.1 benign excisions" in note for note in result.notes())
    assert 150 < result.summary["benign_excised"][0] < 230


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("threshold:max_excisions=0", "must be above 0"),
        ("threshold:max_visits=many", "not 'many'"),
        ("threshold:objective=qalys", "reward or net-benefit"),
        ("threshold:objective=net-benefit", "replay cannot tune for net benefit"),
        ("threshold:excise=0.2,max_excisions=1", "nothing left to tune"),
        ("threshold:sensitivity=0.9,max_excisions=1", "nothing left to tune"),
        (ns.WithOptions(above, {"cut": 0.2, "objective": "reward"}), "nothing left to tune"),
        (lambda seen, cut: seen.score, "needs a value for its option 'cut'"),
        ("history", "seen more than once"),
    ],
)
def test_bad_requests(policy, message):
    with pytest.raises(ns.InputError, match=message):
        ns.replay(COHORT, policy)


@pytest.mark.parametrize("ends", [(1, 1), (2, 1), (0, inf), (0, 1, True)])
def test_a_range_must_be_one(ends):
    with pytest.raises(ns.InputError, match="finite limits"):
        ns.Free(*ends)
