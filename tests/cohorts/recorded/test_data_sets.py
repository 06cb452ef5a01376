"""Made-up rows in the shapes of published data sets and of clinics' own files."""

import json
from pathlib import Path

import polars as pl
import pytest

import nevisim as ns
from nevisim.cohorts.diagnoses import Diagnosis
from nevisim.cohorts.files.options import command_words, options_in_force

SAMPLES = Path(__file__).parent / "samples"
MELANOMA = "Malignant melanocytic proliferations (Melanoma)"
COLLISION = "Collision - At least one malignant proliferation"
SCORES = "image,score|a,0.9|b,0.2|c,0.1"
MILK = "lesion_id,AKIEC,BCC,BEN_OTH,BKL,DF,INF,MAL_OTH,MEL,NV,SCCKA,VASC"
DATA_SETS = {
    "ISIC 2017": (
        "MEL BKL NV",
        "image_id,melanoma,seborrheic_keratosis|a,1.0,0.0|b,0.0,1.0|c,0.0,0.0",
        "image_id,age_approximate,sex|a,55,female|b,unknown,unknown|c,30,male",
        "image_id,melanoma,seborrheic_keratosis|a,0.9,0.6|b,0.2,0.9|c,0.1,0.1",
    ),
    "ISIC 2018": (
        "MEL AKIEC VASC",
        "image,MEL,NV,BCC,AKIEC,BKL,DF,VASC|a,1,0,0,0,0,0,0|b,0,0,0,1,0,0,0|c,0,0,0,0,0,0,1",
        "image,lesion_id,diagnosis_confirm_type|a,H1,histopathology|b,H2,|c,H3,histopathology",
        SCORES,
    ),
    "ISIC 2019": (
        "MEL AKIEC BENIGN",
        "image,MEL,NV,BCC,AK,BKL,DF,VASC,SCC,UNK,score_weight,validation_weight"
        "|a,1,0,0,0,0,0,0,0,0,1,0|b,0,0,0,0,0,0,0,1,0,1,1|c,0,0,0,0,0,0,0,0,1,0,0",
        "image,age_approx,anatom_site_general,lesion_id,sex|a,55.0,,,|b,,,,|c,30.0,,,male",
        SCORES,
    ),
    "ISIC 2020": (
        "MEL BENIGN BENIGN",
        "image_name,patient_id,diagnosis,benign_malignant,target|a,p,melanoma,malignant,1"
        "|b,p,unknown,benign,0|c,q,atypical melanocytic proliferation,benign,0",
        SCORES,
    ),
    "ISIC 2024": (
        "MEL BCC BENIGN",
        "isic_id,malignant|a,1.0|b,1.0|c,0.0",
        "isic_id,lesion_id,iddx_full,iddx_1,iddx_2,iddx_3,iddx_4,iddx_5,mel_thick_mm"
        f"|a,IL1,,Malignant,{MELANOMA},Melanoma Invasive,,,0.4"
        "|b,IL2,,Malignant,Malignant adnexal epithelial proliferations - Follicular,"
        "Basal cell carcinoma,,,|c,,Benign,Benign,,,,,",
        "isic_id,target,pred|a,1,0.9|b,1,0.2|c,0,0.1",
    ),
    "ISIC Archive": (
        "OTHER_CANCER BENIGN AKIEC BENIGN BENIGN OTHER_CANCER MEL",
        "isic_id,score,diagnosis_1,diagnosis_2,diagnosis_3,diagnosis_4"
        f"|a,0,Malignant,{COLLISION},,|b,0,Benign,Collision - Only benign proliferations,,"
        "|c,0,Indeterminate,Indeterminate epidermal proliferations,Solar or actinic keratosis,"
        "|d,0,Indeterminate,Indeterminate melanocytic proliferations,Atypical Spitz tumor,"
        "|e,0,Benign,Benign epidermal proliferations,Melanoacanthoma,"
        "|f,0,Malignant,Malignant soft tissue proliferations - Adipocytic,Liposarcoma,"
        f'|g,0,Malignant,{MELANOMA},Melanoma Invasive,"Melanoma Invasive, Blue nevus-like"',
    ),
    "MILK10k": (
        "MEL OTHER_CANCER BENIGN",
        f"{MILK}|x,0,0,0,0,0,0,0,1,0,0,0|y,0,0,0,0,0,0,1,0,0,0,0|z,0,0,0,0,0,1,0,0,0,0,0",
        "lesion_id,image_type,isic_id,age_approx|x,clinical: close-up,a,70|x,dermoscopic,b,70"
        "|y,dermoscopic,c,50|z,dermoscopic,d,",
        f"isic_id,diagnosis_full|a,Melanoma Invasive|b,Melanoma Invasive|c,{COLLISION}|d,Verruca",
        "lesion_id,score|x,0.9|y,0.2|z,0.1",
    ),
    "PAD-UFES-20": (
        "MEL AKIEC BKL",
        "patient_id,lesion_id,age,diagnostic,changed,img_id,biopsed|PAT_1,881,55,MEL,True,a.png,True"
        "|PAT_2,881,8,ACK,UNK,b.png,False|PAT_3,17,77,SEK,False,c.png,False",
        SCORES,
    ),
    "Derm7pt": (
        "MEL BENIGN BKL",
        "case_num,diagnosis,seven_point_score,management,clinic,derm,case_id,notes"
        "|1,melanoma (0.76 to 1.5 mm),5,excision,NEL/x.JPG,NEL/a.JPG,,"
        "|2,miscellaneous,0,excision,NEL/y.JPG,NEL/b.JPG,,|3,lentigo,1,excision,F/z.jpg,F/c.jpg,,",
        SCORES,
    ),
}


