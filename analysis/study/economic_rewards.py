"""Net benefit as what policies pursue: as a reward table, and as the value of a trial."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import Diagnosis
from ...cohorts.errors import InputError
from ...cohorts.model import Population, World
from ...cohorts.scenario import DAYS_PER_MONTH, Economics, Scenario, changed
from ...policies.policy import Policy, Trial
from ...policies.rewards import ECONOMIC, MONITORING, RewardsSource, RewardTable, read_rewards
from ...simulator.generated import Record
from ...simulator.training import TrainingSample
from ..valuation import PROFILE, History, Service, annuity, price, prices_for

FIRST_PATIENT, SEED = 4 << 40, 0  # beyond every patient who is reported or fitted on
MELANOMAS, MOST_PATIENTS, FEWEST_MELANOMAS = 40_000, 400_000, 100
# The chance at each visit, in two clinics that catch about as many as real rules do (assumption).
OVERLOOKED = (0.5, 0.75)
DELAYS = (0, 1, 3)  # the routine visits at which a melanoma is overlooked, to see what that costs
WITH_AI = "threshold"  # stands for any policy that pays for the AI and for photographs


def table_for(rewards: RewardsSource, patients: object) -> RewardTable:
    """As `read_rewards`, but where `patients` is a scenario or a world, `economic` is known too."""
    if isinstance(rewards, str) and rewards == ECONOMIC and isinstance(patients, Scenario | World):
        return economic_table(patients if isinstance(patients, World) else World.of(patients))
    return read_rewards(rewards)


def economic_table(world: World) -> RewardTable:
    """Return the table whose rewards are net monetary benefit, as valued on the day of entry."""
    scenario = world.scenario
    prices, years = prices_for(scenario, WITH_AI, {}), scenario.cohort.years
    # A table has no dates, so a service is discounted as if it fell evenly over the years.
    for_costs, for_health = (
        float(annuity(np.array(years), rate)) / years
        for rate in (prices.cost_discount_rate, prices.effect_discount_rate)
    )

    def benefit(cost: float, qalys_lost: float) -> float:
        return -for_costs * cost - for_health * prices.willingness_to_pay * qalys_lost

    excision = benefit(prices.excision_cost + prices.pathology_cost, prices.excision_disutility)
    in_situ = benefit(prices.in_situ_cost, prices.baseline_utility * (1 - prices.in_situ_utility))
    recall = benefit(prices.recall_cost + prices.ai_fee, prices.recall_disutility)
    caught, missed, month = _melanoma_terms(world)
    rows = {
        Diagnosis.BENIGN: (0, 0, excision + scenario.pathology.overcall * in_situ, 0, recall),
        Diagnosis.MEL: (missed, missed, caught, month, recall),
    }
    table = RewardTable.from_rows(ECONOMIC, MONITORING, rows)
    return replace(
        table, per_visit=benefit(prices.visit_cost + prices.photography_cost + prices.ai_fee, 0)
    )


def _melanoma_terms(world: World) -> tuple[float, float, float]:
    """Return the worth of a caught melanoma, a missed one, and a month in place.

    The same melanomas are priced in a prompter clinic and in a slower one. Those that
    both catch give the price of a month, and the rest of the difference is the price of misses.
    """
    scenario = changed(world.scenario, {"cohort.years_established": 0})
    expected = scenario.melanoma.rate * scenario.cohort.years
    patients = int(min(MELANOMAS / max(expected, 1e-9), MOST_PATIENTS))
    population = Population(world.under(scenario), FIRST_PATIENT + np.arange(patients), SEED)
    if len(population.melanomas) < FEWEST_MELANOMAS:
        raise InputError("This scenario has too few melanomas to price one. Raise melanoma.rate.")
    luck = np.random.default_rng(SEED).exponential(size=len(population.melanomas))
    prompt, slow = (_clinic(population, luck // -np.log(chance)) for chance in OVERLOOKED)
    missed, months, benefit = slow - prompt
    both = slow[0] == 0
    month = min(benefit[both].sum() / max(months[both].sum(), 1), 0)
    miss = (benefit - month * months).sum() / max(missed.sum(), 1)
    caught = (prompt[2] - miss * prompt[0] - month * prompt[1]).mean()
    return float(caught), float(caught + miss), float(month)


def _clinic(population: Population, overlooked: Array) -> Array:
    """Return rows of whether each melanoma is missed, its months in place and its net benefit.

    Each is caught once it has been `overlooked` at so many routine visits, if it is still there.
    """
    melanomas, scenario = population.melanomas, population.world.scenario
    end, death = population.end[melanomas.patient], population.other_death[melanomas.patient]
    interval = scenario.clinic.routine_interval_days
    seen = (np.ceil(melanomas.onset.clip(0) / interval) + overlooked) * interval
    excised = np.where(seen < end, seen + scenario.clinic.excision_wait_days, np.inf)
    removed = np.minimum(excised, melanomas.self_detection)
    caught = excised < np.minimum(melanomas.self_detection, death)
    months = (np.minimum(removed, end) - melanomas.onset) / DAYS_PER_MONTH

    # Each melanoma is priced in a patient of its own, against the same life without it.
    stage = (melanomas.stage_days < removed[:, None]).sum(axis=1).astype(np.int8)
    found = np.flatnonzero(removed < death)
    reported = found[~(melanomas.undercalled & (stage == 0))[found]]
    profiles = np.zeros(len(melanomas), PROFILE)
    for name in "age", "male":
        profiles[name] = getattr(population, name)[melanomas.patient]

    def lives(found: Array, reported: Array) -> Array:
        excisions = found, removed[found].astype(np.int32), np.full(len(found), Service.EXCISION)
        course = removed[reported], stage[reported], melanomas.self_detection[reported]
        history = History(death, *excisions, reported, *course, profiles)
        return _net_benefit(history, scenario.economics, scenario)

    return np.array([~caught, months, lives(found, reported) - lives(found[:0], found[:0])])


def priced_trial(world: World, rewards: RewardTable, seed: int) -> Callable[[Policy], Trial]:
    """Return the means to try a policy for net benefit. Its patients are drawn on first use."""
    sample = cache(partial(TrainingSample.by_stakes, world, rewards, seed, _cost_of_delay))
    worth = partial(net_benefits, world.scenario)
    return lambda policy: sample().trial(policy, rewards, worth=worth)


def _cost_of_delay(population: Population) -> Array:
    """Return how far each patient's net benefit turns on the visit that catches their melanomas."""
    melanomas = population.melanomas
    benefits = [_clinic(population, np.full(len(melanomas), visits))[2] for visits in DELAYS]
    squares = (np.diff(benefits, axis=0) ** 2).sum(axis=0)
    squares *= melanomas.self_detection > population.run_in
    cost: Array = np.bincount(melanomas.patient, squares, len(population)) ** 0.5
    return cost


def net_benefits(scenario: Scenario, record: Record) -> Array:
    """Return each patient's net monetary benefit under a policy that uses the AI."""
    prices = prices_for(scenario, WITH_AI, {})
    return _net_benefit(History.of(record), prices, scenario)


def _net_benefit(history: History, prices: Economics, scenario: Scenario) -> Array:
    values = price(history, prices, scenario.survival)
    benefit: Array = prices.willingness_to_pay * (values.qalys - values.healthy_qalys) - values.cost
    return benefit
