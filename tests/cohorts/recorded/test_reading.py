from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st

from nevisim import InputError, read_cohort
from nevisim.cohorts.diagnoses import Diagnosis
from nevisim.cohorts.recorded.reading import read_labels

MEL, NV, BCC, BENIGN = Diagnosis.MEL, Diagnosis.NV, Diagnosis.BCC, Diagnosis.BENIGN


def test_the_plain_file(files):
    table = (
        "PatientID,lesion_id,date,VisitType,score,diagnosis,fold|"
        "02,b,2020-04-01,Recall,0.4,Melanoma in situ,1|02,b,2020-01-01,routine,0.3,naevus,1|"
        "01,a,2020-02-01,routine,0.1,benign,0"
    )
    assert read_cohort(*files(table)).rows.rows() == [
        ("01", "a", date(2020, 2, 1), False, 0.1, BENIGN),
        ("02", "b", date(2020, 1, 1), False, 0.3, NV),
        ("02", "b", date(2020, 4, 1), True, 0.4, MEL),
    ]
    assert read_cohort("a.csv", columns={"fold": "fold"}).rows["fold"].to_list() == [0, 1, 1]


def test_a_join_averages_images_and_reports_what_it_leaves_out(files):
    labels = "image,lesion_id,MEL,NV|i1,a,1,0|i2,a,1,0|i3,b,0,1|i4,c,1,0"
    scores = "image_name,mel,nv|i3.jpg,0.1,0.9|i9.jpg,0.5,0.5|i2.jpg,0.5,0.5|i1.jpg,1,0"
    np.save("vectors.npy", np.array([[3, 30], [9, 90], [2, 20], [1, 10]]))
    cohort = read_cohort(*files(labels, scores), "vectors.npy")
    assert cohort.rows.select("lesion_id", "score", "diagnosis").rows() == [
        ("a", 0.75, MEL),
        ("b", 0.1, NV),
    ]
    assert cohort.classes == (MEL, NV)
    assert cohort.probabilities.tolist() == [[0.75, 0.25], [0.1, 0.9]]
    assert cohort.features.tolist() == [[1.5, 15], [3, 30]]
    notes = " ".join(cohort.notes)
    assert "1 of the 4 rows of a.csv, with no score in b.csv (melanomas among them: 1)" in notes
    assert "1 of the 4 rows of b.csv" in notes


def test_visits_lesions_and_patients_in_three_files(files):
    visits = "lesion,days,output|a,90,0.2|a,0,0.1"
    lesions = "lesion,patient,result|a,p,bcc"
    patients = "patient,age,excisions_per_melanoma|p,61,15"
    columns = {"day": "days", "score": "Output", "truth": "result"}
    rows = read_cohort(*files(patients, lesions, visits), columns=columns).rows
    assert rows["date"].diff()[1].days == 90
    assert rows.drop("date", "recall").row(1) == ("p", "a", 0.2, BCC, 61, 15)


def test_like_files_stack_with_their_feature_columns(files):
    cohort = read_cohort(
        *files("lesion,score,target,f10,f2|b,0.2,0,4,3", "f2,f10,target,score,lesion|1,2,1,0.9,a")
    )
    assert cohort.rows["diagnosis"].to_list() == [MEL, BENIGN]
    assert cohort.features.tolist() == [[1, 2], [3, 4]]


def test_a_known_name_outranks_the_target(files):
    table = "id,score,target,dx|a,0,1,nevus|b,0,0,bcc|c,0,0,unknown|d,0,0,Indeterminate|e,0,0,mel"
    cohort = read_cohort(*files(table))
    assert cohort.rows["diagnosis"].to_list() == [NV, BCC, BENIGN, BENIGN, MEL]
    assert "On 2 rows the diagnosis disagrees" in " ".join(cohort.notes)
    assert "indeterminate diagnosis counts as benign" in " ".join(cohort.notes)


