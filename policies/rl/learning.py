"""Fitted Q-iteration: collect experience, set targets with a frozen network, fit, and repeat."""

from collections import deque
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from math import cos, pi
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ...cohorts.arrays import Array
from ..networks import one_thread, q_target
from .network import TableNetwork, given_truth, values_of

Rows = TypeVar("Rows", Array, Tensor)


class Experience(NamedTuple, Generic[Rows]):
    """Showings of lesions, a row each. The truth is a training signal, never an input."""

    state: Rows
    terms: Rows  # the patient's reward table
    melanoma: Rows
    action: Rows
    reward: Rows  # until the same lesion's next showing, in needless excisions
    years: Rows  # until then
    ended: Rows  # there is none
    next_state: Rows
    next_melanoma: Rows
    weight: Rows  # undoes the oversampling of melanomas, among rows of one state and action
    melanoma_weight: Rows  # the same, among melanomas alone


@dataclass(frozen=True)
class Schedule:
    """The sizes are assumptions, chosen on validation patients."""

    rounds: int = 40
    targets_per_round: int = 4
    steps_per_target: int = 125
    batch: int = 1024
    rounds_remembered: int = 6
    learning_rate: float = 0.005
    checkpoints: int = 4  # the last rounds, among which validation chooses
    discount: float = 0.0  # a year; the reward that policies are judged on has none


@one_thread()
def learn(
    network: TableNetwork,
    collect: Callable[[int], Experience[Array]],
    validate: Callable[[], float],
    schedule: Schedule,
    seed: int,
) -> tuple[int, dict[int, float]]:
    """Leaves `network` at its best checkpoint. Gives that round, and each checkpoint's score."""
    random, device = np.random.default_rng(seed), network.device
    optimiser = torch.optim.Adam(network.parameters(), schedule.learning_rate, fused=True)
    memory: deque[Experience[Tensor]] = deque(maxlen=schedule.rounds_remembered)
    scores, saved = {}, {}
    for number in range(schedule.rounds):
        memory.append(Experience(*(torch.as_tensor(c, device=device) for c in collect(number))))
        pool = Experience(*map(torch.cat, zip(*memory, strict=True)))
        for repeat in range(schedule.targets_per_round):
            done = (number + repeat / schedule.targets_per_round) / schedule.rounds
            optimiser.param_groups[0]["lr"] = schedule.learning_rate * (0.503 + cos(pi * done) / 2)
            drawn = random.integers(
                len(pool.state), size=schedule.steps_per_target * schedule.batch
            )
            rows = torch.as_tensor(drawn, device=device)
            sample = Experience(*(column.index_select(0, rows) for column in pool))
            batches = [
                Experience(*columns)
                for columns in zip(*(c.split(schedule.batch) for c in sample), strict=True)
            ]
            goals = [targets(network, batch, schedule.discount) for batch in batches]
            for batch, goal in zip(batches, goals, strict=True):
                optimiser.zero_grad()
                _loss(network, batch, goal).backward()
                optimiser.step()
        if number >= schedule.rounds - schedule.checkpoints:
            scores[number + 1], saved[number + 1] = validate(), deepcopy(network.state_dict())
    best = max(scores, key=scores.__getitem__)
    network.load_state_dict(saved[best])
    return best, scores


@torch.no_grad()
def targets(network: TableNetwork, batch: Experience[Tensor], discount: float) -> Tensor:
    """The next action is chosen without the truth, and then valued with it."""
    prices = network.prices(batch.terms)
    parts = network.parts(batch.next_state.T, prices)
    chosen = values_of(parts, prices)[:3].max(0, keepdim=True).indices
    benign, melanoma = given_truth(parts, prices)
    following = torch.where(batch.next_melanoma, melanoma, benign).gather(0, chosen)[0]
    return q_target(batch.reward, (1 + discount) ** -batch.years, following, batch.ended)


def _loss(network: TableNetwork, batch: Experience[Tensor], goal: Tensor) -> Tensor:
    prices = network.prices(batch.terms)
    parts, melanoma = network.parts(batch.state.T, prices), batch.melanoma
    risk = binary_cross_entropy_with_logits(parts.logit, melanoma.float(), batch.weight)
    goal = torch.where(melanoma, (goal - prices.caught) / prices.stake, goal)
    dismiss, monitor = torch.where(melanoma, parts.melanoma, parts.benign)
    error = torch.where(batch.action == 1, monitor, dismiss) - goal
    # A nevus's value carries the noise of the melanoma that it may become.
    weight = torch.where(melanoma, batch.melanoma_weight, batch.weight / (1 + prices.stake / 30))
    return risk + (weight * (batch.action < 2) * error**2).mean()
