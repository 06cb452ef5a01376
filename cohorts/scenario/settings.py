"""Validated settings that carry their unit, source and uncertainty."""

from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, field_validator
from pydantic.fields import FieldInfo

ASSUMPTION = "assumption"


class Section(BaseModel):
    """A table of a scenario file."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_booleans(cls, value: Any) -> Any:
        if isinstance(value, bool):  # pydantic would read true as 1
            raise ValueError("true or false makes no sense here")
        return value


class Doubt(NamedTuple):
    """How uncertain a default is. The default is the mean, unless a `mean` is given."""

    distribution: str
    spread: float  # the SD, as a share of the mean (gamma) or of its distance from 0 or 1 (beta)
    source: str = ASSUMPTION
    mean: float | None = None  # for a default that is unset, or lies at one of its limits


def gamma(spread: float) -> Doubt:
    return Doubt("gamma", spread)


def beta(spread: float) -> Doubt:
    return Doubt("beta", spread)


def setting(
    default: Any, unit: str, source: str = ASSUMPTION, *, doubt: Doubt | None = None, **bounds: Any
) -> Any:
    """Declare a setting, which can then be set, swept and drawn with no further code.

    `bounds` are pydantic's: ge, gt, le and lt.
    """
    field: Any = Field(default, title=unit, description=source, **bounds)
    field.metadata += [doubt] if doubt else []
    return field


def share(
    default: float | None, of: str, source: str = ASSUMPTION, doubt: Doubt | None = None
) -> Any:
    """Declare a setting that lies from 0 to 1."""
    return setting(default, f"share of {of}", source, doubt=doubt, ge=0, le=1)


def doubt_about(field: FieldInfo) -> Doubt | None:
    """Return the uncertainty that a setting was declared with."""
    return next((entry for entry in field.metadata if isinstance(entry, Doubt)), None)
