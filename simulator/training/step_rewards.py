"""A lesion's reward, shared out among its showings."""

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.scenario import DAYS_PER_MONTH
from ...policies.actions import Action
from ..generated import Record


def step_rewards(
    record: Record,
    cells: Array,
    lesion: Array,
    action: Array,
    days: tuple[Array, Array],
    ended: Array,
    next_recall: Array,
) -> Array:
    """Return each step's reward: the price of its time, and the final tally if it is the last.

    A step runs from one showing of a lesion to the next. Each array has a row per step: `cells`
    holds its `RewardTable.cells`, `days` its first and last days, `ended` whether no showing
    follows, and `next_recall` whether the one that follows is at a recall.
    """
    melanoma, melanomas = record.population.lesions.melanoma[lesion], record.melanomas

    def of_lesion(name: str) -> Array:
        """A column of the melanomas, by step. A lesion with none, numbered -1, gets 0."""
        return np.append(melanomas[name], np.zeros(1, melanomas[name].dtype))[melanoma]

    arisen, onset = of_lesion("arisen"), of_lesion("onset")
    until = np.where(ended, onset + of_lesion("months") * DAYS_PER_MONTH, days[1])
    months = (until - np.maximum(days[0], onset)).clip(0) * arisen / DAYS_PER_MONTH
    final = np.where(of_lesion("self_detected"), Action.DISMISS, action)
    cells = cells[np.arange(len(lesion)), arisen.astype(int)]
    tally, (per_month, per_recall) = cells[np.arange(len(cells)), final], cells.T[-2:]
    reward: Array = tally * ended + per_month * months + per_recall * next_recall
    return reward
