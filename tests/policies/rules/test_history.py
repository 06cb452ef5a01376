from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit, ndtri

import nevisim as ns
from nevisim.analysis.interface.options import Options
from nevisim.analysis.replay.folds import training_set
from nevisim.analysis.study.policy_map import POINTS, policy_map
from nevisim.cohorts.diagnoses import Diagnosis
from nevisim.cohorts.model.world import World
from nevisim.policies.rules.history import _regression
from nevisim.policies.rules.signs import RANK_CELLS, SIGNS, Ranks, points_of
from nevisim.policies.specs import make_policy
from nevisim.simulator.clinic import Clinic
from nevisim.simulator.recorded import RecordedVisits, Timeline
from nevisim.simulator.training.fitting import training_from
from nevisim.simulator.training.patients import VALIDATION, TrainingSample

TABLE = ns.read_rewards()
NORMAL = np.random.default_rng(0).normal(size=20_000)


def ranks_of(score, ranks):
    rows = {"lesion_id": [f"{n:03}" for n in range(len(score))], "score": score, "target": 0}
    clinic = Clinic(RecordedVisits(Timeline.of(ns.read_cohort(pl.DataFrame(rows)))))
    return points_of(clinic.next_batch(), ranks, np.array([sign == "score" for sign in SIGNS]))


@pytest.mark.parametrize(("factor", "shift"), [(1, 0), (6, 0), (0.002, 0), (6, -120), (1, 20)])
def test_a_rank_is_the_same_on_any_scale(factor, shift):
    ranks, probes = Ranks.of(expit(factor * NORMAL + shift), np.ones(20_000)), np.arange(-2.0, 3)
    exact = ndtri((probes > NORMAL[:, None]).mean(axis=0))
    *found, zero, one = ranks_of([*expit(factor * probes + shift), 0, 1], ranks)
    assert found == pytest.approx(exact, abs=0.01)
    assert -4.2 < zero < -3.8 and 3.8 < one < 4.2


def test_the_signs_of_a_lesion_by_hand():
    # With these ranks, odds of 2 to the power of n have the rank n.
    one, width = int(np.float64(1).view(np.int64)), 2.0**52
    ranks = Ranks(one, width, np.arange(RANK_CELLS, dtype=np.float32))
    rows = {
        "patient_id": ["p"] * 9,
        "lesion_id": list("ababcaabc"),
        "date": np.repeat(["2020-01-01", "2021-01-01", "2021-04-01", "2022-01-01"], [2, 3, 1, 3]),
        "visit_type": ["routine"] * 5 + ["recall"] + ["routine"] * 3,
        "score": expit(np.log(2) * (np.array([3, 1, 6, 1, 2, 8, 5, 2, 5]) + 0.5)),
        "changed": [False] * 5 + [True] + [False] * 3,
        "diagnosis": ["nevus"] * 9,
    }
    clinic, shown = Clinic(RecordedVisits(Timeline.of(ns.read_cohort(pl.DataFrame(rows))))), []
    while (seen := clinic.next_batch()) is not None:
        signs, weights = np.empty((len(seen), len(SIGNS)), np.float32), np.arange(len(SIGNS))
        once, again = (points_of(seen, ranks, weights, signs) for _ in range(2))
        assert once.tolist() == again.tolist() == pytest.approx(signs @ weights, abs=1e-4)
        shown.append(signs)
        clinic.decide((np.arange(len(seen)) == 0).astype(np.int8))  # monitors a
    frame = pl.DataFrame(np.vstack(shown), list(SIGNS), orient="row")
    a, c = frame[[0, 2, 5, 6]], frame[[4, 8]]
    assert a["stands_out"].to_list() == [1, 3, 5, 1]  # the routine means are 2, 3 and 4
    assert a["rise"].to_list() == [0, 2, 3, -2] and a["previous_rise"].to_list() == [0, 0, 2, 3]
    images = a["changed", "unchanged", "was_changed"].rows()
    assert images == [(0, 0, 0), (0, 1, 0), (1, 0, 0), (0, 1, 1)]
    assert a["first_visit", "recall", "new"].rows() == [(1, 0, 0), (0, 0, 0), (0, 1, 0), (0, 0, 0)]
    assert c["new", "was_new", "unseen_stands_out", "rise"].rows() == [(1, 0, -1, 0), (0, 1, 0, 2)]


def test_the_regression_finds_known_points_and_no_warning_sign_reassures():
    random = np.random.default_rng(0)
    signs, points = random.normal(size=(20_000, len(SIGNS))), np.zeros(len(SIGNS))
    points[[0, 1, 2, 4]] = 1, 0.5, -0.1, -0.5  # `stands_out` is a warning sign
    melanoma = random.random(20_000) < expit(signs @ points)
    found = _regression(signs, melanoma, np.ones(20_000), np.zeros(len(SIGNS)))
    assert found[2] == 0 and np.delete(found - points, 2) == pytest.approx(0, abs=0.05)


def test_on_other_generated_patients_it_beats_change_and_its_risks_are_calibrated():
    world = World.of(ns.read_scenario({"cohort.mean_lesions": 30, "cohort.years": 5}))
    sample, other = (TrainingSample.draw(world, TABLE, 0, first, 0.15) for first in (0, VALIDATION))
    training = training_from(sample, "natural", "cpu", print)
    history, change = (make_policy(s, s, TABLE, "cpu").fit(training) for s in ("history", "change"))
    totals = np.zeros(2)

    def on_batch(seen, truth, weight):
        totals[:] += history.explain(seen)["risk"] @ weight, (truth == Diagnosis.MEL) @ weight

    assert other.trial(history, TABLE, on_batch).value > 0.9 * other.trial(change, TABLE).value
    assert totals[0] == pytest.approx(totals[1], rel=0.2)

    cells = policy_map(history, world).filter(situation="No kept image")
    actions = cells["action"].to_numpy().reshape(POINTS, POINTS)  # by earlier score, then today's
    assert (np.diff(actions, axis=0) <= 0).all() and (actions[0] > actions[-1]).any()
    assert (np.diff(actions, axis=1) >= 0).all()


def test_in_a_replay_it_decides_alike_on_any_scale():
    cohort, trials = ns.built_in_cohort(), []
    for factor in 1, 6, 1 / 3:
        score = pl.Series(expit(factor * (logit(cohort.rows["score"].to_numpy()) - 3)))
        timeline = Timeline.of(replace(cohort, rows=cohort.rows.with_columns(score=score)))
        training = training_set(timeline, TABLE, Options())
        spec = "history:excise=0.15,monitor=0.02,keep=0.02"
        trials.append(training.trial(make_policy(spec, spec, TABLE, "cpu").fit(training)))
    for other in trials[1:]:
        assert other.value == pytest.approx(trials[0].value, rel=0.02)
        assert other.yearly == pytest.approx(trials[0].yearly, rel=0.03)
