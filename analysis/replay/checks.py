"""Whether a cohort, a reward table and some policies can be replayed together."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from ...cohorts.diagnoses import BENIGN_KINDS, Diagnosis
from ...cohorts.errors import InputError
from ...cohorts.recorded import Cohort
from ...policies.policy import Learner, Policy
from ...policies.rewards import ROW_NAMES, RewardTable
from ...policies.rules import Recorded, goal_of
from ...simulator.recorded import Timeline
from .overlap import Identities, fingerprints, refuse_overlap


def check_table(timeline: Timeline, rewards: RewardTable) -> None:
    """Refuse a table that lacks one of the cohort's classes, or asks what it cannot answer."""
    cohort, name = timeline.cohort, f"The reward table {rewards.name}"
    if rewards.diagnostic and cohort.probabilities is None:
        raise InputError(f"{name} asks for a diagnosis, which needs a probability for each class.")
    if rewards.diagnostic and timeline.column["recall"].any():
        raise InputError(f"{name} asks for a diagnosis. It cannot monitor, so it has no recalls.")
    if rewards.diagnostic and len(timeline.rows) > len(timeline.lesions["truth"]):
        raise InputError(f"{name} asks for one diagnosis of each lesion. Give one visit of each.")
    for kind in [*map(Diagnosis, np.unique(timeline.lesions["truth"])), *cohort.classes]:
        if rewards.row_of[kind] < 0 and (rewards.diagnostic or kind in BENIGN_KINDS):
            raise InputError(f"{name} has no row for '{ROW_NAMES[kind]}', which the cohort has.")


def check_policies(cohort: Cohort, policies: Mapping[str, Policy | Learner]) -> list[str]:
    """Refuse policies that the cohort cannot support, and return notes on the others."""
    notes = []
    for name, policy in policies.items():
        if policy.needs_change and "changed" not in cohort.rows.columns:
            raise InputError(f"Policy '{name}' needs a 'changed' column, which this cohort lacks.")
        if not policy.invites:
            raise InputError("A replay has no self-detection to show. Use dismiss-all.")
        notes += [f"{name}: {note}" for note in (policy.note, goal_of(policy).note) if note]
        policy = policy.adviser or policy
        if isinstance(policy, Recorded) and "action" in cohort.rows.columns:
            _check_recorded_actions(cohort)
        if isinstance(policy, Policy) and policy.fitted_on is not None:
            subject = (
                f"The network {name}, for the table {policy.describe()['rewards']}, was fitted"
            )
            notes.append(refuse_overlap(Identities.of(cohort), policy.fitted_on, subject))
    return notes


def _check_recorded_actions(cohort: Cohort) -> None:
    """Refuse a row that the clinic's own actions would not lead to, since it would be skipped."""
    before = pl.col("action").shift().over("lesion_id")
    causes = {
        "it was excised at its visit before": before == "excise",
        "this is a recall, yet its action before was not monitor": pl.col("recall")
        & before.ne_missing("monitor"),
    }
    for cause, wrong in causes.items():
        if len(rows := cohort.rows.filter(wrong)):
            lesion, date = rows.select("lesion_id", "date").row(0)
            raise InputError(
                f"The clinic's actions cannot be replayed: lesion '{lesion}' has a row"
                f"{f' on {date}' if date else ''}, but {cause}. Rows like this: {len(rows):,}."
            )


def check_apart(cohort: Cohort, fit_on: Cohort) -> str:
    """Refuse cohorts that differ in classes or share patients; return a note on the check."""
    if cohort.classes != fit_on.classes:
        ours, theirs = (
            ", ".join(kind.name.lower() for kind in one.classes) or "one score"
            for one in (cohort, fit_on)
        )
        raise InputError(f"The cohort has {ours}, but the one to fit on has {theirs}.")
    subject = "With --fit-on, policies are fitted"
    return refuse_overlap(Identities.of(cohort), fingerprints(fit_on), subject)
