"""Choosing how much of what the network learnt to keep, on patients that it did not learn from."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit
from torch import Tensor

from ...cohorts.arrays import Array
from ..networks import infer
from .network import QNetwork
from .q_learning import Episodes

# Assumptions
HELD_OUT, MOST_ROWS = 0.25, 30_000  # the share of the patients, unless they have more rows
FEWEST_PATIENTS = 2  # held out; with fewer, there is no standard error
PATIENCE = 200  # updates without a better network, after which training stops
# One-sided levels for the tests that a correction predicts the baseline's errors, which is strict
# because it is the best of many, and that it raises the reward.
AGREEMENT_LEVEL, GAIN_LEVEL = 0.001, 0.05


class Checkpoint(NamedTuple):
    """The network after some updates, and how its correction does on the validation patients."""

    updates: int
    weights: dict[str, Tensor]
    share: float  # of the correction, from 0 to 1, that leaves the least squared error
    improvement: float  # the fall in the squared error, with that share
    convincing: bool


class Validation:
    """Holds out some patients from `episodes`, and keeps the checkpoint that suits them best.

    Attributes:
        training: The episodes of the other patients.
        patients: How many are held out.
        best: The best checkpoint so far. The first is the baseline with no correction.
    """

    def __init__(
        self, episodes: Episodes, patient: Array, network: QNetwork, random: np.random.Generator
    ) -> None:
        ids, patient = np.unique(patient, return_inverse=True)
        self.patients = int(len(ids) * min(HELD_OUT, MOST_ROWS / len(patient)))
        patient = random.permutation(len(ids))[patient]
        held = patient < self.patients
        self.training, self._held = episodes.select(~held), episodes.select(held)
        self._patient, self._network = patient[held], network
        self.best = Checkpoint(0, self._weights(), 0.0, 0.0, False)

    def check(self, updates: int) -> bool:
        """Try the network as it is after so many updates. Return whether training should stop."""
        held, network = self._held, self._network
        assert held.baseline is not None
        output = infer(network, held.states.__getitem__, len(held.states), network.device)
        correction = output - output.mean(axis=1, keepdims=True, dtype=float)  # only gaps decide
        agreement = held.weight * (correction * (held.payoffs - held.baseline)).sum(axis=1)
        size = float(held.weight @ np.square(correction).sum(axis=1))
        share = float(np.clip(agreement.sum() / (size or 1), 0, 1))
        improvement = share * (2 * agreement.sum() - share * size)
        if improvement > self.best.improvement:
            before, after = (
                np.take_along_axis(held.payoffs, values.argmax(axis=1)[:, None], axis=1)[:, 0]
                for values in (held.baseline, held.baseline + share * correction)
            )
            convincing = self._positive(agreement, AGREEMENT_LEVEL) and self._positive(
                held.weight * (after - before), GAIN_LEVEL
            )
            self.best = Checkpoint(updates, self._weights(), share, improvement, convincing)
        return updates - self.best.updates >= PATIENCE

    def _weights(self) -> dict[str, Tensor]:
        return {name: values.clone() for name, values in self._network.state_dict().items()}

    def _positive(self, by_row: Array, level: float) -> bool:
        """Whether a t test finds the mean of the patients' totals to be above 0."""
        totals = np.bincount(self._patient, by_row)
        error = totals.std(ddof=1) / len(totals) ** 0.5
        return bool(totals.mean() > stdtrit(len(totals) - 1, 1 - level) * error)
