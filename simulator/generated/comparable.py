"""Which strategies a reward table can rank against each other."""

from collections.abc import Hashable, Mapping

from ...policies.rewards import RewardTable
from .groups import Strategy


def comparable_by_reward(
    strategies: Mapping[str, Strategy], rewards: RewardTable
) -> list[list[str]]:
    """Sort strategies' names into sets whose rewards may be compared, the largest set first.

    A table that leaves visits free would favour whichever strategy has most. Under it, a set
    holds only strategies that offer the same routine visits. A table with `per_visit` gives one.
    """
    sets: dict[Hashable, list[str]] = {}
    for name, strategy in strategies.items():
        offered = None if rewards.per_visit else _routine_visits(name, strategy)
        sets.setdefault(offered, []).append(name)
    return sorted(sets.values(), key=len, reverse=True)


def _routine_visits(name: str, strategy: Strategy) -> Hashable:
    """What settles their number by design. Counts would also differ by chance, through deaths."""
    policy, clinic = strategy.policy, strategy.clinic
    if not policy.invites:
        return "none"
    interval = name if policy.visit_months else clinic.routine_interval_days
    return interval, clinic.routine_attendance, clinic.drop_out, clinic.visits_per_day
