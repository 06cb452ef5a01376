"""The highest fee for the AI at which a strategy is still worth as much as one without it."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...policies.specs import kind_of
from ..costing import Appraisal, mean_gap, rare_case
from ..study import strategy_key
from ..uncertainty import Uncertainty

FEE = "economics.ai_fee"
COLUMNS = {
    "strategy": str,
    "comparator": str,
    "wtp": float,
    "ai_fee": float,
    "threshold_fee": float,
    "low": float,
    "high": float,
}


def threshold_prices(base: Appraisal, wtp: Sequence[float]) -> pl.DataFrame:
    """The fee for each visit or recall that breaks even, with its 95% Monte Carlo interval.

    Net benefit falls in a straight line with the fee, so no search is needed.
    """
    rows = []
    for name, other in _pairs(base):
        mine, theirs, fee = base.values[name], base.values[other], base.prices[name].ai_fee
        checks, arms = mine.checks.mean(), ([(base, name)], [(base, other)])
        cost_case, effect_case = (rare_case(measure, *arms) for measure in ("cost", "effect"))
        for each in wtp:
            gains = each * (mine.qalys - theirs.qalys) - (mine.cost - theirs.cost)
            rise = gains.mean() / checks
            # The fee is a ratio, whose noise is that of the gains when they are priced at it.
            level = gains - rise * mine.checks
            _, *ends, _ = mean_gap(level, [base.ledger], each * effect_case + cost_case)
            low, high = (None if end is None else fee + rise + end / checks for end in ends)
            rows.append((name, other, each, fee, fee + rise, low, high))
    return pl.DataFrame(rows, COLUMNS, orient="row")


def drawn_threshold_prices(uncertainty: Uncertainty, wtp: Sequence[float]) -> pl.DataFrame:
    """The fee at which the mean net benefits are equal, and the middle 95% of the draws' own."""
    draws, rows = uncertainty.sampled.draws, []
    for name, other in _pairs(uncertainty.base):
        mine, theirs = map(draws.strategies.index, (name, other))
        checks, fees = uncertainty.sampled.checks[mine], _drawn_fees(uncertainty, name)
        for each in wtp:
            benefit = draws.net_benefit(each)
            if_free = benefit[mine] - benefit[theirs] + fees * checks
            middle = np.quantile(if_free / checks, [0.025, 0.975])
            rows.append((name, other, each, np.mean(fees), if_free.sum() / checks.sum(), *middle))
    drawn = pl.DataFrame(rows, COLUMNS, orient="row")
    if uncertainty.sampled.noise is not None:
        return drawn
    return _with_noise_of(drawn, threshold_prices(uncertainty.base, wtp))


def _with_noise_of(drawn: pl.DataFrame, cohort: pl.DataFrame) -> pl.DataFrame:
    """Draws that price one cohort all share its noise, so their spread does not show it."""

    def margin(end: str) -> pl.Series:
        first, second = (table[end] - table["threshold_fee"] for table in (drawn, cohort))
        return (first**2 + second**2).sqrt()

    fee = drawn["threshold_fee"]
    return drawn.with_columns(low=fee - margin("low"), high=fee + margin("high"))


def _drawn_fees(uncertainty: Uncertainty, strategy: str) -> Array | float:
    base = uncertainty.base
    key = strategy_key(strategy, FEE) if FEE in base.ledger.own[strategy] else FEE
    return uncertainty.plan.values.get(key, base.prices[strategy].ai_fee)


def _pairs(base: Appraisal) -> list[tuple[str, str]]:
    """Each strategy that uses the AI, with each that does not."""
    names, policies = base.ledger.attainable, base.ledger.policies
    with_ai = [n for n in names if kind_of(policies[n]).uses_ai and base.values[n].checks.any()]
    return list(product(with_ai, (name for name in names if name not in with_ai)))
