"""Forecasting, from one routine visit, how many melanomas will be waiting a year later."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.scenario import DAYS_PER_YEAR
from ..observation import Observation
from ..policy import FollowUp, Policy
from .predictors import Tiers

RIDGE = 1e-5  # only enough to settle predictors that repeat each other, as the groups do


class Forecast(NamedTuple):
    """A fitted Poisson regression, with the visits that it was fitted on."""

    coefficients: Array  # without the intercept
    predictors: Array
    weight: Array


@dataclass
class Watched(Policy):
    """Acts as `policy` does, and notes the predictors at each routine visit."""

    policy: Policy
    predictors: Tiers
    noted: list[tuple[Array, Array, Array]] = field(default_factory=list)

    def act(self, seen: Observation) -> Array:
        actions, predictors = self.predictors.read(self.policy, seen)
        visits = seen.visits
        routine = ~visits.recall & (visits.sizes > 0)
        self.noted.append((predictors[routine], visits.patient[routine], visits.day[routine]))
        return actions


def fit_forecast(watched: Watched, truth: FollowUp) -> Forecast:
    """Regress the melanomas that were in place a year after each noted visit on its predictors."""
    from sklearn.linear_model import PoissonRegressor
    from sklearn.preprocessing import StandardScaler

    predictors, patient, day = map(np.concatenate, zip(*watched.noted, strict=True))
    ahead = np.minimum(day + DAYS_PER_YEAR, truth.end[patient])
    waiting = (
        pl.DataFrame({"patient": patient, "ahead": ahead})
        .with_row_index("visit")
        .join(truth.melanomas, on="patient")
        .filter(pl.col("ahead").is_between("onset", "removed"))
    )
    count = np.bincount(waiting["visit"].to_numpy(), minlength=len(day))
    weight, years = truth.weight[patient], (ahead - day) / DAYS_PER_YEAR
    if not count.any():  # nothing tells the patients apart
        return Forecast(np.zeros(predictors.shape[1]), predictors, weight)
    scaler = StandardScaler().fit(predictors)
    model = PoissonRegressor(alpha=RIDGE, solver="newton-cholesky")
    model.fit(scaler.transform(predictors), count / years, weight * years)
    return Forecast(model.coef_ / scaler.scale_, predictors, weight)
