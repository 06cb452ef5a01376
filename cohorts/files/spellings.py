"""Numbers and dates as people write them."""

import re
from datetime import date, datetime, timedelta

import polars as pl

_GROUPS = r"[1-9]\d{0,2}(?:MARK\d{3})+|[1-9]\d?(?:MARK\d\d)+MARK\d{3}"  # western, or Indian
_TIME = r"[T\s,]\s*\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([AaPp][Mm])?\s*(Z|UTC|GMT)?\s*([+-][\d:]+)?$"
_WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*"
CURRENCY_SIGN = r"\b[A-Z]{1,3}\$|\$(?:AUD?|A|CAD?|C|USD?|NZD?)|\p{Sc}"  # A$, US$ and $NZ too
_CURRENCY_CODE = r"USD|EUR|GBP|CHF|AUD|CAD|NZD|SEK|NOK|DKK|PLN|CZK|JPY|CNY|BRL|ZAR|kr\.?|zł"
_EXCEL_DAY_ZERO = date(1899, 12, 30)
DATE_ORDERS = {"dmy": "%d %m %Y", "mdy": "%m %d %Y", "ymd": "%Y %m %d"}
_UNMISTAKABLE = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")


def plain_numbers(text: pl.Series) -> pl.Series:
    """Without currency signs or spaces between thousands, and with an ordinary minus sign."""
    return (
        text.str.replace_all(f"{CURRENCY_SIGN}|{_CURRENCY_CODE}", "")
        .str.replace_all(r"(\d)[\s'\u2019](\d{3})\b", "$1$2")
        .str.replace_all(r"(\d)[\s'\u2019](\d{3})\b", "$1$2")  # matches cannot overlap
        .str.replace_all(r"[\u2212\u2013]", "-")
        .str.strip_chars()
        .str.replace(r"^\((.*)\)$", "-$1")
        .str.replace(r"^([\d.,]+)-$", "-$1")
        .str.replace(r"^([+-])\s+", "$1")
    )


def as_numbers(plain: pl.Series, decimal: str) -> pl.Series:
    """The values under one decimal mark, "point" or "comma". Null where that makes no sense."""
    mark, group = (r"\.", ",") if decimal == "point" else (",", r"\.")
    whole = rf"(?:\d+|{_GROUPS.replace('MARK', group)})"
    valid = plain.str.contains(rf"^[+-]?({whole}({mark}\d*)?|{mark}\d+)([eE][+-]?\d+|\s*%)?$")
    digits = plain.str.replace_all(group, "").str.replace(mark, ".").str.replace(r"\s*%$", "e-2")
    return digits.cast(pl.Float64, strict=False).set(~valid.fill_null(False), None)


def without_time(text: pl.Series) -> pl.Series:
    return text.str.replace(_TIME, "")


def as_dates(text: str) -> dict[str, date]:
    """The date that a spelling means under each order of day, month and year that fits it."""
    if re.fullmatch(r"[2-6]\d{4}(\.\d+)?", text):  # a spreadsheet's date that lost its format
        return dict.fromkeys(DATE_ORDERS, _EXCEL_DAY_ZERO + timedelta(int(float(text))))
    plain = re.sub(rf"{_WEEKDAY}|(?<=\d)(st|nd|rd|th)\b|\bof\b", " ", text.lower())
    plain = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", plain)
    plain = re.sub(r"([a-z]{3})(?:tember|ember|ober|r?uary|ust|ch|il|[tey])?", r" \1 ", plain)
    plain = " ".join(re.sub(r"[-/.,]", " ", plain).split())
    for layout in _UNMISTAKABLE:
        if day := _parse(plain, layout):
            return dict.fromkeys(DATE_ORDERS, day)
    days = {
        order: _parse(plain, layout) or _parse(plain, layout.replace("%Y", "%y"))
        for order, layout in DATE_ORDERS.items()
    }
    return {order: day for order, day in days.items() if day}


def _parse(text: str, layout: str) -> date | None:
    try:
        return datetime.strptime(text, layout).date()
    except ValueError:
        return None
