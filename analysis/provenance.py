"""The software that a result was made with."""

import platform
from importlib.metadata import version

LIBRARIES = ("nevisim", "numba", "numpy", "polars", "scikit-learn", "scipy", "simpy", "torch")


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
