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
from ..actions import Action
from ..networks import one_thread, q_target
from .network import RISK, TableNetwork, values_and_risk, values_given_truth

Rows = TypeVar("Rows", Array, Tensor)
# Assumptions.
LAST_RATE = 0.003  # the share of the learning rate that is left at the end of its cosine decay
NOISY_STAKE = 30  # in needless excisions: at this stake, a nevus's error counts half


class Experience(NamedTuple, Generic[Rows]):
    """Steps from one showing of a lesion to its next, with one row for each.

    The truth is a training signal, never an input.
    """

    state: Rows  # (steps, inputs)
    terms: Rows  # (steps, terms): the patient's reward table
    melanoma: Rows
    action: Rows
    reward: Rows  # in needless excisions
    years: Rows  # that the step lasts
    ended: Rows  # whether no showing follows
    next_state: Rows
    next_melanoma: Rows
    weight: Rows  # undoes the oversampling of melanomas, among rows of one state and action
    melanoma_weight: Rows  # the same, among melanomas alone


@dataclass(frozen=True)
class Schedule:
    """How long and how fast `rl` trains. These are assumptions, chosen on validation patients."""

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
    """Train `network` in place, and leave it at its best checkpoint.

    `collect` gives a round's experience, and `validate` scores the network as it stands. Return
    the best round, and the score of each round that was validated.
    """
    random, device, size = np.random.default_rng(seed), network.device, schedule.batch
    optimiser = torch.optim.Adam(network.parameters(), schedule.learning_rate, fused=True)
    memory: deque[Experience[Tensor]] = deque(maxlen=schedule.rounds_remembered)
    scores, saved = {}, {}
    for number in range(schedule.rounds):
        memory.append(Experience(*(torch.as_tensor(c, device=device) for c in collect(number))))
        pool = Experience(*map(torch.cat, zip(*memory, strict=True)))
        for repeat in range(schedule.targets_per_round):
            done = (number + repeat / schedule.targets_per_round) / schedule.rounds
            decay = 0.5 + LAST_RATE + cos(pi * done) / 2
            optimiser.param_groups[0]["lr"] = schedule.learning_rate * decay
            drawn = random.integers(len(pool.state), size=schedule.steps_per_target * size)
            rows = torch.as_tensor(drawn, device=device)
            split = (column.index_select(0, rows).split(size) for column in pool)
            batches = [Experience(*columns) for columns in zip(*split, strict=True)]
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
    """Return each step's target. The next action is chosen without the truth, but valued by it."""
    tables = network.encode(batch.terms)
    heads = network.heads(batch.next_state.T, tables)
    chosen = values_and_risk(heads, tables)[:RISK].max(0, keepdim=True).indices
    benign, melanoma = values_given_truth(heads, tables)
    following = torch.where(batch.next_melanoma, melanoma, benign).gather(0, chosen)[0]
    return q_target(batch.reward, (1 + discount) ** -batch.years, following, batch.ended)


def _loss(network: TableNetwork, batch: Experience[Tensor], goal: Tensor) -> Tensor:
    tables = network.encode(batch.terms)
    heads, melanoma = network.heads(batch.state.T, tables), batch.melanoma
    risk = binary_cross_entropy_with_logits(heads.risk_logit, melanoma.float(), batch.weight)
    goal = torch.where(melanoma, (goal - tables.caught) / tables.stake, goal)
    dismiss, monitor = torch.where(melanoma, heads.melanoma, heads.benign)
    error = torch.where(batch.action == Action.MONITOR, monitor, dismiss) - goal
    # A nevus's value carries the noise of the melanoma that it may become.
    weight = torch.where(
        melanoma, batch.melanoma_weight, batch.weight / (1 + tables.stake / NOISY_STAKE)
    )
    return risk + (weight * (batch.action != Action.EXCISE) * error**2).mean()
