"""A cohort from the user's files or data frames."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ..arrays import Array
from ..diagnoses import PROBABILITIES, Diagnosis, holds_truth
from ..errors import InputError
from ..files import TableSource, as_list, as_read, open_input, options_in_force, read_table
from .cohort import Cohort
from .extras import refuse_giveaways
from .ids import without_folders
from .joining import stack_alike
from .labelling import join_and_label
from .roles import (
    FEW_ROWS,
    IDS,
    NO_COLUMN,
    USUAL_NAMES,
    FileRows,
    attach_features,
    check_columns,
    no_score,
    read_file_rows,
)
from .visits import fill_ids, one_row_per_visit


@dataclass(frozen=True)
class Labels:
    """A row per image, in order of id. No score is needed, and images are not merged.

    `rows` has patient_id, lesion_id and diagnosis (as in a `Cohort`); image_id, without a file
    extension, where the files have one; and whatever else they hold, such as date or score.
    """

    rows: pl.DataFrame
    notes: tuple[str, ...]
    sources: tuple[Path, ...]


def read_cohort(
    *sources: "TableSource | Sequence[TableSource]",
    columns: Mapping[str, str] | None = None,
    features: str | Path | Array | None = None,
) -> Cohort:
    """Read a recorded cohort: lesions, their diagnoses and a classifier's scores.

    Args:
        *sources: Files or data frames. Those with the same columns are stacked, and the others
            are joined on their image or lesion id.
        columns: The column that plays each role, as in `{"score": "risk"}`.
        features: Feature vectors, as an array or a `.npy` file, with a row for each row of the
            scores' file. A `.npy` file among the sources is taken for these too.

    Returns:
        The cohort, whose `notes` say which columns were used and which rows were left out.

    Raises:
        InputError: If a file is unreadable, ambiguous or at odds with another. The message names
            the file, the row and the cause.
    """
    given: list[Any] = [one for source in sources for one in as_list(source)]
    given += [] if features is None else [features]
    vectors = [source for source in given if _is_features(source)]
    parts = _read_parts([source for source in given if not _is_features(source)], columns or {})
    scored = next((part for part in parts if part.scored), None)
    if scored is None:
        raise no_score(parts)
    if vectors:
        attach_features(scored, *_read_features(vectors))
    del scored
    whole = join_and_label(parts)
    ids = [name for name in IDS if name in whole.rows.columns]
    id_columns = tuple(name for name in ids if not (name == "lesion_id" and whole.renumbered))
    fill_ids(whole)
    images = whole.rows.select("lesion_id", "image_id") if "image_id" in ids else None
    whole = one_row_per_visit(whole)
    rows = whole.rows
    if "score" not in (columns or {}):
        _check_right_way_up(whole)
    refuse_giveaways(rows, columns or {})
    classes = {kind: name for kind, name in PROBABILITIES.items() if name in rows.columns}
    probabilities = None
    if classes:
        probabilities = rows.select(classes.values()).to_numpy(order="c")
        probabilities = probabilities / probabilities.sum(axis=1, keepdims=True)
    first = ("patient_id", "lesion_id", "date", "recall", "score", "diagnosis")
    return Cohort(
        rows.select(*first, pl.exclude(*first, *classes.values(), "simulated")),
        classes=tuple(classes),
        probabilities=probabilities,
        features=whole.features,
        notes=tuple(whole.notes),
        sources=_paths(given),
        columns=dict(columns or {}),
        simulated="simulated" in rows.columns and rows["simulated"].any(),
        id_columns=id_columns,
        images=images,
        file_options=options_in_force(),
    )


def read_labels(*sources: TableSource, columns: Mapping[str, str] | None = None) -> Labels:
    """Read what each image shows, from files that need hold no score."""
    whole = join_and_label(_read_parts(sources, columns or {}))
    fill_ids(whole)
    rows = whole.rows.drop("file", "line", "feature_row", strict=False)
    rows = rows.sort([name for name in (*IDS, "date") if name in rows.columns])
    return Labels(rows, tuple(whole.notes), _paths(sources))


def _read_parts(sources: Sequence[TableSource], columns: Mapping[str, str]) -> list[FileRows]:
    if not sources:
        raise InputError("Give at least one file or data frame of lesions.")
    tables = [
        read_table(source, name=f"data frame {number}" if len(sources) > 1 else None)
        for number, source in enumerate(sources, 1)
    ]
    check_columns(tables, columns, list(USUAL_NAMES))
    parts = []
    for table in tables:
        is_truth = holds_truth(table, columns.get("score", ""), tables)
        parts.append(
            read_file_rows(table, {**columns, "score": NO_COLUMN} if is_truth else columns)
        )
    return without_folders(stack_alike(parts))


def _check_right_way_up(whole: FileRows) -> None:
    """Refuse scores that are clearly lower for melanomas than for other lesions."""
    is_melanoma = whole.rows["diagnosis"] == Diagnosis.MEL
    melanomas, others = (whole.rows["score"].filter(rows) for rows in (is_melanoma, ~is_melanoma))
    if min(len(melanomas), len(others)) < FEW_ROWS:
        return
    low, high = melanomas.to_numpy(), others.to_numpy()
    if high.mean() - low.mean() > 5 * (low.var() / len(low) + high.var() / len(high)) ** 0.5:
        raise InputError(
            f"{whole.name}: melanomas score {low.mean():.2g} on average and other lesions "
            f"{high.mean():.2g}, so this looks like the chance of being benign. Give the chance of "
            "melanoma, or confirm the column with --column score=NAME."
        )


def _paths(sources: Sequence[object]) -> tuple[Path, ...]:
    """The files that would give this cohort again: none, if part of it was in memory."""
    paths = tuple(as_read(Path(source)) for source in sources if isinstance(source, str | Path))
    return paths if len(paths) == len(sources) else ()


def _is_features(source: object) -> bool:
    is_file = isinstance(source, str | Path) and Path(source).suffix.lower() == ".npy"
    return is_file or isinstance(source, np.ndarray)


def _load_array(path: Path) -> Array:
    with open_input(path):  # mapped, so that a header cannot claim more than the file holds
        return np.array(np.lib.format.open_memmap(path, mode="r"), np.float32)


def _read_features(sources: list[Any]) -> tuple[Array, str]:
    name = " + ".join("the array" if isinstance(s, np.ndarray) else str(s) for s in sources)
    try:
        arrays = [s if isinstance(s, np.ndarray) else _load_array(Path(s)) for s in sources]
        features = np.concatenate(arrays, dtype=np.float32)
    except (OSError, ValueError, TypeError, EOFError) as error:
        raise InputError(f"Cannot read {name} as an array of numbers: {error}") from error
    if features.ndim != 2 or not features.shape[1]:
        raise InputError(f"{name} has shape {features.shape}. Features need (rows, features).")
    return features, name
