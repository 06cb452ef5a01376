"""A lesion's truth is the same to the tallies, the modelled doctor, pathology and `evaluate`."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.special import expit

import nevisim as ns

LESIONS = 8000
RANDOM = np.random.default_rng(0)
MELANOMA = RANDOM.random(LESIONS) < 0.2
SCORE = expit(RANDOM.normal(2 * MELANOMA - 3))
ONSET = pl.when(diagnosis="melanoma").then(pl.lit("2020-06-01"))


def two_visits(first_label):
    ids = {"patient_id": np.arange(LESIONS), "lesion_id": np.arange(LESIONS), "score": SCORE}
    return pl.concat(
        pl.DataFrame(ids | {"date": date, "diagnosis": np.where(MELANOMA, label, "nevus")})
        for date, label in (("2020-01-01", first_label), ("2021-01-01", "melanoma"))
    )


def test_the_doctors_accuracy_does_not_depend_on_what_earlier_rows_call_a_melanoma():
    doctor = "clinician:sensitivity=0.6,false_positives=0.1"
    known, later = (ns.replay(two_visits(label), doctor) for label in ("melanoma", "nevus"))
    assert known.summary.equals(later.summary)
    excised = later.decisions.filter(visit=1, action="excise")["lesion"].cast(int).to_numpy()
    assert MELANOMA[excised].sum() / MELANOMA.sum() == approx(0.6, abs=0.04)


def test_a_mole_that_is_excised_before_its_onset_is_no_earlier_melanoma():
    def rule(seen):
        return np.where((seen.score > 0.5) | seen.earlier_melanoma, "excise", "dismiss")

    rows = {
        "patient_id": "p",
        "lesion_id": ["a", "b"] * 2,
        "date": ["2020-01-01"] * 2 + ["2022-01-01"] * 2,
        "score": [0.9, 0.1] * 2,
        "diagnosis": ["melanoma", "nevus"] * 2,
        "onset_date": ["2021-01-01", None] * 2,
    }
    summary = ns.replay(pl.DataFrame(rows), [rule]).summary
    assert summary.select("melanomas_averted", "benign_excised").row(0) == (1, 1)


@pytest.mark.parametrize("read", [pl.DataFrame.clone, ns.read_cohort])
def test_evaluate_counts_a_melanoma_as_benign_before_its_onset(read):
    dated = ns.evaluate(read(two_visits("melanoma").with_columns(onset_date=ONSET)))
    assert [*dated.auc.values()] == [*ns.evaluate(two_visits("nevus")).auc.values()]
    assert f"Counted as benign: {MELANOMA.sum():,} rows" in " ".join(dated.notes())


def test_onset_dates_and_folds_count_whichever_models_file_has_them():
    plain = two_visits("melanoma")
    full = plain.with_columns(onset_date=ONSET, site=pl.col("patient_id") % 3)
    first, last = (
        ns.evaluate(*f, columns={"fold": "site"}) for f in ((full, plain), (plain, full))
    )
    assert first.metrics["value"].equals(last.metrics["value"])
    assert "Counted as benign" in " ".join(last.notes()) and last.origin.endswith("3 folds")


def test_onset_dates_do_not_touch_another_outcome():
    rows, asked = (
        two_visits("melanoma"),
        {"columns": {"truth": "diagnosis"}, "positive": "melanoma"},
    )
    dated = ns.evaluate(rows.with_columns(onset_date=ONSET), **asked)
    assert dated.auc == ns.evaluate(rows, **asked).auc


def test_readers_take_their_truth_from_the_onset_dates_too():
    rows = two_visits("melanoma").filter(pl.col("lesion_id") < 100).with_columns(onset_date=ONSET)
    rows = rows.with_columns(image_id=pl.format("image{}", pl.int_range(200)))
    reads = rows.select("image_id", reader=pl.int_range(200) % 3, answer=pl.lit("melanoma"))
    accuracy = ns.evaluate(rows, reads).readers.metrics.filter(metric="accuracy")["value"][0]
    assert accuracy == approx(MELANOMA[:100].sum() / 200)


def test_evaluate_tells_showings_from_melanomas():
    result, count = ns.evaluate(two_visits("melanoma")), MELANOMA.sum()
    assert f"rests on {2 * count:,} showings of {count:,} melanomas." in result.basis()[0]
    assert result.findings()[0].startswith("Of 1,000 showings like these")
