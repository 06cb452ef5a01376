"""Deep Q-learning over recorded lesions, with a replay memory and a target network.

No action changes which lesion comes next, so all that is random is drawn for a round of updates
at once, and a device is sent it in a few transfers. Nothing is read back from the device.
This module needs torch and numpy alone.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from ...cohorts.arrays import Array, offsets, ranges
from ..networks import as_float32, one_thread, q_target
from .network import QNetwork
from .settings import DqnSettings

DROPOUT, GRADIENT_NORM = 0.05, 1.0  # Barata et al. 2023
ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0}
UPDATES_PER_ROUND = 25
TARGET_ROWS = 512  # that the target network values at once, so that they stay in the cache
DROPOUT_POOL = 1 << 16


@dataclass(frozen=True)
class Episodes:
    """An episode is a run of rows, taken by falling score. No action changes what follows."""

    states: Array  # (lesions, inputs)
    payoffs: Array  # (lesions, actions); the learner is told only that of the action it took
    weight: Array
    score: Array
    bounds: Array  # episode i holds the rows from bounds[i] to bounds[i + 1]
    baseline: Array | None = None  # like `payoffs`: a Q-value is this plus the network's output

    def select(self, kept: Array) -> "Episodes":
        """Return the episodes of the rows that are marked True."""
        states, payoffs, weight, score = (
            values[kept] for values in (self.states, self.payoffs, self.weight, self.score)
        )
        baseline = None if self.baseline is None else self.baseline[kept]
        return Episodes(states, payoffs, weight, score, offsets(kept)[self.bounds], baseline)

    def walk(self, steps: int, random: np.random.Generator) -> tuple[Array, Array]:
        """Return the row of each step, over shuffled passes, and whether it ends its episode."""
        sizes, passes = np.diff(self.bounds), -(-steps // len(self.score))
        every = np.tile(np.flatnonzero(sizes), (passes, 1))
        chosen = random.permuted(every, axis=1).ravel()
        chosen = chosen[: sizes[chosen].cumsum().searchsorted(steps) + 1]
        episode = np.repeat(np.arange(len(sizes)), sizes)
        by_falling_score = np.lexsort((-self.score, episode))
        rows = by_falling_score[ranges(self.bounds[chosen], sizes[chosen])]
        ended = np.zeros(len(rows), bool)
        ended[offsets(sizes[chosen])[1:] - 1] = True
        return rows[:steps], ended[:steps]


@one_thread()  # two are half as fast again on idle cores, but ten times slower on busy ones
def learn(
    network: QNetwork,
    episodes: Episodes,
    settings: DqnSettings,
    random: np.random.Generator,
    *,
    features: int,
    huber: bool,
    stop: Callable[[int], bool] = lambda updates: False,
) -> None:
    """Train `network` in place, on its device. Dropout touches a state's first `features`.

    After each round, `stop` is told how many updates the network has had, and may end training.
    """
    with torch.inference_mode():
        replay = _Replay(episodes, settings, random, network.device)
        descent = _Descent(network, settings, random, features)
        for updates, new_target in _rounds(settings):
            if new_target:
                replay.use_target(network)
            for update, batch in zip(updates, replay.batches(updates), strict=True):
                state = replay.states.index_select(0, batch.rows)
                units, values = descent.forward(state)
                errors = replay.errors(batch, values)
                slope = errors.clamp_(-1, 1) if huber else errors.mul_(2)
                descent.step(state, units, slope.mul_(batch.weight), 1 - update / settings.updates)
            for layer, trained in zip(network.layers(), descent.layers, strict=True):
                layer.copy_(trained)
            if stop(updates.stop):
                break


def _rounds(settings: DqnSettings) -> Iterator[tuple[range, bool]]:
    """Yield runs of updates that share a target network, and whether that target is new."""
    period = np.arange(settings.updates) * settings.update_every // settings.target_every
    new_target = np.diff(period, prepend=-1) > 0
    starts = np.flatnonzero(new_target | (np.arange(len(period)) % UPDATES_PER_ROUND == 0))
    for start, end in zip(starts, [*starts[1:], len(period)], strict=True):
        yield range(start, end), bool(new_target[start])


class _Batch(NamedTuple):
    """What one update needs. One pass through the network serves both learning and acting."""

    rows: Tensor  # those of the `sampled` steps, and then those of the `greedy` ones
    sampled: Tensor  # steps from the replay memory
    goals: Tensor  # (sampled, actions): what the network's output should be for each action
    weight: Tensor  # (sampled, 1)
    greedy: tuple[Tensor, Tensor] | None  # new steps that take the best action; their baseline


class _Replay:
    """Every step of training. The replay memory is the last `settings.memory` of those taken."""

    def __init__(
        self,
        episodes: Episodes,
        settings: DqnSettings,
        random: np.random.Generator,
        device: torch.device,
    ) -> None:
        self._settings, self._random, self._device = settings, random, device
        baseline = episodes.baseline
        self._baseline = np.zeros_like(episodes.payoffs) if baseline is None else baseline
        self._surprise = episodes.payoffs - self._baseline
        self._weight = episodes.weight[:, None] / (episodes.weight.mean() * settings.batch)
        self.states = as_float32(episodes.states, device)
        self._rows, self._ended = episodes.walk(settings.steps + 1, random)
        self._actions = torch.zeros(settings.steps, dtype=torch.int64, device=device)
        self._one_hot = torch.eye(episodes.payoffs.shape[1], device=device)
        self._state_value = torch.zeros(len(episodes.states), device=device)

    def use_target(self, network: QNetwork) -> None:
        """Copy the network as the target, which then values each state once at most."""
        self._target = network.layers().packed()[1]
        self._valued = np.zeros(len(self.states), bool)

    def batches(self, updates: range) -> Iterator[_Batch]:
        """Take the random actions of these updates' steps, and sample a batch for each update."""
        settings, random, fresh = self._settings, self._random, self._settings.update_every
        update = np.array(updates)[:, None]
        first, last = updates.start * fresh, updates.stop * fresh
        self._actions[first:last] = self._sent(random.integers(0, len(self._one_hot), last - first))
        fall = (settings.explore_from - settings.explore_to) * update / settings.updates
        is_greedy = random.random((len(update), fresh)) >= settings.explore_from - fall
        greedy, counts = np.flatnonzero(is_greedy) + first, is_greedy.sum(axis=1)
        now = (update + 1) * fresh
        oldest = np.maximum(now - settings.memory, 0)
        sampled = random.integers(oldest, now, (len(update), settings.batch)).ravel()

        batch_ends = np.repeat(np.arange(1, len(update) + 1) * settings.batch, counts)
        rows = self._rows[np.insert(sampled, batch_ends, greedy)]
        goals = self._by_row(self._surprise, self._rows[sampled])
        if settings.discount and not (ended := self._ended[sampled]).all():
            following = self._values_of(self._rows[sampled + 1], ~ended)[:, None]
            goals = q_target(goals, settings.discount, following, self._sent(ended)[:, None])
        return map(
            _Batch,
            self._sent(rows).split((counts + settings.batch).tolist()),
            self._sent(sampled).split(settings.batch),
            goals.split(settings.batch),
            self._by_row(self._weight, self._rows[sampled]).split(settings.batch),
            self._greedy_runs(greedy, counts),
        )

    def errors(self, batch: _Batch, values: Tensor) -> Tensor:
        """Take the greedy actions. Return each sampled step's error, under the action it took."""
        size = self._settings.batch
        if batch.greedy:
            steps, baseline = batch.greedy
            self._actions.scatter_(0, steps, values[size:].add_(baseline).argmax(dim=1))
        taken = self._one_hot.index_select(0, self._actions.index_select(0, batch.sampled))
        return taken.mul_(values[:size].sub_(batch.goals))

    def _greedy_runs(self, steps: Array, counts: Array) -> list[tuple[Tensor, Tensor] | None]:
        """Share out the steps among updates. Some of MPS's operations refuse empty tensors."""
        if not (sizes := counts[counts > 0].tolist()):
            return [None] * len(counts)
        baseline = self._by_row(self._baseline, self._rows[steps])
        runs = zip(self._sent(steps).split(sizes), baseline.split(sizes), strict=True)
        return [next(runs) if count else None for count in counts]

    def _values_of(self, rows: Array, needed: Array) -> Tensor:
        """Return the target network's highest Q-value for each row, or any number if not needed."""
        new = np.unique(rows[needed & ~self._valued[rows]])
        self._valued[new] = True
        for start in range(0, len(new), TARGET_ROWS):
            chunk = new[start : start + TARGET_ROWS]
            state = self.states.index_select(0, sent := self._sent(chunk))
            values = self._target.values(state, self._target.units(state))
            values += self._by_row(self._baseline, chunk)
            self._state_value.scatter_(0, sent, values.amax(dim=1))
        return self._state_value.index_select(0, self._sent(rows))

    def _by_row(self, values: Array, rows: Array) -> Tensor:
        return as_float32(values.take(rows, axis=0), self._device)

    def _sent(self, values: Array) -> Tensor:
        return torch.as_tensor(values, device=self._device)


