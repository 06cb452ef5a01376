"""Counting outcomes. Each lesion ends in exactly one tally."""

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import BENIGN_KINDS, OTHER_CANCERS, Diagnosis
from ...policies.actions import Action
from ...policies.rewards import RewardTable
from ...simulator.outcomes import Outcomes

CANCER_ENDINGS = {
    Action.EXCISE: "caught",
    Action.MONITOR: "monitored",
    Action.TREAT: "treated",
    Action.DISMISS: "missed",
}
BENIGN_ENDINGS = CANCER_ENDINGS | {Action.EXCISE: "excised", Action.DISMISS: "dismissed"}


def tally(
    outcomes: Outcomes,
    rewards: RewardTable,
    tables: Array | None = None,
    *,
    other_cancers: bool = False,
) -> dict[str, Array]:
    """Return each count, such as `melanomas_caught`, as an array with an entry per patient.

    `tables` (patients, classes, columns) holds patients' own reward tables, if they have any.
    """
    flags, melanoma = outcomes.flags, outcomes.truth == Diagnosis.MEL
    in_clinic = ~flags["self_detected"] if "self_detected" in flags else True
    treats = Action.TREAT in rewards.actions

    def count(which: Array) -> Array:
        patient, lesions = outcomes.patient[which], outcomes.count[which]
        return np.bincount(patient, lesions, outcomes.patients).astype(np.int32)

    def endings(group: str, members: Array, words: dict[Action, str]) -> dict[str, Array]:
        return {
            f"{group}_{word}": count(members & (outcomes.action == action.value))
            for action, word in words.items()
            if treats or action != Action.TREAT
        }

    columns = {
        "lesions": outcomes.by_patient(outcomes.count),
        "decisions": outcomes.by_patient(outcomes.decisions),
        "melanomas": count(melanoma),
        **endings("melanomas", melanoma & in_clinic, CANCER_ENDINGS),
    }
    for flag in ("self_detected", "averted"):
        if flag in flags:
            columns[f"melanomas_{flag}"] = count(flags[flag])
    columns |= endings("benign", np.isin(outcomes.truth, BENIGN_KINDS), BENIGN_ENDINGS)
    if other_cancers:
        others = np.isin(outcomes.truth, OTHER_CANCERS)
        columns |= {"other_cancers": count(others)} | endings(
            "other_cancers", others, CANCER_ENDINGS
        )
    if "censored" in flags:
        columns["censored"] = count(flags["censored"])
        columns |= _bounds(columns, endings("lost", melanoma & flags["censored"], CANCER_ENDINGS))
    columns["recall_showings"] = outcomes.by_patient(outcomes.recalls)
    columns["reward"] = outcomes.by_patient(outcomes.reward(rewards, tables))
    return columns


def _bounds(columns: dict[str, Array], lost: dict[str, Array]) -> dict[str, Array]:
    """At best every censored melanoma is caught later; at worst every one is missed."""
    censored = np.sum(list(lost.values()), axis=0)
    bounds = {"melanomas_censored": censored}
    for word in ("caught", "monitored", "missed"):
        known = columns[f"melanomas_{word}"] - lost[f"lost_{word}"]
        bounds[f"melanomas_{word}_best"] = known + censored * (word == "caught")
        bounds[f"melanomas_{word}_worst"] = known + censored * (word == "missed")
    return bounds
