"""Which settings a calibration fits, and what is believed of them beforehand."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log
from typing import Any, Self, get_args

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import qmc, rankdata

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError, check_choice
from ...cohorts.scenario import (
    DEFAULT,
    Distribution,
    Scenario,
    field_of,
    limits,
    read_distribution,
    settings_of,
    value_of,
)
from ..costing import is_priced

REACH = 4  # no normal score goes beyond this
DECIMALS = 6  # of a drawn normal score
SCORES = np.linspace(-REACH, REACH, 321)
MOST_SETTINGS = 60
# What each clinic has of its own: its patients' risk, and its doctors' habits. These priors are
# assumptions, meant to be wide enough for any clinic that follows people at high risk.
CLINIC_PRIORS: dict[str, dict[str, Any]] = {
    "melanoma.rate": {"distribution": "lognormal", "meanlog": log(0.03), "sdlog": 0.8},
    "melanoma.years_unchecked": {"distribution": "lognormal", "meanlog": log(2.2), "sdlog": 0.55},
    "doctor.excise_share": {"distribution": "lognormal", "meanlog": log(0.002), "sdlog": 1.3},
    "doctor.image_share": {"distribution": "beta", "mean": 0.4, "sd": 0.22},
    "doctor.flagged_image_share": {"distribution": "beta", "mean": 0.4, "sd": 0.22},
    "doctor.recall_share": {"distribution": "beta", "mean": 0.4, "sd": 0.22},
    "doctor.flagged_excise_share": {"distribution": "beta", "mean": 0.2, "sd": 0.15},
    "doctor.changed_excise_share": {"distribution": "beta", "mean": 0.25, "sd": 0.18},
}
NO_EFFECT = "cohort.patients", "cohort.years", "cohort.replications"


@dataclass(frozen=True)
class Unknown:
    """A setting to fit: for every cohort, or for the one that is named."""

    key: str
    prior: Distribution
    cohort: str | None = None

    def values(self, scores: Array) -> Array:
        """Return the setting's value at each normal score of its prior."""
        values = np.interp(scores, SCORES, self._quantiles)
        kind = field_of(self.key).annotation
        return values.round() if int in (kind, *get_args(kind)) else values

    @cached_property
    def _quantiles(self) -> Array:
        least, most = limits(field_of(self.key))
        quantiles: Array = np.clip(self.prior.quantile(ndtr(SCORES)), least + 1e-9, most - 1e-9)
        return quantiles


@dataclass(frozen=True)
class Prior:
    """The unknowns' normal scores are jointly normal, and independent unless drawn together."""

    unknowns: list[Unknown]

    @classmethod
    def of(cls, scenario: Scenario, keys: Sequence[str] | None, cohorts: Sequence[str]) -> Self:
        """Without `keys`, fit what earlier calibrations fitted, unless it has a plain value."""
        if not keys:
            both = *DEFAULT.uncertainty.items(), *scenario.uncertainty.items()
            keys = [key for key, given in both if given.file and key in scenario.uncertainty]
        if not keys:
            raise InputError("This scenario leaves nothing to fit. Name settings with --fit.")
        for key in keys:
            if key.startswith("groups."):
                check_choice("setting", key, list(settings_of(scenario)))
        unknowns = [
            Unknown(key, _prior_of(scenario, key), cohort)
            for key in dict.fromkeys(keys)
            for cohort in (cohorts if key in CLINIC_PRIORS else [None])
        ]
        if len(unknowns) > MOST_SETTINGS:
            raise InputError(f"At most {MOST_SETTINGS} values can be fitted, not {len(unknowns)}.")
        return cls(unknowns)

    def __len__(self) -> int:
        return len(self.unknowns)

    def check_free(self, base: Scenario, cohort: Scenario) -> None:
        """Refuse to fit a setting to which one cohort's own file gives a value."""
        for key in (unknown.key for unknown in self.unknowns):
            own = value_of(cohort, key), cohort.uncertainty.get(key)
            if own != (value_of(base, key), base.uncertainty.get(key)):
                raise InputError(
                    f"{cohort.source} sets {key}, which is fitted. Take it out of that file, or "
                    "leave it out of the settings that you name with --fit."
                )

    def columns(self, cohort: str) -> Array:
        """Return the positions of the unknowns that act on this cohort."""
        return np.flatnonzero([unknown.cohort in (None, cohort) for unknown in self.unknowns])

    def settings(self, cohort: str, points: Array) -> Mapping[str, Array]:
        """Return this cohort's settings, by key, at each of several rows of normal scores."""
        chosen = ((at, self.unknowns[at]) for at in self.columns(cohort))
        return {unknown.key: unknown.values(points[:, at]) for at, unknown in chosen}

    def draw(self, count: int, random: np.random.Generator) -> Array:
        """Return evenly spread draws, a row each."""
        independent = ndtri(qmc.LatinHypercube(len(self), seed=random).random(count))
        points: Array = (independent @ self._root.T).clip(0.01 - REACH, REACH - 0.01)
        # Processors round that product differently, and the sampler would magnify the last digit.
        return points.round(DECIMALS)

    def log_density(self, points: Array) -> Array:
        density: Array = -((points @ self._whiten) ** 2).sum(axis=1) / 2
        return density

    @cached_property
    def _root(self) -> Array:
        correlation, files = np.eye(len(self)), [unknown.prior.file for unknown in self.unknowns]
        for file in set(filter(None, files)):
            joint = np.flatnonzero([name == file for name in files])
            ranks = rankdata([self.unknowns[at].prior.draws for at in joint], axis=1)
            scores = ndtri((ranks - 0.5) / ranks.shape[1])
            correlation[np.ix_(joint, joint)] = scores @ scores.T / ranks.shape[1]
        np.fill_diagonal(correlation, 1)
        return np.linalg.cholesky(correlation)

    @cached_property
    def _whiten(self) -> Array:
        return np.linalg.inv(self._root).T


def _prior_of(scenario: Scenario, key: str) -> Distribution:
    """The scenario's distribution, unless that holds another clinic's fitted risk or habits."""
    field, value, given = field_of(key), value_of(scenario, key), scenario.uncertainty.get(key)
    if is_priced(key) or key in NO_EFFECT:
        raise InputError(f"A clinic's figures say nothing of {key}, so it cannot be fitted.")
    if given and not (given.file and key in CLINIC_PRIORS):
        return given
    if key in CLINIC_PRIORS:
        wide = CLINIC_PRIORS[key]
    elif (
        not isinstance(value, int | float)
        or not max(limits(field)[0], 0) < value < limits(field)[1]
    ):
        raise InputError(
            f"{key} needs a prior. Give it a distribution, as in "
            f"--set '{key}={{distribution=\"uniform\", low=0, high=1}}'."
        )
    elif limits(field)[1] == 1:
        wide = {"distribution": "beta", "mean": value, "sd": min(value, 1 - value) / 2}
    else:
        wide = {"distribution": "lognormal", "meanlog": log(value), "sdlog": 0.5}
    prior = read_distribution(wide)
    assert prior is not None
    return prior
