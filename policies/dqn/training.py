"""Fitting `dqn` on training patients."""

from dataclasses import asdict, replace
from functools import partial

import numpy as np

from ...cohorts.arrays import Array
from ..networks import moved_to, sole_use
from ..policy import Training
from .baseline import Baseline
from .network import QNetwork
from .policy import DqnPolicy
from .q_learning import Episodes, learn
from .settings import DqnSettings
from .state import StateLayout
from .validation import FEWEST_PATIENTS, Validation

NO_CORRECTION = (
    "In at least one fit, validation patients did not show that what the network learnt helps. "
    "Such a fit decides by the calibrated risks alone, as expected-reward does."
)
MEAN_TABLE = (
    "Unlike expected-reward, it does not see each patient's own reward table, and decides by the "
    "mean of the training patients' tables."
)


def train_dqn(training: Training, preset: str, settings: DqnSettings) -> DqnPolicy:
    """Train a network on the rows of `training`, each of which is a decision of its own."""
    seen, rewards, repaired = training.seen, training.rewards, preset != "paper"
    random = np.random.default_rng(training.seed)
    layout = StateLayout.of(training, repaired)
    bounds = np.arange(len(seen) + 1) if rewards.lesion_level else seen.visits.bounds
    states = layout.states(seen)(slice(None))
    episodes = Episodes(states, training.payoffs(), training.weight, seen.score, bounds)
    network = QNetwork(layout.hidden_inputs, layout.scores, len(rewards.actions), random)
    network = moved_to(network, training.device)
    train = partial(learn, network, settings=settings, random=random, features=layout.features)
    details = {"rewards": rewards.name, "preset": preset} | asdict(settings)
    fitted_on = training.fingerprints() if training.fingerprints else None
    if not repaired:
        with sole_use(network.device):
            train(episodes, huber=True)
        return DqnPolicy(network, layout, rewards.actions, details, fitted_on)

    baseline = Baseline.of(training)
    centre, spread = _standardise(states, layout.features)
    episodes, unit = _relative_to(baseline.values(seen), episodes)
    patient = seen.visits.per_row(seen.visits.patient)
    with sole_use(network.device):
        network.scale_values(0)
        validation = Validation(episodes, patient, network, random)
        if validation.patients >= FEWEST_PATIENTS:
            train(validation.training, huber=False, stop=validation.check)
        best = validation.best
        share = best.share if best.convincing else 0.0
        network.load_state_dict(best.weights)
        network.unstandardise(centre, spread, unit * share)
    details |= {"updates_kept": best.updates if share else 0, "correction_share": share}
    applies = {NO_CORRECTION: not share, MEAN_TABLE: seen.visits.tables is not None}
    note = " ".join(sentence for sentence, said in applies.items() if said)
    return DqnPolicy(network, layout, rewards.actions, details, fitted_on, baseline, note)


def _standardise(states: Array, features: int) -> tuple[Array, Array]:
    """Standardise in place, and return the centre and spread. All features weigh as one score."""
    centre, spread = states.mean(axis=0, dtype=float), states.std(axis=0, dtype=float)
    spread[:features] = np.linalg.norm(spread[:features])
    spread[spread < 1e-6] = 1
    states -= centre
    states /= spread
    return centre, spread


def _relative_to(expected: Array, episodes: Episodes) -> tuple[Episodes, float]:
    """Return episodes whose baseline is `expected`, in a unit near 1, and that unit.

    One amount is taken from all of a lesion's rewards, so the best action stays the same. It is
    what the best action expects, plus the luck that all actions share. If the baseline is right,
    the lesions to come are then worth 0, and do not drown the present one.
    """
    surprise = episodes.payoffs - expected
    surprise -= surprise.mean(axis=1, keepdims=True)
    variance = np.average(np.square(surprise).mean(axis=1), weights=episodes.weight)
    unit = float(variance**0.5) or 1.0
    baseline = (expected - expected.max(axis=1, keepdims=True)) / unit
    return replace(episodes, payoffs=baseline + surprise / unit, baseline=baseline), unit
