"""The formulas of 95% intervals, each written once. docs/intervals.md says where each is used.

`deviations` are what every independent unit, such as a patient, adds to the error of a value.
They sum to 0, and their squares sum to the value's variance. NaN is a withheld end.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, gammaincinv, ndtri, stdtrit

from ...cohorts.arrays import Array

TAIL = 0.025
Z = float(ndtri(1 - TAIL))
FEWEST_FOR_WILSON = 5  # hits, and misses; with fewer, Wilson's interval can cover only 80%
ROUNDING = 1e-10  # a spread below this share of the value is an artefact of arithmetic

Ends = tuple[float, float]
WITHHELD: Ends = (np.nan, np.nan)
NO_EVENTS: Ends = (0.0, float(-np.log(TAIL)))  # the exact Poisson interval for a count of 0


def student(units: float) -> float:
    """Return how many standard errors to allow, when the error is measured from so many units."""
    return float(stdtrit(units - 1, 1 - TAIL))


def student_inflation(freedom: float) -> float:
    """Return the factor on a variance that makes a normal interval as wide as Student's."""
    return (student(freedom + 1) / Z) ** 2


def standard_error(deviations: Array) -> float:
    """Return the standard error of the value that has these deviations."""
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
    """For a count or a ratio, which cannot fall below 0. The lower end is the gamma one.

    The upper end is no lower than on the log scale, which allows for an uncertain denominator.
    """
    _, high = skewed_interval(value, deviations, units)
    if np.isnan(high) or value <= 0:
        return WITHHELD
    margin = student(units) * standard_error(deviations)
    low = gamma_quantile(TAIL, value, (margin / Z) ** 2)
    return low, max(high, value * np.exp(margin / value))


def gamma_quantile(chance: float, mean: float, variance: float) -> float:
    """Return one end of the gamma interval of Fay and Feuer (1997, Stat Med 16:791)."""
    return float(gammaincinv(mean**2 / variance, chance) * variance / mean)


def effective_size(share: float, variance: float) -> float:
    """Return how many independent cases would give a share this variance; infinite if none would.

    Korn and Graubard (1998) take a proportion's interval at this size.
    """
    return share * (1 - share) / variance if 0 < share < 1 and variance > 0 else np.inf


def clopper_pearson(share: float, size: float) -> Ends:
    """Return the exact interval of a share. Unlike in scipy.stats, `size` need not be whole."""
    hits, misses = share * size, (1 - share) * size
    low = betaincinv(hits, misses + 1, TAIL) if hits else 0
    high = betaincinv(hits + 1, misses, 1 - TAIL) if misses else 1
    return float(low), float(high)


def wilson(share: float, size: float) -> Ends:
    """Return Wilson's interval of a share or, with few hits or misses, Clopper and Pearson's."""
    if round(min(share, 1 - share) * size, 9) < FEWEST_FOR_WILSON:
        return clopper_pearson(share, size)
    centre = (share + Z**2 / (2 * size)) / (1 + Z**2 / size)
    margin = Z * (share * (1 - share) / size + Z**2 / (4 * size**2)) ** 0.5 / (1 + Z**2 / size)
    return centre - margin, centre + margin


def zou_donner(value: float, margins: ArrayLike, variance: float = 0, apart: float = 0) -> Ends:
    """Recover a sum's interval from those of its terms (Zou and Donner 2008, Stat Med 27:1693).

    `margins` has a row for each term: the distances to its lower and its upper end. The interval
    is widened if the sum's `variance` exceeds what it would be if the terms varied `apart`.
    """
    widening = (variance / apart) ** 0.5 if variance > apart > ROUNDING**2 else 1
    below, above = widening * np.linalg.norm(np.asarray(margins), axis=0)
    return value - float(below), value + float(above)
