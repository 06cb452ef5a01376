"""The accuracy of one or more classifiers on the same rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import polars as pl

from ..reporting import Figures, Result, Run, View, in_detail
from ..statistics import (
    MOST_FOR_ALL_PAIRS,
    Interval,
    differences,
    differences_frame,
    metrics_frame,
    rate_heading,
    verdict,
)
from .model_accuracy import EvaluatedRows, ModelAccuracy
from .operating_point import SMALL_MOVE
from .reader_result import ReaderStudy
from .risk_calibration import decision_curve

POINT = {
    "cut_off": ("Cut-off", ".4g"),
    "sensitivity_at_cut_off": ("Sensitivity", ".1%"),
    "specificity_at_cut_off": ("Specificity", ".1%"),
    "roc_area_at_cut_off": ("ROC area (one point, not an AUC)", ".1%"),
    "positive_predictive_value_at_cut_off": ("Positive predictive value", ".1%"),
    "negative_predictive_value_at_cut_off": ("Negative predictive value", ".1%"),
}
CALIBRATION = {
    "brier_score": ("Brier score", ".4f"),
    "observed_to_expected": ("Observed to expected (ideal 1)", ".2f"),
    "calibration_intercept": ("Calibration intercept (ideal 0)", ".2f"),
    "calibration_slope": ("Calibration slope (ideal 1)", ".2f"),
}


@dataclass
class Evaluation(Result):
    """What `evaluate` returns for classifiers' scores.

    Attributes:
        readers: Readers and models on the cases that both saw, if reads were given too.
    """

    sample: EvaluatedRows
    models: dict[str, ModelAccuracy]
    origin: str  # how the cut-offs were chosen, in words
    remarks: list[str]
    run: Run
    simulated: bool = False
    readers: ReaderStudy | None = None
    title = "Classifier accuracy"

    @property
    def auc(self) -> dict[str, Interval]:
        """Each model's AUC, with its 95% interval. Asking for this works out nothing else."""
        return {name: model.roc.auc for name, model in self.models.items()}

    @cached_property
    def metrics(self) -> pl.DataFrame:
        """A row for each model and metric, with the columns `value`, `low` and `high`."""
        return metrics_frame({name: model.metrics for name, model in self.models.items()}, "model")

    @cached_property
    def differences(self) -> pl.DataFrame:
        """Each model less each earlier one, on the same rows. `z` is the AUCs' test statistic."""
        rows, statistics = [], []
        gaps = differences({n: m.rates | m.rates_at_cut_off for n, m in self.models.items()})
        for first, second in combinations(self.models.values(), 2):
            interval, z, p_value = second.roc.versus(first.roc)
            rows.append((second.name, first.name, self.sample.auc_name, interval, p_value))
            statistics.append(z)
            alike = first.gives_classes == second.gives_classes
            for name, gap in gaps[second.name, first.name].items():
                if alike or name not in ("accuracy", "mean_recall"):
                    rows.append((second.name, first.name, name, *gap))
                    statistics.append(float("nan"))
        z_column = pl.Series(statistics, dtype=pl.Float64).fill_nan(None)
        return differences_frame(rows, "model").with_columns(z=z_column)

    def curves(self) -> dict[str, pl.DataFrame]:
        """Return the points of "roc", "cut_off_moves", "calibration" and "decision_curve"."""
        models = self.models.values()
        risks = [model for model in models if model.gives_risks]
        parts = {
            "roc": {model.name: model.roc.curve() for model in models},
            "cut_off_moves": {model.name: model.moves for model in models},
            "calibration": {model.name: model.calibration for model in risks},
            "decision_curve": {model.name: decision_curve(model.roc) for model in risks},
        }
        return {
            curve: pl.concat(rows.with_columns(model=pl.lit(name)) for name, rows in by.items())
            for curve, by in parts.items()
            if by
        }

    def _in_counts(self) -> str:
        """What the model with the highest AUC would mean for 1,000 rows like these."""
        name = max(self.auc, key=lambda name: self.auc[name].value)
        point, cases = self.models[name].point, self.sample.cases
        ill, rows = 1000 * self.sample.truth.mean(), "lesions" if self.sample.melanoma else "rows"
        if self.sample.lesions_repeat:
            rows, cases = "showings", f"of {cases}"
        style = ".0f" if ill >= 10 else ".2g"
        start = f"Of 1,000 {rows} like these, {ill:{style}} are {cases}."
        if not point:
            return f"{start} The patients are too few to choose a cut-off and test it."
        hits = Interval(*ill * np.array(point["sensitivity_at_cut_off"]))
        value, low, high = (1000 - ill) * (1 - np.array(point["specificity_at_cut_off"]))
        return (
            f"{start} At its cut-off, {name} flags {hits.words(style)} of them, and wrongly flags "
            f"{Interval(value, high, low).words('.0f')} of the rest."
        )

    def basis(self) -> list[str]:
        return [
            f"This rests on {self.sample.counted_cases}. In brackets are 95% "
            "intervals, which allow for chance but not for another clinic's patients or cameras.",
            "If a model was trained on any of these patients, it looks better here than it is.",
            "Accuracy does not say what to do with a lesion. The command nevisim replay does.",
            *(self.readers.basis() if self.readers else []),
        ]

    def findings(self) -> list[str]:
        found = [self._in_counts()]
        for name, model in self.models.items():
            text = f"{name}: AUC {model.roc.auc.words('.3f')}."
            if point := model.point:
                sensitivity, specificity = (
                    point[f"{rate}_at_higher_cut_off"].value - point[f"{rate}_at_cut_off"].value
                    for rate in ("sensitivity", "specificity")
                )
                text += (
                    f" At a cut-off {self.origin}, sensitivity is "
                    f"{point['sensitivity_at_cut_off'].words()} and specificity "
                    f"{point['specificity_at_cut_off'].words()}. Raising it by {SMALL_MOVE} SD "
                    f"moves them by {100 * sensitivity:+z.1f} and {100 * specificity:+z.1f} points."
                )
            ratio = model.metrics.get("observed_to_expected")
            if ratio and (ratio.high < 1 or ratio.low > 1):
                way = "overstate" if ratio.high < 1 else "understate"
                text += f" Its scores {way} risk: observed to expected is {ratio.words('.2f')}."
            found.append(text)
        gaps = self.differences.filter(metric=self.sample.auc_name)
        if len(self.models) > MOST_FOR_ALL_PAIRS:
            gaps = gaps.filter(versus=next(iter(self.models)))
        for row in gaps.iter_rows(named=True):
            gap = Interval(*np.array([row["difference"], row["low"], row["high"]], float))
            test = "" if row["z"] is None else f"; p {row['p_value']:.2g}"
            found.append(
                f"AUC of {row['model']} less that of {row['versus']}: {gap.words('+z.3f')}{test}"
                + verdict(gap, "rows")
            )
        return found + (self.readers.findings() if self.readers else [])

    def views(self) -> list[View]:
        clustered = self.sample.patient is not None
        method = "a bootstrap over patients" if clustered else "DeLong's method"
        rates = {n: (rate_heading(n), ".1%") for m in self.models.values() for n in m.rates}
        views = [
            self._view(
                "Discrimination and calibration",
                {self.sample.auc_name: ("AUC", ".3f"), **CALIBRATION},
                f"In brackets: 95% intervals. The AUC's variance is from {method}.",
            ),
            self._view("Operating point", POINT, f"The cut-off was {self.origin}."),
        ]
        moves = [
            (name, f"{move:+.2f} SD", _score(cut_off), f"{sensitivity:.1%}", f"{specificity:.1%}")
            for name, model in self.models.items()
            for move, cut_off, sensitivity, specificity in model.moves.iter_rows()
        ]
        headings = ["Model", "Move", "Cut-off", "Sensitivity", "Specificity"]
        caption = "SD: the standard deviation of the scores, or of their logits if they are risks."
        frame = pl.DataFrame(moves, headings, orient="row")
        views += in_detail(
            self._view("The most probable class", rates, "With one score: melanoma above 0.5."),
            View("If the cut-off moves a little", frame, caption),
        )
        views += self.readers.views() if self.readers else []
        return [view for view in views if len(view.frame)]

    def _view(self, title: str, measures: Mapping[str, tuple[str, str]], caption: str) -> View:
        def cell(name: str, found: Interval) -> str:
            return _score(found.value) if name == "cut_off" else found.words(measures[name][1])

        found = {name: model.metrics for name, model in self.models.items()}
        shown = [name for name in measures if any(name in each for each in found.values())]
        columns = {"Measure ": [measures[name][0] for name in shown]} | {
            model: [cell(n, each[n]) if n in each else "" for n in shown]
            for model, each in found.items()
        }
        return View(title, pl.DataFrame(columns), caption)

    def notes(self) -> list[str]:
        truth, patient = self.sample.truth, self.sample.patient
        size = f"{len(truth):,} rows, with {self.sample.counted_cases}"
        size += (
            ". No patient is known to repeat, so intervals take the rows as independent."
            if patient is None
            else f", from {patient.max() + 1:,} patients. Intervals are clustered by patient."
        )
        notes = [*self.sample.scored.notes, size, *self.remarks]
        if len(self.models) > MOST_FOR_ALL_PAIRS:
            notes.append("Each model is compared with the first. differences.csv has every pair.")
        estimated = self.metrics.filter(~pl.col("metric").str.contains("^cut_off|er_cut_off$"))
        if estimated.drop_nulls("value")["low"].has_nulls():
            notes.append(
                f"Where a figure has no interval, there are too few {self.sample.cases} or "
                "patients for one to hold. Do not take that figure as precise."
            )
        for name, model in self.models.items():
            if not model.gives_risks:
                notes.append(f"{name} is outside 0 to 1: no calibration or decision curve for it.")
            if model.cut_offs is None:
                notes.append(f"Too few patients to cross-validate a cut-off for {name}.")
            elif len(model.cut_offs) > 1:
                low, high = model.cut_offs.min(), model.cut_offs.max()
                notes.append(
                    f"The folds' cut-offs for {name} run from {_score(low)} to {_score(high)}. "
                    "Their median is shown."
                )
        return notes + (self.readers.notes() if self.readers else [])

    def files(self) -> dict[str, pl.DataFrame]:
        files = {"metrics.csv": self.metrics, "differences.csv": self.differences}
        files |= {f"{name}.csv": curve for name, curve in self.curves().items()}
        if self.readers:
            files |= {f"reader_{name}": rows for name, rows in self.readers.files().items()}
        return {name: rows for name, rows in files.items() if len(rows)}

    def figures(self) -> Figures:
        from .figures import calibration_figure, decision_figure, roc_figure

        models, simulated, readers = self.models, self.simulated, self.readers
        arms = {arm: readers.intervals[arm] for arm in readers.arms} if readers else {}
        figures: Figures = {"roc": lambda: roc_figure(models, arms, simulated)}
        if any(model.gives_risks for model in models.values()):
            figures["calibration"] = lambda: calibration_figure(models, simulated)
            figures["decision_curve"] = lambda: decision_figure(models, simulated)
        return figures | (self.readers.figures() if self.readers else {})


def _score(cut_off: float) -> str:
    """Four digits, unless they would show a cut-off that is close to 1 as 1."""
    return str(float(cut_off)) if 0.9995 < cut_off < 1 else f"{cut_off:.4g}"
