"""The sequential Q-network as a policy."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ...cohorts.lazy import lazy
from ...cohorts.logits import LogitScale
from ..networks import moved_to, one_thread, save_weights, single, sole_use, tensors_of
from ..observation import Observation
from ..policy import Policy
from ..rewards import RewardTable, TableRange, excision_cost
from ..rules import graded
from .network import Prices, TableNetwork
from .state import INPUTS, States

# On a processor a chunk should fit its cache, where a power of two would make its rows collide.
# On a GPU it should spare transfers.
ROWS_ON_CPU, ROWS_ON_GPU = 12_000, 1 << 20


@dataclass(frozen=True, eq=False)
class RlPolicy(Policy):
    network: TableNetwork
    horizon: int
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
        if not self.rewards.for_monitoring:
            raise InputError(
                "rl needs a reward table with the rows benign and melanoma, "
                "and the actions dismiss, monitor and excise."
            )
        self.table_range.check(self.rewards.cells[None])

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the prices, which are tensors on this machine's device."""
        return {name: value for name, value in vars(self).items() if name != "_shared_prices"}

    @property
    def trained_for(self) -> dict[str, Any] | None:
        return self.training.get("scenario")

    def for_table(self, rewards: RewardTable) -> Self:
        return replace(self, rewards=rewards.over_time())

    def act(self, seen: Observation) -> Array:
        return best_actions(self.outputs(seen))

    def outputs(self, seen: Observation) -> Array:
        """Rows of each action's value, in needless excisions, and of the risk."""
        device, tables = self.network.device, seen.visits.tables
        states = States(seen, self.horizon, self.scale)
        step = ROWS_ON_CPU if device.type == "cpu" else ROWS_ON_GPU
        outputs = np.empty((4, len(seen)), np.float32)
        with torch.inference_mode(), sole_use(device), one_thread():
            prices = self._shared_prices
            if tables is not None:
                by_visit = self._prices(tables)
                visit = torch.as_tensor(seen.visits.per_row(np.arange(len(tables))), device=device)
            for start in range(0, len(seen), step):
                rows = slice(start, start + step)
                if tables is not None:
                    prices = Prices(*(part.index_select(0, visit[rows]) for part in by_visit))
                chunk = self.network(torch.as_tensor(states(rows), device=device), prices)
                outputs[:, rows] = chunk.cpu().numpy()
        return outputs

    def explain(self, seen: Observation) -> dict[str, Array]:
        tables, outputs = seen.visits.tables, self.outputs(seen)
        cells = self.rewards.cells[None] if tables is None else seen.visits.per_row(tables)
        values = outputs[:3] * excision_cost(cells) + cells[:, 0, 0]
        return {"risk": outputs[3]} | {f"value_{a.label}": values[a] for a in self.rewards.actions}

    def describe(self) -> dict[str, float | str]:
        return {name: self.training[name] for name in ("seed", "checkpoint")}

    @lazy
    def _shared_prices(self) -> Prices:
        return self._prices(self.rewards.cells[None])

    def _prices(self, cells: Array) -> Prices:
        terms = self.table_range.check(cells)
        return self.network.prices(single(terms, self.network.device))

    def save(self, path: str | Path) -> None:
        settings = {
            "inputs": INPUTS,
            "horizon": self.horizon,
            "wait_months": self.network.wait_months,
            "tables": asdict(self.table_range),
            "training": self.training,
            "scale": self.scale and asdict(self.scale),
        }
        save_weights(path, "rl", tensors_of(self.network), settings)

    @classmethod
    def from_weights(
        cls,
        tensors: Mapping[str, Array],
        settings: Mapping[str, Any],
        rewards: RewardTable,
        device: str,
    ) -> Self:
        try:
            network = TableNetwork(
                len(INPUTS), float(settings["wait_months"]), np.random.default_rng(0)
            )
            network.load_state_dict({name: torch.tensor(value) for name, value in tensors.items()})
            tables = TableRange(*(tuple(settings["tables"][end]) for end in ("low", "high")))
            horizon, training = int(settings["horizon"]), dict(settings["training"])
            scale = (saved := settings.get("scale")) and LogitScale(**saved)
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise InputError("These weights are not those of an rl network.") from error
        return cls(moved_to(network, device), horizon, tables, training, rewards.over_time(), scale)


def best_actions(outputs: Array) -> Array:
    dismiss, monitor, excise = outputs[:3]
    return graded(monitor > dismiss, excise > np.maximum(dismiss, monitor))
