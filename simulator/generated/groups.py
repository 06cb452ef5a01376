"""Following generated patients under a strategy, a group at a time."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from copy import copy
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ...cohorts.lazy import lazy
from ...cohorts.model import Population, World
from ...cohorts.randomness import Stream, uniforms
from ...cohorts.scenario import ClinicSettings, Scenario
from ...policies.policy import Policy
from ...policies.rewards import RewardTable, tables_from_answers
from ...policies.rules import UsualCare
from ..clinic import Clinic, OnDecision
from .memory import keeping_freed_memory
from .record import Record
from .run_in import EarlierNotes, after
from .scoring import Classifier, LesionArrays
from .visits import GeneratedVisits

LESIONS_PER_GROUP = 2_000_000  # large enough that Python's share of the time is small
LESIONS_PER_THREAD = 150_000
MOST_PER_GROUP = 20_000
MOST_QUEUEING_LESIONS = 200_000_000  # a limited clinic holds all its patients at once
MOST_THREADS = 8
ANSWER_REACH = 2  # SDs

Item = TypeVar("Item")
T = TypeVar("T")

# polars looks up NumPy on first use, in a way that fails if two threads do it at once.
pl.DataFrame({"first use": np.zeros(1)})


@dataclass(frozen=True)
class Strategy:
    """A policy in a clinic. It has a `world` if its doctor, camera or classifier is its own."""

    policy: Policy
    clinic: ClinicSettings
    world: World | None = None


@dataclass
class Group:
    """Patients who are generated once, and then followed under any number of strategies."""

    population: Population
    rewards: RewardTable
    given_tables: Array | None = None
    earlier_notes: EarlierNotes | None = None

    def __post_init__(self) -> None:
        if self.population.run_in:
            clinic = self.population.world.scenario.clinic.unlimited
            run_in = self.follow(Strategy(UsualCare(), clinic), lethal=False)
            self.population, self.earlier_notes = after(run_in)
            del self._lesions, self._classifier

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
        return LesionArrays.of(self.population)

    @lazy
    def _classifier(self) -> Classifier:
        return Classifier.of(self.population, self.population.world)

    def with_only(self, kept: Array) -> "Group":
        """Return these patients with only the `kept` lesions, which include every melanoma's."""
        population, notes = copy(self.population), self.earlier_notes
        vars(population).update(lesions=self.population.lesions.only(kept))
        return Group(population, self.rewards, self.tables, notes and notes.only(kept))

    def open(self, strategy: Strategy, *, lethal: bool = True) -> Record:
        """Return a clinic that has seen nobody yet. Read the record only once it has run."""
        population, own = self.population, strategy.world
        scenario = (own or population.world).scenario.model_copy(update={"clinic": strategy.clinic})
        source = GeneratedVisits(
            population,
            self._lesions,
            Classifier.of(population, own) if own else self._classifier,
            scenario,
            tables=self.tables,
            lethal=lethal,
            invited=strategy.policy.invites,
            visit_months=strategy.policy.visit_months,
        )
        record = Record(source, Clinic(source))
        if self.earlier_notes:
            self.earlier_notes.hand_over(record)
        return record

    def follow(
        self, strategy: Strategy, *, lethal: bool = True, on_decision: OnDecision | None = None
    ) -> Record:
        """Unless `lethal`, patients live, and keep coming, as if no melanoma killed."""
        record = self.open(strategy, lethal=lethal)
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
    count = max(-(-len(numbers) // size), min(threads, worth_a_thread), 1)
    if count > threads:  # so that no thread is left with the last group alone
        count = min(count + -count % threads, len(numbers))
    groups = np.array_split(numbers, count)

    def generate_and_work(number: Array) -> T:
        return work(Group(Population(world, number, seed), rewards))

    if min(len(groups), threads) == 1:
        yield from map(generate_and_work, groups)
        return
    with keeping_freed_memory(), _thread_pool(threads) as pool:
        yield from pool.map(generate_and_work, groups)


@contextmanager
def _thread_pool(threads: int | None = None) -> Iterator[ThreadPoolExecutor]:
    """Give a pool, by default with a thread for each core. An error cancels what has not begun."""
    context = copy_context()  # such as the file options, which a user's policy may read under

    def inherit() -> None:
        for variable, value in context.items():
            variable.set(value)

    pool = ThreadPoolExecutor(threads or min(cores(), MOST_THREADS), "nevisim", inherit)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def map_on_threads(
    work: Callable[[Item], T], items: Sequence[Item], policies: Iterable[Policy]
) -> list[T]:
    """Return `work` of each item, on as many threads as these policies and this process allow."""
    # A Dask worker runs parts on threads of its own, and has its neighbours to keep cores busy.
    on_worker = threading.current_thread() is not threading.main_thread()
    if on_worker or len(items) < 2 or not all(policy.thread_safe for policy in policies):
        return list(map(work, items))
    with _thread_pool() as pool:
        return list(pool.map(work, items))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def lesions_each(scenario: Scenario) -> float:
    """About how many a patient has had by the horizon."""
    cohort = scenario.cohort
    return cohort.mean_lesions * (1 + cohort.new_nevi * (cohort.years + cohort.years_established))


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
