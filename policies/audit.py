"""Why a policy decided as it did."""

import numpy as np
import polars as pl

from ..cohorts.arrays import Array
from .observation import Observation
from .policy import Policy
from .rewards import ROW_NAMES, TIME_COLUMNS, RewardTable

INPUTS = (
    *("day", "recall", "score", "changed", "monitored", "previous_score", "earlier_mean_score"),
    *("times_seen", "days_since_seen", "times_compared", "times_changed"),
    *("patient_mean_score", "lesions_at_visit", "earlier_excisions", "earlier_melanoma", "age"),
)


def audit(policy: Policy, seen: Observation, actions: Array, rewards: RewardTable) -> pl.DataFrame:
    """Return a row per lesion: the inputs, any values of the policy, the action and the table."""
    labels = pl.Series([action.label for action in rewards.actions])
    chosen = {"action": labels.gather(rewards.column_of[actions])}
    cells = (
        rewards.cells[None]
        if seen.visits.tables is None
        else seen.visits.per_row(seen.visits.tables)
    )
    table = {
        f"reward_{ROW_NAMES[kind]}_{column}": np.broadcast_to(cells[:, row, at], len(seen)).copy()
        for row, kind in enumerate(rewards.classes)
        for at, column in enumerate([*labels, *TIME_COLUMNS])
    }
    inputs = {name: getattr(seen, name) for name in INPUTS}
    return pl.DataFrame(inputs | policy.explain(seen) | chosen | table)
