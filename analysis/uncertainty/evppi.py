"""The value of learning some parameters, by regression (Strong, Oakley and Brennan 2014)."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from .draws import Draws

CURVE_SIZES = (2, 3, 4, 6, 9, 14)  # basis functions for one parameter
MOST_TERMS = 220
DRAWS_PER_TERM = 5


def evppi(draws: Draws, groups: Mapping[str, Sequence[str]], wtp: Sequence[float]) -> pl.DataFrame:
    """A row for each willingness to pay and group of parameters, the most valuable first."""
    outcomes = np.array([draws.cost, draws.effect])
    outcomes -= outcomes.mean(axis=1, keepdims=True)  # only differences between strategies count
    rows = []
    for group, names in groups.items():
        # For each willingness to pay, the model that cross-validates best so far.
        chosen = dict.fromkeys(wtp, (np.inf, 0.0, 0.0))
        for basis in map(_orthonormal, _designs([draws.parameters[name] for name in names])):
            expected = outcomes @ basis @ basis.T
            for value in wtp:
                seen, fitted = (value * effect - cost for cost, effect in (outcomes, expected))
                score = ((seen - fitted) ** 2).sum() / (len(draws) - basis.shape[1]) ** 2
                if score < chosen[value][0]:
                    chosen[value] = score, *_gain(seen, fitted)
        rows += [(value, group, gain, error) for value, (_, gain, error) in chosen.items()]
    schema = {"wtp": float, "parameters": str, "evppi": float, "standard_error": float}
    frame = pl.DataFrame(rows, schema, orient="row")
    return frame.sort("wtp", "evppi", descending=[False, True], maintain_order=True)


def _gain(seen: Array, fitted: Array) -> tuple[float, float]:
    """What choosing by the fitted net benefit adds, and its standard error."""
    now, informed = seen.mean(axis=1).argmax(), fitted.argmax(axis=0)
    gain = fitted.max(axis=0) - fitted[now]
    # To first order, the estimate varies as the gain that its choices would realise. That can
    # be 0 by chance where few draws switch.
    realised = seen[informed, np.arange(len(gain))] - seen[now]
    return gain.mean(), max(realised.std(), gain.std()) / np.sqrt(len(gain))


def _orthonormal(design: Array) -> Array:
    spread, directions = np.linalg.eigh(design.T @ design)
    kept = spread > 1e-11 * spread[-1]  # discrete parameters leave columns redundant
    basis: Array = design @ (directions[:, kept] / np.sqrt(spread[kept]))
    return basis


def _designs(parameters: list[Array]) -> Iterator[Array]:
    """Ever more supple models: additive, with pairs of parameters, and with all together."""
    count = len(parameters[0])
    varying = [values for values in parameters if np.ptp(values) > 0]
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
