"""What is common to networks that take the reward table as an input."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from ...cohorts.arrays import Array
from ...cohorts.lazy import lazy
from ..observation import Observation
from ..policy import SHIPPED_NETWORK, Policy
from ..rewards import RewardTable, TableRange, excision_cost


@dataclass(frozen=True, eq=False)
class TablePolicy(Policy):
    """A trained network, set to one reward table, or to each patient's own."""

    rewards: RewardTable
    table_range: TableRange = field()  # required, although `Policy` has a default
    training: dict[str, Any]  # the scenario, the seed and so on, for the record
    thread_safe = needs_change = follows_table = True
    note = (
        "trained on simulated patients. It takes a missing age as 50, and a visit past its "
        "scenario's horizon as the last one."
    )

    def __post_init__(self) -> None:
        self.rewards.check_for_monitoring("rl needs")
        _ = self._shared_terms  # refuses a table outside the range

    @property
    def trained_for(self) -> dict[str, Any] | None:
        return self.training.get("scenario")

    def for_table(self, rewards: RewardTable) -> Self:
        return replace(self, rewards=rewards.over_time())

    def describe(self) -> dict[str, float | str]:
        if self.training.get("shipped"):
            return {"network": SHIPPED_NETWORK}
        shown = "seed", "checkpoint", "trained_because"
        return {name: self.training[name] for name in shown if name in self.training}

    def terms(self, seen: Observation) -> Array:
        """Return the terms of the tables in force: a row for each visit, or one for all."""
        own = seen.visits.tables
        return self._shared_terms if own is None else self.table_range.check(own)

    def value_columns(self, seen: Observation, values: Array) -> dict[str, Array]:
        """Turn values in needless excisions, as (actions, lesions), into the table's own units."""
        own = seen.visits.tables
        cells = self.rewards.cells[None] if own is None else seen.visits.per_row(own)
        values = values * excision_cost(cells) + cells[:, 0, 0]
        return {f"value_{action.label}": values[action] for action in self.rewards.actions}

    @lazy
    def _shared_terms(self) -> Array:
        return self.table_range.check(self.rewards.cells[None])
