import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st
from polars.testing import assert_frame_equal
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import nevisim as ns
from nevisim.analysis.simulation import api
from nevisim.analysis.simulation.time_to_event import cumulative_incidence
from nevisim.analysis.study import Study
from nevisim.cohorts.model import Population, World
from nevisim.cohorts.scenario import SETTINGS
from nevisim.cohorts.scenario.scenario import MOST_PATIENTS
from nevisim.simulator.generated import groups as following
from nevisim.simulator.training import patients as training_patients

RULE = "change:excise=0.5,monitor=0.08"
SMALL = {"cohort.mean_lesions": 12, "melanoma.rate": 0.1}
ONE_CLINIC = {"cohort.replications": 1}
DEADLY = SMALL | ONE_CLINIC | {"melanoma.fast_share": 1, "melanoma.fast_growth": 1}
DEADLY |= {f"survival.{stage}": 0.01 for stage in ("iib", "iic", "iii", "iv")}
FAITHFUL = {"clinic.drop_out": 0, "clinic.routine_attendance": 1, "clinic.recall_attendance": 1}
UNNOTICED = {"melanoma.self_detection_in_situ": 0, "melanoma.self_detection_per_mm": 0}


@pytest.fixture
def immortal(tmp_path):
    (tmp_path / "life.csv").write_text("age,qx\n" + "".join(f"{age},0\n" for age in range(120)))
    return {"cohort.life_table": tmp_path / "life.csv"}


def test_a_policy_that_discards_random_numbers_changes_nothing():
    def plain(seen):
        return np.where(seen.score > 0.3, 2, (seen.score > 0.1) * 1)

    def fidgety(seen):
        np.random.random(len(seen))  # noqa: NPY002 (the shared generator is the point)
        return plain(seen)

    result = ns.simulate(policies=[plain, fidgety], patients=300, settings=SMALL)
    assert_frame_equal(result.timeline(7, "plain"), result.timeline(7, "fidgety"))
    numbers = result.differences.select("difference", "low", "high").drop_nulls()
    assert len(numbers) > 20 and not numbers.to_numpy().any()


def test_an_eleventh_patient_leaves_the_first_ten_alone():
    ten, eleven = (ns.simulate(policies=RULE, patients=n, settings=SMALL) for n in (10, 11))
    assert_frame_equal(ten.cohort(), eleven.cohort().filter(pl.col("patient_id") != "S0000010"))
    assert_frame_equal(ten.melanomas, eleven.melanomas.filter(pl.col("patient") < 10))


def test_groups_and_threads_change_nothing(monkeypatch):
    whole = ns.simulate(policies=RULE, patients=500, settings=DEADLY)
    monkeypatch.setattr(following, "LESIONS_PER_GROUP", 500)
    pieces = ns.simulate(policies=RULE, patients=500, settings=DEADLY)
    assert_frame_equal(whole.summary, pieces.summary)
    assert_frame_equal(whole.melanomas, pieces.melanomas)


@pytest.mark.parametrize("interval", [30, 365])
def test_onset_does_not_depend_on_visits(immortal, interval):
    settings = immortal | {
        "cohort.mean_lesions": 3,
        "cohort.lesions_spread": 0,
        "melanoma.rate": -np.log(0.8),
        "melanoma.risk_spread": 0,
        "melanoma.years_unchecked": 0,
        "clinic.routine_interval_days": interval,
    }
    result = ns.simulate(policies="dismiss-all", patients=40_000, years=1, settings=settings)
    assert result.melanomas["patient"].n_unique() / 40_000 == pytest.approx(0.2, abs=0.006)


def test_no_visit_falls_on_the_horizon(immortal):
    settings = immortal | FAITHFUL | {"clinic.routine_interval_days": 73, "melanoma.rate": 0}
    result = ns.simulate(policies="dismiss-all", patients=4, years=5, settings=settings)
    assert result.summary["visits"][0] == 4 * 25
    visits = result.timeline(0).filter(event="routine visit")["day"].unique().sort()
    assert visits.to_list() == list(range(0, 1825, 73))


