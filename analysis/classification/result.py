"""Scored images, as files that every other command reads."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import LABELS, Diagnosis
from ..reporting import Result, Run, View
from ..statistics import (
    Clusters,
    Interval,
    cluster_numbers,
    diagnosis_shares,
    measure_rates,
    metrics_frame,
    rate_heading,
)

WEIGHTS = "classifier.safetensors"
CARRIED = ("patient_id", "lesion_id", "image_id", "date", "age", "changed", "onset_date")


@dataclass
class Classification(Result):
    """What `train_classifier` and `classify` return.

    Attributes:
        classes: The names of the classes that the classifier tells apart.
        probabilities: Floats, with a row for each row of `scores` and a column for each class.
        features: The network's float32 features, with a row for each row of `scores`.
        weights: The safetensors file of a classifier that was just trained.
    """

    rows: pl.DataFrame
    classes: list[str]
    probabilities: Array
    features: Array
    remarks: list[str]
    run: Run
    weights: bytes | None = None  # of a classifier that was just trained
    title = "Image classifier"
    simulated = False

    @cached_property
    def scores(self) -> pl.DataFrame:
        """Every image's probabilities. `out_of_fold` is false where the model trained on it."""
        kept = [pl.col(name) for name in CARRIED if name in self.rows.columns]
        if "recall" in self.rows.columns:
            words = {True: "recall", False: "routine"}
            kept.append(pl.col("recall").replace_strict(words).alias("visit_type"))
        if "diagnosis" in self.rows.columns:
            kept.append(pl.col("diagnosis").replace_strict(LABELS))
        probabilities = pl.DataFrame(self.probabilities, self.classes, orient="row")
        return self.rows.select(*kept, "out_of_fold").hstack(probabilities)

    @property
    def cohort(self) -> pl.DataFrame:
        """Probabilities and features of the images whose scores are out of fold."""
        return self._with_features.filter("out_of_fold")

    @cached_property
    def _with_features(self) -> pl.DataFrame:
        names = [f"feature_{number}" for number in range(self.features.shape[1])]
        return self.scores.hstack(pl.DataFrame(self.features, names, orient="row"))

    @cached_property
    def _rates(self) -> dict[str, Interval]:
        fair = self.rows["out_of_fold"].to_numpy()
        if "diagnosis" not in self.rows.columns or not fair.any():
            return {}
        rows = self.rows.filter(fair)
        kinds = np.array([Diagnosis[name.upper()] for name in self.classes])
        answer = kinds[self.probabilities[fair].argmax(axis=1)]
        counts = diagnosis_shares(rows["diagnosis"].to_numpy(), answer)
        rates = measure_rates(counts, Clusters.by(cluster_numbers(rows["patient_id"])))
        return {name: rate.interval for name, rate in rates.items()}

    @property
    def metrics(self) -> pl.DataFrame:
        """The accuracy of the most probable class, image by image, on out-of-fold scores."""
        return metrics_frame({"classifier": self._rates}, "model")

    def findings(self) -> list[str]:
        fair = int(self.rows["out_of_fold"].sum())
        found = [f"Scored {len(self.rows):,} images, {fair:,} of them out of fold."]
        if self._rates:
            found.insert(
                0,
                f"On {fair:,} images that it was not trained on, the most probable class is right "
                f"for {self._rates['accuracy'].words()}; mean recall is "
                f"{self._rates['mean_recall'].words()}.",
            )
        return found

    def views(self) -> list[View]:
        cells = [(rate_heading(name), value.words()) for name, value in self._rates.items()]
        frame = pl.DataFrame(cells, ["Measure", "Most probable class"], orient="row")
        caption = "By image. In brackets: 95% intervals, clustered by patient or lesion."
        return [View("Out-of-fold accuracy", frame, caption)] if cells else []

    def notes(self) -> list[str]:
        notes = list(self.remarks)
        if trained := int((~self.rows["out_of_fold"]).sum()):
            notes.append(
                f"{trained:,} images are of lesions that the classifier was trained on, so their "
                "scores are optimistic. They are marked, and kept apart in in_sample.parquet."
            )
        return notes

    def files(self) -> dict[str, pl.DataFrame | bytes]:
        tables = {
            "scores.csv": self.scores,
            "cohort.parquet": self.cohort,
            "in_sample.parquet": self._with_features.filter(~pl.col("out_of_fold")),
            "metrics.csv": self.metrics,
        }
        filled = {name: table for name, table in tables.items() if len(table)}
        return {**filled, **({WEIGHTS: self.weights} if self.weights else {})}
