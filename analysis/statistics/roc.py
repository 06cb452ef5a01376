"""The area under the ROC curve, with DeLong's interval and test, or a clustered bootstrap."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import ndtr

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from .clusters import cluster_numbers
from .confidence import TAIL, Z
from .estimates import Interval
from .proportions import cautious_size, padded_differences, proportion

FEWEST_PATIENTS = 10  # resampling fewer gives intervals that are far too narrow
# An AUC is near enough normal with this many cases and controls, and if the rarer of the two
# times the share of pairs in the wrong order is at least MANY_ERRORS.
MANY_CASES, MANY_ERRORS = 40, 15


@dataclass(frozen=True)
class Roc:
    """One score against a Boolean truth. `patient` numbers the clusters, where rows repeat."""

    truth: Array
    score: Array
    patient: Array | None = None
    seed: int = 0

    @cached_property
    def cases(self) -> Array:
        return np.sort(self.score[self.truth])

    @cached_property
    def controls(self) -> Array:
        return np.sort(self.score[~self.truth])

    @cached_property
    def placements(self) -> tuple[Array, Array]:
        """The share of controls below each case, and of cases above each control; ties halved."""
        cases, controls = self.cases, self.controls
        below, up_to = controls.searchsorted(cases, "left"), controls.searchsorted(cases, "right")
        # A case stops being above the controls in two half steps: at its ties, and past them.
        passed = np.bincount(np.concatenate([below, up_to]), minlength=len(controls) + 1).cumsum()
        return (below + up_to) / (2 * len(controls)), 1 - passed[:-1] / (2 * len(cases))

    @cached_property
    def resampled(self) -> Array:
        """The AUC of each resample of patients."""
        from .roc_bootstrap import resampled_aucs

        assert self.patient is not None
        if self.patient.max() + 1 < FEWEST_PATIENTS:
            return np.full(1, np.nan)
        return resampled_aucs(self.truth, self.score, self.patient, self.seed)

    @cached_property
    def sizes(self) -> tuple[int, int]:
        """How many independent cases, and controls, there are: rows, or else patients."""
        if self.patient is None:
            return len(self.cases), len(self.controls)
        cases, controls = (np.bincount(self.patient[rows]) for rows in (self.truth, ~self.truth))
        return int(np.count_nonzero(cases)), int(np.count_nonzero(controls))

    @cached_property
    def auc(self) -> Interval:
        """The AUC. Where errors are few it is skewed like a proportion, and gets that interval."""
        value, error = float(self.placements[0].mean()), self.standard_error
        rarer = min(self.sizes)
        if rarer < 2 or np.isnan(error):
            return Interval(value)
        errors = rarer * min(value, 1 - value)
        if rarer < MANY_CASES or errors < MANY_ERRORS or not error:
            # Each of the rarer rows counts once if it lies wholly above or below the others, and
            # about three times if scores are normal.
            cautious = 1.5 / sum(1 / size for size in self.sizes)
            return proportion(value, cautious_size(value, error**2, errors, cautious))
        if self.patient is not None:
            return Interval(value, *np.nanquantile(self.resampled, [TAIL, 1 - TAIL]).tolist())
        return Interval(value, max(value - Z * error, 0), min(value + Z * error, 1))

    @cached_property
    def standard_error(self) -> float:
        if self.patient is not None:
            return _spread(self.resampled)
        return _delong(*self.placements)

    def versus(self, other: "Roc") -> tuple[Interval, float, float]:
        """This AUC less another's on the same rows, with a test statistic and two-sided p-value.

        The test is DeLong's or, with patients who repeat, few cases or few errors, a t test.
        """
        gap, rarer = self.auc.value - other.auc.value, min(self.sizes)
        if self.patient is None:
            error = _delong(*(a - b for a, b in zip(self._by_row, other._by_row, strict=True)))
        else:
            error = _spread(self.resampled - other.resampled)
        if rarer < 2 or np.isnan(error):
            return Interval(gap), np.nan, np.nan
        errors = rarer * (1 - max(self.auc.value, other.auc.value))
        if self.patient is None and rarer >= MANY_CASES and errors >= MANY_ERRORS / 3 and error:
            interval = Interval(gap, gap - Z * error, gap + Z * error)
            return interval, gap / error, float(2 * ndtr(-abs(gap / error)))
        # One more case, missed by one score alone, would lie above half of the controls.
        step = 0.5 / (rarer + 1)
        (found,) = padded_differences(*np.array([[gap], [error**2], [rarer - 1], [step]]))
        return found.interval, gap / float(np.hypot(error, 2**0.5 * step)), found.p_value

    @cached_property
    def _by_row(self) -> list[Array]:
        found = []
        for rows, placed in zip((self.truth, ~self.truth), self.placements, strict=True):
            found.append(np.empty(len(placed)))
            found[-1][self.score[rows].argsort()] = placed
        return found

    def flagged(self, cut_offs: Array) -> tuple[Array, Array]:
        """How many cases, and how many controls, score each cut-off or more."""
        found, false = (len(s) - s.searchsorted(cut_offs) for s in (self.cases, self.controls))
        return found, false

    def curve(self, most: int = 2000) -> pl.DataFrame:
        """Every cut-off of a small sample; an even choice of a large one's."""
        steps = [scores[:: 1 + len(scores) // most] for scores in (self.cases, self.controls)]
        cut_offs = np.unique(np.concatenate([*steps, [np.inf]]))
        found, false = self.flagged(cut_offs)
        rates = {"sensitivity": found / len(self.cases)}
        rates["specificity"] = 1 - false / len(self.controls)
        return pl.DataFrame({"cut_off": cut_offs, **rates})


def _delong(cases: Array, controls: Array) -> float:
    if min(len(cases), len(controls)) < 2:
        return np.nan
    return float(np.sqrt(cases.var(ddof=1) / len(cases) + controls.var(ddof=1) / len(controls)))


def _spread(resampled: Array) -> float:
    """A resample that lacks cases or controls has no AUC."""
    defined = resampled[~np.isnan(resampled)]
    return float(defined.std(ddof=1)) if len(defined) > 1 else np.nan


def roc_auc(
    truth: ArrayLike, score: ArrayLike, patients: ArrayLike | None = None, *, seed: int = 0
) -> Interval:
    """Return the area under the ROC curve, with its 95% interval.

    Args:
        truth: For each row, 1 or True for a case and 0 or False for a control.
        score: For each row, a number that is higher for likelier cases, on any scale.
        patients: Each row's patient id. Where ids repeat, the interval comes from a bootstrap
            over patients. Otherwise it comes from DeLong's variance.
        seed: The seed of the bootstrap.

    Returns:
        A named tuple of `value`, `low` and `high`. The ends are NaN with one case or one
        control, or with fewer than 10 patients who repeat.

    Raises:
        InputError: If the lengths differ, a value is missing, or there is no case or no control.
    """
    truth, score = np.asarray(truth), np.asarray(score, float)
    ids = None if patients is None else _ids(patients)
    if (
        score.ndim != 1
        or truth.shape != score.shape
        or (ids is not None and len(ids) != len(score))
    ):
        raise InputError("Give one truth, one score and at most one patient for each row.")
    case = truth == 1
    for bad, cause in (
        (~case & (truth != 0), "the truth is neither 0 nor 1"),
        (~np.isfinite(score), "the score is not a number"),
        (np.zeros(1, bool) if ids is None else ids.is_null().to_numpy(), "there is no patient"),
    ):
        if bad.any():
            raise InputError(f"At position {bad.argmax()}, {cause}.")
    if case.all() or not case.any():
        raise InputError("An AUC needs both cases and controls.")
    return Roc(case, score, None if ids is None else cluster_numbers(ids), seed).auc


def _ids(patients: ArrayLike) -> pl.Series:
    """NumPy and pandas mark a missing id with NaN, even among text."""
    values = np.asarray(patients)
    if values.dtype.kind == "U":  # which would spell out a NaN
        values = np.asarray(patients, object)
    if values.dtype != object:
        return pl.Series(values, nan_to_null=True)
    from pandas import isna

    return pl.Series(values.astype(str)).scatter(np.flatnonzero(isna(values)), None)


def roc_area(sensitivity: float, specificity: float) -> float:
    """Return the area under the two lines through one operating point. It is not an AUC.

    Args:
        sensitivity: The share of cases that are called positive.
        specificity: The share of controls that are called negative.

    Returns:
        The mean of the two.
    """
    return (sensitivity + specificity) / 2
