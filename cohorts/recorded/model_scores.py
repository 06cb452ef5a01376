"""One or more models' scores for the same rows, read as a cohort is, but on any scale."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from ..diagnoses import LABELS, PROBABILITIES, TRUTH_COLUMNS, Diagnosis, holds_truth
from ..errors import InputError, suggestion
from ..files import Table, column_name
from .cohort import Cohort, before_onset
from .ids import without_folders
from .joining import stack_alike, visit_key
from .labelling import join_and_label
from .roles import NO_COLUMN, USUAL_NAMES, FileRows, no_score, read_file_rows
from .visits import fill_ids, one_row_per_visit

_FOLD = r"(?i)(fold|cv|split|part)[ _-]?\d+"


@dataclass(frozen=True)
class AlignedScores:
    """Several models' scores for the same `rows`, which have the diagnosis and any ids.

    Each model's frame has a score and, if it gives classes, the most probable one as answer.
    """

    rows: pl.DataFrame
    models: dict[str, pl.DataFrame]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class ScoreFiles:
    """Files sorted into those with a model's scores, and the rest."""

    models: dict[str, FileRows]
    labels: list[FileRows]

    @property
    def has_truth(self) -> bool:
        parts = [*self.models.values(), *self.labels]
        return any(name in part.rows.columns for part in parts for name in TRUTH_COLUMNS)


def read_score_files(
    tables: Sequence[Table], columns: Mapping[str, str], models: Sequence[str], positive: str | None
) -> ScoreFiles:
    """Sort tables into those of scores and those of labels.

    `models` names score columns. `positive` is the truth of a case, if that is not melanoma.
    """
    chosen = {role: name for role, name in columns.items() if role in USUAL_NAMES}
    if positive is not None:  # a melanoma's onset says nothing of another outcome
        chosen["onset_date"] = NO_COLUMN
    stems = [Path(table.name).stem for table in tables]
    wanted = list(models) or ([chosen["score"]] if "score" in chosen else [])
    named: list[tuple[str, FileRows]] = []
    for table, stem in zip(tables, stems, strict=True):
        file = stem if stems.count(stem) == 1 else table.name
        own = [
            name
            for name in wanted
            if column_name(name) in table.columns and not holds_truth(table, name, tables)
        ]
        if positive is not None:
            table = _mark_cases(table, chosen, positive)
        for score in own or [NO_COLUMN]:
            name = f"{file}: {score}" if len(tables) > 1 else score
            roles = chosen | {"score": score} if wanted else chosen
            named.append(
                (name if own and models else file, read_file_rows(table, roles, any_scale=True))
            )
    found, labels = {}, []
    for (name, _), part in zip(named, without_folders([p for _, p in named]), strict=True):
        if name in found:
            raise InputError(f"{part.name} is given twice.")
        if part.scored:
            found[name] = part
        else:
            labels.append(part)
    return ScoreFiles(_stacked_if_disjoint(found), stack_alike(labels))


def align_models(files: ScoreFiles, *, merge_images: bool = True) -> AlignedScores:
    """Label each model's rows, and keep the rows that every model scored."""
    if not files.models:
        raise no_score(files.labels)
    wholes = {name: join_and_label([part, *files.labels]) for name, part in files.models.items()}
    for name, whole in wholes.items():
        ids = [whole.rows[n] for n in ("lesion_id", "patient_id") if n in whole.rows.columns]
        again = "lesion_id" in whole.rows.columns and ids[0].n_unique() < len(whole.rows)
        if again or any(column.has_nulls() for column in ids):
            fill_ids(whole)
            wholes[name] = one_row_per_visit(whole) if merge_images else whole
    notes = list(dict.fromkeys(note for whole in wholes.values() for note in whole.notes))
    frames = {name: whole.rows for name, whole in wholes.items()}
    if len(frames) > 1:
        frames = _paired(frames, notes)
    first = _with_folds(benign_before_onset([*frames.values()], notes), frames)
    return AlignedScores(
        first, {name: _outputs(rows) for name, rows in frames.items()}, tuple(notes)
    )


def benign_before_onset(frames: list[pl.DataFrame], notes: list[str]) -> pl.DataFrame:
    """Return the first of some frames of the same rows, heeding the onset dates in any of them."""
    rows = frames[0]
    dated = (pl.lit(each.select(before_onset(each)).to_series()) for each in frames)
    early = pl.any_horizontal(dated) & (pl.col("diagnosis") == Diagnosis.MEL)
    if not (count := rows.select(early.sum()).item()):
        return rows
    notes.append(f"Counted as benign: {count:,} rows of melanomas from before their onset date.")
    benign = pl.lit(Diagnosis.BENIGN.value, pl.Int8)
    return rows.with_columns(diagnosis=pl.when(early).then(benign).otherwise("diagnosis"))


