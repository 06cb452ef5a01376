from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import nevisim as ns
from nevisim.policies.policy import Learner, Policy

FITTED = ["threshold", "threshold:sensitivity=0.8", "expected-reward", "dqn:updates=30"]
TALLIES = ["melanomas_caught", "melanomas_monitored", "melanomas_missed"]
TALLIES += ["benign_excised", "benign_monitored"]


def generated(prefix="", seed=0, lesions=1200):
    random = np.random.default_rng(seed)
    score = random.beta(1, 6, lesions)
    return pl.DataFrame(
        {
            "patient_id": [f"{prefix}P{number // 6}" for number in range(lesions)],
            "lesion_id": [f"{prefix}L{number}" for number in range(lesions)],
            "score": score,
            "target": (random.random(lesions) < score).astype(int),
        }
    )


@pytest.fixture(scope="module")
def isic(data):
    names = "ISIC_2020_Training_GroundTruth_v2.csv", "oof_768_ef5_01.csv"
    return ns.read_cohort(*(data / "isic2020" / name for name in names))


def test_fixed_policies_on_isic(isic):
    result = ns.replay(isic, ["dismiss-all", "naive", "threshold:excise=0.2,monitor=0.1"])
    expected = [(0, 0, 581, 0, 0), (167, 0, 414, 184, 0), (299, 115, 167, 789, 1100)]
    assert result.summary.select(TALLIES).rows() == expected
    assert result.summary["reward"].to_list() == pytest.approx([-5810, -4324, -3259])
    assert result.summary.select("patients", "lesions").row(0) == (2056, 32692)
    assert any("434" in note for note in result.notes())


def test_expected_reward_on_isic(isic):
    assert ns.replay(isic, "expected-reward").summary["reward"][0] == pytest.approx(-3245, abs=40)
    for weighting, caught, excised in ("natural", 134, 129), ("balanced", 506, 5110):
        result = ns.replay(isic, "expected-reward", rewards="paper-monitoring", weighting=weighting)
        expected = (caught, 0, 581 - caught, excised, 0)
        assert result.summary.select(TALLIES).row(0) == pytest.approx(expected, rel=0.05)
    assert "monitor is never the best action" in result.views()[-1].caption


def test_dqn_nearly_matches_the_exact_policy_on_isic(isic):
    # benchmarks/dqn_gain.py has both score files, five folds and three seeds.
    result = ns.replay(isic, ["dismiss-all", "expected-reward", "dqn"], folds=2)
    nothing, exact, learned = result.summary["reward"]
    assert learned - nothing >= 0.95 * (exact - nothing)


@pytest.mark.parametrize("weighting", ["natural", "balanced"])
def test_a_folds_labels_never_reach_its_own_decisions(weighting):
    cohort = generated()
    before = ns.replay(cohort, FITTED, folds=3, weighting=weighting).decisions
    held_out = pl.col("patient_id").is_in(before.filter(fold=0)["patient"].to_list())
    flipped = cohort.with_columns(target=pl.col("target") ^ held_out.cast(int))
    after = ns.replay(flipped, FITTED, folds=3, weighting=weighting).decisions
    assert after.filter(fold=0).equals(before.filter(fold=0))
    assert all(not after.filter(policy=p).equals(before.filter(policy=p)) for p in FITTED)
    assert before.select("patient", "fold").n_unique() == before["patient"].n_unique()


def test_nor_do_they_over_several_visits():
    rows = ns.built_in_cohort().rows.head(6000)
    cohort, policies = replace(ns.built_in_cohort(), rows=rows), [*FITTED, "change"]
    before = ns.replay(cohort, policies, folds=2).decisions.filter(fold=0)
    held_out = pl.col("patient_id").is_in(before["patient"].to_list())
    swapped = pl.when(held_out).then(6 - pl.col("diagnosis")).otherwise("diagnosis")
    after = ns.replay(replace(cohort, rows=rows.with_columns(diagnosis=swapped)), policies, folds=2)
    assert after.decisions.filter(fold=0).equals(before)


def test_the_seed_fixes_the_result_whatever_the_order_of_rows():
    cohort = generated()
    one = ns.replay(cohort, FITTED, folds=2, seed=3)
    shuffled = ns.replay(cohort.sample(fraction=1, shuffle=True, seed=1), FITTED, folds=2, seed=3)
    for table in "summary", "intervals", "differences", "decisions", "curve":
        assert getattr(one, table).equals(getattr(shuffled, table))
    assert (ns.replay(cohort, "naive", folds=2, seed=4).fold != one.fold).any()


