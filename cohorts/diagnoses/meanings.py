"""What a cell or a column's name says that a lesion is, given the user's `--diagnosis` options."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from ..files import Table
from . import names
from .classes import BENIGN_KINDS, OTHER_CANCERS, Diagnosis
from .phrases import named, plain_words

# The top level of the ISIC Archive's tree of diagnoses, and the classes that lie under each.
BRANCHES = {
    "benign": BENIGN_KINDS,
    "indeterminate": OTHER_CANCERS,  # actinic keratosis
    "malignant": (Diagnosis.MEL, *OTHER_CANCERS),
}
_PATH = re.compile(rf"(?i)({'|'.join(BRANCHES)}):+\w")  # the whole path in one cell
_PROBABILITY = "p|probs?|proba|probability|pred|score"
_AFFIX = re.compile(rf"^({_PROBABILITY})(_|(?=\d))|_({_PROBABILITY})$")


class Meaning(NamedTuple):
    kind: Diagnosis
    assumed: bool = False  # by a convention, which the output states, and not by the name itself


class Vocabulary:
    """The known names, and before them those that the user has explained."""

    def __init__(self, told: Mapping[str, str]) -> None:
        self._told = {_key(name): named(kind) for name, kind in told.items()}
        self.has_numbers = any(key.isdigit() for key in self._told)

    @classmethod
    def of(cls, table: Table) -> "Vocabulary":
        options: Mapping[str, Any] = table.options
        return cls(options.get("diagnoses", {}))

    def cell(self, levels: Sequence[str]) -> Meaning | None:
        """The meaning of one name, or of a path through the Archive's tree, coarsest first."""
        if len(levels) == 1 and (kind := self._told.get(_key(levels[0]))) is not None:
            return Meaning(kind)
        if len(levels) == 1 and _PATH.match(levels[0]):
            levels = re.split(":+", levels[0])
        possible = BRANCHES.get(levels[0].lower(), tuple(Diagnosis))
        for level in reversed(levels):
            if (kind := self._told.get(_key(level))) is not None:
                return Meaning(kind)
            if (kind := named(level)) is not None and kind in possible:
                return Meaning(kind)
        conventions = (self._convention(_key(level), names.CONVENTIONS) for level in levels)
        return next(filter(None, conventions), None)

    def class_columns(self, columns: Sequence[str]) -> dict[str, Meaning]:
        """The columns that each stand for a class. There are none unless one is melanoma's."""
        found = {name: meaning for name in columns if (meaning := self._column(name))}
        return found if any(m.kind is Diagnosis.MEL for m in found.values()) else {}

    def is_all_melanomas(self, column: str) -> bool:
        """Whether a melanoma column stands for the whole class, as `invasive_mel` does not."""
        key = _key(column)
        return key in self._told or {*key.split()} <= {"mel", "melanoma", "malignant", "cutaneous"}

    def _column(self, name: str) -> Meaning | None:
        if name.isdigit():  # pandas' names for the columns of any array
            return None
        if (kind := self._told.get(key := _key(name))) is not None:
            return Meaning(kind)
        if name not in names.NOT_CLASS_COLUMNS and (kind := named(key, phrases=False)) is not None:
            return Meaning(kind)
        return self._convention(key, names.COLUMN_CONVENTIONS)

    def _convention(self, key: str, conventions: Mapping[str, str]) -> Meaning | None:
        if key.isdigit() and Diagnosis.MEL in (k for n, k in self._told.items() if n.isdigit()):
            return Meaning(Diagnosis.BENIGN, assumed=True)  # as a target of 0 is
        return Meaning(Diagnosis[conventions[key]], assumed=True) if key in conventions else None


def says_probability(column: str) -> bool:
    """Whether the column is named as p_mel and mel_score are."""
    return bool(_AFFIX.search(column))


@lru_cache(4096)
def _key(name: str) -> str:
    """So that 1, 1.0, "class 1" and probability_class_1 are one name, as are MEL and p_mel."""
    words = plain_words(_AFFIX.sub("", re.sub(r"^(\d+)[.,]0+$", r"\1", name.lower())))
    return re.sub(r"^class ?(?=\d+$)", "", words)
