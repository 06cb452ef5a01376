"""Users' text and scores, made fit to show."""

import re
from math import log10

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\uffff]")


def printable(text: str) -> str:
    """Characters that would steer a terminal or reverse the text are spelled out, as in \\x1b."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def score_text(score: float, digits: int = 3) -> str:
    """A number to so many significant digits, and one more for each leading 9 of a score."""
    nines = int(-log10(1 - score)) if 0.99 <= score < 1 else 0
    return f"{score:.{min(digits + nines, 17)}g}"
