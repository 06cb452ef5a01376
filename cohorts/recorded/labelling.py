"""One diagnosis and a score for each row, from what all the files say."""

from dataclasses import replace

import polars as pl

from ..diagnoses import (
    EMPTY,
    INDETERMINATE,
    LABELS,
    MENTIONS_MELANOMA,
    MENTIONS_OTHER,
    OTHER_CANCERS,
    TRUTH_COLUMNS,
    UNBIOPSIED_ADVICE,
    VERDICTS,
    Diagnosis,
    is_unclear,
)
from ..errors import InputError
from ..files import options_in_force
from .joining import join_all
from .roles import FileRows, place

_STATED, _NAME, _TARGET = map(pl.col, VERDICTS)
_MELANOMA = _NAME == Diagnosis.MEL
_OTHER_CANCER = _NAME.is_in([int(kind) for kind in OTHER_CANCERS])
_UNKNOWN = ~pl.col("unclear").cast(pl.String).str.ends_with(EMPTY).fill_null(True)


def join_and_label(parts: list[FileRows]) -> FileRows:
    """The parts joined, with one `diagnosis` in place of their truth columns.

    The list is emptied, since at ten million rows each spare copy counts.
    """
    whole = join_all(parts)
    parts.clear()
    rows, notes = whole.rows, list(whole.notes)
    if not set(VERDICTS) & set(rows.columns):
        raise InputError(
            "No file says which lesions are melanoma. Add a 'diagnosis' or a 0/1 'target' column, "
            "give the file of labels too, or name the column with --column truth=NAME."
        )
    rows = _ranked(rows, notes)
    if rows["diagnosis"].has_nulls():
        rows = _without_gaps(rows, notes)
    rows = rows.drop(set(TRUTH_COLUMNS) - {"diagnosis"}, strict=False)
    # Only now, as a visit with no score may be the one that has the lesion's diagnosis.
    if whole.scored and rows["score"].has_nulls():
        rows = _scored_only(whole.name, rows, notes)
    return replace(whole, rows=rows, notes=notes)


