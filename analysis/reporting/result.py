"""What every analysis returns, and what the terminal, the report and `--out` read from it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import polars as pl

from ...cohorts.errors import InputError, suggestion
from .page import Content, render
from .pictures import Drawing
from .run import Run
from .terms import TERMS
from .view import View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Figures = dict[str, Callable[[], "Figure"]]  # a function that draws each figure, by name


class Result(ABC):
    """What an analysis found. `nevisim.save` writes it, and a notebook shows it as a report.

    Attributes:
        title: The kind of analysis, in words.
        simulated: Whether the patients were generated.
        run: The arguments and input files from which the result can be made again.
    """

    title: str
    simulated: bool
    run: Run

    @abstractmethod
    def findings(self) -> list[str]:
        """What was found, in plain sentences with their uncertainty. The first leads."""

    @abstractmethod
    def views(self) -> list[View]:
        """Return the small, worded tables that the terminal and the report show."""

    @abstractmethod
    def notes(self) -> list[str]:
        """What was read, left out or assumed."""

    @abstractmethod
    def files(self) -> Mapping[str, pl.DataFrame | pl.LazyFrame | str | bytes]:
        """Tidy tables by file name (.csv or .parquet), and text files."""

    def basis(self) -> list[str]:
        """How sure the findings are, and what they rest on. The terminal shows the first."""
        return []

    def descriptions(self) -> dict[str, str]:
        """What each strategy does, in a sentence, by its name."""
        return {}

    def brief_notes(self) -> list[str]:
        """The notes that the terminal shows too: at least those on what was left out."""
        return self.notes()

    def terms(self) -> dict[str, str]:
        """The meaning of each word that is explained where it first appears."""
        return dict(TERMS)

    def figures(self) -> Figures:
        """A function that draws each figure, by name. The first is the main one."""
        return {}

    def plot(self, name: str | None = None) -> "Figure":
        """Draw one of the result's figures.

        Args:
            name: A key of `figures()`. The default is the main figure.

        Returns:
            A matplotlib figure.

        Raises:
            InputError: If there is no figure of that name.
        """
        from .layout import fitted

        figures = self.figures()
        name = name or next(iter(figures), "")
        if name not in figures:
            raise InputError(f"There is no figure '{name}'. {suggestion(name, list(figures))}")
        return fitted(figures[name]())

    def _repr_html_(self) -> str:
        return report(self, drawings(self), whole_page=False)


def drawings(result: Result) -> list[Drawing]:
    """Return each figure, drawn once for both its own file and the report."""
    return [Drawing.of(name, draw) for name, draw in result.figures().items()]


def report(result: Result, figures: Sequence[Drawing], *, whole_page: bool = True) -> str:
    """Return the result as an HTML page or, for a notebook, as that page's content alone."""
    content = Content(
        title=result.title,
        simulated=result.simulated,
        run=result.run,
        findings=result.findings(),
        basis=result.basis(),
        descriptions=result.descriptions(),
        notes=result.notes(),
        views=result.views(),
        terms=result.terms(),
    )
    return render(content, figures, whole_page)
