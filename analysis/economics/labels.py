"""Every table and figure says what it shows: the base case, the draws or the what-if."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from ..reporting import Figures, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BASE_CASE, DRAWS, WHAT_IF = "base case", "draws", "what-if"
VALIDATION = "validation"  # of the built-in model, whatever the run


def labelled_tables(basis: str, tables: Mapping[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """Return the tables that have rows, each with the columns `basis` and `simulated`."""
    labels = {"basis": pl.lit(basis), "simulated": pl.lit(True)}
    return {name: table.with_columns(**labels) for name, table in tables.items() if len(table)}


def labelled_views(basis: str, views: Iterable[View]) -> list[View]:
    return [replace(view, title=f"{basis.capitalize()}. {view.title}") for view in views]


def labelled_figures(basis: str, figures: Figures) -> Figures:
    def draw(name: str) -> "Figure":
        figure = figures[name]()
        title = next(text for text in figure.texts if text.get_text() == figure.get_suptitle())
        title.set_text(f"{basis.capitalize()}. {title.get_text()}")
        return figure

    return {name: partial(draw, name) for name in figures}
