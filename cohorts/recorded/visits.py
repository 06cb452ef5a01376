"""From a row per image to a row per lesion and visit, in an order that the files do not affect."""

import numpy as np
import polars as pl

from ..diagnoses import PROBABILITIES, Diagnosis
from ..errors import InputError
from .extras import EXTRA
from .joining import refuse_repeats
from .roles import FileRows, place
from .timings import settle_timings

MAX_LESIONS_PER_PATIENT = 100_000  # whole-body photography finds up to about 10,000
VISIT = ["lesion_id", "date"]


def fill_ids(part: FileRows) -> None:
    """Give every row a lesion and a patient, and check that no lesion has two patients."""
    rows = part.rows
    if "lesion_id" not in rows.columns and "image_id" not in rows.columns:
        dated = {"patient_id", "date"} <= set(rows.columns)
        if dated and rows.select((pl.col("date").n_unique().over("patient_id") > 1).any()).item():
            raise InputError(
                f"{part.name}: patients have several visits, but no column says which rows show "
                "the same lesion. Name it with --column lesion=NAME."
            )
        # Numbered by content, so that the order of the file changes nothing.
        if part.features is not None:
            ranks = np.unique(part.features, axis=0, return_inverse=True)[1].ravel()
            rows = rows.sort(pl.Series(ranks[rows["feature_row"].to_numpy()]))
        rows = rows.sort(pl.exclude("file", "line", "feature_row"), maintain_order=True)
        numbers = pl.int_range(1, pl.len() + 1).cast(pl.String).str.zfill(len(str(len(rows))))
        rows = rows.with_columns(lesion_id="lesion " + numbers)
        part.notes.append("There is no lesion id, so each row is a lesion of its own.")
    for kind, finer in (("lesion", "image"), ("patient", "lesion")):
        name, stand_in = f"{kind}_id", f"{finer}_id"
        if name not in rows.columns:
            rows = rows.with_columns(pl.col(stand_in).alias(name))
            part.notes.append(f"There is no {kind} id, so each {finer} is a {kind} of its own.")
        elif rows[name].has_nulls():
            rows = _fill_gaps(part, rows, kind, finer)
    owners = rows.select("lesion_id", "patient_id").unique()
    if len(shared := owners.filter(pl.col("lesion_id").is_duplicated())):
        lesion = shared["lesion_id"].min()
        one, other = _two_that_differ(rows.filter(lesion_id=lesion), "patient_id")
        raise InputError(
            f"{place(other)}: lesion '{lesion!s}' is under patient '{other['patient_id']}', but in "
            f"{place(one)} under '{one['patient_id']}'. Give each lesion an id of its "
            "own, or number each patient's lesions 1, 2, 3."
        )
    patient, lesions = owners["patient_id"].value_counts().top_k(1, by="count").row(0)
    if lesions > MAX_LESIONS_PER_PATIENT:
        raise InputError(
            f"{part.name}: patient '{patient}' has {lesions:,} lesions. "
            f"The limit is {MAX_LESIONS_PER_PATIENT:,}."
        )
    part.rows = settle_timings(part.name, rows, part.notes)


def one_row_per_visit(part: FileRows) -> FileRows:
    """Several images of a lesion at one visit become one row, with the mean of their scores."""
    rows, part.rows = part.rows, part.rows.clear()
    defaults = {"date": pl.lit(None, pl.Date), "recall": pl.lit(False)}
    rows = rows.with_columns(**{name: v for name, v in defaults.items() if name not in rows})
    images = ["image_id"] if "image_id" in rows.columns else []
    rows = rows.sort("patient_id", "date", "lesion_id", *images)
    starts = rows.select(pl.any_horizontal(pl.col(VISIT).ne_missing(pl.col(VISIT).shift())))
    first = starts.to_series()
    features = None if part.features is None else part.features[rows["feature_row"].to_numpy()]
    if not first.all():
        if not images:
            refuse_repeats(
                rows.sort("file", "line"),
                VISIT,
                "Tell visits apart with a date column (--column date=NAME), or images with an "
                "image_id column.",
            )
        visit = first.cum_sum().alias("visit")
        if features is not None:
            sums = np.add.reduceat(features, first.arg_true().to_numpy())
            features = (sums / np.bincount(visit.to_numpy())[1:, None]).astype(np.float32)
        part.notes.append(
            f"{len(rows):,} images make {first.sum():,} showings: where a lesion has several "
            "images at one visit, their scores are averaged."
        )
        rows = rows.with_columns(visit)
        ages = pl.col("age").max().over("visit") > pl.col("age")
        if "age" in rows and (count := rows.filter(ages)["visit"].n_unique()):
            part.notes.append(
                f"Showings whose images differ in age: {count:,}. If those are from different "
                "visits, add a date column."
            )
        rows = _merge_images(rows)
    rows = rows.drop("file", "line", "image_id", "feature_row", strict=False)
    return FileRows(part.name, rows, features, part.notes)


def _fill_gaps(part: FileRows, rows: pl.DataFrame, kind: str, finer: str) -> pl.DataFrame:
    name, stand_in = f"{kind}_id", f"{finer}_id"
    gaps = rows.filter(pl.col(name).is_null())
    # Archives leave ids out image by image. In a plain cohort file, a gap is a slip.
    if "image_id" not in rows.columns:
        raise InputError(f"{place(gaps.row(0, named=True))}: the {kind} id is empty.")
    rows = rows.with_columns(pl.col(name).fill_null(pl.col(name).max().over(stand_in)))
    if count := rows[name].null_count():
        part.notes.append(
            f"Rows with no {kind} id: {count:,}. Each such {finer} is its own {kind}."
        )
    return rows.with_columns(pl.col(name).fill_null(f"{finer} " + pl.col(stand_in)))


def _merge_images(rows: pl.DataFrame) -> pl.DataFrame:
    # A diagnosis of "benign" agrees with any kind that is not melanoma.
    finest = pl.col("diagnosis").max().over("visit")
    vague = (pl.col("diagnosis") == Diagnosis.BENIGN) & (finest != Diagnosis.MEL)
    rows = rows.with_columns(diagnosis=pl.when(vague).then(finest).otherwise("diagnosis"))
    extras = [name for name in rows.columns if name.startswith(EXTRA)]
    measured = [name for name in extras if rows[name].dtype.is_numeric()]
    for name in ("diagnosis", "recall", "fold", "action", *sorted({*extras} - {*measured})):
        if name in rows and len(mixed := rows.filter(pl.col(name).n_unique().over("visit") > 1)):
            one, other = _two_that_differ(mixed, name)
            raise InputError(
                f"{place(one)} and {place(other)} show lesion '{one['lesion_id']}' at one visit, "
                f"but disagree on its {name.replace('recall', 'visit type')}."
            )
    averaged = [name for name in ("score", *PROBABILITIES.values(), *measured) if name in rows]
    merged = rows.group_by("visit", maintain_order=True).agg(
        pl.col(averaged).mean(), pl.exclude(*averaged, "file").max()
    )
    return merged.drop("visit")


def _two_that_differ(rows: pl.DataFrame, name: str) -> tuple[dict[str, object], dict[str, object]]:
    other = (rows[name] != rows[name][0]).arg_true()[0]
    return rows.row(0, named=True), rows.row(other, named=True)
