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


def without_summaries(table: Table, label: str | None) -> tuple[Table, dict[int, str]]:
    """The table's draws, and the label of each row left out, by its line.

    `label` is the column, if any, that numbers or names the draws.
    """
    found: dict[int, str] = {}
    for column, kind in table.frame.schema.items():
        if kind == pl.String and (marked := table.frame[column].str.contains(_SUMMARY)).any():
            words = table.frame[column].filter(marked)
            # Both ends of an interval may share a label, but "base case" throughout is no summary.
            if (words.unique_counts() <= (2 if len(words) < len(marked) else 1)).all():
                if column in (label, table.columns[0]):
                    marked |= table.frame[column].str.contains(_PERCENTILE)
                words = table.frame[column].filter(marked).str.strip_chars()
                found = dict(zip(marked.arg_true(), words, strict=True)) | found
    if label is not None:
        found = _unlike_other_labels(table, label, found) | found
    kept = ~pl.int_range(len(table.frame), eager=True).is_in(list(found))
    if not kept.any():
        raise table.error(0, f"'{found[0]}' is a summary, and there are no draws.")
    return table.where(kept), {table.lines[row]: found[row] for row in sorted(found)}


def _unlike_other_labels(table: Table, label: str, known: dict[int, str]) -> dict[int, str]:
    """Return rows such as 2.5%. If most labels are numbers, or empty, any other is refused."""
    text = table.text(label, optional=True)
    usual, what = _is_numbered(text), "the number of their draw"
    if text.null_count() > len(text) / 2:
        usual, what = text.is_null(), "nothing"
    elif usual.sum() <= len(text) / 2:
        marked = text.str.contains(_PERCENTILE).arg_true()
        return {row: text[row] for row in marked} if len(marked) < len(text) / 2 else {}
    others = {row: text[row] or "" for row in (~usual).arg_true() if row not in known}
    for row, typed in others.items():
        if not re.search(_PERCENTILE, typed):
            raise table.error(
                row,
                f"{repr(typed) if typed else 'an empty cell'} stands where other rows have "
                f"{what}. If this row is a draw, label it like the others. If not, delete it.",
            )
    return others


def _is_numbered(labels: pl.Series) -> pl.Series:
    return labels.str.contains(r"^\d+([,. ]\d{3})*([.,]0+)?$|^\de\+\d+$").fill_null(False)


def refuse_rows_set_apart(table: Table, summary_lines: set[int]) -> None:
    """Stop at a few unlabelled rows that a blank row parts from the draws, above or below."""
    lines = np.union1d(table.lines, list(summary_lines))
    blocks = np.split(lines, np.flatnonzero(np.diff(lines) > 1) + 1)
    longest = max(map(len, blocks))
    for block in blocks if longest >= FEWEST_FOR_A_MEAN else ():
        rows = np.flatnonzero(np.isin(table.lines, block))
        if 0 < len(rows) <= min(MOST_SUMMARIES, longest / 2):
            raise table.error(
                int(rows[0]),
                "a blank row sets this apart from the draws. If it is a summary, delete it. If it "
                "is a draw, delete the blank row.",
            )


def _is_rounded_mean(this: Array, draws: Array) -> bool:
    """Whether each outcome is the draws' mean, rounded to fewer digits than the draws have."""
    rounded = [
        (draws.mean(axis=1).round(digits) == this)
        & ((draws.round(digits) == draws).mean(axis=1) < 0.5)
        for digits in range(-2, 7)
    ]
    return len(this) > 2 and bool(np.any(rounded, axis=0).all())


def refuse_unnamed_mean(table: Table, outcomes: Array) -> None:
    """Stop at one of the last rows if it is the mean of those above, and hardly so by chance."""
    count = outcomes.shape[1]
    for row in range(max(FEWEST_FOR_A_MEAN, count - MOST_SUMMARIES), count):
        varying = outcomes[np.ptp(outcomes[:, :row], axis=1) > 0]
        draws, this, below = varying[:, :row], varying[:, row], varying[:, row + 1 :]
        spread = draws.std(axis=1, ddof=1)
        distance = np.abs(this - draws.mean(axis=1)) / spread
        rounded = _is_rounded_mean(this, draws)
        if not rounded and (not len(varying) or distance.max() > NEAR_A_MEAN):
            continue
        set_apart = table.lines[row] > table.lines[row - 1] + 1
        above_spread = np.isclose(below.T, spread, rtol=0.06, atol=0).all(axis=1).any()
        # Among a few distinct values, one may well be the mean exactly.
        exact = ((distance < AT_A_MEAN) & (draws != this[:, None]).all(axis=1)).any()
        if set_apart or (above_spread and len(varying) > 1) or exact or rounded:
            raise table.error(
                row, "this is the mean of the rows above it. Delete it, and any other summary."
            )
