import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit, logit

import nevisim as ns
from nevisim.analysis.sensitivity.cells import named_cells, with_cells
from nevisim.analysis.sensitivity.points import Axis, find_switches, read_axis

TALLIES = ["melanomas_caught", "melanomas_missed", "decisions", "reward"]
FIXED = ["dismiss-all", "excise-all"]


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """One visit of 2,000 lesions, with one score. 200 are melanomas."""
    random = np.random.default_rng(0)
    melanoma = np.arange(2000) < 200
    path = tmp_path_factory.mktemp("sweep") / "cohort.csv"
    columns = {
        "patient_id": [f"p{n % 200}" for n in random.permutation(2000)],
        "score": np.round(1 / (1 + np.exp(2 - 2 * melanoma - random.normal(size=2000))), 3),
        "diagnosis": np.where(melanoma, "melanoma", "nevus"),
    }
    pl.DataFrame(columns).write_csv(path)
    return path


@pytest.fixture(scope="module")
def classes():
    random, names = np.random.default_rng(1), ["mel", "bcc", "akiec", "bkl", "nv", "df", "vasc"]
    truth = random.choice(7, 900, p=[0.15, 0.1, 0.1, 0.1, 0.35, 0.1, 0.1])
    odds = np.exp(2 * np.eye(7)[truth] + random.normal(size=(900, 7)))
    frame = pl.DataFrame(odds / odds.sum(axis=1, keepdims=True), names, orient="row")
    return ns.read_cohort(frame.with_columns(diagnosis=np.take(names, truth)))


