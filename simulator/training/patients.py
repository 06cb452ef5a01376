"""Generated patients to fit policies on. No report ever includes one of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import Diagnosis
from ...cohorts.errors import InputError
from ...cohorts.model import Population, World
from ...cohorts.scenario import DAYS_PER_YEAR, ClinicSettings
from ...policies.actions import Action
from ...policies.observation import Observation
from ...policies.policy import OnBatch, Policy, Trial
from ...policies.rewards import RewardTable
from ...policies.rules import Always
from ..generated import Group, Record, Strategy, lesions_each

# Reported patients are numbered from 0. These blocks of numbers lie far beyond them.
FITTING, VALIDATION, EXPERIENCE = 1 << 40, 2 << 40, 3 << 40
CANDIDATES = 200_000  # patients searched for melanomas, where a first, smaller search finds too few
CANDIDATE_MELANOMAS = 50_000  # about so many are weighed for a sample by stakes
FEWEST_CASES = 20
# A sample has as many patients as give this many lesions, within these bounds.
LESIONS, FEWEST_PATIENTS, MOST_PATIENTS = 700_000, 1000, 8000


@dataclass(frozen=True)
class TrainingSample:
    """Melanomas are rare, so half of these patients have one. `weight` undoes that."""

    group: Group
    weight: Array  # by patient, with a mean of 1
    clinic: ClinicSettings
    left_out: Array | int = 0  # by patient: nevi that the group lacks, which count as dismissed

    @classmethod
    def draw(
        cls,
        world: World,
        rewards: RewardTable,
        seed: int,
        first: int = FITTING,
        size: float = 1,
    ) -> Self:
        """Generate patients numbered from `first`. `size` multiplies their usual number."""
        half = int(size * _usual_patients(world)) // 2
        for candidates in (12 * half, max(CANDIDATES, 12 * half)):
            cases = Population(world, first + np.arange(candidates), seed).melanomas.patient
            affected = np.bincount(cases, minlength=candidates) > 0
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
        return cls._of(Population(world, first + chosen, seed), weight, rewards)

    @classmethod
    def by_stakes(
        cls, world: World, rewards: RewardTable, seed: int, stakes: Callable[[Population], Array]
    ) -> Self:
        """As `draw`, but with half the patients chosen in proportion to what is at stake for them.

        Where a few patients settle most of a trial's value, this sample has many more of them.
        """
        patients, scenario = _usual_patients(world), world.scenario
        melanomas_each = max(scenario.melanoma.rate * scenario.cohort.years, 1e-9)
        count = int(np.clip(CANDIDATE_MELANOMAS / melanomas_each, 2 * patients, CANDIDATES))
        candidates = FITTING + np.arange(count)
        stake = stakes(Population(world, candidates, seed))
        chance = 1 + (stake / stake.mean() if stake.any() else np.ones(count))
        chance = np.minimum(chance * patients / chance.sum(), 1)
        # Candidates are in random order, so evenly spaced picks give each their own chance.
        chosen = np.diff(np.floor(chance.cumsum()), prepend=0) > 0
        return cls._of(Population(world, candidates[chosen], seed), 1 / chance[chosen], rewards)

    @classmethod
    def _of(cls, population: Population, weight: Array, rewards: RewardTable) -> Self:
        # A capacity is set for the reported cohort, and would mean nothing for this one.
        clinic = population.world.scenario.clinic.unlimited
        return cls(Group(population, rewards), weight / weight.mean(), clinic)

    @property
    def idle(self) -> Strategy:
        """The sample's clinic, with a policy that dismisses every lesion."""
        return Strategy(Always(Action.DISMISS), self.clinic)

    def trial(
        self,
        policy: Policy,
        rewards: RewardTable,
        on_batch: OnBatch | None = None,
        worth: Callable[[Record], Array] | None = None,
    ) -> Trial:
        """Follow the patients. `worth` gives each one's value, if that is not their reward."""
        record = self.group.open(Strategy(policy, self.clinic), lethal=False)

        def on_decision(seen: Observation, actions: Array) -> None:
            assert on_batch is not None
            weight = seen.visits.per_row(self.weight[seen.visits.patient])
            on_batch(seen, record.source.truth(seen), weight)

        record.clinic.run(policy, on_batch and on_decision)
        outcomes, visits, excisions = record.outcomes, record.visits, record.excisions
        if worth is None:
            outcomes.count[: 3 * outcomes.patients : 3] += self.left_out
            values = outcomes.by_patient(outcomes.reward(rewards, self.group.tables))
        else:
            values = worth(record)
        melanoma = outcomes.truth == Diagnosis.MEL
        caught = np.average(
            outcomes.action[melanoma] == Action.EXCISE,
            weights=self.weight[outcomes.patient[melanoma]],
        )
        events = {
            "excisions": excisions["patient"][excisions["done"]],
            "benign_excisions": excisions["patient"][excisions["done"] & excisions["benign"]],
            "recalls": visits["patient"][visits["recall"]],
            "visits": visits["patient"],
        }
        years = (self.weight * np.minimum(record.end, record.source.diary.leaves)).sum()
        yearly = {
            name: float(self.weight[patients].sum() * DAYS_PER_YEAR / years)
            for name, patients in events.items()
        }
        return Trial(float((values * self.weight).mean()), float(caught), yearly)


def _usual_patients(world: World) -> float:
    return float(np.clip(LESIONS / lesions_each(world.scenario), FEWEST_PATIENTS, MOST_PATIENTS))
