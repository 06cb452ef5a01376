"""Costs and QALYs for each draw of the uncertain settings."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.scenario import MOST_PATIENTS
from ...policies.specs import specs_argument
from ...simulator.generated import map_on_threads
from ..costing import Appraisal, Ledger, histories_of
from ..execution import Runner
from ..statistics import without_noise
from ..study import Study
from ..valuation import History, price, prices_for
from .draws import Draws
from .parameters import drawn, one_draw

FIRST_PATIENT = 1 << 44  # beyond those of the base case, and those that policies are fitted on
PATIENTS_PER_PART, MOST_DRAWS_PER_PART = 50_000, 50


class _Part(NamedTuple):
    draws: range
    values: dict[str, Array]


@dataclass(frozen=True)
class PsaSample:
    """Costs and QALYs by draw: `noisy` as simulated, and `draws` without the patients' noise."""

    noisy: Draws
    draws: Draws
    noise: Array | None  # covariance of a draw's costs and effects; None if one run was priced
    patients: int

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
    parts = _parts(values, count, patients // 10)
    rows = pl.concat(runner.map(_price_part, ledger, parts, stage="Pricing draws"))
    draws = _draws(list(ledger.histories), rows["means"].to_numpy().T, values)
    return PsaSample(draws, draws, None, patients)


def simulated_draws(
    study: Study, values: dict[str, Array], count: int, patients: int, runner: Runner
) -> PsaSample:
    """Every draw has patients of its own, so noise cancels in the mean over draws."""
    study = study.under({"cohort.patients": patients})
    parts = _parts(values, count, patients)
    frames = runner.map(
        _simulate_part, study, parts, policies=study.specs, stage="Simulating draws"
    )
    rows, names = pl.concat(frames), list(study.specs)
    means = rows["means"].to_numpy().T
    noise = rows["noise"].to_numpy().mean(axis=0).reshape(len(means), -1)
    cleaned = without_noise(means, noise, np.array(list(values.values())))
    return PsaSample(_draws(names, means, values), _draws(names, cleaned, values), noise, patients)


def _parts(values: Mapping[str, Array], count: int, patients: int) -> list[_Part]:
    size = int(np.clip(PATIENTS_PER_PART // max(patients, 1), 1, MOST_DRAWS_PER_PART))
    chunks = (range(count)[start : start + size] for start in range(0, count, size))
    return [
        _Part(draws, {key: column[draws] for key, column in values.items()}) for draws in chunks
    ]


def _draws(names: list[str], means: Array, values: dict[str, Array]) -> Draws:
    cost, effect = np.ascontiguousarray(means).reshape(2, len(names), -1)
    return Draws(names, cost, effect, values, simulated=True)


def _price_part(ledger: Ledger, part: _Part) -> pl.DataFrame:
    means = []
    for at in range(len(part.draws)):
        scenario, own = drawn(ledger.scenario, ledger.own, one_draw(part.values, at))
        values = Appraisal(replace(ledger, scenario=scenario, own=own), 0).values.values()
        means.append([v.cost.mean() for v in values] + [v.qalys.mean() for v in values])
    return pl.DataFrame({"means": np.array(means)})


def _simulate_part(study: Study, part: _Part) -> pl.DataFrame:
    def one(at: int) -> tuple[Array, Array]:
        scenario, own = drawn(study.scenario, study.own, one_draw(part.values, at))
        own_study = replace(study, world=study.world.under(scenario), own=own)
        return _simulate_draw(own_study, part.draws[at], 1 if len(part.draws) > 1 else None)

    results = map_on_threads(one, range(len(part.draws)), study.policies.values())
    means, noise = map(np.array, zip(*results, strict=True))
    return pl.DataFrame({"means": means, "noise": noise})


def _simulate_draw(study: Study, draw: int, threads: int | None) -> tuple[Array, Array]:
    """The mean cost and then effect of each strategy, and the covariance of those means."""
    scenario, specs = study.scenario, specs_argument(study.specs)
    prices = {name: prices_for(scenario, spec, study.own[name]) for name, spec in specs.items()}

    def priced(histories: dict[str, History]) -> Array:
        values = [price(histories[name], prices[name], scenario.survival) for name in prices]
        return np.array([v.cost for v in values] + [v.qalys for v in values])

    def followed(first: int) -> Array:
        numbers = first + draw * MOST_PATIENTS + np.arange(scenario.cohort.patients)
        groups = study.over_groups(lambda g: priced(histories_of(study, g)), numbers, threads)
        return np.hstack(list(groups))

    if study.limited:  # patients who share a queue are not independent, but whole clinics are
        outcomes = np.column_stack([followed(n * FIRST_PATIENT).mean(axis=1) for n in (1, 64)])
    else:
        outcomes = followed(FIRST_PATIENT)
    count = outcomes.shape[1]
    means = outcomes.mean(axis=1)
    outcomes -= means[:, None]
    # Not a matrix product, whose last digits depend on the number of threads.
    return means, np.einsum("ip,jp->ij", outcomes, outcomes).ravel() / (count * max(count - 1, 1))
