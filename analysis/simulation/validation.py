"""A simulation's outcomes in the terms that clinics publish."""

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.model import T1_MM
from ...cohorts.scenario import DAYS_PER_YEAR
from ...policies.actions import Action
from ...policies.observation import Observation
from ...simulator.generated import Group
from ..study import Study


def as_published(study: Study, replicates: int = 1, *, pooled: bool = False) -> pl.DataFrame:
    """A row for each replicate of the cohort under the first strategy, or one for them all.

    Only melanomas diagnosed under surveillance count. Those excised at the first visit are
    counted apart.
    """
    strategy, size = next(iter(study.strategies.values())), study.scenario.cohort.patients

    def work(group: Group) -> tuple[pl.DataFrame, pl.DataFrame]:
        population = group.population
        ever_monitored = np.zeros(population.lesions.bounds[-1], bool)

        def on_decision(seen: Observation, actions: Array) -> None:
            ever_monitored[seen._lesion[actions == Action.MONITOR]] = True

        record = group.follow(strategy, on_decision=on_decision)
        excisions, stays = record.excisions, np.minimum(record.end, record.source.diary.leaves)
        replicate = population.number // size * (not pooled)
        benign = excisions["patient"][excisions["done"] & excisions["benign"]]
        patients = {
            "replicate": replicate,
            "years": stays / DAYS_PER_YEAR,
            "visits": np.bincount(record.visits["patient"], minlength=len(stays)),
            "excisions": np.bincount(benign, minlength=len(stays)),
            "monitored": np.add.reduceat(ever_monitored, population.lesions.bounds[:-1]),
        }
        found = record.melanomas
        first_visit = np.isin(found["lesion"], excisions["lesion"][excisions["decided"] == 0])
        in_time = found["caught"] | (found["removed"] <= stays[found["patient"]])
        columns = {"replicate": replicate[found["patient"]], "mm": found["thickness_mm"]}
        melanomas = pl.DataFrame(columns | {"at_entry": first_visit})
        return pl.DataFrame(patients), melanomas.filter(pl.Series(found["found"] & in_time))

    parts = list(study.over_groups(work, np.arange(size * replicates)))
    patients, melanomas = pl.concat(part[0] for part in parts), pl.concat(part[1] for part in parts)
    later = pl.col("mm").filter(~pl.col("at_entry"))
    found = melanomas.group_by("replicate").agg(
        at_entry=pl.col("at_entry").sum(),
        later=later.len(),
        in_situ_share=(later == 0).mean(),
        median_thickness_mm=later.filter(later > 0).median(),
        over_1_mm_share=(later > T1_MM).mean(),
    )
    totals = patients.group_by("replicate").agg(pl.all().sum(), patients=pl.len())
    return (
        totals.join(found, "replicate", "left")
        .sort("replicate")
        .select(
            "in_situ_share",
            "median_thickness_mm",
            "over_1_mm_share",
            melanomas_per_year=pl.col("later").fill_null(0) / pl.col("years"),
            benign_excised_per_year=pl.col("excisions") / pl.col("years"),
            melanomas_at_entry=pl.col("at_entry").fill_null(0) / pl.col("patients"),
            visits_per_patient=pl.col("visits") / pl.col("patients"),
            monitored_per_patient=pl.col("monitored") / pl.col("patients"),
        )
    )
