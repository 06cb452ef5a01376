"""Counts and rates by class, for the lesion-level scenarios."""

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import BENIGN_KINDS, Diagnosis
from ...policies.actions import ANSWER_FOR, Action
from ...policies.rewards import ROW_NAMES, RewardTable
from ...simulator.outcomes import Outcomes
from ..statistics import RATES, MeanShare, Measure, Share

DISMISSING = [Action.DISMISS, *(ANSWER_FOR[k] for k in BENIGN_KINDS if k in ANSWER_FOR)]
TREATING_LOCALLY = [Action.TREAT, Action.AKIEC]


def class_tally(outcomes: Outcomes, rewards: RewardTable) -> dict[str, Array]:
    """Return counts of right and wrong decisions by patient. A diagnosis table has only these."""
    truth, action = outcomes.truth, outcomes.action
    row, right = rewards.row_of[truth], rewards.is_right(truth, action)
    melanoma, cancer = truth == Diagnosis.MEL, ~np.isin(truth, BENIGN_KINDS)
    members = {"right": right, "cancers": cancer}
    members["mismanaged"] = (cancer & np.isin(action, DISMISSING)) | (
        melanoma & np.isin(action, TREATING_LOCALLY)
    )
    if rewards.diagnostic:
        members |= {
            "melanomas": melanoma,
            "melanomas_caught": melanoma & right,
            "melanomas_missed": melanoma & ~right,
            "benign_called_melanoma": ~cancer & (action == Action.MEL),
            "unknown": action == Action.UNKNOWN,
        }
    else:
        members["cancers_excised"] = cancer & (action == Action.EXCISE)
    for position, kind in enumerate(rewards.classes):
        members[f"_{ROW_NAMES[kind]}"] = row == position
        members[f"_{ROW_NAMES[kind]}_right"] = right & (row == position)
    return {
        "lesions": outcomes.by_patient(outcomes.count),
        "decisions": outcomes.by_patient(outcomes.decisions),
        **{name: outcomes.by_patient(outcomes.count * which) for name, which in members.items()},
        "reward": outcomes.by_patient(outcomes.reward(rewards)),
    }


def class_rates(rewards: RewardTable, truth: Array) -> dict[str, Measure]:
    """Return the rates of these counts. A class that no lesion has is left out of them all."""
    names = [ROW_NAMES[kind] for kind in present_classes(rewards, truth)]
    recalls = {f"sensitivity_{name}": Share(f"_{name}_right", f"_{name}") for name in names}
    rates = {"sensitivity": RATES["sensitivity"]}
    if not rewards.diagnostic:
        rates = RATES | {"cancers_excised_rate": Share("cancers_excised", "cancers")}
    return rates | {
        "accuracy": Share("right", "lesions"),
        "mean_recall": MeanShare(list(recalls.values())),
        "mismanagement_rate": Share("mismanaged", "cancers"),
        **recalls,
    }


def present_classes(rewards: RewardTable, truth: Array) -> list[Diagnosis]:
    return [rewards.classes[row] for row in np.unique(rewards.row_of[truth]) if row >= 0]
