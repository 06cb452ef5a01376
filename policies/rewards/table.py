"""A reward table, and what can be read from one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import BENIGN_KINDS, Diagnosis
from ...cohorts.errors import InputError
from ..actions import ANSWER_FOR, MANAGEMENT, Action

TIME_COLUMNS = ("per_month_undetected", "per_recall")
PER_VISIT = "per_visit"
MONITORING = (Action.DISMISS, Action.MONITOR, Action.EXCISE)
ROW_NAMES = {kind: kind.name.lower() for kind in Diagnosis} | {Diagnosis.MEL: "melanoma"}
# The default table's prices of time, as shares of the stakes (assumption).
MONTH_SHARE_OF_A_MISS = 0.05
RECALL_SHARE_OF_AN_EXCISION = 0.1


@dataclass(frozen=True, eq=False)
class RewardTable:
    """What each action is worth for each class of lesion.

    A `benign` row stands for every benign class that has no row of its own. A cancer with no
    row is worth 0 whatever is done.

    Attributes:
        name: What results call the table.
        classes: The diagnosis of each row.
        actions: The action of each column.
        values: The rewards, as (classes, actions).
        time: The rewards of a month undetected and of a recall, as (classes, 2), if given.
        source: The file that the table was read from, if any.
        per_visit: The reward of each routine visit that a generated patient attends: 0 or less.
    """

    name: str
    classes: tuple[Diagnosis, ...]
    actions: tuple[Action, ...]
    values: Array
    time: Array | None = None
    source: Path | None = None
    per_visit: float = 0.0

    @classmethod
    def from_rows(
        cls, name: str, actions: Sequence[Action], rows: Mapping[Diagnosis, Sequence[float]]
    ) -> Self:
        """Each row holds a reward for each action, and may end with the two time columns."""
        cells = np.array(list(rows.values()), float)
        values, time = np.hsplit(cells, [len(actions)])
        return cls(name, tuple(rows), tuple(actions), values, time if time.size else None)

    @cached_property
    def codes(self) -> Array:
        """The `Action` of each column."""
        return np.array(self.actions, np.int8)

    @cached_property
    def column_of(self) -> Array:
        """The column that prices each `Action`; 0 for those that the table lacks."""
        column = np.zeros(len(Action), np.intp)
        column[self.codes] = range(len(self.codes))
        return column

    @cached_property
    def row_of(self) -> Array:
        """The row that prices each `Diagnosis`, or -1."""
        rows = {kind: row for row, kind in enumerate(self.classes)}
        benign = rows.get(Diagnosis.BENIGN, -1)
        return np.array([rows.get(k, benign if k in BENIGN_KINDS else -1) for k in Diagnosis])

    @cached_property
    def by_diagnosis(self) -> Array:
        """`values` with a row for every `Diagnosis`."""
        return self._spread(self.values)

    @cached_property
    def time_by_diagnosis(self) -> Array:
        """`time` with a row for every `Diagnosis`, and zeros if the table has none."""
        return self._spread(np.zeros((len(self.classes), 2)) if self.time is None else self.time)

    @cached_property
    def best_action(self) -> Array:
        """The best `Action` for each `Diagnosis`. A cancer with no row is excised."""
        if self.diagnostic:
            return np.array([ANSWER_FOR.get(kind, Action.UNKNOWN) for kind in Diagnosis], np.int8)
        best = self.codes[self.by_diagnosis.argmax(axis=1)]
        return np.where(self.row_of >= 0, best, Action.EXCISE).astype(np.int8)

    def is_right(self, truth: Array, action: Array) -> Array:
        """Whether each action is the best for the truth, or in a management table as good."""
        best = self.best_action[truth]
        paid, most = (self.by_diagnosis[truth, self.column_of[a]] for a in (action, best))
        tied = (paid == most) & (self.row_of[truth] >= 0) & (not self.diagnostic)
        right: Array = (action == best) | tied
        return right

    @property
    def for_monitoring(self) -> bool:
        """Whether it sets benign against melanoma, over dismiss, monitor and excise."""
        return self.classes == (Diagnosis.BENIGN, Diagnosis.MEL) and self.actions == MONITORING

    def check_for_monitoring(self, subject: str) -> None:
        """Refuse any table but those `for_monitoring`. `subject` is such as "rl needs"."""
        if not self.for_monitoring:
            raise InputError(
                f"{subject} a reward table with the rows benign and melanoma, and the actions "
                f"dismiss, monitor and excise. {self.name} is not one."
            )

    @property
    def diagnostic(self) -> bool:
        """Whether its actions name a diagnosis, and leave the lesion alone."""
        return self.actions[0] not in MANAGEMENT

    @property
    def lesion_level(self) -> bool:
        """Whether it is for one look at a lesion that may be of several classes."""
        return self.diagnostic or (len(self.classes) > 2 and Action.MONITOR not in self.actions)

    @property
    def cells(self) -> Array:
        """All but `per_visit`, as (classes, actions + 2): the values, then the two time columns."""
        return np.hstack([self.values, self.time_by_diagnosis[list(self.classes)]])

    def _spread(self, cells: Array) -> Array:
        return np.where(self.row_of[:, None] >= 0, cells[self.row_of], 0.0)

    def value(self, kind: Diagnosis, action: Action) -> float:
        return float(self.by_diagnosis[kind, self.actions.index(action)])

    def over_time(self) -> Self:
        """Return the table for several visits, which prices time even if this one does not."""
        if self.time is not None:
            return self
        stakes = np.ptp(self.by_diagnosis, axis=1)
        benign = np.isin(self.classes, BENIGN_KINDS)
        per_month = np.where(benign, 0, -MONTH_SHARE_OF_A_MISS * stakes[list(self.classes)])
        per_recall = -RECALL_SHARE_OF_AN_EXCISION * stakes[list(BENIGN_KINDS)].max()
        return replace(self, time=np.column_stack([per_month, np.full(len(benign), per_recall)]))

    def balanced(self, truth: Array, weight: Array) -> Self:
        """Return the table with rows scaled so that these lesions' classes weigh the same."""
        rows = self.row_of[truth]
        counts = np.bincount(rows[rows >= 0], weight[rows >= 0], len(self.classes))
        present = counts > 0
        scale = np.ones((len(counts), 1))
        scale[present, 0] = counts.sum() / present.sum() / counts[present]
        time = None if self.time is None else self.time * scale
        return replace(self, values=self.values * scale, time=time)

    def best_by_risk(self) -> list[tuple[Action, float, float]]:
        """Find which action is best at a single visit, by the lesion's risk of melanoma.

        Returns:
            For rising risk, each action with the lowest and highest risks at which it is best.
        """
        benign, melanoma = self.by_diagnosis[[Diagnosis.NV, Diagnosis.MEL]]
        slope = melanoma - benign
        crossings = {
            round((benign[a] - benign[b]) / (slope[b] - slope[a]), 12)
            for a, b in combinations(range(len(slope)), 2)
            if slope[a] != slope[b]
        }
        bands: list[tuple[Action, float, float]] = []
        for low, high in pairwise(sorted({0.0, 1.0} | {c for c in crossings if 0 < c < 1})):
            action = self.actions[np.argmax(benign + slope * (low + high) / 2)]
            start = bands.pop()[1] if bands and bands[-1][0] == action else low
            bands.append((action, float(start), float(high)))
        return bands

    def never_best(self) -> list[Action]:
        """Return the actions that no mix of classes makes better than all the others."""
        from scipy.optimize import linprog

        rows, columns = self.values.shape
        never = []
        for column, action in enumerate(self.actions):
            lead = self.values[:, [column]] - np.delete(self.values, column, axis=1)
            # The mix of classes that maximises the least lead over any other action.
            best = linprog(
                c=[0] * rows + [-1],
                A_ub=np.column_stack([-lead.T, np.ones(columns - 1)]),
                b_ub=np.zeros(columns - 1),
                A_eq=[[1] * rows + [0]],
                b_eq=[1],
                bounds=[(0, 1)] * rows + [(None, None)],
            )
            if -best.fun <= 1e-9 * np.ptp(self.values):
                never.append(action)
        return never

    def to_frame(self) -> pl.DataFrame:
        """Return the table as its file holds it: a row per class and a column per action."""
        columns = {action.label: self.values[:, i] for i, action in enumerate(self.actions)}
        if self.time is not None:
            columns |= dict(zip(TIME_COLUMNS, self.time.T + 0.0, strict=True))
        if self.per_visit:
            columns[PER_VISIT] = np.full(len(self.classes), float(self.per_visit))
        return pl.DataFrame({"class": [ROW_NAMES[kind] for kind in self.classes], **columns})