def test_an_exported_cohort_stays_simulated(files):
    assert read_cohort(*files("score,dx,simulated|0.1,nv,true")).simulated
    assert not read_cohort(*files("score,dx|0.1,nv")).simulated


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (["lesion,score|a,0.1"], "No file says which lesions are melanoma"),
        (["lesion,dx|a,nv"], "no score in a.csv"),
        (["image,mel,nv,dx|a,1,0,mel|b,0,1,nv"], "no score in a.csv"),
        (["score,dx|0.1,nv|1.2,nv"], "a.csv, row 3: 'score' is '1.2', which is outside 0 to 1"),
        (["score,dx|0.1,nv|NaN,nv"], "a.csv, row 3: 'score' is 'NaN'"),
        (["score,dx|0.1,nv|0.2,melanomma"], "row 3: the diagnosis 'melanomma' is not a known"),
        (["score,dx|0.1,nv|0.2,"], "row 3: the diagnosis is empty"),
        (["score,dx|0.2,atypical melanocytic proliferation"], "neither benign nor malignant"),
        (["score,diagnosis_1,diagnosis_2|0.2,Indeterminate,Nevus"], "neither benign nor"),
        (["score,diagnosis_1,diagnosis_2|0.2,Malignant,"], "'Malignant' is not a known"),
        (["score,target|0.1,2"], "row 2: 'target' is '2'"),
        (["score,pred,dx|0.1,0.2,nv"], "could each be the score"),
        (["mel,nv,dx|0.6,0.7,nv"], "add up to 1.3"),
        (["score,mel,nv|0.1,1,1"], "exactly one of mel, nv"),
        (["patient,lesion,score,dx|p,a,0,nv|q,a,0,nv"], "row 3: lesion 'a' is under patient 'q'"),
        (["patient,lesion,score,dx|NA,a,0,nv"], "row 2: the patient id is empty"),
        (["patient,score,dx|1.23E+15,0,nv"], "spreadsheet has rounded"),
        (["lesion,score,dx|a,0,nv|a,0.1,nv"], "row 3: lesion 'a' is already in a.csv, row 2"),
        (["image,lesion,score,dx|i,a,0,nv|j,a,0,mel"], "disagree on its diagnosis"),
        (["image,score,dx|i,0,nv"] * 2, "b.csv, row 2: image 'i' is already in a.csv, row 2"),
        (["image,score,target|i,0,1", "image,target|i,0"], "disagree on the truth of image 'i'"),
        (["image,score|i,0", "image,dx|j,nv"], "No row of a.csv"),
        (["image,score|i,0", "lesion,dx|a,nv"], "share no image or lesion id"),
        (["lesion,score|a,0", "lesion,dx|a,nv|a,mel"], "b.csv, row 3: lesion 'a' is already"),
        (["score,dx,visit_type|0,nv,extra"], "not routine or recall"),
        (["lesion,score,dx,date|a,0,nv,2020-01-01|b,0,nv,"], "row 3: 'date' is empty"),
    ],
)
def test_bad_input(files, tables, message):
    with pytest.raises(InputError, match=message):
        read_cohort(*files(*tables))


def test_bad_roles_and_features(files):
    (table,) = files("score,dx|0.1,nv|0.2,mel")
    np.save("objects.npy", np.array([[{}], [{}]]))
    for arguments, message in [
        ({"columns": {"scor": "dx"}}, "Did you mean 'score'"),
        ({"columns": {"patient": "who"}}, "no file has that column"),
        ({"features": np.ones((3, 2))}, "row for row"),
        ({"features": np.array([[1], [np.nan]])}, "vector 2"),
        ({"features": "objects.npy"}, "as an array of numbers"),
    ]:
        with pytest.raises(InputError, match=message):
            read_cohort(table, **arguments)


