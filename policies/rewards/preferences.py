"""Reward tables from plain answers, for everyone or for each patient."""

from dataclasses import replace

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError, suggestion
from .files import RewardsSource, read_rewards
from .table import PER_VISIT, RewardTable

ANSWERS = ("excisions_per_melanoma", "recalls_per_excision")
DISMISS, MONITOR, EXCISE, PER_MONTH, PER_RECALL = range(5)  # the columns of `RewardTable.cells`
BENIGN, MELANOMA = range(2)  # and its rows


def rewards_from_answers(
    excisions_per_melanoma: float | None = None,
    recalls_per_excision: float | None = None,
    base: RewardsSource = "default",
) -> RewardTable:
    """Make a reward table from the answers to two questions.

    Args:
        excisions_per_melanoma: How many needless excisions would you accept to find one melanoma
            early?
        recalls_per_excision: How many extra checks of a mole would you accept to avoid one
            needless excision?
        base: The table whose proportions are kept for whatever the answers leave open.

    Returns:
        The table, which any `rewards` argument accepts.

    Raises:
        InputError: If an answer is not a number above 0, or if `base` is not a table of benign
            lesions and melanomas in which needless excisions and misses both cost.
    """
    table = read_rewards(base).over_time()
    answers = dict(zip(ANSWERS, (excisions_per_melanoma, recalls_per_excision), strict=True))
    given = {name: np.array([value], float) for name, value in answers.items() if value is not None}
    cells = tables_from_answers(table, 1, given)[0]
    return replace(table, name="from answers", values=cells[:, :3], time=cells[:, 3:], source=None)


def tables_from_answers(base: RewardTable, patients: int, answers: dict[str, Array]) -> Array:
    """Return each patient's `RewardTable.cells`. An answer that is NaN keeps the base table's."""
    base.check_for_monitoring("Preferences need")
    for name, values in answers.items():
        if (bad := (values <= 0) | np.isinf(values)).any():
            raise InputError(f"{name} must be a number above 0, not {values[bad][0]:g}.")
    benign, melanoma = base.over_time().cells
    excision, miss = benign[DISMISS] - benign[EXCISE], melanoma[EXCISE] - melanoma[DISMISS]
    if answers and min(excision, miss) <= 0:
        raise InputError("Answers need a table in which needless excisions and misses both cost.")
    tables = np.tile(base.cells, (patients, 1, 1))
    if (wanted := answers.get("excisions_per_melanoma")) is not None:
        scale = np.nan_to_num(wanted * excision / miss, nan=1.0)[:, None]
        tables[:, MELANOMA, :EXCISE] = melanoma[EXCISE] + scale * (
            melanoma[:EXCISE] - melanoma[EXCISE]
        )
        tables[:, MELANOMA, PER_MONTH] *= scale[:, 0]
    if (wanted := answers.get("recalls_per_excision")) is not None:
        asked = ~np.isnan(wanted)
        cost = excision / wanted[asked]
        tables[asked, BENIGN, MONITOR] = benign[DISMISS] - cost
        if base.time is not None:
            tables[asked, :, PER_RECALL] = -cost[:, None]
    return tables


def cells_set_by(preference: str) -> list[str]:
    """Return the cells, as CLASS.COLUMN, that a patient's answer or own reward takes over."""
    if preference == "excisions_per_melanoma":
        return ["melanoma.dismiss"]
    if preference == "recalls_per_excision":
        return ["benign.monitor", "benign.per_recall", "melanoma.per_recall"]
    return [preference.removeprefix("reward_").replace("_", ".", 1)]


def tables_from_columns(base: RewardTable, rows: pl.DataFrame) -> Array | None:
    """Return each patient's cells from a cohort's preference columns, if it has any."""
    given = [name for name in rows.columns if name in ANSWERS or name.startswith("reward_")]
    if not given:
        return None
    extremes = rows.group_by("patient_id", maintain_order=True).agg(
        pl.col(given).min(), pl.col(given).max().name.suffix(" max")
    )
    for name in given:
        if len(unsure := extremes.filter(pl.col(name) != pl.col(f"{name} max"))):
            raise InputError(f"Patient '{unsure['patient_id'][0]}' has two values of {name}.")
    values = {name: extremes[name].to_numpy() for name in given}
    tables = tables_from_answers(base, len(extremes), {n: values[n] for n in given if n in ANSWERS})
    frame = base.over_time().to_frame().drop(PER_VISIT, strict=False)
    places = {
        f"reward_{kind}_{column}": (row, position)
        for row, kind in enumerate(frame["class"])
        for position, column in enumerate(frame.columns[1:])
    }
    for name in set(given) - set(ANSWERS):
        if name not in places:
            raise InputError(f"'{name}' names no reward. {suggestion(name, list(places))}")
        cell = tables[:, *places[name]]
        np.copyto(cell, values[name], where=~np.isnan(values[name]))
    return tables
