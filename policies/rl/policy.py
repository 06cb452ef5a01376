"""The sequential network as a policy."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ..networks import as_float32, moved_to, one_thread, save_weights, sole_use
from ..observation import Observation
from ..rewards import RewardTable, TableRange
from ..rules import graded
from .facts import ClinicFacts
from .inputs import INPUTS
from .legacy.network import TableNetwork
from .legacy.policy import LegacyPolicy
from .network import Prices, RlNetwork
from .state import States
from .table_policy import TablePolicy

# On a processor a chunk should fit its cache. On a GPU it should spare transfers.
ROWS_ON_CPU, ROWS_ON_GPU = 3000, 1 << 18
# No table prices a kept image, so these ranks are fixed and not learnt. They are assumptions,
# which keep fewer images than `usual-care` does.
IMAGED_AT_FIRST_SIGHT, IMAGED_IF_FLAGGED = 0.5, -0.5


@dataclass(frozen=True, eq=False)
class RlPolicy(TablePolicy):
    """A trained `rl` network, which has been told the `facts` of one clinic."""

    network: RlNetwork
    facts: ClinicFacts

    def act(self, seen: Observation) -> Array:
        return self.act_with_risk(seen)[0]

    def act_with_risk(self, seen: Observation) -> tuple[Array, Array]:
        """Unlike `explain`, this counts the risk as 0 where the screen dismisses a lesion."""
        rows, chosen, known = self.decide(seen, States(seen, self.facts))
        actions, risk = np.zeros(len(seen), np.int8), np.zeros(len(seen), np.float32)
        actions[rows], risk[rows] = chosen, known
        return actions, risk

    def decide(self, seen: Observation, states: States) -> tuple[Array, Array, Array]:
        """Keep images, and return the rows that pass the screen, with their actions and risks."""
        if (offered := seen.visits.dermoscopy) is not None:
            rank = states.ranks.today
            wanted = (rank > IMAGED_AT_FIRST_SIGHT) & (seen.times_seen == 0)
            wanted |= (rank > IMAGED_IF_FLAGGED) & seen.flagged
            seen.keep_images(wanted if offered.all() else wanted & seen.visits.per_row(offered))
        rows = self._passing(seen, states)
        risk, monitor, excise = self._run(self.network, seen, states, rows, 3).T
        return rows, graded(risk > monitor, risk > excise), expit(risk)

    def explain(self, seen: Observation) -> dict[str, Array]:
        def everything(states: Tensor, prices: Prices) -> Tensor:
            logits = self.network(states, prices)
            values = self.network.values(states, prices, logits[:, 0]).expected(logits[:, 0])
            return torch.cat([logits, values], 1)

        states = States(seen, self.facts)
        outputs = self._run(everything, seen, states, np.arange(len(seen)), 6)
        risk, monitor, excise, dismissing, monitoring, excising = outputs.T.astype(float)
        dismissed = np.ones(len(seen), bool)
        dismissed[self._passing(seen, states)] = False
        monitor, excise = (
            np.where(dismissed & (risk > at), np.inf, at) for at in (monitor, excise)
        )
        # The cut-offs say which of two actions is the better, and the critic by how much.
        gap = np.abs(excising - np.maximum(dismissing, monitoring))
        waiting, lead = excising + np.where(risk > excise, -gap, gap), abs(monitoring - dismissing)
        values = [waiting - lead * (risk > monitor), waiting - lead * (risk <= monitor), excising]
        cut_offs = {"monitor_above": expit(monitor), "excise_above": expit(excise)}
        return {"risk": expit(risk)} | cut_offs | self.value_columns(seen, np.array(values))

    def _passing(self, seen: Observation, states: States) -> Array:
        screen = self._call(self.network.screen_weights, states.visits, self.terms(seen))
        return states.passing(screen)

    def _run(
        self,
        part: Callable[[Tensor, Prices], Tensor],
        seen: Observation,
        states: States,
        rows: Array,
        columns: int,
    ) -> Array:
        step = ROWS_ON_CPU if self.network.device.type == "cpu" else ROWS_ON_GPU
        outputs, terms = np.empty((len(rows), columns), np.float32), self.terms(seen)
        for start in range(0, len(rows), step):
            chunk = rows[start : start + step]
            own = terms if len(terms) == 1 else terms[states.visit_of(chunk)]
            outputs[start : start + step] = self._call(part, states(chunk), own)
        return outputs

    def _call(self, part: Callable[[Tensor, Prices], Tensor], inputs: Array, terms: Array) -> Array:
        """`terms` has a row for each row of `inputs`, or one for all."""
        device = self.network.device
        with torch.inference_mode(), sole_use(device), one_thread():
            prices = Prices.of(as_float32(terms, device)).for_rows(len(inputs))
            return part(as_float32(inputs, device), prices).cpu().numpy()

    def save(self, path: str | Path) -> None:
        """Write a file that `--policy FILE.safetensors` runs."""
        settings = {
            "inputs": INPUTS,
            "facts": asdict(self.facts),
            "tables": asdict(self.table_range),
            "training": self.training,
        }
        save_weights(path, "rl", self.network.arrays(), settings)


def policy_from_weights(
    tensors: Mapping[str, Array], settings: Mapping[str, Any], rewards: RewardTable, device: str
) -> TablePolicy:
    """Return the policy of a saved network. Those of version 0.1.0 hold no facts of a clinic."""
    random = np.random.default_rng(0)
    try:
        tables = TableRange(*(tuple(settings["tables"][end]) for end in ("low", "high")))
        shared = rewards.over_time(), tables, dict(settings["training"])
        policy: RlPolicy | LegacyPolicy
        if "facts" in settings:
            policy = RlPolicy(*shared, RlNetwork(random), ClinicFacts(**settings["facts"]))
        else:
            network = TableNetwork(len(settings["inputs"]), float(settings["wait_months"]), random)
            policy = LegacyPolicy(*shared, network, int(settings["horizon"]))
        policy.network.load_arrays(tensors)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError("These weights are not those of an rl network.") from error
    moved_to(policy.network, device)
    return policy
