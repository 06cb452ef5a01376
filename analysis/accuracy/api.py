"""The accuracy of classifiers, of readers, or of continuous predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from ...cohorts.diagnoses import Diagnosis
from ...cohorts.errors import InputError, suggestion
from ...cohorts.files import Table, as_list, column_name, read_table
from ...cohorts.recorded import (
    PAIR_ROLES,
    READER_ROLES,
    USUAL_NAMES,
    Cohort,
    FileRows,
    Reads,
    ScoreFiles,
    align_models,
    benign_before_onset,
    check_columns,
    from_cohort,
    holds_pairs,
    holds_reads,
    join_and_label,
    qualify_lesions,
    read_pairs,
    read_reads,
    read_score_files,
)
from ..interface import EvaluateKeywords, Options, analysis
from ..replay import KINDS, Identities, refuse_overlap
from ..reporting import Run
from ..statistics import Roc
from .agreement import Pairs
from .agreement_result import Agreement
from .model_accuracy import EvaluatedRows, ModelAccuracy
from .operating_point import Aim
from .reader_result import ReaderStudy
from .result import Evaluation

ROLES = tuple(dict.fromkeys([*USUAL_NAMES, *READER_ROLES, *PAIR_ROLES]))


@analysis(
    repeats="files models positive fit_on sensitivity specificity cut_off",
    writes="metrics.csv differences.csv roc.csv roc.svg calibration.csv calibration.svg "
    "cut_off_moves.csv decision_curve.csv decision_curve.svg",
)
def evaluate(
    files: Any,
    *more: Any,
    models: Sequence[str] = (),
    positive: str | None = None,
    fit_on: Any = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    cut_off: float | None = None,
    **keywords: Unpack[EvaluateKeywords],
) -> Evaluation | ReaderStudy | Agreement:
    """Measure the accuracy of classifiers, of readers or of continuous predictions.

    The columns say which of these the data hold. Score files that share rows are models to compare.

    Args:
        files: A file, a data frame or a cohort, or a list of them.
        *more: Further files or data frames.
        models: Score columns to compare as models.
        positive: The value of the truth that marks a case, for an outcome other than melanoma.
        fit_on: Training files on which to choose the cut-off. Without them or a `cut_off`, it is
            cross-validated by patient.
        sensitivity: Choose the cut-off that reaches this sensitivity.
        specificity: Choose the cut-off that reaches this specificity. With neither, the cut-off
            with the highest sum of the two is chosen.
        cut_off: A cut-off that was fixed beforehand. Scores at or above it are positive.
        **keywords: The options that analyses share. See `EvaluateKeywords`.

    Returns:
        An `Evaluation` for scores, a `ReaderStudy` for readers alone, or an `Agreement` for
        predicted and measured values. Each has a table of `metrics`.

    Raises:
        InputError: If a file cannot be read, the options conflict, or the training files share
            patients with those evaluated.
    """
    options = Options.of(evaluate, keywords)
    columns, folds, seed = dict(options.columns or {}), options.folds, options.seed
    sources, training = [*as_list(files), *more], as_list(fit_on)
    models, aim = as_list(models), Aim(sensitivity, specificity, cut_off)
    if not sources:
        raise InputError("Give at least one file or data frame.")
    if not 2 <= folds <= 1000:
        raise InputError(f"Cross-validation needs from 2 to 1,000 folds, not {folds}.")
    if training and cut_off is not None:
        raise InputError("Give a cut-off, or files to choose one on, not both.")
    arguments: dict[str, Any] = {"files": _named(sources), "columns": columns, "models": models}
    arguments |= {"positive": positive, "fit_on": _named(training), **vars(aim)}
    paths = tuple(Path(s) for s in (*sources, *training) if isinstance(s, str | Path))
    tables = _tables(sources, columns, models)
    training_tables = _tables(training, columns, models) if training else []
    run = Run("evaluate", arguments | {"folds": folds, "seed": seed}, paths)  # after all reading
    unfitted = replace(run, arguments=arguments)  # with no scores, folds and seed play no part

    def refuse_score_options() -> None:
        if training or models or positive is not None or aim != Aim():
            raise InputError("Cut-offs, --fit-on, --model and --positive need scores.")

    if holds_pairs(tables, columns):
        refuse_score_options()
        return Agreement(
            {n: Pairs.of(rows) for n, rows in read_pairs(tables, columns).items()}, unfitted
        )
    logs = [table for table in tables if holds_reads(table, columns)]
    rest = [table for table in tables if not any(table is log for log in logs)]
    given_folds = {"fold": "fold"} if any(map(_has_folds, sources)) else {}
    found = read_score_files(rest, given_folds | columns, models, positive)
    reads = read_reads(logs, columns, lambda: _truth_by_case(found)) if logs else None
    if reads and not found.models:
        refuse_score_options()
        return ReaderStudy(reads, unfitted)
    if reads and not found.has_truth:
        cases = reads.rows.select(image_id="case", diagnosis="truth").unique(maintain_order=True)
        found.labels.append(
            FileRows(logs[0].name, cases.with_columns(file=pl.lit(logs[0].name), line=0))
        )

    sample = EvaluatedRows(
        align_models(found, merge_images=not reads), positive is None, folds, seed
    )
    rocs: list[Roc | None] = [None] * len(found.models)
    remarks = []
    if cut_off is not None:
        origin = "fixed beforehand"
    elif training:
        fitted = read_score_files(training_tables, columns, models, positive)
        earlier = replace(sample, scored=align_models(fitted, merge_images=not reads))
        seen = _identities(fitted, earlier, training).fingerprints()
        reported = _identities(found, sample, sources)
        remarks = [refuse_overlap(reported, seen, "The cut-off was chosen")]
        remarks += _match_models(earlier, sample)
        rocs = [earlier.roc(name) for name in earlier.scored.models]
        origin = f"chosen {aim.words} on {len(earlier.truth):,} training rows"
    else:
        origin = (
            f"chosen {aim.words} on the other {sample.fold_count - 1} of {sample.fold_count} folds"
        )
    accuracies = {
        name: ModelAccuracy(name, sample, aim, roc)
        for name, roc in zip(sample.scored.models, rocs, strict=True)
    }
    rows = sample.scored.rows
    simulated = "simulated" in rows.columns and rows["simulated"].any()
    readers = _beside_readers(reads, sample, accuracies, run) if reads else None
    return Evaluation(sample, accuracies, origin, remarks, run, simulated, readers)


def _named(sources: list[Any]) -> list[str]:
    return [str(s) if isinstance(s, str | Path) else "<data in memory>" for s in sources]


def _has_folds(source: Any) -> bool:
    return isinstance(source, Cohort) and "fold" in source.rows.columns


def _tables(sources: list[Any], columns: Mapping[str, str], models: Sequence[str]) -> list[Table]:
    """Read the sources, and check that they have the columns that the user named."""
    tables = [
        read_table(from_cohort(s) if isinstance(s, Cohort) else s, name=f"data frame {number}")
        for number, s in enumerate(sources, 1)
    ]
    check_columns(tables, columns, ROLES)
    have = list(dict.fromkeys(name for table in tables for name in table.columns))
    for name in map(column_name, models):
        if name not in have:
            raise InputError(f"No file has a column '{name}'. {suggestion(name, have)}")
    return tables


def _truth_by_case(found: ScoreFiles) -> pl.DataFrame | None:
    """Return each image's and lesion's diagnosis, for readers' files that hold no truth."""
    if not found.has_truth:
        return None
    rows = join_and_label([*list(found.models.values())[:1], *found.labels]).rows
    rows = benign_before_onset([rows], notes=[])
    ids = [name for name in ("image_id", "lesion_id") if name in rows.columns]
    cases = [rows.select(case=name, truth="diagnosis") for name in ids]
    return pl.concat(cases).unique() if cases else None


