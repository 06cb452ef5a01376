"""The shared keywords as one object, which is what an analysis passes on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ...cohorts.errors import InputError, check_choice, suggestion
from ...policies.networks import DEVICES
from ..reporting import Progress, no_progress
from .keywords import full_signature

if TYPE_CHECKING:
    from ...policies.rewards import RewardsSource

WEIGHTINGS = ("natural", "balanced")


@dataclass(frozen=True, kw_only=True)
class Options:
    """Every shared keyword, checked, with defaults filled in. `keywords.py` says what they mean."""

    seed: int = 0
    device: str = "auto"
    progress: Progress = no_progress
    rewards: "RewardsSource" = "default"
    weighting: str = "natural"
    settings: Mapping[str, Any] | None = None
    patients: int | None = None
    years: float | None = None
    scores: Any = None
    columns: Mapping[str, str] | None = None
    folds: int = 5
    workers: int | None = None
    scheduler: str | None = None
    store: str | Path | None = None

    def __post_init__(self) -> None:
        check_choice("weighting", self.weighting, WEIGHTINGS)
        check_choice("device", self.device, DEVICES)
        if self.seed < 0:
            raise InputError(f"The seed must be 0 or more, not {self.seed}.")

    @classmethod
    def of(cls, function: Callable[..., Any], keywords: Mapping[str, Any]) -> Self:
        """Return the options of a call to `function`, or raise TypeError at one that it lacks."""
        known = list(full_signature(function).parameters)
        for name in keywords:
            if name not in known:
                raise TypeError(
                    f"{function.__name__}() got an unexpected keyword argument '{name}'. "
                    + suggestion(name, known)
                )
        return cls(**{name: value for name, value in keywords.items() if value is not None})
