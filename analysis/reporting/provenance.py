"""The software that a result was made with."""

import hashlib
import platform
from collections.abc import Iterable
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

LIBRARIES = ("nevisim", "numba", "numpy", "polars", "scikit-learn", "scipy", "simpy", "torch")
PACKAGES = ("cohorts", "policies", "simulator", "analysis")
TEXT_SOURCES, BINARY_SOURCES = (".py", ".json", ".csv", ".toml"), (".safetensors",)


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}


def source_fingerprint(folders: Iterable[Path]) -> str:
    """A hash of the code and built-in data in these folders and below, the same on any system."""
    digest = hashlib.sha256()
    for folder in folders:
        for parts in sorted(path.relative_to(folder).parts for path in folder.rglob("*")):
            path = folder.joinpath(*parts)
            hidden = any(part.startswith(".") for part in parts)  # as editors leave behind
            if path.suffix in TEXT_SOURCES + BINARY_SOURCES and not hidden:
                content = path.read_bytes()
                if path.suffix in TEXT_SOURCES:
                    content = content.replace(b"\r\n", b"\n")  # git may check out either
                digest.update("/".join(parts).encode() + hashlib.sha256(content).digest())
    return digest.hexdigest()


# Taken on import, so that a `git pull` during a long run does not lend it the new code's name.
CODE = source_fingerprint(Path(import_module(f"nevisim.{name}").__path__[0]) for name in PACKAGES)
