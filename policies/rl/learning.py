"""Fitted policy iteration: collect experience, set the critic's targets, fit, and repeat."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import cos, pi
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from ...cohorts.arrays import Array
from ..actions import Action
from ..networks import Replayed, one_thread, q_target
from .inputs import COLUMN, OF_LESION, SCREENED
from .network import Prices, RlNetwork, actions_of

Rows = TypeVar("Rows", Array, Tensor)
# Assumptions.
LAST_RATE = 0.003  # the share of the learning rate that is left at the end of its cosine decay
NOISY_LOSS = 30  # in needless excisions: where a melanoma loses this, a nevus's error counts half
SHARPNESS = 4  # of the smooth step that stands in for a cut-off, for each unit of log odds
MOST_GAIN = 3  # past this, in recalls or in excisions, a clearer case weighs no more
SCREENED_OUT = 0.001  # the screen passes a lesion that has at least this chance of being acted on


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
    chance: Rows  # that a nevus of this state and action was kept


@dataclass(frozen=True)
class Schedule:
    """How long and how fast `rl` trains. The defaults, all assumptions, adapt a trained network."""

    rounds: int = 12
    samples_per_round: int = 2
    sample_size: float = 1  # as a share of the usual number of training patients
    targets_per_round: int = 4
    steps_per_target: int = 75
    batch: int = 1024
    rounds_remembered: int = 6
    learning_rate: float = 0.001
    discount: float = 0.0  # a year; the reward that policies are judged on has none


ALL_CLINICS = Schedule(
    rounds=100,
    samples_per_round=30,
    sample_size=0.2,
    steps_per_target=100,
    batch=2048,
    rounds_remembered=12,
    learning_rate=0.003,
)


@one_thread()
def learn(
    network: RlNetwork, rounds: Iterable[Experience[Array]], schedule: Schedule, seed: int
) -> None:
    """Train `network` in place. `rounds` is asked for more only after each has been fitted."""
    random, device, size = np.random.default_rng(seed), network.device, schedule.batch
    graphed, rate = device.type == "cuda", torch.tensor(schedule.learning_rate, device=device)
    optimiser = torch.optim.Adam(network.parameters(), rate, fused=True, capturable=graphed)

    def fit(goal: Tensor, *batch: Tensor) -> Tensor:
        optimiser.zero_grad()
        (loss := _loss(network, Experience(*batch), goal)).backward()
        optimiser.step()
        return loss.detach()

    def aim(*batch: Tensor) -> Tensor:
        return targets(network, Experience(*batch), schedule.discount)

    step, goal_of = (Replayed(fit), Replayed(aim)) if graphed else (fit, aim)
    memory: deque[Experience[Tensor]] = deque(maxlen=schedule.rounds_remembered)
    for number, experience in enumerate(rounds):
        memory.append(Experience(*(torch.as_tensor(c, device=device) for c in experience)))
        for repeat in range(schedule.targets_per_round):
            done = (number + repeat / schedule.targets_per_round) / schedule.rounds
            decay = 0.5 + LAST_RATE + cos(pi * done) / 2
            rate.fill_(schedule.learning_rate * decay)
            batches = _batches(memory, schedule.steps_per_target, size, random)
            goals = [goal_of(*batch) for batch in batches]
            for batch, goal in zip(batches, goals, strict=True):
                step(goal, *batch)


def _batches(
    memory: Sequence[Experience[Tensor]], count: int, size: int, random: np.random.Generator
) -> list[Experience[Tensor]]:
    """Return batches that each take about as many random rows from every round."""
    parts = []
    for number, steps in enumerate(memory):
        each = (size + number) // len(memory)
        drawn = random.integers(len(steps.state), size=count * each)
        rows = torch.as_tensor(drawn, device=steps.state.device)
        parts.append([column.index_select(0, rows).unflatten(0, (count, each)) for column in steps])
    columns = (torch.cat(column, 1) for column in zip(*parts, strict=True))
    widened = (column.float() if column.is_floating_point() else column for column in columns)
    return [Experience(*batch) for batch in zip(*widened, strict=True)]


@torch.no_grad()
def targets(network: RlNetwork, batch: Experience[Tensor], discount: float) -> Tensor:
    """Return each step's target. The next action is chosen without the truth, but valued by it."""
    prices = Prices.of(batch.terms)
    logits = network(batch.next_state, prices)
    values = network.values(batch.next_state, prices, logits[:, 0])
    known = torch.where(batch.next_melanoma[:, None], values.melanoma, values.benign)
    following = known.gather(1, actions_of(logits)[:, None])[:, 0]
    return q_target(batch.reward, (1 + discount) ** -batch.years, following, batch.ended)


def _loss(network: RlNetwork, batch: Experience[Tensor], goal: Tensor) -> Tensor:
    """The four parts share no weights, so each follows its own term alone."""
    prices, states, melanoma = Prices.of(batch.terms), batch.state, batch.melanoma
    logit = network.risk_logit(states)
    risk = binary_cross_entropy_with_logits(logit, melanoma.float(), batch.weight)

    values = network.values(states, prices, logit := logit.detach())
    dismiss, monitor, _ = torch.where(melanoma[:, None], values.melanoma, values.benign).T
    error = torch.where(batch.action == Action.MONITOR, monitor, dismiss) - goal
    # A nevus's value carries the noise of the melanoma that it may become.
    noise = (1 + values.loss / NOISY_LOSS) * (1 + values.exposure) ** 2
    weight = torch.where(melanoma, batch.melanoma_weight / prices.stake**2, batch.weight / noise)
    critic = (weight * (batch.action != Action.EXCISE) * error**2).mean()

    with torch.no_grad():
        dismiss, monitor, excise = values.expected(logit).T
        excising = excise - torch.maximum(dismiss, monitor)
        gains = torch.stack([(monitor - dismiss) / prices.recall * (excising < 0), excising], 1)
        gains = gains.clamp(-MOST_GAIN, MOST_GAIN) * batch.weight[:, None]
    margins = logit[:, None] - network.cut_off_logits(states, prices)
    cut_offs = (gains.abs() * softplus(-SHARPNESS * gains.sign() * margins)).mean()

    acts = (margins.detach() > 0).any(1)
    return risk + critic + cut_offs + _screen_loss(network, batch, prices, acts)


def _screen_loss(
    network: RlNetwork, batch: Experience[Tensor], prices: Prices, acts: Tensor
) -> Tensor:
    states = batch.state
    weights = network.screen_weights(states[:, OF_LESION:], prices)
    margin = (weights[:, :-1] * states[:, :SCREENED]).sum(1) + weights[:, -1]
    screened = (1 - states[:, COLUMN["changed"]]) * (1 - states[:, COLUMN["monitored"]])
    weight = screened * batch.weight / batch.chance * torch.where(acts, 1, SCREENED_OUT)
    return binary_cross_entropy_with_logits(margin, acts.float(), weight)
