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
from ...cohorts.lazy import lazy
from ..networks import as_float32, infer, moved_to, one_thread, save_weights, sole_use
from ..observation import Observation
from ..rewards import RewardTable, TableRange
from ..rules import graded
from .facts import ClinicFacts
from .inputs import INPUTS
from .legacy.network import TableNetwork
from .legacy.policy import LegacyPolicy
from .network import TERMS, Prices, RlNetwork
from .state import States
from .table_policy import TablePolicy

Part = Callable[[Tensor, Prices], Tensor]  # of the network
# No table prices a kept image, so these ranks are fixed and not learnt. They are assumptions,
# which keep fewer images than `usual-care` does.
IMAGED_AT_FIRST_SIGHT, IMAGED_IF_FLAGGED = 0.5, -0.5


@dataclass(frozen=True, eq=False)
class RlPolicy(TablePolicy):
    """A trained `rl` network, which has been told the `facts` of one clinic."""

    network: RlNetwork
    facts: ClinicFacts
    reads_earlier_scores = False  # it keeps its own notes of them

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
            wanted = (rank > IMAGED_AT_FIRST_SIGHT) & states.ranks.first_sight
            wanted |= (rank > IMAGED_IF_FLAGGED) & seen.flagged
            seen.keep_images(wanted if offered.all() else wanted & seen.visits.per_row(offered))
        with one_thread():
            if not len(rows := self._passing(seen, states)):  # MPS refuses some empty tensors
                return rows, np.zeros(0, np.int8), np.zeros(0, np.float32)
            risk, monitor, excise = self._run(self.network, seen, states, rows).T
        return rows, graded(risk > monitor, risk > excise), expit(risk)

    def explain(self, seen: Observation) -> dict[str, Array]:
        def everything(states: Tensor, prices: Prices) -> Tensor:
            logits = self.network(states, prices)
            values = self.network.values(states, prices, logits[:, 0]).expected(logits[:, 0])
            return torch.cat([logits, values], 1)

        states = States(seen, self.facts)
        dismissed = np.ones(len(seen), bool)
        with one_thread():
            outputs = self._run(everything, seen, states, np.arange(len(seen)))
            dismissed[self._passing(seen, states)] = False
        risk, monitor, excise, dismissing, monitoring, excising = outputs.T.astype(float)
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
        if seen.visits.recall.all() and seen.monitored.all():  # which no screen would stop
            return np.arange(len(seen))
        visits = np.arange(len(states.visits))
        screen = self._infer(self.network.screen_weights, seen, states.visits.__getitem__, visits)
        return states.passing(screen)

    def _run(self, part: Part, seen: Observation, states: States, rows: Array) -> Array:
        return self._infer(part, seen, lambda chunk: states(rows[chunk]), states.visit_of(rows))

    def _infer(
        self, part: Part, seen: Observation, inputs: Callable[[slice], Array], visit: Array
    ) -> Array:
        """Return a row of outputs for each entry of `visit`, under that visit's reward table."""
        if seen.visits.tables is None:
            prices = self._shared_prices

            def priced(rows: Tensor) -> Tensor:
                return part(rows, prices.for_rows(len(rows)))

            return infer(priced, inputs, len(visit), prices.terms.device)
        terms = self.terms(seen).astype(np.float32)
        return infer(
            lambda rows: part(rows[:, :-TERMS], Prices.of(rows[:, -TERMS:])),
            lambda chunk: np.hstack([inputs(chunk), terms[visit[chunk]]]),
            len(visit),
            self.network.device,
        )

    @lazy
    def _shared_prices(self) -> Prices:
        with sole_use(device := self.network.device):
            return Prices.of(as_float32(self._shared_terms, device))

    def __getstate__(self) -> dict[str, object]:
        """A pickled tensor would insist on its own device."""
        return {name: value for name, value in vars(self).items() if name != "_shared_prices"}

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