@given(
    st.lists(
        st.tuples(st.integers(0, 5), st.integers(1, 3), st.sampled_from([0.1, 0.2, 0.7])),
        min_size=1,
    ),
    st.randoms(use_true_random=False),
    st.booleans(),
)
def test_the_order_of_rows_changes_nothing(images, random, with_ids):
    rows = [
        (f"i{n}", f"p{lesion % 2}", f"l{lesion}", date(2020, month, 1), score, lesion < 2, n / 7)
        for n, (lesion, month, score) in enumerate(images)
    ]
    names = ["image", "patient", "lesion", "date", "score", "target", "f0"]
    frames = (pl.DataFrame(r, names, orient="row") for r in (rows, random.sample(rows, len(rows))))
    one, other = (read_cohort(f if with_ids else f.drop("image", "lesion", "date")) for f in frames)
    assert len(one.rows) == (len({image[:2] for image in images}) if with_ids else len(images))
    assert one.rows.equals(other.rows)
    assert np.array_equal(one.features, other.features)


def test_isic_2020(data):
    folder = data / "isic2020"
    labels, scores = "ISIC_2020_Training_GroundTruth_v2.csv", "oof_768_ef5_01.csv"
    cohort = read_cohort(folder / labels, folder / scores)
    assert len(cohort.rows) == 32_692
    assert cohort.rows["patient_id"].n_unique() == 2_056
    assert (cohort.rows["diagnosis"] == MEL).sum() == 581
    assert any("Left out: 434" in note for note in cohort.notes)


def test_ham10000(data):
    folder = data / "ham10000"
    images = read_cohort(folder / "vectorDB.csv")
    top = np.array(images.classes)[images.probabilities.argmax(axis=1)]
    assert (top == images.rows["diagnosis"].to_numpy()).mean() == pytest.approx(0.785, abs=5e-4)
    assert len(read_cohort(folder / "vectorDB.csv", folder / "HAM10000_metadata.csv").rows) == 7_470
    test_set = read_labels(folder / "ISIC2018_Task3_Test_GroundTruth.csv")
    assert (test_set.rows["diagnosis"] == MEL).sum() == 171


def test_the_isic_archive(data):
    rows = read_labels(*(data / "isic-archive").glob("*.csv")).rows
    assert (len(rows), (rows["diagnosis"] == MEL).sum()) == (1_557 + 502, 502)


def test_a_prediction_beside_the_scores_never_becomes_the_truth(files):
    both = files("id,dx|a,mel|b,nevus|c,mel", "id,prob,label|a,0.9,1|b,0.6,1|c,0.2,0")
    with pytest.raises(InputError, match=r"disagree on whether image 'b'.*--column truth="):
        read_cohort(*both)
    assert read_cohort(both, columns={"truth": "dx"}).rows["diagnosis"].to_list() == [MEL, NV, MEL]


def test_scores_that_cannot_be_meant_are_refused_unless_named():
    rows = pl.DataFrame({"target": [0, 1] * 30, "prob": [0.9, 0.2, 0.8, 0.3] * 15})
    with pytest.raises(InputError, match="chance of being benign"):
        read_cohort(rows)
    assert len(read_cohort(rows, columns={"score": "prob"}).rows) == 60
    with pytest.raises(InputError, match="only 0 and 1"):
        read_cohort(rows.select("target", prediction="target", confidence="prob"))


def test_several_visits_need_a_lesion_id(files):
    with pytest.raises(InputError, match="--column lesion=NAME"):
        read_cohort(*files("patient,spot,date,score,dx|p,1,2020-01-31,0,mel|p,1,2021-01-31,0,mel"))


def test_a_diagnosis_may_wait_for_a_later_visit(files):
    head = "lesion,date,score,dx|a,2021-01-31,0.5,mel|a,2020-01-31,0.1,"
    assert read_cohort(*files(head)).rows["diagnosis"].to_list() == [MEL, MEL]
    with pytest.raises(InputError, match="row 4: lesion 'b' has no diagnosis"):
        read_cohort(*files(head + "|b,2020-01-31,0.1,"))