def _ranked(rows: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Choose each row's diagnosis: by one-hot columns, then name, then target, then convention."""
    types = dict.fromkeys(VERDICTS, pl.Int8) | {"assumed": pl.String, "unclear": pl.String}
    rows = rows.with_columns(pl.lit(None, t).alias(n) for n, t in types.items() if n not in rows)
    specific = _NAME.is_not_null() & pl.col("assumed").is_null()
    positive = (_TARGET == 1) & _STATED.is_null()
    negative = (_TARGET == 0) & _STATED.is_null()
    at_odds = (negative & is_unclear(MENTIONS_MELANOMA)) | (positive & is_unclear(MENTIONS_OTHER))
    if cause := rows.filter(at_odds)["unclear"].first():
        raise InputError(f"{cause!s} The target says otherwise, so it cannot settle this.")

    def count(these: pl.Expr, sentence: str) -> int:
        if number := int(rows.select(these.sum()).item()):
            notes.append(sentence.format(f"{number:,}"))
        return number

    count(
        specific & ((_STATED == Diagnosis.MEL) != _MELANOMA),
        "On {} rows the diagnosis disagrees with the class columns about melanoma. The class "
        "columns were used.",
    )
    count(
        specific & _STATED.is_null() & ~_OTHER_CANCER & ((_TARGET == 1) != _MELANOMA),
        "On {} rows the diagnosis disagrees with the target about melanoma. The diagnosis was "
        "used.",
    )
    any_cancer = count(
        positive & specific & _OTHER_CANCER,
        "The target marks any cancer: on {} of its rows the diagnosis is not a melanoma, but "
        "another cancer. The diagnosis was used.",
    )
    if any_cancer and len(unnamed := rows.filter(positive, _NAME.is_null())):
        row = unnamed.row(0, named=True)
        raise InputError(
            unnamed.filter(_UNKNOWN)["unclear"].first()
            or f"{place(row)}: the target marks any cancer, but no diagnosis says which this is. "
            "Write its diagnosis."
        )
    other_cancer = _OTHER_CANCER.fill_null(False) & bool(any_cancer)
    overruled = (positive & ~specific & ~other_cancer).fill_null(False)
    count(
        overruled & (_UNKNOWN | pl.col("assumed").is_not_null()),
        "A diagnosis that is not known counts as melanoma where the target is 1 (rows: {}).",
    )
    count(
        (_TARGET == 0) & is_unclear(INDETERMINATE),
        "An indeterminate diagnosis counts as benign where the target is 0 (rows: {}).",
    )
    # "Not melanoma" leaves room for the name to tell a nevus from a carcinoma.
    finer = (_STATED == Diagnosis.BENIGN) & ~_MELANOMA
    from_name = _NAME.is_not_null() & (_STATED.is_null() | finer) & ~overruled
    assumed = rows.filter(from_name, pl.col("assumed").is_not_null())
    for name, kind, number in sorted(assumed.group_by("assumed", "diagnosis").len().rows()):
        notes.append(
            f"'{name}' counts as {LABELS[kind].replace('_', ' ')} (rows: "
            f"{number:,}). To change that, give --diagnosis NAME=CLASS."
        )
    return rows.with_columns(
        diagnosis=pl.when(from_name).then(_NAME).otherwise(pl.coalesce(_STATED, _TARGET))
    )


def _without_gaps(rows: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Records give a diagnosis only once pathology has reported, and none without a biopsy."""
    if len(unknown := rows.filter(_NAME.is_null(), _UNKNOWN)):
        more = unknown["unclear"].n_unique() - 1
        raise InputError(unknown["unclear"][0] + f" Other unknown names: {more:,}." * bool(more))
    rows, empty = rows.with_row_index("_lesion"), rows["diagnosis"].null_count()
    if empty == len(rows):
        raise InputError(f"{rows['file'][0]}: no lesion has a diagnosis, as its column is empty.")
    if "lesion_id" in rows.columns:
        first = pl.when(pl.col("lesion_id").is_not_null()).then(pl.min("_lesion").over("lesion_id"))
        rows = rows.with_columns(_lesion=first.otherwise("_lesion"))
    order = [name for name in ("date", "diagnosis") if name in rows.columns]
    rows = rows.with_columns(_NAME.backward_fill().over("_lesion", order_by=order))
    if filled := empty - rows["diagnosis"].null_count():
        notes.append(f"Empty diagnoses taken from the lesion's next visit: {filled:,}.")
    if len(late := rows.filter(_NAME.is_null(), _NAME.is_not_null().any().over("_lesion"))):
        row = late.row(0, named=True)
        raise InputError(
            f"{place(row)}: lesion '{row['lesion_id']}' has a diagnosis at an earlier visit, but "
            "none at this one or a later one. Write its diagnosis, or remove the row."
        )
    if len(never := rows.filter(_NAME.is_null())):
        row, count = never.row(0, named=True), never["_lesion"].n_unique()
        if not options_in_force().get("unbiopsied_benign"):
            cause = row["unclear"] or f"{place(row)}: {EMPTY}"
            if row.get("lesion_id") and "date" in row:
                cause = f"{place(row)}: lesion '{row['lesion_id']}' has no diagnosis at any visit."
            raise InputError(f"{cause} Lesions like this: {count:,}. {UNBIOPSIED_ADVICE}")
        notes.append(
            f"Lesions with no diagnosis, counted as benign: {count:,}. A melanoma among them "
            "would not be counted as missed."
        )
    return rows.with_columns(_NAME.fill_null(int(Diagnosis.BENIGN)).cast(pl.Int8)).drop("_lesion")


def _scored_only(name: str, rows: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    unscored = rows.filter(pl.col("score").is_null())
    if len(unscored) == len(rows):
        raise InputError(f"No row of {name} has a score.")
    notes.append(
        f"Left out: {len(unscored):,} of the {len(rows):,} rows of {name}, with no score "
        f"(melanomas among them: {len(unscored.filter(_MELANOMA)):,})."
    )
    return rows.drop_nulls("score")
