"""Logits on a scale that is taken from the data.

Two classifiers can rank lesions alike, one with scores from 0.2 to 0.8 and the other with scores
from 1e-12 to 1 - 1e-12. A fixed floor, grid or penalty would treat them differently. Every bound
and unit here stretches with the logits, so what is fitted on them does not.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .arrays import Array

# Assumptions. The bulk is the middle 98% of the distinct finite logits.
BULK = (0.01, 0.99)
STRAY_WIDTHS = 2  # a logit further than this many bulks from the bulk does not set a bound
MARGIN = 0.1  # of the range; for a forest of 100 trees, 0 then counts as 0.4 of a vote


def logits_of(score: Array, probabilities: Array | None = None) -> Array:
    """A row per lesion: the score's logit, or each class's log odds against the likeliest.

    An exact 0 or 1 gives an infinity, which `LogitScale` makes finite.
    """
    with np.errstate(divide="ignore", over="ignore"):
        if probabilities is None:
            logits: Array = np.log(score / (1 - score), dtype=float)[:, None]
        else:
            logits = np.log(probabilities / probabilities.max(axis=1, keepdims=True), dtype=float)
    return logits


def finite_bounds(logits: Array) -> tuple[float, float]:
    """Limits a little beyond the ordinary logits, at which to put exact 0s and 1s, and strays."""
    levels = np.unique(logits[np.isfinite(logits)])
    if len(levels) < 2:  # no scale to go by
        level = float(levels.sum())
        return level - 1, level + 1
    # Rounded inwards, so that among few logits one stray does not stretch the bulk.
    first = np.quantile(levels, BULK[0], method="higher")
    last = np.quantile(levels, BULK[1], method="lower")
    if last > first:
        reach = STRAY_WIDTHS * (last - first)
        levels = levels[(first - reach <= levels) & (levels <= last + reach)]
    margin = MARGIN * (levels[-1] - levels[0])
    return float(levels[0] - margin), float(levels[-1] + margin)


@dataclass(frozen=True)
class LogitScale:
    """Turns logits into standard units: clipped to `low` and `high`, less `mean`, over `sd`."""

    low: float
    high: float
    mean: float
    sd: float

    @classmethod
    def of(cls, logits: Array) -> Self:
        low, high = finite_bounds(logits)
        clipped = logits.clip(low, high)
        return cls(low, high, float(clipped.mean()), float(np.ptp(clipped) and clipped.std()) or 1)

    def __call__(self, logits: Array) -> Array:
        standard: Array = logits.clip(self.low, self.high)
        standard -= self.mean
        standard /= self.sd
        return standard

    def evidence(self, score: Array, probabilities: Array | None) -> Array:
        """`logits_of` in standard units. Classes are centred, so that none is the reference."""
        standard = self(logits_of(score, probabilities))
        if probabilities is not None:
            standard -= standard.mean(axis=1, keepdims=True)
        return standard