class _Descent:
    """Adam on a copy of the network's weights, held as one vector."""

    def __init__(
        self, network: QNetwork, settings: DqnSettings, random: np.random.Generator, features: int
    ) -> None:
        self._settings, self._random, self._features = settings, random, features
        self._weights, self.layers = network.layers().packed()
        self._gradient, self._gradients = self.layers.packed()
        self._mean, self._mean_square = (torch.zeros_like(self._weights) for _ in range(2))
        self._steps = [torch.zeros((), device=network.device)]
        # Masks are cut from one pool at random places: drawing each would double an update's cost.
        largest = settings.batch * max(features, network.UNITS)
        kept = random.random(DROPOUT_POOL + largest, np.float32) >= DROPOUT
        self._masks = as_float32(kept / np.float32(1 - DROPOUT), network.device)

    def forward(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return the hidden units and the values. Dropout touches the sampled rows alone."""
        if self._features:
            self._drop(state[: self._settings.batch, : self._features])
        units = self.layers.units(state)
        self._drop(units[: self._settings.batch])
        return units, self.layers.values(state, units)

    def step(self, state: Tensor, units: Tensor, slope: Tensor, left: float) -> None:
        """Move the weights down the clipped gradient. `left` is the share of training to come."""
        settings, gradient = self._settings, self._gradient
        sampled = state[: settings.batch], units[: settings.batch]
        self.layers.backpropagate(*sampled, slope, 1 - DROPOUT, self._gradients)
        excess = gradient.dot(gradient).sqrt_().div_(GRADIENT_NORM).clamp_(min=1)
        adam(
            [self._weights],
            [gradient],
            [self._mean],
            [self._mean_square],
            [],
            self._steps,
            fused=True,
            grad_scale=excess,
            lr=settings.learning_rate * left,
            amsgrad=False,
            maximize=False,
            **ADAM,
        )
        if self._features and settings.feature_decay:
            self.layers.of_inputs[: self._features].mul_(1 - settings.feature_decay * left)

    def _drop(self, values: Tensor) -> None:
        start = int(self._random.integers(DROPOUT_POOL))
        values.mul_(self._masks[start : start + values.numel()].view(values.shape))