def test_attendance_and_drop_out(immortal):
    settings = immortal | {"cohort.mean_lesions": 1, "melanoma.rate": 0}
    row = ns.simulate(policies="dismiss-all", patients=40_000, settings=settings).summary
    expected = 1 + sum(0.9 * 0.97**year for year in range(1, 10))
    assert row["visits"][0] / 40_000 == pytest.approx(expected, rel=0.005)


def test_earlier_excision_never_brings_death_earlier():
    result = ns.simulate(
        policies=["no-surveillance", RULE, "perfect"], patients=3000, settings=DEADLY
    )
    days = result.melanomas.pivot("policy", index=["patient", "lesion"], values="death_day")
    none, rule, perfect = days.drop_nulls().to_numpy()[:, 2:].T
    assert (none <= rule).all() and (none <= perfect).all()
    assert (none < rule).sum() > 20


@pytest.mark.parametrize("capacity", [None, 4])
def test_death_never_improves_the_reward(capacity):
    settings = DEADLY | {"clinic.visits_per_day": capacity}
    cured = {f"survival.{stage}": 1 for stage in ("ia", "ib", "iia", "iib", "iic", "iii", "iv")}
    deadly, harmless = (
        ns.simulate(policies=RULE, patients=1500, settings=s).summary
        for s in (settings, settings | cured)
    )
    assert deadly["melanoma_deaths_before_horizon"][0] > 50 and harmless["melanoma_deaths"][0] == 0
    assert deadly["visits"][0] < harmless["visits"][0]
    assert_frame_equal(*(row.select("reward", "months_undetected") for row in (deadly, harmless)))


@given(
    seed=st.integers(0, 10**6),
    interval=st.integers(30, 800),
    recall=st.integers(20, 400),
    excisions=st.sampled_from([None, 0.05]),
    policy=st.sampled_from([RULE, "excise-all", "perfect", "threshold:excise=never,monitor=0"]),
)
def test_tallies_sum_and_excision_is_final(seed, interval, recall, excisions, policy):
    clinic = {
        "routine_interval_days": interval,
        "recall_interval_days": recall,
        "excisions_per_day": excisions,
    }
    result = ns.simulate({"clinic": clinic}, policy, patients=40, settings=DEADLY, seed=seed)
    row = result.summary.row(0, named=True)
    endings = ("caught", "monitored", "missed", "self_detected")
    assert row["melanomas"] == sum(row[f"melanomas_{word}"] for word in endings)
    benign = sum(row[f"benign_{word}"] for word in ("excised", "monitored", "dismissed"))
    assert row["lesions"] == row["melanomas"] + benign
    for word in (*endings, "averted"):
        assert len(result.melanomas.filter(outcome=word)) == row[f"melanomas_{word}"]
    decisions = result.audit(3)
    assert decisions.filter(pl.col("action").shift().over("lesion") == "excise").is_empty()
    assert decisions.filter("recall", ~pl.col("monitored")).is_empty()


def test_the_summary_from_the_melanomas_by_hand(immortal):
    cured = {f"survival.{stage}": 1 for stage in ("ia", "ib", "iia", "iib", "iic", "iii", "iv")}
    result = ns.simulate(policies=RULE, patients=2000, settings=SMALL | immortal | cured)
    row, melanomas = result.summary.row(0, named=True), result.melanomas
    days = melanomas["removed_day"].fill_null(3650).clip(upper_bound=3650) - melanomas["onset_day"]
    months = days.clip(0) / (365 / 12)
    assert row["melanomas_averted"] > 0 and row["months_undetected"] == pytest.approx(months.mean())
    tallies = (
        -row["benign_excised"]
        - 0.1 * (row["benign_monitored"] + row["recall_showings"])
        - 10 * (row["melanomas_missed"] + row["melanomas_self_detected"])
        - 6 * row["melanomas_monitored"]
    )
    assert row["reward"] == pytest.approx(tallies - 0.5 * months.sum())
    thickness = melanomas["thickness_mm"].drop_nulls()
    assert row["median_thickness_mm"] == pytest.approx(thickness.filter(thickness > 0).median())
    assert row["in_situ_share"] == pytest.approx((thickness == 0).mean())
    assert (melanomas["removed_day"] > 3650).any()  # those left in place grow on, and count


