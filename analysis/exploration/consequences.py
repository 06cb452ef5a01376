"""What one reward table means for people: in all, of 100, and for each one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import polars as pl

from ...cohorts.arrays import Array
from ...policies.actions import Action
from ...policies.policy import Policy
from ...policies.rewards import RewardTable
from .reasons import rule

SHOWING = ["key", "day", "recall"]  # the key numbers a lesion
LESIONS_SHOWN = 6  # at least so many of a patient's lesions, if they have them
NO_VISIT = -1  # in place of an action, on a day when only the other table led to a visit
ACTIONS = {action.value: action.label for action in Action} | {NO_VISIT: "no visit"}
MOST_DAYS = 1 << 17  # more than a lifetime
USUAL_SCORES = (0.1, 0.9)  # quantiles


class PatientFlags(NamedTuple):
    """What happened to people. Each is a boolean array with an entry per patient."""

    melanoma: Array
    melanoma_not_caught: Array
    benign_excised: Array
    monitored: Array
    melanoma_watched: Array | None = None  # all that are not caught are being monitored


@dataclass
class Consequences(ABC):
    """What one reward table means for the patients of an `Exploration`.

    Attributes:
        result: What `replay` or `simulate` gives under the table.
        rewards: The table.
    """

    result: Any
    rewards: RewardTable
    _last: dict[str, pl.DataFrame] = field(default_factory=dict, init=False, repr=False)
    _headings: ClassVar[dict[str, str]]
    _outcomes: ClassVar[dict[str, str]]
    _monitored: ClassVar[str]

    @cached_property
    def totals(self) -> dict[str, Any]:
        """The one row of the result's summary."""
        return dict(self.result.summary.row(0, named=True))

    @cached_property
    def tallies(self) -> dict[str, int]:
        """Counts by their headings."""
        return {
            words: self.totals[name]
            for name, words in self._headings.items()
            if name in self.totals and name != "reward"
        }

    @cached_property
    def sums(self) -> dict[str, Array]:
        """The counts of each group of patients, from which paired intervals are made."""
        return dict(self.result.comparison.groups[self.totals["policy"]])

    @cached_property
    def outcomes(self) -> dict[str, str]:
        """The outcomes that matter to patients, with their words. A plural's s is `{s}`."""
        monitors = Action.MONITOR in self.rewards.actions
        return {
            name: words
            for name, words in self._outcomes.items()
            if name in self.sums and (monitors or not name.endswith("_monitored"))
        }

    @cached_property
    def of_1000(self) -> dict[str, int]:
        """How often each of `outcomes` happens among 1,000 people, rounded."""
        patients = self.totals["patients"]
        return {name: round(1000 * int(self.sums[name].sum()) / patients) for name in self.outcomes}

    @property
    def advice(self) -> str:
        """How the policy turns the table into decisions."""
        plain = self._weighting == "natural" and "other_cancers" not in self.totals
        return rule(self.policies, self.rewards if plain else None)

    @cached_property
    def decided(self) -> pl.DataFrame:
        """What the policy did, other than dismiss: a row for each `action`.

        `times` counts the decisions, and `melanomas` those that were about a melanoma. Eight in
        ten of the lesions scored from `low` to `high`.
        """
        low, high = (pl.col("score").quantile(share) for share in USUAL_SCORES)
        melanomas = (pl.col("truth") == "melanoma").sum()
        acted = self._named(self._acted).group_by("action")
        rows = acted.agg(times=pl.len(), melanomas=melanomas, low=low, high=high).sort("action")
        return rows.with_columns(pl.col("action").replace_strict(ACTIONS, return_dtype=pl.String))

    @cached_property
    def _acted(self) -> pl.DataFrame:
        return self._showings.filter(pl.col("action") > Action.DISMISS.value)

    @cached_property
    def of_100(self) -> pl.DataFrame:
        """Two ways to divide 100 people: `topic`, `kind`, `words`, exact `share`, and `people`."""
        flags = self._patient_flags()
        late, excised = flags.melanoma_not_caught, flags.benign_excised
        melanoma = {"caught": ("had every melanoma removed at a check", flags.melanoma & ~late)}
        if (watched := flags.melanoma_watched) is None:
            melanoma["late"] = "had a melanoma that no check removed", late
        else:
            melanoma["watched"] = "had a melanoma left in place, but monitored", watched
            melanoma["late"] = "had a melanoma neither removed nor monitored", late & ~watched
        topics = {
            "Melanoma": melanoma | {"none": ("had no melanoma", ~flags.melanoma)},
            "Harmless moles": {
                "excised": ("had a harmless mole cut out", excised),
                "watched": (self._monitored, flags.monitored & ~excised),
                "none": ("had neither", ~flags.monitored & ~excised),
            },
        }
        shares = pl.DataFrame(
            {"topic": topic, "kind": kind, "words": words, "share": members.mean()}
            for topic, kinds in topics.items()
            for kind, (words, members) in kinds.items()
        )
        # Running totals are rounded, so that each topic's whole people add up to 100.
        so_far = (100 * pl.col("share").cum_sum()).round(9).round().cast(pl.Int64)
        return shares.with_columns(people=(so_far - so_far.shift(fill_value=0)).over("topic"))

    def differences(self, other: "Consequences") -> pl.DataFrame:
        """Return each lesion's first showing at which this table and `other` decide differently.

        The columns `action` and `other` hold the two decisions. Either is "no visit" if only one
        table led to a visit that day, at which the lesion was not dismissed. Later showings are
        left out, as the two clinics no longer know the same.
        """
        # One number for a lesion and a day is quick to look up among millions of showings.
        moment = pl.col("key").cast(pl.Int64) * MOST_DAYS + pl.col("day")
        acted = pl.concat([self._acted, other._acted]).select(moment).to_series().implode()
        ours, theirs = (side._showings.filter(moment.is_in(acted)) for side in (self, other))
        known = [name for name in ours.columns if name not in (*SHOWING, "action")]
        both = ours.join(theirs.rename({"action": "other"}), SHOWING, "full", coalesce=True).select(
            *SHOWING,
            *(pl.coalesce(name, f"{name}_right") for name in known),
            pl.col("action", "other").fill_null(NO_VISIT),
        )
        one, another = (pl.col(name).clip(Action.DISMISS.value) for name in ("action", "other"))
        first = both.filter(one != another).sort(SHOWING)
        first = self._named(first.unique("key", keep="first", maintain_order=True)).drop("key")
        return first.sort(pl.col("truth") == "benign", maintain_order=True).with_columns(
            pl.col("patient", "lesion", "truth").cast(pl.String),
            pl.col("action", "other").replace_strict(ACTIONS, return_dtype=pl.String),
        )

    def history(
        self, patient: str, *others: "Consequences", everything: bool = False
    ) -> pl.DataFrame:
        """List what happened to one patient, with the lesions that matter first.

        Args:
            patient: The patient's id.
            *others: Other tables' consequences. Lesions that matter under them also come first.
            everything: Whether to list all the remaining lesions, and not only a few.

        Returns:
            A row for each showing or event: day, event, lesion, score, action, truth and why.

        Raises:
            InputError: If there is no such patient.
        """
        own, *rest = (each._remembered(patient) for each in (self, *others))
        melanoma = pl.col("truth").str.contains("melanoma").any()
        notable = melanoma | (pl.col("action") != "dismiss").any()
        lesions = pl.concat([own, *rest]).drop_nulls("lesion").group_by("lesion")
        ranked = lesions.agg(melanoma=melanoma, notable=notable, peak=pl.col("score").max())
        ranked = ranked.sort(
            "melanoma", "notable", "peak", "lesion", descending=True, nulls_last=True
        )
        if not everything:
            ranked = ranked.head(max(LESIONS_SHOWN, int(ranked["notable"].sum())))
        by_lesion = ranked.select("lesion").join(own, "lesion", maintain_order="left_right")
        return pl.concat([by_lesion[own.columns], own.filter(pl.col("lesion").is_null())])

    def _remembered(self, patient: str) -> pl.DataFrame:
        """The page asks for the same patient again after every change to the other table."""
        if patient not in self._last:
            self._last = {patient: self._history(patient)}
        return self._last[patient]

    @property
    def asked(self) -> dict[int, float]:
        """The share of routine visits at which the next was set so many months later.

        It is empty for recorded patients, whose visits have already happened.
        """
        return {}

    @property
    def queues(self) -> bool:
        """Whether patients queue, and so affect each other."""
        return False

    @property
    @abstractmethod
    def policies(self) -> list[Policy]:
        """The policy that decided: one for each fold, if it was fitted in folds."""

    @property
    @abstractmethod
    def _weighting(self) -> str: ...

    @property
    @abstractmethod
    def span(self) -> str:
        """The time that the outcomes cover, in words."""

    @property
    @abstractmethod
    def with_melanoma(self) -> list[str]:
        """The ids of the patients who had a melanoma."""

    @abstractmethod
    def _patient_flags(self) -> PatientFlags: ...

    @cached_property
    @abstractmethod
    def _showings(self) -> pl.DataFrame: ...

    def _named(self, showings: pl.DataFrame) -> pl.DataFrame:
        """With the columns `patient`, `lesion` and `truth`, which may be too dear for all rows."""
        return showings

    @abstractmethod
    def _history(self, patient: str) -> pl.DataFrame: ...
