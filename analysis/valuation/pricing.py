"""Costs and QALYs of a history, as expected given the stage of each melanoma.

Nobody is drawn to die of melanoma. Everything is weighted by the chance of still being alive.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np

from ...cohorts.arrays import Array, offsets, ranges
from ...cohorts.lazy import lazy
from ...cohorts.model import TABLE_YEARS, Stage, cumulative_hazard
from ...cohorts.scenario import DAYS_PER_YEAR, Economics, Survival
from .healthy_life import Norms, annuity, discount
from .history import History, Service

FIXED_ITEMS = ("ai_setup", "ai_licence")  # paid by the clinic, however few patients use the AI
MELANOMA_ITEMS = ("treatment", "follow_up", "advanced_disease")
ITEMS = ("visits", "photographs", "recalls", "ai", *FIXED_ITEMS, "excisions", *MELANOMA_ITEMS)
FIXED = slice(ITEMS.index("ai_setup"), ITEMS.index("excisions"))
SURGERY_YEARS = 0.25
BATCHES = 1000  # of patients, whose spread gives the budget's Monte Carlo error
MOST_PAIRS = 1 << 18  # bounds memory
NODES, WEIGHTS = np.polynomial.legendre.leggauss(5)  # to integrate survival over a span


@dataclass(frozen=True)
class PatientValues:
    """Each patient's discounted costs and health. The last axis of each array is the patient."""

    items: Array  # a row for each of ITEMS
    qalys: Array
    life_years: Array
    melanoma_deaths: Array  # never discounted
    checks: Array  # visits and recalls, at each of which any fee for the AI is paid
    healthy_qalys: Array  # with no melanoma and no surveillance

    @lazy
    def cost(self) -> Array:
        total: Array = self.items.sum(axis=0)
        return total


def price(history: History, prices: Economics, survival: Survival) -> PatientValues:
    """Return each patient's expected costs and QALYs, at these prices and this survival."""
    lives, rate = _Lives(history, prices, survival, np.zeros(0)), prices.effect_discount_rate

    def by_patient(patient: Array, amounts: Array) -> Array:
        return np.bincount(patient, amounts, len(history))

    used = {
        rate: lives.services_by(history.patient, len(history), rate)
        for rate in {prices.cost_discount_rate, rate}
    }
    spent = lives.melanoma_costs(prices.cost_discount_rate)
    paid = used[prices.cost_discount_rate]
    fixed = _fixed_costs(history, prices)
    fixed = (fixed * discount(np.arange(fixed.shape[1]), prices.cost_discount_rate)).sum(axis=1)
    items = _service_costs(paid, fixed[:, None].repeat(len(history), axis=1), prices)
    items += [by_patient(patient, amounts) for patient, _, amounts in spent]

    spans = lives.spans(rate)
    healthy = whole = annuity(lives.end, rate)
    life_years = whole - by_patient(lives.patient, spans.lost)
    if norms := Norms.of(history, prices):
        spans, healthy = lives.spans_at(norms, rate), norms.qalys(lives.end, rate)
    utility, _ = lives.states
    dying = prices.advanced_years * (utility - prices.advanced_utility).clip(0) * spans.deaths
    unwell = by_patient(lives.patient, spans.lost + (1 - utility) * spans.lived + dying)
    disutility = used[rate][Service.RECALL] * prices.recall_disutility
    disutility += used[rate][Service.EXCISION] * prices.excision_disutility
    qalys = prices.baseline_utility * (healthy - unwell) - disutility
    deaths = by_patient(lives.patient, lives.dead[-1] - lives.dead[0])
    checks, healthy = paid[Service.VISIT] + paid[Service.RECALL], prices.baseline_utility * healthy
    return PatientValues(np.array(items), qalys, life_years, deaths, checks, healthy)


