"""Reward tables as named cells: filled in from plain answers, read back, and checked for sense."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import isclose
from typing import TypeAlias

import numpy as np

from ...cohorts.errors import InputError
from ...policies.rewards import (
    PER_VISIT,
    TIME_COLUMNS,
    RewardTable,
    TableRange,
    rewards_from_answers,
)
from ..sensitivity import LARGEST, named_cells, with_cells

Cells: TypeAlias = Mapping[str, float]  # by keys such as `melanoma.dismiss`

QUESTIONS = {
    "excisions": "How many needless excisions would you accept to find one melanoma early?",
    "recalls": "How many extra checks of a mole would you accept to avoid one needless excision?",
}
COSTS = (*TIME_COLUMNS, PER_VISIT)
# A harm, the cell that it must not beat, and what it would mean if it did.
HARMS = (
    ("melanoma.dismiss", "melanoma.excise", "missing a melanoma better than removing it"),
    ("melanoma.monitor", "melanoma.excise", "watching a melanoma better than removing it"),
    ("benign.excise", "benign.dismiss", "cutting out a harmless mole better than leaving it"),
    ("benign.monitor", "benign.dismiss", "checking a harmless mole again better than leaving it"),
)
DIGITS = 6  # of a cell that an answer fills in
SAME = 1e-5  # the relative gap that those digits can leave
# The ends of a range are told in numbers of two significant digits.
POSITIVE = [float(f"{digits}e{power}") for power in range(-5, 6) for digits in range(10, 100)]
ROUND_NUMBERS = [*(-number for number in reversed(POSITIVE)), 0.0, *POSITIVE]


@dataclass(frozen=True)
class TableEditor:
    """Makes tables that have the rows and columns of `base`.

    Attributes:
        timed: Whether lesions are followed over time, so that months and recalls have a price.
        generated: Whether the patients are generated, so that routine visits have one too.
        table_range: The tables that the policy can answer, if it cannot answer them all.
    """

    base: RewardTable
    timed: bool
    generated: bool
    table_range: TableRange | None = None

    @cached_property
    def base_cells(self) -> dict[str, float]:
        return self._cells(self.base)

    @cached_property
    def takes_answers(self) -> bool:
        """Whether the plain questions can fill in this kind of table."""
        return self.base.for_monitoring

    def cells_of(self, table: RewardTable) -> dict[str, float]:
        """Return a table's cells, or raise InputError if it is of another kind than `base`."""
        cells = self._cells(table)
        if cells.keys() != self.base_cells.keys():
            classes, actions = self.base.to_frame()["class"], self.base.actions
            raise InputError(
                f"{table.name} is another kind of table. This one has the rows "
                f"{', '.join(classes)} and the actions {', '.join(a.label for a in actions)}."
            )
        return cells

    def _cells(self, table: RewardTable) -> dict[str, float]:
        cells = named_cells(table.over_time() if self.timed else replace(table, time=None))
        return cells | ({PER_VISIT: table.per_visit} if self.generated else {})

    def table(self, cells: Cells) -> RewardTable:
        """Return the table that has these cells."""
        by_class = np.array([cells[key] for key in self.base_cells if key != PER_VISIT], float)
        table = with_cells(self.base, by_class)
        return replace(table, name="custom", per_visit=float(cells.get(PER_VISIT, 0)))

    def completed(self, cells: Mapping[str, float | None]) -> dict[str, float]:
        """Return the base table's cells with these in place, or raise InputError at a bad one."""
        whole = dict(self.base_cells)
        for key, value in cells.items():
            if key not in whole:
                raise InputError(f"The reward table has no cell '{key}'.")
            words = key.replace(".", ", ").replace("_", " ")
            if not (isinstance(value, int | float) and abs(value) <= LARGEST):  # nor is NaN
                raise InputError(f"The reward for {words} must be a number of ordinary size.")
            if key.endswith(COSTS) and value > 0:
                raise InputError(f"Time is a cost: the reward for {words} must be 0 or negative.")
            whole[key] = float(value)
        return whole

    def answered(
        self, cells: Cells, excisions: float | None = None, recalls: float | None = None
    ) -> dict[str, float]:
        """Return the cells after some answers. Those that no answer concerns stay as they are."""
        filled = self._cells(rewards_from_answers(excisions, recalls, self.table(cells)))
        return {
            key: cells[key] if value == cells[key] else float(f"{value:.{DIGITS}g}") + 0.0
            for key, value in filled.items()
        }

    def answers(self, cells: Cells) -> dict[str, float | None]:
        """Return the answer that the cells amount to for each question, or None if none does."""
        if not self.takes_answers:
            return {}
        excision = cells["benign.dismiss"] - cells["benign.excise"]
        miss = cells["melanoma.excise"] - cells["melanoma.dismiss"]
        check = cells["benign.dismiss"] - cells["benign.monitor"]
        recalls = [-value for key, value in cells.items() if key.endswith("per_recall")]
        one_price = all(isclose(recall, check, rel_tol=100 * SAME) for recall in recalls)
        return {
            "excisions": miss / excision if min(miss, excision) > 0 else None,
            "recalls": excision / check if min(check, excision) > 0 and one_price else None,
        }

    def nonsense(self, cells: Cells) -> str | None:
        """Say what the cells would reward that nobody means to, unless the base table does so."""

        def beats(table: Cells, harm: str, better: str) -> bool:
            return harm in table and better in table and table[harm] > table[better]

        for harm, better, meaning in HARMS:
            if beats(cells, harm, better) and not beats(self.base_cells, harm, better):
                return f"That would make {meaning}."
        if any(value > 0 for key, value in cells.items() if key.endswith(COSTS)):
            return "That would make a cost into a gain."
        return None

    def covers(self, cells: Cells) -> bool:
        """Whether the policy can answer this table."""
        if self.table_range is not None:
            try:
                self.table_range.check(self.table(cells).over_time().cells[None])
            except InputError:
                return False
        return True

    def cell_range(self, cells: Cells, key: str) -> tuple[float, float] | None:
        """Return the values that the policy allows in one cell, if it has limits."""
        return self._range(lambda value: {**cells, key: value}, cells[key])

    def answer_range(self, cells: Cells, question: str) -> tuple[float, float] | None:
        """Return the answers that the policy allows to one question, if it has limits."""
        if self.table_range is None:
            return None
        start = self.answers(cells)[question] or self.answers(self.base_cells)[question] or 1
        return self._range(lambda value: self.answered(cells, **{question: value}), start)

    def _range(
        self, cells_at: Callable[[float], Cells], start: float
    ) -> tuple[float, float] | None:
        """Each limit is on a ratio of rewards, so the values allowed form one interval."""

        def allowed(value: float) -> bool:
            try:
                return self.covers(cells_at(value))
            except InputError:
                return False

        if self.table_range is None or not allowed(start):
            return None
        middle = bisect_left(ROUND_NUMBERS, start)
        first = bisect_left(ROUND_NUMBERS, True, hi=middle, key=allowed)
        stop = bisect_left(ROUND_NUMBERS, True, lo=middle, key=lambda value: not allowed(value))
        ends = [start, *ROUND_NUMBERS[first:stop]]
        return min(ends), max(ends)
