"""How each lesion ended, and what that is worth."""

from dataclasses import dataclass

import numpy as np

from ..cohorts.arrays import Array
from ..cohorts.diagnoses import Diagnosis
from ..policies.rewards import RewardTable


@dataclass(frozen=True)
class Outcomes:
    """A row for each lesion, or for `count` lesions of one patient that ended alike."""

    patients: int
    patient: Array
    truth: Array
    action: Array  # the last one; dismiss where no visit saw the lesion
    count: Array
    decisions: Array
    recalls: Array
    months: Array  # in place as a cancer
    flags: dict[str, Array]  # self_detected, averted, censored: whichever can happen
    routine_visits: Array | int = 0  # a generated patient's, all on one of their rows

    def by_patient(self, values: Array) -> Array:
        sums = np.bincount(self.patient, values, self.patients)
        return sums if values.dtype.kind == "f" else sums.astype(np.int64)

    def reward(self, rewards: RewardTable, tables: Array | None = None) -> Array:
        """Each row's reward, by one table or by each patient's own."""
        if tables is None:
            cells = np.hstack([rewards.by_diagnosis, rewards.time_by_diagnosis])
            row = self.truth.astype(np.intp)
        else:
            cells = tables.reshape(-1, tables.shape[-1])
            row = 2 * self.patient + (self.truth == Diagnosis.MEL)
        final = cells[row, rewards.column_of[self.action]] * self.count
        total = final + cells[row, -2] * self.months + cells[row, -1] * self.recalls
        if rewards.per_visit:
            total += rewards.per_visit * self.routine_visits
        return np.where(rewards.row_of[self.truth] >= 0, total, 0.0)
