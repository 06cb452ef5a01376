import numpy as np
import polars as pl
import pytest
from scipy.optimize import lsq_linear
from scipy.special import expit, ndtri

import nevisim as ns
from nevisim.policies.rules.reader_habits import habits_from
from nevisim.policies.specs import policy_files

MELANOMA = np.arange(40_000) % 2 == 1
SCORE = expit(np.random.default_rng(0).normal(3.0 * MELANOMA - 3))
ROWS = pl.DataFrame({"score": SCORE, "target": MELANOMA})
SMALL = {"cohort.mean_lesions": 40, "melanoma.rate": 0.1}


def replayed(*specs, rows=ROWS, **options):
    """Each policy's actions, and then whether each row is a melanoma."""
    result = ns.replay(rows, specs, **options)
    return *(result.actions[spec] for spec in specs), ns.read_cohort(rows).rows[
        "diagnosis"
    ].to_numpy() == 1


def test_in_a_replay_it_has_the_readers_rates():
    actions, melanoma = replayed("clinician")
    assert (actions[melanoma] == ns.Action.EXCISE).mean() == pytest.approx(0.605, abs=0.012)
    assert (actions[~melanoma] == ns.Action.EXCISE).mean() == pytest.approx(0.117, abs=0.008)


def test_it_may_be_better_than_the_classifier():
    actions, melanoma = replayed("clinician:sensitivity=0.999")
    assert (actions[melanoma] == ns.Action.EXCISE).mean() == pytest.approx(0.999, abs=0.001)


def test_advice_is_followed_as_often_as_asked():
    advice = "threshold:excise=0.2,monitor=0.1"
    ways = "follow=0", "follow=1", "follow_more=0.8,follow_less=0.3"
    specs = (f"clinician:advice={advice},{way}" for way in ways)
    alone, advised, deaf, obedient, done, _ = replayed("clinician", advice, *specs)
    assert (deaf == alone).all() and (obedient == advised).all()
    assert (done == advised)[advised > alone].mean() == pytest.approx(0.8, abs=0.02)
    assert (done == advised)[advised < alone].mean() == pytest.approx(0.3, abs=0.03)


def test_default_following_gives_the_papers_aided_sensitivities():
    """Readers had 62.4% alone. Each model's sensitivity, and the readers' with it, follow."""
    model, aided = np.array([0.614, 0.795]), np.array([0.694, 0.839])
    disagreements = np.column_stack([0.376 * model, -0.624 * (1 - model)])
    best = lsq_linear(disagreements, aided - 0.624, (0, 1), "bvls").x
    doctor = ns.read_scenario().doctor
    assert [doctor.follow_more, doctor.follow_less] == pytest.approx(best, abs=0.001)
    assert 0.624 + disagreements @ best == pytest.approx(aided, abs=0.002)


def test_a_replay_draws_by_lesion_and_seed_whatever_the_folds():
    rows = ROWS[:6000].with_row_index("lesion_id")
    whole, folded, _ = replayed("clinician", "clinician:advice=threshold,follow=0", rows=rows)
    assert (whole == folded).all()
    assert (whole != replayed("clinician", rows=rows, seed=1)[0]).mean() > 0.1


def test_patients_own_tables_do_not_change_what_a_doctor_sees():
    rows = ROWS[:2000].with_row_index("lesion_id")
    plain, personal = (
        replayed("clinician", rows=each, seed=1)[0]
        for each in (rows, rows.with_columns(excisions_per_melanoma=30))
    )
    assert (plain == personal).all()


def test_a_replay_says_where_the_defaults_come_from():
    notes = " ".join(ns.replay(policies=["clinician", "clinician:advice=threshold"]).notes())
    assert "fitted to the paper's rates" in notes and "impressions are simulated" in notes


def test_the_default_rates_are_those_of_the_votes(data):
    habits = habits_from(data / "readers/test_set_isic_derms.csv", None)
    assert (round(habits["sensitivity"], 3), round(habits["false_positives"], 3)) == (0.605, 0.117)


def test_it_is_fitted_to_a_study(tmp_path):
    lines = ["reader,case,arm,truth,management,advice"]
    alone = ["excise"] * 3 + ["dismiss"] + ["excise", "monitor", "dismiss", "dismiss"]
    aided = ["excise"] * 4 + ["excise", "dismiss", "dismiss", "dismiss"]
    for case in range(8):
        truth, advice = ("mel", "excise") if case < 4 else ("nv", "dismiss")
        lines += [f"a,{case},alone,{truth},{alone[case]},"]
        lines += [f"a,{case},aided,{truth},{aided[case]},{advice}"]
    (file := tmp_path / "study.csv").write_text("\n".join(lines))
    rates = {"sensitivity": 0.75, "false_positives": 0.25, "monitoring": 0.25}
    assert habits_from(file, None) == rates | {"follow_more": 1, "follow_less": 0.5}
    actions, melanoma = replayed(f"clinician:data={file}")
    assert (actions[~melanoma] == ns.Action.MONITOR).mean() == pytest.approx(0.25, abs=0.012)
    specs = {"a": f"clinician:data={file},advice=naive", "b": "usual-care:advice=net.safetensors"}
    assert sorted(path.name for path in policy_files(specs)) == ["net.safetensors", "study.csv"]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("clinician:sensitivity=0.1", "false_positives < sensitivity"),
        ("clinician:follow=0.5", "nothing to follow"),
        ("clinician:advice=perfect", "cannot give advice"),
        ("usual-care:advice=clinician", "cannot give advice"),
        ("clinician:advice=naive,folow=1", "Did you mean 'follow'"),
        ("clinician:advice=naive,follow=2", "from 0 to 1"),
        ("clinician:sensitivity=0.99", "featureless_share"),
    ],
)
def test_bad_specs(spec, message):
    with pytest.raises(ns.InputError, match=message):
        ns.simulate(policies=spec, patients=5)