def test_ample_capacity_changes_nothing_and_scarce_capacity_binds():
    strategies = {
        "free": RULE,
        "ample": f"{RULE}@visits_per_day=1000,excisions_per_day=1000",
        "scarce": {"policy": RULE, "visits_per_day": 1},
    }
    result = ns.simulate(policies=strategies, patients=800, settings=SMALL | ONE_CLINIC)
    free, ample, scarce = result.summary.drop("policy").iter_slices(1)
    assert_frame_equal(free, ample)
    assert free["mean_excision_wait_days"][0] == 14
    assert scarce["visits"][0] <= 3650 + 365 < free["visits"][0]
    assert scarce["mean_visit_wait_days"][0] > 100


@pytest.mark.parametrize(("suspicious", "days", "share"), [(1, 91, 0.17), (0, 365, 0.04)])
def test_nevi_change_at_the_published_rates(suspicious, days, share):
    settings = {
        "scores.suspicious_share": suspicious,
        "clinic.recall_interval_days": days,
        "melanoma.rate": 0,
    }
    rows = ns.simulate(policies="naive", patients=400, years=1.1, settings=settings).cohort()
    compared = rows.filter(pl.col("date").diff().over("lesion_id").dt.total_days() == days)
    first = compared["date"] == compared["date"].min()
    assert compared.filter(first)["changed"].mean() == pytest.approx(share, rel=0.08)
    if suspicious:  # once found stable, they change as other nevi do
        settled = compared.filter(
            ~first, pl.col("lesion_id").is_in(compared.filter(first)["lesion_id"].implode())
        )
        assert settled["changed"].mean() == pytest.approx(1 - 0.96**0.25, rel=0.1)


def test_an_exported_cohort_replays_to_the_same_decisions(tmp_path, immortal):
    settings = SMALL | immortal | FAITHFUL | UNNOTICED | {"clinic.excision_wait_days": 0}
    settings |= {key: 1 for key in SETTINGS if key.startswith("survival.i")}  # as in an export
    rule = "threshold:excise=0.15"
    result = ns.simulate(policies=rule, patients=600, years=5, settings=settings)
    result.export(tmp_path / "cohort.csv")
    replayed = ns.replay(tmp_path / "cohort.csv", rule)
    same = ["decisions", "melanomas_caught", "melanomas_averted", "benign_excised"]
    assert replayed.simulated and result.summary["melanomas_averted"][0] > 0
    assert replayed.summary.select(same).row(0) == result.summary.select(same).row(0)


def first_visit(**more):
    settings = (
        UNNOTICED
        | {
            "cohort.mean_lesions": 16,
            "melanoma.rate": 0.2,
            "scores.suspicious_share": 1,
            "scores.months_to_develop": 0,
        }
        | more
    )
    rows = ns.simulate(policies="naive", patients=30_000, years=0.01, settings=settings).cohort()
    return rows.with_columns(melanoma=pl.col("diagnosis") == "melanoma")


def patient_context(rows):
    """The share of benign excisions that the patient's mean logit saves, at 62% sensitivity."""
    rows = rows.with_columns(own=logit(rows["score"].to_numpy()))
    inputs = rows.select("own", mean=pl.col("own").mean().over("patient_id")).to_numpy()
    melanoma = rows["melanoma"].to_numpy()
    both = LogisticRegression(C=1e4).fit(inputs, melanoma).decision_function(inputs)
    alone, helped = (
        (s[~melanoma] >= np.quantile(s[melanoma], 0.38)).sum() for s in (inputs[:, 0], both)
    )
    return 1 - helped / alone


