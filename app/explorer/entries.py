"""What people type or load into the page. An entry changes a table, or else gets a message."""

import re
import tempfile
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from pydantic import Base64Bytes, BaseModel

from ...analysis.exploration import QUESTIONS, Exploration
from ...cohorts.errors import InputError
from ...policies.rewards import read_rewards

Side = Literal["clinician", "patient"]
SIDES: tuple[Side, ...] = get_args(Side)
EXAMPLE_ANSWER = 30  # the patient's at first, so that the two sides differ
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
LONGEST_ENTRY = 40
LARGEST = 1e9


class Upload(BaseModel):
    """A file that holds one side's table."""

    side: Side
    name: str
    content: Base64Bytes


class Settled(NamedTuple):
    """A side's table after its entries, and a message for each entry that was not accepted."""

    cells: dict[str, float]
    messages: dict[str, str]


def field_id(side: str, name: str) -> str:
    """The id of the box for a question or a cell."""
    return f"{side}_{name.replace('.', '_')}"


def number_text(value: float | None, digits: int = 12) -> str:
    return "" if value is None else f"{float(f'{value:.{digits}g}'):z.12g}"


def range_text(ends: tuple[float, float]) -> str:
    return f"from {number_text(ends[0], 4)} to {number_text(ends[1], 4)}"


def read_number(text: str) -> float:
    """Read one number, with a decimal point or a decimal comma. Nothing else is guessed at."""
    plain = re.sub("[\u2212\u2013]", "-", unicodedata.normalize("NFKC", text)).strip()
    if not plain:
        raise InputError("Type a number.")
    if len(plain) > LONGEST_ENTRY or not NUMBER.fullmatch(plain):
        raise InputError("Type one number, in digits.")
    number = float(plain.replace(",", "."))
    if THOUSANDS.fullmatch(plain):
        raise InputError(f"Do you mean {plain.replace(',', '')} or {number_text(number)}?")
    if abs(number) > LARGEST:
        raise InputError("That number is too large.")
    return number


def opening_cells(exploration: Exploration, side: Side) -> dict[str, float]:
    """A side's table before anything is typed."""
    if side == "patient" and exploration.editor.takes_answers:
        with suppress(InputError):
            return _answered(exploration, exploration.base_cells, "excisions", EXAMPLE_ANSWER)
    return exploration.base_cells


def settle(exploration: Exploration, cells: dict[str, float], typed: dict[str, str]) -> Settled:
    """Apply what is typed in each box, by its question or cell, in the order of typing."""
    messages = {}
    for name, text in typed.items():
        try:
            apply = _answered if name in QUESTIONS else _edited
            cells = apply(exploration, cells, name, read_number(text))
        except InputError as error:
            messages[name] = str(error)
    if edits := messages.keys() & cells.keys():  # refused one by one, they may be sound together
        with suppress(InputError):
            cells = _accepted(exploration, cells | {key: read_number(typed[key]) for key in edits})
            messages = {name: said for name, said in messages.items() if name not in edits}
    standing = {**cells, **exploration.editor.answers(cells)}
    return Settled(cells, {n: f"{said} {_still(standing[n])}" for n, said in messages.items()})


def _still(value: float | None) -> str:
    if value is None:
        return "The outcomes are still those of the last good table."
    return f"The outcomes are still those for {number_text(value, 4)}."


def _answered(
    exploration: Exploration, cells: dict[str, float], question: str, answer: float
) -> dict[str, float]:
    editor = exploration.editor
    if answer <= 0:
        raise InputError("Type a number above 0.")
    filled = editor.answered(cells, **{question: answer})
    if not editor.covers(filled) and (ends := editor.answer_range(cells, question)):
        raise InputError(f"This page can only show answers {range_text(ends)}.")
    return _accepted(exploration, filled)


def _edited(
    exploration: Exploration, cells: dict[str, float], key: str, value: float
) -> dict[str, float]:
    editor, edited = exploration.editor, cells | {key: value}
    if nonsense := editor.nonsense(edited):
        if not editor.nonsense(cells | {key: -value}):
            nonsense += f" Did you mean {number_text(-value)}?"
        raise InputError(nonsense)
    if not editor.covers(edited) and (ends := editor.cell_range(cells, key)):
        raise InputError(f"With the other cells as they are, this one can go {range_text(ends)}.")
    return _accepted(exploration, edited)


def _accepted(exploration: Exploration, cells: dict[str, float]) -> dict[str, float]:
    """Return the cells once the patients have been followed under them."""
    if nonsense := exploration.editor.nonsense(cells):
        raise InputError(nonsense)
    if not exploration.editor.covers(cells):
        raise InputError("That table is outside the range that this page can show.")
    exploration.under(cells)
    return cells


def loaded(exploration: Exploration, upload: Upload) -> dict[str, float]:
    """Return the cells of a saved table, which is read as `--rewards` would read it."""
    ending = re.search(r"(\.[A-Za-z]{1,8}){0,2}\Z", upload.name[-20:])
    with tempfile.TemporaryDirectory(prefix="nevisim-") as private:
        path = Path(private, f"loaded-table{ending[0] if ending else ''}")
        path.write_bytes(upload.content)
        try:
            return _accepted(exploration, exploration.editor.cells_of(read_rewards(path)))
        except InputError as error:
            cause = str(error).replace(str(path), path.name).replace(path.name, upload.name)
            raise InputError(f"{upload.name} was not loaded. {cause}") from error
