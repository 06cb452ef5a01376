"""Everything that is measured of one model's scores. Each part is worked out on first use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import Diagnosis
from ...cohorts.errors import InputError
from ...cohorts.recorded import AlignedScores
from ...policies.rules import NAIVE_CUT_OFF
from ..replay import fold_of_each
from ..statistics import (
    Clusters,
    Interval,
    Rate,
    Roc,
    cluster_numbers,
    diagnosis_shares,
    measure_rates,
    numbered,
)
from .operating_point import SMALL_MOVE, Aim, cross_validated, moved, point_rates, predictive_values
from .risk_calibration import calibration_curve, calibration_metrics


@dataclass(frozen=True)
class EvaluatedRows:
    """The rows on which all the models are evaluated, with their truth, patients and folds."""

    scored: AlignedScores
    melanoma: bool  # or else some other outcome, coded as if it were melanoma
    folds: int
    seed: int

    def __post_init__(self) -> None:
        if self.truth.all() or not self.truth.any():
            raise InputError(
                f"Accuracy needs {self.cases} and other rows, but {self.truth.sum():,} of "
                f"the {len(self.truth):,} rows are {self.cases}."
            )

    @property
    def cases(self) -> str:
        return "melanomas" if self.melanoma else "cases"

    @property
    def auc_name(self) -> str:
        return "melanoma_auc" if self.melanoma else "auc"

    @cached_property
    def diagnosis(self) -> Array:
        return self.scored.rows["diagnosis"].to_numpy()

    @cached_property
    def truth(self) -> Array:
        truth: Array = self.diagnosis == Diagnosis.MEL.value
        return truth

    @cached_property
    def _ids(self) -> pl.Series | None:
        names = ("patient_id", "lesion_id", "image_id")
        return next((self.scored.rows[n] for n in names if n in self.scored.rows.columns), None)

    @cached_property
    def patient(self) -> Array | None:
        return None if self._ids is None else cluster_numbers(self._ids)

    @cached_property
    def clusters(self) -> Clusters:
        return Clusters.by(self.patient)

    @cached_property
    def fold(self) -> Array:
        """Each row's fold. Unless it is given, whole patients are dealt blindly at random."""
        if "fold" in self.scored.rows.columns:
            return self._given_folds(self.scored.rows["fold"])
        number = self.patient
        if number is None:
            number = self._in_order_of_scores() if self._ids is None else numbered(self._ids)
        order = np.random.default_rng(self.seed).permutation(int(number.max()) + 1)
        fold: Array = order[number] % self.folds
        return fold

    @property
    def fold_count(self) -> int:
        return int(self.fold.max()) + 1 if "fold" in self.scored.rows.columns else self.folds

    @cached_property
    def lesions_repeat(self) -> bool:
        """Whether a row is one of several showings of its lesion."""
        rows = self.scored.rows
        return "lesion_id" in rows.columns and rows["lesion_id"].n_unique() < len(rows)

    @property
    def counted_cases(self) -> str:
        """How many cases there are, in words."""
        rows = int(self.truth.sum())
        if not self.lesions_repeat:
            return f"{rows:,} {self.cases}"
        lesions = self.scored.rows["lesion_id"].filter(self.truth).n_unique()
        return f"{rows:,} showings of " * (lesions < rows) + f"{lesions:,} {self.cases}"

    def _given_folds(self, given: pl.Series) -> Array:
        if self._ids is not None:
            fold_of_each(self._ids, given)  # refuses a patient who is in several
        if given.has_nulls() or given.n_unique() < 2:
            raise InputError("Every row needs a fold, and there must be at least two folds.")
        return numbered(given)

    def _in_order_of_scores(self) -> Array:
        """Numbers for rows that have no ids, which the order of the file does not affect."""
        scores = (model["score"].to_numpy() for model in self.scored.models.values())
        return np.lexsort((self.diagnosis, *scores)).argsort()

    def roc(self, model: str) -> Roc:
        score = self.scored.models[model]["score"].to_numpy()
        return Roc(self.truth, score, self.patient, self.seed)


