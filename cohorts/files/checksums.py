"""Telling whether saved weights are still as they were written."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import InputError

# Layers that start at zero, and may stay there, fill at most 4% of a network without a break.
LONGEST_ZEROS, FEWEST_VALUES = 0.1, 256


def checksum(tensors: Mapping[str, Array], description: Any) -> str:
    """The SHA-256 of a network's tensors and of the JSON values that say how to use them."""
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for name, values in sorted(tensors.items()):
        digest.update(json.dumps([name, values.dtype.str, values.shape]).encode())
        digest.update(values.tobytes())
    return digest.hexdigest()


def check_undamaged(
    path: Path, tensors: Mapping[str, Array], description: Any, saved: str | None
) -> None:
    """Refuse weights that fail their checksum or, where none was `saved`, are plainly damaged."""
    for name, values in tensors.items():
        if not np.isfinite(values).all():
            raise InputError(f"{path} is damaged: '{name}' holds values that are not numbers.")
    if saved is None and _blanked(tensors):
        raise InputError(f"{path} is damaged: a long part of it is zeros. Copy or train it again.")
    if saved not in (None, checksum(tensors, description)):
        raise InputError(f"{path} is damaged: it fails its checksum. Copy or train it again.")


def _blanked(tensors: Mapping[str, Array]) -> bool:
    """Whether zeros run on too long. A file holds the tensors of each type in order of name."""
    arrays = [values for _, values in sorted(tensors.items()) if values.ndim]
    for dtype in {values.dtype for values in arrays}:
        zero = np.concatenate([values.ravel() == 0 for values in arrays if values.dtype == dtype])
        edges = np.flatnonzero(np.diff(zero, prepend=False, append=False))
        longest = (edges[1::2] - edges[::2]).max(initial=0)
        if len(zero) >= FEWEST_VALUES and longest > LONGEST_ZEROS * len(zero):
            return True
    return False
