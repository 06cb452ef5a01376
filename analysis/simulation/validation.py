"""What a simulated result rests on: how well the model meets real clinics, and where it does not.

`built_in_fit.csv` is the `fit.csv` of the built-in scenario's calibration.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from ...cohorts.scenario import BUILT_IN, DEFAULT, Scenario, settings_of, value_of, with_own
from ..reporting import View, listed
from .clinic_figures import SHARES, WORDS

FAR = 1.5  # a mean this many times the published figure, or this many times less, is far from it
MOST_NAMED = 6
# No cohort had an AI, prices or preferences, so changing those leaves the validation as it was.
UNCHECKED = "economics.", "preferences.", "scores.", "cohort.patients", "cohort.replications"
SEEN_BY_DOCTORS = "scores.suspicious_share", "scores.plain_shift", "scores.months_to_develop"

OwnSettings = Mapping[str, Mapping[str, Any]]  # by strategy


@cache
def _fit() -> pl.DataFrame:
    observed, mean = pl.col("observed"), pl.col("mean")
    far = (mean > FAR * observed) | (FAR * mean < observed)
    fit = pl.read_csv(Path(__file__).with_name("built_in_fit.csv"))
    return fit.with_columns(far=far.fill_null(False))


def model_basis(scenario: Scenario, own: OwnSettings | None = None) -> list[str]:
    """Return sentences on the model's validation, its misses, and whether it applies here."""
    fit = _fit()
    fitted, held_out = (fit.filter(use=use)["within"] for use in ("fit", "check"))

    def against(figure: str, cohort: str, style: str) -> str:
        row = fit.filter(figure=figure, cohort=cohort).row(0, named=True)
        return f"{row['mean']:{style}} where {cohort.title()} had {row['observed']:{style}}"

    return [
        *departures(scenario, own or {}),
        "The built-in model was tuned to clinics for patients at high risk in Barcelona and "
        f"Sydney. Of their {len(fitted)} published figures, it is compatible with {fitted.sum()}, "
        f"and with {held_out.sum()} of {len(held_out)} held-out figures from other studies. That "
        "is a weak test, because it was tuned to the first and its ranges for the second are wide.",
        f"Its mean is out by a factor of more than {FAR} in {fit['far'].sum()} of those "
        f"{len(fit)} figures. In those clinics, its share of melanomas over 1 mm is "
        f"{against('over_1mm_share', 'barcelona', '.0%')}, and "
        f"{against('over_1mm_share', 'sydney', '.0%')}. Its melanomas at the first visit, for "
        f"each patient, are {against('melanomas_at_entry', 'sydney', '.2g')}.",
        "It makes most invasive melanomas grow very slowly. If they grow faster, finding them "
        "late does more harm, and long gaps between visits look better here than they are.",
        "No study checks the modelled deaths, or what happens without surveillance. None of the "
        "clinics used an AI, so what an AI would achieve is untested.",
    ]


def departures(scenario: Scenario, own: OwnSettings) -> list[str]:
    """Return sentences on where a scenario, or a strategy's own settings, leave the validation."""
    sentences = []
    if changes := _changes(scenario, DEFAULT):
        files = {given.file for given in scenario.uncertainty.values()} - {None, "", BUILT_IN}
        recalibrated = " It has its own calibration, whose report shows its fit." * bool(files)
        sentences.append(
            f"This is not the validated scenario: it changes {_some(changes)}.{recalibrated}"
        )
    if apart := [name for name in own if _changes(with_own(scenario, own[name]), scenario)]:
        sentences.append(f"The validation does not cover the own settings of {_some(apart)}.")
    return sentences


def _changes(scenario: Scenario, base: Scenario) -> list[str]:
    keys = [
        key
        for key in settings_of(base) | settings_of(scenario)
        if (key in SEEN_BY_DOCTORS or not key.startswith(UNCHECKED))
        and value_of(scenario, key) != value_of(base, key)
    ]
    shorter = scenario.cohort.years < base.cohort.years  # the same course, stopped sooner
    return [key for key in keys if not (key == "cohort.years" and shorter)]


def _some(names: list[str]) -> str:
    more = len(names) - MOST_NAMED
    return listed([*names[:MOST_NAMED], f"{more} more"] if more > 1 else names)


def validation_view() -> View:
    """Return the built-in scenario's figures beside the published ones."""
    fit = _fit()
    view = fit_view("The built-in model against published clinics", fit)
    met = pl.when(~fit["within"]).then(pl.lit("no")).when(fit["far"]).then(pl.lit("yes, but far"))
    frame = view.frame.with_columns(
        pl.col("Cohort").str.replace_all("-", " ").str.to_titlecase(),
        Met=met.otherwise(pl.lit("yes")),
    )
    caption = f"{view.caption} Far: the model's mean is out by a factor of more than {FAR}."
    return View(view.title, frame, caption, detail=True)


def fit_view(title: str, fit: pl.DataFrame) -> View:
    """Return a calibration's table of figures, as observed and in the model."""
    rows = []
    for row in fit.iter_rows(named=True):
        style = ".1%" if row["figure"] in SHARES else ".3g"
        stated = range_words(row["observed_low"], row["observed_high"], style)
        rows.append(
            {
                "Figure": WORDS[row["figure"]],
                "Cohort": row["cohort"],
                "Observed": stated if row["observed"] is None else format(row["observed"], style),
                "Model": "none" if row["mean"] is None else format(row["mean"], style),
                "95% of clinics": range_words(row["low"], row["high"], style),
                "Use": {"fit": "fitted", "check": "held out"}[row["use"]],
                "Met": "yes" if row["within"] else "no",
            }
        )
    frame = pl.DataFrame(rows)
    caption = "Met: what was observed lies in the range of 95% of simulated clinics."
    return View(title, frame if fit["cohort"].n_unique() > 1 else frame.drop("Cohort"), caption)


def range_words(low: float | None, high: float | None, style: str) -> str:
    """Return a range as text. Either end may be open."""
    if low is None:
        return "none" if high is None else f"{high:{style}} or less"
    return f"{low:{style}} or more" if high is None else f"{low:{style}} to {high:{style}}"