@pytest.mark.parametrize("name", ["oof_768_ef5_01.csv", "oof_128_ef0_01.csv"])
def test_scores_are_like_the_file_they_were_fitted_to(data, name):
    files = [data / "isic2020" / "ISIC_2020_Training_GroundTruth_v2.csv", data / "isic2020" / name]
    real = ns.read_cohort(*files).rows.with_columns(melanoma=pl.col("diagnosis") == 1)
    made = first_visit(**{"scores.files": files})
    aucs = [roc_auc_score(rows["melanoma"], rows["score"]) for rows in (real, made)]
    assert aucs[1] == pytest.approx(aucs[0], abs=0.01)
    nevi = first_visit(**{"scores.files": files, "melanoma.rate": 0})
    for cut_off in 0.1, 0.2, 0.5:
        shares = [(rows.filter(melanoma=False)["score"] > cut_off).mean() for rows in (real, nevi)]
        assert shares[1] == pytest.approx(shares[0], rel=0.1)
    assert patient_context(made) == pytest.approx(patient_context(real), abs=0.1)


@pytest.mark.parametrize("auc", [0.8, 0.98])
def test_what_if_the_auc_were_different(auc):
    rows = first_visit(**{"scores.auc": auc})
    assert roc_auc_score(rows["melanoma"], rows["score"]) == pytest.approx(auc, abs=0.01)


def test_aalen_johansen_by_hand():
    """Of 10: one event, one competing and two censored; then three of the six left have it."""
    incidence = cumulative_incidence(np.array([[2, 0, 3], [1, 3, 0], [1, 0, 0]]))
    assert incidence == pytest.approx([0.1, 0.1 + 0.8 * 3 / 6, 0.5])


def test_time_to_detection_recovers_an_exponential():
    settings = SMALL | {
        "melanoma.never_invades_share": 1,
        "melanoma.years_unchecked": 8,
        "melanoma.self_detection_in_situ": 0.3,
        "cohort.mean_age": 20,
        "cohort.age_sd": 0,
    }
    result = ns.simulate(policies="no-surveillance", patients=20_000, settings=settings)
    found = result.time_to_detection.filter(month=48)["share_found"][0]
    assert found == pytest.approx(1 - np.exp(-1.2), abs=0.015)


def test_fitted_policies_are_fitted_on_other_patients():
    fits = [
        ns.simulate(policies=["threshold", "change"], patients=n, settings=SMALL) for n in (1, 3000)
    ]
    assert fits[0].run.details["fitted"] == fits[1].run.details["fitted"]
    naive = ns.simulate(policies="naive", patients=3000, settings=SMALL).summary["reward"][0]
    assert naive < fits[1].summary["reward"][0] < fits[1].summary["reward"][1]


def test_a_cohort_with_no_melanoma(tmp_path):
    result = ns.simulate(
        policies=["naive", "no-surveillance"], patients=3, settings={"melanoma.rate": 0}
    )
    ns.save(result, tmp_path)
    assert result.summary["months_undetected"].is_null().all()
    with pytest.raises(ns.InputError, match="too few melanomas"):
        ns.simulate(policies="threshold", settings={"melanoma.rate": 0})


def test_the_commands(cli, tmp_path):
    common = ["--policy", RULE, "--set", "cohort.mean_lesions=8", "--set", "melanoma.rate=0.5"]
    export, out = tmp_path / "cohort.parquet", tmp_path / "out"
    status, printed, _ = cli(
        "simulate", *common, "--patients", 50, "--export", export, "--out", out
    )
    assert status == 0 and "(simulated)" in printed and ns.read_cohort(export).simulated
    assert cli("repeat", out / "run.json", "--out", tmp_path / "again")[0] == 0
    assert (out / "summary.csv").read_text() == (tmp_path / "again" / "summary.csv").read_text()
    patient = pl.read_parquet(out / "melanomas.parquet").filter(outcome="caught").row(0, named=True)
    where = ["--patient", patient["patient"], "--lesion", patient["lesion"]]
    status, printed, _ = cli("timeline", *common, *where, "--out", tmp_path / "one")
    assert status == 0 and "melanoma arises" in printed
    events = pl.read_csv(tmp_path / "one" / "timeline.csv")
    excised = events.filter(event="excision", lesion=patient["lesion"])
    assert excised["day"].to_list() == [patient["removed_day"]]


