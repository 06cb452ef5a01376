"""For whom each strategy pays, and what choosing subgroup by subgroup would gain."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.scenario import with_own
from ...policies.specs import kind_of
from ..costing import Appraisal, Ledger, contrast, mean_gap, rare_case

FOLDS = 5
# Each fold's patients also help to choose for the other folds, which a plain error leaves out.
WIDENING = sqrt(2)
NOISE = {"low": float, "high": float, "standard_error": float}
COLUMNS = {
    "factor": str,
    "subgroup": str,
    "patients": int,
    "share": float,
    "strategy": str,
    "routine_interval_days": int,
    "cost": float,
    "effect": float,
    "net_benefit": float,
    "melanoma_death_risk": float,
    "comparator": str,
    "incremental_net_benefit": float,
    **NOISE,
    "best": bool,
    "may_be_best": bool,
}


class Factor(NamedTuple):
    """One way to divide the patients."""

    labels: list[str]
    member: Array  # for each patient, a position in `labels`


class Plan(NamedTuple):
    """A strategy for each subgroup, and what each patient bears of the AI's set-up and licence."""

    choice: Array
    fixed_cost: float


def best_plan(totals: Array, fixed: Array, patients: int) -> Plan:
    """The plan with the highest net benefit. Of equals, the earlier strategy is taken.

    `totals` is net benefit before `fixed` costs, by strategy and subgroup. The clinic pays those
    in full if any subgroup has the AI, and pays the highest if its strategies' differ.
    """
    plans = []
    for most in np.unique(fixed):
        choice = np.where(fixed[:, None] <= most, totals, -np.inf).argmax(axis=0)
        worth = totals[choice, np.arange(len(choice))].sum() - most * patients
        plans.append((worth, Plan(choice, float(most))))
    return max(plans, key=lambda plan: plan[0])[1]


def held_out_gains(benefit: Array, fixed: Array, member: Array, fold: Array) -> Array:
    """Each patient's gain from a plan by subgroup over one strategy for all.

    Both are chosen on the other folds, so that no patient's luck counts twice. `benefit` has a
    row for each strategy, and is before `fixed` costs.
    """
    gains, subgroups = np.zeros(len(member)), int(member.max()) + 1
    for held in np.unique(fold):
        own, others = np.flatnonzero(fold == held), fold != held
        totals = np.array([np.bincount(member, row * others, subgroups) for row in benefit])
        by_subgroup = best_plan(totals, fixed, int(others.sum()))
        for_all = best_plan(totals.sum(axis=1, keepdims=True), fixed, int(others.sum()))
        gains[own] = benefit[by_subgroup.choice[member[own]], own] - benefit[for_all.choice[0], own]
        gains[own] -= by_subgroup.fixed_cost - for_all.fixed_cost
    return gains


