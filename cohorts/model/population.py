"""Generated patients: everything about them that no policy can change."""

from copy import copy
from typing import Self

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from ..arrays import Array, ranges
from ..lazy import lazy
from ..randomness import Stream, branch, keys, uniforms
from ..scenario import DAYS_PER_YEAR, MOST_NEVI, Scenario
from .event_times import arrivals_with_age, whole_days
from .lesions import Lesions, draw_lesions
from .melanomas import Melanomas
from .mortality import age_at_death
from .world import World

YOUNGEST, OLDEST = 18, 90
RUN_IN = 1 << 40  # a number that is no day


class Population:
    """Patients by number. A patient is the same in any population that has their number.

    Days count from enrolment. In an established cohort that is `run_in` days before the results
    start, and `after_run_in` gives the same patients as they are by then.
    """

    def __init__(self, world: World, number: Array, seed: int) -> None:
        self.world, self.number, self.seed = world, number, seed
        cohort = world.scenario.cohort
        age, sex, count, risk, life, self.staying, group, history = uniforms(
            self.keys(Stream.PATIENT), 8
        )
        self.group, groups = _risk_groups(world.scenario, group)
        self.earlier_melanoma = history < groups["earlier_melanoma"]
        self.group_risk = groups["relative_risk"]  # against the cohort's mean
        self.own_risk = ndtri(risk)  # a standard normal for what the clinic cannot know
        self._mean_age = (cohort.mean_age + groups["extra_age"]).clip(YOUNGEST, OLDEST)
        low, high = ndtr(self._age_limits)
        self.age = self._mean_age + cohort.age_sd * ndtri(low + age * (high - low))
        self.male = sex < cohort.male_share
        self._relative_count = _mean_one(cohort.lesions_spread, ndtri(count))
        nevi = cohort.mean_lesions * groups["relative_nevi"] * self._relative_count
        self.nevi = nevi.clip(1, MOST_NEVI).round().astype(np.int64)
        years_left = age_at_death(world.life_table, self.age, self.male, life) - self.age
        self.run_in = round(cohort.years_established * DAYS_PER_YEAR)
        self.age -= self.run_in / DAYS_PER_YEAR
        self.other_death = whole_days(years_left * DAYS_PER_YEAR).clip(1) + self.run_in
        # No lesion appears and no melanoma starts from this day on.
        self.end = np.minimum(self.other_death, cohort.horizon + self.run_in)

    def __len__(self) -> int:
        return len(self.number)

    def keys(self, stream: Stream) -> Array:
        """Return each patient's key for one stream of random numbers."""
        return keys(self.seed, stream, self.number)

    def daily_keys(self, stream: Stream) -> Array:
        """Return keys for numbers drawn by day. A run-in has its own, since days then restart."""
        found: Array = branch(self.keys(stream), RUN_IN) if self.run_in else self.keys(stream)
        return found

    @lazy
    def melanomas(self) -> Melanomas:
        """Every melanoma that would arise, or be present at enrolment, if nothing were excised."""
        scenario = self.world.scenario
        model, power = scenario.melanoma, scenario.melanoma.nevus_count_power
        # Each factor has a mean of 1, so that `melanoma.rate` is the cohort's mean rate.
        mean_count_effect = np.exp(power * (power - 1) * scenario.cohort.lesions_spread**2 / 2)
        growth = np.log(2) / model.risk_doubling_years
        rate = model.rate * self.group_risk * _mean_one(model.risk_spread, self.own_risk)
        rate *= self._relative_count**power / mean_count_effect * self._age_effect(growth)
        start = -float(model.years_unchecked) * DAYS_PER_YEAR
        counts, onset = arrivals_with_age(self.keys(Stream.ONSETS), rate, growth, start, self.end)
        patient = np.repeat(np.arange(len(self)), counts)
        key = branch(self.keys(Stream.MELANOMA)[patient], ranges(0 * counts, counts))
        return Melanomas.draw(scenario, patient, onset, key)

    @lazy
    def lesions(self) -> Lesions:
        """Every lesion that the patients have at enrolment, or would come to have."""
        streams = self.keys(Stream.LESION), self.keys(Stream.NEW_NEVI)
        return draw_lesions(
            self.world.scenario, self.nevi, self.age, self.end, self.melanomas, *streams
        )

    def after_run_in(self, kept: Array, diagnosed: Array) -> Self:
        """Return these patients with days counted from the end of the run-in.

        `kept` marks the lesions still on the skin, and `diagnosed` the patients who have had a
        melanoma by then.
        """
        later, days = copy(self), self.run_in
        later.run_in, later.age = 0, self.age + days / DAYS_PER_YEAR
        later.other_death, later.end = self.other_death - days, self.end - days
        later.earlier_melanoma = self.earlier_melanoma | diagnosed
        melanomas = self.melanomas.later(days, kept[self.lesions.of_melanoma])
        vars(later).update(melanomas=melanomas, lesions=self.lesions.later(days, kept))
        return later

    @property
    def _age_limits(self) -> Array:
        """The youngest and oldest age at entry, in SDs from each patient's group's mean."""
        sd = max(self.world.scenario.cohort.age_sd, 1e-9)
        limits: Array = (np.array([[YOUNGEST], [OLDEST]]) - self._mean_age) / sd
        return limits

    def _age_effect(self, growth: float) -> Array:
        """exp(growth * age), over its mean in the truncated normal of ages at entry."""
        tilt = growth * self.world.scenario.cohort.age_sd
        (low, high), (tilted_low, tilted_high) = self._age_limits, self._age_limits - tilt
        log_mean = tilt**2 / 2 + _log_between(tilted_low, tilted_high) - _log_between(low, high)
        effect: Array = np.exp(growth * (self.age - self._mean_age) - log_mean)
        return effect


def _risk_groups(scenario: Scenario, draws: Array) -> tuple[Array, dict[str, Array]]:
    """Return each patient's position in `Scenario.scaled_groups`, and their group's settings."""
    groups = scenario.scaled_groups
    names = "share", "relative_risk", "relative_nevi", "extra_age", "earlier_melanoma"
    table = {name: np.array([getattr(g, name) for g in groups.values()], float) for name in names}
    group = table["share"].cumsum()[:-1].searchsorted(draws)
    if only := scenario.cohort.only_group:
        group[:] = list(groups).index(only)
    return group, {name: column[group] for name, column in table.items()}


def _mean_one(spread: float, normal: Array) -> Array:
    factor: Array = np.exp(spread * normal - spread**2 / 2)
    return factor


def _log_between(low: Array, high: Array) -> Array:
    """The log probability that a standard normal lies between two limits."""
    probability: Array = log_ndtr(high) + np.log1p(-np.exp(log_ndtr(low) - log_ndtr(high)))
    return probability
