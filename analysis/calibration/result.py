"""The result of a calibration."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.scenario import (
    POSTERIOR,
    Distribution,
    Scenario,
    changed,
    remember,
    rounded_mean,
    to_toml,
)
from ..reporting import Figures, Result, Run, View, listed
from ..simulation import fit_view, range_words
from .priors import Prior, Unknown
from .targets import CohortTargets

DRAWS_FILE = "posterior.parquet"
PINNED_BELOW = 0.85  # a posterior that keeps more of the prior's width has taught little
ENDS = 0.025, 0.975


class Fit(NamedTuple):
    """A cohort's targets, beside what the model gives."""

    cohort: CohortTargets
    predicted: Array  # a row for each clinic simulated from the posterior
    reach: Array | None  # the least and most that any setting gave, if the cohort was fitted


@dataclass(repr=False)
class Calibration(Result):
    """A scenario fitted to one clinic's figures, or to several cohorts'.

    With several, the first fitted cohort lends the calibrated scenario its risk and habits.
    """

    base: Scenario
    prior: Prior
    scores: Array  # posterior draws of the settings' normal scores, a row each
    fits: list[Fit]
    clinics: int
    remarks: list[str]
    run: Run
    title = "Calibration"
    simulated = True

    @cached_property
    def posterior(self) -> pl.DataFrame:
        """Joint draws, with a column for each setting. Another cohort's own has its name first."""
        drawn = zip(self.prior.unknowns, self.scores.T, strict=True)
        return pl.DataFrame({self._column(unknown): unknown.values(z) for unknown, z in drawn})

    @cached_property
    def scenario(self) -> Scenario:
        """The calibrated scenario, which any analysis takes."""
        return self._calibrated(self.base, self._cohorts[0].name, remember(self.posterior))

    @cached_property
    def fit(self) -> pl.DataFrame:
        """Each figure as observed, and its mean and 95% predictive interval in the model."""
        return pl.DataFrame(list(self._fit_rows()), infer_schema_length=None).fill_nan(None)

    @cached_property
    def settings(self) -> pl.DataFrame:
        """Each fitted setting's mean and 95% interval, its prior's, and how much was learned."""
        rows = []
        for unknown, scores in zip(self.prior.unknowns, self.scores.T, strict=True):
            draws = unknown.values(scores)
            before = unknown.values(np.array([-1.96, 0, 1.96]))
            rows.append(
                (
                    self._column(unknown),
                    draws.mean(),
                    *np.quantile(draws, ENDS),
                    *before,
                    scores.std(),
                )
            )
        columns = [
            "setting",
            "mean",
            "low",
            "high",
            "prior_low",
            "prior_median",
            "prior_high",
            "width_kept",
        ]
        frame = pl.DataFrame(rows, columns, orient="row")
        return frame.with_columns(pinned_down=pl.col("width_kept") < PINNED_BELOW)

    @property
    def _cohorts(self) -> list[CohortTargets]:
        return [fit.cohort for fit in self.fits if fit.reach is not None]

    def _column(self, unknown: Unknown) -> str:
        shared = unknown.cohort in (None, self._cohorts[0].name)
        return unknown.key if shared else f"{unknown.cohort}: {unknown.key}"

    def _calibrated(self, scenario: Scenario, cohort: str, file: str) -> Scenario:
        found = {}
        for unknown in (self.prior.unknowns[at] for at in self.prior.columns(cohort)):
            mean = rounded_mean(self.posterior[column := self._column(unknown)].to_numpy())
            found[unknown.key] = Distribution(
                distribution=POSTERIOR, mean=mean, file=file, column=column
            )
        # Put in afterwards, so that the file's name stays relative to the scenario's folder.
        update = {"uncertainty": scenario.uncertainty | found, "source": None}
        return changed(scenario, found).model_copy(update=update)

    def _fit_rows(self) -> Iterator[dict[str, Any]]:
        for cohort, predicted, reach in self.fits:
            for at, figure in enumerate(cohort.figures):
                known = predicted[~np.isnan(predicted[:, at]), at]
                known = known if len(known) else np.full(1, np.nan)
                low, high = np.quantile(known, ENDS)
                value, least, most = cohort.observed[:, at]
                # What was observed is its value, or else anywhere in its range.
                bottom, top = (value, value) if value == value else (least, most)
                never = reach is not None and (top < reach[0, at] or bottom > reach[1, at])
                within = low == low and not (top < low or bottom > high)
                yield {
                    "figure": figure,
                    "observed": value,
                    "mean": known.mean(),
                    "low": low,
                    "high": high,
                    "within": bool(within),
                    "reachable": bool(within or not never),
                    "cohort": cohort.name,
                    "use": "fit" if cohort.fitted[at] else "check",
                    "observed_low": least,
                    "observed_high": most,
                }

    def _names(self, rows: pl.DataFrame) -> str:
        several = len(self.fits) > 1
        named = rows["figure", "cohort"].rows()
        return listed([f"{f} ({c})" if several else f for f, c in named])

    def findings(self) -> list[str]:
        fitted, checked = (self.fit.filter(use=use) for use in ("fit", "check"))
        sentences = []
        if len(never := fitted.filter(~pl.col("reachable"))):
            sentences.append(
                f"No setting that was tried reaches {self._names(never)}, so do not rely on this "
                "calibration. Check the figure, its unit and the clinic's interval, or fit other "
                "settings with --fit."
            )
        elif self.fit["within"].all():
            sentences.append(
                "The calibrated model is compatible with every figure that you gave. To use it, "
                "give the saved scenario.toml to simulate or economics."
            )
        else:
            sentences.append(
                "The calibrated model misses some of your figures. Do not rely on results that "
                "depend on those."
            )
        for rows, what in (fitted, "fitted"), (checked, "held-out"):
            if len(rows):
                missed = rows.filter(~pl.col("within"))
                sentences.append(
                    f"{len(rows) - len(missed)} of {len(rows)} {what} figures lie within the "
                    "model's 95% predictive intervals."
                    + (f" It misses {self._names(missed)}." if len(missed) else "")
                )
        if len(loose := self.settings.filter(~pl.col("pinned_down"))["setting"]):
            sentences.append(
                f"These figures cannot pin down {len(loose)} of the {len(self.settings)} settings, "
                f"which stay nearly as uncertain as before: {', '.join(loose)}."
            )
        return sentences

    def basis(self) -> list[str]:
        held_out = (self.fit["use"] == "check").any()
        return [
            "Meeting the fitted figures shows that the model can describe this clinic, not that it "
            "predicts well. "
            + (
                "The held-out figures test that, though weakly where their intervals are wide."
                if held_out
                else "No figure was held out to test that."
            ),
            "No figure here checks the modelled deaths, what happens without surveillance, or how "
            "well an AI would do.",
        ]

    def views(self) -> list[View]:
        settings = [
            {
                "Setting": row["setting"],
                "Before": range_words(row["prior_low"], row["prior_high"], ".3g"),
                "After": range_words(row["low"], row["high"], ".3g"),
                "Mean": f"{row['mean']:.3g}",
                "Pinned down": "yes" if row["pinned_down"] else "no",
            }
            for row in self.settings.iter_rows(named=True)
        ]
        caption = "Ranges hold 95% of the prior and of the posterior."
        return [
            replace(fit_view("The model against your figures", self.fit), lead=True),
            View("Fitted settings", pl.DataFrame(settings), caption),
        ]

    def notes(self) -> list[str]:
        cohorts = {fit.cohort.name: fit.cohort.scenario.cohort for fit in self.fits}
        sizes = (f"{n}, {c.patients:,} patients for {c.years:g} years" for n, c in cohorts.items())
        return [
            f"{self.clinics:,} clinics were simulated, each of the real size: {'; '.join(sizes)}.",
            "A predictive interval holds both the doubt about the settings and a clinic's luck.",
            *self.remarks,
        ]

    def files(self) -> dict[str, pl.DataFrame | str]:
        scenarios = {
            "scenario.toml": self._calibrated(self.base, self._cohorts[0].name, DRAWS_FILE)
        }
        for cohort in (each for each in self._cohorts if each.scenario is not self.base):
            scenarios[f"scenario_{cohort.name}.toml"] = self._calibrated(
                cohort.scenario, cohort.name, DRAWS_FILE
            )
        return {
            **{name: to_toml(scenario) for name, scenario in scenarios.items()},
            DRAWS_FILE: self.posterior,
            "fit.csv": self.fit.with_columns(simulated=True),
            "settings.csv": self.settings,
        }

    def figures(self) -> Figures:
        from .figures import fit_figure, settings_figure

        return {
            "fit": lambda: fit_figure(self.fit),
            "settings": lambda: settings_figure(self.prior, self.posterior),
        }
