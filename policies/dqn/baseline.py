"""The values that `dqn` starts from: those of `expected-reward`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.logits import LogitScale
from ..observation import Observation
from ..policy import Training
from ..rules import Calibration, calibrate


@dataclass(frozen=True)
class Baseline:
    """Each action's expected reward at the calibrated risks, under one table for all patients."""

    calibration: Calibration
    rewards: Array  # (the calibration's rows, actions)

    @classmethod
    def of(cls, training: Training) -> Self:
        """Where the training patients have tables of their own, their mean is used."""
        calibration, visits = calibrate(training), training.seen.visits
        table = training.rewards.values
        if visits.tables is not None:
            weight = visits.mean(training.weight) * visits.sizes
            table = np.average(visits.tables[:, :, :-2], axis=0, weights=weight)
        rows = calibration.rows
        return cls(calibration, np.where(rows[:, None] >= 0, table[rows], 0.0))

    def values(self, seen: Observation) -> Array:
        """Return the expected rewards, as (lesions, actions)."""
        values: Array = np.einsum("ca,cn->an", self.rewards, self.calibration.probabilities(seen)).T
        return values

    def to_json(self) -> dict[str, Any]:
        fields = asdict(self.calibration) | {"rewards": self.rewards}
        return {name: np.asarray(value).tolist() for name, value in fields.items()}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        fields: dict[str, Any] = {name: value and np.array(value) for name, value in saved.items()}
        fields["scale"], rewards = LogitScale(**saved["scale"]), fields.pop("rewards")
        return cls(Calibration(**fields), rewards)
