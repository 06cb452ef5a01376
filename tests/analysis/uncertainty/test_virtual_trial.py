"""Trials simulated in each draw, and distributions for the options of policies."""

import numpy as np
import pytest
from polars.testing import assert_frame_equal
from pytest import approx
from scipy import stats

import nevisim as ns
from nevisim.analysis.uncertainty.draws import Draws
from nevisim.analysis.uncertainty.virtual_trial import OUTCOMES, TrialDesign, VirtualTrial
from nevisim.cohorts.scenario import DEFAULT, value_of
from nevisim.simulator.generated.groups import Group

CERTAIN = {key: value_of(DEFAULT, key) for key in DEFAULT.uncertainty}
SMALL = CERTAIN | {"cohort.mean_lesions": 8, "cohort.years": 2, "melanoma.rate": 0.2}
FEE = {"economics.ai_fee": {"distribution": "uniform", "low": 0, "high": 60}}
RULES = {"none": "no-surveillance", "ai": "threshold:excise=0.05,monitor=0.05"}
CUT_OFF = '{distribution="uniform", low=0.06, high=0.9}'


def economics(policies=RULES, settings=(), **options):
    return ns.economics(None, policies, settings=SMALL | FEE | dict(settings), **options)


def normal_trial(effect, sizes, random):
    """Every outcome has an SD of 1, and differs between the arms by each draw's `effect`."""
    n, shape = np.array(sizes)[:, None, None], (2, len(sizes), len(OUTCOMES), len(effect))
    means = random.normal(np.array([0 * effect, effect])[:, None, None], n**-0.5, shape)
    variances = random.chisquare(n - 1, shape) / (n - 1) / n
    return VirtualTrial(TrialDesign(("A", "B"), 1, sizes), means, variances)


def test_power_is_that_of_the_t_test():
    """Cohen's table: a difference of half an SD needs 64 in each arm for a power of 80%."""
    random = np.random.default_rng(0)
    for effect, power in ((0, 0.05), (0.5, 0.80)):
        found = normal_trial(np.full(3000, effect), (64,), random).power()
        assert found["power"].mean() == approx(power, abs=0.008)


def test_the_evsi_of_a_trial_has_its_closed_form_and_none_comes_from_noise():
    random, sizes = np.random.default_rng(0), (2, 8, 200)
    effect, noise = random.normal(size=(2, 8000))
    draws = Draws(["A", "B"], np.zeros((2, 8000)), np.array([0 * effect, effect + noise]))
    (found,) = normal_trial(effect, sizes, random).evsi(["visits"], draws, [1])
    truth = stats.norm.pdf(0) / np.sqrt(1 + 1 / np.array(sizes))  # the control is always 0
    assert [gain.value for gain in found] == approx(truth, abs=0.025)
    (idle,) = normal_trial(0 * effect, sizes, random).evsi(list(OUTCOMES)[:2], draws, [1])
    assert all(gain.value <= 2 * gain.error + 1e-12 for gain in idle)


def test_identical_arms_have_other_patients_and_seldom_differ():
    arms = {"trial_arms": ["ai", "ai"], "sample_size": [30, 60], "trial_years": 1}
    power = economics(patients=20, draws=100, trial="visits", **arms).trial_power
    common = power.filter(power["outcome"].is_in(["benign_excised", "melanomas"]))
    assert 0.01 < common["power"].mean() < 0.09


def test_a_trial_counts_what_simulate_does_and_serves_only_later_patients():
    people = {"population": 100, "decision_years": 4, "population_discount": 0}
    trial = {"trial": "benign_excised, visits", "sample_size": 400, "trial_years": 1.5}
    result = economics(patients=20, draws=10, **trial, **people)
    power = {row["outcome"]: row for row in result.trial_power.to_dicts()}
    alone = ns.simulate(None, RULES, settings=SMALL | {"cohort.years": 1.5}, patients=4000).summary
    for outcome in ("benign_excised", "visits"):
        row = power[outcome]
        assert (row["control_mean"], row["power"], row["finds_more"]) == (0, 1, 1)
        assert row["intervention_mean"] == approx(alone[outcome][1] / 4000, rel=0.15)
    assert result.evsi["people", "participants"].rows() == [(200, 800)]
    assert "is 100% for benign lesions excised, and 100% for visits" in " ".join(result.findings())


def test_an_option_is_drawn_and_the_base_case_keeps_its_value():
    key, wide = "strategies.ai.policy.excise", {"scores.suspicious_share": 1}
    wide |= {"economics.excision_cost": 1e6, "melanoma.rate": 0}
    result = economics(settings=wide, patients=200, draws=8, draw_options={key: CUT_OFF})
    assert stats.spearmanr(result.draws[key], result.draws["cost_ai"]).statistic < -0.9
    assert_frame_equal(result.summary, economics(settings=wide, patients=200).summary)
    with pytest.raises(ns.InputError, match=r"A draw of .*exise is impossible"):
        economics(patients=5, draws=2, draw_options={"strategies.ai.policy.exise": CUT_OFF})


def test_workers_and_a_resumed_run_give_the_same_research(tmp_path):
    pytest.importorskip("distributed")
    asked = {"trial": "melanomas", "evsi": "economics.ai_fee:normal=20", "sample_size": [5, 20]}
    asked |= {"patients": 20, "draws": 52, "draw_options": {"strategies.ai.policy.excise": CUT_OFF}}
    plain = economics(**asked)
    for other in (economics(**asked, store=tmp_path, workers=n) for n in (1, None)):
        for name in ("draws", "evsi", "trial_power"):
            assert_frame_equal(getattr(other, name), getattr(plain, name), check_exact=True)
    assert "Parts reused from an earlier run: 4." in other.notes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trial": "visit"}, "Did you mean 'visits'"),
        ({"trial": "visits", "policies": ["naive", "change", "threshold"]}, "--trial-arm twice"),
        ({"trial": "visits", "trial_arms": ["none", "AI"]}, "no strategy 'AI'"),
        ({"trial": "visits", "sample_size": 1}, "from 2 to 100,000"),
        ({"trial": "visits", "settings": {"clinic.visits_per_day": 5}}, "independent patients"),
        ({"trial_years": 2}, "needs --trial"),
        ({"population": 9, "policies": "naive"}, "two strategies"),
        ({"draw_options": {"ai.excise": CUT_OFF}}, "strategies.NAME.policy.OPTION"),
        ({"draw_options": {"strategies.ai.policy.excise": "0.2"}}, "--draw-option takes"),
    ],
)
def test_bad_input_is_refused_before_any_simulation(monkeypatch, options, message):
    monkeypatch.setattr(Group, "open", lambda *_, **__: pytest.fail("it simulated"))
    with pytest.raises(ns.InputError, match=message):
        economics(draws=2, **options)
