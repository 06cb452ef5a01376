"""A Gymnasium environment over the same clinic, for researchers' own learners."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ...cohorts.model import Population, World
from ...cohorts.scenario import DAYS_PER_YEAR
from ...policies.observation import Observation
from ...policies.policy import Policy
from ...policies.rewards import RewardTable
from ...policies.rl import INPUTS, REACH, ClinicFacts, States
from ..generated import Group, Record
from .patients import EXPERIENCE, TrainingSample
from .step_rewards import step_rewards

EPISODES_PER_POOL = 5000


class LesionEnvironment(gym.Env[Array, int]):
    """An episode is one lesion, from its first showing to its last. The others are dismissed.

    `melanoma_share` of episodes are of a lesion that is or would become a melanoma. Their rewards
    are scaled down to match, so the best policy is that of the natural cohort.
    """

    def __init__(self, world: World, rewards: RewardTable, melanoma_share: float) -> None:
        if not 0 < melanoma_share < 1:
            raise InputError(f"melanoma_share must be between 0 and 1, not {melanoma_share}.")
        self.observation_space = gym.spaces.Box(-REACH, REACH, (len(INPUTS),), np.float32)
        self.action_space = gym.spaces.Discrete(3)  # type: ignore[assignment]
        self._world, self._rewards, self._share = world, rewards, melanoma_share
        self._facts, self._episodes = ClinicFacts.of(world), 0
        self._seen: Observation | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None or self._episodes % EPISODES_PER_POOL == 0:
            self._episodes = 0
            self._draw_pool()
        self._episodes += 1
        melanoma = int(self.np_random.random() < self._share)
        lesions, running = self._pool[melanoma]
        lesion = lesions[running.searchsorted(self.np_random.random() * running[-1])]
        benign_total, melanoma_total = (running[-1] for _, running in self._pool)
        odds = melanoma_total / benign_total
        self._weight = odds * (1 - self._share) / self._share if melanoma else 1.0
        pool = self._sample.group.population
        patient = pool.lesions.bounds.searchsorted(lesion, "right") - 1
        self._lesion = lesion - pool.lesions.bounds[patient]
        alone = Group(Population(self._world, pool.number[[patient]], pool.seed), self._rewards)
        self._record = alone.open(self._sample.idle, lethal=False)
        self._advance()
        return self._state.copy(), {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if self._seen is None:
            raise InputError("The episode is over. Call reset.")
        if not self.action_space.contains(action):
            raise InputError(f"An action is 0 (dismiss), 1 (monitor) or 2 (excise), not {action}.")
        day, source, clinic = self._seen.visits.day, self._record.source, self._record.clinic
        clinic.decide(np.where(self._seen._lesion == self._lesion, action, 0).astype(np.int8))
        self._advance()
        ended = self._seen is None
        next_day, recall = (
            (day, False) if self._seen is None else (self._seen.day[:1], self._seen.recall[0])
        )
        cells = self._rewards.cells[None] if source.tables is None else source.tables
        lesion, taken, end, recalled = map(np.atleast_1d, (self._lesion, action, ended, recall))
        # A new record, since one holds on to what it has worked out.
        reward = step_rewards(
            Record(source, clinic), cells, lesion, taken, (day, next_day), end, recalled
        )
        info = {
            "unweighted_reward": float(reward[0]),
            "years": float(next_day[0] - day[0]) / DAYS_PER_YEAR,
        }
        return self._state.copy(), float(reward[0] * self._weight), ended, False, info

    def as_policy(self, decide: Callable[[Array], Array]) -> Policy:
        """Turn what was learned in this environment into a policy that `simulate` can run.

        Args:
            decide: Maps observations, as (lesions, inputs), to one action for each lesion.

        Returns:
            A policy that gives `decide` the same observations as this environment does.
        """
        return _Learned(decide, self._facts)

    def _advance(self) -> None:
        """Run the clinic until it shows the episode's lesion, or until follow-up ends."""
        clinic = self._record.clinic
        while (seen := clinic.next_batch()) is not None and self._lesion not in seen._lesion:
            clinic.decide(np.zeros(len(seen), np.int8))
        self._seen = seen
        if seen is not None:
            row = seen._lesion.searchsorted([self._lesion])
            self._state: Array = States(seen, self._facts)(row)[0]

    def _draw_pool(self) -> None:
        """List the benign lesions on show, and then the melanomas, with running sums of weight."""
        seed = int(self.np_random.integers(1 << 62))
        self._sample = sample = TrainingSample.draw(self._world, self._rewards, seed, EXPERIENCE)
        record = sample.group.follow(sample.idle, lethal=False)
        lesions = record.population.lesions
        weight = sample.weight.repeat(np.diff(lesions.bounds))
        shown = record.clinic.chart.times_seen > 0
        kinds = (np.flatnonzero(shown & ((lesions.melanoma >= 0) == kind)) for kind in (0, 1))
        self._pool = [(rows, weight[rows].cumsum()) for rows in kinds]


@dataclass(frozen=True)
class _Learned(Policy):
    decide: Callable[[Array], Array]
    facts: ClinicFacts
    needs_change = True

    def act(self, seen: Observation) -> Array:
        return self.decide(States(seen, self.facts)(np.arange(len(seen))))
