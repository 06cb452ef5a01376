"""A first-come, first-served appointment book with a daily capacity."""

from typing import NamedTuple

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.kernels import inlined


class Book(NamedTuple):
    """Slot number `s` falls on day `floor(s / per_day)`, so capacity may be fractional."""

    per_day: float  # infinite where there is no limit
    free: Array  # one number: the first slot that is not taken


def open_book(per_day: float | None) -> Book:
    return Book(np.inf if per_day is None else float(per_day), np.zeros(1, np.int64))


@inlined
def take_slot(book: Book, ready: int) -> int:
    """Return the day given to a request. Requests come in order of the day they are ready."""
    if book.per_day == np.inf:
        return int(ready)
    slot = max(int(np.ceil(ready * book.per_day - 1e-9)), book.free[0])
    book.free[0] = slot + 1
    return int(min(np.floor((slot + 1e-9) / book.per_day), 1e9))
