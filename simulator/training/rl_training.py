"""Training `rl` on a scenario, or finding the weights that were already trained on it."""

import hashlib
import json
import os
from collections.abc import Callable
from copy import deepcopy
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ...cohorts.files import replacing
from ...cohorts.model import World
from ...cohorts.scenario import DAYS_PER_MONTH
from ...policies.networks import load_weights, moved_to, sole_use
from ...policies.rewards import MISS, RewardTable, TableRange, cells_of
from ...policies.rl import (
    INPUTS,
    SHIPPED,
    Experience,
    RlPolicy,
    Schedule,
    TableNetwork,
    learn,
    scale_for,
)
from .experience import collect
from .patients import EXPERIENCE, VALIDATION, TrainingSample

RECIPE = 2  # raise it when training or the simulator changes, so that cached weights lapse
PATIENTS_APART = 1 << 24  # each round has its own block of patient numbers
VALIDATION_SIZE = 2  # in samples

_UNSAVED: dict[Path, RlPolicy] = {}  # what the cache could not take, kept while the process runs


def train_rl(
    world: World,
    rewards: RewardTable,
    tables: TableRange,
    schedule: Schedule,
    seed: int,
    device: str,
    progress: Callable[[str, float], None],
) -> RlPolicy:
    """Train a network for every table in `tables`. It is returned set to the table `rewards`."""
    scenario, random = world.scenario, np.random.default_rng(seed)
    wait = scenario.clinic.excision_wait_days / DAYS_PER_MONTH
    network = moved_to(TableNetwork(len(INPUTS), wait, random), device)
    scale = scale_for(world.fitted_scores)
    policy = RlPolicy(network, scenario.cohort.horizon, tables, {}, rewards, scale)
    held_out = TrainingSample.draw(world, rewards, seed, VALIDATION, VALIDATION_SIZE)
    terms = tables.draw(len(held_out.weight), random)
    # Tables with high stakes would otherwise decide the checkpoint alone.
    group = replace(held_out.group, given_tables=cells_of(terms))
    held_out = replace(held_out, group=group, weight=held_out.weight / terms[:, MISS])

    def experience(number: int) -> Experience[Array]:
        progress(f"Training rl: round {number + 1} of {schedule.rounds}", number / schedule.rounds)
        sample = TrainingSample.draw(world, rewards, seed, EXPERIENCE + number * PATIENTS_APART)
        return collect(sample, policy, tables.draw(len(sample.weight), random), random)

    with sole_use(network.device):
        best, scores = learn(
            network, experience, lambda: held_out.trial(policy, rewards)[0], schedule, seed
        )
    validation = {str(number): score for number, score in scores.items()}
    outcome = {"checkpoint": best, "validation": validation}
    return replace(policy, training=_conditions(world, schedule, seed) | outcome)


def _conditions(world: World, schedule: Schedule, seed: int) -> dict[str, Any]:
    """What the weights depend on. Saved weights record it, and are reused only if it is equal."""
    sizes = asdict(schedule)
    return {"scenario": world.experience, "schedule": sizes, "recipe": RECIPE, "seed": seed}


def rl_for(
    world: World,
    rewards: RewardTable,
    seed: int,
    device: str,
    progress: Callable[[str, float], None],
) -> RlPolicy:
    """Return the shipped weights if they fit, else cached ones. Failing both, train and cache."""
    TableRange().check(rewards.cells[None])
    wanted, scale = _conditions(world, Schedule(), seed), scale_for(world.fitted_scores)
    key = wanted | ({"scale": asdict(scale)} if scale else {})
    name = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:24]
    folder = Path(os.environ.get("NEVISIM_CACHE") or user_cache_path("nevisim"))
    cached = folder / f"rl-{name}.safetensors"
    for path in SHIPPED, cached:
        try:
            _, tensors, settings = load_weights(path)
        except InputError:  # absent or damaged: training replaces it
            continue
        if all(settings["training"].get(key) == value for key, value in wanted.items()):
            return RlPolicy.from_weights(tensors, settings, rewards, device)
    if kept := _UNSAVED.get(cached):
        return replace(kept, network=moved_to(deepcopy(kept.network), device)).for_table(rewards)
    policy = train_rl(world, rewards, TableRange(), Schedule(), seed, device, progress)
    try:
        with replacing(cached) as staged:
            policy.save(staged)
    except InputError:
        _UNSAVED[cached] = policy
    return policy
