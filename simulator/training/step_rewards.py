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
    """Each step's share of its lesion's reward: the time it takes, and the tally if it is last.

    `cells` has each step's reward table, and `days` the days on which each starts and ends.
    """
    own, melanomas = record.population.lesions.melanoma[lesion], record.melanomas

    def of_lesion(name: str) -> Array:
        return np.append(melanomas[name], np.zeros(1, melanomas[name].dtype))[own]

    arisen, onset = of_lesion("arisen"), of_lesion("onset")
    until = np.where(ended, onset + of_lesion("months") * DAYS_PER_MONTH, days[1])
    months = (until - np.maximum(days[0], onset)).clip(0) * arisen / DAYS_PER_MONTH
    final = np.where(of_lesion("self_detected"), Action.DISMISS, action)
    cells = cells[np.arange(len(lesion)), arisen.astype(int)]
    tally = cells[np.arange(len(cells)), final]
    reward: Array = tally * ended + cells[:, -2] * months + cells[:, -1] * next_recall
    return reward
