"""AUCs of resampled patients, without ranking any resample.

An AUC counts pairs. With the pairs counted once for every two patients, a resample's count is a
quadratic form in how often it drew each patient.
"""

from functools import lru_cache

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.kernels import kernel

RESAMPLES = 2000
MOST_PATIENTS = 4096
POOLS = 512  # past MOST_PATIENTS, patients are dealt at random into this many pools


def resampled_aucs(truth: Array, score: Array, patient: Array, seed: int) -> Array:
    """Return each resample's AUC. One seed gives the same resamples, so two scores are paired."""
    groups = int(patient.max()) + 1
    if groups > MOST_PATIENTS:
        pool = np.random.default_rng([seed, 1]).permutation(groups) % POOLS
        patient, groups = pool[patient], POOLS
    sides = []
    for rows in truth, ~truth:
        scores = score[rows]
        order = scores.argsort()
        sides += [scores[order], patient[rows][order]]
    with_cases, case_group = np.unique(sides[1], return_inverse=True)
    pairs = _ordered_pairs(sides[0], case_group, sides[2], sides[3], len(with_cases), groups)
    drawn = _draws(groups, seed)
    ordered = ((drawn[:, with_cases] @ pairs) * drawn).sum(axis=1)
    cases, controls = (drawn @ np.bincount(group, minlength=groups) for group in sides[1::2])
    with np.errstate(invalid="ignore"):
        aucs: Array = ordered / (cases * controls)
    return aucs


@lru_cache(maxsize=1)
def _draws(groups: int, seed: int) -> Array:
    """Return how often each group is drawn, as floats: a row per resample, a column per group."""
    draws = np.random.default_rng(seed).integers(groups, size=(RESAMPLES, groups))
    return np.array([np.bincount(draw, minlength=groups) for draw in draws], float)


@kernel
def _ordered_pairs(
    cases: Array, case_group: Array, controls: Array, control_group: Array, rows: int, columns: int
) -> Array:
    """For each two groups, the pairs where one's case outscores the other's control."""
    pairs, passed = np.zeros((rows, columns)), np.zeros(columns)
    below = up_to = 0
    for case in range(len(cases)):
        while below < len(controls) and controls[below] < cases[case]:
            passed[control_group[below]] += 0.5
            below += 1
        while up_to < len(controls) and controls[up_to] <= cases[case]:
            passed[control_group[up_to]] += 0.5
            up_to += 1
        row = pairs[case_group[case]]
        for column in range(columns):
            row[column] += passed[column]
    return pairs
