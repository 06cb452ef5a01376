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
from ...policies.rl import Experience, RlPolicy, States
from ..generated import Record
from .patients import TrainingSample
from .step_rewards import step_rewards

# Assumptions. Most lesions are plainly benign, so the chance that a showing is kept, or is given a
# random action, is a multiple of its risk of melanoma, within these bounds.
KEPT_PER_RISK, LEAST_KEPT, LEAST_KEPT_MONITORED = 20, 0.003, 0.1
EXPLORED_PER_RISK, LEAST_EXPLORED, MOST_EXPLORED = 30, 0.03, 0.25
EXPLORED_PLAIN = 0.002  # the chance for a showing that the screen dismisses


class Showings(NamedTuple):
    """Showings of lesions at visits, with one row for each."""

    step: Array  # the number of the step that the showing starts, or else ends
    lesion: Array
    state: Array  # (showings, inputs)
    melanoma: Array  # whether the lesion was one on that day
    day: Array
    recall: Array  # whether the visit was a recall
    action: Array
    weight: Array  # undoes the keeping of every showing of a lesion that becomes a melanoma
    chance: Array  # of being kept, but for that

    def take(self, rows: Array) -> Self:
        return type(self)(*(column[rows] for column in self))

    @classmethod
    def joined(cls, batches: list[Self]) -> Self:
        return cls._make(map(np.concatenate, zip(*batches, strict=True)))


def collect(
    sample: TrainingSample, policy: RlPolicy, terms: Array, random: np.random.Generator, most: int
) -> Experience[Array]:
    """Follow the sample's patients under the policy, and return at `most` so many steps.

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
        chance=start.chance,
    )
    rows = random.permutation(len(ended))[:most]
    chosen = (column[rows] for column in steps)
    return Experience._make(c.astype(np.float32) if c.dtype == float else c for c in chosen)


def _follow(
    record: Record, policy: RlPolicy, random: np.random.Generator
) -> tuple[Showings, Showings]:
    """Run the clinic. Return the showings that start the kept steps, and those that end them."""
    becomes_melanoma = record.population.lesions.melanoma >= 0
    open_step = np.full(len(becomes_melanoma), -1, np.int32)  # by lesion; -1 where there is none
    starts, ends, steps = [], [], 0
    while (seen := record.clinic.next_batch()) is not None:
        states, lesion, count = States(seen, policy.facts), seen._lesion, len(seen)
        actions, chance = np.zeros(count, np.int8), np.full(count, LEAST_KEPT, np.float32)
        passing, chosen, risk = policy.decide(seen, states)
        actions[passing], chance[passing] = chosen, (KEPT_PER_RISK * risk).clip(LEAST_KEPT, 1)
        trying = (EXPLORED_PER_RISK * risk).clip(LEAST_EXPLORED, MOST_EXPLORED)
        explored = passing[random.random(len(passing)) < trying]
        explored = np.append(explored, random.integers(count, size=int(EXPLORED_PLAIN * count)))
        # Dismiss or monitor: the value of an excision is known from the table.
        actions[explored] = random.integers(2, size=len(explored))
        monitored = np.flatnonzero(actions == Action.MONITOR.value)
        chance[monitored] = chance[monitored].clip(LEAST_KEPT_MONITORED)

        always_kept, step = becomes_melanoma.take(lesion), open_step.take(lesion)
        kept = (random.random(count, np.float32) < chance) | always_kept
        rows = np.flatnonzero(kept | (step >= 0))
        visit = states.visit_of(rows)
        batch = Showings(
            step=step[rows],
            lesion=lesion[rows],
            state=states(rows).astype(np.float16),  # states are most of the memory
            melanoma=record.source.truth(seen)[rows] == Diagnosis.MEL,
            day=seen.visits.day[visit],
            recall=seen.visits.recall[visit],
            action=actions[rows],
            weight=np.where(always_kept[rows], chance[rows], 1),
            chance=chance[rows],
        )
        ending, starting = batch.take(batch.step >= 0), batch.take(kept[rows])
        starting.step[:] = steps + np.arange(len(starting.step))
        steps += len(starting.step)
        open_step[ending.lesion] = -1
        open_step[starting.lesion] = starting.step
        starts.append(starting)
        ends.append(ending)
        record.clinic.decide(actions)
    return Showings.joined(starts), Showings.joined(ends)
