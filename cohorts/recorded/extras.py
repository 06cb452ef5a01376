"""Further columns that a user names for their own policies to read. None may hold the truth."""

from collections.abc import Iterable, Mapping

import polars as pl

from ..diagnoses import DIAGNOSIS_NAMES, Diagnosis
from ..errors import InputError
from ..files import Table, column_name

EXTRA = "extra."  # starts the role of each, and its column in a cohort
FEWEST_ALIKE = 10  # rows for each value, below which a perfect split could be chance


def read_extras(table: Table, chosen: Mapping[str, str], hidden: Iterable[str]) -> list[pl.Series]:
    """Return those that this table has, as numbers if they hold any and else as text.

    `hidden` names the columns that no policy may see.
    """
    extras = []
    for role, typed in chosen.items():
        if role.startswith(EXTRA) and (name := column_name(typed)) in table.columns:
            if name in (*hidden, *DIAGNOSIS_NAMES):
                raise InputError(
                    f"--column {role}={typed}: that column tells what became of the lesion, "
                    "which no policy may see."
                )
            read = table.numbers if table.has_numbers(name) else table.text
            extras.append(read(name, optional=True).alias(role))
    return extras


def refuse_giveaways(rows: pl.DataFrame, chosen: Mapping[str, str]) -> None:
    """Refuse a column whose values, or whose empty cells, pick out exactly the melanomas."""
    melanoma = pl.col("diagnosis") == Diagnosis.MEL
    if rows.select(pl.min_horizontal(melanoma.sum(), (~melanoma).sum())).item() < FEWEST_ALIKE:
        return
    for role in (name for name in rows.columns if name.startswith(EXTRA)):
        values = pl.col(role)
        blank = values.fill_null(0) == 0 if rows[role].dtype.is_numeric() else values.is_null()
        for kinds in values, values.is_null(), blank:
            mixed = rows.group_by(kinds).agg(mixed=melanoma.n_unique() > 1)["mixed"]
            if not mixed.any() and len(mixed) * FEWEST_ALIKE <= len(rows):
                raise InputError(
                    f"--column {role}={chosen[role]}: that column picks out exactly the melanomas, "
                    "so it cannot have been known before the diagnosis. No policy may see it."
                )
