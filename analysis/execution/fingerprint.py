"""What a stored part was made from, as one hash."""

import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from joblib.hashing import NumpyHasher

from ...cohorts.files import hash_as_read
from ..reporting import CODE, LIBRARIES


class _Hasher(NumpyHasher):  # type: ignore[misc]
    def save(self, value: Any) -> None:
        """A tensor would be hashed with its place in memory, which differs in every run."""
        torch = sys.modules.get("torch")
        tensor = torch is not None and isinstance(value, torch.Tensor)
        super().save(value.detach().cpu().numpy() if tensor else value)


def fingerprint(*values: Any, files: Iterable[Path] = ()) -> str:
    return str(_Hasher("sha256").hash((values, [hash_as_read(path) for path in files])))[:40]


@cache
def code_version() -> str:
    """Changes with any source file, built-in model, or library that does arithmetic."""
    libraries = [version(name).partition("+")[0] for name in LIBRARIES]
    return fingerprint(sys.version_info[:2], libraries, CODE)
