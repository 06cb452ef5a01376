"""Random numbers as a function of (seed, stream, patient, lesion, day), never of call order.

A key is a 64-bit hash. `branch` derives one key from another and a number, so that
`branch(branch(keys(seed, stream, patient), day), lesion)` belongs to that lesion on that day.
`branch` and `uniform` take NumPy arrays, and scalars inside compiled kernels.
"""

from enum import IntEnum, auto
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import ndtri

from .arrays import Array
from .kernels import in_place_kernel, inlined

# The constants of SplitMix64 (Steele, Lea and Flood 2014).
GOLDEN, FIRST, SECOND = np.array(
    [0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64
)
# Kernels look a normal variable up among equally likely values: several times faster.
NORMAL_BITS = 12
_QUANTILES = ndtri((np.arange(1 << NORMAL_BITS) + 0.5) / (1 << NORMAL_BITS))
NORMALS: Array = (_QUANTILES / _QUANTILES.std()).astype(np.float32)


class Stream(IntEnum):
    """Add new streams at the end: the numbers decide every result."""

    PATIENT = auto()
    NEW_NEVI = auto()
    ONSETS = auto()
    MELANOMA = auto()
    LESION = auto()
    SCORE = auto()
    CHANGE = auto()
    ATTENDANCE = auto()
    PREFERENCES = auto()
    POLICY = auto()
    PATIENT_EFFECT = auto()
    EXAMINATION = auto()
    EQUIPMENT = auto()
    PATHOLOGY = auto()


@inlined
def branch(key: Any, number: Any) -> Any:
    mixed = key + np.multiply(np.uint64(number) + np.uint64(1), GOLDEN)  # wraps without a warning
    mixed = (mixed ^ (mixed >> np.uint64(30))) * FIRST
    mixed = (mixed ^ (mixed >> np.uint64(27))) * SECOND
    return mixed ^ (mixed >> np.uint64(31))


@inlined
def uniform(key: Any) -> Any:
    """Strictly between 0 and 1."""
    return ((key >> np.uint64(12)) + 0.5) * 2.0**-52


@inlined
def normal_index(key: Any) -> Any:
    """A position in `NORMALS`."""
    return key >> np.uint64(64 - NORMAL_BITS)


def keys(seed: int, stream: Stream, patient: Array) -> Array:
    patient_keys: Array = branch(_root(seed, stream), patient)
    return patient_keys


@lru_cache(maxsize=256)
def _root(seed: int, stream: Stream) -> Array:
    return np.random.SeedSequence([seed, stream]).generate_state(1, np.uint64)


def uniforms(key: Array, count: int) -> Array:
    """`count` rows of independent numbers, with a column for each key."""
    numbers: Array = uniform(branch(key, np.arange(count)[:, None]))
    return numbers


def arrivals(key: Array, rate: Array, start: float, end: Array) -> tuple[Array, Array]:
    """A Poisson process for each key: how many events it has before `end`, and all their times."""
    counts = np.zeros(len(key), np.int64)
    times = np.empty(int(1.1 * (rate * (end - start)).clip(0).sum()) + 100)  # nearly always enough
    while (events := _arrive(key, rate, start, end, counts, times)) > len(times):
        times = np.empty(events)
    return counts, times[:events]


@in_place_kernel
def _arrive(key: Array, rate: Array, start: float, end: Array, counts: Array, times: Array) -> int:
    """Return the number of events, and put as many of them in `times` as it has room for."""
    events = 0
    for owner in range(len(key)):
        time, count = start, 0
        while rate[owner]:
            time -= np.log(uniform(branch(key[owner], count))) / rate[owner]
            if time >= end[owner]:
                break
            if events < len(times):
                times[events] = time
            events, count = events + 1, count + 1
        counts[owner] = count
    return events
