"""Proportions, means of proportions and their differences, with intervals that hold in small
samples and with clustered rows.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtr, stdtrit

from ...cohorts.arrays import Array
from .confidence import exact_share_interval
from .estimates import Clusters, Interval, Z, joint_variance

FEWEST_FOR_WILSON = 5  # hits, and misses; with fewer, Wilson's interval can cover only 80%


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
    interval: Interval
    p_value: float


def proportion(share: float, size: float) -> Interval:
    """Wilson's interval or, with few hits or few misses, Clopper and Pearson's."""
    hits, misses = share * size, (1 - share) * size
    if round(min(hits, misses), 9) < FEWEST_FOR_WILSON:
        return Interval(share, *exact_share_interval(share, size))
    centre = (share + Z**2 / (2 * size)) / (1 + Z**2 / size)
    margin = Z * (share * (1 - share) / size + Z**2 / (4 * size**2)) ** 0.5 / (1 + Z**2 / size)
    return Interval(share, centre - margin, centre + margin)


def effective_size(share: float, variance: float, seen: float, cautious: float) -> float:
    """The number of independent rows that would give a share this variance.

    A variance that rests on few errors (`seen`) is usually too small. It is averaged with that of
    a `cautious` size, which weighs as much as one error.
    """
    per_row = variance / (share * (1 - share)) if 0 < share < 1 else 0
    return 1 / max(per_row, (seen * per_row + 1 / cautious) / (seen + 1))


def share(hits: Array, among: Array, clusters: Clusters) -> Rate:
    """With clusters, the interval is taken at the effective size (Korn and Graubard 1998)."""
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
    size = effective_size(value, rate.variance, seen, units[0])
    size = min(size, total) * (Z / stdtrit(min(freedom.min(), seen + 2), 0.975)) ** 2
    # At the worst, all the rows of a cluster agree, and all clusters are as large as the largest.
    least = total / sum(bottom.max() for bottom in bottoms[:2])
    return rate._replace(interval=proportion(value, max(size, least)))


def mean_rate(rates: Sequence[Rate]) -> Rate:
    """The mean of rates on the same clusters. Its limits are recovered from theirs (Zou and Donner
    2008), and widened if the rates rise and fall together.
    """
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
    widening = max(mean.variance / apart, 1) ** 0.5 if apart else 1
    below, above = widening * np.linalg.norm(ends[:, 1:] - ends[:, :1], axis=0) / count
    return mean._replace(interval=Interval(value, max(value - below, 0), min(value + above, 1)))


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
    margin, p_value = error * stdtrit(freedom, 0.975), 2 * stdtr(freedom, -np.abs(gap) / error)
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
