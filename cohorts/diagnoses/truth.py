"""A file's columns that say what each lesion was: a 0/1 target, a column per class, or names."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from ..files import FLAGS, Table
from .classes import CLASS_NAMES, Diagnosis
from .meanings import BRANCHES, Meaning, Vocabulary
from .names import IMPLIED_CLASSES, NO_DIAGNOSIS
from .phrases import is_indeterminate

TARGET_NAMES = ("target", "is_melanoma", "y_true")
# Under these names, yes or no says whether there was a biopsy, and is never the truth.
REPORT_NAMES = ("diagnostic", "histology", "histopathology", "pathology")
DIAGNOSIS_NAMES = (
    *("diagnosis", "dx", "truth", "ground_truth", "label", "image_diag_id", "true_label", "labels"),
    *("diagnosis_full", "iddx_full", *REPORT_NAMES),
)
TREES = ("diagnosis", "iddx")  # the ISIC Archive's diagnosis_1 to _5, and ISIC 2024's iddx_1 to _5
ARCHIVE_LEVELS = ("diagnosis_1", "diagnosis_2", "diagnosis_3")
# Columns of a part. `stated` comes from one-hot columns and `diagnosis` from names. `assumed`
# holds a name that was read by convention, and `unclear` the error for one that is not known.
VERDICTS = ("stated", "diagnosis", "target")
TRUTH_COLUMNS = (*VERDICTS, "assumed", "unclear")
UNBIOPSIED_ADVICE = "To count lesions that have no diagnosis as benign, give --unbiopsied-benign."
INDETERMINATE = "neither benign nor malignant"
EMPTY = "the diagnosis is empty."


@dataclass
class Truth:
    """One file's truth columns, and the names that they came from."""

    columns: list[pl.Series] = field(default_factory=list)
    used: list[str] = field(default_factory=list)


def read_truth(
    table: Table, chosen: str | None, free: list[str], one_hot: Mapping[str, Meaning]
) -> Truth:
    targets = [name for name in TARGET_NAMES if name in free]
    if len(one_hot) == 1:
        targets, one_hot = [*targets, *one_hot], {}
    levels = [chosen] if chosen else _name_columns(table, free)
    if chosen:
        targets, one_hot = [], {}
    numbered = Vocabulary.of(table).has_numbers
    if not levels and targets and numbered and targets[0] in ("target", "y_true"):
        targets, levels = [], targets[:1]
    elif len(levels) == 1 and not numbered and is_yes_or_no(table, levels[0]):
        targets, levels = [*targets, *levels], []

    truth = Truth()
    if one_hot:
        truth = Truth([_from_one_hot(table, one_hot, free)], list(one_hot))
    elif targets:
        truth = Truth([_from_target(table, targets[0], has_names=bool(levels))], targets[:1])
    if levels:
        truth = Truth(truth.columns + _from_names(table, levels), truth.used + levels)
    return truth


def is_yes_or_no(table: Table, name: str) -> bool:
    words = table.text(name, optional=True).drop_nulls().unique().str.to_lowercase()
    return bool((words.is_in(list(FLAGS)) | words.str.contains(r"^[01][.,]0*$")).all())


def diagnosis_advice(name: str) -> str:
    option = shlex.quote(f"{name}=CLASS")
    return f"Say what it is with --diagnosis {option}; CLASS is {CLASS_NAMES}."


def _name_columns(table: Table, free: list[str]) -> list[str]:
    """The levels of a tree of diagnoses, coarsest first, or else the one column of names."""
    for tree in TREES:
        levels = [name for level in range(1, 6) if (name := f"{tree}_{level}") in free]
        if len(levels) > 1 and _starts_at_the_top(table, levels[0]):
            return levels
    names = [name for name in DIAGNOSIS_NAMES if name in free]
    names = [
        name for name in names if not (name in REPORT_NAMES and _says_if_biopsied(table, name))
    ]
    for report in (name for name in names[1:] if name in REPORT_NAMES):
        _refuse_if_at_odds(table, names[0], report)
    # Unless they are a tree, diagnosis_1 and diagnosis_2 could as well be two opinions.
    levels = [name for name in ARCHIVE_LEVELS if name in free]
    return names[:1] or ([] if levels[:2] == list(ARCHIVE_LEVELS[:2]) else levels)


def _starts_at_the_top(table: Table, name: str) -> bool:
    tops = table.text(name, optional=True).drop_nulls().unique().str.to_lowercase()
    return len(tops) > 0 and bool(tops.is_in(list(BRANCHES)).all())


