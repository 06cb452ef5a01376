"""The commands of docs/case-study.md, at small size, give every answer that the page reads off."""

import re
import shlex
import shutil
from pathlib import Path

import polars as pl
import pytest

ROOT = Path(__file__).parents[1]
# Tuning the real adviser takes longer than all the rest, whatever the number of patients.
ADVISER, QUICK_ADVISER = "history:objective=net-benefit", "threshold:excise=0.3"
SIZES = {"--simulations": 200, "--patients": 600, "--draws": 20, "--draw-patients": 100}


def small_commands():
    """Copy the clinic's files into the current folder, and give the page's commands, made small."""
    clinic = Path(
        shutil.copytree(ROOT / "examples/case_study", "examples/case_study"), "clinic.toml"
    )
    clinic.write_text(clinic.read_text().replace(ADVISER, QUICK_ADVISER))
    # With few nevi and one setting to fit, only the first figure can be met.
    pl.read_csv(targets := clinic.with_name("targets.csv")).head(1).write_csv(targets)
    page = (ROOT / "docs/case-study.md").read_text("utf-8").replace(ADVISER, QUICK_ADVISER)
    for option, size in SIZES.items():
        page = re.sub(rf"{option} \d+", f"{option} {size}", page)
    lines = re.findall(r"^nevisim (.*)", page.replace("\\\n", " "), re.M)
    calibrate, *others = map(shlex.split, lines)
    fewer = ["--fit", "melanoma.rate", "--set", "cohort.mean_lesions=10"]
    return [calibrate + fewer, *others]


def test_the_case_study_answers_each_part_of_the_question(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("nevisim.app.runs.saving.drawings", lambda result: [])  # slow to draw
    commands = small_commands()
    assert len(commands) <= 5
    for command in commands:
        status, _, error = cli(*command)
        assert status == 0, error

    def table(name):
        return pl.read_csv(f"out/{name}.csv")

    rate = table("clinic/fit").filter(figure="melanomas_per_year").row(0, named=True)
    assert rate["mean"] == pytest.approx(0.03, rel=0.2)
    draws = table("doubt/draws")
    assert set(draws["melanoma.rate"].round(8)) <= set(
        pl.read_parquet("out/clinic/posterior.parquet")["melanoma.rate"].cast(float).round(8)
    )

    groups = table("options/subgroups").filter(factor="risk group")
    assert set(groups["routine_interval_days"]) == {183, 365, 730}
    assert groups.filter("best")["subgroup"].n_unique() == groups["best"].sum() == 4

    # The threshold price is the fee at which advice has no net benefit left.
    price = table("options/threshold_price").filter(strategy="advice-12", comparator="usual-12")
    gain = table("options/increments").filter(strategy="advice-12", measure="net_benefit")
    assert (price["threshold_fee"].item() > 30) == (gain["value"].item() > 0)

    first_year = table("options/budget").filter(strategy="advice-12", year=1)
    assert first_year["impact"].item() > 20_000  # the set-up alone

    studies = table("doubt/evsi")
    assert studies["study"].n_unique() == 3 and studies["enbs"].null_count() == 0
    assert (studies["evsi"] <= studies["ceiling"]).all()
    year, three_years = table("audit/evsi")["evsi"]
    assert year <= three_years
