"""What a learner is given to fit on, where the patients are generated."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from ...cohorts.arrays import Array, offsets
from ...cohorts.diagnoses import Diagnosis
from ...cohorts.model import World
from ...policies.observation import Observation, first_sight
from ...policies.policy import FollowUp, OnBatch, Policy, Training, Trial
from ...policies.rewards import RewardTable
from ..generated import Strategy, map_on_threads
from .patients import TrainingSample
from .shortlists import Shortlists

EXAMPLE_ROWS = 600_000  # of visits with a melanoma, and again of those without


def training_without_patients(
    world: World,
    rewards: RewardTable,
    seed: int,
    device: str,
    progress: Callable[[str, float], None],
) -> Training:
    """Return a training that has no rows and no trials, but can give `rl` for this world."""

    def sequential(own_seed: int) -> Policy:
        from .rl_training import rl_for  # only now, since it imports torch

        return rl_for(world, rewards, own_seed, device, progress)

    seen, truth = first_sight(np.zeros(0), np.zeros(1, np.int64)), np.zeros(0, np.int8)
    return Training(seen, truth, np.zeros(0), rewards, seed, device, sequential=sequential)


def training_from(
    sample: TrainingSample, weighting: str, device: str, progress: Callable[[str, float], None]
) -> Training:
    """Return the sample's routine visits, and the means to try a policy on its patients."""
    rewards, population = sample.group.rewards, sample.group.population
    if weighting == "balanced":
        lesions = population.lesions
        truth = np.where(lesions.melanoma >= 0, Diagnosis.MEL, Diagnosis.NV)
        rewards = rewards.balanced(truth, sample.weight.repeat(np.diff(lesions.bounds)))

    seen, truth, weight, highest = _routine_visits(sample)
    shortlists = Shortlists(sample, highest)

    def trial(policy: Policy, on_batch: OnBatch | None = None) -> Trial:
        tried_on = sample if on_batch else shortlists.sample_for(policy)
        return tried_on.trial(policy, rewards, on_batch)

    return replace(
        training_without_patients(population.world, rewards, population.seed, device, progress),
        seen=seen,
        truth=truth,
        weight=weight,
        trial=trial,
        watch=trial,
        map_trials=lambda follow, policies: map_on_threads(follow, policies, policies),
        follow_up=lambda policy: _follow_up(sample, policy),
        risk_groups=tuple(population.world.scenario.all_groups),
    )


def _follow_up(sample: TrainingSample, policy: Policy) -> FollowUp:
    record = sample.group.follow(Strategy(policy, sample.clinic), lethal=False)
    melanomas = {name: record.melanomas[name] for name in ("patient", "onset", "removed")}
    return FollowUp(sample.weight, record.end, pl.DataFrame(melanomas))


def _routine_visits(sample: TrainingSample) -> tuple[Observation, Array, Array, Array]:
    """Return `seen`, `truth`, `weight` and each lesion's highest score, if nothing is excised.

    Visits are kept or left out whole, so that each lesion is seen among the patient's others.
    """
    record, batches = sample.group.open(sample.idle, lethal=False), []
    highest = np.zeros(sample.group.population.lesions.bounds[-1])

    def on_decision(seen: Observation, actions: Array) -> None:
        visits = seen.visits
        np.maximum.at(highest, seen._lesion, seen.score)
        truth = record.source.truth(seen)
        batches.append((seen.score, truth, visits.patient, visits.age, visits.sizes))

    record.clinic.run(sample.idle.policy, on_decision)
    score, truth, patient, age, sizes = map(np.concatenate, zip(*batches, strict=True))
    has_melanoma = np.diff(offsets(truth == Diagnosis.MEL)[offsets(sizes)]).astype(bool)
    rows_alike = np.bincount(has_melanoma, sizes)[has_melanoma.astype(int)]
    chance = np.minimum(1, EXAMPLE_ROWS / rows_alike.clip(1))
    kept = np.random.default_rng(record.population.seed).random(len(sizes)) < chance
    kept_rows = kept.repeat(sizes)
    seen = first_sight(score[kept_rows], offsets(sizes[kept]), patient=patient[kept], age=age[kept])
    if sample.group.tables is not None:
        seen = replace(seen, visits=replace(seen.visits, tables=sample.group.tables[patient[kept]]))
    weight = (sample.weight[patient] / chance)[kept].repeat(sizes[kept])
    return seen, truth[kept_rows], weight / weight.mean(), highest