@dataclass(frozen=True)
class ModelAccuracy:
    """One model's accuracy: its ROC curve, its operating point and its calibration."""

    name: str
    sample: EvaluatedRows
    aim: Aim
    training: Roc | None = None  # where the cut-off is chosen; else it is cross-validated

    @cached_property
    def roc(self) -> Roc:
        return self.sample.roc(self.name)

    @cached_property
    def gives_risks(self) -> bool:
        return bool(self.roc.score.min() >= 0 and self.roc.score.max() <= 1)

    @property
    def gives_classes(self) -> bool:
        return "answer" in self.sample.scored.models[self.name].columns

    @cached_property
    def answer(self) -> Array:
        """The most probable class."""
        if self.gives_classes:
            return self.sample.scored.models[self.name]["answer"].to_numpy()
        return (self.roc.score > NAIVE_CUT_OFF).astype(np.int8)  # BENIGN is 0, and MEL 1

    @cached_property
    def rates(self) -> dict[str, Rate]:
        """The rates of right answers, when the answer is the most probable class."""
        if not (self.sample.melanoma and self.gives_risks):
            return {}
        shares = diagnosis_shares(self.sample.diagnosis, self.answer)
        return measure_rates(shares, self.sample.clusters)

    @cached_property
    def cut_offs(self) -> Array | None:
        """One for each fold, or a single one. None where there are too few cases to choose."""
        if self.aim.cut_off is not None:
            return np.array([self.aim.cut_off])
        if self.training:
            return np.array([self.aim.choose(self.training)])
        return cross_validated(self.aim, self.roc, self.sample.fold)

    def called(self, cut_offs: Array) -> Array:
        """Return whether each row is called positive, at its own fold's cut-off."""
        called: Array = self.roc.score >= cut_offs[self.sample.fold if len(cut_offs) > 1 else 0]
        return called

    @cached_property
    def moves(self) -> pl.DataFrame:
        """Sensitivity and specificity as the cut-off moves."""
        rows, truth = [], self.roc.truth
        if self.cut_offs is not None:
            shifted = moved(self.cut_offs, self.roc.score, probabilities=self.gives_risks)
            for move, cut_offs in shifted.items():
                called = self.called(cut_offs)
                rates = called[truth].mean(), (~called[~truth]).mean()
                rows.append((move, float(np.median(cut_offs)), *map(float, rates)))
        schema = dict.fromkeys(["move_sd", "cut_off", "sensitivity", "specificity"], pl.Float64)
        return pl.DataFrame(rows, schema, orient="row")

    @cached_property
    def rates_at_cut_off(self) -> dict[str, Rate]:
        if self.cut_offs is None:
            return {}
        found = point_rates(self.roc.truth, self.called(self.cut_offs), self.sample.clusters)
        return {f"{name}_at_cut_off": rate for name, rate in found.items()}

    @cached_property
    def point(self) -> dict[str, Interval]:
        """The operating point: the cut-off, and the rates at it and to either side of it."""
        if self.cut_offs is None:
            return {}
        values = predictive_values(self.roc.truth, self.called(self.cut_offs), self.sample.clusters)
        point = {"cut_off": Interval(float(np.median(self.cut_offs)))}
        point |= {name: rate.interval for name, rate in self.rates_at_cut_off.items()}
        point |= {f"{name}_at_cut_off": value for name, value in values.items()}
        for side, move in ("lower", -SMALL_MOVE), ("higher", SMALL_MOVE):
            for rate in "sensitivity", "specificity":
                value = self.moves.filter(move_sd=move)[rate].item()
                point[f"{rate}_at_{side}_cut_off"] = Interval(value)
        return point

    @cached_property
    def calibration(self) -> pl.DataFrame:
        return calibration_curve(self.roc.truth, self.roc.score, self.sample.clusters)

    @cached_property
    def metrics(self) -> dict[str, Interval]:
        found = {self.sample.auc_name: self.roc.auc}
        found |= {name: rate.interval for name, rate in self.rates.items()} | self.point
        if self.gives_risks:
            found |= calibration_metrics(self.roc.truth, self.roc.score, self.sample.clusters)
        return found
