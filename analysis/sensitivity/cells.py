"""The cells of reward tables, by names such as `melanoma.dismiss`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError, suggestion
from ...cohorts.scenario import SETTINGS
from ...policies.actions import Action
from ...policies.rewards import (
    NAMED,
    ROW_NAMES,
    TIME_COLUMNS,
    RewardsSource,
    RewardTable,
    read_rewards,
)
from .points import Axis, read_axis

EXPERTS = "paper-experts"
TABLE_FILES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".parquet")
USUAL_RANGE = (0.5, 2)  # times the cell's value (assumption)

Tables: TypeAlias = str | Path | Sequence[RewardsSource] | Mapping[str, RewardsSource]


def named_cells(table: RewardTable) -> dict[str, float]:
    """Return the table's cells by name, row after row."""
    columns = [action.label for action in table.actions]
    columns += [] if table.time is None else TIME_COLUMNS
    keys = [f"{ROW_NAMES[kind]}.{column}" for kind in table.classes for column in columns]
    cells = table.values if table.time is None else table.cells
    return dict(zip(keys, cells.ravel().tolist(), strict=True))


def with_cells(table: RewardTable, cells: Array) -> RewardTable:
    """Return the table with other cells, given in the order of `named_cells`."""
    values, time = np.hsplit(cells.reshape(len(table.classes), -1), [len(table.actions)])
    return replace(
        table, name="swept", values=values, time=time if time.size else None, source=None
    )


def varied_cells(table: RewardTable, keys: Sequence[str], values: Array) -> Array:
    """Return whole tables (tables, cells) in which `keys` take the `values` (tables, keys)."""
    base = named_cells(table)
    cells = np.tile(list(base.values()), (len(values), 1))
    cells[:, [list(base).index(key) for key in keys]] = values
    return cells


def is_cell(key: str) -> bool:
    """Whether a key, even a mistyped one, is more like a cell than like a setting."""
    columns = [*(action.label for action in Action), *TIME_COLUMNS]
    cells = [f"{row}.{column}" for row in ROW_NAMES.values() for column in columns]
    if key.startswith("strategies."):
        return False
    return get_close_matches(key, [*cells, *SETTINGS], n=1, cutoff=0)[0] in cells


def cell_axes(
    table: RewardTable, ranges: Mapping[str, Any], points: int, *, timed: bool
) -> list[Axis]:
    """With no `ranges`, every cell that is not 0 and can matter, from half to twice its value."""
    cells, axes = named_cells(table), []
    usual = [k for k, value in cells.items() if value and (timed or not k.endswith(TIME_COLUMNS))]
    for key, given in (ranges or dict.fromkeys(usual)).items():
        if key not in cells:
            raise InputError(
                f"The reward table has no cell '{key}'. {suggestion(key, list(cells))}"
            )
        if given is None and not cells[key]:
            raise InputError(f"{key} is 0, so it needs a range, as in {key}=-1:0.")
        default = ":".join(str(cells[key] * times) for times in USUAL_RANGE)
        axes.append(read_axis(key, default if given is None else given, points))
        if key.endswith(TIME_COLUMNS) and axes[-1].high > 0:
            raise InputError(f"Time is a cost: {key} must stay at 0 or below.")
    if not axes:
        raise InputError("Every cell of this table is 0. Give ranges with --vary.")
    return axes


def read_tables(source: Tables) -> dict[str, RewardTable]:
    """Read tables by name from a folder, `paper-experts`, or a list or dictionary of tables."""
    if isinstance(source, str) and source == EXPERTS:
        source = [name for name in NAMED if name.startswith("paper-expert-")]
    elif isinstance(source, str | Path):
        if not Path(source).is_dir():
            raise InputError(f"--tables takes a folder of reward tables or {EXPERTS}: '{source}'.")
        source = sorted(p for p in Path(source).iterdir() if _is_table_file(p))
    if isinstance(source, Mapping):
        tables = {str(name): read_rewards(table) for name, table in source.items()}
    else:
        read = [read_rewards(table) for table in source]
        alike = len({table.name for table in read}) < len(read)
        tables = {f"{at}: " * alike + table.name: table for at, table in enumerate(read, 1)}
    if not tables:
        raise InputError(f"--tables holds no reward table. Files end in {', '.join(TABLE_FILES)}.")
    return tables


def same_cells(tables: Sequence[RewardTable]) -> bool:
    """Whether all the tables have the same rows and columns, in the same order."""
    return len({tuple(named_cells(table)) for table in tables}) == 1


def median_table(tables: Sequence[RewardTable]) -> RewardTable:
    """Return the median of each cell, over tables with the same cells."""
    median = np.median([list(named_cells(table).values()) for table in tables], axis=0)
    per_visit = float(np.median([table.per_visit for table in tables]))
    name = "the median of each cell"
    return replace(with_cells(tables[0], median), name=name, per_visit=per_visit)


def _is_table_file(path: Path) -> bool:
    hidden = path.name.startswith((".", "~$"))  # such as the lock file of an open spreadsheet
    return path.is_file() and not hidden and path.suffix.lower() in TABLE_FILES
