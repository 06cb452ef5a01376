"""Files with a column for each class: a one-hot truth, or a classifier's probabilities."""

from collections.abc import Mapping, Sequence

import polars as pl

from ..files import Table, column_name
from .classes import Diagnosis
from .meanings import Meaning, Vocabulary, says_probability
from .names import IMPLIED_CLASSES
from .truth import is_yes_or_no

PROBABILITIES = {kind: f"p_{kind.label}" for kind in Diagnosis}
SUM_TOLERANCE = 0.035  # seven classes, each rounded to two decimals
UNSCORED_ADVICE = "To leave out and count rows with no score, give --skip-unscored."


def split_classes(table: Table, free: list[str]) -> tuple[dict[str, Meaning], dict[str, Meaning]]:
    """The class columns that hold the truth, and those that hold probabilities."""
    classes = Vocabulary.of(table).class_columns(free)
    bare = {name: meaning for name, meaning in classes.items() if not says_probability(name)}
    # All or none: among probabilities, a class that is never predicted is a column of zeros.
    one_hot = bare if all(is_yes_or_no(table, name) for name in bare) else {}
    rest = {name: meaning for name, meaning in classes.items() if name not in one_hot}
    if frozenset(rest) in IMPLIED_CLASSES:  # each is the answer to a question of its own
        rest = {name: meaning for name, meaning in rest.items() if meaning.kind is Diagnosis.MEL}
    return one_hot, rest if any(m.kind is Diagnosis.MEL for m in rest.values()) else {}


def holds_truth(table: Table, column: str, tables: Sequence[Table]) -> bool:
    """Whether a column such as MEL is this file's truth, and another file's score."""
    name = column_name(column)
    if name not in table.columns or not Vocabulary.of(table).class_columns([name]):
        return False
    others = (other for other in tables if name in other.columns)
    return is_yes_or_no(table, name) and not all(is_yes_or_no(other, name) for other in others)


def read_scores(table: Table, name: str, *, any_scale: bool = False) -> pl.Series:
    """A column of scores, which may have gaps only if the user has asked to skip them."""
    scores = table.numbers(name, optional=True)
    if scores.has_nulls() and not table.options.get("skip_unscored"):
        row = scores.is_null().arg_true()[0]
        cell = table.frame[name][row]
        typed = "empty" if cell is None or not str(cell).strip() else f"'{cell}'"
        raise table.error(row, f"'{table.spelling[name]}' is {typed}. {UNSCORED_ADVICE}")
    if not any_scale:
        table.refuse(name, ~scores.is_between(0, 1), "which is outside 0 to 1")
    return scores


def read_probabilities(table: Table, classes: Mapping[str, Meaning]) -> dict[Diagnosis, pl.Series]:
    """A column for each class. Columns that mean the same class are added up."""
    columns: dict[Diagnosis, pl.Series] = {}
    for name, (kind, _) in sorted(classes.items()):
        values = read_scores(table, name).alias(PROBABILITIES[kind])
        columns[kind] = columns[kind] + values if kind in columns else values
    if len(classes) > 1:
        total = pl.DataFrame(list(columns.values())).sum_horizontal(ignore_nulls=False)
        if len(bad := ((total - 1).abs() > SUM_TOLERANCE).arg_true()):
            raise table.error(bad[0], _wrong_sum(table, classes, total[bad[0]]))
    return columns


def _wrong_sum(table: Table, classes: Mapping[str, Meaning], total: float) -> str:
    melanoma = next(name for name, meaning in classes.items() if meaning.kind is Diagnosis.MEL)
    cause = (
        f"the class probabilities ({', '.join(table.spelling[name] for name in classes)}) add up "
        f"to {total:.3g}, not 1. To use one column alone, give "
        f"--column score={table.spelling[melanoma]}."
    )
    if total < 1:
        cause += " If another column is a class, say which with --diagnosis COLUMN=CLASS."
    return cause
