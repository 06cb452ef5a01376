"""The result of `economics` for one scenario."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import polars as pl

from ...cohorts.errors import InputError
from ...cohorts.scenario import Scenario, to_toml
from ..costing import (
    Appraisal,
    Units,
    budget_impact,
    cea_view,
    frontier_table,
    increments_view,
    ranked,
    verdict,
    with_net_benefit,
)
from ..reporting import Figures, Result, Run, View
from ..simulation import model_basis, settings_view, strategy_descriptions, validation_view
from ..uncertainty import NOISY_DRAWS, DrawsAnalysis, Uncertainty, base_leads, ranking_sentence
from . import sentences, views
from .cheers import cheers_view
from .inputs import conversion_notes, inputs_table, pricing_notes
from .labels import BASE_CASE, DRAWS, VALIDATION, labelled_figures, labelled_tables, labelled_views
from .outcomes import outcome_changes
from .subgroups import Subgroups, routine_interval
from .threshold_price import drawn_threshold_prices, threshold_prices
from .workbook import WORKBOOK, workbook

IN_TERMINAL = ("acceptability.csv.", "evsi.csv.", "trial_power.csv.")  # how those captions end


@dataclass(repr=False)
class CostEffectiveness(Result):
    """The costs and QALYs of strategies. Tables are polars frames, with amounts for each patient.

    With `draws=`, the first four tables are of the draws. The next six are always of the base case.

    Attributes:
        cea: Cost, effect, place on the frontier, ICER and net benefit.
        increments: Paired differences from the first strategy, with 95% intervals.
        net_benefit: Each strategy's net benefit at every willingness to pay that was given.
        threshold_price: The fee for the AI at which a strategy breaks even with one that has none.
        summary: Totals, also undiscounted, with life-years and the use of services.
        outcomes: What changes for 1,000 patients, such as deaths, late melanomas and excisions.
        breakdown: The cost of each item, such as visits or treatment.
        budget: Undiscounted spending on the scenario's budget population, year by year.
        subgroups: Results and the best strategy by risk group, age, sex and count of nevi.
        stratification: The gain from choosing a strategy for each subgroup, on held-out patients.
        draws: Each draw's parameters, costs and QALYs. This and the next two need `draws=`.
        acceptability: Each strategy's chance of being best, and the EVPI, by willingness to pay.
        evppi: The value of learning each parameter, or group of parameters.
        evsi: The value of each study in `evsi=` or `trial=`, by its size.
        trial_power: The power of the virtual trial, by outcome and size.
        population_evpi: The EVPI and each EVPPI for all of a `population=`.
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

    @property
    def _decided_on(self) -> str:
        return DRAWS if self.uncertainty else BASE_CASE

    @cached_property
    def _drawn(self) -> DrawsAnalysis:
        if self.uncertainty is None:
            raise InputError("This needs parameter uncertainty: run economics with draws=1000.")
        return self.uncertainty.analysis(self.wtp, self.units, self.run)

    @property
    def cea(self) -> pl.DataFrame:
        return self._drawn.cea if self.uncertainty else self.base.cea

    @property
    def increments(self) -> pl.DataFrame:
        return self._drawn.increments if self.uncertainty else self.base.increments

    @cached_property
    def net_benefit(self) -> pl.DataFrame:
        benefit = pl.col("net_benefit")
        return pl.concat(
            with_net_benefit(self.cea, wtp).select(
                "strategy",
                "wtp",
                benefit,
                comparator=pl.first("strategy"),
                incremental_net_benefit=benefit - benefit.first(),
            )
            for wtp in self.wtp
        )

    @cached_property
    def threshold_price(self) -> pl.DataFrame:
        if self.uncertainty:
            return drawn_threshold_prices(self.uncertainty, self.wtp)
        return self._base_threshold_price

    @cached_property
    def _base_threshold_price(self) -> pl.DataFrame:
        return threshold_prices(self.base, self.wtp)

    @property
    def summary(self) -> pl.DataFrame:
        return self.base.summary

    @cached_property
    def outcomes(self) -> pl.DataFrame:
        return outcome_changes(self.base)

    @property
    def breakdown(self) -> pl.DataFrame:
        return self.base.breakdown

    @cached_property
    def budget(self) -> pl.DataFrame:
        return budget_impact(self.base)

    @cached_property
    def _subgroups(self) -> Subgroups:
        return Subgroups(self.base)

    @property
    def subgroups(self) -> pl.DataFrame:
        return self._subgroups.table

    @property
    def stratification(self) -> pl.DataFrame:
        return self._subgroups.stratification

    @property
    def draws(self) -> pl.DataFrame:
        return self._drawn.draws.to_frame()

    @property
    def acceptability(self) -> pl.DataFrame:
        return self._drawn.acceptability

    @property
    def evppi(self) -> pl.DataFrame:
        return self._drawn.evppi

    @property
    def evsi(self) -> pl.DataFrame:
        return self._drawn.evsi

    @property
    def trial_power(self) -> pl.DataFrame:
        return self._drawn.trial_power

    @property
    def population_evpi(self) -> pl.DataFrame:
        return self._drawn.population_evpi

    @cached_property
    def choices(self) -> pl.DataFrame:
        """`cea` among the strategies that a clinic could adopt."""
        cea = self.cea.filter(pl.col("strategy").is_in(self.base.ledger.attainable))
        frontier = frontier_table(cea["strategy"].to_list(), cea["cost", "effect"].rows())
        return with_net_benefit(frontier, self.wtp[0])

    @cached_property
    def monte_carlo(self) -> pl.DataFrame:
        """The best strategy's lead in net benefit over each other, with its standard error."""
        best, *others = ranked(self.choices)
        if self.uncertainty:
            return self.uncertainty.leads(best, others)
        return base_leads(self.base, best, others)

    def findings(self) -> list[str]:
        choices, units, first = self.choices, self.units, self.cea["strategy"][0]
        lead, best = sentences.decision(choices, self.monte_carlo, units), ranked(choices)[0]
        name = sentences.challenger(choices, first)
        if name is None:
            return [lead, *self._set_aside()]
        lead += " " + sentences.trade_off(self.cea, name, name == best, units)
        if self.uncertainty:
            lead += " " + sentences.chance(self.acceptability, best, self._drawn)
        return [
            lead,
            *self._set_aside(),
            sentences.events(self.outcomes, name),
            *sentences.threshold_price(
                self.threshold_price, choices, units, partial(routine_interval, self.base.ledger)
            ),
            *sentences.for_whom(self.subgroups, self.stratification, units),
            sentences.budget(self.budget, name, self.scenario, units),
            *(self._drawn.findings()[1:] if self.uncertainty else ()),
        ]

    def _set_aside(self) -> list[str]:
        ledger = self.base.ledger
        bounds = [name for name in ledger.policies if name not in ledger.attainable]
        words = "is set aside in these choices, since it is told every diagnosis."
        kept = " It still counts in the chances of being best, and in the value of information."
        return [f"{name} {words}{kept * bool(self.uncertainty)}" for name in bounds]

    def basis(self) -> list[str]:
        sample, leads = self.uncertainty or self.base.ledger, self.monte_carlo
        model = model_basis(self.scenario, self.base.ledger.own)
        if leads.is_empty():
            return model
        noise = ranking_sentence(leads, self.units, sample.too_small, sample.independent_units)
        if self.uncertainty is None:
            noise += " That is chance alone: --draws 1000 adds the doubt about every setting."
        return [noise, verdict(self.choices, self.units), *model]

    def descriptions(self) -> dict[str, str]:
        ledger = self.base.ledger
        return strategy_descriptions(ledger.scenario, ledger.policies, ledger.own)

    def views(self) -> list[View]:
        shown = labelled_views(BASE_CASE, self._base_views())
        if self.uncertainty:
            drawn = labelled_views(DRAWS, self._drawn_views(self.uncertainty))
            shown = drawn + [replace(view, detail=not view.lead) for view in shown]
        if self.wtp[1:]:
            benefits = views.net_benefit_view(self.net_benefit, self.units)
            shown += labelled_views(self._decided_on, [benefits])
        settings = settings_view(self.scenario, economics=True)
        return [
            *shown,
            *labelled_views(VALIDATION, [views.filed(validation_view(), "validation.csv")]),
            *labelled_views(self._decided_on, [views.filed(self._cheers, "cheers.csv")]),
            *labelled_views(BASE_CASE, [views.filed(settings, "inputs.csv")]),
        ]

    def _base_views(self) -> list[View]:
        base, units, details = self.base, self.units, []
        ending = "_base_case.csv" if self.uncertainty else ".csv"
        if len(prices := self._base_threshold_price):
            file = f"threshold_price{ending}"
            details.append(views.threshold_view(prices, units, views.NOISE, file))
        if len(self.stratification):
            details += [
                views.best_by_subgroup_view(self.subgroups),
                views.stratification_view(self.stratification, units),
                views.subgroups_view(self.subgroups, units),
            ]
        details.append(views.budget_view(self.budget, self.scenario, units))
        if len(base.increments):
            title = f"Paired differences from {base.increments['comparator'][0]}"
            paired = increments_view(title, base.increments, units, views.NOISE)
            details.append(views.filed(paired, f"increments{ending}"))
        details.append(views.undiscounted_view(self.summary))
        details.append(views.breakdown_view(self.breakdown, units))
        title = f"Discounted, for each of {base.ledger.patients:,} patients"
        return [
            *([views.changes_view(self.outcomes, units)] if len(self.outcomes) else []),
            views.filed(cea_view(title, base.cea, units), f"cea{ending}"),
            *(replace(view, detail=True) for view in details),
        ]

    def _drawn_views(self, uncertainty: Uncertainty) -> list[View]:
        means, *others = self._drawn.views()
        details = []
        if len(prices := self.threshold_price):
            interval = "In brackets: the middle 95% of draws, with any noise that they all share."
            details = [views.threshold_view(prices, self.units, interval, "threshold_price.csv")]
        if len(self.monte_carlo):
            details.append(views.leads_view(self.monte_carlo, self.units))
        details.append(views.filed(uncertainty.view(), "uncertain_settings.csv"))
        return [
            views.filed(means, "cea.csv"),
            *(replace(view, detail=not view.caption.endswith(IN_TERMINAL)) for view in others),
            *(replace(view, detail=True) for view in details),
        ]

    @cached_property
    def _cheers(self) -> View:
        return cheers_view(self.base.ledger, self.uncertainty, self.findings()[0], self.basis())

    def brief_notes(self) -> list[str]:
        prices, cohort, ledger = self.scenario.economics, self.scenario.cohort, self.base.ledger
        span = prices.time_horizon_years
        notes = [
            f"All patients are simulated. Surveillance lasts {cohort.years:g} years; costs and "
            f"QALYs count over {f'{span:g} years' if span else 'the lifetime'}, in "
            f"{prices.money}, discounted at {100 * prices.cost_discount_rate:g}% and "
            f"{100 * prices.effect_discount_rate:g}% a year.",
            *conversion_notes(self.scenario, self.wtp[0]),
            *ledger.notes,
        ]
        if ledger.profiles is None:
            notes.append("A run stored by 0.1.0 has no subgroups. Simulate again to have them.")
        if self.uncertainty:
            notes += self._drawn.notes()
            noisy = self.monte_carlo.filter(pl.col("noise_sd") > pl.col("parameter_sd"))
            if len(noisy) and self.uncertainty.sampled.noise is not None:
                notes.append(
                    "A draw's noise exceeds the spread from the parameters, so acceptability and "
                    "EVPI lean on its removal. Check them with a larger --draw-patients."
                )
        return notes

    def notes(self) -> list[str]:
        ledger = self.base.ledger
        return [
            *self.brief_notes(),
            *pricing_notes(self.base, self.units),
            *ledger.noise_notes(),
            *self._subgroups.notes(),
            *(self.uncertainty.notes() if self.uncertainty else ()),
        ]

    def tables(self) -> dict[str, pl.DataFrame]:
        """Every table by the name of its file, the decision first."""
        deciding = {
            "cea.csv": self.cea,
            "increments.csv": self.increments,
            "net_benefit.csv": self.net_benefit,
            "threshold_price.csv": self.threshold_price,
            "monte_carlo.csv": self.monte_carlo,
        }
        base = {
            "outcomes.csv": self.outcomes,
            "subgroups.csv": self.subgroups,
            "stratification.csv": self.stratification,
            "budget.csv": self.budget,
            "summary.csv": self.summary,
            "breakdown.csv": self.breakdown,
        }
        return {
            **labelled_tables(self._decided_on, deciding),
            **labelled_tables(BASE_CASE, base),
            **(self._tables_with(self.uncertainty) if self.uncertainty else {}),
            **labelled_tables(BASE_CASE, {"inputs.csv": inputs_table(self.base.ledger)}),
            **labelled_tables(self._decided_on, {"cheers.csv": self._cheers.frame}),
            **labelled_tables(VALIDATION, {"validation.csv": validation_view().frame}),
        }

    def _tables_with(self, uncertainty: Uncertainty) -> dict[str, pl.DataFrame]:
        base = {
            "cea_base_case.csv": self.base.cea,
            "increments_base_case.csv": self.base.increments,
            "threshold_price_base_case.csv": self._base_threshold_price,
        }
        drawn = {
            "acceptability.csv": self.acceptability,
            "evppi.csv": self.evppi,
            "evsi.csv": self.evsi,
            "trial_power.csv": self.trial_power,
            "population_evpi.csv": self.population_evpi,
            "uncertain_settings.csv": uncertainty.view().frame,
        }
        # Other programs read the draws themselves, so those have no column of labels.
        draws = uncertainty.sampled.draws
        plain = {
            "draws.csv": self.draws,
            "simulated_costs.csv": pl.DataFrame(draws.cost.T, draws.strategies, orient="row"),
            "simulated_effects.csv": pl.DataFrame(draws.effect.T, draws.strategies, orient="row"),
            "simulated_parameters.csv": pl.DataFrame(draws.parameters),
        }
        if uncertainty.sampled.noise is not None:
            plain[f"{NOISY_DRAWS}.csv"] = uncertainty.sampled.noisy.to_frame()
        return labelled_tables(BASE_CASE, base) | labelled_tables(DRAWS, drawn) | plain

    def stored_run(self) -> dict[str, pl.DataFrame | str]:
        """The files that `from_run` reads, and the scenario."""
        return {**self.base.ledger.files(), "scenario.toml": to_toml(self.scenario)}

    def files(self) -> Mapping[str, pl.DataFrame | str | bytes]:
        tables = self.tables()
        return {**tables, **self.stored_run(), WORKBOOK: workbook(self, tables)}

    def figures(self) -> Figures:
        from ..costing import budget_figure, costs_figure, plane_figure
        from .figures import subgroups_figure

        units, people = self.units, self.scenario.economics.budget_population
        plane = {"plane": lambda: plane_figure(self.cea, units, True, intervals=self.increments)}
        base = {
            "costs": lambda: costs_figure(self.breakdown, units),
            "budget": lambda: budget_figure(self.budget, people, units),
        }
        if len(self.stratification):
            base["subgroups"] = lambda: subgroups_figure(self.subgroups, units)
        deciding = self._drawn.figures() if self.uncertainty else plane
        return labelled_figures(self._decided_on, deciding) | labelled_figures(BASE_CASE, base)
