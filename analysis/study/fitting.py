"""Fitting a study's learners on generated training patients."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...cohorts.model import World
from ...policies.policy import Learner, Policy, Training
from ...policies.rewards import RewardTable
from ...simulator.training import TrainingSample, training_from, training_without_patients
from ..interface import Options
from .economic_rewards import priced_trial


def fit_learners(
    learners: Mapping[str, tuple[Learner, World]], rewards: RewardTable, options: Options
) -> dict[str, Policy]:
    """Fit each learner in its own world. Those whose clinics are alike share their patients."""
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

    fitted: dict[str, Policy] = {}
    for name, (learner, world) in learners.items():
        options.progress(f"Fitting {name} on training patients", len(fitted) / len(learners))
        fitted[name] = learner.fit(training_in(world, learner))
    return fitted
