"""Settings as people type them: percentages, and lists of numbers."""

import re
from decimal import Decimal
from typing import Any

from pydantic.fields import FieldInfo

from ..errors import InputError
from .distributions import limits

PERCENTAGE = re.compile(r"\s*([+-]?(?:\d+\.?\d*|\.\d+))\s*%\s*")
LISTS = ("economics.uptake", "economics.age_bands", "economics.nevus_bands")


def is_share(key: str, field: FieldInfo) -> bool:
    """Whether a percentage makes sense for a setting: a share, a chance, a utility or a rate."""
    bounded = limits(field)[1] <= 1 and not key.endswith("_mm")
    return bounded or key in ("economics.uptake", "melanoma.rate")


def typed_numbers(key: str, field: FieldInfo, value: Any) -> Any:
    """Return a setting's value with "3.5%" read as 0.035, and "[20%, 1]" or 0.5 as a list."""
    if key not in LISTS or isinstance(value, dict):
        return _fraction(key, field, value)
    if isinstance(value, str):
        items = value.strip("[] ")
        value = [item.strip() for item in items.split(",")] if items else []
    value = value if isinstance(value, list | tuple) else [value]
    return [_fraction(key, field, item) for item in value]


def _fraction(key: str, field: FieldInfo, value: Any) -> Any:
    percentage = PERCENTAGE.fullmatch(value) if isinstance(value, str) else None
    if percentage is None:
        return value
    if not is_share(key, field):
        raise InputError(f"{key} is {value!r}, but it is not a share. Its unit is: {field.title}.")
    if percentage[1].startswith("+") or Decimal(percentage[1]) > 100:
        raise InputError(
            f"{key} is {value!r}. A percentage is the value itself, from 0% to 100%, and never a "
            "change from the base value."
        )
    return float(Decimal(percentage[1]) / 100)  # exactly the number that "0.035" gives
