"""Training `rl`, across clinics or for one, and finding the network that suits a scenario."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
from joblib import Parallel, delayed
from platformdirs import user_cache_path

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ...cohorts.files import replacing
from ...cohorts.model import World
from ...policies.networks import load_weights, moved_to, sole_use
from ...policies.rewards import TERMS, RewardTable, TableRange
from ...policies.rl import (
    SHIPPED,
    ClinicFacts,
    Experience,
    RlNetwork,
    RlPolicy,
    Schedule,
    learn,
    policy_from_weights,
)
from ..generated import cores
from .clinics import beyond_shipped, draw_world, shares_with_ends, tables_in_force
from .experience import collect
from .patients import EXPERIENCE, TrainingSample

RECIPE = 5  # raise it when training or the simulator changes, so that cached weights lapse
PATIENTS_APART = 1 << 24  # each sample has its own block of patient numbers
MOST_WORKERS = 15
# Assumptions. A sample shrinks where patients have more routine visits than these.
USUAL_VISITS, LEAST_SIZE = 10, 0.06
STEPS_PER_SAMPLE = 50_000  # at most, from one of the usual size
# The terms of the default table, and of a typical economic one. So many of the patients have a
# table near one of them, which shares each of its terms with this chance.
COMMON_TABLES = np.array([[10, 0.6, 0.05, 0.1, 0.1, 0.1, 0], [33, 1, 0.035, 0, 0.33, 0.33, -0.5]])
NEAR_COMMON, TERM_SHARED = 0.35, 0.7

_UNSAVED: dict[Path, RlPolicy] = {}  # what the cache could not take, kept while the process runs


def train_rl(
    world: World,
    rewards: RewardTable,
    tables: TableRange,
    schedule: Schedule,
    seed: int,
    device: str,
    progress: Callable[[str, float], None],
    *,
    all_clinics: bool = False,
    afresh: bool = False,
) -> RlPolicy:
    """Train a network for every table in `tables`. It is returned set to `world` and `rewards`.

    It learns from `world`, or from `all_clinics` in the shipped range. It starts from the shipped
    weights, unless it is to start `afresh`.
    """
    network = RlNetwork(np.random.default_rng(seed))
    if not afresh:
        network.load_arrays(load_weights(SHIPPED)[1])
    training = _conditions(world, schedule, seed) | {"all_clinics": all_clinics}
    moved_to(network, device, large=all_clinics)
    policy = RlPolicy(rewards, tables, training, network, ClinicFacts.of(world))
    # Making a world is mostly Python, which threads cannot share out.
    workers, kind = (min(cores(), MOST_WORKERS), "processes") if all_clinics else (2, "threads")
    parallel = Parallel(workers, prefer=kind, return_as="generator", pre_dispatch="all")

    def start(number: int) -> Iterator[Experience[Array]]:
        frozen = RlNetwork(np.random.default_rng(0))
        frozen.load_arrays(network.arrays())
        job = None if all_clinics else world, replace(policy, network=frozen), schedule, seed
        samples = np.arange(schedule.samples_per_round) + number * schedule.samples_per_round
        started: Iterator[Experience[Array]] = parallel(
            delayed(_sample)(*job, int(sample)) for sample in samples
        )
        return started

    def rounds() -> Iterator[Experience[Array]]:
        """Each round is collected while the one before it is fitted."""
        pending = start(0)
        for number in range(1, schedule.rounds + 1):
            done = (number - 1) / schedule.rounds
            progress(f"Training rl: round {number} of {schedule.rounds}", done)
            samples = list(pending)
            if number < schedule.rounds:
                pending = start(number)
            yield Experience._make(map(np.concatenate, zip(*samples, strict=True)))

    with sole_use(network.device):
        learn(network, rounds(), schedule, seed)
    return policy


def _sample(
    world: World | None, policy: RlPolicy, schedule: Schedule, seed: int, number: int
) -> Experience[Array]:
    """Return the experience of new patients, in this world or else in a random one."""
    random = np.random.default_rng([seed, number])
    if world is None:
        world = draw_world(random)
        policy = replace(policy, facts=ClinicFacts.of(world))
    visits = world.scenario.cohort.horizon / world.scenario.clinic.routine_interval_days
    size = max(schedule.sample_size * min(USUAL_VISITS / visits, 1), LEAST_SIZE)
    first = EXPERIENCE + number * PATIENTS_APART
    sample = TrainingSample.draw(world, policy.rewards, seed, first, size)
    terms = _draw_terms(policy.table_range, len(sample.weight), random)
    return collect(sample, policy, terms, random, round(STEPS_PER_SAMPLE * schedule.sample_size))


def _draw_terms(tables: TableRange, count: int, random: np.random.Generator) -> Array:
    """Return random tables, with extra ones at the ends of the range and near common tables."""
    terms = tables.at(shares_with_ends(random, (count, len(TERMS))))
    common = random.choice(COMMON_TABLES, count).clip(tables.low, tables.high)
    near = random.random((count, 1)) < NEAR_COMMON
    return np.where(near & (random.random(terms.shape) < TERM_SHARED), common, terms)


def _conditions(world: World, schedule: Schedule, seed: int) -> dict[str, Any]:
    """What the weights depend on. Saved weights record it."""
    sizes = asdict(schedule)
    return {"scenario": world.experience, "schedule": sizes, "recipe": RECIPE, "seed": seed}


def rl_for(
    world: World,
    rewards: RewardTable,
    seed: int,
    device: str,
    progress: Callable[[str, float], None],
) -> RlPolicy:
    """Return the shipped network, told of this clinic. Outside its range, train and cache one."""
    if beyond := beyond_shipped(world, rewards):
        reason = f"the run is outside the range of the shipped network: {beyond}"
    elif seed:
        reason = "a seed was given"
    else:
        shipped = _load(SHIPPED, rewards, device)
        training = shipped.training | {"scenario": world.experience, "shipped": True}
        return replace(shipped, facts=ClinicFacts.of(world), training=training)
    policy = _trained(world, rewards, seed, device, progress)
    return replace(policy, training=policy.training | {"trained_because": reason})


def _trained(
    world: World,
    rewards: RewardTable,
    seed: int,
    device: str,
    progress: Callable[[str, float], None],
) -> RlPolicy:
    cells = tables_in_force(world, rewards)
    tables = TableRange.around(cells, 0.01) if TableRange().outside(cells) else TableRange()
    key = json.dumps([_conditions(world, Schedule(), seed), asdict(tables)], sort_keys=True)
    name = hashlib.sha256(key.encode() + SHIPPED.read_bytes()).hexdigest()[:24]
    folder = Path(os.environ.get("NEVISIM_CACHE") or user_cache_path("nevisim"))
    cached = folder / f"rl-{name}.safetensors"
    with suppress(InputError):  # absent or damaged: training replaces it
        return _load(cached, rewards, device)
    if kept := _UNSAVED.get(cached):
        return replace(kept, network=moved_to(deepcopy(kept.network), device)).for_table(rewards)
    policy = train_rl(world, rewards, tables, Schedule(), seed, device, progress)
    try:
        with replacing(cached) as staged:
            policy.save(staged)
    except InputError:
        _UNSAVED[cached] = policy
    return policy


def _load(path: Path, rewards: RewardTable, device: str) -> RlPolicy:
    return cast(RlPolicy, policy_from_weights(*load_weights(path)[1:], rewards, device))
