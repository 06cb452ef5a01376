"""Generated patients as a cohort file."""

from datetime import date

import polars as pl

from ...cohorts.errors import InputError
from ...cohorts.model import whole_days
from ...policies.actions import Action
from ...policies.policy import Policy
from ...policies.rules import Always
from ...simulator.generated import Group, Strategy, lesions_each
from ..study import Study, showings

ENTRY = date(2020, 1, 1)  # a cohort file needs dates; any would do
MOST_EXPORTED_ROWS = 50_000_000


def cohort_rows(study: Study) -> pl.DataFrame:
    """The cohort as a clinic would record it if it kept every image and excised nothing."""
    scenario = study.scenario
    clinic = scenario.clinic.unlimited
    visits = scenario.cohort.horizon / min(
        clinic.routine_interval_days, clinic.recall_interval_days
    )
    if (rows := scenario.cohort.patients * lesions_each(scenario) * visits) > MOST_EXPORTED_ROWS:
        raise InputError(
            f"An export holds at most {MOST_EXPORTED_ROWS:,} rows; this one could have "
            f"{rows:,.0f}. Use fewer --patients or --years."
        )
    keep_everything: Policy = Always(Action.MONITOR)

    def work(group: Group) -> pl.DataFrame:
        # Deaths from these untreated melanomas would cut short the replay of any other policy.
        record, shown = showings(group, Strategy(keep_everything, clinic), lethal=False)
        population, melanomas = group.population, record.melanomas
        onsets = {
            "patient": population.number[melanomas["patient"]],
            "lesion": melanomas["lesion"] - population.lesions.bounds[melanomas["patient"]],
            "onset": whole_days(melanomas["onset"]),
        }
        arisen = pl.DataFrame(onsets).filter(pl.Series(melanomas["arisen"]))
        return shown.join(arisen, ["patient", "lesion"], "left", maintain_order="left")

    patient = pl.format("S{}", pl.col("patient").cast(pl.String).str.zfill(7))
    return pl.concat(study.over_groups(work)).select(
        patient_id=patient,
        lesion_id=pl.format("{}-{}", patient, pl.col("lesion").cast(pl.String).str.zfill(4)),
        date=pl.lit(ENTRY) + pl.duration(days="day"),
        visit_type=pl.when("recall").then(pl.lit("recall")).otherwise(pl.lit("routine")),
        score=pl.col("score").cast(pl.Float64),
        diagnosis=pl.when("melanoma").then(pl.lit("melanoma")).otherwise(pl.lit("nevus")),
        changed="changed",
        age=pl.col("age").round(2),
        onset_date=pl.lit(ENTRY) + pl.duration(days="onset"),
        simulated=True,
    )
