import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from nevisim import InputError
from nevisim.cohorts.model.life_tables import read_life_table

AGES = np.arange(20, 101)
WIDE = pl.DataFrame({"Age": AGES, "Male": AGES / 200, "Female": AGES / 400})
LONG = WIDE.unpivot(index="Age", variable_name="sex", value_name="qx")


def test_certain_death_in_an_open_group_of_ages_is_refused_before_100():
    closed = WIDE.with_columns(Male=pl.when(Age=100).then(1).otherwise("Male"))
    assert read_life_table(closed)[1, 100] == 1
    early = WIDE.filter(pl.col("Age") <= 85).with_columns(
        Male=pl.when(Age=85).then(1).otherwise("Male")
    )
    with pytest.raises(InputError, match="for an open group of ages"):
        read_life_table(early)


def test_the_latest_year_of_the_social_security_tables(data):
    female, male = sorted((data / "life-table").glob("*.csv"))
    risks = read_life_table(male, female)
    assert risks.shape == (2, 120)
    assert risks[:, 0].tolist() == [0.005229, 0.006304]
    assert read_life_table(female, male, year=1900)[:, 0].tolist() == [0.119694, 0.145957]
    with pytest.raises(InputError, match="no female rows"):
        read_life_table(male)


@pytest.mark.parametrize("table", [WIDE, LONG, LONG.reverse()])
def test_women_come_first_and_the_ends_are_held(table):
    risks = read_life_table(table)[:, [0, 40, 119]]
    assert risks.tolist() == [[0.05, 0.1, 0.25], [0.1, 0.2, 0.5]]


def test_one_table_serves_both_sexes():
    assert read_life_table(WIDE.select("Age", qx="Male"))[:, 40].tolist() == [0.2, 0.2]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (WIDE.gather_every(5), "age 24 is missing"),
        (WIDE.head(30), "ends at age 49"),
        (pl.concat([WIDE, WIDE[3]]), "age 23 has two rows"),
        (WIDE.with_columns(pl.col("Male") * 1000), "not a probability"),
        (WIDE.select("Age", lx="Male"), "needs the columns"),
        (WIDE.select("Age", mx=pl.col("Male") * 1000), "not a rate of deaths per person"),
        (WIDE.with_columns(pl.col("Male").replace(0.2, None)), "row 21: 'Male' is empty"),
    ],
)
def test_tables_that_would_mislead_are_refused(table, message):
    with pytest.raises(InputError, match=message):
        read_life_table(table)


SAMPLES = Path(__file__).parent / "life_tables"
REFERENCE = pl.read_csv(SAMPLES / "reference.csv")["female", "male"].to_numpy().T
RATES = (SAMPLES / "Mx.csv").read_text().split("\n", 1)[1]  # without its title


def read(*paths):
    notes = []
    return read_life_table(*paths, note=notes.append)[:, :101], " ".join(notes)


@pytest.mark.parametrize(
    ("names", "said"),
    [
        (["Mx.csv"], "year 2020, ages 0 to 100, 'Male' read as death rates, with q = 1 - exp(-m)"),
        (["side_by_side.csv"], "'qx' read as yearly probabilities"),
        (["mltper_1x1.txt", "fltper_1x1.txt"], f"females: {SAMPLES / 'fltper_1x1.txt'}, year 2020"),
    ],
)
def test_published_layouts(names, said):
    risks, notes = read(*(SAMPLES / name for name in names))
    assert risks == pytest.approx(REFERENCE, abs=1e-6) and said in notes


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Mx_1x1.csv", RATES),
        ("DeathRates.csv", RATES),
        ("AUSMx.csv", RATES),
        ("a.csv", RATES.replace("Female,Male", "female_mx,male_mx")),
        ("a.csv", "Mortality rates\n" + RATES.replace("Female,Male", "mx female,mx male")),
        (
            "a.txt",
            "Isle of Man, Death rates\tLast modified: 1 May; v6\n\n" + RATES.replace(",", "  "),
        ),
        ("Mx.txt", (RATES + "2020,101,6.0,.\n2020,102+,.,.\n2019-,0,.,1\n").replace(",", " ")),
    ],
)
def test_death_rates_however_they_are_marked(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert read(tmp_path / name)[0] == pytest.approx(REFERENCE, abs=1e-6)


def test_mortality_rates_may_be_either(tmp_path):
    (tmp_path / "a.csv").write_text("Mortality rates\n" + RATES)
    with pytest.raises(InputError, match="male_mx and female_mx for rates"):
        read(tmp_path / "a.csv")
    (tmp_path / "a.csv").write_text("Mortality rates (qx)\n" + RATES)
    assert read(tmp_path / "a.csv")[0][1, 100] == 0.483535


def test_sexes_side_by_side_follow_their_labels(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "Life tables for males and females")
        sheet.write_row(2, 0, ["", "Females", "", "Males"])
        sheet.write_row(3, 0, ["x", "mx", "lx", "mx", "lx"])
        for age in range(90):
            sheet.write_row(4 + age, 0, [age, -np.log(0.9), 1, np.log(2), 1])
    assert read(tmp_path / "a.xlsx")[0][:, 50] == pytest.approx([0.1, 0.5])


def test_the_advice_for_two_files_works_and_the_output_says_how_they_were_read(
    cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for name in ("females", "males"):
        Path(f"{name}.txt").write_text((SAMPLES / f"{name[0]}ltper_1x1.txt").read_text())
    command = ["economics", "--patients", 20, "--policy", "no-surveillance"]
    error = cli(*command, "--set", "cohort.life_table=males.txt")[2]
    status, printed, _ = cli(*command, *shlex.split(re.search(r"--set .*'", error)[0]))
    assert status == 0 and "read as yearly probabilities of death" in " ".join(printed.split())


def test_one_sexs_column_never_serves_the_other_beside_it(tmp_path):
    lines = (SAMPLES / "side_by_side.csv").read_text().splitlines()
    (tmp_path / "a.csv").write_text("\n".join(line.rpartition(",")[0] for line in lines))
    risks, notes = read(tmp_path / "a.csv")
    assert risks == pytest.approx(REFERENCE, abs=1e-6) and "'qx'" not in notes


def test_a_files_name_may_say_which_sex_it_is_for(tmp_path):
    paths = tmp_path / "Females2020.csv", tmp_path / "uk_males.csv"
    for path, risks in zip(paths, REFERENCE, strict=True):
        pl.DataFrame({"age": range(101), "qx": risks}).write_csv(path)
    assert read(*paths)[0] == pytest.approx(REFERENCE)
    with pytest.raises(InputError, match="no female rows"):
        read(paths[1])


def test_chances_of_surviving_are_not_taken_for_risks():
    table = pl.DataFrame({"age": range(101), "female": 1 - REFERENCE[0], "male": 1 - REFERENCE[1]})
    with pytest.raises(InputError, match="falls with age"):
        read(table)
