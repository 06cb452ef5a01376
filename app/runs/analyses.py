"""Finding a registered analysis by its public name."""

import pkgutil
from importlib import import_module

from ... import analysis
from ...analysis.interface import ANALYSES, Analysis
from .folders import REPORT
from .record import RECORD


def find_analysis(name: object) -> Analysis | None:
    """Return the analysis that some subpackage of `analysis` exports under this name, if any."""
    for found in pkgutil.iter_modules(analysis.__path__, f"{analysis.__name__}."):
        if name in getattr(subpackage := import_module(found.name), "__all__", ()):
            getattr(subpackage, str(name))  # loading it is what registers it
    return ANALYSES.get(str(name))


def usual_files(name: str) -> list[str]:
    """Return the files that `--out` usually gets from the analysis of this name."""
    found = find_analysis(name)
    return [RECORD, REPORT, *(found.writes if found else ())]
