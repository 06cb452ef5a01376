"""What the real clinic did, as one more policy in a replay."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ..actions import Action
from ..observation import Observation
from ..policy import Policy
from ..registry import Spec, register


@register(
    "recorded",
    uses_ai=False,
    colour="#999933",
    description="Does what the real clinic did, as the file records it.",
)
@dataclass(frozen=True)
class Recorded(Policy):
    """Repeats the actions in the cohort's `action` column."""

    spec: Spec
    thread_safe = True
    reads_score = reads_earlier_scores = False
    note = (
        "This is what the clinic really did. A melanoma that it left in place counts as missed "
        "only if the file knows of it, which flatters the clinic."
    )

    @classmethod
    def from_spec(cls, spec: Spec) -> Self:
        return cls(spec)

    def act(self, seen: Observation) -> Array:
        if seen._recorded is None:
            raise self.spec.error(
                "it needs a replay of a file that says what the clinic did. Name that column with "
                "--column action=NAME."
            )
        rewards = self.spec.rewards
        for code in np.setdiff1d(seen._recorded, rewards.codes):
            raise InputError(
                f"The clinic chose '{Action(code).label}', which the reward table {rewards.name} "
                "does not list."
            )
        return seen._recorded
