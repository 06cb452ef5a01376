"""Visits from a file. Nothing is invented: a lesion is shown only where it has a row."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from ..cohorts.arrays import Array, offsets, ranges, rows_of
from ..cohorts.diagnoses import BENIGN_KINDS, Diagnosis
from ..cohorts.errors import InputError
from ..cohorts.randomness import NORMALS, Stream, branch, keys, normal_index
from ..cohorts.recorded import EXTRA, Cohort
from ..cohorts.scenario import DAYS_PER_MONTH
from ..policies.actions import MANAGEMENT, UNSEEN, Action
from ..policies.observation import NEVER, Chart, Observation, Visits, first_sight
from ..policies.perception import READER, Eyes, impression
from .clinic import Clinic
from .outcomes import Outcomes

FEATURE_BYTES_PER_BATCH = 1 << 23


@dataclass(frozen=True)
class Timeline:
    """Some of a cohort's patients, with their lesions and visits numbered from 0."""

    cohort: Cohort
    rows: pl.DataFrame  # one per showing, by patient and day; `row` is its position in the cohort
    tables: Array | None = None  # each patient's own `RewardTable.cells`
    seed: int = 0  # of a modelled reader's impressions

    @classmethod
    def of(cls, cohort: Cohort, tables: Array | None = None, seed: int = 0) -> Self:
        def given(name: str, otherwise: pl.Expr) -> pl.Expr:
            return pl.col(name) if name in cohort.rows.columns else otherwise

        def since_entry(date: pl.Expr) -> pl.Expr:
            entry = pl.when(_starts("patient_id")).then("date").forward_fill()
            return (date - entry).dt.total_days().cast(pl.Int32)

        rows = cohort.rows.with_row_index("row").select(
            "recall",
            "score",
            "diagnosis",
            row=pl.col("row").cast(pl.Int32),
            patient=pl.col("patient_id").rle_id().cast(pl.Int32),
            lesion=pl.col("row").min().over("lesion_id").cast(pl.Int32),
            day=since_entry(pl.col("date")).fill_null(0),
            onset=since_entry(given("onset_date", pl.lit(None, pl.Date))),
            age=given("age", pl.lit(None)).cast(pl.Float32).fill_null(np.nan),
            changed=given("changed", pl.lit(False)).fill_null(False),
            **{name: pl.col(name) for name in cohort.rows.columns if name.startswith(EXTRA)},
        )
        if "action" in cohort.rows.columns:
            codes = {action.label: action.value for action in MANAGEMENT}
            rows = rows.with_columns(cohort.rows["action"].replace_strict(codes).cast(pl.Int8))
        if rows["recall"].any():  # routine and recall rows of one day are two visits
            rows = rows.sort("patient", "day", "recall", maintain_order=True)
        return cls(cohort, _renumbered(rows), tables, seed)

    def select(self, patients: Array) -> Self:
        """Return the timeline of these patients, whose numbers must be in ascending order."""
        bounds = self.visit_rows[self.patient_visits]
        rows = self.rows[ranges(bounds[patients], np.diff(bounds)[patients])]
        tables = None if self.tables is None else self.tables[patients]
        return type(self)(self.cohort, _renumbered(rows), tables, self.seed)

    @cached_property
    def column(self) -> dict[str, Array]:
        return {name: self.rows[name].to_numpy() for name in self.rows.columns if name != "onset"}

    @cached_property
    def visit_rows(self) -> Array:
        """Visit i holds the rows from entry i to entry i + 1."""
        starts = _starts("patient") | _starts("day") | _starts("recall")
        return np.append(np.flatnonzero(self.rows.select(starts).to_series()), len(self.rows))

    @cached_property
    def patient_visits(self) -> Array:
        """Patient i has the visits from entry i to entry i + 1."""
        return offsets(np.bincount(self.column["patient"][self.visit_rows[:-1]]))

    @property
    def patients(self) -> int:
        return len(self.patient_visits) - 1

    @property
    def several_visits(self) -> bool:
        return len(self.visit_rows) > len(self.patient_visits)

    @cached_property
    def lesions(self) -> dict[str, Array]:
        """Each lesion's patient, span of days and truth, which is its last diagnosis."""
        patient_end = self.column["day"][self.visit_rows[self.patient_visits[1:]] - 1]
        frame = self.rows.group_by("lesion").agg(
            pl.col("patient", "row").first(),
            first_day=pl.col("day").first(),
            last_day=pl.col("day").last(),
            truth=pl.col("diagnosis").last(),
            rediagnosed=pl.col("diagnosis").min() != pl.col("diagnosis").max(),
            onset=pl.col("onset").min(),
        )
        frame = frame.sort("lesion").with_columns(pl.col("onset").fill_null(-NEVER))
        lesions = {name: frame[name].to_numpy() for name in frame.columns}
        return lesions | {"ends_early": lesions["last_day"] < patient_end[lesions["patient"]]}

    @cached_property
    def lesion_bounds(self) -> Array:
        return offsets(np.bincount(self.lesions["patient"]))

    def truth(self, lesion: Array, day: Array) -> Array:
        """Return the last diagnosis, except that a melanoma is benign before its onset date."""
        truth = self.lesions["truth"][lesion]
        early = (truth == Diagnosis.MEL) & (day < self.lesions["onset"][lesion])
        return np.where(early, np.int8(Diagnosis.BENIGN), truth)

    def inputs(self, rows: Array) -> tuple[tuple[Diagnosis, ...], Array | None, Array | None]:
        """Return the classes, probabilities and features of these rows."""
        cohort, original = self.cohort, self.column["row"][rows]
        probabilities, features = (
            None if values is None else rows_of(values, original)
            for values in (cohort.probabilities, cohort.features)
        )
        return cohort.classes, probabilities, features

    def extra(self, rows: Array) -> dict[str, Array]:
        """Return these rows of the further columns that policies may read."""
        names = [name for name in self.column if name.startswith(EXTRA)]
        return {name.removeprefix(EXTRA): self.column[name][rows] for name in names}

    def examples(self) -> tuple[Observation, Array]:
        """Return every routine visit, as if no lesion had a history, and the truth of its rows."""
        column, starts = self.column, self.visit_rows[:-1]
        rows = np.flatnonzero(~column["recall"])
        routine = ~column["recall"][starts]
        bounds = offsets(np.diff(self.visit_rows)[routine])
        patient, age = (column[name][starts[routine]] for name in ("patient", "age"))
        seen = first_sight(column["score"][rows], bounds, *self.inputs(rows), patient, age)
        seen = replace(seen, extra=self.extra(rows))
        return seen, self.truth(column["lesion"][rows], column["day"][rows])

    def outcomes(self, clinic: Clinic) -> Outcomes:
        lesions, chart = self.lesions, clinic.chart
        excised = chart.last_action == Action.EXCISE
        end = np.where(excised, chart.last_day, lesions["last_day"])
        truth = self.truth(lesions["lesion"], end)
        days = end - np.maximum(lesions["first_day"], lesions["onset"])
        flags = {"censored": ~excised & lesions["ends_early"]}
        if "onset_date" in self.cohort.rows.columns:
            flags["averted"] = excised & (end < lesions["onset"])
        return Outcomes(
            patients=self.patients,
            patient=lesions["patient"],
            truth=truth,
            action=np.where(
                chart.last_action == UNSEEN, np.int8(Action.DISMISS), chart.last_action
            ),
            count=np.ones(len(truth), np.int8),
            decisions=chart.times_seen,
            recalls=clinic.recalls,
            months=np.where(np.isin(truth, BENIGN_KINDS), 0, days.clip(0) / DAYS_PER_MONTH),
            flags=flags,
        )


