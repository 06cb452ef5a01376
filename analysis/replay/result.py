"""The result of a replay."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import BENIGN_KINDS, Diagnosis
from ...policies.actions import Action
from ...policies.rewards import ROW_NAMES
from ..outcomes import Compared, Decision, Outcome, policy_description, weighing
from ..reporting import (
    INTERVALS,
    Figures,
    Ranking,
    Run,
    View,
    counts_view,
    differences_views,
    estimates_view,
    in_detail,
    listed,
    rewards_view,
    with_interval,
)
from ..statistics import Comparison
from .audit import audit_patient
from .ledger import NOT_SHOWN, ReplayLedger
from .study import ReplayStudy

CURVE_POINTS = 2000
MELANOMAS = {
    "melanomas_caught": "Melanomas caught",
    "melanomas_monitored": "Melanomas monitored",
    "melanomas_treated": "Melanomas treated",
    "melanomas_missed": "Melanomas missed",
    "melanomas_averted": "Melanomas averted",
    "benign_excised": "Benign excised",
    "benign_monitored": "Benign monitored",
    "benign_treated": "Benign treated",
    "reward": "Reward",
}
OTHER_CANCERS = {
    f"other_cancers_{w}": w.title() for w in ("caught", "monitored", "treated", "missed")
}
CENSORED = {
    "censored": "Lesions censored",
    "melanomas_censored": "Melanomas censored",
    "melanomas_caught_best": "Caught, at best",
    "melanomas_caught_worst": "Caught, at worst",
    "melanomas_missed_best": "Missed, at best",
    "melanomas_missed_worst": "Missed, at worst",
}
RATES = {
    "sensitivity": ("Melanomas caught", ".1%"),
    "benign_excised_per_patient": ("Benign excised per patient", ".2f"),
    "benign_excised_per_melanoma_caught": ("Per melanoma caught", ".1f"),
}
DIFFERENCES = {
    name: (MELANOMAS[name], ",.0f") for name in ("melanomas_caught", "benign_excised", "reward")
}


class Harm(NamedTuple):
    """The tally that melanomas caught are set against."""

    column: str
    heading: str


BENIGN_EXCISED = Harm("benign_excised", "Needless excisions")


@dataclass(repr=False)
class Replay(Compared):
    """What each policy did in a recorded cohort. Its tables are polars frames.

    Attributes:
        rewards: The reward table in force.
        fold: Each patient's cross-validation fold, in the cohort's order.
        fitted: The fitted policies, by name and then by the fold that was held out.
        actions: For each policy, an int8 `Action` for each row of the cohort; -1 if not shown.
    """

    study: ReplayStudy
    ledger: ReplayLedger
    run: Run

    def __post_init__(self) -> None:
        self.timeline, self.rewards = self.study.timeline, self.study.rewards
        self.fold, self.fitted = self.study.fold_of, self.study.fitted
        self.actions, self.harm = self.ledger.actions, BENIGN_EXCISED
        self.title, self.simulated = "Replay of lesion sequences", self.timeline.cohort.simulated

    @cached_property
    def comparison(self) -> Comparison:  # type: ignore[override]
        return self.ledger.comparison()

    @property
    def _tallies_title(self) -> str:
        first = self.summary.row(0, named=True)
        return "Tallies: {patients:,} patients, {lesions:,} lesions".format(**first)

    @property
    def decisions(self) -> pl.DataFrame:
        """A row for each time that a lesion was shown. `visit` counts a patient's dates from 1."""
        return self._decisions().collect()

    def audit(self, patient: str, policy: str | None = None) -> pl.DataFrame:
        """Explain each decision about one patient.

        Args:
            patient: The patient's id.
            policy: The policy's name. By default, the last one.

        Returns:
            A row for each decision, with its inputs, each action's value, and the reward table.

        Raises:
            InputError: If there is no such patient or policy.
        """
        return audit_patient(self.study, patient, policy or list(self.actions)[-1])[1]

    def _decisions(self) -> pl.LazyFrame:
        rows = self.timeline.cohort.rows
        patient = rows["patient_id"].rle_id().to_numpy()
        places = rows.select(
            patient="patient_id",
            lesion="lesion_id",
            visit=pl.col("date").rle_id().over("patient_id") + 1,
            date="date",
            fold=pl.Series(self.fold[patient]),
        )
        words = pl.Series(
            [action.label for action in Action if action <= max(self.rewards.actions)]
        )
        words = words.cast(pl.Enum(words))
        return pl.concat(
            places.with_columns(action=words.gather(actions.clip(0)))
            .lazy()
            .filter(pl.Series(actions != NOT_SHOWN))
            .select(pl.lit(name).alias("policy"), pl.all())
            for name, actions in self.actions.items()
        )

    @cached_property
    def curve(self) -> pl.DataFrame:
        """A row for what excising at each cut-off would give, then one for each policy's point."""
        column, lesions = self.timeline.column, self.timeline.lesions
        routine = ~column["recall"]
        before_onset = column["day"] < lesions["onset"][column["lesion"]]

        def peak(rows: Array) -> Array:
            peaks = np.full(len(lesions["truth"]), -1.0)
            np.maximum.at(peaks, column["lesion"][rows], column["score"][rows])
            return peaks

        def reaching(peaks: Array) -> Array:
            count: Array = len(peaks) - np.sort(peaks).searchsorted(cut_offs)
            return count

        melanoma, peaks = lesions["truth"] == Diagnosis.MEL, peak(routine)
        cut_offs = np.unique(np.append(peaks[melanoma & (peaks >= 0)], 0))[::-1]
        cut_offs = cut_offs[np.unique(np.linspace(0, len(cut_offs) - 1, CURVE_POINTS, dtype=int))]
        averted = reaching(peak(routine & before_onset)[melanoma])
        swept = {
            "cut_off": cut_offs,
            "melanomas_caught": reaching(peaks[melanoma]) - averted,
            self.harm.column: reaching(peaks[np.isin(lesions["truth"], BENIGN_KINDS)]) + averted,
        }
        points = self.summary.select("policy", "melanomas_caught", self.harm.column)
        curve = pl.concat([pl.DataFrame(swept), points], how="diagonal")
        return curve.select("policy", *swept)

    @cached_property
    def decision(self) -> Decision:
        """Each policy against usual care or the first, in the cohort's own counts."""
        first = self.summary.row(0, named=True)
        scope = "In these {patients:,} patients with {lesions:,} lesions".format(**first)
        ranking = Ranking.of(self.comparison, self.run.arguments["policies"])
        return Decision(ranking, self._deciding(), scope)

    def _deciding(self) -> list[Outcome]:
        outcomes = [
            Outcome("melanomas_caught", "melanomas caught", wanted=True),
            Outcome("melanomas_missed", "melanomas missed"),
            Outcome("other_cancers_missed", "other cancers missed"),
            Outcome("benign_excised", "needless excisions", of_cancer=False),
        ]
        if Action.MONITOR in self.rewards.actions:
            outcomes.append(
                Outcome("benign_monitored", "benign lesions monitored", of_cancer=False)
            )
        return [outcome for outcome in outcomes if outcome.column in self.summary.columns]

    def findings(self) -> list[str]:
        ranking, found = self.decision.ranking, self.decision.findings()
        if achievements := self._achievements(ranking.best):
            found.append(f"In all, {ranking.best} {listed(achievements)}.")
        if verdict := ranking.verdict():
            personal = self.timeline.tables is not None
            found.append(" ".join([weighing(self.rewards, personal=personal), *verdict]))
        return [*found, *ranking.remarks()]

    def _achievements(self, policy: str) -> list[str]:
        row = self.summary.filter(policy=policy).row(0, named=True)
        if not row["melanomas"]:
            return ["meets no melanoma, so nothing is known of how many it would catch"]
        share = self._worded(policy, "sensitivity", ".0%")
        caught = (
            f"catches {row['melanomas_caught']:,} of {row['melanomas']:,} melanomas, or {share}"
        )
        monitored = row["melanomas_monitored"]
        return [f"{caught},", f"only monitors {monitored:,}"] if monitored else [caught]

    def basis(self) -> list[str]:
        sentences = [
            "The intervals allow for chance among these patients. A clinic with other patients, "
            "cameras or a different share of melanomas may get other results.",
            "A replay applies each policy to what was recorded. It cannot show stage or survival.",
        ]
        if Action.MONITOR in self.rewards.actions and not self.timeline.several_visits:
            sentences.append(
                "Each patient has one visit, so nothing follows from monitoring: a monitored "
                "melanoma is neither caught nor missed. The command nevisim simulate follows it up."
            )
        return sentences

    def descriptions(self) -> dict[str, str]:
        specs = self.run.arguments["policies"]
        return {name: policy_description(name, specs[name]) for name in self.actions}

    def _worded(self, policy: str, measure: str, style: str = ".1%") -> str:
        return with_interval(self.comparison.interval(policy, measure), style)

    def _tally_views(self) -> list[View]:
        summary = self.summary
        if Action.MONITOR not in self.rewards.actions:
            summary = summary.select(pl.exclude("^.*_monitored$"))
        views = [counts_view(self._tallies_title, summary, MELANOMAS)]
        if "other_cancers" in summary.columns:
            views.append(counts_view("Other cancers", summary, OTHER_CANCERS))
        if summary["censored"].sum():
            title = "Left in place, with a record that ends before the patient's"
            views.append(counts_view(title, summary, CENSORED))
        return views

    def views(self) -> list[View]:
        return [
            self.decision.view(),
            *self._tally_views(),
            *in_detail(
                estimates_view("Rates", self.comparison, RATES, INTERVALS),
                *differences_views(self.comparison, DIFFERENCES),
                rewards_view(self.rewards, personal=self.timeline.tables is not None),
            ),
        ]

    def notes(self) -> list[str]:
        lesions, notes = self.timeline.lesions, list(self.timeline.cohort.notes)
        if self.timeline.several_visits:
            changed = lesions["rediagnosed"].sum()
            notes.append(f"The truth is the last diagnosis. Lesions where it changed: {changed:,}.")
            if "changed" not in self.timeline.cohort.rows.columns:
                notes.append("There is no 'changed' column, so no policy saw any lesion change.")
        unpriced = [k for k in np.unique(lesions["truth"]) if self.rewards.row_of[k] < 0]
        if unpriced:
            kinds = ", ".join(ROW_NAMES[kind] for kind in unpriced)
            notes.append(
                f"The reward table has no row for {kinds}: they add nothing to the reward."
            )
        if self.timeline.tables is not None:
            notes.append(
                "Rewards are by each patient's own table. Of the fitted policies, threshold, "
                "change and dqn find one rule for all; expected-reward follows each table."
            )
        if self.rewards.per_visit:
            notes.append("A replay does not charge the reward table's per_visit.")
        notes += self.study.notes
        if self.study.options.weighting == "balanced":
            notes.append("Fitting weighed each class the same. The reward shown is per lesion.")
        return notes

    def files(self) -> dict[str, pl.DataFrame | pl.LazyFrame | str]:
        return {
            "summary.csv": self.summary,
            "intervals.csv": self.intervals,
            "differences.csv": self.differences,
            "curve.csv": self.curve,
            "rewards.csv": self.rewards.to_frame(),
            "decisions.parquet": self._decisions(),
        }

    def figures(self) -> Figures:
        from ..outcomes import trade_off

        axes = dict([self.harm, ("melanomas_caught", "Melanomas caught")])
        return {"curve": lambda: trade_off(self.decision, axes, self.curve, self.simulated)}
