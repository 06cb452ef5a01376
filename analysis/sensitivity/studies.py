"""Preparing a study of either kind of patient, and putting it under another reward table.

Sweeps and the explorer both take this route. The result is always that of preparing the study
afresh with the new table; only fitting that does not depend on the table is skipped.
"""

from dataclasses import replace
from typing import Any, TypeAlias

import polars as pl

from ...cohorts.recorded import Cohort, is_preference
from ...cohorts.scenario import Scenario
from ...policies.rewards import ANSWERS, RewardTable, cells_set_by
from ...policies.specs import PolicySpecs, make_policy, named
from ...simulator.recorded import Timeline
from ..interface import Options
from ..replay import ReplayStudy
from ..study import Study

AnyStudy: TypeAlias = ReplayStudy | Study


def has_several_visits(source: Cohort | Scenario) -> bool:
    """Whether lesions are followed over time, so that a table's prices of time count."""
    return isinstance(source, Scenario) or Timeline.of(source).several_visits


def personal_cells(source: Cohort | Scenario) -> dict[str, str]:
    """Return the cells of the shared table that most patients' preferences override, and how."""
    if isinstance(source, Scenario):
        given = [name for name in ANSWERS if getattr(source.preferences, name)]
    elif names := list(filter(is_preference, source.rows.columns)):
        own = source.rows.group_by("patient_id").agg(pl.col(names).max())
        given = [name for name in names if own[name].count() > len(own) / 2]
    else:
        return {}
    return {cell: name for name in given for cell in cells_set_by(name)}


def prepare_study(source: Cohort | Scenario, policies: PolicySpecs, options: Options) -> AnyStudy:
    """Fit the policies under a first table, `options.rewards`."""
    if isinstance(source, Scenario):
        return Study.prepare(source, policies, options)
    return ReplayStudy.prepare(source, named(policies), options).for_many_tables()


def under_table(study: AnyStudy, table: RewardTable) -> AnyStudy:
    """Return the study under a new reward table, refitting only if a policy depends on it."""
    if isinstance(study, ReplayStudy):
        return study.under_table(table)
    reusable = {name for name, policy in study.policies.items() if policy.follows_table}
    if not (table.for_monitoring and study.weighting == "natural" and reusable >= {*study.fitted}):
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
        if name in reusable
        else make_policy(study.specs[name], name, in_force, study.device)
        for name, policy in study.policies.items()
    }
    return replace(study, given_rewards=table, policies=policies)
