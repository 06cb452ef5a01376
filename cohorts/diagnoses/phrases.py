"""Reading the class of a lesion from its name or from a pathologist's phrase."""

import re
import unicodedata
from functools import cache, lru_cache

from . import names
from .classes import BENIGN_KINDS, Diagnosis

MAX_PHRASE = 200  # characters; a longer text is a report, not a diagnosis


@lru_cache(4096)
def named(text: str, *, phrases: bool = True) -> Diagnosis | None:
    """The class that a name, an abbreviation or a pathologist's phrase stands for, if it is known.

    Without `phrases`, only a name and its subtypes are read, as befits the name of a column.
    """
    if len(text) > MAX_PHRASE:
        return None
    words = _without_millimetres(text)
    return next((kind for kind in Diagnosis if _pattern(kind, phrases).fullmatch(words)), None)


def mentioned(text: str) -> Diagnosis | None:
    """Return a class that is named anywhere in a text, melanoma first. It may yet be denied."""
    if "melanom" in text.lower():
        return Diagnosis.MEL
    words = _without_millimetres(text[:MAX_PHRASE])
    found = (kind for kind, own in names.NAMES.items() if re.search(rf"\b{_any_of(own)}\b", words))
    return next((Diagnosis[kind] for kind in found), None)


def is_indeterminate(text: str) -> bool:
    """Return whether a text says that the lesion is neither clearly benign nor malignant."""
    return bool(re.search(_any_of(names.INDETERMINATE), text[:MAX_PHRASE].lower()))


def plain_words(text: str) -> str:
    """Lower case, without accents or punctuation. A last hyphen stays: it may mean "negative"."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.lower()))
    return " ".join(re.sub(r"[_,;:.'\u2019()]|[-\u2013](?= *\w)", " ", plain).split())


def _without_millimetres(text: str) -> str:
    """Plain words with "#" for a measurement, so that its unit is not read as melanoma's MM."""
    words = plain_words(re.sub(r"(?i)\d*[.,]?\d+(?= ?(mm\b|to \d))( ?mm\b)?", " # ", text))
    return re.sub(r"\b(breslow|thickness|depth) mm\b", r"\1 #", words)


@cache
def _pattern(kind: Diagnosis, phrases: bool) -> re.Pattern[str]:
    """At least one name of the class among words that fit it, and then any denials."""
    details = [names.SUBTYPES[kind.name], names.ANY_SUBTYPE]
    if phrases:
        details += [names.REPORT_WORDS.get(kind.name, ""), names.ANY_REPORT_WORD]
    name, detail = _any_of(names.NAMES[kind.name]), _any_of(*details)
    affirmed = f"(?:{detail} )*{name}(?: (?:{name}|{detail}))*"
    denied = _any_of(names.DENIED_OF_BENIGN if kind in BENIGN_KINDS else names.DENIED_OF_CANCER)
    denial = f"{names.DENIAL} {denied}(?: or {denied})*"
    return re.compile(f"{affirmed}(?: {denial}(?: {detail})*)*" if phrases else affirmed)


def _any_of(*lists: str) -> str:
    entries = (entry for text in lists for entry in re.split(r",\s+", text) if entry)
    return f"(?:{'|'.join(dict.fromkeys(entries))})"
