"""From a melanoma's thickness to its stage, and from its stage to survival."""

from enum import IntEnum

import numpy as np
from scipy.special import logit

from ..arrays import Array
from ..scenario import Stages, Survival

TABLE_YEARS = 10
# Classes T1 to T3 end at 1, 2 and 4 mm once the thickness is rounded to 0.1 mm. It is reported
# to 0.01 mm, so 1.04 mm is the thickest T1.
T1_MM, T2_MM, T3_MM = 1.045, 2.045, 4.045


class Stage(IntEnum):
    """AJCC 8 pathological stage groups."""

    IN_SITU = 0
    IA = 1
    IB = 2
    IIA = 3
    IIB = 4
    IIC = 5
    III = 6
    IV = 7

    @property
    def label(self) -> str:
        return self.name if self else "in situ"


def milestones(stages: Stages, draws: Array) -> Array:
    """Return the thicknesses at which melanomas ulcerate, reach the nodes and spread further.

    `draws` has a row of uniforms for each of the three, and a column for each melanoma.
    """
    medians = np.array([[stages.ulceration_mm], [stages.nodal_mm], [stages.distant_mm]])
    thickness: Array = medians * np.exp(logit(draws) / stages.steepness)
    return thickness


def stage_thickness(ulcer: Array, nodal: Array, distant: Array) -> Array:
    """Return the thickness past which each melanoma is at least in each stage from IA to IV."""
    zero = np.zeros_like(ulcer)
    # From T2 on, ulceration adds one stage.
    local = zero, zero + T1_MM, *map(ulcer.clip, (T1_MM, T2_MM, T3_MM), (T2_MM, T3_MM, None))
    thickness: Array = np.minimum.accumulate([*local, nodal, distant][::-1])[::-1].T
    return thickness


def hazards(survival: Survival) -> Array:
    """Melanoma deaths a year in the first ten years, by `Stage`."""
    return np.abs(np.log(survival.ten_year)) / TABLE_YEARS


def cumulative_hazard(survival: Survival, stage: Array, years: Array) -> Array:
    """`years` count from the day that the patient would have found the melanoma unaided."""
    tail = survival.late_half_life_years / np.log(2)
    late = np.maximum(years - TABLE_YEARS, 0)
    exposure = np.clip(years, 0, TABLE_YEARS) - tail * np.expm1(-late / tail)
    total: Array = hazards(survival)[stage] * exposure
    return total


def years_to_death(survival: Survival, draws: Array) -> Array:
    """The inverse of `cumulative_hazard` at each uniform, with a column per `Stage`."""
    tail = survival.late_half_life_years / np.log(2)
    with np.errstate(divide="ignore"):
        exposure = -np.log(draws)[:, None] / hazards(survival)
        late = -tail * np.log1p(-np.clip((exposure - TABLE_YEARS) / tail, 0, 1))
    years: Array = np.minimum(exposure, TABLE_YEARS) + late
    return years
