"""Reading a reward table, from its name or from a user's own file."""

from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from ...cohorts.diagnoses import BENIGN_KINDS, Diagnosis
from ...cohorts.errors import InputError, suggestion
from ...cohorts.files import Table, TableSource, as_read, read_table
from ..actions import ANSWER_FOR, MANAGEMENT, Action
from .named import ECONOMIC, NAMED
from .table import PER_VISIT, ROW_NAMES, TIME_COLUMNS, RewardTable

RewardsSource: TypeAlias = "RewardTable | TableSource | list[dict[str, Any]]"

CLASSES = {name: kind for kind, name in ROW_NAMES.items()} | {"mel": Diagnosis.MEL}


def read_rewards(source: RewardsSource = "default") -> RewardTable:
    """Read a reward table.

    Args:
        source: The name of a built-in table, a file, a data frame, or a list with a dictionary
            for each row. Rows have a `class` column, and a column for each action.

    Returns:
        The table, which any `rewards` argument accepts.

    Raises:
        InputError: If there is no such table, or a row or a column is missing or not understood.
    """
    if isinstance(source, RewardTable):
        return source
    if isinstance(source, str) and source in NAMED:
        return NAMED[source]
    if isinstance(source, str) and source == ECONOMIC:
        raise InputError(
            "The economic table comes from a scenario's prices, so it needs generated patients. "
            "To use it elsewhere, give the rewards.csv of `nevisim simulate --rewards economic "
            "--out FOLDER`."
        )
    if isinstance(source, list):
        source = pl.DataFrame(source, strict=False)
    if not isinstance(source, str | Path):
        return _parse(read_table(source), "custom")
    path = Path(source)
    if not path.exists():
        hint = suggestion(str(source), [*NAMED, ECONOMIC])
        raise InputError(f"'{source}' is neither a file nor a named reward table. {hint}")
    return replace(_parse(read_table(path), path.name), source=as_read(path))


def rewards_argument(table: RewardTable) -> str | list[dict[str, Any]]:
    """Return the table as `run.json` holds it."""
    if table is NAMED.get(table.name):
        return table.name
    return str(table.source) if table.source else table.to_frame().to_dicts()


def _parse(table: Table, name: str) -> RewardTable:
    known = ["class", *(action.label for action in Action), *TIME_COLUMNS, PER_VISIT]
    for column in table.columns:
        if column not in known and table.has_numbers(column):  # a column of remarks is fine
            hint = suggestion(column, known)
            raise InputError(f"{table.name}: a reward table has no column '{column}'. {hint}")
    actions = [action for action in Action if action.label in table.columns]
    diagnostic = not set(actions) <= set(MANAGEMENT)
    for column in ["class"] if diagnostic else ["class", "dismiss", "excise"]:
        if column not in table.columns:
            raise InputError(f"{table.name}: a reward table needs a '{column}' column.")
    time = [column for column in TIME_COLUMNS if column in table.columns]
    if len(time) == 1:
        raise InputError(f"{table.name}: give both {' and '.join(TIME_COLUMNS)}, or neither.")

    cells = [table.numbers(column) for column in [a.label for a in actions] + time]
    rows: dict[Diagnosis, list[float]] = {}
    for row, label in enumerate(table.text("class").str.to_lowercase()):
        if label not in CLASSES:
            raise table.error(row, f"unknown class '{label}'. {suggestion(label, list(CLASSES))}")
        if CLASSES[label] in rows:
            raise table.error(row, f"the class '{label}' has two rows.")
        rows[CLASSES[label]] = [column[row] for column in cells]
        if max(rows[CLASSES[label]][len(actions) :], default=0) > 0:
            raise table.error(row, "time is a cost: its two columns must be 0 or negative.")
    if Diagnosis.MEL not in rows or not rows.keys() & set(BENIGN_KINDS):
        raise InputError(f"{table.name}: a reward table needs a melanoma row and a benign row.")
    per_visit = _per_visit(table) if PER_VISIT in table.columns else 0.0
    answered = {*map(ANSWER_FOR.get, rows)} == {*actions} - {Action.UNKNOWN}
    if diagnostic and (time or per_visit or not answered):
        answers = ", ".join(answer.label for answer in ANSWER_FOR.values())
        raise InputError(
            f"{table.name}: a diagnosis table has one column for each of its classes ({answers}), "
            "and may add 'unknown'. It has no other columns."
        )
    parsed = RewardTable.from_rows(name, actions, dict(sorted(rows.items())))
    return replace(parsed, per_visit=per_visit)


def _per_visit(table: Table) -> float:
    """A visit belongs to no class of lesion, so its price is given once or repeated."""
    cells = table.numbers(PER_VISIT, optional=True)
    given = [(row, price) for row, price in enumerate(cells) if price is not None]
    for row, price in given:
        if price > 0:
            raise table.error(row, f"a visit is a cost: {PER_VISIT} must be 0 or negative.")
        if price != given[0][1]:
            raise table.error(
                row,
                f"{PER_VISIT} is {price:g} here but {given[0][1]:g} above. A visit has one price, "
                "whatever it shows: repeat it in every row, or leave the other rows empty.",
            )
    return float(given[0][1]) if given else 0.0
