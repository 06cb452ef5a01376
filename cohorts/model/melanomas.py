"""The course of each melanoma if no clinic interferes, in continuous time."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtri

from ..arrays import Array
from ..randomness import uniforms
from ..scenario import DAYS_PER_MONTH, DAYS_PER_YEAR, Scenario
from .survival import milestones, stage_thickness, years_to_death

MOST_THICKNESS_MM = 50
TIMES = "onset", "invasion", "self_detection", "stage_days", "death_days"


@dataclass(frozen=True)
class Melanomas:
    """A row for each, by patient and onset. Times are in days from entry; infinity is never."""

    first_thickness: float
    patient: Array
    onset: Array
    in_nevus: Array
    site: Array  # a uniform number that picks its nevus
    host: Array  # a uniform number that decides whether that nevus is suspicious
    look: Array  # a standard normal: the part of its look that its nevus does not foretell
    featureless: Array
    invasion: Array
    growth: Array  # mm a day
    self_detection: Array  # when it would be removed after the patient noticed it, or its symptoms
    stage_days: Array  # when it passes into each stage from IA to IV
    death_days: Array  # when it kills if it is removed at each `Stage`
    undercalled: Array  # whether a pathologist would take it for benign while it is in situ

    @classmethod
    def draw(cls, scenario: Scenario, patient: Array, onset: Array, key: Array) -> Self:
        """Draw those with these onsets, and keep the ones not found before enrolment."""
        model, stages, draws = scenario.melanoma, scenario.stages, uniforms(key, 16)
        in_nevus, site, invades, wait, fast, speed, noticed, fatal = draws[:8]
        host, look, features, symptoms, report = draws[8:13]
        in_situ = -np.log(wait) * model.in_situ_months * DAYS_PER_MONTH
        in_situ[invades < model.never_invades_share] = np.inf
        kinds = [[model.slow_growth, model.slow_spread], [model.fast_growth, model.fast_spread]]
        median, sd = np.array(kinds)[(fast < model.fast_share).astype(int)].T
        growth = median * np.exp(sd * ndtri(speed)) / DAYS_PER_MONTH

        def day_at(thickness: Array) -> Array:
            to_grow = (thickness - model.first_thickness_mm).clip(0)
            days: Array = (onset + in_situ)[:, None] + to_grow / growth[:, None]
            return days

        advanced = milestones(stages, draws[13:])
        presents = day_at(advanced.T).min(axis=1)
        presents -= np.log(symptoms) * stages.months_to_symptoms * DAYS_PER_MONTH
        unaided = onset + _days_to_notice(scenario, in_situ, growth, -np.log(noticed))
        unaided = np.minimum(unaided, presents)
        # Survival counts from when it would have come to light unaided: no lead-time bias.
        lifetime = years_to_death(scenario.survival, fatal) * DAYS_PER_YEAR
        drawn = cls(
            model.first_thickness_mm,
            patient=patient,
            onset=onset,
            in_nevus=in_nevus < model.in_nevus_share,
            site=site,
            host=host,
            look=ndtri(look),
            featureless=features < model.featureless_share,
            invasion=onset + in_situ,
            growth=growth,
            self_detection=unaided,
            stage_days=day_at(stage_thickness(*advanced)),
            death_days=unaided[:, None] + lifetime,
            undercalled=report < scenario.pathology.undercall,
        )
        return drawn.later(0, unaided > 0)

    def later(self, days: int, kept: Array) -> Self:
        """Return the `kept` melanomas, with days counted from a later day."""
        columns = {name: column[kept] for name, column in vars(self).items() if np.ndim(column)}
        return replace(self, **columns | {name: columns[name] - days for name in TIMES})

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
