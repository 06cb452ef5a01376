"""Costs and QALYs for each draw of the uncertain settings."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...policies.specs import specs_argument
from ...simulator.generated import Group
from ..costing import Appraisal, Ledger, histories_of
from ..execution import Runner
from ..statistics import without_noise
from ..study import DrawPart, Study, draw_parts, drawn, means_and_noise, one_draw, over_draws
from ..valuation import price, prices_for
from .draws import Draws

KEPT = "cost", "qalys", "checks"  # of `PatientValues`: each draw keeps their means, by strategy


@dataclass(frozen=True)
class PsaSample:
    """Costs and QALYs by draw: `noisy` as simulated, and `draws` without the patients' noise."""

    noisy: Draws
    draws: Draws
    noise: Array | None  # covariance of a draw's costs and effects; None if one run was priced
    patients: int
    checks: Array  # a patient's discounted visits and recalls, by strategy and draw

    def noise_variance(self, strategy: str, comparator: str, wtp: float) -> float:
        """Of one draw's difference in net benefit."""
        names = np.array(self.draws.strategies)
        sign = (names == strategy).astype(float) - (names == comparator)
        weights = np.append(-sign, wtp * sign)
        return 0.0 if self.noise is None else max(float(weights @ self.noise @ weights), 0)


def repriced_draws(
    ledger: Ledger, values: dict[str, Array], count: int, runner: Runner
) -> PsaSample:
    """Every draw prices the same patients, so the draws differ by no noise at all."""
    patients = ledger.scenario.cohort.patients
    parts = draw_parts(values, count, patients // 10)
    rows = pl.concat(runner.map(_price_part, ledger, parts, stage="Pricing draws"))
    means, checks = np.split(rows["means"].to_numpy().T, [2 * len(ledger.histories)])
    draws = _draws(list(ledger.histories), means, values)
    return PsaSample(draws, draws, None, patients, checks)


def simulated_draws(
    study: Study, values: dict[str, Array], count: int, patients: int, runner: Runner
) -> PsaSample:
    """Every draw has patients of its own, so noise cancels in the mean over draws."""
    study, names = study.under({"cohort.patients": patients}), list(study.specs)
    parts = draw_parts(values, count, patients)
    found = over_draws(_simulate_draw, study, parts, runner, "Simulating draws")
    means, checks = np.split(found["means"].T, [2 * len(names)])
    noise = found["noise"].mean(axis=0).reshape(len(KEPT) * len(names), -1)
    noise = noise[: len(means), : len(means)]
    cleaned = without_noise(means, noise, np.array(list(values.values())))
    noisy, draws = (_draws(names, each, values) for each in (means, cleaned))
    noisy = replace(noisy, noise=(means - cleaned).reshape(2, len(names), -1))
    return PsaSample(noisy, draws, noise, patients, checks)


def _draws(names: list[str], means: Array, values: dict[str, Array]) -> Draws:
    cost, effect = np.ascontiguousarray(means).reshape(2, len(names), -1)
    return Draws(names, cost, effect, values, simulated=True)


def _price_part(ledger: Ledger, part: DrawPart) -> pl.DataFrame:
    means = []
    for at in range(len(part.draws)):
        scenario, own = drawn(ledger.scenario, ledger.own, one_draw(part.values, at))
        values = Appraisal(replace(ledger, scenario=scenario, own=own), 0).values.values()
        means.append([getattr(each, name).mean() for name in KEPT for each in values])
    return pl.DataFrame({"means": np.array(means)})


def _simulate_draw(study: Study, draw: int, threads: int | None) -> dict[str, Array]:
    scenario, specs = study.scenario, specs_argument(study.specs)
    prices = {name: prices_for(scenario, spec, study.own[name]) for name, spec in specs.items()}

    def priced(group: Group) -> Array:
        histories = histories_of(study, group)
        values = [price(histories[name], prices[name], scenario.survival) for name in prices]
        return np.array([getattr(each, name) for name in KEPT for each in values])

    return means_and_noise(study, priced, draw, threads)
