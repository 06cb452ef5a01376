"""Random numbers as a function of (seed, stream, patient, lesion, day), never of call order.

A key is a 64-bit hash. `branch` derives one key from another and a number, so that
`branch(branch(keys(seed, stream, patient), day), lesion)` belongs to that lesion on that day.
`branch` and `uniform` take NumPy arrays, and scalars inside compiled kernels.
"""

from enum import IntEnum, auto
from typing import Any

import numpy as np
from numba.extending import register_jitable
from scipy.special import ndtri

from .arrays import Array
from .kernels import kernel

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


@register_jitable
def branch(key: Any, number: Any) -> Any:
    mixed = key + np.multiply(np.uint64(number) + np.uint64(1), GOLDEN)  # wraps without a warning
    mixed = (mixed ^ (mixed >> np.uint64(30))) * FIRST
    mixed = (mixed ^ (mixed >> np.uint64(27))) * SECOND
    return mixed ^ (mixed >> np.uint64(31))


@register_jitable
def uniform(key: Any) -> Any:
    """Strictly between 0 and 1."""
    return ((key >> np.uint64(12)) + 0.5) * 2.0**-52


@register_jitable
def normal_index(key: Any) -> Any:
    """A position in `NORMALS`."""
    return key >> np.uint64(64 - NORMAL_BITS)


def keys(seed: int, stream: Stream, patient: Array) -> Array:
    root = np.random.SeedSequence([seed, stream]).generate_state(1, np.uint64)
    patient_keys: Array = branch(root, patient)
    return patient_keys


def uniforms(key: Array, count: int) -> Array:
    """`count` rows of independent numbers, with a column for each key."""
    numbers: Array = uniform(branch(key, np.arange(count)[:, None]))
    return numbers


@kernel
def arrivals(key: Array, rate: Array, start: float, end: Array) -> tuple[Array, Array]:
    """A Poisson process for each key: how many events it has before `end`, and all their times."""
    counts, times = np.zeros(len(key), np.int64), []
    for owner in np.flatnonzero(rate):
        time = start
        while True:
            time -= np.log(uniform(branch(key[owner], counts[owner]))) / rate[owner]
            if time >= end[owner]:
                break
            times.append(time)
            counts[owner] += 1
    return counts, np.array(times)
