"""Each message that gives advice is followed, and the file must then be read rightly."""

import re
import shlex

import polars as pl
import pytest

import nevisim as ns
from nevisim.cohorts.diagnoses import Diagnosis

TWO = "image,lesion,{0},score,dx|i,a,{1},0.1,mel|j,a,{2},0.9,mel|k,b,{1},0.2,nv"
LATER = [(0.1, "MEL"), (0.9, "MEL"), (0.2, "NV")]
PLAIN = [(0.9, "MEL"), (0.1, "NV")]
VAGUE = [(0.9, "MEL"), (0.1, "BENIGN")]
LABELS, SCORES = "id,dx|a,mel|b,nv", "id,score|a,0.9|b,0.1"
# The files, the option as the user completes it, and then each row's score and diagnosis.
CASES = [
    (["id,score,dx|a,0.9,Melanom|b,0.1,nv"], "--diagnosis Melanom=melanoma", PLAIN),
    (["id,score,dx|a,0.9,MM d=2?|b,0.1,nv"], "--diagnosis 'MM d=2?=melanoma'", PLAIN),
    (["id,score,dx|a,0.9,mel|b,0.1,AIMP"], "--diagnosis AIMP=nevus", PLAIN),
    (["id,score,dx|a,0.9,mel|b,0.1,no melanoma"], "--diagnosis 'no melanoma=benign'", VAGUE),
    (["id,score,label|a,0.9,2.0|b,0.1,1.0"], "--diagnosis 2=melanoma", VAGUE),
    (["id,score,target|a,0.9,2|b,0.1,1"], "--diagnosis 2=melanoma", VAGUE),
    (["id,label,p0,p1|a,0,0.9,0.1|b,1,0.1,0.9"], "--diagnosis 0=melanoma", VAGUE),
    (["id,score,MEL,BCC,Nae|a,0.9,1,0,0|b,0.1,0,0,1"], "--diagnosis Nae=nevus", PLAIN),
    ([LABELS, "id,mel,bcc,p_x|a,0.9,0,0.1|b,0.1,0.2,0.7"], "--diagnosis p_x=nevus", PLAIN),
    (["id,MEL,NV|a,1,0|b,0,1", "id,MEL,NV|a,0.9,0.7|b,0.1,0.2"], "--column score=MEL", PLAIN),
    (["id,score,dx|a,0.9,mel|b,0.1,not biopsied"], "--unbiopsied-benign", VAGUE),
    (["id,score,target|a,0.9,1|b,0.1,"], "--unbiopsied-benign", VAGUE),
    ([SCORES + "|c,NA", LABELS + "|c,mel"], "--skip-unscored", PLAIN),
    (["id,mel,nv,dx|a,0.9,0.1,mel|b,0.1,0.9,nv|c,0.5,,nv"], "--skip-unscored", PLAIN),
    ([TWO.format("taken", "31/01/2020", "31/01/2021")], "--column date=taken", LATER),
    ([TWO.format("x", "20200131", "20210131")], "--column date=x", LATER),
    ([TWO.format("Days In", 0, 365)], "--column 'day=Days In'", LATER),
    (
        ["lesion,on,score,dx|a,2020-01-31,0.1,mel|a,2021-01-31,0.9,mel|b,2020-01-31,0.2,nv"],
        "--column date=on",
        LATER,
    ),
    (
        [
            "patient,spot,date,score,dx|p,a,2020-01-31,0.1,mel|p,a,2021-01-31,0.9,mel"
            "|q,b,2020-01-31,0.2,nv"
        ],
        "--column lesion=spot",
        LATER,
    ),
    (["id,out,dx|a,0.9,mel|b,0.1,nv"], "--column score=out", PLAIN),
    (["id,prob,risk,dx|a,0.9,0,mel|b,0.1,0,nv"], "--column score=prob", PLAIN),
    (["id,risk,dx|a,0,mel|b,1,nv", SCORES], "--column score=score", PLAIN),
    (["id,score,result|a,0.9,mel|b,0.1,nv"], "--column truth=result", PLAIN),
    (["id,score,dx,histology|a,0.9,nv,mel|b,0.1,nv,nv"], "--column truth=histology", PLAIN),
    (["score,diagnosis_1,diagnosis_2|0.9,mel,nv"], "--column truth=diagnosis_1", PLAIN[:1]),
    (["score,dx|0.1,Benign: or MM?"], "--diagnosis 'Benign: or MM?=nv'", PLAIN[1:]),
    ([LABELS, "id,score,label|a,0.9,0|b,0.1,0"], "--column truth=dx", PLAIN),
    ([LABELS, "photo,score|a,0.9|b,0.1"], "--column image=photo", PLAIN),
    (["lesion,dx|a,mel|b,nv", "spot,score|a,0.9|b,0.1"], "--column lesion=spot", PLAIN),
    (
        ["patient,lesion,score|p,1,0.9|q,1,0.1", "who,lesion,dx|p,1,mel|q,1,nv"],
        "--column patient=who",
        PLAIN,
    ),
]


def areas(result):
    return [area.value for area in result.auc.values()]