def _with_folds(rows: pl.DataFrame, frames: dict[str, pl.DataFrame]) -> pl.DataFrame:
    given = {name: each["fold"] for name, each in frames.items() if "fold" in each.columns}
    if not (folds := [*given.values()]):
        return rows
    if not all(folds[0].equals(other) for other in folds):
        raise InputError(f"{' and '.join(given)} must put each row in the same fold.")
    return rows.with_columns(folds[0])


def from_cohort(cohort: Cohort) -> pl.DataFrame:
    """The table that would be read as this cohort's scores."""
    rows = cohort.rows.select(
        "patient_id",
        "lesion_id",
        "date",
        "score",
        pl.col("^(onset_date|fold)$"),
        pl.col("diagnosis").replace_strict(LABELS),
        simulated=pl.lit(cohort.simulated),
    )
    if cohort.probabilities is None:
        return rows
    classes = [PROBABILITIES[kind] for kind in cohort.classes]
    return rows.hstack(pl.DataFrame(cohort.probabilities, classes, orient="row"))


def _mark_cases(table: Table, chosen: Mapping[str, str], positive: str) -> Table:
    if "truth" not in chosen:
        raise InputError("With --positive, name the outcome's column: --column truth=NAME.")
    if (name := column_name(chosen["truth"])) not in table.columns:
        return table
    text = table.text(name).str.to_lowercase()
    if not (case := text == positive.strip().lower()).any():
        hint = suggestion(positive.lower(), text.unique().sort().head(20).to_list())
        raise InputError(f"{table.name}: '{chosen['truth']}' is never '{positive}'. {hint}")
    options = {key: value for key, value in table.options.items() if key != "diagnoses"}
    frame = table.frame.with_columns(case.cast(pl.Int8).alias(name))
    return replace(table, frame=frame, options=options)


def _key(frames: Sequence[pl.DataFrame]) -> list[str]:
    shared = set.intersection(*(set(rows.columns) for rows in frames))
    if "image_id" in shared:
        return ["image_id"]
    if "lesion_id" not in shared:
        return []
    dated = "date" in shared and not any(rows["date"].has_nulls() for rows in frames)
    return [name for name in visit_key(list(frames)) if dated or name != "date"]


def _stacked_if_disjoint(models: dict[str, FileRows]) -> dict[str, FileRows]:
    """Files that share no row are pieces of one model's scores, such as its folds."""
    frames = [part.rows for part in models.values()]
    if len(frames) < 2:
        return models
    if key := _key([pl.concat(frames, how="diagonal"), *frames]):
        disjoint = not pl.concat(rows.select(key).unique() for rows in frames).is_duplicated().any()
        reason = "share no row"
    else:
        disjoint, reason = _are_folds([*models.values()]), "have no ids and are numbered as folds"
    if disjoint and len(stacked := stack_alike([*models.values()])) == 1:
        stacked[0].notes.append(f"The score files {reason}, so they are taken as one model.")
        return {" + ".join(models): stacked[0]}
    return models


def _are_folds(parts: list[FileRows]) -> bool:
    """Without ids, the files' names must say so, or be numbered where their lengths differ."""
    names = {part.name for part in parts}
    unequal = len({len(part.rows) for part in parts}) > 1
    number = r"(?i)(?<!model)(?<!model[ _-])\d+" if unequal else _FOLD
    return len(names) == len(parts) and len({re.sub(number, "", name) for name in names}) == 1


def _paired(frames: dict[str, pl.DataFrame], notes: list[str]) -> dict[str, pl.DataFrame]:
    first, *others = frames
    if key := _key([*frames.values()]):
        common = frames[first].select(key)
        for name, rows in frames.items():
            if rows.select(key).is_duplicated().any():
                raise InputError(f"Rows of {name} cannot be paired: {', '.join(key)} repeats.")
            common = common.join(rows, on=key, how="semi", maintain_order="left")
        if common.is_empty():
            raise InputError(f"No row is scored by all of {', '.join(frames)}.")
        for name, rows in frames.items():
            if lost := len(rows) - len(common):
                notes.append(f"Left out: {lost:,} rows of {name} that another model did not score.")
            frames[name] = common.join(rows, on=key, maintain_order="left")
    elif len({rows["file"][0] for rows in frames.values()}) > 1:
        notes.append("There is no image or lesion id, so the models are paired row for row.")
    for name in others:
        ours, theirs = (frames[model]["diagnosis"] == Diagnosis.MEL for model in (first, name))
        if len(ours) != len(theirs) or (ours != theirs).any():
            raise InputError(
                f"{first} and {name} disagree on the truth of their rows. To compare them, give "
                "both the same image or lesion ids, and the same labels. If they are folds of one "
                "model, name the files fold1, fold2 and so on."
            )
    return frames


def _outputs(rows: pl.DataFrame) -> pl.DataFrame:
    classes = {kind: name for kind, name in PROBABILITIES.items() if name in rows.columns}
    if not classes:
        return rows.select("score")
    top = rows.select(classes.values()).to_numpy().argmax(axis=1)
    return rows.select("score", answer=pl.Series(list(map(int, classes)), dtype=pl.Int8)[top])