def _identities(files: ScoreFiles, sample: EvaluatedRows, sources: list[Any]) -> Identities:
    """Ids come from the files, since the sample may have lost its images' and gained others."""
    whole = join_and_label([next(iter(files.models.values())), *files.labels])
    qualify_lesions(whole)
    ids = {kind: whole.rows[f"{kind}_id"] for kind in KINDS if f"{kind}_id" in whole.rows.columns}
    if whole.renumbered:
        del ids["lesion"]
    # A cohort's table holds ids that were made up, and lacks those of its images.
    if own := [Identities.of(source).ids for source in sources if isinstance(source, Cohort)]:
        ids = {kind: ids[kind] for kind in ids if any(kind in each for each in own)}
        if images := [each["image"] for each in own if "image" in each]:
            ids["image"] = pl.concat(images)
    return Identities(ids, next(iter(sample.scored.models.values()))["score"].to_numpy())


def _match_models(training: EvaluatedRows, test: EvaluatedRows) -> list[str]:
    """Check that each model has training scores. Returns notes on the training rows."""
    ours, theirs = training.scored, test.scored
    if len(ours.models) != len(theirs.models):
        raise InputError(
            f"--fit-on holds {len(ours.models)} models, and the test {len(theirs.models)}. "
            "Give training scores for each model, in the same order."
        )
    notes = [f"Training: {note}" for note in ours.notes]
    for fitted, tested in zip(ours.models, theirs.models, strict=True):
        one, other = ours.models[fitted]["score"], theirs.models[tested]["score"]
        if one.is_between(0, 1).all() != other.is_between(0, 1).all():
            notes.append(
                f"Only one of {fitted} and {tested} is within 0 to 1. Is the scale the same?"
            )
    pairs = (f"{a} for {b}" for a, b in zip(ours.models, theirs.models, strict=True))
    return [*notes, f"Cut-offs come from {'; '.join(pairs)}."]


def _beside_readers(
    reads: Reads, sample: EvaluatedRows, models: Mapping[str, ModelAccuracy], run: Run
) -> ReaderStudy:
    """Readers and models on the cases that both saw."""
    scored = sample.scored.rows.with_row_index("row")
    ids = [n for n in ("image_id", "lesion_id") if n in scored and scored[n].is_unique().all()]
    joins = (
        reads.rows.join(scored.select("row", "diagnosis", case=n), "case", maintain_order="left")
        for n in ids
    )
    rows = next((rows for rows in joins if len(rows)), None)
    if rows is None:
        raise InputError(
            f"None of the readers' cases, such as '{reads.rows['case'][0]}', is scored."
        )
    melanoma = pl.col("truth") == Diagnosis.MEL, pl.col("diagnosis") == Diagnosis.MEL
    if len(clash := rows.filter(melanoma[0] != melanoma[1])):
        raise InputError(
            f"The readers' and the model's files disagree on case '{clash['case'][0]}'."
        )
    notes = reads.notes
    if lost := reads.rows["case"].n_unique() - rows["case"].n_unique():
        notes += (f"Left out of the readers' figures: {lost:,} cases with no score.",)
    row, answers = rows["row"].to_numpy(), {}
    for name, model in models.items():
        if model.gives_classes:
            answers[f"{name}, top class"] = model.answer[row]
        if model.cut_offs is not None:
            answers[f"{name}, at its cut-off"] = model.called(model.cut_offs)[row].astype(np.int8)
    return ReaderStudy(Reads(rows.drop("row", "diagnosis"), notes), run, answers)