@dataclass
class Subgroups:
    """A priced run, divided by what is known of each patient at entry."""

    base: Appraisal

    @cached_property
    def factors(self) -> dict[str, Factor]:
        """There are none for a run that 0.1.0 stored."""
        profiles, scenario = self.base.ledger.profiles, self.base.ledger.scenario
        if profiles is None:
            return {}
        return {
            "risk group": Factor(list(scenario.all_groups), profiles["group"]),
            "age": _bands(profiles["age"], scenario.economics.age_bands),
            "sex": Factor(["female", "male"], profiles["male"].astype(np.int8)),
            "nevi": _bands(profiles["nevi"], scenario.economics.nevus_bands),
        }

    @cached_property
    def _fixed(self) -> Array:
        return np.array([self.base.fixed_cost(name) for name in self.base.ledger.attainable])

    @cached_property
    def _benefit(self) -> Array:
        """Net benefit before fixed costs, by attainable strategy and patient."""
        rows = [self.base.by_patient(name)["net_benefit"] for name in self.base.ledger.attainable]
        benefit: Array = np.array(rows) + self._fixed[:, None]
        return benefit

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row for each strategy in each subgroup that has any patients."""
        rows = []
        for factor, (labels, member) in self.factors.items():
            totals = np.array([np.bincount(member, row, len(labels)) for row in self._benefit])
            plan = best_plan(totals, self._fixed, len(member))
            for at in np.unique(member):
                among = member == at
                who = factor, labels[at], int(among.sum()), float(among.mean())
                best = self.base.ledger.attainable[plan.choice[at]]
                rivals = self._not_ruled_out(best, plan, among)
                rows += [
                    (*who, *self._outcomes(name, among), name == best, name in rivals)
                    for name in self.base.values
                ]
        return pl.DataFrame(rows, COLUMNS, orient="row")

    def _outcomes(self, name: str, among: Array) -> tuple[Any, ...]:
        base, first = self.base, next(iter(self.base.values))
        amounts = [*base.by_patient(name).values(), base.values[name].melanoma_deaths]
        gap = contrast("net_benefit", [(base, name)], [(base, first)], among)
        means = (amount[among].mean() for amount in amounts)
        return name, routine_interval(base.ledger, name), *means, first, *gap

    def _not_ruled_out(self, best: str, plan: Plan, among: Array) -> list[str]:
        """The strategies that the plan could use, and that `best` does not clearly beat."""
        base, names = self.base, []
        for name, fixed in zip(base.ledger.attainable, self._fixed, strict=True):
            lead = contrast("net_benefit", [(base, best)], [(base, name)], among)
            clear = lead.low is not None and lead.low + base.fixed_cost(best) - fixed > 0
            if fixed <= plan.fixed_cost and not clear:
                names.append(name)
        return names

    @cached_property
    def stratification(self) -> pl.DataFrame:
        """Each factor's gain in net benefit a patient, over one strategy for all."""
        base, ledger, rows = self.base, self.base.ledger, []
        first, *others = ledger.attainable
        cases = (rare_case("net_benefit", [(base, name)], [(base, first)]) for name in others)
        case, unit = max(cases, default=0), np.arange(ledger.patients)
        if ledger.limited and ledger.replications > 1:  # those who share a queue stay together
            unit //= ledger.scenario.cohort.patients
        for factor, (_, member) in self.factors.items() if others else ():
            gains = held_out_gains(self._benefit, self._fixed, member, unit % FOLDS)
            value, *ends, error = mean_gap(gains, [ledger], case / WIDENING)
            low, high = (None if e is None else value + WIDENING * (e - value) for e in ends)
            rows.append((factor, value, low, high, error and WIDENING * error))
        return pl.DataFrame(rows, {"factor": str, "value": float} | NOISE, orient="row")

    def notes(self) -> list[str]:
        ledger, notes = self.base.ledger, []
        if self.stratification.is_empty():
            return []
        intervals = set(self.table["routine_interval_days"].drop_nulls())
        if len(intervals) == 1 and not ledger.personal:
            notes.append(
                "Only one interval between visits was tried. To find the best for each subgroup, "
                "add strategies such as usual-care@routine_interval_days=183."
            )
        if ledger.limited:
            notes.append("A subgroup's results are those with everyone in that strategy's queue.")
        return notes


def routine_interval(ledger: Ledger, strategy: str) -> int | None:
    """The days between a strategy's routine visits, or None if it has no fixed interval."""
    if strategy in ledger.personal or not kind_of(ledger.policies[strategy]).traits.invites:
        return None
    return with_own(ledger.scenario, ledger.own[strategy]).clinic.routine_interval_days


def _bands(values: Array, starts: tuple[int, ...]) -> Factor:
    labels = [f"{low} to {high - 1}" for low, high in pairwise(starts)]
    labels = [f"under {starts[0]}", *labels, f"{starts[-1]} or more"] if starts else ["any"]
    return Factor(labels, np.searchsorted(starts, values, "right"))
