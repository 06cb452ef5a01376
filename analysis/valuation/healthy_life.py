"""What years of life are worth now, and how their utility falls with age."""

from dataclasses import dataclass
from math import factorial
from typing import Self

import numpy as np
from scipy.special import gammainc

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ...cohorts.scenario import Economics
from .history import History

# The UK general population's EQ-5D utility: Ara and Brazier 2010, Value Health 13:509.
INTERCEPT, MALE, AGE, AGE_SQUARED = 0.9508566, 0.0212126, -0.0002587, -0.0000332


def discount(years: Array, rate: float) -> Array:
    factor: Array = np.exp(-np.log1p(rate) * years)
    return factor


def annuity(years: Array, rate: float) -> Array:
    """What 1 a year, paid evenly for so many years, is worth now."""
    return -np.expm1(-np.log1p(rate) * years) / np.log1p(rate) if rate else years


@dataclass(frozen=True)
class Norms:
    """The utility that is usual for each patient's sex and age, by years since their entry."""

    at_entry: Array
    slope_at_entry: Array

    @classmethod
    def of(cls, history: History, prices: Economics) -> Self | None:
        """Return None where utility does not depend on age."""
        if prices.utility_by_age == "level":
            return None
        if history.profiles is None:
            raise InputError(
                "economics.utility_by_age needs each patient's age, which runs stored by 0.1.0 "
                "lack. Simulate again, or set it to level."
            )
        age, male = history.profiles["age"], history.profiles["male"]
        at_entry = INTERCEPT + MALE * male + AGE * age + AGE_SQUARED * age**2
        return cls(at_entry, AGE + 2 * AGE_SQUARED * age)

    def of_patients(self, patient: Array) -> Self:
        return type(self)(self.at_entry[patient], self.slope_at_entry[patient])

    def at(self, years: Array) -> Array:
        utility: Array = self.at_entry + years * (self.slope_at_entry + AGE_SQUARED * years)
        return utility

    def slope(self, years: Array) -> Array:
        change: Array = self.slope_at_entry + 2 * AGE_SQUARED * years
        return change

    def qalys(self, years: Array, rate: float) -> Array:
        """The discounted QALYs of living for so many years after entry."""
        level, linear, square = (_moment(power, years, rate) for power in range(3))
        total: Array = self.at_entry * level + self.slope_at_entry * linear + AGE_SQUARED * square
        return total


def _moment(power: int, years: Array, rate: float) -> Array:
    """The integral of discounted time to a power, from 0 to `years`."""
    decay, order = np.log1p(rate), power + 1
    if decay < 1e-12:
        integral: Array = years**order / order
    else:
        integral = factorial(power) * gammainc(order, decay * years) / decay**order
    return integral
