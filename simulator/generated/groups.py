"""Following generated patients under a strategy, a group at a time."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy.special import ndtr, ndtri

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ...cohorts.lazy import lazy
from ...cohorts.model import Population, World
from ...cohorts.randomness import Stream, uniforms
from ...cohorts.scenario import ClinicSettings, Scenario
from ...policies.policy import Policy
from ...policies.rewards import RewardTable, tables_from_answers
from ..clinic import Clinic, OnDecision
from .examination import LesionArrays, lesion_arrays
from .record import Record
from .visits import GeneratedVisits

LESIONS_PER_GROUP = 700_000  # large enough that Python's share of the time is small
LESIONS_PER_THREAD = 150_000
MOST_PER_GROUP = 20_000
MOST_QUEUEING_LESIONS = 200_000_000  # a limited clinic holds all its patients at once
MOST_THREADS = 8
ANSWER_REACH = 2  # SDs

T = TypeVar("T")


@dataclass(frozen=True)
class Strategy:
    policy: Policy
    clinic: ClinicSettings

    @property
    def invites(self) -> bool:
        return self.policy.invites


@dataclass(frozen=True)
class Group:
    """Patients who are generated once, and then followed under any number of strategies."""

    population: Population
    rewards: RewardTable
    given_tables: Array | None = None

    @lazy
    def tables(self) -> Array | None:
        """Each patient's own rewards: those given, or those of the scenario's preferences."""
        if self.given_tables is not None:
            return self.given_tables
        given = self.population.world.scenario.preferences
        medians = {
            "excisions_per_melanoma": (given.excisions_per_melanoma, given.excisions_spread),
            "recalls_per_excision": (given.recalls_per_excision, given.recalls_spread),
        }
        if all(median is None for median, _ in medians.values()):
            return None
        tail = ndtr(-ANSWER_REACH)
        draws = ndtri(tail + (1 - 2 * tail) * uniforms(self.population.keys(Stream.PREFERENCES), 2))
        answers = {
            name: median * np.exp(spread * draw)
            for (name, (median, spread)), draw in zip(medians.items(), draws, strict=True)
            if median is not None
        }
        return tables_from_answers(self.rewards, len(self.population), answers)

    @lazy
    def _lesions(self) -> LesionArrays:
        return lesion_arrays(self.population)

    def open(
        self, settings: ClinicSettings, *, lethal: bool = True, invited: bool = True
    ) -> Record:
        """A clinic that has seen nobody yet. Read the record only once it has run."""
        source = GeneratedVisits(
            self.population,
            self._lesions,
            settings,
            tables=self.tables,
            lethal=lethal,
            invited=invited,
        )
        return Record(source, Clinic(source))

    def follow(
        self, strategy: Strategy, *, lethal: bool = True, on_decision: OnDecision | None = None
    ) -> Record:
        """Unless `lethal`, patients live, and keep coming, as if no melanoma killed."""
        record = self.open(strategy.clinic, lethal=lethal, invited=strategy.invites)
        record.clinic.run(strategy.policy, on_decision)
        return record


def over_groups(
    work: Callable[[Group], T],
    world: World,
    rewards: RewardTable,
    numbers: Array,
    seed: int,
    strategies: list[Strategy],
    threads: int | None = None,
) -> Iterator[T]:
    """`work` on successive groups of these patients.

    Without queues, results do not depend on the grouping. With them, each group is a clinic of
    its own, of the size of the scenario's cohort.
    """
    limited = any(strategy.clinic.limited for strategy in strategies)
    safe = all(strategy.policy.thread_safe for strategy in strategies)
    threads = (threads or min(cores(), MOST_THREADS)) if safe and not limited else 1
    worth_a_thread = int(len(numbers) * lesions_each(world.scenario) / LESIONS_PER_THREAD)
    size = group_size(world.scenario, world.scenario.cohort.patients, limited)
    needed = -(-len(numbers) // size)
    groups = np.array_split(numbers, max(needed, min(threads, worth_a_thread), 1))

    def generate_and_work(number: Array) -> T:
        return work(Group(Population(world, number, seed), rewards))

    if min(len(groups), threads) == 1:
        yield from map(generate_and_work, groups)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(generate_and_work, groups)
    finally:
        pool.shutdown(cancel_futures=True)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def lesions_each(scenario: Scenario) -> float:
    """About how many a patient has had by the horizon."""
    cohort = scenario.cohort
    return cohort.mean_lesions * (1 + cohort.new_nevi * cohort.years)


def group_size(scenario: Scenario, patients: int, limited: bool) -> int:
    each = lesions_each(scenario)
    if not limited:
        return int(np.clip(LESIONS_PER_GROUP / each, 1, MOST_PER_GROUP))
    if patients * each > MOST_QUEUEING_LESIONS:
        raise InputError(
            f"A clinic with limited capacity holds at most {MOST_QUEUEING_LESIONS:,} lesions; "
            f"this one would have about {patients * each:,.0f}."
        )
    return max(patients, 1)
