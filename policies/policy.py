"""The interfaces of a policy, which decides, and of a learner, which is fitted to give one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from ..cohorts.arrays import Array
from .observation import Observation
from .rewards import RewardTable, TableRange

MOST_MONTHS = 120  # between routine visits
SHIPPED_NETWORK = "shipped with nevisim"  # what `describe` says of a network that a run only loads


class Traits:
    """What a policy or a learner declares about itself, so that no other code need know its name.

    Attributes:
        needs_change: Whether it is meaningless without a signal that a lesion has changed.
        note: A sentence on its assumptions, which every result repeats.
        invites: Whether patients are invited to visits at all.
        told_truth: Whether the clinic tells it each diagnosis. Only the bound `perfect` is told.
        adviser: The policy whose advice it sometimes follows, if there is one.
    """

    needs_change = False
    note = ""
    invites = True
    told_truth = False
    adviser: "Policy | Learner | None" = None


class Policy(Traits, ABC):
    """Decides what is done with each lesion in a batch. A subclass need only define `act`.

    Attributes:
        thread_safe: Whether several batches may be decided at once.
        reads_score: Whether its decisions depend on the score, so that a map of them can be drawn.
        reads_earlier_scores: Whether the clinic must note each score for it to look up later.
        follows_table: Whether `for_table` gives what fitting again under that table would.
        table_range: The reward tables that it can answer, if it cannot answer them all.
        fitted_on: The fingerprints of the recorded patients that a network was trained on.
        visit_months: The intervals, in whole months, that `next_visit` chooses from. Without any,
            routine visits keep the clinic's own interval.
    """

    thread_safe = False
    reads_score = True
    reads_earlier_scores = True
    follows_table = False
    table_range: TableRange | None = None
    fitted_on: Array | None = None
    visit_months: tuple[int, ...] = ()

    def __init_subclass__(cls, **keywords: Any) -> None:
        """A class that decides in its own way does not inherit what its parent would dismiss."""
        super().__init_subclass__(**keywords)
        if "act" in vars(cls) and "dismisses_below" not in vars(cls):
            setattr(cls, "dismisses_below", Policy.dismisses_below)  # noqa: B010

    @property
    def dismisses_below(self) -> float:
        """A score under which every lesion that has no kept image is dismissed, or else 0.

        A generated clinic may dismiss those lesions itself, and leave them out of the batch. So it
        suits only a rule that reads no more than `score`, `changed`, `imaged` and `monitored`.
        """
        return 0

    @property
    def least_score_shown(self) -> float:
        """`dismisses_below`, unless the policy needs every lesion for some other purpose."""
        return 0 if self.reads_earlier_scores or self.visit_months else self.dismisses_below

    @abstractmethod
    def act(self, seen: Observation) -> Array:
        """Decide on a batch of lesions.

        Args:
            seen: What the clinic knows of the lesions, with one row for each.

        Returns:
            An int8 array with one `Action` for each row.
        """

    def next_visit(self, seen: Observation, actions: Array) -> Array:
        """Say when each lesion should next be seen at a routine visit, given `visit_months`.

        Args:
            seen: The batch that `act` has just decided.
            actions: What it decided.

        Returns:
            One of `visit_months` for each row. A patient comes back after the fewest months that
            any of their lesions is given at a routine visit. Answers at a recall are not used.
        """
        raise NotImplementedError

    def plan(self, seen: Observation) -> tuple[Array, Array]:
        """Return an action for each row, and the months to the next routine one for each visit.

        The clinic calls this in place of `act` where `visit_months` is set.
        """
        actions = self.act(seen)
        return actions, seen.visits.least(self.next_visit(seen, actions))

    def act_with_risk(self, seen: Observation) -> tuple[Array, Array | None]:
        """Return the actions, and each lesion's risk of melanoma if the policy estimates one."""
        return self.act(seen), self.explain(seen).get("risk")

    def act_on_truth(self, seen: Observation, truth: Array) -> Array:
        """Return an action for each `Diagnosis`. It replaces `act` where `told_truth` is set."""
        raise NotImplementedError

    def beliefs(self, seen: Observation) -> Array | None:
        """Return the probabilities behind each decision, a row per lesion, if there are any."""
        return None

    def class_risks(self, seen: Observation) -> Array | None:
        """Return the chance of each row of the reward table, as (rows, lesions), or else None.

        Only a policy that takes the action of highest expected reward under them gives these.
        """
        return None

    @property
    def trained_for(self) -> dict[str, Any] | None:
        """The settings of the scenario that a sequential network was trained on."""
        return None

    def for_table(self, rewards: RewardTable) -> Self:
        """Return this policy under another reward table, without fitting it again."""
        return self

    def explain(self, seen: Observation) -> dict[str, Array]:
        """Return columns for an audit, such as each lesion's risk and each action's value."""
        return {}

    def describe(self) -> dict[str, float | str]:
        """Return what fitting chose, for the record of a run."""
        return {}

    def fitted_options(self) -> dict[str, Any]:
        """Return the options that would make this very policy with no fitting, if any would."""
        return {}

    def score_cut_offs(self) -> dict[str, float] | None:
        """Return the score at which each step is taken, if the policy is such a rule."""
        return None


