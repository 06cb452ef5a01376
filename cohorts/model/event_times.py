"""Times of events whose rate rises or falls exponentially with age."""

import numpy as np

from ..arrays import Array
from ..randomness import arrivals
from ..scenario import DAYS_PER_YEAR

LAST_DAY = 100_000  # past any lifetime


def whole_days(time: Array) -> Array:
    """Return the first day on which something that happens at `time` has happened."""
    return np.ceil(np.minimum(time, LAST_DAY)).astype(np.int32)


def arrivals_with_age(
    key: Array, rate: Array, growth: float, start: float, end: Array
) -> tuple[Array, Array]:
    """Draw a Poisson process for each key, from the day `start` to the day `end`.

    The yearly rate is `rate` on day 0, and is multiplied by exp(`growth`) each year. Returns how
    many events each key has, and all their days.
    """
    daily = growth / DAYS_PER_YEAR
    # On this clock the rate is constant.
    first, last = (np.expm1(daily * day) / daily for day in (start, end))
    counts, times = arrivals(key, rate / DAYS_PER_YEAR, float(first), last)
    return counts, np.log1p(daily * times) / daily
