"""A priced run: each strategy's costs and QALYs, and the noise in their differences."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.scenario import DAYS_PER_YEAR, Economics
from ..statistics import MonteCarloEstimate, estimate
from ..valuation import FIXED, ITEMS, History, PatientValues, Service, price, prices_for
from .frontier import frontier_table
from .ledger import EVERYONE, Ledger, Patients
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

    def counted(self, strategy: str) -> History:
        """Return a strategy's events up to the time horizon, which are those that are priced."""
        history, years = self.ledger.histories[strategy], self.prices[strategy].time_horizon_years
        return history.before(years * DAYS_PER_YEAR) if years else history

    def by_patient(self, strategy: str) -> dict[str, Array]:
        cost, effect = self.values[strategy].cost, self.values[strategy].qalys
        return {"cost": cost, "effect": effect, "net_benefit": self.wtp * effect - cost}

    def gap(self, strategy: str, comparator: str, measure: str) -> MonteCarloEstimate:
        """Return a measure's mean excess over the comparator's, with its Monte Carlo error."""
        return contrast(measure, [(self, strategy)], [(self, comparator)])

    def fixed_cost(self, strategy: str) -> float:
        """Each patient's equal share of what the clinic pays to have the AI at all."""
        return float(self.values[strategy].items[FIXED, 0].sum())

    def burden(self, strategy: str) -> dict[str, Array]:
        """What illness and its care add to each patient's cost, and take from their QALYs."""
        values = self.values[strategy]
        lost = values.healthy_qalys - values.qalys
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


Arms = Sequence[tuple[Appraisal, str]]  # strategies, each with the run in which it was priced


def contrast(
    measure: str, added: Arms, subtracted: Arms, among: Patients = EVERYONE
) -> MonteCarloEstimate:
    """The mean for each patient of some strategies less others, all on the same patients."""
    first, second = (
        np.sum([run.by_patient(name)[measure] for run, name in arms], axis=0)
        for arms in (added, subtracted)
    )
    ledgers = [run.ledger for run, _ in (*added, *subtracted)]
    return mean_gap(first - second, ledgers, rare_case(measure, added, subtracted, among), among)


def mean_gap(
    gaps: Array, ledgers: Sequence[Ledger], case: float, among: Patients = EVERYONE
) -> MonteCarloEstimate:
    """The mean of a paired difference, given for each of these runs' patients.

    `case` is the difference's `rare_case`.
    """
    own = gaps[among]
    mean = float(own.mean())
    if any(ledger.too_small or ledger.too_few_among(among) for ledger in ledgers):
        return MonteCarloEstimate(mean)
    if not own.any():  # the arms are one and the same
        return MonteCarloEstimate(0.0, 0.0, 0.0, 0.0)
    if any(ledger.limited for ledger in ledgers):
        # A subgroup's size differs between replications, so its mean is a ratio.
        deviations = np.zeros(len(gaps))
        deviations[among] = (own - mean) * len(gaps) / len(own)
        own = mean + deviations.reshape(ledgers[0].replications, -1).mean(axis=1)
    return estimate(own, case)


def rare_case(measure: str, added: Arms, subtracted: Arms, among: Patients = EVERYONE) -> float:
    """How far the mean would move if one more costly melanoma fared differently between the arms.

    Similar strategies differ in very few of those, so a cohort may show none. Between arms with
    the same events, only the difference in pricing is at stake.
    """
    at_stake: dict[int, Array] = {}
    for sign, arms in ((1, added), (-1, subtracted)):
        for run, name in arms:
            events = run.ledger.histories[name].events
            at_stake[events] = at_stake.get(events, 0) + sign * run.burden(name)[measure][among]
    # The mean burden, weighted by itself: that of the patients who bear most of it.
    sizes = (np.square(b).mean() / np.abs(b).sum() for b in at_stake.values() if b.any())
    return float(max(sizes, default=0))
