"""A randomised trial of two strategies, simulated once in each draw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from scipy.special import stdtr

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ...cohorts.model import T1_MM, Stage
from ...simulator.generated import Group, Strategy
from ..execution import Runner
from ..study import Study, draw_parts, measure_cohort, over_draws
from .draws import Draws
from .evppi import Gain, fits, gain_of

LEVEL = 0.05  # of the two-sided test
OUTCOMES = {  # each is counted for each participant, until death or the end of the trial
    "benign_excised": "benign lesions excised",
    "melanomas": "melanomas diagnosed",
    "invasive_melanomas": "invasive melanomas",
    "melanomas_over_1mm": "melanomas over 1 mm",
    "melanomas_self_detected": "melanomas found by the patient",
    "melanoma_deaths": "deaths from melanoma",
    "visits": "visits",
}
FIRST_COHORT = 2  # the two before it are the draw's own


@dataclass(frozen=True)
class TrialDesign:
    """The strategies of the control arm and the other, and the sizes of an arm that are tried."""

    arms: tuple[str, str]
    years: float
    sizes: tuple[int, ...]

    def check_networks(self, study: Study) -> None:
        """Refuse to run `rl` past the end of surveillance, for which it plans."""
        planning = [arm for arm in self.arms if arm in study.networks]
        if planning and self.years > (years := study.scenario.cohort.years):
            raise InputError(
                f"{planning[0]} plans for {years:g} years of surveillance, so its trial cannot "
                f"last {self.years:g}. Lower --trial-years, or raise --years."
            )


@dataclass(frozen=True)
class VirtualTrial:
    """What the trial found in each draw. The arrays' axes are arm, size, outcome and draw."""

    design: TrialDesign
    means: Array
    variances: Array  # of those means

    @classmethod
    def run(
        cls, design: TrialDesign, study: Study, values: dict[str, Array], count: int, runner: Runner
    ) -> "VirtualTrial":
        parts = draw_parts(values, count, 2 * max(design.sizes))
        found = over_draws(partial(_run_trial, design), study, parts, runner, "Simulating trials")
        shape = 2, len(design.sizes), len(OUTCOMES), count
        return cls(design, found["means"].T.reshape(shape), found["variances"].T.reshape(shape))

    def power(self) -> pl.DataFrame:
        """Return the share of draws in which Welch's test tells the arms apart, by outcome."""
        gap, variance = self.means[1] - self.means[0], self.variances.sum(axis=0)
        sizes = np.array(self.design.sizes)[:, None, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            freedom = (sizes - 1) * variance**2 / (self.variances**2).sum(axis=0)
            rejects = 2 * stdtr(freedom, -np.abs(gap) / variance**0.5) < LEVEL
        rejects |= (variance == 0) & (gap != 0) & (sizes > 3)  # the arms do not overlap at all
        power = rejects.mean(axis=-1)
        columns = {
            "control_mean": self.means[0].mean(axis=-1),
            "intervention_mean": self.means[1].mean(axis=-1),
            "power": power,
            "standard_error": np.sqrt(power * (1 - power) / gap.shape[-1]),
            "finds_fewer": (rejects & (gap < 0)).mean(axis=-1),
            "finds_more": (rejects & (gap > 0)).mean(axis=-1),
        }
        labels = [
            (*self.design.arms, self.design.years, outcome, size)
            for outcome in OUTCOMES
            for size in self.design.sizes
        ]
        names = ["control", "intervention", "years", "outcome", "sample_size"]
        frame = pl.DataFrame(labels, names, orient="row")
        return frame.with_columns(**{name: column.T.ravel() for name, column in columns.items()})

    def evsi(self, outcomes: Sequence[str], draws: Draws, wtp: Sequence[float]) -> list[list[Gain]]:
        """Return the value of seeing these outcomes, by willingness to pay and then by size.

        Net benefit is regressed on the trial's results (Strong et al. 2015, Med Decis Making
        35:570): each outcome's level, and its difference between the arms.
        """
        chosen = [list(OUTCOMES).index(outcome) for outcome in outcomes]
        control, other = self.means[:, :, chosen]
        by_size = [
            [gain_of(fit.less_chance()) for fit in fits(draws, list(results), wtp)]
            for results in np.concatenate([other + control, other - control], axis=1)
        ]
        return [_rising(*each) for each in np.transpose(by_size, (1, 2, 0))]


def _rising(values: Array, errors: Array) -> list[Gain]:
    """A larger trial cannot be worth less, so sizes whose estimates fall share their mean."""
    from scipy.optimize import isotonic_regression  # slow to load

    pooled = isotonic_regression(values)
    largest = np.maximum.reduceat(errors, pooled.blocks[:-1]).repeat(np.diff(pooled.blocks))
    return list(map(Gain, pooled.x, largest))


def _run_trial(
    design: TrialDesign, study: Study, draw: int, threads: int | None
) -> dict[str, Array]:
    """Each arm has patients of its own. A smaller trial takes the first of a larger one's."""
    study = study.under({"cohort.patients": max(design.sizes), "cohort.years": design.years})
    means, variances = [], []
    for cohort, name in enumerate(design.arms, FIRST_COHORT):
        alone = replace(study, policies={name: study.policies[name]})
        measure = partial(_outcomes, alone.strategies[name])
        counts = measure_cohort(alone, measure, draw, cohort, threads)
        means.append([counts[:, :size].mean(axis=1) for size in design.sizes])
        variances.append([counts[:, :size].var(axis=1, ddof=1) / size for size in design.sizes])
    return {"means": np.array(means), "variances": np.array(variances)}


def _outcomes(strategy: Strategy, group: Group) -> Array:
    """A row for each of `OUTCOMES`. Those who drop out are still followed, as by a registry."""
    record = group.follow(strategy)
    end, melanomas, excisions = record.end, record.melanomas, record.excisions
    owner = melanomas["patient"]
    found = melanomas["found"] & (melanomas["removed"] < end[owner])
    done = excisions["done"] & (excisions["day"] < end[excisions["patient"]])
    patients = {
        "benign_excised": excisions["patient"][done & excisions["benign"]],
        "melanomas": owner[found],
        "invasive_melanomas": owner[found & (melanomas["stage"] > Stage.IN_SITU)],
        "melanomas_over_1mm": owner[found & (melanomas["thickness_mm"] > T1_MM)],
        "melanomas_self_detected": owner[found & ~melanomas["caught"]],
        "melanoma_deaths": np.flatnonzero(record.died_of_melanoma & (record.death <= end)),
        "visits": record.visits["patient"],
    }
    return np.array([np.bincount(patients[name], minlength=len(end)) for name in OUTCOMES])
