"""A priced run: each strategy's costs and QALYs, and the noise in their differences."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.scenario import DAYS_PER_YEAR, Economics
from ..statistics import MonteCarloEstimate, estimate
from .frontier import frontier_table
from .history import History, Service
from .ledger import Ledger, prices_for
from .pricing import BATCHES, ITEMS, PatientValues, annuity, price, yearly_costs
from .wording import with_net_benefit

UNDISCOUNTED = {"cost_discount_rate": 0.0, "effect_discount_rate": 0.0}
MEASURES = ("cost", "effect", "net_benefit")
GAP_COLUMNS = {
    "strategy": str,
    "comparator": str,
    "measure": str,
    "value": float,
    "low": float,
    "high": float,
    "standard_error": float,
}


@dataclass
class Appraisal:
    """A ledger at its scenario's prices. Net benefit is at the willingness to pay `wtp`."""

    ledger: Ledger
    wtp: float

    @cached_property
    def prices(self) -> dict[str, Economics]:
        ledger = self.ledger
        return {
            name: prices_for(ledger.scenario, policy, ledger.own[name])
            for name, policy in ledger.policies.items()
        }

    @cached_property
    def values(self) -> dict[str, PatientValues]:
        return self._priced({})

    @cached_property
    def undiscounted(self) -> dict[str, PatientValues]:
        return self._priced(UNDISCOUNTED)

    def _priced(self, changes: dict[str, float]) -> dict[str, PatientValues]:
        survival = self.ledger.scenario.survival
        return {
            name: price(history, self.prices[name].model_copy(update=changes), survival)
            for name, history in self.ledger.histories.items()
        }

    def by_patient(self, strategy: str) -> dict[str, Array]:
        cost, effect = self.values[strategy].cost, self.values[strategy].qalys
        return {"cost": cost, "effect": effect, "net_benefit": self.wtp * effect - cost}

    def gap(self, strategy: str, comparator: str, measure: str) -> MonteCarloEstimate:
        """Return a measure's mean excess over the comparator's, with its Monte Carlo error."""
        return contrast(measure, [(self, strategy)], [(self, comparator)])

    def burden(self, strategy: str) -> dict[str, Array]:
        """What illness and its care add to each patient's cost, and take from their QALYs."""
        prices, values = self.prices[strategy], self.values[strategy]
        life = self.ledger.histories[strategy].other_death / DAYS_PER_YEAR
        span = life.clip(max=prices.time_horizon_years or np.inf)
        lost = prices.baseline_utility * annuity(span, prices.effect_discount_rate) - values.qalys
        cost = values.items[ITEMS.index("treatment") :].sum(axis=0)
        return {"cost": cost, "effect": lost, "net_benefit": self.wtp * lost + cost}

    @cached_property
    def cea(self) -> pl.DataFrame:
        means = [(values.cost.mean(), values.qalys.mean()) for values in self.values.values()]
        return with_net_benefit(frontier_table(list(self.values), means), self.wtp)

    @cached_property
    def increments(self) -> pl.DataFrame:
        """Paired differences from the first strategy, with 95% Monte Carlo intervals."""
        first, *others = self.values
        rows = [
            (name, first, measure, *self.gap(name, first, measure))
            for name in others
            for measure in MEASURES
        ]
        return pl.DataFrame(rows, GAP_COLUMNS, orient="row")

    @cached_property
    def summary(self) -> pl.DataFrame:
        """Means for each patient. Counts of services are as if no melanoma killed."""
        rows = []
        for name, history in self.ledger.histories.items():
            values, plain = self.values[name], self.undiscounted[name]
            used = np.bincount(history.service, minlength=len(Service)) / len(history)
            rows.append(
                {
                    "policy": name,
                    "patients": len(history),
                    **{measure: each.mean() for measure, each in self.by_patient(name).items()},
                    "life_years": values.life_years.mean(),
                    "cost_undiscounted": plain.cost.mean(),
                    "effect_undiscounted": plain.qalys.mean(),
                    "life_years_undiscounted": plain.life_years.mean(),
                    "melanoma_death_risk": values.melanoma_deaths.mean(),
                    **{f"{kind.name.lower()}s_per_patient": used[kind] for kind in Service},
                    "melanomas_found_per_patient": len(history.found) / len(history),
                }
            )
        return pl.DataFrame(rows)

    @cached_property
    def breakdown(self) -> pl.DataFrame:
        rows = [
            (name, item, values.items[at].mean(), self.undiscounted[name].items[at].mean())
            for name, values in self.values.items()
            for at, item in enumerate(ITEMS)
        ]
        return pl.DataFrame(rows, ["strategy", "item", "cost", "cost_undiscounted"], orient="row")

    @cached_property
    def budget(self) -> pl.DataFrame:
        """Undiscounted spending in each year of surveillance, and the excess over the first's."""
        people, frames, first = self.ledger.scenario.economics.budget_population, [], None
        for name, history in self.ledger.histories.items():
            costs, sizes = self._yearly_costs(history, self.prices[name])
            costs = costs * people / len(history)
            total = costs.sum(axis=0)
            first = total if first is None else first
            impact = (total - first).sum(axis=0)
            # Batches differ in size by a patient, which is no part of the noise.
            scatter = total - first - np.outer(sizes / len(history), impact)
            case = people * _rare_case("cost", [(self, name)], [(self, next(iter(self.values)))])
            noise = [
                MonteCarloEstimate(year.mean()) if self.ledger.too_small else estimate(year, case)
                for year in (impact + len(sizes) * scatter).T
            ]
            columns = {
                "strategy": name,
                "year": range(1, len(impact) + 1),
                **dict(zip(ITEMS, costs.sum(axis=1), strict=True)),
                "cost": total.sum(axis=0),
                "impact": impact,
                "standard_error": pl.Series([year.error for year in noise], dtype=pl.Float64),
                "low": pl.Series([year.low for year in noise], dtype=pl.Float64),
                "high": pl.Series([year.high for year in noise], dtype=pl.Float64),
            }
            frames.append(pl.DataFrame(columns))
        return pl.concat(frames)

    def _yearly_costs(self, history: History, prices: Economics) -> tuple[Array, Array]:
        """Totals by item, independent batch of patients and year; and the batches' sizes."""
        cohort, survival = self.ledger.scenario.cohort, self.ledger.scenario.survival
        years = ceil(cohort.horizon / DAYS_PER_YEAR)
        if not self.ledger.limited:
            sizes = np.bincount(np.arange(len(history)) % BATCHES)
            return yearly_costs(history, prices, survival, years)[:, : len(sizes)], sizes
        starts = range(0, len(history), cohort.patients)
        clinics = (history.between(start, start + cohort.patients) for start in starts)
        costs = [yearly_costs(clinic, prices, survival, years).sum(axis=1) for clinic in clinics]
        return np.stack(costs, axis=1), np.full(len(costs), cohort.patients)


