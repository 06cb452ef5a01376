"""Strict and extended dominance, and the ICERs of what is left."""

from collections.abc import Sequence
from math import isclose

import polars as pl

FRONTIER, DOMINATED, EXTENDED = "frontier", "dominated", "extendedly dominated"

Point = tuple[float, float]  # cost and effect


def frontier_table(names: Sequence[str], points: Sequence[Point]) -> pl.DataFrame:
    """A row for each strategy, in the order given. An ICER is against the next cheaper one."""
    undominated: list[Point] = []
    for point in sorted(set(points), key=lambda point: (point[0], -point[1])):
        if not undominated or point[1] > undominated[-1][1]:
            undominated.append(point)
    hull: list[Point] = []
    for point in undominated:
        while len(hull) > 1 and _above(_icer(hull[-2], hull[-1]), _icer(hull[-1], point)):
            hull.pop()
        hull.append(point)
    status = dict.fromkeys(undominated, EXTENDED) | dict.fromkeys(hull, FRONTIER)
    cheaper = dict(zip(hull[1:], hull, strict=False))
    name_of = {point: name for name, point in sorted(zip(names, points, strict=True))[::-1]}
    return pl.DataFrame(
        {
            "strategy": names,
            "cost": [float(cost) for cost, _ in points],
            "effect": [float(effect) for _, effect in points],
            "status": [status.get(point, DOMINATED) for point in points],
            "icer": [
                _icer(cheaper[point], point) if point in cheaper else None for point in points
            ],
            "comparator": [
                name_of[cheaper[point]] if point in cheaper else None for point in points
            ],
        },
        schema_overrides={"icer": pl.Float64, "comparator": pl.String},
    )


def _icer(cheaper: Point, dearer: Point) -> float:
    return (dearer[0] - cheaper[0]) / (dearer[1] - cheaper[1])


def _above(one: float, other: float) -> bool:
    """Rounding must not push a point off the straight line that it is on."""
    return one > other and not isclose(one, other)
