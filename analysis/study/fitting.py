"""Fitting a study's learners on generated training patients."""

from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from ...cohorts.model import World
from ...policies.policy import Learner, Policy, Training
from ...policies.rewards import RewardTable
from ...simulator.generated import thread_pool
from ...simulator.training import TrainingSample, training_from, training_without_patients
from ..interface import Options
from .economic_rewards import priced_trial


def fit_learners(
    learners: Mapping[str, tuple[Learner, World]], rewards: RewardTable, options: Options
) -> dict[str, Policy]:
    """Fit each learner in its own world. The quick ones are fitted beside the others."""
    shared: dict[Any, Training] = {}

    def training_in(world: World, learner: Learner) -> Training:
        scenario, seed = world.scenario, options.seed
        if not learner.reads_patients and options.weighting == "natural":
            return training_without_patients(world, rewards, seed, options.device, options.progress)
        key = scenario.clinic, scenario.scores, scenario.doctor, scenario.photographs
        if key not in shared:
            sample = TrainingSample.draw(world, rewards, seed)
            shared[key] = training_from(sample, options.weighting, options.device, options.progress)
        return replace(shared[key], priced_trial=priced_trial(world, rewards, seed))

    def announce(name: str) -> None:
        options.progress(f"Fitting {name} on training patients", len(fitted) / len(learners))

    fitted: dict[str, Policy] = {}
    started: dict[str, Future[Policy]] = {}
    with thread_pool() as pool:
        for name, (learner, world) in learners.items():
            announce(name)
            if learner.fits_beside_others and len(learners) > 1:
                started[name] = pool.submit(learner.fit, training_in(world, learner))
            else:
                fitted[name] = learner.fit(training_in(world, learner))
        for name, future in started.items():
            announce(name)
            fitted[name] = future.result()
    return fitted