def _refuse_if_at_odds(table: Table, name: str, report: str) -> None:
    """Beside a pathologist's report, "diagnosis" may be the clinician's impression."""
    ours, theirs = (_from_names(table, [one])[0] == Diagnosis.MEL for one in (name, report))
    if len(rows := (ours != theirs).arg_true()):
        raise table.error(
            rows[0],
            f"'{table.spelling[name]}' and '{table.spelling[report]}' disagree about melanoma. "
            "Say which is the truth with --column truth=NAME.",
        )


def _says_if_biopsied(table: Table, name: str) -> bool:
    return is_yes_or_no(table, name) and not table.text(name, optional=True).is_null().all()


def _from_target(table: Table, name: str, *, has_names: bool) -> pl.Series:
    if not is_yes_or_no(table, name):
        text = table.text(name, optional=True)
        why = (
            "which is not 1 or 0. If these are class numbers, say which is melanoma with "
            "--diagnosis NUMBER=melanoma"
        )
        table.refuse(name, ~text.str.to_lowercase().is_in(list(FLAGS)), why)
    target = table.flags(name, optional=True)
    if target.has_nulls() and not (has_names or table.options.get("unbiopsied_benign")):
        row = target.is_null().arg_true()[0]
        raise table.error(row, f"'{table.spelling[name]}' is empty. {UNBIOPSIED_ADVICE}")
    return target.cast(pl.Int8).alias("target")


def _from_one_hot(table: Table, classes: Mapping[str, Meaning], free: list[str]) -> pl.Series:
    marks = pl.DataFrame([table.flags(name) for name in classes])
    count, implied = marks.sum_horizontal(), IMPLIED_CLASSES.get(frozenset(classes))
    others = [name for name in free if name not in classes and name not in TARGET_NAMES]
    if len(unmarked := (count == 0).arg_true()):
        # A column that is 1 only where no class is must be one more class.
        for name in (name for name in others if is_yes_or_no(table, name)):
            marked = table.flags(name, optional=True).fill_null(False)
            if marked.any() and not (marked & (count > 0)).any():
                typed = table.spelling[name]
                cause = f"the class '{typed}' is not a known one. {diagnosis_advice(typed)}"
                raise table.error(marked.arg_true()[0], cause)
    if len(bad := [*(count > 1).arg_true()[:1], *([] if implied else unmarked[:1])]):
        names = ", ".join(table.spelling[name] for name in classes)
        raise table.error(min(bad), f"exactly one of {names} must be 1.")
    kinds = pl.sum_horizontal(pl.col(name) * int(one.kind) for name, one in classes.items())
    stated = marks.select(stated=kinds.cast(pl.Int8)).to_series()
    return stated.set(count == 0, int(Diagnosis[implied])) if implied else stated


def _from_names(table: Table, names: list[str]) -> list[pl.Series]:
    """Each row's diagnosis; where there is none, `unclear` says why, for use if it is needed."""
    keys, vocabulary = [f"_{name}" for name in names], Vocabulary.of(table)
    cells = pl.DataFrame([table.text(name, optional=True).fill_null("") for name in names])
    cells.columns = keys
    distinct = cells.with_row_index("row").unique(keys, keep="first", maintain_order=True)
    read: list[tuple[int | None, str | None, str | None]] = []
    for row, *typed in distinct.iter_rows():
        levels = [level for level in typed if level]
        if levels and (meaning := vocabulary.cell(levels)):
            read.append((int(meaning.kind), levels[-1] if meaning.assumed else None, None))
        else:
            read.append((None, None, str(table.error(row, _cause(levels)))))
    schema = {"diagnosis": pl.Int8, "assumed": pl.Categorical, "unclear": pl.Categorical}
    meanings = distinct.select(keys).hstack(pl.DataFrame(read, schema, orient="row"))
    return cells.join(meanings, on=keys, how="left", maintain_order="left").drop(keys).get_columns()


def _cause(levels: list[str]) -> str:
    text = " ".join(levels[-1].split()) if levels else ""
    if text.lower() in NO_DIAGNOSIS:
        return EMPTY
    what = INDETERMINATE if any(map(is_indeterminate, levels)) else "not a known one"
    numbers = " Class numbers that are not named count as benign, once one is named melanoma."
    return f"the diagnosis '{text}' is {what}. {diagnosis_advice(text)}{numbers * text.isdigit()}"
