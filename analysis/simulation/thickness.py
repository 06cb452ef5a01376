"""The median invasive thickness, with an interval from the ranks of the melanomas."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import bdtr

from ...cohorts.arrays import Array
from ..statistics import TAIL, WITHHELD, Ends, Measure, Share, Totals, standard_error

THIN = Share("thin", "invasive")


@dataclass(frozen=True)
class MedianThickness(Measure):
    """Reads the column `_thickness`, which counts invasive melanomas at each of the `levels`."""

    levels: Array

    def __call__(self, totals: Totals) -> Array:
        levels, below = self.levels, totals["_thickness"].cumsum(axis=-1)
        half = below[..., -1:] / 2
        middle = levels[(below >= half).argmax(axis=-1)] + levels[(below > half).argmax(axis=-1)]
        return np.where(half[..., 0] > 0, (middle / 2).round(3), np.nan)

    def interval(self, groups: Totals) -> Ends:
        """The sign test's interval, at the effective number of melanomas (Woodruff 1952)."""
        halves, below = self._halves(groups), groups["_thickness"].sum(axis=0).cumsum()
        if not below[-1]:
            return WITHHELD
        size = round(THIN.effective_size(halves))
        rank = np.count_nonzero(bdtr(np.arange(size // 2), size, 0.5) <= TAIL)
        if not rank:
            return WITHHELD
        outside = (rank - 1) * below[-1] // size
        low, high = self.levels[below.searchsorted([outside + 1, below[-1] - outside])]
        return float(low), float(high)

    def difference_interval(self, after: Totals, before: Totals) -> Ends:
        """From the two medians' own margins (Zou and Donner 2008, Stat Med 27:1693)."""
        own, other = (np.abs(np.subtract(self.interval(g), self.value(g))) for g in (after, before))
        first, second = (THIN.deviations(self._halves(groups)) for groups in (after, before))
        if not standard_error(first - second) > 0:
            return WITHHELD
        correlation = (first * second).sum() / (standard_error(first) * standard_error(second))
        other = other[::-1]
        below, above = np.sqrt(own**2 + other**2 - 2 * correlation * own * other)
        difference = self.value(after) - self.value(before)
        return difference - below, difference + above

    def _halves(self, groups: Totals) -> Totals:
        counts, median = groups["_thickness"], self.value(groups)
        thin = counts[:, self.levels <= median].sum(axis=1)
        return {"patients": groups["patients"], "thin": thin, "invasive": counts.sum(axis=1)}


def thickness_statistic(
    melanomas: dict[str, pl.DataFrame], sums: dict[str, dict[str, Array]], groups: int
) -> MedianThickness:
    """Adds to each policy's `sums` a count of melanomas by group and thickness."""
    invasive = {}
    for name, rows in melanomas.items():
        thickness, patient = rows["thickness_mm"].to_numpy(), rows["patient"].to_numpy()
        invasive[name] = thickness[thickness > 0], patient[thickness > 0] % groups
    # No interval reaches ten standard errors above the median, so thicker ones can share a bin.
    ceiling = max(
        np.sort(values)[min(len(values) - 1, int(len(values) / 2 + 5 * len(values) ** 0.5))]
        for values in [np.zeros(1), *(values for values, _ in invasive.values() if len(values))]
    )
    pooled = np.concatenate([[ceiling], *(values for values, _ in invasive.values())])
    levels = np.unique(pooled.clip(max=ceiling))
    for name, (values, group) in invasive.items():
        sums[name]["_thickness"] = np.zeros((groups, len(levels)), np.int32)
        np.add.at(
            sums[name]["_thickness"], (group, levels.searchsorted(values.clip(max=ceiling))), 1
        )
    return MedianThickness(levels)
