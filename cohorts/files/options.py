"""What a file cannot say about itself. Nothing heavy is imported here."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from typing import Any

from ..diagnoses import named
from ..errors import InputError, check_choice

_IN_FORCE: ContextVar[dict[str, Any]] = ContextVar("file_options")
CLASSES = "melanoma, benign, nevus, bcc, akiec, bkl, df, vasc or other_cancer"


@contextmanager
def file_options(
    *,
    encoding: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    diagnoses: Mapping[str, str] | None = None,
    unbiopsied_benign: bool = False,
    skip_unscored: bool = False,
) -> Iterator[None]:
    """Settle, for every table read inside the `with` block, what would otherwise be ambiguous.

    `encoding` is the text's (UTF-8 unless given), `date_order` is "dmy", "mdy" or "ymd",
    `decimal` is "point" or "comma", and `sheet` names a workbook's sheet.

    `diagnoses` gives the class of a diagnosis, class column or class number, as in
    `{"1": "melanoma"}`. `unbiopsied_benign` counts lesions with no diagnosis as benign, and
    `skip_unscored` leaves out rows with no score. The notes of a result count both.
    """
    if encoding:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise InputError(f"There is no encoding '{encoding}'. Try cp1252 or utf-16.") from None
    if date_order:
        check_choice("date order", date_order, ("dmy", "mdy", "ymd"))
    if decimal:
        check_choice("decimal mark", decimal, ("point", "comma"))
    given = {
        "encoding": encoding,
        "date_order": date_order,
        "decimal": decimal,
        "sheet": sheet,
        "diagnoses": diagnoses and options_in_force().get("diagnoses", {}) | _checked(diagnoses),
        "unbiopsied_benign": bool(unbiopsied_benign),
        "skip_unscored": bool(skip_unscored),
    }
    token = _IN_FORCE.set(options_in_force() | {name: v for name, v in given.items() if v})
    try:
        yield
    finally:
        _IN_FORCE.reset(token)


def options_in_force() -> dict[str, Any]:
    """The options as JSON values. `file_options(**options)` puts them in force elsewhere."""
    return deepcopy(_IN_FORCE.get({}))


def command_words(options: Mapping[str, Any]) -> list[str]:
    """The options as they are typed on the command line."""
    words = []
    for name, value in options.items():
        if name == "diagnoses":
            words += [f"--diagnosis={text}={kind}" for text, kind in value.items()]
        else:
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    return words


def _checked(diagnoses: Mapping[str, str]) -> dict[str, str]:
    if not isinstance(diagnoses, Mapping):
        raise InputError("Give diagnoses as a mapping, such as {'1': 'melanoma'}.")
    for name, kind in diagnoses.items():
        if not isinstance(kind, str) or named(kind) is None:
            raise InputError(f"--diagnosis {name}={kind}: the class must be {CLASSES}.")
    return {str(name): kind for name, kind in diagnoses.items()}
