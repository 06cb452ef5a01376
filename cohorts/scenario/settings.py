"""Validated settings that carry their unit and source."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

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


def setting(default: Any, unit: str, source: str = ASSUMPTION, **bounds: Any) -> Any:
    """`bounds` are pydantic's: ge, gt, le and lt."""
    return Field(default, title=unit, description=source, **bounds)


def share(default: float | None, of: str, source: str = ASSUMPTION) -> Any:
    return setting(default, f"share of {of}", source, ge=0, le=1)
