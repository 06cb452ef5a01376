"""The result of `economics` for one scenario."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from ...cohorts.errors import InputError
from ...cohorts.scenario import Economics, Scenario, to_toml
from ..costing import (
    ITEMS,
    THRESHOLDS_SHOWN,
    Appraisal,
    Units,
    cea_view,
    increments_view,
    item_label,
    ranked,
    verdict,
    with_net_benefit,
)
from ..reporting import Figures, Result, Run, View, number
from ..simulation import settings_view
from ..uncertainty import DrawsAnalysis, Uncertainty, base_leads, ranking_sentence
from .cheers import cheers_view

BUDGET_YEARS_SHOWN = 5
OUTCOMES = {
    "cost_undiscounted": ("Cost", ",.0f"),
    "effect_undiscounted": ("QALYs", ".4f"),
    "life_years_undiscounted": ("Life-years", ".4f"),
    "melanoma_death_risk": ("Die of melanoma", ".2%"),
    "visits_per_patient": ("Visits", ".1f"),
    "recalls_per_patient": ("Recalls", ".1f"),
    "excisions_per_patient": ("Excisions", ".2f"),
}
LEADS = {
    "net_benefit_lead": "Lead",
    "monte_carlo_error": "Its Monte Carlo error",
    "parameter_sd": "SD from parameters",
    "noise_sd": "SD of one cohort's noise",
}


@dataclass(repr=False)
class CostEffectiveness(Result):
    """The costs and QALYs of strategies. Tables are polars frames, with amounts for each patient.

    Attributes:
        cea: Cost, effect, place on the frontier, ICER and net benefit. With draws, their mean.
        summary: The base case, also undiscounted, with life-years and the use of services.
        increments: Paired differences from the first strategy, with 95% Monte Carlo intervals.
        breakdown: The cost of each item, such as visits or treatment.
        budget: Undiscounted spending on the scenario's budget population, year by year.
        draws: Each draw's parameters, costs and QALYs. This and the next two need `draws=`.
        acceptability: Each strategy's chance of being best, and the EVPI, by willingness to pay.
        evppi: The value of learning each parameter, or group of parameters.
    """

    base: Appraisal
    wtp: Sequence[float]
    uncertainty: Uncertainty | None
    run: Run
    title = "Cost-effectiveness of surveillance"
    simulated = True

    def __repr__(self) -> str:
        return f"{self.title} (simulated)\n{self.cea}"

    @property
    def scenario(self) -> Scenario:
        return self.base.ledger.scenario

    @property
    def units(self) -> Units:
        return Units(self.scenario.economics.currency, "QALY", "QALYs")

    @cached_property
    def _drawn(self) -> DrawsAnalysis:
        if self.uncertainty is None:
            raise InputError("This needs parameter uncertainty: run economics with draws=1000.")
        sampled, groups = self.uncertainty.sampled, self.uncertainty.plan.groups
        return DrawsAnalysis(sampled.draws, self.wtp, groups, self.units, self.run, sampled.noisy)

    @property
    def cea(self) -> pl.DataFrame:
        return self._drawn.cea if self.uncertainty else self.base.cea

    @property
    def summary(self) -> pl.DataFrame:
        return self.base.summary

    @property
    def increments(self) -> pl.DataFrame:
        return self.base.increments

    @property
    def breakdown(self) -> pl.DataFrame:
        return self.base.breakdown

    @property
    def budget(self) -> pl.DataFrame:
        return self.base.budget

    @property
    def draws(self) -> pl.DataFrame:
        return self._drawn.draws.to_frame()

    @property
    def acceptability(self) -> pl.DataFrame:
        return self._drawn.acceptability

    @property
    def evppi(self) -> pl.DataFrame:
        return self._drawn.evppi

    @cached_property
    def monte_carlo(self) -> pl.DataFrame:
        """The best strategy's lead in net benefit over each other, with its standard error."""
        best, *others = ranked(self.cea)
        if self.uncertainty:
            return self.uncertainty.leads(best, others)
        return base_leads(self.base, best, others)

    def findings(self) -> list[str]:
        lead, *rest = (
            self._drawn.findings() if self.uncertainty else [verdict(self.cea, self.units)]
        )
        if self.monte_carlo.is_empty():
            return [lead]
        sample = self.uncertainty or self.base.ledger
        noise = ranking_sentence(
            self.monte_carlo, self.units, sample.too_small, sample.independent_units
        )
        return [f"{lead} {noise}", *rest]

    def views(self) -> list[View]:
        base, units, patients = self.base, self.units, self.base.ledger.patients
        title = f"Base case: discounted, for each of {patients:,} patients"
        views = [cea_view(title, base.cea, units)]
        if len(base.increments):
            title = f"Paired differences from {base.increments['comparator'][0]}"
            caption = "In brackets: 95% Monte Carlo intervals. They show simulation noise only."
            caption = "" if base.ledger.too_small else caption
            views.append(increments_view(title, base.increments, units, caption))
        views += [self._outcomes_view(), self._breakdown_view(), self._budget_view()]
        if len(self.wtp) > 1:
            views.append(self._thresholds_view())
        if self.uncertainty:
            views = [replace(view, detail=at > 0) for at, view in enumerate(views)]
            drawn = [*self._drawn.views(), *self._leads_views()]
            views = [*drawn, *views, self.uncertainty.view()]
        cheers = cheers_view(base.ledger, self.uncertainty, self.findings())
        return [*views, cheers, settings_view(self.scenario, economics=True)]

    def _outcomes_view(self) -> View:
        columns = {
            heading: [number(value, style) for value in self.summary[name]]
            for name, (heading, style) in OUTCOMES.items()
        }
        frame = pl.DataFrame({"Strategy": self.summary["policy"], **columns})
        return View("Undiscounted, for each patient", frame)

    def _breakdown_view(self) -> View:
        wide = self.breakdown.pivot("item", index="strategy", values="cost")
        columns = {item_label(item): [number(cost) for cost in wide[item]] for item in ITEMS}
        frame = pl.DataFrame({"Strategy": wide["strategy"], **columns})
        return View(self.units.heading("Discounted cost for each patient"), frame)

    def _budget_view(self) -> View:
        shown = self.budget.filter(pl.col("year") <= BUDGET_YEARS_SHOWN)
        first, *others = shown.partition_by("strategy")
        rows = [[f"{first['strategy'][0]} (whole cost)", *map(number, first["cost"])]]
        rows += [[o["strategy"][0], *(number(v, "+z,.0f") for v in o["impact"])] for o in others]
        frame = pl.DataFrame(
            rows, ["Strategy", *(f"Year {y}" for y in first["year"])], orient="row"
        )
        people = self.scenario.economics.budget_population
        title = self.units.heading(f"Budget impact of {people:,} people who enter together")
        caption = "Undiscounted. Later rows are differences from the first"
        if error := shown.select(pl.max("standard_error")).item():
            caption += f", with Monte Carlo standard errors of up to {error:,.0f}"
        return View(title, frame, caption + ".")

    def _thresholds_view(self) -> View:
        columns = {"Strategy": self.cea["strategy"].to_list()}
        for wtp in self.wtp[:THRESHOLDS_SHOWN]:
            benefit = with_net_benefit(self.cea, wtp)["net_benefit"]
            columns[f"At {wtp:,.10g}"] = [number(value - benefit[0], "+z,.0f") for value in benefit]
        title = self.units.heading(f"Net benefit over {columns['Strategy'][0]}")
        return View(title, pl.DataFrame(columns))

    def _leads_views(self) -> list[View]:
        if (leads := self.monte_carlo).is_empty():
            return []
        columns = {heading: [number(v) for v in leads[name]] for name, heading in LEADS.items()}
        title = self.units.heading(f"Noise and uncertainty in the lead of {leads['strategy'][0]}")
        return [View(title, pl.DataFrame({"Over": leads["comparator"], **columns}))]

    def notes(self) -> list[str]:
        prices, cohort = self.scenario.economics, self.scenario.cohort
        span = prices.time_horizon_years
        paying = [name for name, own in self.base.prices.items() if own.ai_fee]
        notes = [
            f"All patients are simulated. Surveillance lasts {cohort.years:g} years; costs and "
            f"QALYs count over {f'{span:g} years' if span else 'the lifetime'}, in "
            f"{prices.price_year} {prices.currency}, discounted at "
            f"{100 * prices.cost_discount_rate:g}% and "
            f"{100 * prices.effect_discount_rate:g}% a year.",
            f"The AI's fee is charged to: {', '.join(paying) or 'no strategy'}.",
            *self.base.ledger.notes,
            *self.base.ledger.noise_notes(),
            *self._assumptions(),
        ]
        if self.uncertainty is None:
            return [*notes, "Every setting is at its mean. --draws 1000 adds their uncertainty."]
        notes += [*self.uncertainty.notes(), *self._drawn.notes()]
        noisy = self.monte_carlo.filter(pl.col("noise_sd") > pl.col("parameter_sd"))
        if len(noisy) and self.uncertainty.sampled.noise is not None:
            notes.append(
                "A draw's noise exceeds the spread from the parameters, so acceptability and EVPI "
                "lean on its removal. Check them with a larger --draw-patients."
            )
        return notes

    def _assumptions(self) -> list[str]:
        prices = self.scenario.economics
        priced = {
            name: field
            for name, field in Economics.model_fields.items()
            if name.endswith(("_cost", "_fee", "utility"))
            and getattr(prices, name) == field.default
        }
        assumed = [name for name, field in priced.items() if field.description == "assumption"]
        if not self.scenario.cohort.life_table:
            assumed.append("a United States life table")
        notes = [f"Assumed, for want of a source: {', '.join(assumed)}."] if assumed else []
        default = Economics()
        left = [name for name in priced if not name.endswith("utility")]
        if left and (prices.currency, prices.price_year) != (default.currency, default.price_year):
            notes.append(
                f"Nothing is converted, and these are still in {default.price_year} "
                f"{default.currency}: {', '.join(left)}."
            )
        return notes

    def tables(self) -> dict[str, pl.DataFrame]:
        tables = {
            "cea.csv": self.cea,
            "summary.csv": self.summary,
            "increments.csv": self.increments,
            "breakdown.csv": self.breakdown,
            "budget.csv": self.budget,
            "monte_carlo.csv": self.monte_carlo,
        }
        if self.uncertainty:
            tables |= {
                "cea_base_case.csv": self.base.cea,
                "acceptability.csv": self.acceptability,
                "evppi.csv": self.evppi,
                "draws.csv": self.draws,
            }
            if self.uncertainty.sampled.noise is not None:
                tables["draws_with_noise.csv"] = self.uncertainty.sampled.noisy.to_frame()
        return {name: t.with_columns(simulated=True) for name, t in tables.items() if len(t)}

    def files(self) -> Mapping[str, pl.DataFrame | str]:
        return {
            **self.tables(),
            **self.base.ledger.files(),
            "scenario.toml": to_toml(self.scenario),
        }

    def figures(self) -> Figures:
        from ..costing import budget_figure, costs_figure, plane_figure

        units, people = self.units, self.scenario.economics.budget_population
        plane = {"plane": lambda: plane_figure(self.cea, units, True, intervals=self.increments)}
        return (self._drawn.figures() if self.uncertainty else plane) | {
            "costs": lambda: costs_figure(self.breakdown, units),
            "budget": lambda: budget_figure(self.budget, people, units),
        }
