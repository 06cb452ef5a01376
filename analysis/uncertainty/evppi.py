"""The value of learning some parameters, by regression (Strong, Oakley and Brennan 2014)."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from .draws import Draws

CURVE_SIZES = (2, 3, 4, 6, 9, 14)  # basis functions for one parameter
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
    for design in _designs(predictors):
        expected, terms = _least_squares(design, outcomes)
        left = (outcomes - expected).reshape(2, -1)
        scores = (weights @ (left @ left.T) * weights).sum(axis=1) / (len(draws) - terms) ** 2
        for at in np.flatnonzero(scores < lowest):
            chosen[at], lowest[at] = (expected, terms), scores[at]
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
    """The fitted outcomes, and the number of independent terms."""
    spread, directions = np.linalg.eigh(design.T @ design)
    kept = spread > 1e-11 * spread[-1]  # discrete parameters leave columns redundant
    inverse = directions[:, kept] / spread[kept] @ directions[:, kept].T
    fitted = outcomes.reshape(-1, len(design)) @ design @ inverse @ design.T
    return fitted.reshape(outcomes.shape), int(kept.sum())


def _designs(predictors: list[Array]) -> Iterator[Array]:
    """Ever more supple models: additive, with pairs of parameters, and with all together."""
    count = len(predictors[0])
    varying = [values for values in predictors if np.ptp(values) > 0]
    allowed = max(min(MOST_TERMS, count // DRAWS_PER_TERM), min(len(varying) + 1, count - 1))
    for size in CURVE_SIZES if varying else ():
        curves = [_curve(values, size)[:, 1:] for values in varying]
        for order in sorted({1, min(2, len(curves)), min(4, len(curves))}):
            terms = [term for n in range(order) for term in combinations(curves, n + 1)]
            if 1 + sum(np.prod([c.shape[1] for c in term]) for term in terms) > allowed:
                break
            yield np.column_stack([np.ones(count), *(reduce(_products, term) for term in terms)])


def _curve(values: Array, size: int) -> Array:
    """B-splines with knots at quantiles: a line, a parabola, and then cubic pieces."""
    from scipy.interpolate import BSpline  # slow to load, and most runs have no draws

    degree = min(size - 1, 3)
    knots = np.unique(np.quantile(values, np.linspace(0, 1, size - degree + 1)))
    basis: Array = BSpline.design_matrix(values, np.pad(knots, degree, "edge"), degree).toarray()
    return basis


def _products(left: Array, right: Array) -> Array:
    products: Array = (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)
    return products
