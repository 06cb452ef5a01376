"""`dqn` and its options. This module does not import torch until a network is trained."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from ...cohorts.errors import check_choice
from ..policy import Learner, Policy, Training
from ..registry import Spec, register
from .settings import DqnSettings

DEFAULTS = asdict(DqnSettings())
MOST_STEPS, LARGEST_BATCH = 50_000_000, 65_536


@register(
    "dqn",
    options=["preset", *DEFAULTS],
    diagnoses=True,
    family="network",
    ignores_time=True,
    saveable=True,
    colour="#CC79A7",
    description="A neural network, after Barata et al., learns by trial and error what each action"
    " is worth, from the AI's output.",
)
@dataclass(frozen=True)
class DqnLearner(Learner):
    """The `paper` preset keeps the paper's state, rewards and Huber loss."""

    preset: str = "repaired"
    settings: DqnSettings = field(default_factory=DqnSettings)

    @classmethod
    def from_spec(cls, spec: Spec) -> Self:
        preset = spec.options.get("preset", cls.preset)
        check_choice("dqn preset", preset, ["repaired", "paper"])
        given: dict[str, Any] = {"feature_decay": 0.0} if preset == "paper" else {}
        given |= spec.shares(key for key in DEFAULTS if isinstance(DEFAULTS[key], float))
        given |= spec.counts(key for key in DEFAULTS if isinstance(DEFAULTS[key], int))
        settings = DqnSettings(**given)
        if settings.steps > MOST_STEPS or settings.batch > LARGEST_BATCH:
            raise spec.error(
                f"dqn takes at most {MOST_STEPS:,} steps (updates times update_every), "
                f"in batches of at most {LARGEST_BATCH:,}."
            )
        return cls(preset, settings)

    def fit(self, training: Training) -> Policy:
        from .training import train_dqn

        return train_dqn(training, self.preset, self.settings)
