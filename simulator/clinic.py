"""The clinic: a SimPy calendar whose events carry batches of patients."""

from collections.abc import Callable, Generator
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
import simpy

from ..cohorts.arrays import Array
from ..cohorts.kernels import in_place_kernel
from ..policies.actions import Action
from ..policies.observation import NEVER, Chart, Observation, Visits
from ..policies.policy import Policy

LESIONS_PER_BATCH = 1 << 18  # bounds memory, and keeps a batch in the processor's cache
LARGER_IF_FEW_ROWS = 8
MONITOR, EXCISE = Action.MONITOR.value, Action.EXCISE.value

OnDecision = Callable[[Observation, Array], None]  # sees each batch and its actions


class Source(Protocol):
    """Where visits come from: a file, or a model."""

    lesion_bounds: Array  # patient i has the lesions from lesion_bounds[i] to lesion_bounds[i + 1]
    due: Array  # the day of each patient's next appointment, or NEVER

    def earliest_return(self, today: int) -> int:
        """No patient who is seen from today on can be due again before this day."""

    def leave_out_below(self, score: float) -> bool:
        """Say whether lesions under a policy's `dismisses_below` will from now on have no row."""

    def admit(self, patients: Array) -> Array:
        """Of the patients who are due, those who are seen."""

    def show(self, patients: Array, chart: Chart) -> Observation: ...

    def truth(self, seen: Observation) -> Array: ...

    def reschedule(self, visits: Visits, months: Array) -> None:
        """Take a policy's months to the next routine visit, before `follow_up` books it."""

    def follow_up(self, seen: Observation, monitoring: Array, excised: Array, chart: Chart) -> None:
        """Book what comes next, given the visits that monitor a lesion and the rows to excise."""


class Clinic:
    """Call `run`, or alternate `next_batch` and `decide` until there is no batch."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.chart = Chart.blank(len(source.due), source.lesion_bounds[-1])
        self.recalls = np.zeros(source.lesion_bounds[-1], np.int16)  # showings at a recall
        self._note_scores = True  # they are most of a chart's bytes, so spare them if unread
        self._batch_lesions = LESIONS_PER_BATCH
        self._env = simpy.Environment()
        self._asked, self._answered = self._env.event(), self._env.event()
        self._env.process(self._keep_calendar())

    def run(self, policy: Policy, on_decision: OnDecision | None = None) -> None:
        """Let a policy decide every batch."""
        self._note_scores = policy.reads_earlier_scores or on_decision is not None
        if policy.least_score_shown and on_decision is None:
            few_rows = self.source.leave_out_below(policy.least_score_shown)
            self._batch_lesions *= LARGER_IF_FEW_ROWS if few_rows else 1
        while (seen := self.next_batch()) is not None:
            if policy.told_truth:
                actions = policy.act_on_truth(seen, self.source.truth(seen))
            elif policy.visit_months:
                actions, months = policy.plan(seen)
                self.source.reschedule(seen.visits, months)
            else:
                actions = policy.act(seen)
            if on_decision:
                on_decision(seen, actions)
            self.decide(actions)

    def next_batch(self) -> Observation | None:
        seen: Observation | None = self._env.run(until=self._asked)
        return seen

    def decide(self, actions: Array) -> None:
        self._asked = self._env.event()
        self._answered.succeed(actions)

    def _keep_calendar(self) -> Generator[simpy.Event, Any, None]:
        source, sizes = self.source, np.diff(self.source.lesion_bounds)
        while (today := int(source.due.min(initial=NEVER))) < NEVER:
            batch = np.flatnonzero(source.due < source.earliest_return(today))
            patients = source.admit((yield self._env.timeout(today - self._env.now, batch)))
            for part in _in_batches(patients, sizes, self._batch_lesions):
                yield from self._see(part)
        self._asked.succeed(None)

    def _see(self, patients: Array) -> Generator[simpy.Event, Any, None]:
        chart = self.chart
        seen = self.source.show(patients, chart)
        actions = np.zeros(0, np.int8)
        if len(seen):
            self._answered = self._env.event()
            self._asked.succeed(seen)
            actions = yield self._answered
        visits = seen.visits
        monitoring, excised = np.empty(len(patients), bool), np.empty(len(actions), np.int64)
        excisions = _write_notes(
            (visits.patient, visits.day, visits.recall, visits.bounds),
            (seen._lesion, seen.score, seen.imaged, seen.changed, actions),
            chart,
            self.recalls,
            self._note_scores,
            monitoring,
            excised,
        )
        self.source.follow_up(seen, monitoring, excised[:excisions], chart)


def _in_batches(patients: Array, sizes: Array, lesions: int) -> list[Array]:
    load = sizes.take(patients).cumsum()
    if not len(load) or load[-1] <= lesions:
        return [patients] if len(load) else []
    full = load.searchsorted(range(0, load[-1], lesions))
    return [patients[start:stop] for start, stop in pairwise(dict.fromkeys([*full, len(load)]))]


@in_place_kernel
def _write_notes(
    visits: tuple[Array, ...],
    rows: tuple[Array, ...],
    chart: Chart,
    recalls: Array,
    note_scores: bool,
    monitoring: Array,
    excised: Array,
) -> int:
    """Bring the chart up to date, and return the number of excisions.

    `monitoring` is set for each visit that monitors a lesion, and `excised` gets the rows excised.
    """
    patients, days, at_recalls, bounds = visits
    lesions, scores, imaged, changed, actions = rows
    excisions = 0
    for visit in range(len(patients)):
        patient, today, at_recall = patients[visit], days[visit], at_recalls[visit]
        # Unsigned indices spare the check for negative ones.
        first, stop = np.uint64(bounds[visit]), np.uint64(bounds[visit + 1])
        for row in range(first, stop):
            lesion = np.uint32(lesions[row])
            chart.last_action[lesion] = actions[row]
            chart.last_day[lesion] = today
            chart.times_seen[lesion] += 1
        monitors, total = False, 0.0
        for row in range(first, stop):
            if actions[row] | imaged[row] | at_recall:  # few rows are any of these
                lesion, action = np.uint32(lesions[row]), actions[row]
                chart.times_compared[lesion] += imaged[row]
                chart.imaged[lesion] |= action == MONITOR
                chart.times_changed[lesion] += changed[row]
                recalls[lesion] += at_recall
                monitors |= action == MONITOR
                if action == EXCISE:
                    chart.excisions[patient] += 1
                    excised[excisions] = row
                    excisions += 1
        if note_scores:
            for row in range(first, stop):
                lesion = np.uint32(lesions[row])
                chart.last_score[lesion] = scores[row]
                chart.score_sum[lesion] += scores[row]
                total += scores[row]
        monitoring[visit] = monitors
        chart.images_kept[patient] |= monitors
        if stop > first and not at_recall:
            chart.routine_mean_score[patient] = total / (stop - first)
            chart.routine_lesions[patient] = stop - first
    return excisions
