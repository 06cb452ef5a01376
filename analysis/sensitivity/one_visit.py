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
from ...policies.actions import Action
from ...policies.rewards import RewardTable
from ...simulator.outcomes import Outcomes
from ..outcomes import class_rates, class_tally, tally
from ..replay import Replay
from ..statistics import RATES, Measure

MARGIN = 1e-12  # a closer call than this share of the stakes is left to the single lesions


@dataclass(frozen=True)
class OneVisit:
    """A replay reduced to what `expected-reward` needs under any table of the same shape."""

    policy: str
    base: RewardTable
    patients: int
    risk: Array  # (lesions, classes of the table), weighted as in fitting
    group: Array  # (lesions,): a row of `groups`
    groups: Array  # (groups, 2): each pair of truth and action under the base table that occurs

    @classmethod
    def of(cls, replay: Replay) -> Self | None:
        """None unless this one policy is shown each lesion once, and nothing happens later."""
        timeline, base, (name, *others) = replay.timeline, replay.rewards, replay.actions
        later = timeline.column["recall"].any() or "onset_date" in timeline.cohort.rows
        if others or timeline.several_visits or later or not replay.study.takes_any_table:
            return None
        risks, pairs = [], []
        for fold, held_out in replay.study.held_out():
            seen, truth = held_out.examples()
            if (risk := fold.policies[name].class_risks(seen)) is None:
                return None
            risks.append((risk * fold.class_weights).T)
            base_action = replay.actions[name][held_out.column["row"]]
            pairs.append(truth.astype(np.int64) * len(Action) + base_action)
        risk = np.vstack(risks)
        order = np.lexsort((risk[:, base.row_of[Diagnosis.MEL]], risk.argmax(axis=1)))
        found, group = np.unique(np.concatenate(pairs)[order], return_inverse=True)
        groups = np.column_stack(np.divmod(found, len(Action)))
        return cls(name, base, timeline.patients, risk[order], group, groups)

    def tallies(self, cells: Array) -> pl.DataFrame:
        """Return a row for each table in `cells` (tables, classes, columns)."""
        base, (truth, base_action) = self.base, self.groups.T
        values = np.ascontiguousarray(cells[:, :, : len(base.actions)])
        counts = _count(values, np.ascontiguousarray(self.risk), self.group, len(self.groups))
        table, group, column = counts.nonzero()
        lesions, action = counts[table, group, column], base.codes[column]
        # Each table takes the place of a patient, so that one call tallies them all.
        none = np.zeros(len(table), np.int64)
        ended = Outcomes(
            patients=len(cells),
            patient=table,
            truth=truth[group],
            action=action,
            count=lesions,
            decisions=lesions,
            recalls=none,
            months=none,
            flags={"censored": none > 0},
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
        totals["decisions_changed"] = ended.by_patient(lesions * (action != base_action[group]))
        frame = pl.DataFrame(totals).fill_nan(None).cast({pl.Int32: pl.Int64})
        return frame.select(pl.lit(self.policy).alias("policy"), pl.exclude("^_.*$"))


@kernel
def _count(tables: Array, risk: Array, group: Array, groups: int) -> Array:
    """Count lesions by table, group and the column of highest expected reward."""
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
    """Whether column `best` leads at every risk from `low` to `high`."""
    clear = True
    for column in range(tables.shape[2]):
        least_lead = 0.0
        for row in range(tables.shape[1]):
            lead = tables[at, row, best] - tables[at, row, column]
            least_lead += min(lead * low[row], lead * high[row]) - MARGIN * abs(lead) * high[row]
        clear &= column == best or least_lead > 0
    return clear