def read(paths, option=""):
    flag, *value = shlex.split(option) or [""]
    pair = dict(text.rsplit("=", 1) for text in value)
    options = {"--diagnosis": {"diagnoses": pair}, "--column": {}, "": {}}
    with ns.file_options(**options.get(flag, {flag[2:].replace("-", "_"): True})):
        rows = ns.read_cohort(paths, columns=pair if flag == "--column" else None).rows
    return [(score, Diagnosis(kind).name) for score, kind in rows["score", "diagnosis"].rows()]


@pytest.mark.parametrize(("tables", "option", "expected"), CASES)
def test_an_option_that_a_message_names_works(files, tables, option, expected):
    paths = files(*tables)
    named = re.match(r"--column '?\w+=|--[\w-]+", option)[0]
    with pytest.raises(ns.InputError, match=named):
        read(paths)
    assert read(paths, option) == expected


def test_the_command_line_takes_the_advice_as_it_is_printed(files, cli):
    (path,) = files("id,score,dx|a,0.9,it's MM d=2|b,0.1,nv|c,0.2,nv")
    printed = re.search(r"with (--diagnosis .*); CLASS", cli("evaluate", path)[2])[1]
    advice = shlex.split(printed.replace("CLASS", "melanoma"))
    assert cli("evaluate", path, "--cut-off", 0.5, *advice)[0] == 0


@pytest.mark.parametrize(
    ("before", "message", "after"),
    [
        ("id,score|a,0.9|b,0.1", "Add a 'diagnosis'", "id,score,diagnosis|a,0.9,mel|b,0.1,nv"),
        (
            "patient,lesion,score,dx|p,a,0.9,mel|q,a,0.1,nv",
            "number each patient's lesions",
            "patient,lesion,score,dx|p,1,0.9,mel|q,1,0.1,nv",
        ),
        (
            "lesion,date,score,dx|a,2020-01-31,0.9,mel|a,2021-01-31,0.1,",
            "Write its diagnosis",
            "lesion,date,score,dx|a,2020-01-31,0.9,mel|a,2021-01-31,0.1,nv",
        ),
    ],
)
def test_an_edit_that_a_message_asks_for_works(files, before, message, after):
    with pytest.raises(ns.InputError, match=message):
        read(files(before), "--unbiopsied-benign")
    assert read(files(after)) == PLAIN


def test_a_target_of_any_cancer_needs_every_cancers_name(files):
    paths = files("id,score,target,dx|a,0.9,1,Malignant|b,0.1,1,bcc|c,0,0,unknown")
    with pytest.raises(ns.InputError, match="--diagnosis Malignant=CLASS"):
        read(paths)
    assert read(paths, "--diagnosis Malignant=mel") == [(0.9, "MEL"), (0.1, "BCC"), (0, "BENIGN")]


def test_a_pathology_file_that_lists_only_biopsies(files):
    paths = files(SCORES, "id,dx|a,mel")
    assert "give --unbiopsied-benign" in " ".join(ns.read_cohort(paths).notes)
    assert read(paths, "--unbiopsied-benign") == VAGUE


def test_a_biopsy_between_visits_is_never_taken_for_none(files):
    visits = "lesion,date,score|a,2020-01-31,0.9|b,2020-01-31,0.1"
    with pytest.raises(ns.InputError, match=r"b.csv, row 2.*remove this file's dates"):
        read(
            files(visits, "lesion,date,dx|a,2020-02-14,mel|b,2020-01-31,nv"), "--unbiopsied-benign"
        )
    assert read(files(visits, "lesion,dx|a,mel|b,nv"), "--unbiopsied-benign") == PLAIN
    assert read(files(visits, "lesion,date,dx|a,2020-01-31,mel"), "--unbiopsied-benign") == VAGUE
    with pytest.raises(ns.InputError, match="no lesion has a diagnosis"):
        read(files("score,dx|0.1,|0.2,"), "--unbiopsied-benign")


def test_a_verdict_gives_way_to_the_named_score():
    rows = pl.DataFrame({"target": [0, 1] * 10, "pred": [1, 1] * 10, "sure": [0.2, 0.7] * 10})
    with pytest.raises(ns.InputError, match="--column score=NAME"):
        ns.evaluate(rows)
    assert areas(ns.evaluate(rows, columns={"score": "sure"})) == [1]


def test_folds_of_equal_length_are_told_by_their_names(files, tmp_path):
    paths = files("pred,label|0.9,1|0.1,0|0.3,0", "pred,label|0.4,0|0.2,1|0.1,0")
    with pytest.raises(ns.InputError, match="name the files fold1, fold2"):
        ns.evaluate(paths, cut_off=0.5)
    folds = [(tmp_path / path).rename(f"fold{n}.csv") for n, path in enumerate(paths, 1)]
    assert areas(ns.evaluate(folds, cut_off=0.5)) == [6 / 8]


