"""A first-come, first-served appointment book with a daily capacity."""

import numpy as np

from ...cohorts.arrays import Array


class Book:
    """Slot number `s` falls on day `floor(s / per_day)`, so capacity may be fractional."""

    def __init__(self, per_day: float | None) -> None:
        self.per_day, self._free = per_day, 0

    def take(self, ready: Array) -> Array:
        """The day given to each request. Requests come in order of the day they are ready."""
        if self.per_day is None or not len(ready):
            return ready
        place = np.arange(len(ready))
        earliest = np.ceil(ready * self.per_day - 1e-9).astype(np.int64).clip(self._free)
        slots = np.maximum.accumulate(earliest - place) + place
        self._free = int(slots[-1]) + 1
        days: Array = np.floor((slots + 1e-9) / self.per_day).clip(max=1e9).astype(np.int64)
        return days
