"""Several files as one: like files are stacked, and the others joined on their ids."""

from dataclasses import replace
from functools import reduce

import numpy as np
import polars as pl

from ..diagnoses import OTHER_CANCERS, TRUTH_COLUMNS, UNBIOPSIED_ADVICE, VERDICTS, Diagnosis
from ..errors import InputError
from ..files import options_in_force
from .extras import EXTRA
from .ids import qualify_lesions, shares_lesion_ids
from .roles import IDS, FileRows, place
from .timings import TIMING, TIMINGS

_BOOKKEEPING = ("file", "line")
_OTHER = "_other"


def stack_alike(parts: list[FileRows]) -> list[FileRows]:
    """Stack the files that have the same columns, such as a classifier's folds."""
    groups: dict[frozenset[str], list[FileRows]] = {}
    for part in parts:
        names = (n.replace("target", "stated") for n in part.rows.drop(TIMINGS).columns)
        groups.setdefault(frozenset(names), []).append(part)
    return [_stack(group) if len(group) > 1 else group[0] for group in groups.values()]


def join_all(parts: list[FileRows]) -> FileRows:
    """Join the files on their ids. Rows without a match are left out, and counted in the notes."""
    scored = [part for part in parts if part.scored]
    if len(scored) > 1:
        raise InputError(
            f"Both {scored[0].name} and {scored[1].name} hold scores. Give one of them, or name "
            "the column with --column score=NAME."
        )
    for part in parts:
        if "image_id" in part.rows.columns:
            refuse_repeats(part.rows, ["image_id"])
    # Rows come from the file with the scores, or else from the one with the finest ids.
    whole, *rest = sorted(
        parts, key=lambda p: [not p.scored, *(i not in p.rows for i in IDS[::-1])]
    )
    by_image = [part for part in rest if "image_id" in part.rows.columns]
    if "image_id" not in whole.rows.columns and len(by_image) > 1:
        # Joining to scores per lesion drops the image ids, so these files meet each other first.
        rest = [reduce(_join, by_image), *(p for p in rest if "image_id" not in p.rows.columns)]
    while rest:
        index = next((i for i, part in enumerate(rest) if _key(whole, part)), None)
        if index is None:
            raise InputError(
                f"{whole.name} and {rest[0].name} share no image or lesion id to join them on. "
                "Name it with --column image=NAME or --column lesion=NAME."
            )
        whole = _join(whole, rest.pop(index))
    whole = replace(whole, notes=list(whole.notes))
    qualify_lesions(whole)
    return whole


def refuse_repeats(rows: pl.DataFrame, key: list[str], advice: str = "") -> None:
    """Raise an error that names both rows, if two have the same `key`."""
    first = rows.select(pl.struct(key).is_first_distinct()).to_series()
    if not first.all():
        again = rows.row((~first).arg_true()[0], named=True)
        earlier = rows.filter(pl.col(name).eq_missing(again[name]) for name in key)
        raise InputError(
            f"{place(again)}: {_describe(again, key)} is already in "
            f"{place(earlier.row(0, named=True))}. {advice}".strip()
        )


def _describe(row: dict[str, object], key: list[str]) -> str:
    ids = [f"{name.removesuffix('_id')} '{row[name]}'" for name in key if name != "date"]
    return ", ".join(ids) + (f" on {row['date']}" if "date" in key and row["date"] else "")


def visit_key(frames: list[pl.DataFrame]) -> list[str]:
    """The columns, of those that all these frames have, that pick out a lesion at a visit."""
    within = any(map(shares_lesion_ids, frames))
    names = ["patient_id"] * within + ["lesion_id", "date"]
    return [name for name in names if all(name in rows.columns for rows in frames)]


def _stack(parts: list[FileRows]) -> FileRows:
    name = " + ".join(part.name for part in parts)
    rows = pl.concat([part.rows for part in parts], how="diagonal_relaxed")
    if {"score", "lesion_id"} <= set(rows.columns):
        visit = visit_key([rows])
        refuse_repeats(rows.drop_nulls(visit).unique([*visit, "file"], maintain_order=True), visit)
    stacked = FileRows(name, rows, notes=[note for part in parts for note in part.notes])
    if features := [part.features for part in parts if part.features is not None]:
        if len({matrix.shape[1] for matrix in features}) > 1:
            raise InputError(f"The files {name} have different numbers of features.")
        stacked.features = np.concatenate(features)
        stacked.rows = rows.drop("feature_row").with_row_index("feature_row")
    return stacked


def _key(whole: FileRows, part: FileRows) -> list[str]:
    """The columns on which two files can be joined, or none."""
    shared = set(whole.rows.columns) & set(part.rows.columns)
    if "image_id" in shared:
        return ["image_id"]
    if "lesion_id" in shared:
        key = visit_key([whole.rows, part.rows])
        if "patient_id" not in key and any(shares_lesion_ids(p.rows) for p in (whole, part)):
            raise InputError(
                f"Patients share lesion ids, so both {whole.name} and {part.name} need a patient "
                "id to be joined. Add it, or name it with --column patient=NAME."
            )
        return key
    about_patients = not {"image_id", "lesion_id", *VERDICTS} & set(part.rows.columns)
    return ["patient_id"] if about_patients and "patient_id" in shared else []