Arms = Sequence[tuple[Appraisal, str]]  # strategies, each with the run in which it was priced


def contrast(measure: str, added: Arms, subtracted: Arms) -> MonteCarloEstimate:
    """The mean for each patient of some strategies less others, all on the same patients."""
    first, second = (
        np.sum([run.by_patient(name)[measure] for run, name in arms], axis=0)
        for arms in (added, subtracted)
    )
    gaps, ledgers = first - second, [run.ledger for run, _ in (*added, *subtracted)]
    if any(ledger.too_small for ledger in ledgers):
        return MonteCarloEstimate(float(gaps.mean()))
    if not gaps.any():  # the arms are one and the same
        return MonteCarloEstimate(0.0, 0.0, 0.0, 0.0)
    if any(ledger.limited for ledger in ledgers):
        gaps = gaps.reshape(ledgers[0].replications, -1).mean(axis=1)
    return estimate(gaps, _rare_case(measure, added, subtracted))


def _rare_case(measure: str, added: Arms, subtracted: Arms) -> float:
    """How far the mean would move if one more costly melanoma fared differently between the arms.

    Similar strategies differ in very few of those, so a cohort may show none. Between arms with
    the same events, only the difference in pricing is at stake.
    """
    at_stake: dict[int, Array] = {}
    for sign, arms in ((1, added), (-1, subtracted)):
        for run, name in arms:
            events = run.ledger.histories[name].events
            at_stake[events] = at_stake.get(events, 0) + sign * run.burden(name)[measure]
    # The mean burden, weighted by itself: that of the patients who bear most of it.
    sizes = (np.square(b).mean() / np.abs(b).sum() for b in at_stake.values() if b.any())
    return float(max(sizes, default=0))
