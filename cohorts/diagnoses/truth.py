"""A file's columns that say what each lesion was: a 0/1 target, a column per class, or names."""

import shlex
from collections.abc import Mapping

import polars as pl

from ..files import FLAGS, Table
from .classes import CLASS_NAMES, OTHER_CANCERS, Diagnosis
from .meanings import BRANCHES, Meaning, Vocabulary
from .names import IMPLIED_CLASSES, NO_DIAGNOSIS
from .phrases import is_indeterminate, mentioned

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
MENTIONS_MELANOMA = "not a known one, though it mentions melanoma"
MENTIONS_OTHER = "not a known one, though it mentions another kind of lesion"
EMPTY = "the diagnosis is empty."


def read_truth(
    table: Table, chosen: str | None, free: list[str], one_hot: Mapping[str, Meaning]
) -> tuple[list[pl.Series], list[str]]:
    """Return a file's `TRUTH_COLUMNS`, and the names of its own columns that they came from.

    They come from the `chosen` column, or else from among the `free` ones, which have no role yet.
    """
    vocabulary = Vocabulary.of(table)
    targets = [name for name in TARGET_NAMES if name in free]
    if len(one_hot) == 1:
        targets, one_hot = [*targets, *filter(vocabulary.is_all_melanomas, one_hot)], {}
    if chosen:
        targets, one_hot, candidates, levels = [], {}, [], [chosen]
    else:
        names = [n for n in DIAGNOSIS_NAMES if n in free and not _says_if_biopsied(table, n)]
        candidates, levels = [*targets, *names], _name_columns(table, free, names)
    if not levels and targets and vocabulary.has_numbers and targets[0] in ("target", "y_true"):
        targets, levels = [], targets[:1]
    elif len(levels) == 1 and not vocabulary.has_numbers and is_yes_or_no(table, levels[0]):
        targets, levels = [*targets, *levels], []

    columns, used = [], list(one_hot) or targets[:1]
    if one_hot:
        columns = [_from_one_hot(table, one_hot, free)]
    elif targets:
        columns = [_from_target(table, targets[0], has_names=bool(levels))]
    if levels:
        columns, used = columns + _from_names(table, levels), used + levels
    for rival in (name for name in candidates if name not in used):
        _refuse_if_at_odds(table, columns, used[-1], rival)
    return columns, used


def is_yes_or_no(table: Table, name: str) -> bool:
    """Return whether every filled cell of a column is 0 or 1, however spelled."""
    words = table.text(name, optional=True).drop_nulls().unique().str.to_lowercase()
    return bool((words.is_in(list(FLAGS)) | words.str.contains(r"^[01][.,]0*$")).all())


def is_unclear(why: str) -> pl.Expr:
    """Mark the rows whose diagnosis was not read for this reason, such as `INDETERMINATE`."""
    return pl.col("unclear").cast(pl.String).str.contains(why, literal=True).fill_null(False)


def diagnosis_advice(name: str) -> str:
    """Return the sentence that tells the user how to explain an unknown name."""
    option = shlex.quote(f"{name}=CLASS")
    return f"Say what it is with --diagnosis {option}; CLASS is {CLASS_NAMES}."


def _name_columns(table: Table, free: list[str], names: list[str]) -> list[str]:
    """The levels of a tree of diagnoses, coarsest first, or else the first of `names`."""
    for tree in TREES:
        levels = [name for level in range(1, 6) if (name := f"{tree}_{level}") in free]
        if len(levels) > 1 and _starts_at_the_top(table, levels[0]):
            return levels
    # Unless they are a tree, diagnosis_1 and diagnosis_2 could as well be two opinions.
    levels = [name for name in ARCHIVE_LEVELS if name in free]
    return names[:1] or ([] if levels[:2] == list(ARCHIVE_LEVELS[:2]) else levels)


def _starts_at_the_top(table: Table, name: str) -> bool:
    tops = table.text(name, optional=True).drop_nulls().unique().str.to_lowercase()
    return len(tops) > 0 and bool(tops.is_in(list(BRANCHES)).all())


def _refuse_if_at_odds(table: Table, truth: list[pl.Series], name: str, rival: str) -> None:
    """Of two columns, one may be the clinician's impression, or a target that marks any cancer."""
    is_target = is_yes_or_no(table, rival) and not Vocabulary.of(table).has_numbers
    if is_target:
        theirs = table.flags(rival, optional=True).cast(pl.Int8)
    else:
        theirs = _apparent_class(_from_names(table, [rival]))
    ours = _apparent_class(truth)
    clash = ours.eq_missing(Diagnosis.MEL.value) != (theirs == Diagnosis.MEL)
    if is_target:
        clash &= ~ours.is_in([int(kind) for kind in OTHER_CANCERS]).fill_null(False)
    if len(rows := clash.arg_true()):
        raise table.error(
            rows[0],
            f"'{table.spelling[name]}' and '{table.spelling[rival]}' disagree about melanoma. "
            "Say which is the truth with --column truth=NAME.",
        )


def _apparent_class(truth: list[pl.Series]) -> pl.Series:
    """Each row's class by the best of these columns, or else by what its phrase mentions."""
    rows = pl.DataFrame(truth)
    classes = [pl.col(name) for name in VERDICTS if name in rows]
    if "unclear" in rows:
        hints = {MENTIONS_MELANOMA: Diagnosis.MEL, MENTIONS_OTHER: Diagnosis.BENIGN}
        classes += [pl.when(is_unclear(hint)).then(int(kind)) for hint, kind in hints.items()]
    return rows.select(pl.coalesce(classes)).to_series()


def _says_if_biopsied(table: Table, name: str) -> bool:
    filled = name in REPORT_NAMES and not table.text(name, optional=True).is_null().all()
    return filled and is_yes_or_no(table, name)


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
    hints = {None: "not a known one", Diagnosis.MEL: MENTIONS_MELANOMA}
    hint = hints.get(mentioned(" ".join(levels)), MENTIONS_OTHER)
    what = INDETERMINATE if any(map(is_indeterminate, levels)) else hint
    numbers = " Class numbers that are not named count as benign, once one is named melanoma."
    return f"the diagnosis '{text}' is {what}. {diagnosis_advice(text)}{numbers * text.isdigit()}"
