"""The deep Q-network of Barata et al. 2023, as a policy."""

from collections.abc import Mapping
from contextlib import nullcontext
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
from ..networks import infer, moved_to, one_thread, save_weights
from ..observation import Observation
from ..policy import Policy
from .baseline import Baseline
from .network import QNetwork
from .state import StateLayout


@dataclass(frozen=True, eq=False)
class DqnPolicy(Policy):
    """A trained network, whose outputs stand for `actions` in order and correct any `baseline`."""

    network: QNetwork
    layout: StateLayout
    actions: tuple[Action, ...]
    details: dict[str, float | str]
    fitted_on: Array | None = None
    baseline: Baseline | None = None
    note: str = ""
    thread_safe = True

    def values(self, seen: Observation) -> Array:
        """Return the Q-values as (lesions, actions), in the reward table's units."""
        self.layout.check(seen)
        if self.baseline and self.details.get("correction_share") == 0:
            return self.baseline.values(seen)
        network = self.network.for_batch(len(seen))
        with nullcontext() if self.layout.features else one_thread():
            values = infer(network, self.layout.states(seen), len(seen), network.device)
        return values + self.baseline.values(seen) if self.baseline else values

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
            "baseline": self.baseline and self.baseline.to_json(),
            "note": self.note,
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
            sizes = layout.hidden_inputs, layout.scores, len(actions)
            network = QNetwork(*sizes, np.random.default_rng(0))
            network.load_arrays(weights)
            baseline = (saved := settings.get("baseline")) and Baseline.from_json(saved)
            rest = settings["details"], tensors.get("fitted_on"), baseline, settings.get("note", "")
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise InputError("The saved network does not match its own settings.") from error
        return cls(moved_to(network, device), layout, actions, *rest)