def kinds(cohort):
    return " ".join(Diagnosis(kind).name for kind in cohort.rows["diagnosis"])


@pytest.mark.parametrize("name", DATA_SETS)
def test_a_published_layout_needs_no_mapping(files, name):
    expected, *tables = DATA_SETS[name]
    assert kinds(ns.read_cohort(files(*tables))) == expected


def test_a_convention_is_stated_and_can_be_overruled(files):
    paths = files(*DATA_SETS["ISIC Archive"][1:])
    notes = " ".join(ns.read_cohort(paths).notes)
    assert f"'{COLLISION}' counts as other cancer (rows: 1)" in notes
    assert "'Atypical Spitz tumor' counts as benign (rows: 1)" in notes
    with ns.file_options(diagnoses={COLLISION: "melanoma", "Indeterminate": "melanoma"}):
        assert kinds(ns.read_cohort(paths)).startswith("MEL BENIGN AKIEC MEL")


def test_each_of_the_archives_other_malignant_groups():
    adnexal = ["Apocrine or Eccrine", "Follicular", "Sebaceous"]
    soft = ["Adipocytic", "Cartilagenous and ossifying", "Fibro-histiocytic", "Myoepithelial"]
    soft += ["Muscle tissue or myofibroblastic", "Neural", "Unknown or other histiogenesis"]
    groups = [
        *(f"Malignant adnexal epithelial proliferations - {kind}" for kind in adnexal),
        *(f"Malignant soft tissue proliferations - {kind}" for kind in (*soft, "Vascular")),
        *(f"Lymphocytic proliferations - {kind}" for kind in ("B-Cell", "T-Cell/NK")),
        *("Malignant epidermal proliferations", "Merkel cell proliferation", COLLISION),
        "Skin metastasis of internal solid cancer - non-hematological",
    ]
    rows = pl.DataFrame({"diagnosis_1": "Malignant", "diagnosis_2": groups, "score": 0.5})
    assert set(kinds(ns.read_cohort(rows)).split()) == {"OTHER_CANCER"}


def test_a_path_through_the_tree_in_one_cell(files):
    table = f"id,score,iddx_full|a,0,Malignant::{MELANOMA}::Melanoma in situ|b,0,Benign::Cysts"
    assert kinds(ns.read_cohort(files(table))) == "MEL BENIGN"


def test_the_archives_days_part_a_lesions_visits(files):
    dated = "isic_id,lesion_id,acquisition_day,score,dx|a,x,1,0.1,mel|b,x,366,0.9,mel"
    rows = ns.read_cohort(files(dated, "isic_id,lesion_id,score,dx|c,y,0.2,nv")).rows
    assert rows["score"].to_list() == [0.1, 0.9, 0.2]
    assert (rows["date"][1] - rows["date"][0]).days == 365


@pytest.mark.parametrize(
    ("pattern", "options", "rows", "melanomas", "auc"),
    [
        ("malignant-target/*", {}, 60, 8, 0.8678),
        ("unk-column/[pt]r*", {}, 40, 8, 0.9297),
        ("unk-column/[pt]r*", {"columns": {"score": "MEL"}}, 40, 8, 0.9297),
        ("unk-column/target*", {}, 30, 6, 0.6111),
        ("six_classes.csv", {}, 30, 6, 0.8819),
        ("atlas.csv", {"columns": {"score": "points"}, "cut_off": 3}, 30, 10, 0.84),
        ("folds/*", {}, 81, 16, 0.7822),
    ],
)
def test_evaluate(pattern, options, rows, melanomas, auc):
    result = ns.evaluate(sorted(SAMPLES.glob(pattern)), **options)
    assert (len(result.sample.truth), result.sample.truth.sum()) == (rows, melanomas)
    assert [area.value for area in result.auc.values()] == pytest.approx([auc], abs=5e-5)


CLINIC = [
    "--column",
    "lesion=lesion_no",
    "--column",
    "score=ai_score",
    "--column",
    "truth=histology",
]


