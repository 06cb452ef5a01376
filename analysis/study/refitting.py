"""A study under another reward table, with no fitting that can be spared."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ...policies.rewards import RewardTable, TableRange
from ...policies.specs import make_policy
from ..interface import Options
from .study import Study


def under_table(study: Study, table: RewardTable) -> Study:
    """The same as preparing the study afresh with this table."""
    answering = {name for name, policy in study.policies.items() if policy.follows_table}
    if not (table.for_monitoring and study.weighting == "natural" and answering >= {*study.fitted}):
        strategies = {
            name: {"policy": spec, **study.own[name]} for name, spec in study.specs.items()
        }
        options = Options(
            rewards=table, weighting=study.weighting, seed=study.seed, device=study.device
        )
        return Study.prepare(study.scenario, strategies, options, study.world)
    in_force = table.over_time()
    policies: dict[str, Any] = {
        name: policy.for_table(in_force)
        if name in answering
        else make_policy(study.specs[name], name, in_force, study.device)
        for name, policy in study.policies.items()
    }
    return replace(study, given_rewards=table, policies=policies)


def trained_ranges(policies: dict[str, Any]) -> list[TableRange]:
    """The tables that each `rl` network among these can answer."""
    return [policy.table_range for policy in policies.values() if policy.table_range]


def within(ranges: list[TableRange], cells: Array) -> Array:
    """For each table, given as a row of cells."""

    def answers(one: Array) -> bool:
        try:
            for each in ranges:
                each.check(one.reshape(1, 2, -1))
        except InputError:
            return False
        return True

    return np.array([answers(one) for one in cells]) if ranges else np.ones(len(cells), bool)
