"""`expected-reward` under many tables at once, where each lesion is seen one time.

Calibrated risks do not depend on the table, and lesions of like risk get the same action. So
lesions are sorted into blocks, and only a block that straddles a boundary is looked into.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numba import njit

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import OTHER_CANCERS, Diagnosis
from ...cohorts.kernels import kernel
from ...policies.rewards import RewardTable
from ...simulator.outcomes import Outcomes
from ..outcomes import class_rates, class_tally, tally
from ..replay import Replay
from ..statistics import RATES, Measure
from .recalibration import Calibrated

MARGIN = 1e-12  # a closer call than this share of the stakes is left to the single lesions


@dataclass(frozen=True)
class OneVisit:
    policy: str
    base: RewardTable
    patients: int
    risk: Array  # a row per lesion and a column per class of the table
    group: Array  # each lesion's row of `groups`
    groups: Array  # the pairs of truth and action under the base table that occur

    @classmethod
    def of(cls, replay: Replay, calibrated: Calibrated) -> Self | None:
        """None unless each lesion is shown exactly once, and nothing happens to it later."""
        timeline, base, name = replay.timeline, replay.rewards, calibrated.name
        dated_onsets = "onset_date" in timeline.cohort.rows.columns
        if timeline.several_visits or timeline.column["recall"].any() or dated_onsets:
            return None
        risks, pairs = [], []
        for fold in calibrated.folds:
            (seen, truth), calibration = fold.timeline.examples(), fold.policy.calibration
            risk, priced = np.zeros((len(base.classes), len(truth))), calibration.rows >= 0
            risk[calibration.rows[priced]] = calibration.probabilities(seen)[priced]
            risks.append((risk * fold.weights).T)
            usual = replay.actions[name][fold.timeline.column["row"]]
            pairs.append(truth.astype(np.int64) * 256 + usual)
        risk = np.vstack(risks)
        order = np.lexsort((risk[:, base.row_of[Diagnosis.MEL]], risk.argmax(axis=1)))
        found, group = np.unique(np.concatenate(pairs)[order], return_inverse=True)
        groups = np.column_stack(np.divmod(found, 256))
        return cls(name, base, timeline.patients, risk[order], group, groups)

    def tallies(self, cells: Array) -> pl.DataFrame:
        """A row for each table, from `cells`: tables by classes by columns."""
        base, (truth, usual) = self.base, self.groups.T
        values = np.ascontiguousarray(cells[:, :, : len(base.actions)])
        counts = _count(values, np.ascontiguousarray(self.risk), self.group, len(self.groups))
        table, group, column = counts.nonzero()
        lesions, action = counts[table, group, column], base.codes[column]
        # Each table takes the place of a patient, so that one call tallies them all.
        none = np.zeros(len(table), np.int64)
        flags = {"censored": none > 0}
        ended = Outcomes(
            len(cells), table, truth[group], action, lesions, lesions, none, none, flags
        )
        totals = {"patients": np.full(len(cells), self.patients)}
        rates: Mapping[str, Measure] = RATES
        if not base.diagnostic:
            totals |= tally(ended, base, other_cancers=bool(np.isin(truth, OTHER_CANCERS).any()))
        row = base.row_of[ended.truth]
        if base.lesion_level:
            totals |= class_tally(ended, base)
            rates = class_rates(base, truth)
        totals["reward"] = ended.by_patient(values[table, row, column] * lesions * (row >= 0))
        with np.errstate(divide="ignore", invalid="ignore"):
            derived = {name: rate(totals) for name, rate in rates.items()}
        totals |= {name: np.where(np.isfinite(v), v, np.nan) for name, v in derived.items()}
        totals["decisions_changed"] = ended.by_patient(lesions * (action != usual[group]))
        frame = pl.DataFrame(totals).fill_nan(None).cast({pl.Int32: pl.Int64})
        return frame.select(pl.lit(self.policy).alias("policy"), pl.exclude("^_.*$"))


@kernel
def _count(tables: Array, risk: Array, group: Array, groups: int) -> Array:
    """Lesions by table, group and the column of highest expected reward."""
    size = int(len(risk) ** 0.5) + 1
    counts = np.zeros((len(tables), groups, tables.shape[2]), np.int64)
    for start in range(0, len(risk), size):
        block, members = risk[start : start + size], group[start : start + size]
        low = np.array([column.min() for column in block.T])
        high = np.array([column.max() for column in block.T])
        totals = np.bincount(members, minlength=groups)
        for at in range(len(tables)):
            best = _best(tables, at, block, 0)
            if _best_throughout(tables, at, best, low, high):
                for member in range(groups):
                    counts[at, member, best] += totals[member]
            else:
                for lesion in range(len(block)):
                    counts[at, members[lesion], _best(tables, at, block, lesion)] += 1
    return counts


@njit(inline="always")
def _best(tables: Array, at: int, risk: Array, lesion: int) -> int:
    best, most = 0, -np.inf
    for column in range(tables.shape[2]):
        value = 0.0
        for row in range(tables.shape[1]):
            value += tables[at, row, column] * risk[lesion, row]
        if value > most:
            best, most = column, value
    return best


@njit(inline="always")
def _best_throughout(tables: Array, at: int, best: int, low: Array, high: Array) -> bool:
    clear = True
    for column in range(tables.shape[2]):
        least_lead = 0.0
        for row in range(tables.shape[1]):
            lead = tables[at, row, best] - tables[at, row, column]
            least_lead += min(lead * low[row], lead * high[row]) - MARGIN * abs(lead) * high[row]
        clear &= column == best or least_lead > 0
    return clear
