"""What every analysis returns, and what the terminal, the report and `--out` read from it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from ...cohorts.errors import InputError, suggestion
from ...cohorts.files import as_read, options_in_force
from .provenance import CODE

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Progress = Callable[[str, float], None]  # called with a stage and the share of it that is done


def no_progress(stage: str, done: float) -> None:
    """For callers that show none."""


@dataclass(frozen=True)
class View:
    """A small table for people to read: its headings and cells are already worded."""

    title: str
    frame: pl.DataFrame
    caption: str = ""
    detail: bool = False  # for the report, not the terminal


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


class Result(ABC):
    title: str
    simulated: bool
    run: Run

    @abstractmethod
    def findings(self) -> list[str]:
        """What was found, in plain sentences with their uncertainty. The first leads."""

    @abstractmethod
    def views(self) -> list[View]: ...

    @abstractmethod
    def notes(self) -> list[str]:
        """What was read, left out or assumed."""

    @abstractmethod
    def files(self) -> Mapping[str, pl.DataFrame | pl.LazyFrame | str | bytes]:
        """Tidy tables by file name (.csv or .parquet), and text files."""

    @abstractmethod
    def figures(self) -> dict[str, Callable[[], "Figure"]]:
        """A function that draws each figure, by name. The first is the main one."""

    def plot(self, name: str | None = None) -> "Figure":
        figures = self.figures()
        name = name or next(iter(figures), "")
        if name not in figures:
            raise InputError(f"There is no figure '{name}'. {suggestion(name, list(figures))}")
        return figures[name]()

    def _repr_html_(self) -> str:
        from .page import drawings, report

        return report(self, drawings(self), whole_page=False)
