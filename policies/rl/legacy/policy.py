"""A network of version 0.1.0 as a policy."""

from dataclasses import dataclass

import numpy as np
import torch

from ....cohorts.arrays import Array
from ...networks import as_float32, one_thread, sole_use
from ...observation import Observation
from ...rules import graded
from ..table_policy import TablePolicy
from .network import RISK, EncodedTables, TableNetwork
from .state import States

ROWS_PER_CHUNK = 12_000  # fits a processor's cache, where a power of two would make rows collide


@dataclass(frozen=True, eq=False)
class LegacyPolicy(TablePolicy):
    """Takes the action of highest value. A tie goes to the milder."""

    network: TableNetwork
    horizon: int  # the days of follow-up that it was trained on

    def act(self, seen: Observation) -> Array:
        dismiss, monitor, excise = self.outputs(seen)[:RISK]
        return graded(monitor > dismiss, excise > np.maximum(dismiss, monitor))

    def outputs(self, seen: Observation) -> Array:
        """Return float32 (4, lesions): each action's value in needless excisions, then the risk."""
        device, states = self.network.device, States(seen, self.horizon)
        outputs = np.empty((RISK + 1, len(seen)), np.float32)
        with torch.inference_mode(), sole_use(device), one_thread():
            tables = by_visit = self.network.encode(as_float32(self.terms(seen), device))
            if (own := seen.visits.tables) is not None:
                visit = torch.as_tensor(seen.visits.per_row(np.arange(len(own))), device=device)
            for start in range(0, len(seen), ROWS_PER_CHUNK):
                rows = slice(start, start + ROWS_PER_CHUNK)
                if own is not None:
                    tables = EncodedTables(*(t.index_select(0, visit[rows]) for t in by_visit))
                chunk = self.network(as_float32(states(rows), device), tables)
                outputs[:, rows] = chunk.cpu().numpy()
        return outputs

    def explain(self, seen: Observation) -> dict[str, Array]:
        outputs = self.outputs(seen)
        return {"risk": outputs[RISK]} | self.value_columns(seen, outputs[:RISK])
