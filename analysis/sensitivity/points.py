"""What a sweep varies, and the points at which it looks."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise, product
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ..reporting import listed

MOST_POINTS = 1_000_000
LARGEST = 1e12
TIE = 1e-12  # sums in another order differ by up to this share
RANGE_HELP = "Give LOW:HIGH, LOW:HIGH:POINTS, or values such as 1,2,5."
# A strategy's name may itself hold "=", as threshold:excise=0.2 does.
STRATEGY_KEY = re.compile(r"(strategies\..+\.[a-z]+\.[a-z_]\w*)\s*(=|$)(.*)", re.IGNORECASE)

Vary: TypeAlias = str | Sequence[str] | Mapping[str, Any] | None


@dataclass(frozen=True)
class Axis:
    """A cell or setting, and the values to try."""

    key: str
    values: Array  # ascending
    whole: bool = False  # whether only whole numbers will do

    @property
    def low(self) -> float:
        return float(self.values[0])

    @property
    def high(self) -> float:
        return float(self.values[-1])


class Point(NamedTuple):
    """One cell or setting at one value, with all the others as in the base case."""

    key: str
    value: float


def one_at_a_time(axes: Sequence[Axis]) -> list[Point]:
    """Return every value of each axis in turn."""
    check_size(sum(len(axis.values) for axis in axes))
    return [Point(axis.key, value) for axis in axes for value in axis.values.tolist()]


def ranges_by_key(vary: Vary) -> dict[str, Any]:
    """`KEY=RANGE` texts as a dictionary. A key given alone has the range None."""
    if isinstance(vary, Mapping):
        return dict(vary)
    ranges: dict[str, Any] = {}
    for item in [vary] if isinstance(vary, str) else vary or []:
        own = STRATEGY_KEY.fullmatch(item.strip())
        key, equals, text = map(str.strip, own.groups() if own else item.partition("="))
        if key in ranges:
            raise InputError(f"--vary gives '{key}' twice.")
        ranges[key] = text if equals else None
    return ranges


def read_axis(key: str, given: Any, points: int) -> Axis:
    """Read a list of values, or text. `points` fills a range that gives no count."""
    spaced = isinstance(given, str) and ":" in given
    try:
        items = given.split(":" if spaced else ",") if isinstance(given, str) else given
        values = np.array([float(item) for item in items])
    except (TypeError, ValueError):
        raise InputError(f"Cannot read the range '{given}' of {key}. {RANGE_HELP}") from None
    if not (np.abs(values) <= LARGEST).all():
        raise InputError(f"The range of {key} must hold numbers of ordinary size, not '{given}'.")
    if spaced:
        count = values[2] if len(values) == 3 else points
        if len(values) > 3 or count % 1:
            raise InputError(f"Cannot read the range '{given}' of {key}. {RANGE_HELP}")
        check_size(count)
        # Rounded, so that steps of 0.1 give 0.3 and not 0.30000000000000004.
        steps = np.linspace(values[0], values[1], max(int(count), 0))
        values = np.array([float(f"{step:.12g}") for step in steps])
    if len(values := np.unique(values)) < 2:
        raise InputError(f"The range of {key} needs at least two different values. {RANGE_HELP}")
    return Axis(key, values)


def span(low: float, high: float) -> str:
    """Return a range in words."""
    return f"{low:z,.6g} to {high:z,.6g}"


def check_size(points: float, most: int = MOST_POINTS) -> None:
    if points > most:
        raise InputError(f"Such a sweep has at most {most:,} points, not {points:,.0f}.")


def grid(axes: Sequence[Axis]) -> Array:
    """Return every pair of the two axes' values, as (points, 2)."""
    if len(axes) != 2:
        raise InputError(f"A two-way sweep needs --vary twice, not {len(axes)} times.")
    check_size(len(axes[0].values) * len(axes[1].values))
    return np.array(list(product(*(one.values for one in axes))))


def labelled(rows: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """Insert, after the column `point`, what was varied there. `labels` has a row per point."""
    return pl.DataFrame([rows["point"], *labels[rows["point"]], *rows.drop("point")])


def times_best(rows: pl.DataFrame, by: str, word: str) -> str:
    """Say at how many points each policy or strategy is best, as in "rl at 9; naive at 2"."""
    level = rows.filter(pl.col("behind_best").abs() <= TIE * pl.col("^(reward|cost)$").abs())
    winners = level.group_by("point", maintain_order=True).agg(by)[by]
    wins = Counter(map(tuple, winners.to_list()))
    return "; ".join(
        f"{'a tie between ' * (len(names) > 1)}{listed(names)} {word} {count:,}"
        for names, count in wins.most_common()
    )


@dataclass(frozen=True)
class Switch:
    """Between two values of one key, some verdict changes."""

    key: str
    question: str
    low: float
    high: float
    before: str
    after: str

    @property
    def value(self) -> float:
        return (self.low + self.high) / 2

    @property
    def worded(self) -> str:
        """The value in words, with no more precision than the search had."""
        digits = 4 if abs(self.value) < 1000 else len(f"{abs(self.value):.0f}")
        ends = (f"{end:z,.{digits}g}" for end in (self.low, self.high))
        exact = self.high - self.low < 1e-4 * abs(self.value)
        return f"{self.value:z,.{digits}g}" if exact else " to ".join(dict.fromkeys(ends))


Verdicts = Callable[[list[Point]], list[dict[str, str]]]  # by question, for each point


def find_switches(axes: Sequence[Axis], verdicts: Verdicts, halvings: int) -> list[Switch]:
    """Bisect wherever neighbouring values get different verdicts."""
    points, whole = one_at_a_time(axes), [axis.key for axis in axes if axis.whole]
    known = dict(zip(points, verdicts(points), strict=True))

    def between(key: str, question: str, *values: float) -> list[Switch]:
        said = [(value, known[Point(key, value)][question]) for value in values]
        return [
            Switch(key, question, low, high, before, after)
            for (low, before), (high, after) in pairwise(said)
            if before != after
        ]

    def middle(switch: Switch) -> float:
        return float(round(switch.value)) if switch.key in whole else switch.value

    switches = [
        switch
        for one in axes
        for question in known[Point(one.key, one.low)]
        for switch in between(one.key, question, *one.values.tolist())
    ]
    for _ in range(halvings):
        if not (points := sorted({Point(s.key, middle(s)) for s in switches} - known.keys())):
            break
        known |= zip(points, verdicts(points), strict=True)
        switches = [
            n for s in switches for n in between(s.key, s.question, s.low, middle(s), s.high)
        ]
    return switches


def switches_frame(switches: Sequence[Switch], key: str) -> pl.DataFrame:
    """The switch lies between `low` and `high`; `value` is halfway."""
    schema: dict[str, Any] = dict.fromkeys([key, "question", "before", "after"], pl.String)
    schema |= dict.fromkeys(["value", "low", "high"], pl.Float64)
    rows = [asdict(switch) | {key: switch.key, "value": switch.value} for switch in switches]
    return pl.DataFrame(rows, schema)


def worded_switches(switches: Sequence[Switch], heading: str) -> pl.DataFrame:
    """Return the switches as a table for reading, with their keys under `heading`."""
    return pl.DataFrame(
        {heading: s.key, "At": s.worded, "What changes": s.question}
        | {"Below": s.before, "Above": s.after}
        for s in switches
    )
