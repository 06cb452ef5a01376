"""Deep Q-learning over recorded lesions, with a replay memory and a target network."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import huber_loss, mse_loss

from ...cohorts.arrays import Array, offsets, ranges
from ..networks import as_float32, one_thread, q_target
from .network import QNetwork
from .settings import DqnSettings

DROPOUT, GRADIENT_NORM = 0.05, 1.0  # Barata et al. 2023
DROPOUT_POOL = 1 << 18


@dataclass(frozen=True)
class Episodes:
    """An episode is a run of rows, taken by falling score. No action changes what follows."""

    states: Array  # (lesions, inputs)
    payoffs: Array  # (lesions, actions); the learner is told only that of the action it took
    weight: Array
    score: Array
    bounds: Array  # episode i holds the rows from bounds[i] to bounds[i + 1]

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


@one_thread()
def learn(
    network: QNetwork,
    episodes: Episodes,
    settings: DqnSettings,
    random: np.random.Generator,
    *,
    features: int,
    huber: bool,
) -> None:
    """Train `network` in place, on its device. Dropout touches a state's first `features`."""
    device = network.device
    states, payoffs, weight = (
        as_float32(values, device)
        for values in (episodes.states, episodes.payoffs, episodes.weight / episodes.weight.mean())
    )
    # The replay memory is the last `settings.memory` entries of these three.
    rows, ended = (
        torch.as_tensor(values, device=device)
        for values in episodes.walk(settings.steps + 1, random)
    )
    actions = torch.zeros_like(rows)
    bootstraps = settings.discount > 0 and not ended.all()
    target, loss_of = deepcopy(network), huber_loss if huber else mse_loss
    kept = _dropout_masks(settings.batch * max(features, network.UNITS), random, device)
    parameters = list(network.parameters())
    optimiser = torch.optim.Adam(parameters, fused=True)

    def draw(low: int, high: int, count: int) -> Tensor:
        return torch.as_tensor(random.integers(low, high, count), device=device)

    for update in range(settings.updates):
        done, fresh = update / settings.updates, settings.update_every
        now = (update + 1) * fresh
        with torch.no_grad():
            exploring = settings.explore_from + done * (settings.explore_to - settings.explore_from)
            actions[now - fresh : now] = draw(0, payoffs.shape[1], fresh)
            greedy = np.flatnonzero(random.random(fresh) >= exploring) + now - fresh
            if len(greedy):  # some of MPS's operations refuse empty tensors
                step = torch.as_tensor(greedy, device=device)
                actions[step] = network(states.index_select(0, rows[step])).argmax(dim=1)

            step = draw(max(now - settings.memory, 0), now, settings.batch)
            row, action = rows[step], actions[step]
            goal = payoffs[row, action]
            if bootstraps:
                following = target(states.index_select(0, rows[step + 1])).amax(dim=1)
                goal = q_target(goal, settings.discount, following, ended[step])
            state = states.index_select(0, row)
            if features:
                state[:, :features].mul_(kept(features, settings.batch))

        values = network(state, kept(network.UNITS, settings.batch))
        errors = loss_of(values.gather(1, action[:, None])[:, 0], goal, reduction="none")
        optimiser.zero_grad()
        errors.dot(weight[row] / settings.batch).backward()
        torch.nn.utils.clip_grad_norm_(parameters, GRADIENT_NORM)
        optimiser.param_groups[0]["lr"] = settings.learning_rate * (1 - done)
        optimiser.step()
        if features and settings.feature_decay:
            network.hidden.weight.data[:, :features].mul_(1 - settings.feature_decay * (1 - done))
        if now % settings.target_every < fresh:
            target.load_state_dict(network.state_dict())


def _dropout_masks(
    largest: int, random: np.random.Generator, device: torch.device
) -> Callable[[int, int], Tensor]:
    """Masks cut from one pool at random places: drawing each anew would double an update's cost."""
    kept = (random.random(DROPOUT_POOL + largest) >= DROPOUT) / (1 - DROPOUT)
    pool = as_float32(kept, device)

    def mask(columns: int, rows: int) -> Tensor:
        start = int(random.integers(DROPOUT_POOL))
        return pool[start : start + rows * columns].view(rows, columns)

    return mask
