"""Experience for `rl`, collected in batches by the clinic that it will be judged in.

A step runs from one showing of a lesion to its next showing, or else to the end of its follow-up.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import Diagnosis
from ...cohorts.scenario import DAYS_PER_YEAR
from ...policies.actions import Action
from ...policies.rewards import cells_of
from ...policies.rl import RISK, Experience, RlPolicy, States, best_actions
from ..generated import Record
from .patients import TrainingSample
from .step_rewards import step_rewards

# Assumptions. Most lesions are plainly benign, so the chance that a showing is kept, or is given a
# random action, is a multiple of its risk of melanoma, within these bounds.
KEPT_PER_RISK, LEAST_KEPT, LEAST_KEPT_MONITORED = 20, 0.003, 0.1
EXPLORED_PER_RISK, LEAST_EXPLORED, MOST_EXPLORED = 30, 0.01, 0.25
MOST_ROWS_PER_PATIENT = 100


class Showings(NamedTuple):
    """Showings of lesions at visits, with one row for each."""

    step: Array  # the number of the step that the showing starts, or else ends
    lesion: Array
    state: Array  # float32 (showings, inputs)
    melanoma: Array  # whether the lesion was one on that day
    day: Array
    recall: Array  # whether the visit was a recall
    action: Array
    weight: Array  # undoes the keeping of every showing of a lesion that becomes a melanoma

    def take(self, rows: Array) -> Self:
        return type(self)(*(column[rows] for column in self))

    @classmethod
    def joined(cls, batches: list[Self]) -> Self:
        return cls._make(map(np.concatenate, zip(*batches, strict=True)))


def collect(
    sample: TrainingSample, policy: RlPolicy, terms: Array, random: np.random.Generator
) -> Experience[Array]:
    """Follow the sample's patients under the policy, and return a shuffled selection of steps.

    `terms` is (patients, terms): each patient is rewarded by a table of their own.
    """
    tables = cells_of(terms)
    record = replace(sample.group, given_tables=tables).open(sample.idle, lethal=False)
    start, returns = _follow(record, policy, random)
    ended = ~np.isin(start.step, returns.step)
    end = Showings._make(np.zeros_like(column) for column in start)  # stays 0 where it has ended
    for column, known in zip(end, returns, strict=True):
        column[returns.step] = known

    patient = record.population.lesions.bounds.searchsorted(start.lesion, "right") - 1
    steps = Experience(
        state=start.state,
        terms=terms[patient],
        melanoma=start.melanoma,
        action=start.action,
        reward=step_rewards(
            record,
            tables[patient],
            start.lesion,
            start.action,
            (start.day, end.day),
            ended,
            end.recall,
        ),
        years=(end.day - start.day) * ~ended / DAYS_PER_YEAR,
        ended=ended,
        next_state=end.state,
        next_melanoma=end.melanoma,
        weight=start.weight * sample.weight[patient],
        melanoma_weight=sample.weight[patient],
    )
    rows = random.permutation(len(ended))[: MOST_ROWS_PER_PATIENT * len(terms)]
    chosen = (column[rows] for column in steps)
    return Experience._make(c.astype(np.float32) if c.dtype.kind == "f" else c for c in chosen)


def _follow(
    record: Record, policy: RlPolicy, random: np.random.Generator
) -> tuple[Showings, Showings]:
    """Run the clinic. Return the showings that start the kept steps, and those that end them."""
    becomes_melanoma = record.population.lesions.melanoma >= 0
    open_step = np.full(len(becomes_melanoma), -1, np.int32)  # by lesion; -1 where there is none
    starts, ends, steps = [], [], 0
    while (seen := record.clinic.next_batch()) is not None:
        states, lesion = States(seen, policy.horizon, policy.scale).whole(), seen._lesion
        outputs = policy.outputs(seen, states)
        actions, risk = best_actions(outputs), outputs[RISK]
        explore, keep = random.random((2, len(seen)), np.float32)
        explored = explore < (EXPLORED_PER_RISK * risk).clip(LEAST_EXPLORED, MOST_EXPLORED)
        # Dismiss or monitor: the value of an excision is known from the table.
        actions[explored] = random.integers(2, size=explored.sum())
        chance, monitored = (KEPT_PER_RISK * risk).clip(LEAST_KEPT, 1), actions == Action.MONITOR
        chance[monitored] = chance[monitored].clip(LEAST_KEPT_MONITORED)
        always_kept = becomes_melanoma.take(lesion)
        batch = Showings(
            step=open_step.take(lesion),
            lesion=lesion,
            state=states.T,
            melanoma=record.source.truth(seen) == Diagnosis.MEL,
            day=seen.day,
            recall=seen.recall,
            action=actions,
            weight=np.where(always_kept, chance, 1),
        )
        ending = batch.take(np.flatnonzero(batch.step >= 0))
        starting = batch.take(np.flatnonzero((keep < chance) | always_kept))
        starting.step[:] = steps + np.arange(len(starting.step))
        steps += len(starting.step)
        open_step[ending.lesion] = -1
        open_step[starting.lesion] = starting.step
        starts.append(starting)
        ends.append(ending)
        record.clinic.decide(actions)
    return Showings.joined(starts), Showings.joined(ends)
