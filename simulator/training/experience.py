"""Experience for `rl`, collected in batches by the clinic that it will be judged in."""

from dataclasses import replace

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import Diagnosis
from ...cohorts.scenario import DAYS_PER_YEAR
from ...policies.actions import Action
from ...policies.rewards import cells_of
from ...policies.rl import INPUTS, Experience, RlPolicy, States, best_actions
from .patients import TrainingSample
from .step_rewards import step_rewards

# Assumptions. Most lesions are plainly benign, so few of those are explored or kept.
KEPT_PER_RISK, LEAST_KEPT, LEAST_KEPT_MONITORED = 20, 0.003, 0.1
EXPLORED_PER_RISK, LEAST_EXPLORED, MOST_EXPLORED = 30, 0.01, 0.25
MOST_ROWS_PER_PATIENT = 100


def collect(
    sample: TrainingSample, policy: RlPolicy, terms: Array, random: np.random.Generator
) -> Experience[Array]:
    """Follow the sample, each patient under their own table, with some actions taken at random."""
    cells = cells_of(terms)
    record = replace(sample.group, given_tables=cells).open(sample.clinic, lethal=False)
    becomes_melanoma = record.population.lesions.melanoma >= 0
    waiting = np.full(len(becomes_melanoma), -1, np.int32)  # each lesion's row with no next state
    shown: list[tuple[Array, ...]] = []
    followed: list[tuple[Array, ...]] = []
    count = 0
    while (seen := record.clinic.next_batch()) is not None:
        outputs, lesion = policy.outputs(seen), seen._lesion
        actions, risk = best_actions(outputs), outputs[3]
        explore, keep = random.random((2, len(seen)), np.float32)
        explored = np.flatnonzero(
            explore < (EXPLORED_PER_RISK * risk).clip(LEAST_EXPLORED, MOST_EXPLORED)
        )
        actions[explored] = random.integers(2, size=len(explored))  # an excision's value is known
        chance = (KEPT_PER_RISK * risk).clip(LEAST_KEPT, 1)
        chance[actions == Action.MONITOR] = chance[actions == Action.MONITOR].clip(
            LEAST_KEPT_MONITORED
        )
        always = becomes_melanoma.take(lesion)
        kept, earlier = np.flatnonzero((keep < chance) | always), waiting.take(lesion)
        again = np.flatnonzero(earlier >= 0)

        states = States(seen, policy.horizon, policy.scale)(slice(None))
        melanoma = record.source.truth(seen)
        facts = states.T, melanoma == Diagnosis.MEL, seen.day, seen.recall
        followed.append((earlier[again], *(column[again] for column in facts)))
        weight = np.where(always[kept], chance[kept], 1)
        shown.append((*(column[kept] for column in (*facts[:3], lesion, actions)), weight))
        waiting[lesion[again]] = -1
        waiting[lesion[kept]] = count + np.arange(len(kept))
        count += len(kept)
        record.clinic.decide(actions)

    state, melanoma, day, lesion, action, weight = map(np.concatenate, zip(*shown, strict=True))
    row, *later = map(np.concatenate, zip(*followed, strict=True))
    blank = np.zeros((count, len(INPUTS)), np.float32), *np.zeros((3, count), np.int32)
    for whole, part in zip(blank, later, strict=True):
        whole[row] = part
    next_state, next_melanoma, next_day, next_recall = blank
    ended = np.ones(count, bool)
    ended[row] = False
    patient = record.population.lesions.bounds.searchsorted(lesion, "right") - 1
    reward = step_rewards(
        record, cells[patient], lesion, action, (day, next_day), ended, next_recall
    )
    columns = (
        *(state, terms[patient], melanoma, action, reward),
        *((next_day - day) * ~ended / DAYS_PER_YEAR, ended, next_state, next_melanoma > 0),
        *(weight * sample.weight[patient], sample.weight[patient]),
    )
    rows = random.permutation(count)[: MOST_ROWS_PER_PATIENT * len(terms)]
    return Experience(
        *(c[rows].astype(np.float32 if c.dtype.kind == "f" else c.dtype) for c in columns)
    )
