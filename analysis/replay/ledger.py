"""The record of a replay, filled one policy and one fold at a time."""

import numpy as np
from scipy.special import entr

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import OTHER_CANCERS, Diagnosis
from ...policies.actions import Action
from ...policies.observation import Observation
from ...policies.policy import Policy
from ...policies.rewards import RewardTable
from ...simulator.clinic import Clinic
from ...simulator.outcomes import Outcomes
from ...simulator.recorded import RecordedVisits, Timeline
from ..outcomes import class_rates, class_tally, tally
from ..statistics import RATES, Comparison, add_to, grouped

NOT_SHOWN = -1  # in place of an action, for a row of the cohort that a policy never led to


class ReplayLedger:
    """Each policy's decisions and counts so far."""

    def __init__(self, timeline: Timeline, rewards: RewardTable, names: list[str], seed: int):
        rows = len(timeline.rows)
        # By policy, for each row of the cohort
        self.actions = {name: np.full(rows, NOT_SHOWN, np.int8) for name in names}
        self.entropy = {name: np.full(rows, np.nan) for name in names if rewards.lesion_level}
        # By policy: lesions by their truth and their last action
        self.endings = {name: np.zeros((len(Diagnosis), len(Action)), int) for name in self.entropy}
        self._groups: dict[str, dict[str, Array]] = {name: {} for name in names}
        self._rewards, self._truth = rewards, timeline.lesions["truth"]
        self._other_cancers = bool(np.isin(self._truth, OTHER_CANCERS).any())
        self._shuffled = np.random.default_rng(seed).permutation(timeline.patients)

    def follow(self, name: str, policy: Policy, part: Timeline, patients: Array) -> None:
        """Run the clinic on `part`, which holds these `patients` of the whole timeline."""
        source = RecordedVisits(part)

        def on_decision(seen: Observation, actions: Array) -> None:
            rows = part.column["row"][source.rows]
            self.actions[name][rows] = actions
            if self.entropy and (beliefs := policy.beliefs(seen)) is not None:
                self.entropy[name][rows] = entr(beliefs).sum(axis=1) / np.log(2)

        clinic = Clinic(source)
        clinic.run(policy, on_decision)
        outcomes = part.outcomes(clinic)
        if self.endings:
            np.add.at(self.endings[name], (outcomes.truth, outcomes.action), 1)
        counts = self._counts(outcomes, part.tables)
        add_to(self._groups[name], grouped(counts, self._shuffled[patients]))

    def comparison(self) -> Comparison:
        rates = class_rates(self._rewards, self._truth) if self._rewards.lesion_level else RATES
        return Comparison(self._groups, rates)

    def _counts(self, outcomes: Outcomes, tables: Array | None) -> dict[str, Array]:
        rewards, counts = self._rewards, {}
        if not rewards.diagnostic:
            counts = tally(outcomes, rewards, tables, other_cancers=self._other_cancers)
        return counts | class_tally(outcomes, rewards) if rewards.lesion_level else counts
