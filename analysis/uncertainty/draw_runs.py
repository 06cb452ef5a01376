"""Simulating new patients under each draw of the uncertain settings."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.scenario import MOST_PATIENTS
from ...simulator.generated import Group, map_on_threads
from ..execution import Runner
from ..study import Study
from .parameters import drawn, one_draw

FIRST_PATIENT = 1 << 44  # beyond those of the base case, and those that policies are fitted on
COHORTS_APART = 64  # times that number, which leaves room for every draw's patients
PATIENTS_PER_PART, MOST_DRAWS_PER_PART = 50_000, 50

# Given the study under one draw, the draw's number and the threads to use, returns named numbers.
DrawWork = Callable[[Study, int, int | None], dict[str, Array]]


class DrawPart(NamedTuple):
    """Some of the draws, with each parameter's values in them."""

    draws: range
    values: dict[str, Array]


def draw_parts(values: Mapping[str, Array], count: int, patients: int) -> list[DrawPart]:
    """Divide the draws by their size alone, so that the number of workers changes nothing."""
    size = int(np.clip(PATIENTS_PER_PART // max(patients, 1), 1, MOST_DRAWS_PER_PART))
    chunks = (range(count)[start : start + size] for start in range(0, count, size))
    return [
        DrawPart(draws, {key: column[draws] for key, column in values.items()}) for draws in chunks
    ]


def over_draws(
    work: DrawWork, study: Study, parts: list[DrawPart], runner: Runner, stage: str
) -> dict[str, Array]:
    """Return each of `work`'s results, flattened, with a row for each draw."""
    frames = runner.map(_run_part, (work, study), parts, policies=study.specs, stage=stage)
    return {column.name: column.to_numpy() for column in pl.concat(frames)}


def _run_part(shared: tuple[DrawWork, Study], part: DrawPart) -> pl.DataFrame:
    work, base = shared
    points = [one_draw(part.values, at) for at in range(len(part.draws))]
    studies = list(map(base.with_options, points))  # this may fit policies, so not on threads

    def one(at: int) -> dict[str, Array]:
        scenario, own = drawn(base.scenario, base.own, points[at])
        study = replace(studies[at], world=base.world.under(scenario), own=own)
        return work(study, part.draws[at], 1 if len(points) > 1 else None)

    results = map_on_threads(one, range(len(points)), base.policies.values())
    return pl.DataFrame({name: np.array([r[name].ravel() for r in results]) for name in results[0]})


def measure_cohort(
    study: Study, measure: Callable[[Group], Array], draw: int, cohort: int, threads: int | None
) -> Array:
    """Return measures with a column for each patient. Each draw and cohort has other patients."""
    first = max(cohort * COHORTS_APART, 1) * FIRST_PATIENT + draw * MOST_PATIENTS
    numbers = first + np.arange(study.scenario.cohort.patients)
    return np.hstack(list(study.over_groups(measure, numbers, threads)))


def means_and_noise(
    study: Study, measure: Callable[[Group], Array], draw: int, threads: int | None
) -> dict[str, Array]:
    """Return the `means` of measures over a draw's patients, and their covariance as `noise`."""
    outcomes = measure_cohort(study, measure, draw, 0, threads)
    if study.limited:  # patients who share a queue are not independent, but whole clinics are
        again = measure_cohort(study, measure, draw, 1, threads)
        outcomes = np.column_stack([outcomes.mean(axis=1), again.mean(axis=1)])
    count, means = outcomes.shape[1], outcomes.mean(axis=1)
    outcomes = outcomes - means[:, None]
    # Not a matrix product, whose last digits depend on the number of threads.
    noise = np.einsum("ip,jp->ij", outcomes, outcomes) / (count * max(count - 1, 1))
    return {"means": means, "noise": noise}
