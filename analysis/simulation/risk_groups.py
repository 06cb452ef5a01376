"""Outcomes in each risk group, so that a better average cannot hide a group that is worse off."""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.model import Population
from ..reporting import View, listed, with_interval
from ..statistics import Comparison, Delay, Ratio
from .replications import ReplicatedComparison

SPLIT = ("melanomas", "melanomas_over_1mm", "melanoma_deaths", "visits", "_months", "_onsets")
STATISTICS = {
    "visits_per_patient": Ratio("visits", "patients"),
    "months_undetected": Delay("_months", "_onsets"),
}
ESTIMATES = ("value", "low", "high", "difference", "difference_low", "difference_high")


def split_by_group(counts: Mapping[str, Array], population: Population) -> dict[str, Array]:
    """Return each risk group's part of some tallies, as columns that a summary does not show."""
    return {
        _column(name, group): values * (population.group == number)
        for number, group in enumerate(population.world.scenario.all_groups)
        for name, values in counts.items()
        if name in (*SPLIT, "patients")
    }


def by_risk_group(comparison: Comparison, groups: Iterable[str], comparator: str) -> pl.DataFrame:
    """Return a row for each policy, group and measure, with its difference from the comparator.

    Queues tie patients together, so with them there are no intervals.
    """
    rows = []
    for group in groups:
        sums = {
            policy: {name: columns[_column(name, group)] for name in ("patients", *SPLIT)}
            for policy, columns in comparison.groups.items()
        }
        if not (patients := int(np.sum(sums[comparator]["patients"]))):
            continue
        within = Comparison(sums, STATISTICS)
        for policy, measure in within.intervals.select("policy", "measure").rows():
            estimates = (
                *within.interval(policy, measure),
                *within.difference(policy, comparator, measure),
            )
            rows.append((policy, group, patients, measure, *estimates))
    keys = {
        "policy": pl.String,
        "risk_group": pl.String,
        "patients": pl.Int64,
        "measure": pl.String,
    }
    frame = pl.DataFrame(rows, keys | dict.fromkeys(ESTIMATES, pl.Float64), orient="row")
    frame = frame.with_columns(comparator=pl.lit(comparator))
    if isinstance(comparison, ReplicatedComparison):
        ends = [name for name in ESTIMATES if name.endswith(("low", "high"))]
        return frame.with_columns(pl.lit(None, pl.Float64).alias(name) for name in ends)
    return frame


def groups_worse_off(frame: pl.DataFrame, policy: str) -> list[str]:
    """Return a sentence on the groups whose melanomas a policy clearly finds later, if any.

    The frame is from `by_risk_group`, so "later" is than under its comparator.
    """
    later = frame.filter(pl.col("difference_low") > 0, policy=policy, measure="months_undetected")
    delays = [
        f"{months:.1f} months later in the risk group {group}"
        for group, months in later.select("risk_group", "difference").rows()
    ]
    if not delays or frame["risk_group"].n_unique() == 1:
        return []
    return [f"Compared with {frame['comparator'][0]}, {policy} finds melanomas {listed(delays)}."]


def risk_groups_view(frame: pl.DataFrame, *, detail: bool) -> View:
    """Return each group's visits and delay, from `by_risk_group`."""
    comparator = frame["comparator"][0]
    visits = frame.filter(measure="visits_per_patient")
    months = frame.filter(measure="months_undetected").select(ESTIMATES).rows()
    table = {
        "Policy": visits["policy"],
        "Risk group": visits["risk_group"],
        "Visits a patient": [f"{value:.1f}" for value in visits["value"]],
        "Months undetected": [with_interval(row[:3], ".1f") for row in months],
        "Difference": [
            "" if policy == comparator else with_interval(row[3:], "+.1f")
            for policy, row in zip(visits["policy"], months, strict=True)
        ],
    }
    caption = (
        f"The difference is in months undetected, against {comparator}. A group with a "
        "difference above 0 has its melanomas found later."
    )
    return View("Each risk group", pl.DataFrame(table), caption, detail=detail)


def _column(name: str, group: str) -> str:
    return f"_{name} in {group}"
