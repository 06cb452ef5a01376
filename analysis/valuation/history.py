"""What happened to each patient under one strategy: all that pricing needs."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...cohorts.arrays import Array, offsets
from ...cohorts.model import Population
from ...simulator.generated import Record

# What is known of a patient at entry. `group` is a position in the scenario's `all_groups`.
PROFILE = np.dtype([("age", "f8"), ("male", "?"), ("nevi", "i2"), ("group", "i2")])


class Service(IntEnum):
    VISIT = 0
    RECALL = 1
    EXCISION = 2


@dataclass(frozen=True)
class History:
    """Lives as if no melanoma killed. Days count from each patient's entry."""

    other_death: Array  # for each patient, the day of death from another cause
    # A row for each service:
    patient: Array
    day: Array
    service: Array  # a `Service`
    # A row for each melanoma that is reported, in order of patient:
    melanoma_patient: Array
    found: Array  # the day of its removal
    stage: Array  # a `Stage`
    clock: Array  # the day from which its risk of death counts
    profiles: Array | None = None  # a `PROFILE` for each patient; 0.1.0 stored none
    horizon: int = 0  # the first day after surveillance

    def __len__(self) -> int:
        return len(self.other_death)

    @cached_property
    def events(self) -> int:
        """A hash, which is the same for strategies under which the same things happened."""
        return hash(tuple(column.tobytes() for column in (self.day, self.found, self.stage)))

    @classmethod
    def of(cls, record: Record) -> Self:
        """Return the history in the record of a run in which melanoma was not lethal."""
        visits, excisions, melanomas = record.visits, record.excisions, record.melanomas
        done, found = excisions["done"], melanomas["found"]
        # Treatment follows the pathologist's report. In situ, that changes no risk of death.
        reported, wrongly = melanomas["reported"], done & excisions["overcalled"]
        treated = [
            np.append(melanomas[name][reported], overcalled)
            for name, overcalled in (
                ("patient", excisions["patient"][wrongly]),
                ("removed", excisions["day"][wrongly]),
                ("stage", np.zeros(wrongly.sum(), np.int8)),
                ("survival_clock", excisions["day"][wrongly]),
            )
        ]
        whose, when, stage, clock = (
            column[treated[0].argsort(kind="stable")] for column in treated
        )
        owner, day = melanomas["patient"][found], melanomas["removed"][found].astype(np.int32)
        elsewhere = ~melanomas["caught"][found]  # the patient found it, and it was excised too
        excised = np.full(done.sum() + elsewhere.sum(), Service.EXCISION)
        patients = visits["patient"], excisions["patient"][done], owner[elsewhere]
        days = visits["day"], excisions["day"][done], day[elsewhere]
        return cls(
            record.population.other_death,
            np.concatenate(patients, dtype=np.int32),
            np.concatenate(days, dtype=np.int32),
            np.concatenate([visits["recall"], excised], dtype=np.int8),
            whose.astype(np.int32),
            when.astype(np.int32),
            stage,
            clock,
            _profiles(record.population),
            record.population.world.scenario.cohort.horizon,
        )

    def before(self, day: float) -> Self:
        """Return the services and the melanomas' removals that come before this day."""
        served, found = self.day < day, self.found < day
        return replace(
            self,
            patient=self.patient[served],
            day=self.day[served],
            service=self.service[served],
            melanoma_patient=self.melanoma_patient[found],
            found=self.found[found],
            stage=self.stage[found],
            clock=self.clock[found],
        )

    def between(self, start: int, stop: int) -> Self:
        """The patients from `start` up to `stop`, numbered from 0."""
        services = (start <= self.patient) & (self.patient < stop)
        found = slice(*self.melanoma_patient.searchsorted([start, stop]))
        return type(self)(
            self.other_death[start:stop],
            self.patient[services] - start,
            self.day[services],
            self.service[services],
            self.melanoma_patient[found] - start,
            self.found[found],
            self.stage[found],
            self.clock[found],
            None if self.profiles is None else self.profiles[start:stop],
            self.horizon,
        )

    @classmethod
    def joined(cls, groups: Sequence[Self]) -> Self:
        """Return one history of these groups' patients, numbered on from group to group."""
        starts = offsets(np.array([len(group) for group in groups]))[:-1].tolist()
        columns: dict[str, Any] = {}
        for name in (field.name for field in fields(cls)):
            parts = [getattr(group, name) for group in groups]
            if not isinstance(parts[0], np.ndarray):
                continue
            if name.endswith("patient"):
                parts = [part + start for part, start in zip(parts, starts, strict=True)]
            columns[name] = np.concatenate(parts)
        return replace(groups[0], **columns)


def _profiles(population: Population) -> Array:
    profiles = np.empty(len(population), PROFILE)
    for name in PROFILE.names or ():
        profiles[name] = getattr(population, name)
    return profiles
