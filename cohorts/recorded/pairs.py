"""Pairs of a predicted and a measured value, from one file each or from two joined on their ids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ..diagnoses import read_scores
from ..errors import InputError
from ..files import Table, column_name
from .roles import USUAL_NAMES

PAIR_ROLES = ("predicted", "measured")
ID_NAMES = {role: USUAL_NAMES[role] for role in ("image", "lesion", "patient")} | {"id": ("id",)}


@dataclass(frozen=True)
class PairRows:
    rows: pl.DataFrame  # predicted, measured, and those of image, lesion and patient that are known
    note: str


def holds_pairs(tables: Sequence[Table], columns: Mapping[str, str]) -> bool:
    """Return whether these are predicted and measured values, and not a classifier's scores."""
    if columns.keys() & set(PAIR_ROLES):
        return True
    names = {name for table in tables for name in table.columns}
    words = {word for name in names for word in name.split("_")}
    return words >= set(PAIR_ROLES) and not ("score" in columns or names & {*USUAL_NAMES["score"]})


def read_pairs(tables: Sequence[Table], columns: Mapping[str, str]) -> dict[str, PairRows]:
    """A set of pairs for each file of predictions."""
    parts = [_read(table, columns) for table in tables]
    references = [at for at, part in enumerate(parts) if "predicted" not in part.rows.columns]
    stems, pairs = [Path(table.name).stem for table in tables], {}
    for at, (table, part) in enumerate(zip(tables, parts, strict=True)):
        if at in references:
            continue
        if "measured" not in part.rows.columns and len(references) == 1:
            part = _joined(table, part, tables[references[0]], parts[references[0]])
        elif "measured" not in part.rows.columns or references:
            break
        if len(part.rows) < 3:
            raise InputError(f"{table.name} has {len(part.rows)} pairs. At least 3 are needed.")
        pairs[stems[at] if stems.count(stems[at]) == 1 else table.name] = part
    else:
        if pairs:
            return pairs
    raise InputError(
        "Give files with both a predicted and a measured value, or files of predictions and one "
        "of measurements. Name the columns with --column predicted=NAME --column measured=NAME."
    )


def _read(table: Table, columns: Mapping[str, str]) -> PairRows:
    asked = {role: column_name(name) for role, name in columns.items()}
    values, used = {}, []
    for role in PAIR_ROLES:
        names = [
            name
            for name in table.columns
            if (name == asked[role] if role in asked else role in name.split("_"))
        ]
        if len(names) > 1:
            raise InputError(
                f"{table.name}: choose among {', '.join(names)}: --column {role}=NAME."
            )
        for name in names:
            predicted = role == "predicted"
            values[role] = (
                read_scores(table, name, any_scale=True) if predicted else table.numbers(name)
            )
            used.append(f"{role} = {table.spelling[name]}")
    if not values:
        raise InputError(f"{table.name} has neither a predicted nor a measured value.")
    for role, usual in ID_NAMES.items():
        if found := next((n for n in (asked.get(role), *usual) if n in table.columns), None):
            values[role] = table.text(found)
    rows, note = pl.DataFrame(values).drop_nulls(), f"{table.name}: {'; '.join(used)}."
    if lost := len(table.frame) - len(rows):
        note += f" Left out: {lost:,} rows with no prediction."
    return PairRows(rows, note)


def _joined(table: Table, part: PairRows, other: Table, reference: PairRows) -> PairRows:
    key = next((role for role in ID_NAMES if role in part.rows and role in reference.rows), None)
    if key is None:
        raise InputError(f"{table.name} and {other.name} share no id to join them on.")
    ids = reference.rows[key]
    if len(again := (~ids.is_first_distinct()).arg_true()):
        raise other.error(again[0], f"'{ids[again[0]]}' already has a measured value.")
    rows = part.rows.join(reference.rows, on=key, maintain_order="left")
    note = f"{part.note} {reference.note}"
    if lost := len(part.rows) - len(rows) + len(ids) - rows[key].n_unique():
        note += f" Left out: {lost:,} rows that are in only one of the two."
    return PairRows(rows, note)