def test_a_readers_file(files):
    paths = files("reader,photo,answer,real|r,x/a.jpg,Melanom,mel|r,x/b.jpg,nv,nv")
    columns = {}
    for role, name in (("case", "photo"), ("truth", "real")):
        with pytest.raises(ns.InputError, match=f"--column {role}=NAME"):
            ns.evaluate(paths, columns=columns)
        columns[role] = name
    with pytest.raises(ns.InputError, match="--diagnosis Melanom=CLASS"):
        ns.evaluate(paths, columns=columns)
    with ns.file_options(diagnoses={"Melanom": "melanoma"}):
        reads = ns.evaluate(paths, columns=columns).reads.rows
    assert reads.select("case", "answer").rows() == [("a", Diagnosis.MEL), ("b", Diagnosis.NV)]


def test_a_file_of_pairs():
    rows = pl.DataFrame({"predicted_a": [1, None, 2, 4], "measured": [1, 2, 3, 4]})
    rows = rows.with_columns(predicted_b=0)
    with pytest.raises(ns.InputError, match="--column predicted=NAME"):
        ns.evaluate(rows)
    with pytest.raises(ns.InputError, match="--skip-unscored"):
        ns.evaluate(rows, columns={"predicted": "predicted_a"})
    with ns.file_options(skip_unscored=True):
        notes = ns.evaluate(rows, columns={"predicted": "predicted_a"}).notes()
    assert "Left out: 1 rows with no prediction" in " ".join(notes)


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("diagnosis,histology", ",melanoma"),
        ("diagnosis,histology", "nevus,melanoma with odd features"),
        ("diagnosis,histology", "melanoma,nevus with odd features"),
        ("diagnosis,ground_truth", "nevus,melanoma"),
        ("label,true_label", "nevus,melanoma"),
        ("dx,label", ",1"),
        ("target,is_melanoma", "1,0"),
        ("target,melanoma", "1,0"),
        ("MEL,NV,target", "0,1,1"),
    ],
)
def test_a_second_truth_column_is_never_passed_over(files, columns, cells):
    with pytest.raises(ns.InputError, match=r"row 2.*disagree about melanoma.*truth=NAME"):
        read(files(f"id,score,{columns}|a,0.9,{cells}"), "--unbiopsied-benign")


@pytest.mark.parametrize("labels", [(1, 1, 0), (4, 1, 5), ("malignant", "malignant", "benign")])
def test_a_second_truth_column_may_be_coarser_or_numbered(files, labels):
    table = "id,score,dx,label|a,0.9,mel,{}|b,0.5,bcc,{}|c,0.1,nv,{}".format(*labels)
    assert read(files(table)) == [(0.9, "MEL"), (0.5, "BCC"), (0.1, "NV")]


@pytest.mark.parametrize(
    ("target", "phrase", "kind"), [(0, "odd melanoma", "MEL"), (1, "odd SCC", "AKIEC")]
)
def test_an_unknown_phrase_at_odds_with_the_target(files, target, phrase, kind):
    paths = files(f"id,score,target,dx|a,0.9,{target},{phrase}")
    with pytest.raises(ns.InputError, match=f"--diagnosis '{phrase}=CLASS'"):
        read(paths)
    assert read(paths, f"--diagnosis '{phrase}={kind}'") == [(0.9, kind)]


def test_a_target_that_overrules_a_convention_is_noted(files):
    notes = ns.read_cohort(files("id,score,target,dx|a,0.9,1,miscellaneous")).notes
    assert "counts as melanoma where the target is 1 (rows: 1)" in " ".join(notes)


def test_one_kind_of_melanoma_is_not_the_truth_about_all(files):
    paths = files("id,score,invasive_melanoma,in_situ|a,0.9,1,0|b,0.1,0,1")
    with pytest.raises(ns.InputError, match="--column truth=NAME"):
        read(paths)
    assert read(paths, "--column truth=invasive_melanoma") == VAGUE


@pytest.mark.parametrize("typed", ["X_2", "x_02"])
def test_a_report_under_a_slightly_different_id_is_never_taken_for_none(files, typed):
    paths = files("id,score|x_1,0.9|x_2,0.1", f"id,dx|x_1,mel|{typed},mel")
    with pytest.raises(ns.InputError, match=rf"b.csv, row 3.*'{typed}'"):
        read(paths, "--unbiopsied-benign")


@pytest.mark.parametrize(
    ("column", "first", "second"),
    [
        ("VisitNo", 1, 2),
        ("ExamDate2", 43831, 44197),
        ("DateTimeOriginal", "2020:01:01 10:00:00", "2021:01:01 10:00:00"),
        ("taken", "2020-01", "2021-01"),
        ("timestamp", 1577836800, 1609459200),
        ("time", 0, 365),
        ("followup", 0, 12),
    ],
)
def test_visits_under_other_names_are_not_averaged(files, column, first, second):
    with pytest.raises(ns.InputError, match=f"'{column}' differs"):
        read(files(TWO.format(column, first, second)))


def test_times_of_day_are_one_visit_and_differing_ages_are_noted(files):
    assert read(files(TWO.format("time", "10:01", "10:02"))) == [(0.5, "MEL"), (0.2, "NV")]
    notes = ns.read_cohort(files(TWO.format("age", 50, 53))).notes
    assert "Showings whose images differ in age: 1." in " ".join(notes)
