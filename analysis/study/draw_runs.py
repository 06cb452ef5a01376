"""Simulating new patients under each draw of the uncertain settings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ...cohorts.scenario import DEFAULT, MOST_PATIENTS, Scenario, with_own
from ...simulator.generated import Group, map_on_threads
from ..execution import Runner
from .parameters import Own, Parameter, drawn, one_draw, uncertain, uncertain_options
from .study import Study

MOST_DRAWS = 1_000_000
DRAW_PATIENTS = 2000  # with 1,000, noise exceeded the doubt about an AI's advice
FIRST_PATIENT = 1 << 44  # beyond those of the base case, and those that policies are fitted on
COHORTS_APART = 64  # times that number, which leaves room for every draw's patients
PATIENTS_PER_PART, MOST_DRAWS_PER_PART = 50_000, 50

# Given the study under one draw, the draw's number and the threads to use, returns named numbers.
DrawWork = Callable[[Study, int, int | None], dict[str, Array]]


@dataclass(frozen=True)
class DrawOptions:
    """The keywords that ask for draws, under the names that `simulate` and `economics` share."""

    draws: int | None = None
    draw_patients: int | None = None
    draw_options: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        draws: int | None,
        draw_patients: int | None,
        draw_options: Mapping[str, Any] | None,
        patients: int | None,
    ) -> "DrawOptions":
        """Check the keywords. A size that was given for the cohort is each draw's too."""
        if draws is None and (draw_patients is not None or draw_options):
            raise InputError("--draw-patients and --draw-option need --draws N.")
        if draws is not None and not 2 <= draws <= MOST_DRAWS:
            raise InputError(f"--draws must be from 2 to {MOST_DRAWS:,}, not {draws:,}.")
        if draws and draw_patients is None and (patients or 0) > 1:
            draw_patients = patients
        if draw_patients is not None and not 2 <= draw_patients <= MOST_PATIENTS:
            raise InputError(f"A draw needs from 2 to {MOST_PATIENTS:,} patients.")
        return cls(draws, draw_patients, dict(draw_options or {}))

    def parameters(self, scenario: Scenario, own: Own) -> dict[str, Parameter]:
        """Return all that there is to draw, by key. Raises InputError if it cannot be drawn."""
        parameters = uncertain(scenario, own) | uncertain_options(self.draw_options)
        if self.draws and not parameters:
            raise InputError("--draws has nothing to draw: give some setting a distribution.")
        if self.draw_patients not in (None, scenario.cohort.patients) and any(
            with_own(scenario, settings).clinic.limited for settings in own.values()
        ):
            raise InputError("With limited capacity, every draw needs the whole cohort.")
        return parameters

    def patients(self, study: Study) -> int:
        """The default cohort is larger than a draw needs. A size that was chosen is kept."""
        patients = study.scenario.cohort.patients
        chosen = study.limited or patients != DEFAULT.cohort.patients
        return self.draw_patients or (patients if chosen else DRAW_PATIENTS)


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
