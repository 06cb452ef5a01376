"""The record of an analysis's run, and how it tells of its progress."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...cohorts.files import as_read, options_in_force
from .provenance import CODE

Progress = Callable[[str, float], None]  # called with a stage and the share of it that is done


def no_progress(stage: str, done: float) -> None:
    """For callers that show none."""


@dataclass(frozen=True)
class Run:
    """What it takes to repeat an analysis."""

    function: str  # its public name
    arguments: dict[str, Any]  # resolved, and fit for JSON
    inputs: tuple[Path, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)  # what was fitted or derived
    folder: Path = field(default_factory=Path.cwd)  # where relative paths start
    file_options: dict[str, Any] = field(default_factory=options_in_force)
    cautions: list[str] = field(default_factory=list)  # how a repeat differs from its original
    scenario_files: tuple[Path, ...] = ()  # read, but not needed again: `arguments` holds them
    code: str = CODE  # the fingerprint of nevisim's source

    def __post_init__(self) -> None:
        object.__setattr__(self, "inputs", tuple(map(as_read, self.inputs)))

    @property
    def files_read(self) -> list[Path]:
        """The files that saving this run must not replace."""
        return [self.folder / path for path in (*self.inputs, *self.scenario_files)]
