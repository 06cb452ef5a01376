"""Finding the middle of a noisy plateau, by fitting smooth surfaces to trials spread across it.

Where many rules earn nearly the same, the best trial is merely the luckiest, and it lies somewhere
else for each sample of patients. A surface is shaped by the plateau's edges, which move far less.
This is the response surface method of Box and Wilson.
"""

from collections.abc import Callable, Sequence
from itertools import combinations_with_replacement, product

import numpy as np

from ...cohorts.arrays import Array

REACH = 0.12  # of a box on either side of its centre, as a share of each range
BEST_SHARE = 0.1  # of a box: the middle of this part of it is the next centre
GRID_STEPS, MOST_ROUNDS = 13, 10


def middle_of_plateau(values_at: Callable[[Array], Sequence[float]], start: Array) -> Array:
    """Return a point of the unit cube, amid those near `start` whose values are highest.

    Each round tries a box of points. It is the last if moving gains less than the trials' noise.
    """
    options, centre = len(start), start
    design, grid = _grid(3, options), _grid(GRID_STEPS, options)
    points, values = np.zeros((0, options)), np.zeros(0)
    for earlier_rounds in range(MOST_ROUNDS):
        added = (centre + REACH * design).clip(0, 1)
        points, values = np.vstack([points, added]), np.append(values, values_at(added))
        inside = (abs(points - centre) <= REACH + 1e-9).all(axis=1)
        terms, found = _quadratic(points[inside] - centre), values[inside] - values[inside].mean()
        surface = np.linalg.lstsq(terms, found)[0]
        candidates = (centre + REACH * grid).clip(0, 1) - centre
        heights = _quadratic(candidates) @ surface
        step = candidates[heights >= np.quantile(heights, 1 - BEST_SHARE)].mean(axis=0)
        centre, gain = centre + step, _quadratic(step[None])[0] @ surface - surface[0]
        if earlier_rounds and gain <= (found - terms @ surface).std():
            break
    return centre


def _grid(steps: int, options: int) -> Array:
    return np.array(list(product(np.linspace(-1, 1, steps), repeat=options)))


def _quadratic(points: Array) -> Array:
    """Return a column of ones, the points' own columns, and the product of each pair of those."""
    pairs = combinations_with_replacement([np.ones(len(points)), *points.T], 2)
    return np.column_stack([first * second for first, second in pairs])
