"""The value of a study of one or two parameters, as a sum over the study's possible results.

The EVPPI's regression gives the net benefit to expect at each value of the parameters. Weighting
the draws by the likelihood of a result then gives the net benefit to expect after it (as in
Menzies 2016, Med Decis Making 36:308). No result is sampled, so no seed is needed.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor, inf
from typing import NamedTuple, Self

import numpy as np
from scipy.special import gammaln, softmax

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError, check_choice
from .evppi import Fit, Gain, gain_of

DESIGNS = "binomial", "poisson", "normal"
POINTS = 80  # quantiles of a parameter, and as many evenly spaced values, stand for its draws
MOST_RESULTS = 400  # of one arm; beyond that, evenly spaced ones stand for their neighbours
REACH = 7  # results are summed to so many standard errors beyond the draws
TINY = 1e-12  # keeps a logarithm finite


@dataclass(frozen=True)
class ParameterStudy:
    """A study with an arm for each of its parameters. `sd` is that of one normal measurement."""

    name: str
    parameters: tuple[str, ...]
    design: str
    sd: float = 1

    @classmethod
    def read(cls, text: str, draws: Mapping[str, Array]) -> Self:
        """Read a study such as `A:binomial`, `A,B:poisson` or `A:normal=2`, of these parameters."""
        names, _, rest = text.rpartition(":")
        design, equals, given = (part.strip() for part in rest.lower().partition("="))
        if not names:
            raise InputError(f"--evsi takes PARAMETER:DESIGN, as in {text}:binomial, not '{text}'.")
        check_choice("design of study", design, DESIGNS)
        if (design == "normal") != bool(equals):
            raise InputError(
                f"--evsi {text}: normal, and no other design, takes the standard deviation of one "
                "measurement, as in PARAMETER:normal=2.5."
            )
        try:
            sd = float(given) if equals else 1
        except ValueError:
            sd = 0
        if not 0 < sd < inf:
            raise InputError(f"--evsi {text}: the standard deviation must be a number above 0.")
        study = cls(text, _parameters(names.strip(), list(draws)), design, sd)
        for name in study.parameters:
            low, high = draws[name].min(), draws[name].max()
            if design != "normal" and (low < 0 or (design == "binomial" and high > 1)):
                kind = "proportion, from 0 to 1" if design == "binomial" else "rate, from 0 up"
                raise InputError(
                    f"A {design} study measures a {kind}, but {name} is drawn from {low:.4g} to "
                    f"{high:.4g}. For a mean, use {name}:normal=SD."
                )
        return study

    def chances(self, values: Array, size: int) -> Array:
        """Return the chance of each result (a column) at each of the parameter's rising values."""
        low, high, values = values[0], values[-1], values[:, None]
        if self.design == "normal":
            error = self.sd / size**0.5
            means = np.linspace(low - REACH * error, high + REACH * error, MOST_RESULTS)
            log_chance = -(((means - values) / error) ** 2) / 2
        else:
            first = max(floor(size * low - REACH * (size * low) ** 0.5), 0)
            last = ceil(size * high + REACH * (size * high + 1) ** 0.5)
            last = min(last, size) if self.design == "binomial" else last
            counts = np.arange(first, last + 1.0, 1 + (last - first) // MOST_RESULTS)
            log_chance = counts * np.log(size * values.clip(TINY)) - gammaln(counts + 1)
            if self.design == "binomial":
                others = size - counts
                log_chance += others * np.log(size * (1 - values).clip(TINY)) - gammaln(others + 1)
        # Chances too small to matter are raised, since arithmetic on subnormal numbers is slow.
        chances: Array = softmax(log_chance.clip(log_chance.max(1, keepdims=True) - 100), axis=1)
        return chances


def _parameters(names: str, known: Sequence[str]) -> tuple[str, ...]:
    """One name or two. A name may hold commas itself, as that of a strategy's setting can."""
    pairs = (
        (names[: c.start()].strip(), names[c.end() :].strip()) for c in re.finditer(",", names)
    )
    found = next((each for each in [(names,), *pairs] if set(each) <= set(known)), None)
    if found is None:
        for name in names.split(","):
            check_choice("uncertain parameter", name.strip(), known)
    if found is None or len(set(found)) < len(found):
        raise InputError(f"A study has one arm or two, each for another parameter, not '{names}'.")
    return found


class _Grid(NamedTuple):
    """A parameter's draws, each shared between the two nearest of a few values."""

    values: Array
    nearest: Array  # the positions of those two, with a column for each draw
    weights: Array

    @classmethod
    def of(cls, draws: Array) -> "_Grid":
        ordered, steps = np.sort(draws), np.linspace(0, 1, POINTS)
        quantiles = ordered[(steps * (len(draws) - 1)).astype(int)]
        values = np.union1d(quantiles, np.linspace(ordered[0], ordered[-1], POINTS))
        place = np.interp(draws, values, np.arange(len(values)))
        below, above = np.floor(place), np.ceil(place)
        weights = np.array([1 + below - place, place - below])
        return cls(values, np.array([below, above], int), weights)


_NO_ARM = _Grid(np.zeros(1), np.zeros((1, 1), int), np.ones((1, 1)))


def evsi(
    study: ParameterStudy, draws: Mapping[str, Array], fit: Fit, sizes: Sequence[int]
) -> list[Gain]:
    """Return the study's value for each size of an arm. `fit` is on the study's parameters."""
    grids = [_Grid.of(draws[name]) for name in study.parameters]
    one, other, *_ = *grids, _NO_ARM
    shape, count = (len(one.values), len(other.values)), fit.seen.shape[1]
    cells = (one.nearest[:, None] * shape[1] + other.nearest).reshape(-1, count)
    weights = (one.weights[:, None] * other.weights).reshape(-1, count)
    extra = fit.expected - fit.expected[fit.best]
    totals = np.array(
        [np.bincount(cells.ravel(), (weights * row).ravel(), np.prod(shape)) for row in extra]
    ).reshape(-1, *shape)
    gains = []
    for size in sizes:
        first, second, *_ = *(study.chances(grid.values, size) for grid in grids), np.ones((1, 1))
        informed = (first.T @ totals @ second).argmax(axis=0)  # the choice after each result
        chosen = first @ (informed == np.arange(len(extra))[:, None, None]) @ second.T
        gains.append(gain_of(fit, (chosen.reshape(len(extra), -1)[:, cells] * weights).sum(axis=1)))
    return gains