def yearly_costs(history: History, prices: Economics, survival: Survival, years: int) -> Array:
    """Return undiscounted costs, with the axes item, batch of patients and year."""
    cuts = np.arange(1.0, years + 1)
    lives, cells = _Lives(history, prices, survival, cuts), BATCHES * (years + 1)

    def cell(patient: Array, year: Array) -> Array:
        index: Array = patient % BATCHES * (years + 1) + year.clip(0, years)
        return index

    services = cell(history.patient, history.day // DAYS_PER_YEAR)
    each = _fixed_costs(history, prices)[:, :years]
    each = np.pad(each, [(0, 0), (0, years + 1 - each.shape[1])])
    sizes = np.bincount(np.arange(len(history)) % BATCHES, minlength=BATCHES)
    fixed = (each[:, None] * sizes[:, None]).reshape(len(each), cells)
    items = _service_costs(lives.services_by(services, cells, 0), fixed, prices)
    for patient, time, amounts in lives.melanoma_costs(0):
        items.append(np.bincount(cell(patient, cuts.searchsorted(time, "right")), amounts, cells))
    return np.reshape(items, (len(ITEMS), BATCHES, -1))[..., :years]


def _fixed_costs(history: History, prices: Economics) -> Array:
    """One patient's share of the AI's set-up and licence, at the start of each year."""
    span = min(history.horizon / DAYS_PER_YEAR, prices.time_horizon_years or np.inf)
    costs = np.zeros((len(FIXED_ITEMS), max(ceil(span), 1)))
    costs[0, 0], costs[1] = prices.ai_setup_cost, prices.ai_licence_cost
    return costs / prices.budget_population


def _service_costs(used: Array, fixed: Array, prices: Economics) -> list[Array]:
    visits, recalls, excisions = used
    return [
        visits * prices.visit_cost,
        visits * prices.photography_cost,
        recalls * prices.recall_cost,
        (visits + recalls) * prices.ai_fee,
        *fixed,
        excisions * (prices.excision_cost + prices.pathology_cost),
    ]


class _Spans(NamedTuple):
    """Expected, discounted years lived, years lost and deaths, with a value for each span."""

    lived: Array  # years
    lost: Array
    deaths: Array


class _Lives:
    """Life after a melanoma, in spans within which utility is level and survival is smooth."""

    def __init__(self, history: History, prices: Economics, survival: Survival, cuts: Array):
        self.history, self.prices, self.survival = history, prices, survival
        self.end = np.minimum(
            history.other_death / DAYS_PER_YEAR, prices.time_horizon_years or np.inf
        )
        self.found, self.clock = history.found / DAYS_PER_YEAR, history.clock / DAYS_PER_YEAR
        owner = history.melanoma_patient
        self.counts = np.bincount(owner, minlength=len(history))
        self.first = offsets(self.counts)
        self.risk_from, invasive = np.full(len(history), np.inf), history.stage > Stage.IN_SITU
        np.minimum.at(self.risk_from, owner[invasive], self.clock[invasive])
        phases = self.found[:, None] + [0, SURGERY_YEARS, 1, prices.follow_up_years]
        hazard = self.clock[:, None] + [0, TABLE_YEARS, 2.5 * TABLE_YEARS, np.inf]
        times = np.hstack([phases, hazard, np.broadcast_to(cuts, (len(owner), len(cuts)))])
        times = times.clip(self.found[:, None], self.end[owner, None]).ravel()
        patient = owner.repeat(len(times) // max(len(owner), 1))
        order = np.lexsort((times, patient))
        patient, times = patient[order], times[order]
        span = np.flatnonzero((patient[1:] == patient[:-1]) & (times[1:] > times[:-1]))
        self.patient, self.start, self.stop = patient[span], times[span], times[span + 1]
        self.middle, self.half = (self.start + self.stop) / 2, (self.stop - self.start) / 2
        # Rows: each span's start, the nodes of its quadrature, and its stop.
        self.times = self.middle + np.outer([-1, *NODES, 1], self.half)
        self.dead = self._dead(self.patient, self.times)
        self._discounted: dict[float, _Spans] = {}

    def _pairs(self, patient: Array, rows: Array) -> Iterator[tuple[Array, Array, Array, Array]]:
        """Each of the rows with each of its patient's melanomas, some rows at a time.

        Gives the rows, where each one's pairs start, and the row and the melanoma of every pair.
        """
        step = max(MOST_PAIRS // int(self.counts.max(initial=1)), 1)
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            counts = self.counts[patient[some]]
            melanoma = ranges(self.first[patient[some]], counts)
            yield some, offsets(counts)[:-1], some.repeat(counts), melanoma

    def _dead(self, patient: Array, times: Array) -> Array:
        """The chance that melanoma has killed by each time. Of several rows, the last is latest."""
        dead, stage = np.zeros(times.shape), self.history.stage
        at_risk = np.flatnonzero(np.atleast_2d(times)[-1] > self.risk_from[patient])
        for rows, starts, row, melanoma in self._pairs(patient, at_risk):
            since = times[..., row] - self.clock[melanoma]
            hazard = cumulative_hazard(self.survival, stage[melanoma], since)
            dead[..., rows] = -np.expm1(-np.add.reduceat(hazard, starts, axis=-1))
        return dead

    def _attended(self, patient: Array, times: Array) -> Array:
        chance: Array = (times < self.end[patient]) * (1 - self._dead(patient, times))
        return chance

    @lazy
    def _services(self) -> tuple[Array, Array]:
        times = self.history.day / DAYS_PER_YEAR
        return times, self._attended(self.history.patient, times)

    def services_by(self, group: Array, groups: int, rate: float) -> Array:
        """Expected, discounted counts: a row for each `Service`, a column for each group."""
        times, chance = self._services
        cell = group * np.intp(len(Service)) + self.history.service
        counts = np.bincount(cell, chance * discount(times, rate), groups * len(Service))
        return counts.reshape(groups, -1).T.astype(float)

    def spans(self, rate: float) -> _Spans:
        if rate not in self._discounted:
            dead = self.dead * discount(self.times, rate)
            lost = self.half * (dead[1:-1] * WEIGHTS[:, None]).sum(axis=0)
            lived = annuity(self.stop, rate) - annuity(self.start, rate) - lost
            deaths = dead[-1] - dead[0] + np.log1p(rate) * lost  # integrated by parts
            self._discounted[rate] = _Spans(lived, lost, deaths)
        return self._discounted[rate]

    def spans_at(self, norms: Norms, rate: float) -> _Spans:
        """The same as `spans`, with each moment weighted by the utility usual at that age."""
        norms = norms.of_patients(self.patient)
        dead = self.dead * discount(self.times, rate)
        valued = dead * norms.at(self.times)
        lost, ageing = (
            self.half * (values[1:-1] * WEIGHTS[:, None]).sum(axis=0)
            for values in (valued, dead * norms.slope(self.times))
        )
        lived = norms.qalys(self.stop, rate) - norms.qalys(self.start, rate) - lost
        return _Spans(lived, lost, valued[-1] - valued[0] + np.log1p(rate) * lost - ageing)

    @lazy
    def states(self) -> tuple[Array, Array]:
        """In each span, the lowest utility that any melanoma gives, and whether one is followed."""
        prices, spans = self.prices, len(self.patient)
        phases = np.array([0, SURGERY_YEARS, 1, prices.follow_up_years])
        table = np.ones((len(Stage), len(phases) + 1))  # from before it is found to long after
        table[Stage.IN_SITU, 1:3] = prices.in_situ_utility
        early = prices.surgery_utility, prices.recovery_utility, prices.stage_i_ii_utility
        table[Stage.IA : Stage.III, 1:4] = early
        table[Stage.III, 1:4] = prices.stage_iii_utility
        table[Stage.IV, 1:4] = prices.advanced_utility
        utility, followed = np.empty(spans), np.empty(spans, bool)
        for rows, starts, row, melanoma in self._pairs(self.patient, np.arange(spans)):
            stage = self.history.stage[melanoma]
            phase = phases.searchsorted(self.middle[row] - self.found[melanoma])
            utility[rows] = np.minimum.reduceat(table[stage, phase], starts)
            followed[rows] = np.logical_or.reduceat((stage > Stage.IN_SITU) & (phase == 3), starts)
        return utility, followed

    def melanoma_costs(self, rate: float) -> list[tuple[Array, Array, Array]]:
        """Patients, times and amounts of treatment, follow-up and advanced disease."""
        prices, owner = self.prices, self.history.melanoma_patient
        by_stage = np.full(len(Stage), float(prices.stage_i_ii_cost))
        by_stage[Stage.IN_SITU] = prices.in_situ_cost
        by_stage[Stage.III :] = prices.stage_iii_cost, prices.stage_iv_cost
        treated = self._attended(owner, self.found) * discount(self.found, rate)
        _, followed = self.states
        dying = prices.advanced_cost * prices.advanced_years
        return [
            (owner, self.found, by_stage[self.history.stage] * treated),
            (self.patient, self.middle, prices.follow_up_cost * followed * self.spans(rate).lived),
            (self.patient, self.middle, dying * self.spans(rate).deaths),
        ]
