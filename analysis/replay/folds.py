"""Fitting on some recorded patients, to report on others."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import BENIGN_KINDS, Diagnosis
from ...cohorts.errors import InputError
from ...cohorts.lazy import lazy
from ...cohorts.scenario import DAYS_PER_YEAR
from ...policies.actions import Action
from ...policies.observation import Observation
from ...policies.policy import OnBatch, Policy, Training, Trial
from ...policies.rewards import RewardTable
from ...simulator.clinic import Clinic
from ...simulator.recorded import RecordedVisits, Timeline
from ..interface import Options
from .overlap import fingerprints

MOST_TRIAL_ROWS = 500_000  # a search replays its training patients many times


def assign_folds(timeline: Timeline, folds: int, seed: int) -> Array:
    """Each patient's fold. It depends on the ids and the seed, never on the labels."""
    rows = timeline.cohort.rows
    if "fold" not in rows.columns:
        if folds < 2:
            raise InputError(f"Cross-validation needs at least 2 folds, not {folds}.")
        return np.random.default_rng(seed).permutation(timeline.patients).astype(np.int32) % folds
    return fold_of_each(rows["patient_id"], rows["fold"])


def fold_of_each(patient: pl.Series, fold: pl.Series) -> Array:
    """Return each patient's fold, in order of appearance, or refuse one who is not in just one."""
    given = pl.DataFrame({"patient": patient, "fold": fold}).unique(maintain_order=True)
    if len(bad := given.filter(given["patient"].is_duplicated() | given["fold"].is_null())):
        raise InputError(f"Patient '{bad['patient'][0]}' must be in exactly one fold.")
    return given["fold"].to_numpy()


def check_folds(timeline: Timeline, fold: Array | None, folds: int) -> None:
    """Every training set needs melanomas and benign lesions. With no `fold`, all is one set."""
    column = timeline.column
    truth = timeline.truth(column["lesion"], column["day"])
    if fold is not None and "fold" in timeline.cohort.rows.columns:
        folds = len(np.unique(fold))
    for what, kinds in ("a melanoma", [Diagnosis.MEL]), ("a benign lesion", list(BENIGN_KINDS)):
        having = np.unique(column["patient"][np.isin(truth, kinds) & ~column["recall"]])
        if fold is None:
            if not len(having):
                raise InputError(f"The cohort to fit on has no routine visit with {what}.")
        elif len(having) < folds:
            raise InputError(
                f"Patients with {what}: {len(having)}, too few to fit policies in {folds} folds. "
                "Use fewer --folds, or policies that need no fitting, such as naive or "
                "threshold:excise=0.2."
            )
        elif len(np.unique(fold[having])) < 2:
            raise InputError(
                f"All {len(having)} patients with {what} are in one fold, which leaves none to "
                "fit on. Use other folds, or another --seed."
            )


def class_weights(timeline: Timeline, rewards: RewardTable, weighting: str) -> Array:
    """Return the factor (classes, 1) on each row of the table when fitting on these patients."""
    ones = replace(rewards, values=np.ones((len(rewards.classes), 1)))
    truth = timeline.lesions["truth"]
    return (ones.balanced(truth, np.ones(len(truth))) if weighting == "balanced" else ones).values


def training_set(timeline: Timeline, rewards: RewardTable, options: Options) -> Training:
    """Return what a policy may learn from these patients."""
    seen, truth = timeline.examples()
    weight = np.ones(len(truth))
    if timeline.tables is not None:
        tables = timeline.tables[seen.visits.patient]
        seen = replace(seen, visits=replace(seen.visits, tables=tables))
    if options.weighting == "balanced":
        lesions = timeline.lesions["truth"]
        rewards = rewards.balanced(lesions, np.ones(len(lesions)))
    identify = partial(fingerprints, timeline.cohort, timeline.column["row"])
    watch = _Trials(timeline, rewards, options.seed)
    trial = watch if timeline.several_visits and not rewards.diagnostic else None
    fitting = rewards, options.seed, options.device
    return Training(seen, truth, weight, *fitting, trial, fingerprints=identify, watch=watch)


@dataclass(frozen=True)
class _Trials:
    """Follows training patients under one policy after another."""

    timeline: Timeline
    rewards: RewardTable
    seed: int

    @lazy
    def sample(self) -> Timeline:
        timeline = self.timeline
        lots = np.random.default_rng(self.seed).random(timeline.patients)
        chosen = np.flatnonzero(lots <= max(MOST_TRIAL_ROWS / len(timeline.rows), lots.min()))
        return timeline if len(chosen) == timeline.patients else timeline.select(chosen)

    def __call__(self, policy: Policy, on_batch: OnBatch | None = None) -> Trial:
        sample, at_recall = self.sample, []
        clinic = Clinic(RecordedVisits(sample))

        def on_decision(seen: Observation, actions: Array) -> None:
            at_recall.append(seen.visits.recall[seen.visits.sizes > 0])
            if on_batch:
                on_batch(seen, clinic.source.truth(seen), np.ones(len(seen)))

        clinic.run(policy, on_decision)
        outcomes, visits = sample.outcomes(clinic), np.concatenate(at_recall)
        excised = outcomes.action == Action.EXCISE
        counts = {
            "excisions": excised.sum(),
            "benign_excisions": np.isin(outcomes.truth[excised], BENIGN_KINDS).sum(),
            "recalls": visits.sum(),
            "visits": len(visits),
        }
        # A patient's time runs from their first visit to their last, and is at least a year.
        days = sample.column["day"][sample.visit_rows[sample.patient_visits[1:]] - 1]
        years = np.maximum(days / DAYS_PER_YEAR, 1).sum()
        caught = excised[outcomes.truth == Diagnosis.MEL]
        return Trial(
            float(outcomes.reward(self.rewards, sample.tables).sum() / sample.patients),
            float(caught.mean()) if len(caught) else 1.0,
            {name: float(count / years) for name, count in counts.items()},
        )
