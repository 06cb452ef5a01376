"""A table for people to read, and how it is shortened or split to fit."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

GAP = 2  # characters between columns


@dataclass(frozen=True)
class View:
    """A table whose headings and cells are already worded.

    Attributes:
        title: What it shows.
        frame: Its cells. The first column names each row.
        caption: How to read it.
        detail: Whether it is for the end of the report, and not for the terminal.
        lead: Whether the report puts it directly under the findings.
        importance: A number for each row. If rows must be cut, the lowest go first.
    """

    title: str
    frame: pl.DataFrame
    caption: str = ""
    detail: bool = False
    lead: bool = False
    importance: Sequence[float] | None = None

    def cells(self, most_rows: int | None = None) -> pl.DataFrame:
        """Return the cells as text: those of the most important rows, in their own order."""
        importance = np.zeros(len(self.frame)) if self.importance is None else self.importance
        kept = np.sort(np.argsort(np.negative(importance), kind="stable")[:most_rows])
        return pl.DataFrame(
            pl.Series(c.name, ["" if cell is None else str(cell) for cell in c], pl.String)
            for c in self.frame[kept]
        )


def unbroken_pieces(column: pl.Series) -> list[str]:
    """Return the words of a column and its heading. An interval in brackets counts as one."""
    text = " ".join([column.name, *column])
    return re.findall(r"\([^()]{1,30} to [^()]{1,30}\)|\S+", text) or [" "]


def column_groups(widths: Mapping[str, float], room: float) -> list[list[str]]:
    """Split a table's columns into parts that fit in `room`, each starting with the first."""
    first, *others = widths
    groups = [[first]]
    for name in others:
        if len(groups[-1]) > 1 and sum(widths[n] + GAP for n in groups[-1]) + widths[name] > room:
            groups.append([first])
        groups[-1].append(name)
    return groups