def test_rows_left_out_of_the_score_files_are_reported(tmp_path):
    rows = ns.built_in_cohort().rows.unique("lesion_id", maintain_order=True)
    files = tmp_path / "labels.csv", tmp_path / "scores.csv"
    rows.select("lesion_id", target=pl.col("diagnosis") == 1).write_csv(files[0])
    rows.select("lesion_id", y_hat="score")[100:].write_csv(files[1])
    with pytest.raises(ns.InputError, match=r"--set scores\.columns=score=NAME"):
        ns.simulate(policies="naive", patients=5, scores=files)
    named = {"scores.columns": "score=y_hat"}
    for analysis in ns.simulate, ns.economics:
        notes = analysis(policies="naive", patients=5, scores=files, settings=named).notes()
        assert any("Left out: 100 of the 7,375 rows" in note for note in notes)


def test_one_function_is_enough_and_a_list_is_no_scenario():
    result = ns.simulate(policies=lambda seen: np.zeros(len(seen), int), patients=5)
    assert result.summary["benign_excised"].to_list() == [0]
    with pytest.raises(ns.InputError, match="policies="):
        ns.simulate(["naive"])


def test_training_patients_are_apart_and_weigh_as_the_cohort():
    world, table = World.of(ns.read_scenario(None, {"cohort.mean_lesions": 5})), ns.read_rewards()
    blocks = [(), (training_patients.VALIDATION,), (training_patients.EXPERIENCE,)]
    samples = [training_patients.TrainingSample.draw(world, table, 0, *first) for first in blocks]
    numbers = np.concatenate([sample.group.population.number for sample in samples])
    assert numbers.min() > MOST_PATIENTS and len(np.unique(numbers)) == len(numbers)
    cohort = Population(world, np.arange(200_000), 0)
    for sample in samples:
        melanomas = sample.weight[sample.group.population.melanomas.patient].sum()
        assert melanomas / len(sample.weight) == pytest.approx(
            len(cohort.melanomas) / 200_000, rel=0.07
        )


def test_a_melanoma_found_while_it_waits_is_not_caught():
    strategies = {"stuck": f"{RULE}@excision_wait_days=3650", "nothing": "no-surveillance"}
    result = ns.simulate(policies=strategies, patients=1000, settings=SMALL)
    assert result.summary["melanomas_self_detected"].n_unique() == 1
    assert result.melanomas.filter(outcome="caught")["removed_day"].min() >= 3650


def test_a_clinic_with_queues_gives_the_same_in_any_order_and_on_threads(monkeypatch):
    settings = {"cohort.mean_lesions": 5, "melanoma.rate": 0.3, "survival.iv": 0.001}
    settings |= {"clinic.visits_per_day": 1, "clinic.excisions_per_day": 0.2}
    scenario = ns.read_scenario(settings | {"cohort.patients": 400, "cohort.replications": 1})
    study = Study.prepare(scenario, ["naive", "usual-care"])
    plain = api.run_study(study, follow=lambda group, strategy: group.follow(strategy))
    monkeypatch.setattr(api, "SURE_OF_A_DEATH", 0)
    quick = api.run_study(study)
    assert plain.summary["melanoma_deaths_before_horizon"].min() > 0
    assert_frame_equal(quick.summary, plain.summary, rel_tol=1e-12)
    assert_frame_equal(quick.melanomas, plain.melanomas)