def assert_as_replayed(cohort, result, rows, **options):
    base = ns.replay(cohort, ["expected-reward"], rewards=result.rewards, **options)
    for row in result.summary.gather_every(len(result.summary) // rows).to_dicts():
        table = with_cells(
            result.rewards, np.array([row[key] for key in named_cells(result.rewards)])
        )
        replayed = ns.replay(cohort, ["expected-reward"], rewards=table, **options)
        both = base.decisions.join(replayed.decisions, ["lesion", "visit"])
        expected = replayed.summary.row(0, named=True)
        expected["decisions_changed"] = (both["action"] != both["action_right"]).sum()
        shared = row.keys() & expected.keys()
        assert shared >= {*TALLIES, "decisions_changed"}
        assert {k: row[k] for k in shared} == pytest.approx({k: expected[k] for k in shared})


@pytest.mark.parametrize("weighting", ["natural", "balanced"])
def test_random_tables_give_what_a_replay_of_each_gives(scored, weighting):
    result = ns.sweep(scored, method="random", samples=6000, weighting=weighting, seed=3)
    assert result.summary["point"].to_list() == list(range(6000))
    assert_as_replayed(scored, result, 4, weighting=weighting, seed=3)


@pytest.mark.parametrize("rewards", ["default", "paper-management", "paper-diagnosis"])
def test_so_do_tables_of_several_classes(classes, rewards):
    result = ns.sweep(classes, method="random", samples=40, rewards=rewards, folds=2)
    assert_as_replayed(classes, result, 3, folds=2)
    assert "Over 40 reward tables" in result.findings()[0]
    assert result.views() and result.plot()


def test_so_do_lesions_seen_several_times():
    options = {"weighting": "balanced", "folds": 2}
    result = ns.sweep(vary={"melanoma.dismiss": [-20, -10]}, **options)
    assert_as_replayed(None, result, 2, **options)
    assert result.simulated


@pytest.mark.parametrize(
    ("policies", "samples"), [(["expected-reward"], 200), (["expected-reward", "threshold"], 8)]
)
def test_a_sweep_is_the_same_when_the_logits_are_multiplied_by_6(scored, policies, samples):
    plain = pl.read_csv(scored)
    stretched = plain.with_columns(score=expit(6 * logit(plain["score"].to_numpy())))
    assert stretched["score"].min() < 1e-12
    one, other = (
        ns.sweep(cohort, policies, method="random", samples=samples, folds=2).summary
        for cohort in (plain, stretched)
    )
    assert one["benign_excised"].n_unique() > 3
    assert_frame_equal(one, other)


def test_tied_actions_go_to_the_first_column_as_in_a_replay(scored):
    vary = {"benign.monitor": [-1, 0], "melanoma.monitor": [-10, 0]}
    assert_as_replayed(scored, ns.sweep(scored, vary=vary, method="two-way"), 4)


def test_the_value_at_which_monitoring_stops_being_best(scored):
    # Dismissal and excision tie at a risk of 1 / (1 + m), for a miss that costs m. Monitoring
    # beats both there if 0.1 m + 6 < m, that is if m > 20 / 3.
    switches = ns.sweep(scored, vary="melanoma.dismiss=-20:-6.2:5").switches
    exact, observed = (
        switches.filter(pl.col("question").str.contains(w)) for w in ("risk", "by e")
    )
    assert exact["value"].item() == pytest.approx(-20 / 3, abs=1e-6)
    assert exact["before", "after"].row(0) == ("dismiss, monitor, excise", "dismiss, excise")
    assert -6.8 < observed["value"][-1] < -20 / 3 + 1e-6


def test_the_value_at_which_the_best_policy_changes(scored):
    # Excising all costs 1,800; dismissing all costs 200 misses. They tie at 9 a miss.
    result = ns.sweep(scored, [*FIXED, "perfect"], vary={"melanoma.dismiss": [-20, -8, -7]})
    switch = result.switches.filter(question="best policy").row(0, named=True)
    assert switch["low"] <= -9 <= switch["high"] <= switch["low"] + 12 / 64
    assert (switch["before"], switch["after"]) == ("excise-all", "dismiss-all")
    behind = result.summary.filter(policy="dismiss-all")
    assert behind["behind_best"].to_list() == pytest.approx([2200, 0, 0])
    assert "Under 1 of them the lead is within chance" in " ".join(result.findings())


def test_two_switches_in_one_step_are_both_found():
    def verdicts(places):
        return [{"q": "abc"[(value > 0.3) + (value > 0.6)]} for _, value in places]

    found = find_switches([Axis("x", np.array([0.0, 1]))], verdicts, 20)
    assert [(round(s.value, 5), s.before, s.after) for s in found] == [
        (0.3, "a", "b"),
        (0.6, "b", "c"),
    ]


@pytest.mark.parametrize("method", ["one-way", "two-way", "random"])
def test_a_cell_that_cannot_matter_ranks_last(scored, method):
    result = ns.sweep(scored, vary=["benign.per_recall", "benign.excise"], method=method)
    effects = result.importance.filter(measure="benign_excised")
    assert effects["cell"].to_list() == ["benign.excise", "benign.per_recall"]
    assert effects["at_low"][0] < effects["at_high"][0]
    if method == "one-way":
        assert effects["swing"][1] == 0
    else:
        assert effects["variance_share"].to_list() == pytest.approx([1, 0], abs=0.05)
    assert "benign.excise matters most" in result.findings()[1]


def test_a_folder_of_tables_of_different_shapes(scored, tmp_path):
    names = {"=a.csv": "default", "b.csv": "paper-management", "c.csv": "paper-expert-2"}
    for file, name in names.items():
        ns.read_rewards(name).to_frame().write_csv(tmp_path / file)
    summary = ns.sweep(scored, ["threshold"], tables=tmp_path).summary
    assert summary["table"].to_list() == list(names)
    each = [ns.replay(scored, ["threshold"], rewards=n).summary[TALLIES] for n in names.values()]
    assert_frame_equal(summary[TALLIES], pl.concat(each))


def test_the_papers_experts_are_set_against_their_median(classes):
    result = ns.sweep(classes, tables="paper-experts", folds=2)
    assert len(result.summary) == 10
    assert named_cells(result.rewards)["benign.excise"] == -3
    assert result.importance.filter(cell="benign.dismiss")["low", "high"].row(0) == (2, 20)
    assert_as_replayed(classes, result, 2, folds=2)


def test_workers_and_a_resumed_run_give_the_same_table(scored, tmp_path):
    def run(**more):
        return ns.sweep(
            scored,
            FIXED,
            vary=["benign.excise=-1,-2,-3", "melanoma.dismiss=-9,-8"],
            method="two-way",
            **more,
        )

    def interrupt(stage, done):
        if stage == "Reward tables" and done >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(store=tmp_path, progress=interrupt)
    resumed = run(store=tmp_path, workers=2)
    assert_frame_equal(resumed.summary, run().summary, check_exact=True)
    assert resumed.notes()[-1] == "Parts reused from an earlier run: 3."
    assert "reused" not in run(store=tmp_path, seed=1).notes()[-1]


@pytest.mark.parametrize(
    ("options", "figure"),
    [
        (["--vary", "benign.excise=-3:-0.5"], "one_way"),
        (["--method", "random", "--samples", 50], "importance"),
        (["--tables", "paper-experts"], "tornado"),
    ],
)
def test_the_command_saves_a_run_that_repeats(cli, scored, tmp_path, options, figure):
    status, out, _ = cli("sweep", scored, *options, "--out", tmp_path)
    assert status == 0
    assert "reward tables, expected-reward catches" in out
    assert (tmp_path / f"{figure}.svg").exists()
    again = ns.sweep(**json.loads((tmp_path / "run.json").read_text())["arguments"])
    assert_frame_equal(again.summary[TALLIES], pl.read_csv(tmp_path / "sweep.csv")[TALLIES])


@pytest.mark.parametrize(
    ("given", "values"),
    [("0:0.3:4", [0, 0.1, 0.2, 0.3]), ("5:1", [1, 3, 5]), ("3, 1,2", [1, 2, 3]), ((1, 9), [1, 9])],
)
def test_ranges(given, values):
    assert read_axis("x", given, 3).values.tolist() == values


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": "melanoma.dismis=1:2"}, "Did you mean 'melanoma.dismiss'"),
        ({"vary": "bcc.excise=1:2"}, "no cell 'bcc.excise'"),
        ({"vary": "benign.dismiss"}, "needs a range"),
        ({"vary": "benign.excise=-1"}, "two different values"),
        ({"vary": "benign.excise=a:b"}, "Cannot read the range"),
        ({"vary": "benign.excise=nan:1"}, "ordinary size"),
        ({"vary": "benign.excise=0:1:1e9"}, "at most 1,000,000"),
        ({"vary": "benign.per_recall=-1:1"}, "Time is a cost"),
        ({"vary": ["benign.excise", "benign.excise"]}, "twice"),
        ({"vary": ["benign.excise", "melanoma.rate"]}, "not both"),
        ({"vary": "melanoma.rate"}, "belong to a scenario"),
        ({"vary": "benign.excise", "method": "two-way"}, "--vary twice"),
        ({"method": "sobol", "vary": "benign.excise"}, "for a scenario's settings"),
        ({"samples": 10}, "--samples goes with"),
        ({"method": "random", "samples": 0}, "at least 8"),
        ({"tables": "nowhere"}, "takes a folder"),
        ({"tables": ["default", "paper-diagnosis"]}, "cannot be swept together"),
    ],
)
def test_bad_input(scored, options, message):
    with pytest.raises(ns.InputError, match=message):
        ns.sweep(scored, **options)


