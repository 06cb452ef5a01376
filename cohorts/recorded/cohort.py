"""A recorded cohort: one row for each lesion at each visit."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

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
    `recalls_per_excision` and `reward_CLASS_COLUMN`. Those may hold nulls.
    """

    rows: pl.DataFrame
    classes: tuple[Diagnosis, ...] = ()
    probabilities: Array | None = None  # float64, a row per row and a column per class
    features: Array | None = None  # float32, a row per row
    notes: tuple[str, ...] = ()  # the columns used, and the rows merged or left out
    sources: tuple[Path, ...] = ()
    columns: dict[str, str] = field(default_factory=dict)  # the roles that the user named
    simulated: bool = False
    id_columns: tuple[str, ...] = ("patient_id", "lesion_id")  # the ids that the files gave
    images: pl.DataFrame | None = None  # lesion_id and image_id, a row for each image
