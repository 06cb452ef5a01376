"""Rates of right answers, counted the same way for a model and for readers."""

from dataclasses import dataclass

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import BENIGN_KINDS, Diagnosis
from .estimates import Clusters, Interval
from .proportions import Rate, mean_rate, share

WORDS = {
    "accuracy": "Correct diagnosis",
    "mean_recall": "Mean recall over classes",
    "melanoma_sensitivity": "Melanoma sensitivity",
    "melanoma_specificity": "Melanoma specificity",
    "melanoma_roc_area": "ROC area (one point, not an AUC)",
    "nevi_called_melanoma": "Nevi called melanoma",
    "best_management": "Best management",
    "best_management_of_melanoma": "Best management of melanoma",
}


def sensitivity_name(kind: Diagnosis) -> str:
    return f"{'melanoma' if kind == Diagnosis.MEL else kind.name.lower()}_sensitivity"


def heading(metric: str) -> str:
    kind = metric.removesuffix("_sensitivity")
    kind = kind.upper() if len(kind) < 6 else kind.replace("_", " ").capitalize()
    return WORDS.get(metric, f"{kind} sensitivity")


@dataclass(frozen=True)
class Rates:
    """Each rate is a pair of arrays: what each row adds above the line, and below it."""

    shares: dict[str, tuple[Array, Array]]

    def measured(self, clusters: Clusters) -> dict[str, Rate]:
        """These rates, and the means of them that have names."""
        found = {name: share(*pair, clusters) for name, pair in self.shares.items()}
        if "accuracy" in found:
            recalls = [found[name] for name in found if name.endswith("_sensitivity")]
            found["mean_recall"] = mean_rate(recalls)
        point = ["melanoma_sensitivity", "melanoma_specificity"]
        if all(name in found for name in point):
            found["melanoma_roc_area"] = mean_rate([found[name] for name in point])
        return {name: found[name] for name in {**WORDS, **found} if name in found}

    def intervals(self, clusters: Clusters) -> dict[str, Interval]:
        return {name: rate.interval for name, rate in self.measured(clusters).items()}


def shares(count: Array | int, **rates: tuple[Array, Array]) -> dict[str, tuple[Array, Array]]:
    """From Boolean (hit, among) pairs. `count` is how many times each row stands."""
    weighed = {name: ((hit & rows) * count, rows * count) for name, (hit, rows) in rates.items()}
    return {name: pair for name, pair in weighed.items() if pair[1].any()}


def melanoma_shares(
    truth: Array, called: Array, count: Array | int = 1
) -> dict[str, tuple[Array, Array]]:
    melanoma = truth == Diagnosis.MEL
    return shares(
        count,
        melanoma_sensitivity=(called, melanoma),
        melanoma_specificity=(~called, ~melanoma),
        nevi_called_melanoma=(called, truth == Diagnosis.NV),
    )


def compared_as_one(truth: Array, answer: Array) -> list[Diagnosis]:
    """Where either side says only "benign" or "not melanoma", that is all that is compared."""
    if not ((truth == Diagnosis.BENIGN).any() or (answer == Diagnosis.BENIGN).any()):
        return []
    two_way = min(truth.max(), answer.max()) <= Diagnosis.MEL
    return [kind for kind in Diagnosis if kind != Diagnosis.MEL] if two_way else [*BENIGN_KINDS]


def diagnosis_shares(
    truth: Array, answer: Array, count: Array | int = 1, merged: list[Diagnosis] | None = None
) -> dict[str, tuple[Array, Array]]:
    """`merged` lists the classes to compare as one, where these rows are part of a larger study."""
    melanoma = melanoma_shares(truth, answer == Diagnosis.MEL, count)
    if merged := compared_as_one(truth, answer) if merged is None else merged:
        truth, answer = (np.where(np.isin(x, merged), 0, x) for x in (truth, answer))
    right = truth == answer
    kinds = (Diagnosis(kind) for kind in np.flatnonzero(np.bincount(truth)).tolist())
    recalls = {sensitivity_name(kind): (right, truth == kind) for kind in kinds}
    return melanoma | shares(count, accuracy=(right, np.ones(len(truth), bool)), **recalls)