OnBatch = Callable[[Observation, Array, Array], None]  # is given each row's truth and weight


class Trial(NamedTuple):
    """How a policy did on training patients.

    Attributes:
        value: What it earned a patient: its reward, or in a priced trial its net benefit.
        caught: The share of melanomas that it excised.
        yearly: Its `excisions`, `benign_excisions`, `recalls` and `visits`, per patient-year.
    """

    value: float
    caught: float
    yearly: dict[str, float]


class FollowUp(NamedTuple):
    """What became of generated training patients under a policy. Days count from entry.

    Attributes:
        weight: How many real patients each one stands for.
        end: Each one's day of death from other causes, or the horizon.
        melanomas: A row for each, with its `patient`, its `onset` and the day it was `removed`.
    """

    weight: Array
    end: Array
    melanomas: pl.DataFrame


@dataclass(frozen=True)
class Training:
    """The patients that a policy may be fitted on. It is never reported on them.

    Attributes:
        seen: Their routine visits, with each lesion as if it were shown for the first time.
        truth: The `Diagnosis` of each row of `seen`.
        weight: How many real lesions each row stands for. It is 1 unless some were oversampled.
        rewards: The table in force, with any weighting of classes already applied.
        seed: The seed of the run.
        device: Where a network is to be trained.
        trial: Follows the patients under a policy, and gives a `Trial`. It is None where each
            patient has only one visit.
        sequential: Gives `rl` for the patients' scenario, from a training seed. It is None for
            recorded patients.
        fingerprints: Identifies recorded patients, so that a saved network is not tested on them.
        watch: As `trial`, for any patients. A second argument is called with each batch, its
            truth and its weights, once the policy has decided it.
        priced_trial: As `trial`, but valued by net benefit. It is None for recorded patients.
        follow_up: As `trial`, but it gives a `FollowUp`. It is None for recorded patients.
        risk_groups: The names of generated patients' risk groups.
        map_trials: As `map`, for a trial and a list of policies. It may use several threads.
    """

    seen: Observation
    truth: Array
    weight: Array
    rewards: RewardTable
    seed: int
    device: str = "auto"
    trial: Callable[[Policy], Trial] | None = None
    sequential: Callable[[int], Policy] | None = None
    fingerprints: Callable[[], Array] | None = None
    watch: Callable[..., Trial] | None = None
    priced_trial: Callable[[Policy], Trial] | None = None
    follow_up: Callable[[Policy], FollowUp] | None = None
    risk_groups: tuple[str, ...] = ()
    map_trials: Callable[[Callable[[Policy], Trial], list[Policy]], Iterable[Trial]] = map

    def payoffs(self) -> Array:
        """Return each action's reward as (rows, actions), by the patient's own table if any."""
        rewards, visits = self.rewards, self.seen.visits
        if visits.tables is None:
            return rewards.by_diagnosis.take(self.truth, axis=0)
        row, visit = rewards.row_of[self.truth], visits.per_row(np.arange(len(visits.tables)))
        return np.where(row[:, None] >= 0, visits.tables[visit, row, :-2], 0.0)


class Learner(Traits, ABC):
    """A policy that must first be fitted. A subclass need only define `fit`.

    Attributes:
        reads_patients: Whether `fit` reads more of generated patients' `Training` than its
            `sequential`. If not, none need be generated.
    """

    reads_patients = True

    @abstractmethod
    def fit(self, training: Training) -> Policy:
        """Fit a policy.

        Args:
            training: Patients who are not among those that the policy will be reported on.

        Returns:
            The fitted policy.
        """
