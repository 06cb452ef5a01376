"""`rl` before its scenario is known. This module does not import torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ...cohorts.errors import InputError
from ..policy import Learner, Policy, Training
from ..registry import Spec, register

SHIPPED = Path(__file__).with_name("built_in_rl.safetensors")


@register(
    "rl",
    options=["seed"],
    family="network",
    colour="#D55E00",
    description="A neural network, trained by reinforcement learning on simulated patients, "
    "decides from the AI's scores and each lesion's history whether to dismiss, monitor or "
    "excise it.",
)
@dataclass(frozen=True)
class RlLearner(Learner):
    """Takes the shipped network. Outside its range, or with a seed, it trains one."""

    seed: int = 0  # of training; the run's own seed does not retrain it
    needs_change = True
    reads_patients = False

    @classmethod
    def from_spec(cls, spec: Spec) -> Self:
        if not (seed := spec.options.get("seed", "0")).isdecimal():
            raise spec.error(f"seed must be a whole number, not '{seed}'.")
        return cls(int(seed))

    def fit(self, training: Training) -> Policy:
        if training.sequential is None:
            raise InputError(
                "rl learns from generated patients. For a recorded cohort, run: nevisim train "
                "--scores OTHER_COHORT --out rl.safetensors; then use --policy rl.safetensors."
            )
        return training.sequential(self.seed)
