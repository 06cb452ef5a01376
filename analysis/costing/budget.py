"""What a clinic spends in each year, as its patients switch from the first strategy to another."""

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.scenario import DAYS_PER_YEAR, with_own
from ..statistics import MonteCarloEstimate, estimate
from ..valuation import BATCHES, FIXED, ITEMS, yearly_costs
from .appraisal import Appraisal, rare_case


def budget_impact(base: Appraisal) -> pl.DataFrame:
    """Undiscounted spending in each year of surveillance, and the excess over the first's."""
    ledger, first = base.ledger, next(iter(base.prices))
    prices, frames = ledger.scenario.economics, []
    people, (before, sizes) = prices.budget_population, _by_batch(base, first)
    years = np.arange(before.shape[-1])
    uptake = np.array(prices.uptake, float)[years.clip(max=len(prices.uptake) - 1)]
    switching = np.diff(uptake, prepend=0) * _still_attending(base, first, years)
    for name in base.prices:
        extra = _phased(_by_batch(base, name)[0] - before, switching) * people / ledger.patients
        costs = (before * people / ledger.patients + extra).sum(axis=1)
        by_batch = extra.sum(axis=0)
        impact = by_batch.sum(axis=0)
        # Batches differ in size by a patient, which is no part of the noise.
        scatter = by_batch - np.outer(sizes / ledger.patients, impact)
        case = people * rare_case("cost", [(base, name)], [(base, first)])
        noise = [
            MonteCarloEstimate(year.mean()) if ledger.too_small else estimate(year, case * share)
            for year, share in zip((impact + len(sizes) * scatter).T, uptake, strict=True)
        ]
        columns = {
            "strategy": name,
            "year": years + 1,
            **dict(zip(ITEMS, costs, strict=True)),
            "cost": costs.sum(axis=0),
            "impact": impact,
            "standard_error": pl.Series([year.error for year in noise], dtype=pl.Float64),
            "low": pl.Series([year.low for year in noise], dtype=pl.Float64),
            "high": pl.Series([year.high for year in noise], dtype=pl.Float64),
            "uptake": np.ones(len(years)) if name == first else uptake,
        }
        frames.append(pl.DataFrame(columns))
    return pl.concat(frames)


def _phased(extra: Array, switching: Array) -> Array:
    """Those who switch in a later year start the strategy's first year then.

    The AI's set-up and licence are paid in full from the start.
    """
    phased, years = np.zeros_like(extra), len(switching)
    for late in np.flatnonzero(switching):
        phased[..., late:] += switching[late] * extra[..., : years - late]
    phased[FIXED] = extra[FIXED]
    return phased


def _still_attending(base: Appraisal, strategy: str, years: Array) -> Array:
    """The share who have neither dropped out nor died of other causes, as each year starts."""
    deaths = base.ledger.histories[strategy].other_death
    alive = np.array([(deaths > year * DAYS_PER_YEAR).mean() for year in years])
    clinic = with_own(base.ledger.scenario, base.ledger.own[strategy]).clinic
    share: Array = alive * (1 - clinic.drop_out) ** years
    return share


def _by_batch(base: Appraisal, strategy: str) -> tuple[Array, Array]:
    """Totals by item, independent batch of patients and year; and the batches' sizes."""
    history = base.ledger.histories[strategy]
    # A clinic goes on spending after the evaluation has stopped counting.
    prices = base.prices[strategy].model_copy(update={"time_horizon_years": None})
    cohort, survival = base.ledger.scenario.cohort, base.ledger.scenario.survival
    years = -(-cohort.horizon // DAYS_PER_YEAR)
    if not base.ledger.limited:
        sizes = np.bincount(np.arange(len(history)) % BATCHES)
        return yearly_costs(history, prices, survival, years)[:, : len(sizes)], sizes
    starts = range(0, len(history), cohort.patients)
    clinics = (history.between(start, start + cohort.patients) for start in starts)
    costs = [yearly_costs(clinic, prices, survival, years).sum(axis=1) for clinic in clinics]
    return np.stack(costs, axis=1), np.full(len(costs), cohort.patients)
