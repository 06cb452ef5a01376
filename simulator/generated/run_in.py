"""The years of usual care that an established cohort has had before its results start."""

from typing import NamedTuple

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.model import Population
from ...policies.observation import NEVER, Chart
from .record import Record

BY_LESION = "imaged", "times_compared", "times_changed", "last_day"


class EarlierNotes(NamedTuple):
    """What the clinic keeps from those years. No classifier has scored the lesions yet."""

    chart: dict[str, Array]  # columns of the `Chart`
    photographed: Array  # by patient: the day of the last photographs, which is negative, or NEVER

    def only(self, kept: Array) -> "EarlierNotes":
        """Return the notes without those on the lesions that are not `kept`."""
        return self._replace(
            chart=self.chart | {name: self.chart[name][kept] for name in BY_LESION}
        )

    def hand_over(self, record: Record) -> None:
        """Give the notes to a clinic that has seen nobody yet."""
        for name, column in self.chart.items():
            getattr(record.clinic.chart, name)[:] = column
        camera = record.source.examiner.camera
        camera.last_day[:] = np.where(camera.offered, self.photographed, NEVER)


def after(run_in: Record) -> tuple[Population, EarlierNotes]:
    """Return the patients as a finished run-in leaves them, and their notes."""
    population = run_in.population
    chart: Chart = run_in.clinic.chart
    days = population.run_in
    kept, excisions = population.lesions.gone > days, run_in.excisions
    kept[excisions["lesion"][excisions["day"] <= days]] = False  # the rest are decided afresh
    photographed = run_in.source.examiner.camera.last_day
    notes = {name: getattr(chart, name)[kept] for name in BY_LESION}
    notes["last_day"] -= days
    notes |= {"routine_lesions": chart.routine_lesions, "images_kept": chart.images_kept}
    later = population.after_run_in(kept, run_in.source.outcomes.first_report <= days)
    return later, EarlierNotes(notes, np.where(photographed == NEVER, NEVER, photographed - days))