class RecordedVisits:
    """The clinic's source of visits for one pass through a timeline, and its `Examiner`."""

    doctor, featureless_share = READER, 0.0

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.lesion_bounds = timeline.lesion_bounds
        self.visit = timeline.patient_visits[:-1].copy()  # each patient's next
        self.rows = np.zeros(0, np.int64)  # those on show
        everyone = np.arange(timeline.patients)
        self.due, self._due_after = self._day(everyone, 0), self._day(everyone, 1)

    def earliest_return(self, today: int) -> int:
        return max(int(self._due_after.min()), today + 1)

    def leave_out_below(self, score: float) -> bool:
        return False

    def admit(self, patients: Array) -> Array:
        """Feature vectors are large, so patients who have them come in smaller batches."""
        timeline, visit = self.timeline, self.visit[patients]
        if (features := timeline.cohort.features) is None:
            return patients
        rows = (timeline.visit_rows[visit + 1] - timeline.visit_rows[visit]).cumsum()
        return patients[: rows.searchsorted(FEATURE_BYTES_PER_BATCH // features[0].nbytes) + 1]

    def show(self, patients: Array, chart: Chart) -> Observation:
        timeline, column = self.timeline, self.timeline.column
        first = timeline.visit_rows[self.visit[patients]]
        sizes = timeline.visit_rows[self.visit[patients] + 1] - first
        rows = ranges(first, sizes)
        last = chart.last_action[column["lesion"][rows]]
        monitored = last == Action.MONITOR
        shown = monitored | ((last != Action.EXCISE) & ~column["recall"][rows])
        self.rows = rows = rows[shown]
        visits = Visits(
            patients,
            day=column["day"][first],
            recall=column["recall"][first],
            age=column["age"][first],
            bounds=offsets(shown)[offsets(sizes)],
            tables=None if timeline.tables is None else timeline.tables[patients],
        )
        changed = column["changed"][rows] & monitored[shown]
        score, lesion = column["score"][rows], column["lesion"][rows]
        return Observation(
            *(score, changed, visits, chart, lesion, *timeline.inputs(rows)),
            _examiner=self,
            _imaged=monitored[shown],
            extra=timeline.extra(rows),
            _recorded=column["action"][rows] if "action" in column else None,
        )

    def lesion_keys(self, seen: Observation) -> Array:
        return self.timeline.lesions["row"].take(seen._lesion)

    def photographs(self, seen: Observation) -> Array:
        """A record has none."""
        return np.zeros(len(seen), np.int8)

    def impressions(self, seen: Observation, eyes: Eyes) -> Array:
        """Generate a reader's impressions from the truth."""
        timeline = self.timeline
        lesion = keys(timeline.seed, Stream.EXAMINATION, seen.lesion_key)
        private, today = (NORMALS[normal_index(key)] for key in (lesion, branch(lesion, seen.day)))
        shared = timeline.cohort.latent_in_class[timeline.column["row"][self.rows]]
        shift = eyes.separation * (self.truth(seen) == Diagnosis.MEL)
        seen_as: Array = impression(eyes, shared, private, today) + shift
        return seen_as

    def truth(self, seen: Observation) -> Array:
        return self.timeline.truth(seen._lesion, seen.day)

    def reschedule(self, visits: Visits, months: Array) -> None:
        raise InputError(
            "A policy cannot set the dates of visits in a replay, which has only those that were "
            "recorded. Use simulate for personal schedules."
        )

    def follow_up(self, seen: Observation, monitoring: Array, excised: Array, chart: Chart) -> None:
        rows = self.rows[excised]
        column = self.timeline.column
        # Pathology reports what the lesion was on that day, not what it later became.
        arisen = column["day"][rows] >= self.timeline.lesions["onset"][column["lesion"][rows]]
        found = rows[arisen & (column["diagnosis"][rows] == Diagnosis.MEL)]
        np.minimum.at(chart.first_melanoma_day, column["patient"][found], column["day"][found])
        patients = seen.visits.patient
        self.visit[patients] += 1
        self.due[patients] = self._due_after[patients]
        self._due_after[patients] = self._day(patients, 1)

    def _day(self, patients: Array, ahead: int) -> Array:
        """Return the day of the visit that is `ahead` after each one's next, or else `NEVER`."""
        timeline, visit = self.timeline, self.visit[patients] + ahead
        recorded = visit < timeline.patient_visits[patients + 1]
        return np.where(
            recorded, timeline.column["day"][timeline.visit_rows[visit * recorded]], NEVER
        )


def _starts(column: str) -> pl.Expr:
    return pl.col(column).ne_missing(pl.col(column).shift())


def _renumbered(rows: pl.DataFrame) -> pl.DataFrame:
    def dense(name: str) -> pl.Series:
        numbers = rows[name].to_numpy()
        used = np.zeros(numbers.max() + 1, bool)
        used[numbers] = True
        return pl.Series(name, used.cumsum(dtype=np.int32)[numbers] - 1)

    return rows.with_columns(dense("patient"), dense("lesion")).rechunk()
