import numpy as np
import polars as pl
import pytest
from pytest import approx

import nevisim as ns
from nevisim.analysis.statistics.clusters import Clusters, Linearised
from nevisim.analysis.statistics.proportions import share

STUDY = pl.DataFrame(
    [
        ("ann", "1", "alone", "mel", "nv", "dismiss"),
        ("ann", "2", "alone", "nv", "nv", "monitor"),
        ("ann", "3", "alone", "akiec", "unknown", "treat"),
        ("bob", "1", "alone", "mel", "bcc", "excise"),
        ("ann", "1", "aided", "mel", "melanoma", "excise"),
        ("ann", "2", "aided", "nv", "nv", "dismiss"),
        ("ann", "3", "aided", "akiec", "akiec", "excise"),
        ("bob", "1", "aided", "mel", "bcc", "excise"),
    ],
    ["reader", "case", "arm", "truth", "diagnosis", "management"],
    orient="row",
)


def values(result, arm):
    return dict(result.metrics.filter(arm=arm).select("metric", "value").iter_rows())


def test_the_published_votes(data):
    result = ns.evaluate(data / "readers/test_set_isic_derms.csv")
    found = values(result, "readers")
    names = "accuracy", "melanoma_sensitivity", "nevi_called_melanoma"
    assert [round(found[name], 3) for name in names] == [0.710, 0.605, 0.117]
    assert "108,038 reads" in " ".join(result.notes())


def test_a_study_opens_with_the_difference_between_its_arms():
    result = ns.evaluate(STUDY)
    assert result.findings()[0].startswith("Correct diagnosis, aided less alone: +50.0")
    assert len(result.findings()) == 3 and "folds" not in result.run.arguments


def test_the_papers_four_rates_by_hand(tmp_path):
    result = ns.evaluate(STUDY)
    names = "accuracy", "melanoma_sensitivity", "best_management", "best_management_of_melanoma"
    assert [values(result, "alone")[name] for name in names] == [0.25, 0, 0.5, 0.5]
    assert [values(result, "aided")[name] for name in names] == [0.75, 0.5, 0.75, 1]
    assert result.differences.filter(metric="accuracy")["difference"].item() == 0.5
    ns.save(result, tmp_path)
    labels = STUDY.select(image="case", dx="truth").unique()
    assert ns.evaluate(STUDY.drop("truth"), labels).metrics.equals(result.metrics)


def test_two_way_errors_match_statsmodels():
    import statsmodels.api as sm

    random = np.random.default_rng(0)
    reader, case = np.repeat(np.arange(30), 80), np.tile(np.arange(40), 60)
    y = random.normal(size=30)[reader] + random.normal(size=40)[case] + random.normal(size=2400)
    groups = {"groups": np.column_stack([reader, case])}
    fit = sm.OLS(y, np.ones(2400)).fit(cov_type="cluster", cov_kwds=groups)
    assert Clusters((reader, case)).error(Linearised.mean(y)) == approx((fit.bse[0], 29))


def test_intervals_cover_when_readers_and_cases_both_vary():
    random, covered = np.random.default_rng(1), []
    reader, case = np.repeat(np.arange(15), 60), np.tile(np.arange(60), 15)
    clusters, everyone = Clusters((reader, case)), np.ones(900)
    for _ in range(400):
        skill = 0.5 * random.normal(size=15)[reader] + random.normal(size=60)[case]
        _, low, high = share(skill + random.normal(size=900) > 0, everyone, clusters).interval
        covered.append(low < 0.5 < high)
    assert 0.93 < np.mean(covered) < 0.985


def many_arms(arms, cases=40, readers=4):
    arm, reader, case = np.indices((arms, readers, cases)).reshape(3, -1)
    truth = np.where(case % 2, "mel", "nv")
    wrong = np.random.default_rng(0).random(len(arm)) < 0.2
    answer = np.where(wrong, "bcc", truth)
    columns = {"arm": arm, "reader": reader + 3 * arm, "case": case}
    return pl.DataFrame(columns | {"truth": truth, "diagnosis": answer})


def test_two_arms_compare_the_same_whatever_other_arms_there_are():
    rows = many_arms(40)
    among, alone = ns.evaluate(rows), ns.evaluate(rows.filter(pl.col("arm").is_in([3, 4])))
    found = among.differences.filter(arm="4", versus="3").select(pl.col(float))
    np.testing.assert_allclose(found, alone.differences.select(pl.col(float)))
    assert len(among.differences.filter(metric="accuracy")) == 40 * 39 / 2
    assert len(among.findings()) == 40 + 39
    assert len(among.plot("readers").axes[0].get_yticks()) == 40


def test_one_reader_gives_no_interval(tmp_path):
    result = ns.evaluate(many_arms(2, readers=1))
    assert result.metrics["low"].is_null().all()
    assert result.findings()[0].endswith("from too few reads for an interval.")
    ns.save(result, tmp_path)


def test_a_model_meets_readers_on_roc_area_alone(tmp_path):
    votes = pl.DataFrame(
        {"image": list("abcde"), "NV": [1, 2, 3, 4, 4], "MEL": [3, 2, 1, 0, 0]}
        | {"dx": ["mel", "mel", "nv", "nv", "nv"]}
    )
    scores = pl.DataFrame({"image": list("dcba"), "score": [0.1, 0.6, 0.7, 0.9]})
    result = ns.evaluate(scores, votes, cut_off=0.5)
    assert values(result.readers, "readers")["melanoma_roc_area"] == (5 / 8 + 7 / 8) / 2
    gaps = result.readers.differences
    assert gaps.filter(metric="melanoma_roc_area")["difference"].item() == 0
    assert not gaps["metric"].str.contains("auc").any()
    assert "1 cases with no score" in " ".join(result.notes())
    ns.save(result, tmp_path)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (STUDY.with_columns(management=pl.lit("cut")), "row 1.*'cut'"),
        (STUDY.with_columns(diagnosis=pl.lit("melanoma?")), "not a known diagnosis"),
        (STUDY.with_columns(case=pl.lit("1")), "row 2: case '1' had another truth"),
        (STUDY.drop("truth"), "what each case really is"),
        (pl.DataFrame({"image": "a", "mel": 3, "nv": -1, "dx": "nv"}), "not a count"),
    ],
)
def test_bad_reads(rows, message):
    with pytest.raises(ns.InputError, match=message):
        ns.evaluate(rows)
