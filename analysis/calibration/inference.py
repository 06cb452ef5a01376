"""Bayesian inference in waves: simulate, emulate, sample with emcee, and simulate again nearer.

The emulator stands in for the likelihood, so where the simulations were placed decides only its
accuracy, and needs no correction. Everything here is in normal scores, where the prior is normal.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from emcee import EnsembleSampler, State
from emcee.moves import DEMove

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from .emulator import Emulator, Likelihood
from .priors import REACH, Prior
from .targets import CohortTargets

# Each wave's share of the simulations, and the power of the likelihood that the next is drawn
# from. A power under 1 keeps the next wave wider than the posterior.
WAVES = ((0.15, 0.1), (0.15, 0.3), (0.25, 0.6), (0.45, 1.0))
WAVES_EMULATED = 2  # the latest
WALKERS_PER_SETTING, FEWEST_WALKERS = 6, 64
STEPS_PER_SETTING = 25  # several autocorrelation times of differential evolution
DRAWS = 2000
FEWEST_USABLE = 0.25  # of a wave's simulations

Simulator = Callable[[CohortTargets, Array, str], Array]  # with normal scores, and a stage's name


@dataclass(frozen=True)
class Posterior:
    """Draws of the normal scores, and the range of each cohort's figures over all the waves."""

    draws: Array
    reach: dict[str, Array]  # by cohort: rows of the least and the most of each figure


def infer(
    prior: Prior,
    cohorts: Sequence[CohortTargets],
    simulate: Simulator,
    simulations: int,
    random: np.random.Generator,
) -> Posterior:
    """Sample the posterior, with `simulations` clinics for each cohort."""
    sizes = [round(share * simulations) for share, _ in WAVES]
    points = prior.draw(sizes[0], random)
    walkers = prior.draw(max(WALKERS_PER_SETTING * len(prior), FEWEST_WALKERS), random)
    designs: list[Array] = []
    figures: dict[str, list[Array]] = {cohort.name: [] for cohort in cohorts}
    for wave, (_, power) in enumerate(WAVES):
        designs.append(points)
        likelihoods = []
        for cohort in cohorts:
            found, columns = figures[cohort.name], prior.columns(cohort.name)
            found.append(simulate(cohort, points, f"Wave {wave + 1} of {len(WAVES)}"))
            recent = (np.concatenate(waves[-WAVES_EMULATED:]) for waves in (designs, found))
            likelihoods.append((columns, _likelihood(cohort, columns, *recent)))
        chain = _sample(prior, likelihoods, power, walkers, random)
        walkers, chain = chain[-1], chain.reshape(-1, len(prior))
        points = random.choice(chain, [*sizes[1:], DRAWS][wave])
    reach = {
        name: np.array([ends.reduce(np.concatenate(found)) for ends in (np.fmin, np.fmax)])
        for name, found in figures.items()
    }
    return Posterior(points, reach)


def _likelihood(cohort: CohortTargets, columns: Array, points: Array, figures: Array) -> Likelihood:
    figures = cohort.transformed(figures)[:, cohort.fitted]
    usable = ~np.isnan(figures).any(axis=1)
    if usable.mean() < FEWEST_USABLE:
        lacking = np.array(cohort.figures)[cohort.fitted][np.isnan(figures).mean(axis=0).argmax()]
        raise InputError(
            f"Most simulated clinics of this size and length have no {lacking}, for lack of "
            "melanomas. Check --patients and --years, or leave that figure out."
        )
    emulator = Emulator.fit(points[usable][:, columns], figures[usable])
    return Likelihood(emulator, *cohort.transformed(cohort.observed)[:, cohort.fitted])


def _sample(
    prior: Prior,
    likelihoods: list[tuple[Array, Likelihood]],
    power: float,
    walkers: Array,
    random: np.random.Generator,
) -> Array:
    """The second half of the chain, by step, walker and setting."""

    def log_posterior(points: Array) -> Array:
        fit = sum(likelihood(points[:, columns]) for columns, likelihood in likelihoods)
        inside = (abs(points) < REACH).all(axis=1)
        return np.where(inside, prior.log_density(points) + power * fit, -np.inf)

    steps = STEPS_PER_SETTING * max(len(prior), 10) * (3 if power == 1 else 1)
    sampler = EnsembleSampler(*walkers.shape, log_posterior, moves=DEMove(), vectorize=True)
    seeded = np.random.RandomState(random.integers(2**32)).get_state()
    sampler.run_mcmc(State(walkers, random_state=seeded), steps, skip_initial_state_check=True)
    chain: Array = sampler.get_chain(discard=steps // 2, thin=5)
    return chain
