"""Finding a registered analysis by its public name."""

import nevisim

from ...analysis.interface import ANALYSES, Analysis
from .folders import REPORT
from .record import RECORD


def find_analysis(name: object) -> Analysis | None:
    if name not in dir(nevisim):
        return None
    getattr(nevisim, str(name))  # loading a public name registers it
    return ANALYSES.get(str(name))


def usual_files(name: str) -> list[str]:
    """Return the files that `--out` usually gets from the analysis of this name."""
    found = find_analysis(name)
    return [RECORD, REPORT, *(found.writes if found else ())]
