"""Rates of right answers, counted the same way for a model and for readers."""

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import BENIGN_KINDS, Diagnosis
from .clusters import Clusters
from .proportions import Rate, mean_rate, share

Counts = dict[str, tuple[Array, Array]]  # by rate: what each row adds above the line, and below

RATE_HEADINGS = {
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
    return f"{'melanoma' if kind == Diagnosis.MEL else kind.label}_sensitivity"


def rate_heading(metric: str) -> str:
    """Return a rate's name as people read it."""
    kind = metric.removesuffix("_sensitivity")
    kind = kind.upper() if len(kind) < 6 else kind.replace("_", " ").capitalize()
    return RATE_HEADINGS.get(metric, f"{kind} sensitivity")


def measure_rates(counts: Counts, clusters: Clusters) -> dict[str, Rate]:
    """Return these rates, and those means of them that have names, in the order of the report."""
    found = {name: share(*pair, clusters) for name, pair in counts.items()}
    if "accuracy" in found:
        found["mean_recall"] = mean_rate([found[n] for n in found if n.endswith("_sensitivity")])
    point = ["melanoma_sensitivity", "melanoma_specificity"]
    if all(name in found for name in point):
        found["melanoma_roc_area"] = mean_rate([found[name] for name in point])
    return {name: found[name] for name in {**RATE_HEADINGS, **found} if name in found}


def shares(count: Array | int, **rates: tuple[Array, Array]) -> Counts:
    """Return counts from Boolean (hit, among) pairs. `count` is how many times each row stands."""
    weighed = {name: ((hit & rows) * count, rows * count) for name, (hit, rows) in rates.items()}
    return {name: pair for name, pair in weighed.items() if pair[1].any()}


def compared_as_one(truth: Array, answer: Array) -> list[Diagnosis]:
    """Return the classes to merge because one side says only "benign" or "not melanoma"."""
    if not ((truth == Diagnosis.BENIGN).any() or (answer == Diagnosis.BENIGN).any()):
        return []
    two_way = min(truth.max(), answer.max()) <= Diagnosis.MEL
    return [kind for kind in Diagnosis if kind != Diagnosis.MEL] if two_way else [*BENIGN_KINDS]


def diagnosis_shares(
    truth: Array, answer: Array, count: Array | int = 1, merged: list[Diagnosis] | None = None
) -> Counts:
    """Return the counts for accuracy and each class's sensitivity, from each row's `Diagnosis`.

    `merged` lists the classes to compare as one, where these rows are part of a larger study.
    """
    melanoma, called = truth == Diagnosis.MEL, answer == Diagnosis.MEL
    two_way = shares(
        count,
        melanoma_sensitivity=(called, melanoma),
        melanoma_specificity=(~called, ~melanoma),
        nevi_called_melanoma=(called, truth == Diagnosis.NV),
    )
    if merged := compared_as_one(truth, answer) if merged is None else merged:
        truth, answer = (np.where(np.isin(x, merged), 0, x) for x in (truth, answer))
    right = truth == answer
    kinds = (Diagnosis(kind) for kind in np.flatnonzero(np.bincount(truth)).tolist())
    recalls = {sensitivity_name(kind): (right, truth == kind) for kind in kinds}
    return two_way | shares(count, accuracy=(right, np.ones(len(truth), bool)), **recalls)
