"""A table's consequences for a recorded cohort, and for generated patients."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import BENIGN_KINDS, Diagnosis
from ...cohorts.errors import InputError
from ...cohorts.scenario import DAYS_PER_MONTH
from ...policies.actions import Action
from ...policies.observation import Observation
from ...policies.policy import Policy
from ...simulator.generated import Group, Record, Strategy
from ...simulator.recorded import Timeline
from ..outcomes import tally
from ..replay import MELANOMAS, NOT_SHOWN, OTHER_CANCERS, TRUTH_NAMES, audit_patient, run_replay
from ..sensitivity import AnyStudy
from ..simulation import TALLIES, run_study
from ..study import Study
from .consequences import Consequences, PatientFlags
from .reasons import reasons

MOST_LESIONS = 1 << 20  # far more than a generated patient can have
AVERTED = "melanoma{s} prevented by removing a mole"
SHOWN = pl.Schema(
    {
        "key": pl.Int64,
        "day": pl.Int32,
        "recall": pl.Boolean,
        "score": pl.Float64,
        "action": pl.Int8,
        "truth": pl.Int8,
    }
)


def consequences_of(study: AnyStudy) -> Consequences:
    """Follow the patients of a study of one policy."""
    if isinstance(study, Study):
        return GeneratedConsequences.of(study)
    return RecordedConsequences(run_replay(study), study.given_rewards)


class RecordedConsequences(Consequences):
    _headings: ClassVar = MELANOMAS | {
        name: f"Other cancers {words.lower()}" for name, words in OTHER_CANCERS.items()
    }
    _outcomes: ClassVar = {
        "melanomas_caught": "melanoma{s} removed",
        "melanomas_averted": AVERTED,
        "melanomas_monitored": "melanoma{s} left in place, but monitored",
        "melanomas_treated": "melanoma{s} treated without removal",
        "melanomas_missed": "melanoma{s} missed",
        "other_cancers_missed": "other cancer{s} missed",
        "benign_excised": "harmless mole{s} cut out",
        "benign_monitored": "harmless mole{s} monitored",
        "benign_treated": "harmless mole{s} treated",
    }
    _monitored = "had none cut out, but a mole monitored"

    @property
    def policies(self) -> list[Policy]:
        study = self.result.study
        return [*study.fixed.values(), *(p for fold in study.folds for p in fold.policies.values())]

    @property
    def _weighting(self) -> str:
        return str(self.result.study.options.weighting)

    @property
    def span(self) -> str:
        return (
            "over their recorded visits" if self.result.timeline.several_visits else "at one visit"
        )

    @property
    def with_melanoma(self) -> list[str]:
        rows = self.result.timeline.cohort.rows.filter(diagnosis=Diagnosis.MEL.value)
        return list(rows["patient_id"].unique(maintain_order=True))

    @cached_property
    def _actions(self) -> Array:
        """For each row of the timeline."""
        rows = self.result.timeline.column["row"]
        actions: Array = self.result.actions[self.totals["policy"]][rows]
        return actions

    @cached_property
    def _truth(self) -> Array:
        timeline = self.result.timeline
        truth: Array = timeline.truth(timeline.column["lesion"], timeline.column["day"])
        return truth

    def _patient_flags(self) -> PatientFlags:
        timeline, excised = self.result.timeline, self._actions == Action.EXCISE
        column, lesions = timeline.column, timeline.lesions
        left = timeline.truth(lesions["lesion"], lesions["last_day"]) == Diagnosis.MEL
        left[column["lesion"][excised]] = False
        shown, last = self._actions != NOT_SHOWN, np.full(len(left), NOT_SHOWN)
        last[column["lesion"][shown]] = self._actions[shown]  # the rows are in order of date

        def anyone(patients: Array) -> Array:
            return np.bincount(patients, minlength=timeline.patients) > 0

        late = anyone(lesions["patient"][left])
        watched = late & ~anyone(lesions["patient"][left & (last != Action.MONITOR)])
        caught = anyone(column["patient"][excised & (self._truth == Diagnosis.MEL)])
        return PatientFlags(
            melanoma=caught | late,
            melanoma_not_caught=late,
            benign_excised=anyone(column["patient"][excised & np.isin(self._truth, BENIGN_KINDS)]),
            monitored=anyone(column["patient"][self._actions == Action.MONITOR]),
            melanoma_watched=watched if Action.MONITOR in self.rewards.actions else None,
        )

    @cached_property
    def _showings(self) -> pl.DataFrame:
        timeline: Timeline = self.result.timeline
        ids = timeline.cohort.rows.select(patient="patient_id", lesion="lesion_id")
        rows = ids[timeline.column["row"]].with_columns(
            *timeline.rows.select("day", "recall", "score", key="lesion"),
            truth=TRUTH_NAMES.gather(self._truth),
            action=self._actions,
        )
        return rows.filter(pl.col("action") != NOT_SHOWN)

    def _history(self, patient: str) -> pl.DataFrame:
        policy, rows = audit_patient(self.result.study, patient, self.totals["policy"])
        event = pl.when("recall").then(pl.lit("recall")).otherwise(pl.lit("routine visit"))
        rows = rows.with_columns(event=event, changed=pl.when("monitored").then("changed"))
        return _explained(policy, rows)


class _GroupLog(NamedTuple):
    showings: pl.DataFrame
    counts: dict[str, Array]  # by patient
    intervals: Array  # the days to the next routine visit, as set at each


@dataclass
class GeneratedConsequences(Consequences):
    groups: list[_GroupLog]
    _headings: ClassVar[dict[str, str]] = {
        name: f"Melanomas {words.lower()}" if name.startswith("melanomas_") else words
        for name, words in TALLIES.items()
    }
    _outcomes: ClassVar = {
        "melanomas_caught": "melanoma{s} removed at a check",
        "melanomas_averted": AVERTED,
        "melanomas_over_1mm": "melanoma{s} found late, over 1 mm thick",
        "melanoma_deaths": "death{s} from melanoma, then or later",
        "benign_excised": "harmless mole{s} cut out",
        "recall_visits": "extra check{s}",
        "routine_visits": "routine visit{s}",
    }
    _monitored = "had none cut out, but came for an extra check"

    @classmethod
    def of(cls, study: Study) -> Self:
        """Decisions are noted during the one run: a second would double the wait."""
        groups = []

        def follow(group: Group, strategy: Strategy) -> Record:
            population, batches = group.population, [pl.DataFrame(schema=SHOWN)]
            record, intervals = group.open(strategy), [np.zeros(0, np.int32)]
            first_key = population.number * MOST_LESIONS - population.lesions.bounds[:-1]

            def on_decision(seen: Observation, actions: Array) -> None:
                key = seen.visits.per_row(first_key[seen.visits.patient]) + seen._lesion
                columns = key, seen.day, seen.recall, seen.score, actions, record.source.truth(seen)
                batches.append(pl.DataFrame(dict(zip(SHOWN, columns, strict=True)), SHOWN))
                at_routine = seen.visits.patient[~seen.visits.recall]
                intervals.append(record.source.diary.routine_days[at_routine])

            record.clinic.run(strategy.policy, on_decision)
            counts = tally(record.outcomes, group.rewards, group.tables)
            groups.append(_GroupLog(pl.concat(batches), counts, np.concatenate(intervals)))
            return record

        result = run_study(study, follow=follow, defer_replications=True)
        return cls(result, study.given_rewards, groups)

    @cached_property
    def sums(self) -> dict[str, Array]:
        sums = super().sums
        return sums | {"routine_visits": sums["visits"] - sums["recall_visits"]}

    @property
    def asked(self) -> dict[int, float]:
        days = np.concatenate([group.intervals for group in self.groups])
        months = Counter(np.rint(days / DAYS_PER_MONTH).astype(int).tolist())
        return {each: months[each] / len(days) for each in sorted(months)}

    @property
    def queues(self) -> bool:
        return bool(self.result.study.limited)

    @property
    def policies(self) -> list[Policy]:
        return list(self.result.study.policies.values())

    @property
    def _weighting(self) -> str:
        return str(self.result.study.weighting)

    @property
    def span(self) -> str:
        years = self.result.study.scenario.cohort.years
        return f"over {years:g} year{'s' * (years != 1)}"

    @property
    def with_melanoma(self) -> list[str]:
        arisen = self.result.melanomas.filter(pl.col("outcome") != "averted")
        return list(arisen["patient"].unique().sort().cast(pl.String))

    def _patient_flags(self) -> PatientFlags:
        def count(name: str) -> Array:
            return np.concatenate([group.counts[name] for group in self.groups])

        return PatientFlags(
            melanoma=count("melanomas") > 0,
            melanoma_not_caught=count("melanomas") > count("melanomas_caught"),
            benign_excised=count("benign_excised") > 0,
            monitored=count("recall_showings") > 0,
        )

    @cached_property
    def _showings(self) -> pl.DataFrame:
        return pl.concat(group.showings for group in self.groups)

    def _named(self, showings: pl.DataFrame) -> pl.DataFrame:
        melanoma = pl.col("truth") == Diagnosis.MEL.value
        return showings.with_columns(
            patient=pl.col("key") // MOST_LESIONS,
            lesion=pl.col("key") % MOST_LESIONS,
            truth=pl.when(melanoma).then(pl.lit("melanoma")).otherwise(pl.lit("benign")),
        )

    def _history(self, patient: str) -> pl.DataFrame:
        if not (patient.isascii() and patient.isdigit() and len(patient) < 20):
            raise InputError(f"Generated patients have numbers, such as 0, and not '{patient}'.")
        return _explained(self.policies[0], self.result.timeline(int(patient)))


def _explained(policy: Policy, rows: pl.DataFrame) -> pl.DataFrame:
    lesion = pl.col("lesion").cast(pl.String)
    return rows.select("day", "event", lesion, "score", "action", "truth", reasons(policy, rows))
