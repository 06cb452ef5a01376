"""Each generated patient's next appointment, and whether they come to it."""

from typing import NamedTuple

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.kernels import in_place_kernel, inlined
from ...cohorts.model import Population, whole_days
from ...cohorts.randomness import Stream, branch, keys, uniform
from ...cohorts.scenario import DAYS_PER_YEAR, ClinicSettings
from ...policies.observation import NEVER
from .booking import Book, open_book, take_slot

# Days to a recall, and the share who attend it. Argenziano 2008, BJD 159:331.
RECALL_ATTENDANCE = (91, 183, 365), (0.84, 0.63, 0.30)


class Diary(NamedTuple):
    """Each patient's appointments. `due` is on the clinic's calendar; other days are their own."""

    due: Array
    recall: Array  # whether the next appointment is one
    entry: Array  # on the calendar
    leaves: Array  # drop-out or the horizon
    death: Array
    attendance_keys: Array
    attendance: Array  # of routine visits, and of recalls
    routine_days: Array  # the clinic's interval, until a policy sets another
    counted_from: Array  # the day of the appointment at which it was set
    day: Array  # of the latest visit
    waited: Array  # the days spent in the queue for it
    unserved: Array  # 1 for a patient who left while in that queue
    book: Book
    recall_days: int
    gap: int  # no two visits are closer


def open_diary(
    population: Population, settings: ClinicSettings, visit_months: tuple[int, ...] = ()
) -> Diary:
    """Book every patient's first visit. In a run-in, nobody drops out.

    `visit_months` are the intervals that the policy may set.
    """
    routine, recall = settings.routine_interval_days, settings.recall_interval_days
    own_keys = population.daily_keys(Stream.ATTENDANCE)
    # Where patients compete for places, they enter evenly over the first interval.
    entry = (uniform(own_keys) * routine * settings.limited).astype(np.int32)
    with np.errstate(divide="ignore"):
        years_staying = np.log(population.staying) / -abs(np.log1p(-settings.drop_out))
    leaves = whole_days(years_staying * DAYS_PER_YEAR).clip(
        1, population.world.scenario.cohort.horizon
    )
    recalled = settings.recall_attendance
    if recalled is None:
        usual, times = np.interp(recall, *RECALL_ATTENDANCE), settings.recall_attendance_odds
        recalled = float(usual * times / (1 + usual * (times - 1)))
    return Diary(
        due=entry.copy(),
        recall=np.zeros(len(own_keys), bool),
        entry=entry,
        leaves=np.full_like(leaves, population.run_in) if population.run_in else leaves,
        death=np.empty(len(own_keys), np.int32),
        attendance_keys=own_keys,
        attendance=np.array([settings.routine_attendance, recalled], float),
        routine_days=np.full(len(own_keys), routine, np.int32),
        # A run-in's last visit is a whole interval before the results' first.
        counted_from=np.full(len(own_keys), population.run_in % routine, np.int32),
        day=np.zeros(len(own_keys), np.int32),
        waited=np.zeros(len(own_keys), np.int32),
        unserved=np.zeros(len(own_keys), np.int32),
        book=open_book(settings.visits_per_day),
        recall_days=recall,
        gap=min(routine, recall, *interval_days(np.array(visit_months)).tolist()) // 2,
    )


def in_order_of_entry(numbers: Array, seed: int) -> Array:
    """Sort patients' numbers by the day on which they would enter a clinic with queues.

    Those who are due together then lie together in memory, which halves the time of a large one.
    """
    return numbers[keys(seed, Stream.ATTENDANCE, numbers).argsort()]


def interval_days(months: Array) -> Array:
    """Rounded up, or else rounding would squeeze one more visit in just before the horizon."""
    return -(-DAYS_PER_YEAR * months.astype(np.int32) // 12)


def set_intervals(diary: Diary, patients: Array, months: Array) -> None:
    """Count a new interval from the appointment that each of these patients has come to.

    As with the clinic's own interval, days spent in a queue do not push later visits back.
    """
    diary.routine_days[patients] = interval_days(months)
    diary.counted_from[patients] = diary.due[patients] - diary.entry[patients]


@in_place_kernel
def admit(diary: Diary, patients: Array, queueing: bool, seen: Array) -> int:
    """Give a day to each patient who comes, list them in `seen`, and return their number.

    After a missed appointment, the next one is routine.
    """
    count = 0
    for patient in patients:
        due, entry = diary.due[patient], diary.entry[patient]
        chance = diary.attendance[1 if diary.recall[patient] else 0]
        if due > entry and uniform(branch(diary.attendance_keys[patient], due - entry)) > chance:
            book_next(diary, patient, due - entry, False)
            continue
        slot = take_slot(diary.book, due)
        diary.waited[patient], diary.day[patient] = slot - due, slot - entry
        if queueing and slot - entry >= min(diary.leaves[patient], diary.death[patient]):
            diary.due[patient] = NEVER
            diary.unserved[patient] += 1
            continue
        seen[count] = patient
        count += 1
    return count


@inlined
def book_next(diary: Diary, patient: int, today: int, monitoring: bool) -> None:
    """Routine visits keep their dates. One that is about to come stands in for the recall."""
    start, interval = diary.counted_from[patient], diary.routine_days[patient]
    routine = start + ((today - start + diary.gap - 1) // interval + 1) * interval
    recall = monitoring and today + diary.recall_days + diary.gap <= routine
    day = today + diary.recall_days if recall else routine
    here = day < min(diary.leaves[patient], diary.death[patient])
    diary.due[patient] = diary.entry[patient] + day if here else NEVER
    diary.recall[patient] = recall
