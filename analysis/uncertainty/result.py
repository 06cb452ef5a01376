"""What a table of draws says about a decision."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ...cohorts.errors import check_choice
from ..costing import (
    Units,
    cea_view,
    frontier_table,
    increments_view,
    ranked,
    verdict,
    with_net_benefit,
)
from ..reporting import Figures, Result, Run, View, number
from .acceptability import acceptability, wtp_grid
from .draws import Draws
from .evppi import evppi
from .research import Research, ResearchOptions
from .research_value import ResearchValue

FEW_DRAWS = 500
PARAMETERS_SHOWN = 8


def parameter_groups(
    known: Sequence[str], together: Sequence[Sequence[str]]
) -> dict[str, list[str]]:
    """Each parameter alone, and then each group of them that the user wants the value of."""
    for group in together:
        for name in group:
            check_choice("uncertain parameter", name, known)
    groups = [[name] for name in known] + [list(dict.fromkeys(group)) for group in together]
    return {" + ".join(group): group for group in groups if group}


@dataclass(repr=False)
class DrawsAnalysis(Result):
    """The decision that a table of draws supports. Its tables are polars frames."""

    draws: Draws
    wtp: Sequence[float]  # the first leads
    groups: Mapping[str, Sequence[str]]
    units: Units
    run: Run
    noisy: Draws | None = None  # as simulated: the regression for EVPPI removes noise itself
    research: Research | None = None
    title = "Cost-effectiveness under uncertainty"

    def __post_init__(self) -> None:
        self.simulated = self.draws.simulated

    def __repr__(self) -> str:
        return f"{self.title}{' (simulated)' if self.simulated else ''}\n{self.cea}"

    @cached_property
    def cea(self) -> pl.DataFrame:
        """Each strategy's mean cost and effect, place on the frontier, ICER and net benefit."""
        means = zip(self.draws.cost.mean(axis=1), self.draws.effect.mean(axis=1), strict=True)
        return with_net_benefit(frontier_table(self.draws.strategies, list(means)), self.wtp[0])

    @property
    def summary(self) -> pl.DataFrame:
        return self.cea

    @cached_property
    def acceptability(self) -> pl.DataFrame:
        """Each strategy's chance of being best, and the EVPI, by willingness to pay."""
        return acceptability(self.draws, wtp_grid(self.wtp))

    @cached_property
    def evppi(self) -> pl.DataFrame:
        """The value of learning each parameter or group of them, which is capped at the EVPI."""
        found = evppi(self.noisy or self.draws, self.groups, self.wtp)
        most = self.acceptability.select("wtp", "evpi").unique("wtp")
        capped = found.join(most, "wtp", "left", maintain_order="left")
        return capped.with_columns(pl.min_horizontal("evppi", "evpi")).drop("evpi")

    @cached_property
    def _further(self) -> ResearchValue:
        research = self.research or ResearchOptions().plan({}, [], 0)
        evpi = dict(self.acceptability["wtp", "evpi"].rows())
        wanted = {value: evpi[value] for value in self.wtp}
        return ResearchValue(research, self.noisy or self.draws, wanted, self.evppi, self.units)

    @property
    def evsi(self) -> pl.DataFrame:
        """The value of each study that was asked for, by its size and the willingness to pay."""
        return self._further.evsi

    @property
    def trial_power(self) -> pl.DataFrame:
        """The power of the virtual trial, if there is one, by outcome and size."""
        return self._further.trial_power

    @property
    def population_evpi(self) -> pl.DataFrame:
        """The EVPI and each EVPPI for a whole population, if one was given."""
        return self._further.population_evpi

    @cached_property
    def increments(self) -> pl.DataFrame:
        """Differences from the first strategy, with the range of the middle 95% of draws."""
        draws, (first, *others) = self.draws, self.draws.strategies
        measures = {"cost": draws.cost, "effect": draws.effect}
        measures["net_benefit"] = draws.net_benefit(self.wtp[0])
        rows = []
        for position, name in enumerate(others, 1):
            for measure, values in measures.items():
                gap = values[position] - values[0]
                rows.append((name, first, measure, gap.mean(), *np.quantile(gap, [0.025, 0.975])))
        columns = ["strategy", "comparator", "measure", "value", "low", "high"]
        return pl.DataFrame(rows, columns, orient="row")

    @property
    def _compares(self) -> bool:
        return len(self.draws) > 1 and len(self.draws.strategies) > 1

    def findings(self) -> list[str]:
        lead = verdict(self.cea, self.units)
        if not self._compares:
            return [lead]
        here = self.acceptability.filter(wtp=self.wtp[0])
        best = here.filter(strategy=ranked(self.cea)[0]).row(0, named=True)
        share = f"{best['probability_best']:.1%} of {len(self.draws):,} draws"
        sentences = [f"{lead} {best['strategy']} is best in {share}. {self.draws.caution}".strip()]
        likeliest = here.sort("probability_best").row(-1, named=True)
        if likeliest["probability_best"] > best["probability_best"]:
            sentences.append(
                f"{likeliest['strategy']} is best more often, in "
                f"{likeliest['probability_best']:.1%}, but gains less on average."
            )
        worth = f"Perfect information would be worth {self.units.money(best['evpi'])} a person"
        single = self.evppi.filter(
            pl.col("parameters").is_in(self.draws.parameters), wtp=self.wtp[0]
        )
        if len(single) and single["evppi"][0] > 2 * single["standard_error"][0]:
            value = self.units.money(single["evppi"][0])
            worth += f". Of single parameters, {single['parameters'][0]} is worth most: {value}"
        return [*sentences, worth + ".", *self._further.findings()]

    def views(self) -> list[View]:
        title = f"Means over {len(self.draws):,} draws" if len(self.draws) > 1 else "Strategies"
        views = [cea_view(title, self.cea, self.units)]
        if self._compares:
            title = f"Differences from {self.draws.strategies[0]} over the draws"
            caption = "In brackets: the middle 95% of draws. The numbers are in increments.csv."
            views += [increments_view(title, self.increments, self.units, caption)]
            views += [self._acceptability_view(), *self._evppi_views(), *self._further.views()]
        return views

    def _acceptability_view(self) -> View:
        rows = []
        for wtp in self.wtp:
            here = self.acceptability.filter(wtp=wtp)
            shares = [f"{share:.1%}" for share in here["probability_best"]]
            rows.append([f"{wtp:,.10g}", *shares, number(here["evpi"][0], self.units.money_style)])
        first, last = map(self.units.heading, ("Willingness to pay", "EVPI per person"))
        frame = pl.DataFrame(rows, [first, *self.draws.strategies, last], orient="row")
        caption = "The numbers are in acceptability.csv."
        return View("Probability of being best, by willingness to pay", frame, caption)

    def _evppi_views(self) -> list[View]:
        here, style = self.evppi.filter(wtp=self.wtp[0]), self.units.money_style
        leading = pl.int_range(pl.len()) < PARAMETERS_SHOWN
        every, here = (
            len(here),
            here.filter(leading | ~pl.col("parameters").is_in(self.draws.parameters)),
        )
        frame = {
            "Parameters": here["parameters"],
            self.units.heading("EVPPI per person"): [number(v, style) for v in here["evppi"]],
            "Standard error": [number(value, style) for value in here["standard_error"]],
        }
        caption = "By regression on splines. A value within two standard errors of 0 may be noise. "
        caption += f"{every - len(here)} smaller values are not shown. " * (every > len(here))
        caption += "The numbers are in evppi.csv."
        title = f"What is most worth learning, at {self.units.rate(self.wtp[0])}"
        return [View(title, pl.DataFrame(frame), caption)] if len(here) else []

    def notes(self) -> list[str]:
        notes = list(self.draws.notes)
        if self._compares and len(self.draws) < FEW_DRAWS:
            notes.append(
                f"With {len(self.draws):,} draws, a probability may be off by "
                f"{min(1, 0.98 / len(self.draws) ** 0.5):.0%} and EVPPI tends to be too high. "
                f"Use {FEW_DRAWS} or more."
            )
        return notes + self._further.notes()

    def files(self) -> dict[str, pl.DataFrame | pl.LazyFrame | str]:
        frames = {
            "cea.csv": self.cea,
            "increments.csv": self.increments,
            "acceptability.csv": self.acceptability,
            "evppi.csv": self.evppi,
            **self._further.tables(),
        }
        return {
            name: frame.with_columns(simulated=self.simulated)
            for name, frame in frames.items()
            if len(frame)
        }

    def figures(self) -> Figures:
        from ..costing import plane_figure
        from .figures import acceptability_figure, information_figure

        draws, wtp, units, simulated = self.draws, self.wtp[0], self.units, self.simulated
        cloud = draws.effect, draws.cost
        figures = {"plane": lambda: plane_figure(self.cea, units, simulated, draws=cloud)}
        if not self._compares:
            return figures
        curves = self.acceptability
        return figures | {
            "acceptability": lambda: acceptability_figure(curves, wtp, units, simulated),
            "information": lambda: information_figure(curves, self.evppi, draws, wtp, units),
            **self._further.figures(),
        }
