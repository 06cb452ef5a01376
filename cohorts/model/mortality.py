"""Death from other causes."""

import json
from functools import cache
from importlib.resources import files

import numpy as np

from ..arrays import Array

AGES = 120  # nobody outlives a life table


@cache
def built_in_life_table() -> Array:
    """Yearly probabilities of death, for women and for men, from a Gompertz-Makeham curve."""
    curves = json.loads(files(__package__).joinpath("built_in_mortality.json").read_text("utf-8"))
    floor, at_birth, growth = np.array([curves["female"], curves["male"]]).T[..., None]
    table: Array = -np.expm1(-floor - at_birth * np.exp(growth * np.arange(AGES)))
    return table


def age_at_death(life_table: Array, age: Array, male: Array, draws: Array) -> Array:
    """The hazard is constant within each year of age."""
    ages, death = np.arange(AGES + 1), np.empty(len(age))
    for sex, probabilities in enumerate(life_table):
        cumulative = np.append(0, -np.log1p(-probabilities.clip(1e-12, 1 - 1e-12)).cumsum())
        these = male == sex
        reached = np.interp(age[these], ages, cumulative) - np.log(draws[these])
        death[these] = np.interp(reached, cumulative, ages)
    return death
