"""Ids as files really give them: images with a folder, and lesions numbered within each patient."""

from dataclasses import replace

import polars as pl

from .roles import FileRows

FOLDER = r"^.*[/\\]"
_LESION = ["patient_id", "lesion_id"]


def without_folders(parts: list[FileRows]) -> list[FileRows]:
    """Take the folders off image ids, unless it is the folders that tell the images apart."""
    ids = [part.rows["image_id"] for part in parts if "image_id" in part.rows.columns]
    filed = [column.str.contains(r"[/\\]").any() for column in ids]
    if not any(filed):
        return parts
    ids = [column.unique() for column in ids]
    if all(filed) and (together := pl.concat(ids)).is_duplicated().any():
        ids = [together.unique()]  # the files spell their paths alike
    if any(column.str.replace(FOLDER, "").is_duplicated().any() for column in ids):
        return parts
    bare = pl.col("^image_id$").str.replace(FOLDER, "")
    return [replace(part, rows=part.rows.with_columns(bare)) for part in parts]


def shares_lesion_ids(rows: pl.DataFrame) -> bool:
    """Whether any lesion id stands under more than one patient."""
    return set(_LESION) <= set(rows.columns) and bool(
        rows.select(_LESION).drop_nulls().unique()["lesion_id"].is_duplicated().any()
    )


def qualify_lesions(part: FileRows) -> None:
    """Put the patient's id before lesion ids that start again in each patient.

    Ids do so if they are plain numbers, or if most patients share some. Otherwise a shared id is
    more likely a slip, and stays for `fill_ids` to refuse.
    """
    if not shares_lesion_ids(part.rows):
        return
    owners = part.rows.select(_LESION).drop_nulls().unique()
    shared = owners.filter(pl.col("lesion_id").is_duplicated())
    patients, sharing = (rows["patient_id"].n_unique() for rows in (owners, shared))
    widespread = len(shared) > 2 and sharing > patients / 2
    if widespread or owners["lesion_id"].str.contains(r"^\d+(\.0)?$").all():
        qualified = pl.concat_str(_LESION, separator="/")
        part.rows = part.rows.with_columns(lesion_id=pl.coalesce(qualified, "lesion_id"))
        part.notes.append(
            f"Lesions are numbered within each patient, as {sharing:,} patients share a lesion id. "
            "Each is named PATIENT/LESION."
        )
        part.renumbered = True
