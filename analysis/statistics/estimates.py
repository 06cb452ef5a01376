"""A value with its 95% interval, as words and as rows of a table."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

MOST_FOR_ALL_PAIRS = 6  # models or arms; past this, the report compares each with the first alone


class Interval(NamedTuple):
    """A value and its 95% interval.

    Attributes:
        value: The estimate, or NaN if there is none.
        low: The lower end, or NaN if the cases are too few for an interval to hold.
        high: The upper end, or NaN likewise.
    """

    value: float
    low: float = np.nan
    high: float = np.nan

    @property
    def withheld(self) -> bool:
        """Whether there is no interval."""
        return bool(np.isnan(self.low))

    def words(self, style: str = ".1%") -> str:
        """Return text such as "91.0% (85.2% to 94.7%)". `style` is a format for each number."""
        value, low, high = (number(part, style) for part in self)
        return value if self.withheld or np.isnan(self.value) else f"{value} ({low} to {high})"


def number(value: float | None, style: str = ",.0f") -> str:
    """Return a number as text, with "n/a" for a missing one and no minus sign before zero."""
    missing = value is None or np.isnan(value)
    return "n/a" if missing else format(value, style if style[0] == "+" else "z" + style)


def verdict(gap: Interval, rows: str) -> str:
    """Return the end of a sentence about a difference that was measured on `rows`, as "reads"."""
    if gap.withheld:
        return f", from too few {rows} for an interval."
    return "." if gap.low > 0 or gap.high < 0 else f", so these {rows} do not tell the two apart."


def estimates_frame(
    rows: Iterable[Sequence[object]], labels: Sequence[str], numbers: Sequence[str]
) -> pl.DataFrame:
    """Return a table of text columns and then number columns, in which NaN is left empty."""
    schema = {**dict.fromkeys(labels, pl.String), **dict.fromkeys(numbers, pl.Float64)}
    return pl.DataFrame(list(rows), schema, orient="row").fill_nan(None)


def metrics_frame(metrics: Mapping[str, Mapping[str, Interval]], subject: str) -> pl.DataFrame:
    """Return metrics.csv from the metrics of each `subject`, which is "model" or "arm"."""
    rows = ((name, m, *map(float, own[m])) for name, own in metrics.items() for m in own)
    frame = estimates_frame(rows, [subject, "metric"], Interval._fields)
    return frame.select(pl.exclude(subject), subject)


def differences_frame(
    rows: Iterable[tuple[str, str, str, Interval, float]], subject: str
) -> pl.DataFrame:
    """Return differences.csv from (model or arm, the one subtracted, metric, interval, p-value)."""
    cells = ((*row[:3], *map(float, row[3]), float(row[4])) for row in rows)
    numbers = ["difference", "low", "high", "p_value"]
    return estimates_frame(cells, [subject, "versus", "metric"], numbers)
