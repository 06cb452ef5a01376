"""Trying a rule with cut-offs on only those training lesions that it could ever act on.

Routine visits fall on the same days, with the same scores, whatever the rule. A nevus that stays
under the lowest cut-off at all of them is always dismissed, so its trials need not be repeated.
"""

from dataclasses import replace

import numpy as np

from ...cohorts.arrays import Array
from ...policies.policy import Policy
from .patients import TrainingSample

SHARES = (0.25, 0.1, 0.03)  # of the lesions, on each list


class Shortlists:
    """Make it from a sample, and each of its lesions' highest score at any routine visit."""

    def __init__(self, sample: TrainingSample, highest: Array) -> None:
        self._highest, self._samples = highest, {-np.inf: sample}
        self._floors = np.append(-np.inf, np.quantile(highest[::10], 1 - np.array(SHARES)))

    def sample_for(self, policy: Policy) -> TrainingSample:
        """Return the smallest sample on which this policy has the same trial as on the whole."""
        cut_off = policy.least_score_shown
        floor = self._floors[self._floors < cut_off].max() if cut_off else -np.inf
        if floor not in self._samples:
            self._samples[floor] = self._reaching(floor)
        return self._samples[floor]

    def _reaching(self, floor: float) -> TrainingSample:
        whole = self._samples[-np.inf]
        population, notes = whole.group.population, whole.group.earlier_notes
        lesions = population.lesions
        kept = (self._highest >= floor) | (lesions.melanoma >= 0)
        if notes:
            kept |= notes.chart["imaged"]
        in_time = lesions.appears <= population.end.repeat(np.diff(lesions.bounds))
        left_out = np.diff(np.flatnonzero(in_time & ~kept).searchsorted(lesions.bounds))
        return replace(whole, group=whole.group.with_only(kept), left_out=left_out)
