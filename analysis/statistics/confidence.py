"""95% intervals that hold with few cases as well as many.

Each starts from `deviations`: what every independent unit, such as a patient, adds to the error of
a value. They sum to 0, and their squares sum to the value's variance. NaN is a withheld end.
"""

import numpy as np
from scipy.special import betaincinv, gammaincinv, stdtrit

from ...cohorts.arrays import Array
from ...cohorts.scenario import Z_95

TAIL = 0.025
ROUNDING = 1e-10  # a spread below this share of the value is an artefact of arithmetic

Ends = tuple[float, float]
WITHHELD: Ends = (np.nan, np.nan)
NO_EVENTS: Ends = (0.0, float(-np.log(TAIL)))  # the exact Poisson interval for a count of 0


def student(units: float) -> float:
    """Standard errors to either side, when the error is itself measured from so many units."""
    return float(stdtrit(units - 1, 1 - TAIL))


def standard_error(deviations: Array) -> float:
    return float(np.sqrt(np.square(deviations).sum()))


def skewed_interval(value: float, deviations: Array, units: int, rare_case: float = 0) -> Ends:
    """Student's interval, stretched on whichever side a few large deviations lie.

    A sample that happens to hold too few rare, large cases understates both the value and its
    variance. So, as in Wilson's and the Poisson score interval, each end is tested against the
    variance that would hold there, had there been more cases like those on that side.

    `rare_case` is how far one case would move the value, of a kind that the sample may lack.
    """
    error = standard_error(deviations)
    if not error > ROUNDING * abs(value):
        return WITHHELD
    t, scaled = student(units), deviations / error

    def margin(side: Array) -> float:
        stretch = t * max(float((side * side * side).sum()), rare_case / error) / 2
        return float(t * error * (stretch + np.hypot(1, stretch)))

    return value - margin(-scaled[scaled < 0]), value + margin(scaled[scaled > 0])


def positive_interval(value: float, deviations: Array, units: int) -> Ends:
    """For a count or a ratio, which cannot fall below 0.

    The lower end is the gamma one of Fay and Feuer (1997, Stat Med 16:791). The upper end is no
    lower than on the log scale, which allows for a ratio's uncertain denominator.
    """
    _, high = skewed_interval(value, deviations, units)
    if np.isnan(high) or value <= 0:
        return WITHHELD
    relative = student(units) * standard_error(deviations) / value
    shape = (Z_95 / relative) ** 2
    return value * float(gammaincinv(shape, TAIL)) / shape, max(high, value * np.exp(relative))


def effective_size(share: float, deviations: Array, sizes: Array) -> float:
    """How many independent cases would fix a share as well as these clusters of `sizes` do."""
    cases, variance = float(sizes.sum()), standard_error(deviations) ** 2
    if_clusters_agree = cases**2 / float(np.square(sizes, dtype=float).sum())
    if not (0 < share < 1 and variance > 0):
        return if_clusters_agree
    clusters = int(np.count_nonzero(sizes))
    measured = share * (1 - share) / variance * (Z_95 / student(clusters)) ** 2
    return float(np.clip(measured, if_clusters_agree, cases))


def exact_share_interval(share: float, size: float) -> Ends:
    """Clopper and Pearson's. At an effective size, it is Korn and Graubard's (1998)."""
    hits, misses = share * size, (1 - share) * size
    low = betaincinv(hits, misses + 1, TAIL) if hits else 0
    high = betaincinv(hits + 1, misses, 1 - TAIL) if misses else 1
    return float(low), float(high)
