"""The sizes and rates of deep Q-learning. Each is also an option of `dqn`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DqnSettings:
    """A step decides one lesion. Values not marked as the paper's are assumptions."""

    updates: int = 1500  # at most, since validation may stop training sooner
    batch: int = 512
    update_every: int = 512  # steps
    memory: int = 10_000  # the paper's
    target_every: int = 150_000  # steps
    discount: float = 0.99  # the paper's
    learning_rate: float = 0.005  # falls to 0
    explore_from: float = 1.0
    explore_to: float = 0.5
    feature_decay: float = 0.005  # the share that features' weights lose at an update; falls to 0

    @property
    def steps(self) -> int:
        return self.updates * self.update_every