def test_the_built_in_cohort_has_the_papers_size_and_says_it_is_simulated():
    result = ns.replay(policies=["perfect", "excise-all"])
    assert result.summary.select("patients", "lesions", "melanomas").row(0) == (524, 7375, 55)
    assert result.summary.select(TALLIES).rows() == [(55, 0, 0, 0, 0), (55, 0, 0, 7320, 0)]
    assert result.simulated


def test_intervals_resample_patients_and_differences_are_paired():
    # 400 patients, each with five melanomas that are all caught or all missed.
    patient = np.repeat(np.arange(400), 5)
    cohort = pl.DataFrame({"patient_id": patient, "score": patient % 2 * 0.9, "target": 1})
    result = ns.replay(cohort.with_row_index("lesion_id"), ["naive", "threshold:excise=0.6"])
    half_width = 1.96 * (0.25 / 400) ** 0.5
    expected = (0.5, 0.5 - half_width, 0.5 + half_width)
    assert result.comparison.interval("naive", "sensitivity") == pytest.approx(expected, abs=0.005)
    assert result.comparison.difference("naive", "threshold:excise=0.6", "reward") == (0, 0, 0)


def test_a_ratio_to_nothing_has_no_value():
    result = ns.replay(generated(), "dismiss-all")
    assert result.summary["benign_excised_per_melanoma_caught"][0] is None


def test_it_says_when_the_network_loses():
    result = ns.replay(generated(), ["expected-reward", "dqn:updates=1"], folds=2)
    assert any("does not beat the simple rule expected-reward" in s for s in result.findings())


def test_fitting_on_one_cohort_and_reporting_on_another():
    training, test = generated("a"), generated("b", seed=1)
    result = ns.replay(test, FITTED, fit_on=training)
    relabelled = ns.replay(test.with_columns(target=0), FITTED, fit_on=training)
    assert result.decisions.equals(relabelled.decisions)
    melanomas = np.sort(training.filter(target=1)["score"])
    cut_off = result.fitted["threshold:sensitivity=0.8"][0].excise
    assert cut_off == melanomas[len(melanomas) // 5]


@pytest.mark.parametrize(("kind", "shared"), [("patient", "aP7"), ("lesion", "aL7")])
def test_one_shared_id_is_refused(kind, shared):
    test = generated("b")
    test[0, f"{kind}_id"] = shared
    with pytest.raises(ns.InputError, match=f"1 of this cohort's ids, such as {kind} '{shared}'"):
        ns.replay(test, "threshold", fit_on=generated("a"))


def test_without_ids_only_the_same_file_is_recognised():
    one, other = (generated(seed=seed).select("score", "target") for seed in (0, 1))
    notes = ns.replay(one, "threshold", fit_on=other).notes()
    assert any("cannot be ruled out" in note for note in notes)
    with pytest.raises(ns.InputError, match="these very lesions"):
        ns.replay(one, "threshold", fit_on=one.reverse())


def test_a_saved_network_runs_on_other_patients_only(tmp_path):
    training, test, path = generated("a"), generated("b", seed=1), tmp_path / "q.safetensors"
    spec = "dqn:updates=30"
    folded = ns.replay(training, spec, folds=2, save_network=path)
    direct = ns.replay(test, spec, fit_on=training)
    assert (ns.replay(test, [path]).actions[str(path)] == direct.actions[spec]).all()
    for network in path, folded.fitted[spec][0]:
        with pytest.raises(ns.InputError, match="was fitted on"):
            ns.replay(training, [network])
    with pytest.raises(ns.InputError, match="can choose 'monitor'"):
        ns.replay(test, [path], rewards="paper-expert-1")
    assert b"aP1" not in path.read_bytes()


def test_the_note_of_a_fitted_policy_is_shown_once():
    class Fitted(Policy):
        note = "It never excises."

        def act(self, seen):
            return np.zeros(len(seen), np.int8)

    class Own(Learner):
        def fit(self, training):
            return Fitted()

    assert ns.replay(generated(), {"own": Own()}).notes().count("own: It never excises.") == 1


def test_an_audit_gives_the_decisions_that_were_tallied():
    result = ns.replay(policies=["threshold:excise=0.1,monitor=0.04", "expected-reward"])
    patient = result.decisions.filter(policy="expected-reward", action="excise")["patient"][0]
    for policy in result.actions:
        audited, decided = (
            result.audit(patient, policy),
            result.decisions.filter(policy=policy, patient=patient),
        )
        assert (
            audited.select("lesion", "action").rows() == decided.select("lesion", "action").rows()
        )
    assert audited["value_dismiss"].to_numpy() == pytest.approx(-10 * audited["risk"].to_numpy())