@pytest.mark.parametrize(
    ("pattern", "options", "expected"),
    [
        ("malignant-target/*", ["--policy", "naive"], (8, 6)),
        ("study_date.csv", ["--policy", "naive"], (1, 1)),
        ("clinic.csv", ["--policy", "naive", *CLINIC, "--unbiopsied-benign"], (2, 1, 1)),
        (
            "numbered_classes.csv",
            ["--policy", "threshold:excise=0.2", "--diagnosis", "1=melanoma"],
            (10, 9, 5),
        ),
    ],
)
def test_replay_and_repeat(cli, tmp_path, pattern, options, expected):
    status, _, error = cli("replay", *SAMPLES.glob(pattern), *options, "--out", tmp_path)
    assert status == 0, error
    figures = ["melanomas", "melanomas_caught", "benign_excised"][: len(expected)]
    assert pl.read_csv(tmp_path / "summary.csv").select(figures).row(0) == expected
    assert ns.repeat(tmp_path).summary.select(figures).row(0) == expected


def test_a_clinics_own_file():
    with pytest.raises(ns.InputError, match=r"Lesions like this: 2\..*--unbiopsied-benign"):
        ns.read_cohort(SAMPLES / "clinic.csv")
    with ns.file_options(unbiopsied_benign=True):
        cohort = ns.read_cohort(SAMPLES / "clinic.csv")
    lesions = dict(cohort.rows.select("lesion_id", "diagnosis").rows())
    assert lesions == {"A/1": 0, "A/2": 1, "B/1": Diagnosis.NV, "B/2": 0, "B/3": 1}
    assert "no diagnosis, counted as benign: 2." in " ".join(cohort.notes)
    assert cohort.id_columns == ("patient_id",)


def test_other_cancers_under_a_target_of_any_cancer():
    assert kinds(ns.read_cohort(*SAMPLES.glob("malignant-target/*"))).count("BENIGN") == 60 - 8 - 12


def test_image_ids_with_folders(files):
    cohort = ns.read_cohort(files("image,dx|a,mel|b,nv", r"image,score|x/a.jpg,1|C:\y\b.png,0"))
    assert (kinds(cohort), cohort.images["image_id"].sort().to_list()) == ("MEL NV", ["a", "b"])
    apart = files("image,dx|p/1,mel|q/1,nv|r/2,nv", "image,score|q/1.jpg,0.5|s/2.jpg,0.9")
    assert ns.read_cohort(apart).rows.select("lesion_id", "score").rows() == [("q/1", 0.5)]


def test_lesions_numbered_within_patients_in_two_files(files):
    scores = "patient,lesion,score|p,1,0.9|q,1,0.1"
    assert kinds(ns.read_cohort(files(scores, "patient,lesion,dx|q,1,nv|p,1,mel"))) == "MEL NV"
    with pytest.raises(ns.InputError, match="need a patient id"):
        ns.read_cohort(files(scores, "lesion,dx|1,mel"))


def test_a_lesions_number_is_no_id_without_its_patient(files):
    assert len(ns.read_cohort(files("image,lesion_no,score,dx|a,1,0,nv|b,1,1,nv")).rows) == 2


def test_a_visit_with_no_score_still_gives_its_diagnosis(files):
    table = "lesion,date,score,dx,f0|a,2020-01-31,0.1,,1|a,2021-01-31,,mel,|b,2020-01-31,0.2,,3"
    with ns.file_options(skip_unscored=True, unbiopsied_benign=True):
        cohort = ns.read_cohort(files(table))
    assert (kinds(cohort), cohort.features.tolist()) == ("MEL BENIGN", [[1], [3]])
    assert "1 of the 3 rows of a.csv, with no score (melanomas among them: 1)" in cohort.notes[-2]


def test_whether_there_was_a_biopsy_is_not_the_truth(files):
    with pytest.raises(ns.InputError, match="No file says which"):
        ns.read_cohort(files("score,histology|0.1,yes|0.2,no"))


def test_options_nest_and_survive_json():
    outer = ns.file_options(diagnoses={1: "melanoma"}, skip_unscored=True)
    with outer, ns.file_options(diagnoses={"x": "bcc"}, decimal="comma"):
        options = options_in_force()
    with ns.file_options(**json.loads(json.dumps(options))):
        assert options_in_force() == options
    assert sorted(command_words(options)) == [
        *("--decimal", "--diagnosis=1=melanoma", "--diagnosis=x=bcc", "--skip-unscored", "comma")
    ]
    assert options_in_force() == {}


def test_help_and_repeated_options(cli):
    for command in ([], ["replay"], ["classify"], ["classify", "train"]):
        shown = cli(*command, "--help")[1]
        assert "--help" in shown
        assert "<bool>" not in shown
    assert "--rewards is given 2 times" in cli("simulate", "--rewards", "a", "--rewards", "b")[2]
    assert "the class must be" in cli("evaluate", "a.csv", "--diagnosis", "1=melanomma")[2]
