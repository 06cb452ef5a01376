"""The one error that users are meant to see."""

from collections.abc import Sequence
from difflib import get_close_matches
from importlib.util import find_spec

MOST_LISTED = 20


class InputError(ValueError):
    """Something the user gave is wrong. The message says where, and why."""


def suggestion(word: str, known: Sequence[str]) -> str:
    """Return a sentence for an error message: the nearest known word, or else a list of them."""
    if near := get_close_matches(word, known, n=1):
        return f"Did you mean '{near[0]}'?"
    more = f" and {len(known) - MOST_LISTED:,} more" if len(known) > MOST_LISTED else ""
    return f"Choose from: {', '.join(known[:MOST_LISTED])}{more}."


def check_choice(what: str, word: str, known: Sequence[str]) -> None:
    if word not in known:
        raise InputError(f"There is no {what} '{word}'. {suggestion(word, known)}")


def check_version(what: str, given: object, newest: int) -> int:
    """Return a stored file's format version, which may be written as a number or as text."""
    if str(given) not in map(str, range(1, newest + 1)):
        raise InputError(f"This nevisim reads {what} formats up to {newest}, not {given!r}.")
    return int(str(given))


def require(module: str, extra: str) -> None:
    """Stop with the command that installs an optional dependency, if it is missing."""
    if find_spec(module) is None:
        raise InputError(f'This needs {module}. In the checkout, run: pip install ".[{extra}]"')