def test_isic_tables_agree_with_replays(data):
    folder = data / "isic2020"
    cohort = ns.read_cohort(
        *(folder / f for f in ("ISIC_2020_Training_GroundTruth_v2.csv", "oof_768_ef5_01.csv"))
    )
    assert_as_replayed(cohort, ns.sweep(cohort, method="random", samples=500), 2)


def test_the_counts_that_move_are_shown_when_the_usual_two_are_flat(scored):
    # A dearer miss turns dismissals into monitoring, and leaves the excisions alone.
    policies = ["expected-reward", "naive"]
    result = ns.sweep(scored, policies, vary="melanoma.dismiss=-40:-10:3", folds=2)
    own = result.summary.filter(policy="expected-reward")
    assert own["melanomas_caught", "benign_excised"].n_unique() == 1
    missed, monitored = own["melanomas_missed"], own["benign_monitored"]
    assert f"melanomas missed ({missed.min()} to {missed.max()})" in result.findings()[0]
    assert f"benign monitored ({monitored.min():,} to {monitored.max():,})" in result.findings()[0]
    assert {"Melanomas missed", "Benign monitored"} <= set(result.views()[0].frame.columns)
    for figure in "one_way", "tables":
        labels = {a.get_ylabel() for a in result.plot(figure).axes}
        assert "Melanomas missed" in labels and "Melanomas caught" not in labels


def test_a_tie_is_called_a_tie_and_perfect_is_set_aside(scored):
    policies = {"a": "naive", "b": "naive", "perfect": "perfect"}
    words = " ".join(ns.sweep(scored, policies, vary="benign.excise=-2,-1").findings())
    assert "a tie between a and b under 2" in words and "sets aside perfect" in words


def test_a_table_that_leaves_visits_free_does_not_rank_more_visits():
    policies = ["naive", "dismiss-all", "naive@routine_interval_days=91"]
    small = {"patients": 100, "settings": {"cohort.mean_lesions": 10}}
    result = ns.sweep(None, policies, vary="benign.excise=-2,-1", **small)
    frequent = result.summary.filter(policy=policies[2])
    assert frequent["best", "behind_best"].unique().rows() == [(False, None)]
    assert f"cannot rank {policies[2]}" in result.findings()[-1]


def test_cells_that_are_cut_matter_least_and_are_counted(classes):
    result = ns.sweep(classes, rewards="paper-diagnosis", folds=2)
    view = next(view for view in result.views() if "matter most" in view.title)
    effects = result.importance.filter(measure="melanomas_caught")
    assert f"the {len(effects) - len(view.frame)} cells that matter less" in view.caption
    assert set(effects["cell"][:5]) <= set(view.frame["Cell"][:15])
    assert f"15 of {len(effects)}" in " ".join(result.plot().get_suptitle().split())
