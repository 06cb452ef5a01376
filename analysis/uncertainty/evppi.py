"""The value of learning some parameters, by regression (Strong, Oakley and Brennan 2014)."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, reduce
from itertools import combinations
from math import prod
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.polynomial.chebyshev import chebvander

from ...cohorts.arrays import Array
from .draws import Draws

CURVE_SIZES = (2, 3, 4, 6, 9, 14)  # basis functions for one parameter
CUBIC = 3
PATIENCE = 2  # curves stop growing once so many sizes in a row have not fitted better
MOST_TERMS = 220
DRAWS_PER_TERM = 5


class Gain(NamedTuple):
    """What some information is expected to add to net benefit, and the standard error of that."""

    value: float
    error: float


class Fit(NamedTuple):
    """Net benefit by strategy and draw: as `seen`, and as `expected` from a regression."""

    seen: Array
    expected: Array
    terms: int

    @property
    def best(self) -> int:
        """The strategy to choose with no more information."""
        return int(self.seen.mean(axis=1).argmax())

    @property
    def chance(self) -> float:
        """The variance, summed over strategies, that as many idle terms would seem to explain."""
        left = ((self.seen - self.expected) ** 2).sum(axis=0)
        return float(left.mean() * (self.terms - 1) / max(len(left) - self.terms, 1))

    def less_chance(self) -> "Fit":
        """Return the fit with its variance lowered by `chance`."""
        mean = self.expected.mean(axis=1, keepdims=True)
        explained = self.expected.var(axis=1).sum()
        kept = (1 - self.chance / explained) ** 0.5 if explained > self.chance else 0
        return self._replace(expected=mean + kept * (self.expected - mean))


def evppi(draws: Draws, groups: Mapping[str, Sequence[str]], wtp: Sequence[float]) -> pl.DataFrame:
    """A row for each willingness to pay and group of parameters, the most valuable first."""
    rows = []
    for group, names in groups.items():
        found = fits(draws, [draws.parameters[name] for name in names], wtp)
        rows += [(value, group, *gain_of(fit)) for value, fit in zip(wtp, found, strict=True)]
    schema = {"wtp": float, "parameters": str, "evppi": float, "standard_error": float}
    frame = pl.DataFrame(rows, schema, orient="row")
    return frame.sort("wtp", "evppi", descending=[False, True], maintain_order=True)


def fits(draws: Draws, predictors: list[Array], wtp: Sequence[float]) -> Iterator[Fit]:
    """Yield, for each willingness to pay, the regression that cross-validates best."""
    outcomes = np.array([draws.cost, draws.effect])
    outcomes -= outcomes.mean(axis=1, keepdims=True)  # only differences between strategies count
    weights = np.column_stack([-np.ones(len(wtp)), wtp])
    level = np.broadcast_to(outcomes.mean(axis=2, keepdims=True), outcomes.shape)
    chosen, lowest = [(level, 1)] * len(wtp), np.full(len(wtp), np.inf)
    for family in _families(predictors):
        best, idle = np.full(len(wtp), np.inf), np.zeros(len(wtp))
        for design in family:
            expected, terms = _least_squares(design, outcomes)
            left = (outcomes - expected).reshape(2, -1)
            scores = (weights @ (left @ left.T) * weights).sum(axis=1) / (len(draws) - terms) ** 2
            scores[idle >= PATIENCE] = np.inf  # so that no willingness to pay affects another
            for at in np.flatnonzero(scores < lowest):
                chosen[at], lowest[at] = (expected, terms), scores[at]
            best, idle = np.minimum(best, scores), np.where(scores < best, 0, idle + 1)
            if idle.min() >= PATIENCE:
                break
    for value, (expected, terms) in zip(wtp, chosen, strict=True):
        yield Fit(value * outcomes[1] - outcomes[0], value * expected[1] - expected[0], terms)


def gain_of(fit: Fit, choices: Array | None = None) -> Gain:
    """Return what informed choices add: each strategy's chance of being chosen, in each draw.

    By default, the strategy with the highest expected net benefit is chosen.
    """
    extra, seen = (values - values[fit.best] for values in (fit.expected, fit.seen))
    if choices is None:
        choices = extra.argmax(axis=0) == np.arange(len(extra))[:, None]
    gain, realised = (choices * extra).sum(axis=0), (choices * seen).sum(axis=0)
    # To first order, the estimate varies as the gain that its choices would realise. That can
    # be 0 by chance where few draws switch.
    error = max(realised.std(), gain.std()) / np.sqrt(len(gain))
    # Idle predictors would gain this much between two level strategies, so no less is certain.
    by_chance, most = np.sqrt(fit.chance / np.pi), extra.max(axis=0).mean()
    return Gain(
        gain.mean(), max(error, gain.mean() * (by_chance / most if most > by_chance else 1))
    )


def _least_squares(design: Array, outcomes: Array) -> tuple[Array, int]:
    """The fitted outcomes, and the number of independent terms. A term is a row of `design`."""
    spread, directions = np.linalg.eigh(design @ design.T)
    kept = spread > 1e-11 * spread[-1]  # discrete parameters leave terms redundant
    inverse = directions[:, kept] / spread[kept] @ directions[:, kept].T
    fitted = outcomes.reshape(-1, design.shape[1]) @ design.T @ inverse @ design
    return fitted.reshape(outcomes.shape), int(kept.sum())


def _families(predictors: list[Array]) -> Iterator[Iterator[Array]]:
    """Ever more supple designs of three kinds: additive, with pairs, and with all together."""
    count = len(predictors[0])
    varying = [(values, np.sort(values)) for values in predictors if np.ptp(values) > 0]
    allowed = max(min(MOST_TERMS, count // DRAWS_PER_TERM), min(len(varying) + 1, count - 1))

    @cache
    def curves(size: int) -> list[Array]:
        return [_curve(values, ordered, size) for values, ordered in varying]

    def designs(order: int) -> Iterator[Array]:
        for size in CURVE_SIZES:
            terms = [term for n in range(order) for term in combinations(curves(size), n + 1)]
            if 1 + sum(prod(map(len, term)) for term in terms) > allowed:
                return
            yield np.vstack([np.ones(count), *(reduce(_products, term) for term in terms)])

    return map(designs, sorted({min(order, len(varying)) for order in (1, 2, 4)} - {0}))


def _curve(values: Array, ordered: Array, size: int) -> Array:
    """A line, a parabola, a cubic, and then B-splines with knots at quantiles. None is constant."""
    if size <= CUBIC + 1:
        scaled = 2 * (values - ordered[0]) / (ordered[-1] - ordered[0]) - 1
        return chebvander(scaled, size - 1).T[1:]
    from scipy.interpolate import BSpline  # slow to load, and most runs have no draws

    places = np.linspace(0, len(values) - 1, size - CUBIC + 1)
    knots = np.pad(np.unique(np.interp(places, np.arange(len(values)), ordered)), CUBIC, "edge")
    basis: Array = BSpline(knots, np.eye(len(knots) - CUBIC - 1)[:, 1:], CUBIC)(values).T
    return basis


def _products(left: Array, right: Array) -> Array:
    products: Array = (left[:, None] * right).reshape(-1, left.shape[1])
    return products
