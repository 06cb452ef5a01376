"""The course of each melanoma if no clinic interferes, in continuous time."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from ..arrays import Array
from ..randomness import uniforms
from ..scenario import DAYS_PER_MONTH, DAYS_PER_YEAR, Scenario
from .survival import stage_thickness, years_to_death

MOST_THICKNESS_MM = 50


@dataclass(frozen=True)
class Melanomas:
    """A row for each, by patient and onset. Times are in days from entry; infinity is never."""

    first_thickness: float
    patient: Array
    onset: Array
    in_nevus: Array
    site: Array  # a uniform number that picks its nevus
    invasion: Array
    growth: Array  # mm a day
    self_detection: Array  # when it would be removed after the patient noticed it
    stage_days: Array  # when it passes into each stage from IA to IV
    death_days: Array  # when it kills if it is removed at each `Stage`

    @classmethod
    def draw(cls, scenario: Scenario, patient: Array, onset: Array, key: Array) -> Self:
        """Those that their patients had not found before entry."""
        model = scenario.melanoma
        in_nevus, site, invades, wait, fast, speed, noticed, fatal, *spread = uniforms(key, 11)
        in_situ = -np.log(wait) * model.in_situ_months * DAYS_PER_MONTH
        in_situ[invades < model.never_invades_share] = np.inf
        kinds = [[model.slow_growth, model.slow_spread], [model.fast_growth, model.fast_spread]]
        median, sd = np.array(kinds)[(fast < model.fast_share).astype(int)].T
        growth = median * np.exp(sd * ndtri(speed)) / DAYS_PER_MONTH
        self_detection = onset + _days_to_notice(scenario, in_situ, growth, -np.log(noticed))
        to_grow = stage_thickness(scenario.stages, np.array(spread)) - model.first_thickness_mm
        # Survival counts from when it would have come to light unaided: no lead-time bias.
        lifetime = years_to_death(scenario.survival, fatal) * DAYS_PER_YEAR
        columns = (
            *(patient, onset, in_nevus < model.in_nevus_share, site, onset + in_situ, growth),
            self_detection,
            (onset + in_situ)[:, None] + to_grow.clip(0) / growth[:, None],
            self_detection[:, None] + lifetime,
        )
        return cls(model.first_thickness_mm, *(column[self_detection > 0] for column in columns))

    def __len__(self) -> int:
        return len(self.patient)

    def thickness(self, day: Array) -> Array:
        """In mm, rounded as a pathologist would. 0 while in situ."""
        grown = self.first_thickness + self.growth * (day - np.minimum(self.invasion, day))
        return np.where(day > self.invasion, grown.clip(0.01, MOST_THICKNESS_MM).round(2), 0.0)


def _days_to_notice(scenario: Scenario, in_situ: Array, growth: Array, exposure: Array) -> Array:
    """Solves for the day on which a hazard that grows with thickness has summed to `exposure`."""
    model = scenario.melanoma
    flat = model.self_detection_in_situ / DAYS_PER_YEAR
    per_mm = model.self_detection_per_mm / DAYS_PER_YEAR
    at_invasion, rise = flat + per_mm * model.first_thickness_mm, per_mm * growth
    with np.errstate(divide="ignore", invalid="ignore"):
        left = exposure - flat * in_situ
        invasive = 2 * left / (at_invasion + np.sqrt(at_invasion**2 + 2 * rise * left))
        return np.where(left > 0, in_situ + invasive, exposure / flat)
