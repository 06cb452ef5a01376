"""The one place where an analysis says how its runs are saved and repeated."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

# A run's record may come from anyone, so it says what to work out, and never where data is to be
# sent or written. That rules out `workers`, `scheduler` and `store`.
SHARED_REPEATS = "seed device rewards weighting settings patients years scores columns folds"


class Analysis(NamedTuple):
    function: Callable[..., Any]
    repeats: frozenset[str]
    writes: tuple[str, ...]


ANALYSES: dict[str, Analysis] = {}  # by public name; each enters when its module is loaded


def analysis(*, repeats: str, writes: str = "") -> Callable[[Function], Function]:
    """Register a public function that returns a `Result`. The function itself is not changed.

    Args:
        repeats: Those of its own parameters that `repeat` may take from a record, separated by
            spaces. Leave out any that says where to write or send something.
        writes: The files that its result usually saves, separated by spaces. If `--out` holds a
            user's file of such a name, the command stops before its work and not after.
    """

    def register(function: Function) -> Function:
        allowed = frozenset(f"{repeats} {SHARED_REPEATS}".split())
        ANALYSES[function.__name__] = Analysis(function, allowed, tuple(writes.split()))
        return function

    return register