def test_a_simulation_draws_by_patient_whatever_the_grouping(monkeypatch):
    policies = ["usual-care", "usual-care:advice=naive,follow=0", "usual-care:advice=naive"]
    whole = ns.simulate(policies=policies, patients=60, years=3)
    alone, deaf, aided = whole.summary.drop("policy").rows()
    assert alone == deaf != aided
    assert "fitted to the paper's rates" in " ".join(whole.notes())
    monkeypatch.setattr("nevisim.simulator.generated.groups.MOST_PER_GROUP", 7)
    grouped = ns.simulate(policies=policies, patients=60, years=3)
    counts = ["benign_excised", "melanomas_caught", "decisions"]
    assert grouped.summary.select(counts).equals(whole.summary.select(counts))


@pytest.mark.parametrize("established", [0, 3])
def test_no_change_to_the_classifier_changes_an_unaided_doctors_events(tmp_path, established):
    ROWS[:2000].with_columns(patient_id=pl.int_range(2000) // 10).write_csv(tmp_path / "other.csv")
    classifiers = [
        {"scores.auc": 0.85},
        {"scores.auc": 0.99, "scores.noise_share": 0.7, "scores.lesion_persistence": 0.2},
        {"scores.files": [tmp_path / "other.csv"]},
    ]
    settings = SMALL | {"cohort.years_established": established}
    first, *others = (
        ns.simulate(
            policies=["usual-care", "clinician", "naive"], patients=500, settings=settings | own
        )
        for own in classifiers
    )
    unaided = pl.col("policy") != "naive"
    for other in others:
        assert not other.summary.equals(first.summary)
        for table in "summary", "melanomas", "clinic":
            assert (
                getattr(other, table).filter(unaided).equals(getattr(first, table).filter(unaided))
            )


ONE_LOOK = {
    "cohort.mean_lesions": 10,
    "melanoma.rate": 0.3,
    "scores.suspicious_share": 1,
    "scores.months_to_develop": 0,
    "clinic.excision_wait_days": 0,
}


def test_given_rates_are_met_at_one_look_despite_featureless_melanomas():
    spec = "clinician:sensitivity=0.7,false_positives=0.2"
    row = ns.simulate(policies=spec, patients=20_000, years=0.001, settings=ONE_LOOK).summary.row(
        0, named=True
    )
    assert row["melanomas_caught"] / row["melanomas"] == pytest.approx(0.7, abs=0.012)
    assert row["benign_excised"] / (row["decisions"] - row["melanomas"]) == pytest.approx(
        0.2, abs=0.005
    )


def test_impressions_correlate_with_the_classifier_as_stated():
    pairs = []

    def watch(seen):
        pairs.append((seen.impression.copy(), seen.score.copy()))
        return np.zeros(len(seen), np.int8)

    settings = ONE_LOOK | {"melanoma.rate": 0, "doctor.correlation": 0.8}
    result = ns.simulate(policies=watch, patients=5000, years=0.001, settings=settings)
    impression, score = np.hstack(pairs)
    latent = ndtri((score.argsort().argsort() + 0.5) / len(score))
    lasting_parts = 0.75 * result.study.world.scores.variances.lesion
    assert (impression.mean(), impression.std()) == pytest.approx((0, 1), abs=0.02)
    assert np.corrcoef(impression, latent)[0, 1] == pytest.approx(
        0.8 * lasting_parts**0.5, abs=0.015
    )


def test_a_clinic_may_lack_either_step():
    strategies = ["usual-care", "usual-care@photography=0", "usual-care@dermoscopy=0"]
    result = ns.simulate(policies=strategies, patients=3000, settings=SMALL)
    both, no_photographs, no_dermoscopy = result.clinic.rows(named=True)
    assert both["photograph_share"] > 0.1 and no_photographs["photograph_share"] == 0
    assert both["dermoscopy_share"] > 0.1 and no_dermoscopy["dermoscopy_share"] == 0
    assert no_dermoscopy["lesions_monitored"] == result.summary["recall_visits"][2] == 0
    assert both["self_detected_share"] < no_photographs["self_detected_share"]
