"""Telling a table's draws from the rows of means and spreads that a spreadsheet keeps with them."""

import re

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.files import Table

_STATISTIC = (
    r"means?|averages?|avg|medians?|expected values?|s\.?d|s\.?e|st(an)?d?(ard)?\.? ?(dev|err)\w*"
    r"|std|var(iance)?|min(imum)?|max(imum)?|sums?|totals?|count|lower|upper|[lu]c[il]|ci"
    r"|percentile|quantile|quartile|deterministic|base[ -]?case|point estimate"
)
_SUMMARY = rf"(?i)(^|[\s(_])({_STATISTIC})($|[\s.:(_)])"
_PERCENTILE = r"(?i)^([pq] ?[\d.,]+|[\d.,]+ ?(%|th))$"
FEWEST_FOR_A_MEAN, MOST_SUMMARIES = 10, 10  # rows
NEAR_A_MEAN, AT_A_MEAN = 0.02, 1e-5  # standard deviations; a mean may be saved to few digits


def counts_draws(cells: pl.Series) -> bool:
    """Whether a column mostly counts 1, 2, 3, but has something else in some row."""
    numbers = cells.cast(pl.Float64, strict=False) if cells.dtype == pl.String else None
    if numbers is None or not numbers.has_nulls():
        return False
    return bool((numbers.diff() == 1).sum() > len(numbers) / 2)


def without_summaries(table: Table, label: str | None) -> tuple[Table, list[str]]:
    """The table's draws, and a name for each row left out.

    `label` is the column, if any, that numbers or names the draws.
    """
    found: dict[int, str] = {}
    for column, kind in table.frame.schema.items():
        if kind == pl.String and (marked := table.frame[column].str.contains(_SUMMARY)).any():
            words = table.frame[column].filter(marked)
            # Both ends of an interval may share a label, but "base case" throughout is no summary.
            if (words.unique_counts() <= (2 if len(words) < len(marked) else 1)).all():
                found = dict(zip(marked.arg_true(), words.str.strip_chars(), strict=True)) | found
    if label is not None:
        found = _unnumbered(table, label, found) | found
    kept = ~pl.int_range(len(table.frame), eager=True).is_in(list(found))
    if not kept.any():
        raise table.error(0, f"'{found[0]}' is a summary, and there are no draws.")
    names = [f"{found[row]} (row {table.lines[row]})" for row in sorted(found)]
    return table.where(kept), names


def _unnumbered(table: Table, label: str, known: dict[int, str]) -> dict[int, str]:
    """Rows such as 2.5%. Where draws are numbered, any other row without a number is refused."""
    text = table.text(label, optional=True)
    numbered = text.str.contains(r"^\d+([,. ]\d{3})*([.,]0+)?$|^\de\+\d+$").fill_null(False)
    if numbered.sum() <= len(text) / 2:
        return {}
    others = {row: text[row] or "" for row in (~numbered).arg_true() if row not in known}
    for row, typed in others.items():
        if not re.search(_PERCENTILE, typed):
            raise table.error(
                row,
                f"{repr(typed) if typed else 'an empty cell'} stands where other rows have the "
                "number of their draw. If this row is a draw, number it. If not, delete it.",
            )
    return others


def refuse_unnamed_mean(table: Table, outcomes: Array) -> None:
    """Stop at one of the last rows if it is the mean of those above, and hardly so by chance."""
    count = outcomes.shape[1]
    for row in range(max(FEWEST_FOR_A_MEAN, count - MOST_SUMMARIES), count):
        varying = outcomes[np.ptp(outcomes[:, :row], axis=1) > 0]
        draws, this, below = varying[:, :row], varying[:, row], varying[:, row + 1 :]
        spread = draws.std(axis=1, ddof=1)
        distance = np.abs(this - draws.mean(axis=1)) / spread
        if not len(varying) or distance.max() > NEAR_A_MEAN:
            continue
        set_apart = table.lines[row] > table.lines[row - 1] + 1
        above_spread = np.isclose(below.T, spread, rtol=0.06, atol=0).all(axis=1).any()
        # Among a few distinct values, one may well be the mean exactly.
        exact = ((distance < AT_A_MEAN) & (draws != this[:, None]).all(axis=1)).any()
        if set_apart or (above_spread and len(varying) > 1) or exact:
            raise table.error(
                row, "this is the mean of the rows above it. Delete it, and any other summary."
            )
