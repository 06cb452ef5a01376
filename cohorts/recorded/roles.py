"""Which column of a file plays which role, and its checked values."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import polars as pl

from ..arrays import Array
from ..diagnoses import (
    Diagnosis,
    is_yes_or_no,
    read_probabilities,
    read_scores,
    read_truth,
    split_classes,
)
from ..errors import InputError, check_choice, suggestion
from ..files import Table, column_name
from .extras import EXTRA, read_extras
from .timings import as_date, read_timings

# The names under which each role is found unasked. The earlier name wins.
USUAL_NAMES = {
    "patient": ("patient_id", "patient", "subject_id", "subject", "participant_id"),
    "lesion": ("lesion_id", "lesion", "mole_id", "nevus_id", "naevus_id"),
    "image": ("image_id", "image_name", "image", "file_name", "isic_id"),
    "date": (
        *("date", "visit_date", "exam_date", "acquisition_date", "image_date", "date_of_visit"),
        "study_date",
    ),
    "day": (),
    "visit_type": ("visit_type",),
    "score": ("score", "melanoma_score", "pred", "prediction", "probability", "prob", "risk"),
    "truth": (),
    "age": ("age", "age_approx", "age_years"),
    "changed": ("changed",),
    "onset_date": ("onset_date",),
    "fold": (),  # a classifier's folds may split patients, so they are never taken unasked
    "features": (),
    "action": (),  # what the real clinic did
}
# Names that are taken only where no usual one is there, nor class probabilities for a score.
OTHER_NAMES = {
    "score": ("preds", "predictions", "probs", "y_pred", "y_prob", "y_score", "ai_score"),
    "image": ("img_id", "image_path"),
}
LESION_NUMBERS = ("lesion_no", "lesion_number")  # which mean nothing without a patient
# Derm7pt's names. Elsewhere they may mean a dermatologist or a patient, so they must not repeat.
UNIQUE_NAMES = {"image": "derm", "lesion": "case_num"}
IMAGE_ENDING = r"(?i)\.(jpe?g|png|tiff?|bmp|webp|dcm)$"
NOT_KNOWN = ("unk", "unknown")  # PAD-UFES-20's, where a patient could not say
PREFERENCES = ("excisions_per_melanoma", "recalls_per_excision")
IDS = ("patient_id", "lesion_id", "image_id")
VISIT_TYPES = {"routine": False, "baseline": False, "recall": True}
_MANAGEMENT = {
    "dismiss": ("dismiss", "discharge", "reassure", "no action"),
    "monitor": ("monitor", "follow up", "follow-up"),
    "treat": ("treat", "treat locally", "local therapy"),
    "excise": ("excise", "excision", "biopsy"),
}
MANAGEMENT_WORDS = {word: action for action, words in _MANAGEMENT.items() for word in words}
ACTION_WORDS = MANAGEMENT_WORDS | {
    "dismissed": "dismiss",
    "discharged": "dismiss",
    "monitored": "monitor",
    "treated": "treat",
    "excised": "excise",
    "biopsied": "excise",
}
MAX_DAY = 200 * 366
MAX_AGE = 120
FEW_ROWS = 20
NO_COLUMN = ""  # chosen for a role, it says that another file has that role


@dataclass
class FileRows:
    """Typed rows under standard names. Each keeps the `file` and `line` that it came from."""

    name: str
    rows: pl.DataFrame
    features: Array | None = None  # indexed by the column `feature_row`
    notes: list[str] = field(default_factory=list)
    renumbered: bool = False  # its lesion ids were made from the patient's and a number

    @property
    def scored(self) -> bool:
        return "score" in self.rows.columns


def place(row: Mapping[str, object], suffix: str = "") -> str:
    """Return where a row came from, as "labels.csv, row 7"."""
    return f"{row['file' + suffix]}, row {row['line' + suffix]}"


def no_score(parts: list[FileRows]) -> InputError:
    return InputError(
        f"There is no score in {' or '.join(part.name for part in parts)}. Give the file of scores "
        "too, or name the column with --column score=NAME. For numbered classes, say which is "
        "melanoma with --diagnosis NUMBER=melanoma. (Class columns that hold only 0 and 1 are "
        "read as the truth.)"
    )


def check_columns(tables: Sequence[Table], chosen: Mapping[str, str], roles: Sequence[str]) -> None:
    """Refuse a `--column ROLE=NAME` whose role is unknown, or whose column no table has."""
    names = list(dict.fromkeys(name for table in tables for name in table.columns))
    for role, name in chosen.items():
        if "action" in roles and role.rstrip(".") == EXTRA.rstrip("."):
            raise InputError(f"Give the column a name for policies: --column {EXTRA}NAME={name}.")
        if not ("action" in roles and role.startswith(EXTRA)):
            check_choice("column role", role, roles)
        wanted = column_name(name)
        if not any(n.startswith(wanted) if role == "features" else n == wanted for n in names):
            hint = suggestion(wanted, names)
            raise InputError(f"--column {role}={name}: no file has that column. {hint}")


def read_file_rows(table: Table, chosen: Mapping[str, str], *, any_scale: bool = False) -> FileRows:
    """Find a table's roles, and check their values. `chosen` maps roles to the user's columns.

    Scores must lie from 0 to 1, unless they may have `any_scale`.
    """
    found = _find_roles(table, chosen)
    free = [name for name in table.columns if name not in found.values()]
    one_hot, classes = split_classes(table, free)
    if classes and "score" not in chosen and found.get("score") in OTHER_NAMES["score"]:
        del found["score"]
    if "score" not in chosen and "score" in found:
        _refuse_verdicts(table, found["score"])

    values = (_read_role(table, role, name) for role, name in found.items())
    columns = [series for series in values if series is not None]
    used = {role: [name] for role, name in found.items() if role != "truth"}
    score = read_scores(table, found["score"], any_scale=any_scale) if "score" in found else None
    if "score" in chosen:
        classes = {}
    if probabilities := read_probabilities(table, classes):
        if score is None:
            score = probabilities[Diagnosis.MEL]
            used["score"] = [name for name in classes if classes[name].kind is Diagnosis.MEL]
        if len(probabilities) > 1:
            columns += probabilities.values()
            used["probabilities"] = list(classes)
            for gaps in (series.is_null() for series in probabilities.values()):
                score = score.set(gaps, None) if gaps.any() else score
    columns += [] if score is None else [score.alias("score")]
    if "truth" in found or "truth" not in chosen:
        truth, used["truth"] = read_truth(table, found.get("truth"), free, one_hot)
        columns += truth
    hidden = [
        *used.get("truth", []),
        *one_hot,
        *used.get("onset_date", []),
        *used.get("action", []),
    ]
    for extra in read_extras(table, chosen, hidden):
        columns.append(extra)
        used[extra.name] = [column_name(chosen[extra.name])]
    if "image" in found and not chosen.keys() & {"date", "day"}:
        columns += read_timings(table, free, dated="date" in found)
    for name in free:
        if is_preference(name):
            columns.append(table.numbers(name, optional=True))
    if "simulated" in free:
        columns.append(table.flags("simulated"))
    if not columns:
        have = ", ".join(table.spelling.values())
        raise InputError(f"{table.name} has no id, score or diagnosis. Its columns are: {have}.")

    rows = pl.DataFrame(columns).with_columns(
        file=pl.lit(table.name, pl.Categorical), line=table.lines
    )
    words = (f"{role} = {_listed(table, names)}" for role, names in used.items() if names)
    part = FileRows(table.name, rows, notes=[f"{table.name}: {'; '.join(words)}."])
    meanings = {**one_hot, **classes}
    if assumed := [
        n for names in used.values() for n in names if n in meanings and meanings[n].assumed
    ]:
        part.notes.append(
            f"{table.name}: counted as benign: {_listed(table, assumed)}. To change that, give "
            "--diagnosis NAME=CLASS."
        )
    if "out_of_fold" in free and (trained := (~table.flags("out_of_fold")).sum()):
        part.notes.append(
            f"{table.name}: {trained:,} scores are marked as not out of fold, so figures from "
            "them are optimistic."
        )
    if features := _feature_columns(free, chosen.get("features")):
        skips = score is not None and score.has_nulls()
        matrix = pl.DataFrame([table.numbers(n, optional=skips).cast(pl.Float32) for n in features])
        attach_features(part, matrix.to_numpy(order="c"), f"columns {_listed(table, features)}")
    return part


def attach_features(part: FileRows, features: Array, name: str) -> None:
    if part.features is not None:
        raise InputError(f"Features are given twice: in {part.name} and in {name}.")
    if len(features) != len(part.rows):
        raise InputError(
            f"There are {len(features):,} feature vectors in {name}, and {len(part.rows):,} rows "
            f"in {part.name}. They must match row for row."
        )
    needed = part.rows["score"].is_not_null().to_numpy() if part.scored else True
    if len(bad := np.flatnonzero(~np.isfinite(features).all(axis=1) & needed)):
        raise InputError(f"Feature vector {bad[0] + 1} in {name} holds a value that is not finite.")
    part.features, part.rows = features, part.rows.with_row_index("feature_row")
    part.notes.append(f"{features.shape[1]} features from {name}, row for row with {part.name}.")


def _find_roles(table: Table, chosen: Mapping[str, str]) -> dict[str, str]:
    roles = (role for role in chosen if role != "features" and not role.startswith(EXTRA))
    asked = {role: column_name(chosen[role]) for role in roles}
    found = {role: name for role, name in asked.items() if name in table.columns}
    free = [name for name in table.columns if name not in found.values()]
    for role, usual in USUAL_NAMES.items():
        present = _present(usual, free) or _present(OTHER_NAMES.get(role, ()), free)
        # An id may go by different names in two files; a score that the user named may not.
        if role in found or not present or (role in asked and f"{role}_id" not in IDS):
            continue
        if role == "score" and len(present) > 1:
            raise InputError(
                f"{table.name}: {_listed(table, present)} could each be the score. "
                "Choose with --column score=NAME."
            )
        found[role] = present[0]
    if "patient" in found and (numbers := _present(LESION_NUMBERS, free)):
        found.setdefault("lesion", numbers[0])
    if "id" in free and not found.keys() & {"image", "lesion"}:
        found["image"] = "id"
    for role, name in UNIQUE_NAMES.items():
        if role not in found and name in free:
            ids = table.text(name, optional=True)
            found |= {role: name} if ids.is_unique().all() and not ids.has_nulls() else {}
    if "day" in found or ("date" in found and table.frame[found["date"]].is_null().all()):
        found.pop("date", None)
    return found


def _present(words: tuple[str, ...], free: list[str]) -> list[str]:
    return [name for word in words for name in free if _squeezed(name) == _squeezed(word)]


def _refuse_verdicts(table: Table, name: str) -> None:
    if "pred" in name and len(table.frame) >= FEW_ROWS and is_yes_or_no(table, name):
        raise InputError(
            f"{table.name}: {_listed(table, [name])} holds only 0 and 1, so it looks like a "
            "verdict, not a score. Name the score with --column score=NAME."
        )


@cache  # a file with many models' scores is searched once for each
def _squeezed(name: str) -> str:
    """So that VisitType is visit_type."""
    return re.sub(r"[_()]", "", name)


def _read_role(table: Table, role: str, name: str) -> pl.Series | None:
    match role:
        case "patient" | "lesion":
            return _ids(table, name, optional=True).alias(f"{role}_id")
        case "image":
            return _ids(table, name).str.replace(IMAGE_ENDING, "").alias("image_id")
        case "date":
            return table.dates(name).alias(role)
        case "day":
            return as_date(_between(table, name, -MAX_DAY, MAX_DAY)).alias("date")
        case "onset_date":
            return table.dates(name, optional=True).alias(role)
        case "visit_type":
            return table.coded(name, VISIT_TYPES, "routine or recall").alias("recall")
        case "action":
            return table.coded(name, ACTION_WORDS, "dismiss, monitor, excise or treat").alias(role)
        case "age":
            return _between(table, name, 0, MAX_AGE, optional=True).alias(role)
        case "changed":
            text = table.text(name, optional=True)
            known = text.set(text.str.to_lowercase().is_in(NOT_KNOWN).fill_null(False), None)
            return replace(table, frame=known.to_frame()).flags(name, optional=True).alias(role)
        case "fold":
            folds = _between(table, name, 0, 1000)
            table.refuse(name, folds != folds.floor(), "which is not a whole number")
            return folds.cast(pl.Int32).alias(role)
    return None


def _ids(table: Table, name: str, *, optional: bool = False) -> pl.Series:
    ids = table.text(name, optional=optional)
    rounded = ids.str.contains(r"^\d[.,]\d+[eE]\+?\d+$")
    table.refuse(name, rounded, "an id that a spreadsheet has rounded. Export it again as text")
    return ids


def _between(table: Table, name: str, low: int, high: int, *, optional: bool = False) -> pl.Series:
    values = table.numbers(name, optional=optional)
    table.refuse(name, ~values.is_between(low, high), f"which is outside {low} to {high}")
    return values


def _feature_columns(names: list[str], prefix: str | None) -> list[str]:
    start = re.escape(column_name(prefix)) if prefix else "f|feat|feature|emb|embedding"
    numbered = [
        (m[1], int(m[2]), m[0]) for n in names if (m := re.fullmatch(rf"({start})_?(\d+)", n))
    ]
    return [name for *_, name in sorted(numbered)]


def _listed(table: Table, names: list[str]) -> str:
    typed = [table.spelling[name] for name in names]
    return ", ".join(typed) if len(typed) < 10 else f"{typed[0]} to {typed[-1]}"


def is_preference(column: str) -> bool:
    """Whether a column holds patients' own answers, or a cell of their own reward tables."""
    return column in PREFERENCES or column.startswith("reward_")
