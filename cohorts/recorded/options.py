"""What a file cannot say about itself, and so the user must. Nothing heavy is imported here."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ..diagnoses import CLASS_NAMES, named
from ..errors import InputError, check_choice
from ..files import adding_options, options_in_force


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

    Args:
        encoding: The encoding of text files, such as "cp1252". The default is UTF-8.
        date_order: The order of day, month and year in dates: "dmy", "mdy" or "ymd".
        decimal: The decimal mark: "point" or "comma".
        sheet: The name of the sheet to read from a workbook.
        diagnoses: The class of each diagnosis, class column or class number that is not known,
            as in `{"1": "melanoma"}`.
        unbiopsied_benign: Count lesions with no diagnosis as benign. The notes say how many.
        skip_unscored: Leave out rows with no score. The notes say how many.

    Raises:
        InputError: If an option is not one of those that are known.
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
    with adding_options({name: value for name, value in given.items() if value}):
        yield


def _checked(diagnoses: Mapping[str, str]) -> dict[str, str]:
    if not isinstance(diagnoses, Mapping):
        raise InputError("Give diagnoses as a mapping, such as {'1': 'melanoma'}.")
    for name, kind in diagnoses.items():
        if not isinstance(kind, str) or named(kind) is None:
            raise InputError(f"--diagnosis {name}={kind}: the class must be {CLASS_NAMES}.")
    return {str(name): kind for name, kind in diagnoses.items()}
