"""The sequential Q-network as a policy."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ...cohorts.lazy import lazy
from ...cohorts.logits import LogitScale
from ..networks import as_float32, moved_to, one_thread, save_weights, sole_use
from ..observation import Observation
from ..policy import Policy
from ..rewards import RewardTable, TableRange, excision_cost
from ..rules import graded
from .network import RISK, EncodedTables, TableNetwork
from .state import INPUTS, States

# On a processor a chunk should fit its cache, where a power of two would make its rows collide.
# On a GPU it should spare transfers.
ROWS_ON_CPU, ROWS_ON_GPU = 12_000, 1 << 20


@dataclass(frozen=True, eq=False)
class RlPolicy(Policy):
    """A trained `rl` network, set to one reward table, or to each patient's own."""

    network: TableNetwork
    horizon: int  # the days of follow-up that it was trained on
    table_range: TableRange = field()  # required, although `Policy` has a default
    training: dict[str, Any]  # the scenario, seed and checkpoint, for the record
    rewards: RewardTable
    scale: LogitScale | None = None  # of the scores that it was trained on
    thread_safe = needs_change = follows_table = True
    note = (
        "trained on simulated patients. It takes a missing age as 50, and a visit past its "
        "scenario's horizon as the last one."
    )

    def __post_init__(self) -> None:
        self.rewards.check_for_monitoring("rl needs")
        self.table_range.check(self.rewards.cells[None])

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the encoded table, which is tensors on this machine's device."""
        return {name: value for name, value in vars(self).items() if name != "_shared_table"}

    @property
    def trained_for(self) -> dict[str, Any] | None:
        return self.training.get("scenario")

    def for_table(self, rewards: RewardTable) -> Self:
        return replace(self, rewards=rewards.over_time())

    def act(self, seen: Observation) -> Array:
        return best_actions(self.outputs(seen))

    def outputs(self, seen: Observation, states: Array | None = None) -> Array:
        """Return float32 (4, lesions): each action's value in needless excisions, then the risk.

        Give the batch's `states` if they are already built.
        """
        device, own = self.network.device, seen.visits.tables
        states_of: Callable[[slice], Array] = (
            States(seen, self.horizon, self.scale) if states is None else lambda at: states[:, at]
        )
        step = ROWS_ON_CPU if device.type == "cpu" else ROWS_ON_GPU
        outputs = np.empty((RISK + 1, len(seen)), np.float32)
        with torch.inference_mode(), sole_use(device), one_thread():
            tables = self._shared_table
            if own is not None:
                by_visit = self._encode(own)
                visit = torch.as_tensor(seen.visits.per_row(np.arange(len(own))), device=device)
            for start in range(0, len(seen), step):
                rows = slice(start, start + step)
                if own is not None:
                    tables = EncodedTables(*(t.index_select(0, visit[rows]) for t in by_visit))
                chunk = self.network(as_float32(states_of(rows), device), tables)
                outputs[:, rows] = chunk.cpu().numpy()
        return outputs

    def explain(self, seen: Observation) -> dict[str, Array]:
        tables, outputs = seen.visits.tables, self.outputs(seen)
        cells = self.rewards.cells[None] if tables is None else seen.visits.per_row(tables)
        values = outputs[:RISK] * excision_cost(cells) + cells[:, 0, 0]
        return {"risk": outputs[RISK]} | {
            f"value_{a.label}": values[a] for a in self.rewards.actions
        }

    def describe(self) -> dict[str, float | str]:
        return {name: self.training[name] for name in ("seed", "checkpoint")}

    @lazy
    def _shared_table(self) -> EncodedTables:
        return self._encode(self.rewards.cells[None])

    def _encode(self, cells: Array) -> EncodedTables:
        terms = self.table_range.check(cells)
        return self.network.encode(as_float32(terms, self.network.device))

    def save(self, path: str | Path) -> None:
        """Write a file that `--policy FILE.safetensors` runs."""
        settings = {
            "inputs": INPUTS,
            "horizon": self.horizon,
            "wait_months": self.network.wait_months,
            "tables": asdict(self.table_range),
            "training": self.training,
            "scale": self.scale and asdict(self.scale),
        }
        save_weights(path, "rl", self.network.arrays(), settings)

    @classmethod
    def from_weights(
        cls,
        tensors: Mapping[str, Array],
        settings: Mapping[str, Any],
        rewards: RewardTable,
        device: str,
    ) -> Self:
        try:
            wait = float(settings["wait_months"])
            network = TableNetwork(len(INPUTS), wait, np.random.default_rng(0))
            network.load_arrays(tensors)
            tables = TableRange(*(tuple(settings["tables"][end]) for end in ("low", "high")))
            horizon, training = int(settings["horizon"]), dict(settings["training"])
            scale = (saved := settings.get("scale")) and LogitScale(**saved)
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise InputError("These weights are not those of an rl network.") from error
        return cls(moved_to(network, device), horizon, tables, training, rewards.over_time(), scale)


def best_actions(outputs: Array) -> Array:
    """Return the action of highest value, from `RlPolicy.outputs`. A tie goes to the milder."""
    dismiss, monitor, excise = outputs[:RISK]
    return graded(monitor > dismiss, excise > np.maximum(dismiss, monitor))
