"""Reward tables reduced to what can change a decision, and the range that `rl` is trained on.

Adding to every action's reward, or scaling the whole table, changes nothing. So a table is seven
terms, measured from dismissing a benign lesion and in units of one needless excision.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError

# Each term's words and its default range (an assumption).
TERMS = {
    "a missed melanoma, in needless excisions": (1, 200),
    "a monitored melanoma, as a share of a missed one": (0, 1),
    "a month undetected, as a share of a missed melanoma": (0, 0.2),
    "a monitored benign lesion, in needless excisions": (0, 1),
    "a benign lesion's recall, in needless excisions": (0.02, 1),
    "a melanoma's recall, in needless excisions": (0, 1),
    "a caught melanoma against a dismissed nevus, as a share of a missed one": (-3, 1),
}
MISS, MONITORED, MONTH, BENIGN_MONITORED, BENIGN_RECALL, MELANOMA_RECALL, CAUGHT = range(7)


def excision_cost(cells: Array) -> Array:
    """Return the cost of a needless excision, for a stack of `RewardTable.cells`."""
    cost: Array = cells[:, 0, 0] - cells[:, 0, 2]
    return cost


def terms_of(cells: Array) -> Array:
    """From a stack of `RewardTable.cells`, as (tables, 2, 5), to (tables, `TERMS`)."""
    (dismissed, monitored, _, _, recall), (missed, watched, caught, month, melanoma_recall) = (
        cells.transpose(1, 2, 0)
    )
    unit, miss = excision_cost(cells), caught - missed
    if (unit <= 0).any() or (miss <= 0).any():
        raise InputError("rl needs a table in which needless excisions and misses both cost.")
    terms = miss / unit, (caught - watched) / miss, -month / miss, (dismissed - monitored) / unit
    # Rounded, so that a scaled table gives the very same numbers.
    more = -recall / unit, -melanoma_recall / unit, (caught - dismissed) / miss
    return np.column_stack([*terms, *more]).round(9)


def cells_of(terms: Array) -> Array:
    """The inverse of `terms_of`, with a needless excision at -1 and a dismissed nevus at 0."""
    miss, monitored, month, benign_monitored, recall, melanoma_recall, caught = terms.T
    zero = np.zeros_like(miss)
    benign = zero, -benign_monitored, zero - 1, zero, -recall
    melanoma = miss * (caught - 1), miss * (caught - monitored), miss * caught, -miss * month
    return np.array([benign, (*melanoma, -melanoma_recall)]).transpose(2, 0, 1).copy()


@dataclass(frozen=True)
class TableRange:
    """The lowest and highest value of each of the `TERMS`."""

    low: tuple[float, ...] = tuple(low for low, _ in TERMS.values())
    high: tuple[float, ...] = tuple(high for _, high in TERMS.values())

    @classmethod
    def around(cls, cells: Array, margin: float = 0) -> Self:
        """Return the range of these tables, widened by a share of each end."""
        low, high = np.quantile(terms_of(cells), [0, 1], axis=0)
        return cls(
            tuple((low - margin * abs(low)).tolist()), tuple((high + margin * abs(high)).tolist())
        )

    def draw(self, count: int, random: np.random.Generator) -> Array:
        """Return the terms of random tables."""
        return self.at(random.random((count, len(self.low))))

    def at(self, shares: Array) -> Array:
        """Return terms at these shares of their ranges. Wide costs are even in the logarithm."""
        low, high, draws = np.array(self.low, float), np.array(self.high, float), shares.copy()
        draws[:, [BENIGN_MONITORED, MELANOMA_RECALL]] **= 2  # small values are the usual ones
        terms: Array = low + draws * (high - low)
        for term in MISS, BENIGN_RECALL:
            if low[term] > 0:
                terms[:, term] = low[term] * (high[term] / low[term]) ** draws[:, term]
        return terms

    def outside(self, cells: Array) -> str | None:
        """Say which term of these tables lies outside the range, or return None if none does."""
        terms = terms_of(cells)
        outside = (terms < np.array(self.low) - 1e-8) | (terms > np.array(self.high) + 1e-8)
        if not outside.any():
            return None
        table, term = np.argwhere(outside)[0]
        low, high = self.low[term], self.high[term]
        reach = f"{low:g} to {high:g}" if low < high else f"{low:g}"
        return f"prices {list(TERMS)[term]}, at {terms[table, term]:.3g}, not {reach}"

    def check(self, cells: Array) -> Array:
        """Return the terms of these tables, or refuse them if one lies outside the range."""
        if problem := self.outside(cells):
            raise InputError(
                f"This reward table is outside the range that the network was trained on: it "
                f"{problem}. Train a network for it with: nevisim train --rewards FILE --out "
                "NAME.safetensors"
            )
        return terms_of(cells)
