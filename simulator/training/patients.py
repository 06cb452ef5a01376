"""Generated patients to fit policies on. No report ever includes one of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...cohorts.arrays import Array, offsets
from ...cohorts.diagnoses import Diagnosis
from ...cohorts.errors import InputError
from ...cohorts.lazy import lazy
from ...cohorts.model import Population, World
from ...cohorts.scenario import DAYS_PER_MONTH, ClinicSettings
from ...policies.actions import Action
from ...policies.observation import Observation, first_sight
from ...policies.policy import Policy, Training
from ...policies.rewards import RewardTable
from ...policies.rules import Always
from ..generated import Group, Strategy, lesions_each

# Reported patients are numbered from 0. These blocks of numbers lie far beyond them.
FITTING, VALIDATION, EXPERIENCE = 1 << 40, 2 << 40, 3 << 40
CANDIDATES = 200_000
FEWEST_CASES = 20
LESIONS, FEWEST_PATIENTS, MOST_PATIENTS = 700_000, 1000, 8000
EXAMPLE_ROWS = 600_000  # of visits with a melanoma, and again of those without


@dataclass(frozen=True)
class TrainingSample:
    """Melanomas are rare, so half of these patients have one. `weight` undoes that."""

    group: Group
    weight: Array  # by patient, with a mean of 1
    clinic: ClinicSettings

    @classmethod
    def draw(
        cls,
        world: World,
        rewards: RewardTable,
        seed: int,
        first: int = FITTING,
        size: float = 1,
    ) -> Self:
        patients = np.clip(LESIONS / lesions_each(world.scenario), FEWEST_PATIENTS, MOST_PATIENTS)
        half = int(size * patients) // 2
        for candidates in (12 * half, max(CANDIDATES, 12 * half)):
            affected = np.zeros(candidates, bool)
            affected[Population(world, first + np.arange(candidates), seed).melanomas.patient] = (
                True
            )
            if affected.sum() >= half:
                break
        if affected.sum() < FEWEST_CASES:
            raise InputError(
                "This scenario has too few melanomas to fit a policy on. Raise melanoma.rate, or "
                "use policies that need no fitting, such as threshold:excise=0.2."
            )
        strata = [rows for rows in map(np.flatnonzero, (affected, ~affected)) if len(rows)]
        chosen = np.concatenate([rows[:half] for rows in strata])
        weight = np.concatenate([np.full(len(r[:half]), len(r) / len(r[:half])) for r in strata])
        group = Group(Population(world, first + chosen, seed), rewards)
        # A capacity is set for the reported cohort, and would mean nothing for this one.
        unlimited = {"visits_per_day": None, "excisions_per_day": None}
        return cls(
            group, weight / weight.mean(), world.scenario.clinic.model_copy(update=unlimited)
        )

    def trial(self, policy: Policy, rewards: RewardTable) -> tuple[float, float]:
        """The reward for each patient, and the share of melanomas caught."""
        outcomes = self.group.follow(Strategy(policy, self.clinic), lethal=False).outcomes
        weight, melanoma = self.weight[outcomes.patient], outcomes.truth == Diagnosis.MEL
        reward = (outcomes.reward(rewards, self.group.tables) * weight).sum() / len(self.weight)
        caught = np.average(outcomes.action[melanoma] == Action.EXCISE, weights=weight[melanoma])
        return float(reward), float(caught)

    def training(
        self, weighting: str, device: str, progress: Callable[[str, float], None]
    ) -> Training:
        rewards, population = self.group.rewards, self.group.population
        if weighting == "balanced":
            lesions = population.lesions
            truth = np.where(lesions.melanoma >= 0, Diagnosis.MEL, Diagnosis.NV)
            rewards = rewards.balanced(truth, self.weight.repeat(np.diff(lesions.bounds)))

        def trial(policy: Policy) -> tuple[float, float]:
            return self.trial(policy, rewards)

        def sequential(seed: int) -> Policy:
            from .rl_training import rl_for

            return rl_for(population.world, rewards, seed, device, progress)

        seen, truth, weight, picked = self._examples
        return Training(
            seen, truth, weight, rewards, population.seed, device, trial, sequential, picked
        )

    @lazy
    def _examples(self) -> tuple[Observation, Array, Array, Array]:
        """Whole routine visits, as a clinic that excised nothing would record them."""
        record, batches = self.group.open(self.clinic, lethal=False), []
        population, lesions = record.population, record.population.lesions
        months = population.world.scenario.scores.months_to_develop
        developed = population.melanomas.onset + months * DAYS_PER_MONTH

        def on_decision(seen: Observation, actions: Array) -> None:
            visits, lesion, truth = seen.visits, seen._lesion, record.source.truth(seen)
            picked, rows = lesions.suspicious[lesion], np.flatnonzero(truth == Diagnosis.MEL)
            picked[rows] = seen.day[rows] >= developed[lesions.melanoma[lesion[rows]]]
            batches.append((seen.score, truth, picked, visits.patient, visits.sizes))

        record.clinic.run(Always(Action.DISMISS), on_decision)
        score, truth, picked, patient, sizes = map(np.concatenate, zip(*batches, strict=True))
        has_melanoma = np.diff(offsets(truth == Diagnosis.MEL)[offsets(sizes)]).astype(bool)
        rows = np.bincount(has_melanoma, sizes)[has_melanoma.astype(int)]
        chance = np.minimum(1, EXAMPLE_ROWS / rows.clip(1))
        kept = np.random.default_rng(self.group.population.seed).random(len(sizes)) < chance
        seen = first_sight(score[kept.repeat(sizes)], offsets(sizes[kept]))
        if self.group.tables is not None:
            visits = replace(seen.visits, tables=self.group.tables[patient[kept]])
            seen = replace(seen, visits=visits)
        weight = (self.weight[patient] / chance)[kept].repeat(sizes[kept])
        return seen, truth[kept.repeat(sizes)], weight / weight.mean(), picked[kept.repeat(sizes)]
