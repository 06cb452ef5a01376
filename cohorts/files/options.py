"""The options, such as an encoding, under which tables are being read."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from typing import Any

_IN_FORCE: ContextVar[dict[str, Any]] = ContextVar("file_options")


@contextmanager
def adding_options(options: Mapping[str, Any]) -> Iterator[None]:
    """Put options, which `file_options` has checked, in force for the `with` block."""
    token = _IN_FORCE.set(options_in_force() | dict(options))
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
