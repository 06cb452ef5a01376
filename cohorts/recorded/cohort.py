"""A recorded cohort: one row for each lesion at each visit."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
from scipy.special import ndtri

from ..arrays import Array
from ..diagnoses import Diagnosis


@dataclass(frozen=True)
class Cohort:
    """Checked rows in a fixed order: by patient id, then date, then lesion id.

    `rows` always has these columns, of which only `date` may be null:

    | Column | Type | Meaning |
    | --- | --- | --- |
    | patient_id, lesion_id | String | A lesion id belongs to one patient |
    | date | Date | All null where the file has one visit per patient |
    | recall | Boolean | Shown only to a policy that is monitoring the lesion |
    | score | Float64 | Melanoma score, 0 to 1 |
    | diagnosis | Int8 | A `Diagnosis`, as recorded on that row |

    It may also have `age` (Float64), `changed` (Boolean: the lesion differs from its image at
    the visit before), `onset_date` (Date: when it became, or would have become, a melanoma),
    `fold` (Int32) and the Float64 preference columns `excisions_per_melanoma`,
    `recalls_per_excision` and `reward_CLASS_COLUMN`. Those may hold nulls. If they were named, it
    has `action` (String: what the clinic did) and columns `extra.NAME` (Float64 or String).

    Attributes:
        classes: The classes for which there are probabilities, if any.
        probabilities: float64, with a row for each of `rows` and a column for each class.
        features: float32, with a feature vector for each of `rows`.
        notes: The columns that were used, and the rows that were merged or left out.
        sources: The files that were read; none if any part was given in memory.
        columns: The roles that the user named.
        file_options: The options, such as an encoding, under which the files were read.
        simulated: Whether the patients were generated.
        id_columns: The ids that the files gave. The others were made up.
        images: The lesion_id and image_id of each image.
    """

    rows: pl.DataFrame
    classes: tuple[Diagnosis, ...] = ()
    probabilities: Array | None = None
    features: Array | None = None
    notes: tuple[str, ...] = ()
    sources: tuple[Path, ...] = ()
    columns: dict[str, str] = field(default_factory=dict)
    simulated: bool = False
    id_columns: tuple[str, ...] = ("patient_id", "lesion_id")
    images: pl.DataFrame | None = None
    file_options: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def latent_in_class(self) -> Array:
        """Each row's score as a standard normal, ranked among the melanomas or among the rest.

        As in a replay, a lesion's truth is its last diagnosis, from its onset.
        """
        last = pl.col("diagnosis").last().over("lesion_id")
        rows = self.rows.select(
            "score", melanoma=(last == Diagnosis.MEL) & ~before_onset(self.rows)
        )
        share = ((pl.col("score").rank() - 0.5) / pl.len()).over("melanoma")
        latent: Array = ndtri(rows.select(share).to_series().to_numpy())
        return latent


def before_onset(rows: pl.DataFrame) -> pl.Expr:
    """Whether a row shows its lesion before the date on which it became a melanoma."""
    if not {"date", "onset_date"} <= {*rows.columns}:
        return pl.repeat(False, pl.len())
    onset = pl.col("onset_date")
    onset = onset.min().over("lesion_id") if "lesion_id" in rows.columns else onset
    return (pl.col("date") < onset).fill_null(False)
