import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import nevisim as ns
from nevisim.policies.observation import first_sight
from nevisim.policies.policy import Training
from nevisim.policies.rules.clinician_rates import following_in_the_paper, habits_from
from nevisim.policies.specs import make_policy, policy_files

REWARDS = ns.read_rewards("default")
MELANOMA = np.arange(40_000) % 2 == 1
SCORE = expit(np.random.default_rng(0).normal(3.0 * MELANOMA - 3))
SEEN = first_sight(SCORE, np.array([0, len(SCORE)]))


def fitted(spec, seed=0):
    training = Training(SEEN, MELANOMA.astype(np.int8), np.ones(len(SCORE)), REWARDS, seed)
    return make_policy(spec, spec, REWARDS, "cpu").fit(training)


def test_alone_it_has_the_readers_rates_and_the_noise_that_theory_gives():
    policy = fitted("clinician")
    excised = policy.act(SEEN) == ns.Action.EXCISE
    assert excised[MELANOMA].mean() == pytest.approx(0.605, abs=0.012)
    assert excised[~MELANOMA].mean() == pytest.approx(0.117, abs=0.008)
    # Binormal: 3 / sqrt(1 + noise^2) = z(0.605) - z(0.117) = 1.4564
    assert policy.describe()["noise"] == pytest.approx(1.801, abs=0.03)


def test_advice_is_followed_as_often_as_asked():
    alone = fitted("clinician").act(SEEN)
    advice = "threshold:excise=0.2,monitor=0.1"
    advised = make_policy(advice, advice, REWARDS, "cpu").act(SEEN)
    assert (fitted(f"clinician:advice={advice},follow=0").act(SEEN) == alone).all()
    assert (fitted(f"clinician:follow=1,advice={advice}").act(SEEN) == advised).all()
    done = fitted(f"clinician:advice={advice},follow_more=0.8,follow_less=0.3").act(SEEN)
    assert (done == advised)[advised > alone].mean() == pytest.approx(0.8, abs=0.02)
    assert (done == advised)[advised < alone].mean() == pytest.approx(0.3, abs=0.03)


def test_default_following_gives_the_papers_aided_sensitivities():
    more, less = following_in_the_paper()
    for model, aided in (0.614, 0.694), (0.795, 0.839):
        reached = 0.624 + more * 0.376 * model - less * 0.624 * (1 - model)
        assert reached == pytest.approx(aided, abs=0.002)


def test_a_replay_draws_by_lesion_and_seed_whatever_the_folds():
    rows = pl.DataFrame(
        {"lesion_id": range(6000), "score": SCORE[:6000], "target": MELANOMA[:6000]}
    )
    policy = fitted("clinician")

    class Fixed:
        def fit(self, training):
            return policy

        def __deepcopy__(self, memo):
            return self

    policies = {"whole": policy, "folded": Fixed(), "reseeded": fitted("clinician", seed=1)}
    actions = ns.replay(rows, policies).actions
    assert (actions["whole"] == actions["folded"]).all()
    assert (actions["whole"] != actions["reseeded"]).mean() > 0.1


def test_a_replay_says_where_the_default_comes_from():
    result = ns.replay(policies=["clinician", "clinician:advice=threshold"])
    assert "fitted to the paper's rates" in " ".join(result.notes())


def test_the_default_rates_are_those_of_the_votes(data):
    habits = habits_from(data / "readers/test_set_isic_derms.csv", None)
    assert (round(habits.sensitivity, 3), round(habits.false_positives, 3)) == (0.605, 0.117)


def test_it_is_fitted_to_a_study(tmp_path):
    lines = ["reader,case,arm,truth,management,advice"]
    alone = ["excise"] * 3 + ["dismiss"] + ["excise", "monitor", "dismiss", "dismiss"]
    aided = ["excise"] * 4 + ["excise", "dismiss", "dismiss", "dismiss"]
    for case in range(8):
        truth, advice = ("mel", "excise") if case < 4 else ("nv", "dismiss")
        lines += [f"a,{case},alone,{truth},{alone[case]},"]
        lines += [f"a,{case},aided,{truth},{aided[case]},{advice}"]
    (file := tmp_path / "study.csv").write_text("\n".join(lines))
    spec = f"clinician:data={file},advice=naive"
    habits = fitted(spec).habits
    assert (habits.sensitivity, habits.false_positives, habits.monitoring) == (0.75, 0.25, 0.25)
    assert (habits.follow_more, habits.follow_less) == (1, 0.5)
    monitored = fitted(f"clinician:data={file}").act(SEEN) == ns.Action.MONITOR
    assert monitored[~MELANOMA].mean() == pytest.approx(0.25, abs=0.012)
    files = policy_files({"a": spec, "b": "clinician:advice=net.safetensors"})
    assert sorted(path.name for path in files) == ["net.safetensors", "study.csv"]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("clinician:sensitivity=0.999", "finds only 96"),
        ("clinician:sensitivity=0.1", "false_positives < sensitivity"),
        ("clinician:follow=0.5", "nothing to follow"),
        ("clinician:advice=perfect", "cannot give advice"),
        ("clinician:advice=naive,folow=1", "Did you mean 'follow'"),
        ("clinician:advice=naive,follow=2", "from 0 to 1"),
    ],
)
def test_bad_specs(spec, message):
    with pytest.raises(ns.InputError, match=message):
        fitted(spec)


def test_a_simulation_draws_by_patient_whatever_the_grouping(monkeypatch):
    policies = ["clinician", "clinician:advice=naive,follow=0", "clinician:advice=naive"]
    whole = ns.simulate(policies=policies, patients=60, years=3)
    alone, deaf, aided = whole.summary.drop("policy").rows()
    assert alone == deaf != aided
    assert "fitted to the paper's rates" in " ".join(whole.notes())
    monkeypatch.setattr("nevisim.simulator.generated.groups.MOST_PER_GROUP", 7)
    monkeypatch.setattr("nevisim.analysis.study.study.Study.prepare", lambda *_, **__: whole.study)
    grouped = ns.simulate(policies=policies, patients=60, years=3)
    counts = ["benign_excised", "melanomas_caught", "decisions"]
    assert grouped.summary.select(counts).equals(whole.summary.select(counts))
