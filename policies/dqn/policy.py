"""The deep Q-network of Barata et al. 2023, as a policy."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import Diagnosis
from ...cohorts.errors import InputError
from ...cohorts.logits import LogitScale
from ..actions import Action
from ..networks import infer, moved_to, save_weights, sole_use
from ..observation import Observation
from ..policy import Policy, Training
from .network import QNetwork
from .q_learning import Episodes, learn
from .settings import DqnSettings
from .state import StateLayout


@dataclass(frozen=True, eq=False)
class DqnPolicy(Policy):
    """A trained network, whose outputs stand for `actions` in order."""

    network: QNetwork
    layout: StateLayout
    actions: tuple[Action, ...]
    details: dict[str, float | str]
    fitted_on: Array | None = None
    thread_safe = True

    def values(self, seen: Observation) -> Array:
        """Return the Q-values as (lesions, actions), in the reward table's units."""
        return infer(self.network, self.layout.states(seen), len(seen), self.network.device)

    def act(self, seen: Observation) -> Array:
        values = self.values(seen)
        if not np.isfinite(values).all():
            raise InputError("The Q-network gave values that are not numbers. Train it again.")
        actions: Array = np.array(self.actions, np.int8)[values.argmax(axis=1)]
        return actions

    def beliefs(self, seen: Observation) -> Array:
        beliefs: Array = softmax(self.values(seen), axis=1)
        return beliefs

    def describe(self) -> dict[str, float | str]:
        return self.details

    def save(self, path: str | Path) -> None:
        """Write a file that `--policy FILE.safetensors` runs."""
        tensors = self.network.arrays()
        if self.fitted_on is not None:
            tensors["fitted_on"] = self.fitted_on
        settings = {
            "layout": asdict(self.layout) | {"classes": [k.name for k in self.layout.classes]},
            "actions": [action.name for action in self.actions],
            "details": self.details,
        }
        save_weights(path, "dqn", tensors, settings)

    @classmethod
    def from_weights(
        cls, tensors: Mapping[str, Array], settings: Mapping[str, Any], device: str = "auto"
    ) -> Self:
        weights = {name: values for name, values in tensors.items() if name != "fitted_on"}
        try:
            classes = tuple(Diagnosis[name] for name in settings["layout"]["classes"])
            scale = (saved := settings["layout"].get("scale")) and LogitScale(**saved)
            layout = StateLayout(**settings["layout"] | {"classes": classes, "scale": scale})
            actions = tuple(Action[name] for name in settings["actions"])
            network = _untrained(layout, len(actions), np.random.default_rng(0))
            network.load_arrays(weights)
            described = settings["details"], tensors.get("fitted_on")
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise InputError("The saved network does not match its own settings.") from error
        return cls(moved_to(network, device), layout, actions, *described)


def train_dqn(training: Training, preset: str, settings: DqnSettings) -> DqnPolicy:
    """Train a network on the rows of `training`, each of which is a decision of its own."""
    seen, rewards, repaired = training.seen, training.rewards, preset != "paper"
    random = np.random.default_rng(training.seed)
    layout = StateLayout.of(training, repaired)
    states, payoffs = layout.states(seen)(slice(None)), training.payoffs()
    if repaired:
        centre, spread = _standardise(states, layout.features)
        unit = _as_regret(payoffs, training.weight)
    bounds = np.arange(len(seen) + 1) if rewards.lesion_level else seen.visits.bounds
    episodes = Episodes(states, payoffs, training.weight, seen.score, bounds)
    network = moved_to(_untrained(layout, len(rewards.actions), random), training.device)
    features = layout.features
    with sole_use(network.device):
        learn(network, episodes, settings, random, features=features, huber=not repaired)
        if repaired:
            network.unstandardise(centre, spread, unit)
    return DqnPolicy(
        network,
        layout,
        rewards.actions,
        {"rewards": rewards.name, "preset": preset} | asdict(settings),
        training.fingerprints() if training.fingerprints else None,
    )


def _untrained(layout: StateLayout, actions: int, random: np.random.Generator) -> QNetwork:
    return QNetwork(layout.hidden_inputs, layout.scores, actions, random)


def _standardise(states: Array, features: int) -> tuple[Array, Array]:
    """Standardise in place, and return the centre and spread. All features weigh as one score."""
    centre, spread = states.mean(axis=0, dtype=float), states.std(axis=0, dtype=float)
    spread[:features] = np.linalg.norm(spread[:features])
    spread[spread < 1e-6] = 1
    states -= centre
    states /= spread
    return centre, spread


def _as_regret(payoffs: Array, weight: Array) -> float:
    """In place: each reward less its lesion's best, in a unit near 1, which is returned.

    The best action stays the same, and the lesions to come no longer drown the present one.
    """
    payoffs -= payoffs.max(axis=1, keepdims=True)
    unit = float(np.average(np.square(payoffs).mean(axis=1), weights=weight) ** 0.5) or 1.0
    payoffs /= unit
    return unit
