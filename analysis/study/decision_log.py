"""Generated patients visit by visit: what was shown and decided, and one patient's timeline."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import Diagnosis
from ...cohorts.errors import InputError, check_choice
from ...cohorts.model import Stage, whole_days
from ...policies.actions import Action
from ...policies.audit import audit
from ...policies.observation import Observation
from ...policies.rules import Always
from ...simulator.generated import Group, Record, Strategy
from .study import Study


def showings(
    group: Group, strategy: Strategy, only: int | None = None, *, lethal: bool = True
) -> tuple[Record, pl.DataFrame]:
    """Run a group, and return its record and a row for each lesion shown at each visit.

    With `only`, the rows are those of that one patient, with each decision's full audit.
    """
    population = group.population
    batches: list[pl.DataFrame] = []
    record = group.open(strategy, lethal=lethal)

    def on_decision(seen: Observation, actions: Array) -> None:
        patient = seen.visits.per_row(seen.visits.patient)
        if only is None:
            known = {
                name: getattr(seen, name) for name in ("day", "recall", "age", "score", "changed")
            }
            rows = pl.DataFrame(known | {"action": actions})
        elif batches and only not in population.number[seen.visits.patient]:
            return
        else:
            rows = audit(strategy.policy, seen, actions, group.rewards)
        rows = rows.select(
            pl.Series("patient", population.number[patient]),
            pl.Series("lesion", seen._lesion - population.lesions.bounds[patient]),
            pl.all(),
            melanoma=record.source.truth(seen) == Diagnosis.MEL,
        )
        batches.append(rows if only is None else rows.filter(patient=only))

    record.clinic.run(strategy.policy, on_decision)
    if not batches:  # nobody was invited
        _, columns = showings(group, replace(strategy, policy=Always(Action.EXCISE)), only)
        return record, columns.clear()
    return record, pl.concat(batches).sort("patient", "day", "lesion")


def audit_of(study: Study, patient: int, name: str) -> pl.DataFrame:
    """Return the inputs and action values of each decision on a patient, under a strategy."""
    return showings(group_of(study, patient, name), study.strategies[name], patient)[1]


def group_of(study: Study, patient: int, name: str) -> Group:
    """The fewest patients whose run gives this one's history."""
    check_choice("strategy", name, list(study.strategies))
    if not 0 <= patient < (patients := study.scenario.cohort.patients):
        raise InputError(f"Patients are numbered from 0 to {patients - 1:,}, not {patient}.")
    numbers = None if study.strategies[name].clinic.limited else np.array([patient])
    return next(study.over_groups(lambda group: group, numbers))


def timeline_of(study: Study, patient: int, name: str) -> pl.DataFrame:
    """Everything that happens to one patient, including what the clinic does not know."""
    group = group_of(study, patient, name)
    record, shown = showings(group, study.strategies[name], patient)
    decisions = shown.select(
        pl.col("day").cast(pl.Int64),
        pl.when("recall").then(pl.lit("recall")).otherwise(pl.lit("routine visit")).alias("event"),
        "lesion",
        "score",
        pl.when("monitored").then("changed").alias("changed"),
        pl.col("^(risk|.*_above|value_.*)$"),
        "action",
        pl.when("melanoma").then(pl.lit("melanoma")).otherwise(pl.lit("benign")).alias("truth"),
    )
    schema = {"day": pl.Int64, "event": pl.String, "lesion": pl.Int64, "truth": pl.String}
    position = int(group.population.number.searchsorted(patient))
    events = pl.DataFrame(list(_events(record, position)), schema, orient="row")
    return pl.concat([decisions, events], how="diagonal").sort("day", maintain_order=True)


def _events(record: Record, patient: int) -> Iterator[tuple[int, str, int | None, str | None]]:
    first = record.population.lesions.bounds[patient]
    melanomas, excisions = (
        pl.DataFrame(columns) for columns in (record.melanomas, record.excisions)
    )
    for row in excisions.filter("done", "benign", patient=patient).iter_rows(named=True):
        yield row["day"], "excision", row["lesion"] - first, "benign"
    for row in melanomas.filter("arisen", patient=patient).iter_rows(named=True):
        lesion = row["lesion"] - first
        yield int(whole_days(row["onset"])), "melanoma arises", lesion, "melanoma"
        if row["found"]:
            stage = Stage(row["stage"])
            found = f"melanoma, {row['thickness_mm']:g} mm, stage {stage.label}"
            event = "excision" if row["caught"] else "found by the patient"
            truth = found if stage else "melanoma in situ"
            yield int(whole_days(row["removed"])), event, lesion, truth
    leaves, death = int(record.source.diary.leaves[patient]), int(record.death[patient])
    if leaves < death:
        dropped = leaves < record.population.world.scenario.cohort.horizon
        yield leaves, "drops out" if dropped else "surveillance ends", None, None
    cause = "melanoma" if record.died_of_melanoma[patient] else "another cause"
    yield death, f"dies of {cause}", None, None
