"""Proportions, their means and their differences, in small samples and with clustered rows."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtr, stdtrit

from ...cohorts.arrays import Array
from .clusters import Clusters, joint_variance
from .confidence import TAIL, effective_size, student_inflation, wilson, zou_donner
from .estimates import Interval


class Rate(NamedTuple):
    """A proportion or a mean of proportions, with what is needed to compare it with another."""

    interval: Interval
    clusters: list[Array]  # their numbers, for each way of clustering
    errors: list[Array]  # what each of those clusters adds to the error
    freedom: Array  # for each way; 0 where the error cannot be estimated
    step: float  # about how far one more case would move the value

    @property
    def variance(self) -> float:
        return float(joint_variance([part @ part for part in self.errors]))


class Difference(NamedTuple):
    """One rate less another, with the two-sided p-value for no difference."""

    interval: Interval
    p_value: float


def proportion(share: float, size: float) -> Interval:
    """Return a share of `size` independent cases, with its interval."""
    return Interval(share, *wilson(share, size))


def cautious_size(share: float, variance: float, seen: float, cautious: float) -> float:
    """Return the effective size, lowered where the variance rests on few errors (`seen`).

    Such a variance is usually too small. It is averaged with that of a `cautious` size, which
    weighs as much as one error.
    """
    size = effective_size(share, variance)
    return min(size, (seen + 1) / (seen / size + 1 / cautious))


def share(hits: Array, among: Array, clusters: Clusters) -> Rate:
    """Return the sum of `hits` over that of `among`. Both have a count for each row."""
    tops, bottoms = clusters.sums(hits), clusters.sums(among)
    numbers, total = clusters.numbers(len(hits)), float(bottoms[0].sum())
    if not total:
        return Rate(Interval(np.nan), numbers, bottoms, np.zeros(len(bottoms[:2])), np.nan)
    value = float(tops[0].sum()) / total
    # A large cluster pulls the value to itself, which hides its error (Bell and McCaffrey 2002).
    errors = [
        (top - value * bottom) / total / np.sqrt(np.maximum(1 - bottom / total, 1e-12))
        for top, bottom in zip(tops, bottoms, strict=True)
    ]
    units = np.array([total**2 / (bottom @ bottom) for bottom in bottoms[:2]])
    several = all(np.count_nonzero(bottom) > 1 for bottom in bottoms[:2])
    freedom = np.maximum(units - 1, 1) * several
    rate = Rate(Interval(value), numbers, errors, freedom, 1 / (units[0] + 1))
    if not clusters.ways or total == 1:
        return rate._replace(interval=proportion(value, total))
    if not several:
        return rate
    seen = int(min(np.count_nonzero(tops[0]), np.count_nonzero(bottoms[0] - tops[0])))
    size = cautious_size(value, rate.variance, seen, units[0])
    size = min(size, total) / student_inflation(min(freedom.min(), seen + 2))
    # At the worst, all the rows of a cluster agree, and all clusters are as large as the largest.
    least = total / sum(bottom.max() for bottom in bottoms[:2])
    return rate._replace(interval=proportion(value, max(size, least)))


def mean_rate(rates: Sequence[Rate]) -> Rate:
    """Return the mean of rates that were measured on the same clusters."""
    count, ends = len(rates), np.array([rate.interval for rate in rates])
    errors = [
        np.mean(parts, axis=0) for parts in zip(*(rate.errors for rate in rates), strict=True)
    ]
    steps, freedoms = np.array([r.step for r in rates]), np.array([r.freedom for r in rates])
    value, step = float(ends[:, 0].mean()), float(np.linalg.norm(steps)) / count
    mean = Rate(Interval(value), rates[0].clusters, errors, freedoms.min(axis=0), step)
    if not freedoms.all():
        return mean
    # The rates have different cases, whose degrees of freedom add by Satterthwaite's rule.
    mean.freedom[0] = steps.sum() ** 2 / (steps**2 / freedoms[:, 0]).sum()
    apart = sum(rate.variance for rate in rates) / count**2
    low, high = zou_donner(value, (ends[:, 1:] - ends[:, :1]) / count, mean.variance, apart)
    return mean._replace(interval=Interval(value, max(low, 0), min(high, 1)))


def differences(
    rates: Mapping[str, Mapping[str, Rate]],
) -> dict[tuple[str, str], dict[str, Difference]]:
    """For each two models or arms, as (later, earlier), each rate of the one less the other's."""
    found: dict[tuple[str, str], dict[str, Difference]] = {
        (later, earlier): {} for earlier, later in combinations(rates, 2)
    }
    for metric in dict.fromkeys(metric for own in rates.values() for metric in own):
        names = [name for name, own in rates.items() if metric in own]
        gaps = _all_differences([rates[name][metric] for name in names]) if names[1:] else []
        for (earlier, later), gap in zip(combinations(names, 2), gaps, strict=True):
            found[later, earlier][metric] = gap
    return found


def padded_differences(
    gap: Array, variance: Array, freedom: Array, step: Array
) -> list[Difference]:
    """t intervals and tests, after adding the variance of one more case that moves the difference
    up by `step` and one that moves it down (after Bonett and Price 2012).

    Without them, a few cases on which both sides happen to agree would prove that they always do.
    """
    padded = variance + 2 * step**2
    with np.errstate(divide="ignore", invalid="ignore"):  # the padding is known, not estimated
        freedom = np.where(freedom > 0, freedom * (padded / variance) ** 2, np.nan)
    error = np.sqrt(padded)
    margin, p_value = error * stdtrit(freedom, 1 - TAIL), 2 * stdtr(freedom, -np.abs(gap) / error)
    ends = np.column_stack([gap, gap - margin, gap + margin]).clip(-1, 1).tolist()
    return [Difference(Interval(*e), p) for e, p in zip(ends, p_value.tolist(), strict=True)]


def _all_differences(rates: Sequence[Rate]) -> list[Difference]:
    earlier, later = np.triu_indices(len(rates), 1)
    variances = []
    for way in range(len(rates[0].errors)):
        both = _covariances([r.clusters[way] for r in rates], [r.errors[way] for r in rates])
        variances.append(both[earlier, earlier] + both[later, later] - 2 * both[earlier, later])
    value, freedom, step = np.array([(r.interval.value, r.freedom.min(), r.step) for r in rates]).T
    return padded_differences(
        value[later] - value[earlier],
        np.maximum(joint_variance(variances), 0),
        np.minimum(freedom[earlier], freedom[later]),
        np.maximum(step[earlier], step[later]),
    )


def _covariances(clusters: Sequence[Array], errors: Sequence[Array]) -> Array:
    """Of every two rates, in one product. It is sparse where arms share few clusters."""
    starts = np.cumsum([0, *map(len, errors)])
    matrix = csr_array((np.concatenate(errors), np.concatenate(clusters), starts))
    if 10 * matrix.nnz < np.prod(matrix.shape):
        return np.asarray((matrix @ matrix.T).toarray())
    full = matrix.toarray()
    return np.asarray(full @ full.T)
