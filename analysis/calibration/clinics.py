"""Simulating one clinic at each of many settings, and reading off its figures."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit, ndtri

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ...cohorts.model import GRID
from ...policies.observation import Observation
from ...simulator.generated import Group, Route, map_on_threads
from ..execution import Runner
from ..simulation import SCORE_RISE, ClinicCounts
from ..study import Study

FIRST_PATIENT = 1 << 50  # beyond those that are reported on, fitted on, or drawn
PATIENTS_PER_PART, MOST_PER_PART = 100_000, 200
# The specificities of the two networks in Winkler 2022, Eur J Cancer 160:180.
SPECIFICITIES = (0.927, 0.757)


class _Part(NamedTuple):
    first: int  # the number of its first clinic
    settings: dict[str, Array]
    figures: list[str]


@dataclass
class Clinics:
    """Every clinic that it simulates has patients of its own."""

    runner: Runner
    simulated: int = 0

    def figures(
        self, study: Study, settings: Mapping[str, Array], figures: list[str], stage: str
    ) -> Array:
        """Return a row of figures for each row of the settings. An impossible row gives NaN."""
        count, patients = len(next(iter(settings.values()))), study.scenario.cohort.patients
        size = int(np.clip(PATIENTS_PER_PART // patients, 2, MOST_PER_PART))
        parts = [
            _Part(self.simulated + at, {k: v[at : at + size] for k, v in settings.items()}, figures)
            for at in range(0, count, size)
        ]
        self.simulated += count
        frames = self.runner.map(_simulate_part, study, parts, policies=study.specs, stage=stage)
        return pl.concat(frames).to_numpy()


def _simulate_part(study: Study, part: _Part) -> pl.DataFrame:
    def one(at: int) -> list[float]:
        try:
            changed = study.under({key: float(values[at]) for key, values in part.settings.items()})
        except InputError:  # such as risk groups whose shares add up to over 1
            return [np.nan] * len(part.figures)
        return clinic_figures(changed, part.first + at, part.figures)

    count = len(next(iter(part.settings.values())))
    rows = map_on_threads(one, range(count), study.policies.values())
    return pl.DataFrame(np.array(rows), part.figures, orient="row")


def clinic_figures(study: Study, number: int, figures: list[str]) -> list[float]:
    """Simulate the clinic with this number under the study's one strategy."""
    (strategy,) = study.strategies.values()
    scores: list[Array] = []

    def follow(group: Group) -> ClinicCounts:
        if SCORE_RISE not in figures:
            return ClinicCounts.of(group.follow(strategy))
        lesions = group.population.lesions
        first, last = np.full((2, len(group.population.melanomas)), np.nan)

        def on_decision(seen: Observation, actions: Array) -> None:
            rows = np.flatnonzero(actions)
            rows = rows[lesions.melanoma[seen._lesion[rows]] >= 0]
            melanoma = lesions.melanoma[seen._lesion[rows]]
            last[melanoma] = seen.score[rows]
            first[melanoma] = np.where(np.isnan(first[melanoma]), last[melanoma], first[melanoma])

        record = group.follow(strategy, on_decision=on_decision)
        done = record.excisions
        found = done["lesion"][(done["route"] == Route.CHANGED) & ~done["benign"]]
        scores.append(np.array([first, last])[:, lesions.melanoma[found]])
        return ClinicCounts.of(record)

    patients = study.scenario.cohort.patients
    numbers = FIRST_PATIENT + (number << 25) + np.arange(patients)
    found = ClinicCounts.total(study.over_groups(follow, numbers, threads=1)).figures()
    if scores:
        cut_offs = expit(np.interp(ndtri(SPECIFICITIES), GRID, study.world.scores.benign))
        first, last = np.hstack(scores)
        found[SCORE_RISE] = score_rise(first, last, cut_offs)
    return [found[name] for name in figures]


def score_rise(first: Array, last: Array, cut_offs: Array) -> float:
    """Return the rise in probit sensitivity from melanomas' first images to their last."""
    if not len(first):
        return np.nan
    before, after = (
        ndtri(((scores[:, None] > cut_offs).sum(axis=0) + 0.5) / (len(scores) + 1))
        for scores in (first, last)
    )
    return float((after - before).mean())