def _join(whole: FileRows, part: FileRows) -> FileRows:
    key = _key(whole, part)
    if whole.features is not None and part.features is not None:
        raise InputError(f"Features are given twice: in {whole.name} and in {part.name}.")
    other = part.rows
    if "lesion_id" in key and "image_id" in other.columns and part.features is None:
        # Scores per lesion, labels per image: the images of a lesion say the same thing.
        other = other.drop("image_id", TIMINGS)
        other = other.unique(set(other.columns) - set(_BOOKKEEPING), maintain_order=True)
    refuse_repeats(other.drop_nulls(key), key)
    rows = whole.rows.join(other, on=key, suffix=_OTHER, maintain_order="left")
    # A pathology file may list only the lesions that were biopsied.
    added = set(other.drop(TIMINGS).columns) - set(whole.rows.columns)
    only_labels = _verdicts(part) and not _verdicts(whole) and added <= {*TRUTH_COLUMNS, "age"}
    if rows.is_empty():
        ours, theirs = (_describe(p.rows.row(0, named=True), key) for p in (whole, part))
        raise InputError(
            f"No row of {whole.name} (such as {ours}) matches one of {part.name} ({theirs})."
        )
    notes = [*whole.notes, *part.notes]
    if only_labels and options_in_force().get("unbiopsied_benign"):
        _refuse_stray_reports(whole.rows, other, key)
        rows = whole.rows.join(other, on=key, how="left", suffix=_OTHER, maintain_order="left")
    if len(rows) < len(whole.rows):
        advice = f" {UNBIOPSIED_ADVICE}" if only_labels else ""
        notes.append(_left_out(whole, part, _unmatched(whole.rows, other, key)) + advice)
    if len(unmatched := _unmatched(part.rows, rows, key)):
        notes.append(_left_out(part, whole, unmatched))
    for name in set(whole.rows.columns) & set(other.columns) - {*key, *_BOOKKEEPING}:
        rows = _reconcile(rows, name, key)
    _check_same_truth(whole, part, rows, key)
    features = part.features if whole.features is None else whole.features
    return FileRows(whole.name, rows.drop(f"^.*{_OTHER}$"), features, notes)


def _unmatched(rows: pl.DataFrame, other: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    return rows.join(other, on=key, how="anti")


def _refuse_stray_reports(rows: pl.DataFrame, reports: pl.DataFrame, key: list[str]) -> None:
    """Refuse a report that misses its lesion by its date, or by its id's case or leading zeros.

    It would be left out, and its lesion then counted as never biopsied.
    """
    ids = (pl.col(name).str.to_lowercase() for name in key if name != "date")
    loose = [text.str.replace_all(r"(^|\D)0+(\d)", "${1}${2}") for text in ids]
    stray = _unmatched(reports, rows, key)
    if len(stray) and len(stray := stray.join(rows, on=loose, how="semi").sort("line")):
        row = stray.row(0, named=True)
        advice = ", and give it the date of the lesion's visit, or remove this file's dates"
        raise InputError(
            f"{place(row)}: there is a diagnosis, but no visit, for {_describe(row, key)}. Spell "
            f"its id exactly as beside the scores{advice if 'date' in key else ''}."
        )


def _verdicts(part: FileRows) -> list[str]:
    return [name for name in VERDICTS if name in part.rows.columns]


def _check_same_truth(whole: FileRows, part: FileRows, rows: pl.DataFrame, key: list[str]) -> None:
    """A column beside the scores may be a prediction, so it must agree with the other file."""
    ours, theirs = _verdicts(whole), _verdicts(part)
    if not (ours and theirs) or set(ours) & set(theirs):
        return
    one, other = pl.col(ours[0]), pl.col(theirs[0])
    clash = (one == Diagnosis.MEL) != (other == Diagnosis.MEL)
    if "target" in (ours[0], theirs[0]):  # which may mark any cancer
        clash &= ~pl.max_horizontal(one, other).is_in([int(kind) for kind in OTHER_CANCERS])
    if "assumed" in rows.columns:
        clash &= pl.col("assumed").is_null()
    if len(clashes := rows.filter(clash)):
        row = clashes.row(0, named=True)
        raise InputError(
            f"{place(row)} and {place(row, _OTHER)} disagree on whether {_describe(row, key)} "
            f"is a melanoma (rows like this: {len(clashes):,}). If one file holds predictions, "
            "name the column of the truth with --column truth=NAME."
        )


def _left_out(part: FileRows, other: FileRows, rows: pl.DataFrame) -> str:
    melanomas = ""
    if verdicts := _verdicts(part):
        count = rows.select((pl.coalesce(verdicts) == Diagnosis.MEL).sum()).item()
        melanomas = f" (melanomas among them: {count:,})"
    return (
        f"Left out: {len(rows):,} of the {len(part.rows):,} rows of {part.name}, with "
        f"{'no score' if other.scored else 'no match'} in {other.name}{melanomas}."
    )


def _reconcile(rows: pl.DataFrame, name: str, key: list[str]) -> pl.DataFrame:
    """One column from the two files that both have it. They must agree."""
    ours, theirs = pl.col(name), pl.col(name + _OTHER)
    if name.startswith(EXTRA) and rows[name].dtype != rows[name + _OTHER].dtype:
        ours, theirs = ours.cast(pl.String), theirs.cast(pl.String)
    clash, merged = ours != theirs, pl.coalesce(ours, theirs)
    if name in ("stated", "diagnosis"):  # "not melanoma" agrees with any finer word for it
        vague = pl.min_horizontal(ours, theirs) == Diagnosis.BENIGN
        merged = pl.max_horizontal(ours, theirs)
        clash &= ~vague | (merged == Diagnosis.MEL)
    binding = name not in ("unclear", "assumed") and not name.startswith(TIMING)
    if binding and len(clashes := rows.filter(clash)):
        row = clashes.row(0, named=True)
        raise InputError(
            f"{place(row)} and {place(row, _OTHER)} disagree on the "
            f"{'truth' if name in ('stated', 'target') else name} of {_describe(row, key)}."
        )
    return rows.with_columns(merged.alias(name))
