import sys

import numpy as np
import polars as pl
import pytest

import nevisim as ns

VISITS = pl.DataFrame(
    [
        ("p", "a", "2020-01-01", "routine", 0.3, "melanoma", "Follow-up", "back", 4),
        ("p", "a", "2020-04-01", "recall", 0.4, "melanoma", "Biopsy", "back", 7),
        ("p", "b", "2020-01-01", "routine", 0.9, "nevus", "excised", "leg", None),
        ("q", "c", "2020-01-01", "routine", 0.2, "melanoma", "dismiss", None, 9),
        ("q", "d", "2020-01-01", "routine", 0.1, "nevus", "monitor", "leg", 2),
    ],
    ["patient", "lesion", "date", "visit_type", "score", "diagnosis", "Plan", "Site", "size_mm"],
    orient="row",
)
ACTION = {"action": "Plan"}


def with_plan(row, plan):
    return VISITS.with_columns(VISITS["Plan"].clone().scatter(row, plan))


def test_the_clinics_own_actions_are_tallied_as_a_policy():
    result = ns.replay(VISITS, ["recorded", "naive"], columns=ACTION)
    row = result.summary.row(0, named=True)
    tallies = "melanomas_caught", "melanomas_missed", "benign_excised", "benign_monitored"
    assert [row[name] for name in tallies] == [1, 1, 1, 1]
    # A miss, a needless excision, a monitored nevus, a recall, and 91 days undetected.
    assert row["reward"] == pytest.approx(-10 - 1 - 0.1 - 0.1 - 0.5 * 91 * 12 / 365)
    assert any("flatters" in note for note in result.notes())


@pytest.mark.parametrize(
    ("cohort", "message"),
    [
        (with_plan(0, "dismiss"), "'a' has a row on 2020-04-01, but this is a recall"),
        (with_plan(0, "excise"), "'a' has a row on 2020-04-01, but it was excised"),
        (with_plan(4, "treat"), "chose 'treat', which the reward table default does not"),
        (with_plan(4, "1"), "row 5.*not dismiss, monitor, excise or treat"),
        (with_plan(4, None), "row 5"),
    ],
)
def test_actions_that_cannot_be_replayed(cohort, message):
    with pytest.raises(ns.InputError, match=message):
        ns.replay(cohort, "recorded", columns=ACTION)


def test_recorded_needs_its_column():
    with pytest.raises(ns.InputError, match="--column action=NAME"):
        ns.replay(VISITS, "recorded")
    with pytest.raises(ns.InputError, match="needs a replay"):
        ns.simulate(policies="recorded", patients=5, years=1)


def test_a_policy_sees_the_named_columns_row_for_row_and_no_others():
    shown = []

    def watch(seen):
        shown.extend(zip(seen.score, seen.extra["site"], seen.extra["mm"], strict=True))
        assert set(seen.extra) == {"site", "mm"}
        return np.ones(len(seen))

    ns.replay(VISITS.reverse(), watch, columns={"extra.site": "site", "extra.mm": "size_mm"})
    expected = VISITS.select("score", "Site", pl.col("size_mm").cast(float).fill_null(np.nan))
    np.testing.assert_equal(sorted(shown), sorted(expected.rows()))


def test_a_learner_has_them_in_training_and_images_are_merged():
    images = pl.DataFrame({"image_id": range(24), "score": 0.5}).with_columns(
        lesion_id=pl.col("image_id") // 2, target=pl.col("image_id") // 2 % 2, mm="image_id"
    )
    sizes = set()

    class Learner:
        def fit(self, training):
            sizes.update(training.seen.extra["mm"])

        def act(self, seen):
            return np.zeros(len(seen))

    ns.replay(images, Learner, columns={"extra.mm": "mm"}, folds=2)
    assert sizes == {2 * lesion + 0.5 for lesion in range(12)}
    sites = images.with_columns(site=pl.Series(["leg", "arm"] * 12))
    with pytest.raises(ns.InputError, match=r"disagree on its extra\.site"):
        ns.read_cohort(sites, columns={"extra.site": "site"})


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("target", "what became of the lesion"),
        ("plan", "what became of the lesion"),
        ("breslow", "exactly the melanomas"),
        ("depth", "exactly the melanomas"),
        ("verdict", "exactly the melanomas"),
        ("absent", "no file has that column"),
    ],
)
def test_the_truth_is_never_an_extra_column(column, message):
    sick, row = pl.col("target") == 1, pl.col("lesion_id")
    cohort = pl.DataFrame(
        {"lesion_id": range(40), "score": 0.5, "target": [0, 1] * 20}
    ).with_columns(
        plan=pl.lit("excise"),
        breslow=pl.when(sick).then(row // 4),
        depth=pl.when(sick).then(row).otherwise(0),
        verdict=pl.when(sick).then(pl.lit("bad")).otherwise(pl.lit("fine")),
    )
    with pytest.raises(ns.InputError, match=message):
        ns.read_cohort(cohort, columns={"extra.x": column, "action": "plan"})


def test_options_and_columns_on_the_command_line_can_be_repeated(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    VISITS.write_csv("visits.csv")
    (tmp_path / "size_rule.py").write_text(
        "def large(seen, mm=6, site='back'):\n"
        "    return 2 * ((seen.extra['mm'] > mm) | (seen.extra['site'] == site))\n"
    )
    columns = ["extra.mm=size_mm", "extra.site=Site", "action=Plan"]
    status, _, error = cli(
        *("replay", "visits.csv", "--out", "out", "--policy", "recorded"),
        *("--policy", "size_rule:large:mm=8.5,site=leg"),
        *(word for column in columns for word in ("--column", column)),
    )
    assert status == 0, error
    summary = ns.repeat("out", trust=["size_rule"]).summary
    assert summary["melanomas_caught", "benign_excised"].rows() == [(1, 1), (1, 2)]
