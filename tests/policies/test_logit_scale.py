"""Stretching a classifier's logits keeps its ranking, so it must keep every fitted result."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st
from scipy.special import expit, ndtr, softmax

import nevisim as ns
from nevisim.analysis.study.policy_map import map_figure, policy_map
from nevisim.cohorts.diagnoses import Diagnosis
from nevisim.cohorts.logits import LogitScale, logits_of
from nevisim.cohorts.model import GRID, World
from nevisim.cohorts.model.score_fitting import fit_scores
from nevisim.cohorts.model.scores import built_in_scores
from nevisim.cohorts.printable import score_text
from nevisim.policies.dqn.q_learning import Episodes
from nevisim.policies.observation import first_sight
from nevisim.policies.policy import Training
from nevisim.policies.rl.facts import ClinicFacts
from nevisim.policies.rl.inputs import COLUMN
from nevisim.policies.rl.state import States
from nevisim.policies.specs import make_policy
from nevisim.simulator.clinic import Clinic
from nevisim.simulator.recorded import RecordedVisits, Timeline

MELANOMA = np.arange(3000) % 10 == 0
LOGITS = np.random.default_rng(0).normal(size=3000) + 2 * MELANOMA - 1
# Factors and shifts: as given, far apart, bunched, all tiny, and all close to 1.
STRETCHES = [(1, 0), (6, 0), (1 / 3, 0), (0.002, 0), (6, -120), (1, 20)]
FITTED = ["expected-reward", "threshold", "threshold:sensitivity=0.8"]
DQN = "dqn:updates=40,batch=128"


def scores(factor, shift):
    return expit(factor * LOGITS + shift)


def cohort(score):
    row = np.arange(len(score))
    return pl.DataFrame({"patient_id": row // 6, "score": score, "target": MELANOMA.astype(int)})


def held_out_actions(spec, score, classes=(), probabilities=None, truth=None, rewards="default"):
    def half(rows):
        own = None if probabilities is None else probabilities[rows]
        return first_sight(score[rows], np.arange(0, 1501, 6), classes, own)

    table = ns.read_rewards(rewards)
    truth = np.where(MELANOMA, Diagnosis.MEL, Diagnosis.NV) if truth is None else truth
    training = Training(half(slice(1500)), truth[:1500], np.ones(1500), table, 0, "cpu")
    return make_policy(spec, spec, table, "cpu").fit(training).act(half(slice(1500, None)))


@pytest.mark.parametrize("spec", [*FITTED, DQN])
def test_a_fitted_policy_decides_alike_on_any_scale(spec):
    plain, *others = (held_out_actions(spec, scores(*stretch)) for stretch in STRETCHES)
    assert len(set(plain)) > 1
    for actions in others:
        assert (actions != plain).mean() < 0.003


@pytest.mark.parametrize("spec", ["expected-reward", DQN])
def test_class_probabilities_at_any_temperature(spec):
    classes, kind = (Diagnosis.MEL, Diagnosis.BCC, Diagnosis.NV), np.arange(3000) % 3
    logits = np.random.default_rng(0).normal(size=(3000, 3)) + 2 * np.eye(3)[kind]
    plain, *others = (
        held_out_actions(spec, p[:, 0], classes, p, np.array(classes)[kind], "paper-diagnosis")
        for p in (softmax(factor * logits, axis=1) for factor in (1, 6, 1 / 3))
    )
    assert len(set(plain)) == 3
    for actions in others:
        assert (actions != plain).mean() < 0.003


@pytest.mark.parametrize("spec", FITTED)
@pytest.mark.parametrize("zero", [0, 1e-300])
def test_exact_zeros_and_ones_are_harmless(spec, zero):
    votes = scores(2, 0).round(2)  # as a forest of 100 trees gives
    votes[[0, 1]] = 0, 1  # a melanoma and a nevus, each as wrong as can be
    assert min((votes == 0).sum(), (votes == 1).sum()) > 10
    actions = held_out_actions(spec, np.where(votes == 0, zero, votes))
    assert (actions != held_out_actions(spec, votes.clip(0.004, 0.996))).mean() < 0.03


@given(st.lists(st.floats(0, 1), min_size=1, max_size=20))
def test_standard_logits_are_finite_and_keep_their_order(values):
    logits = logits_of(np.sort(values))
    standard = LogitScale.of(logits)(logits)[:, 0]
    assert np.isfinite(standard).all()
    assert (np.diff(standard) >= 0).all()


@pytest.mark.parametrize("stretch", STRETCHES)
def test_the_score_model_keeps_the_auc_and_reaches_another(stretch):
    model = fit_scores(ns.read_cohort(cohort(scores(*stretch))), built_in_scores())
    pairs = (LOGITS[MELANOMA, None] > LOGITS[~MELANOMA]).mean()
    assert pairs == pytest.approx(ndtr(2 / 2**0.5), abs=0.02)
    assert model.auc == pytest.approx(pairs, abs=0.001)
    assert model.with_auc(0.7).auc == pytest.approx(0.7, abs=1e-4)


def test_simulated_results_maps_and_exports_on_any_scale(tmp_path):
    results = []
    for number, stretch in enumerate([(1, 0), (6, 0), (1, 20)]):
        cohort(scores(*stretch)).write_csv(path := tmp_path / f"{number}.csv")
        small = {"cohort.mean_lesions": 8, "melanoma.rate": 0.2}
        policies = ["expected-reward", "change"]
        result = ns.simulate(None, policies, patients=200, years=2, scores=path, settings=small)
        study = result.study
        ticks = map_figure(study, "change").axes[1].get_xticklabels()
        assert len({tick.get_text() for tick in ticks}) == 3
        drawn = policy_map(study.policies["expected-reward"], study.world)["action"]
        ranks = result.cohort()["score"].rank()
        results.append((result.summary["reward"].to_list(), drawn, ranks))
    (reward, drawn, ranks), *others = results
    for other in others:
        assert other[0] == pytest.approx(reward, rel=0.005)
        assert (other[1] != drawn).mean() < 0.005
        assert (other[2] != ranks).mean() < 0.005


def facts_of(benign, melanoma):
    facts = ClinicFacts.of(World.of(ns.read_scenario()))
    return replace(facts, benign=benign.tolist(), melanoma=melanoma.tolist())


def test_rl_reads_a_score_alike_on_any_scale():
    ranks = []
    for stretch in STRETCHES:
        score = scores(*stretch)
        model = fit_scores(ns.read_cohort(cohort(score)), built_in_scores())
        seen = first_sight(np.append(score, [0, 1]), np.arange(3003))
        ranks.append(States(seen, facts_of(model.benign, model.melanoma)).ranks.today)
    assert np.abs(ranks).max() < 7
    for other in ranks[1:]:
        assert np.quantile(abs(other - ranks[0]), 0.99) < 0.01


def test_rl_averages_ranks_over_showings_and_over_a_patients_lesions():
    rows = {
        "patient_id": ["p"] * 7,
        "lesion_id": list("ababaab"),
        "date": np.repeat(["2020-01-01", "2021-01-01", "2021-04-01", "2022-01-01"], [2, 2, 1, 2]),
        "visit_type": ["routine"] * 4 + ["recall"] + ["routine"] * 2,
        "score": expit([-30.0, 2, -10, -20, 25, 0, 1]),
        "diagnosis": ["nevus"] * 7,
    }
    clinic = Clinic(RecordedVisits(Timeline.of(ns.read_cohort(pl.DataFrame(rows)))))
    facts, of_a = facts_of(GRID * 10, GRID * 10 + 20), []  # a rank is a tenth of the logit
    columns = [
        COLUMN[f"{name}rank"] for name in ("", "previous_", "baseline_", "recent_", "others_")
    ]
    while (seen := clinic.next_batch()) is not None:
        once, again = (States(seen, facts)(np.arange(1))[0, columns] for _ in range(2))
        assert (once == again).all()
        of_a.append(once)
        clinic.decide(np.ones(len(seen), np.int8))
    # The others' mean is drawn towards the clinic's, -1.35, as if by two more lesions.
    by_hand = [
        [-3, 0, 0, 0, (0.2 - 2.7) / 3],
        [-1, -3, -3, -3, (-2 - 2.7) / 3],
        [2.5, -1, -2, -2, (-3 - 2.7) / 4],
        [0, 2.5, -2, 0.25, (0.1 - 2.7) / 3],
    ]
    np.testing.assert_allclose(of_a, by_hand, atol=1e-3)


def test_an_episode_is_walked_by_falling_score_however_small():
    score = np.array([0.1, 0.2, 1e-30, 1e-20])
    episodes = Episodes(score, score, score, score, np.array([0, 2, 4]))
    rows = episodes.walk(4, np.random.default_rng(0))[0].tolist()
    assert rows in ([1, 0, 3, 2], [3, 2, 1, 0])


def test_scores_are_printed_with_the_digits_that_tell_them_apart():
    texts = [score_text(value) for value in (0, 1, 0.12345, 1.2345e-9, 0.9999991234, 25.55)]
    assert texts == ["0", "1", "0.123", "1.23e-09", "0.999999123", "25.6"]
