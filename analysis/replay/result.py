"""The result of a replay."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import BENIGN_KINDS, Diagnosis
from ...policies.actions import Action
from ...policies.policy import Policy
from ...policies.rewards import ROW_NAMES, RewardTable
from ...simulator.recorded import Timeline
from ..outcomes import Compared
from ..reporting import Run, View, wording
from ..statistics import Comparison
from .audit import audit_patient
from .ledger import NOT_SHOWN, ReplayLedger

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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


@dataclass(repr=False)
class Replay(Compared):
    """`summary`, `intervals`, `differences`, `curve` and `decisions` are polars frames."""

    timeline: Timeline
    rewards: RewardTable
    ledger: ReplayLedger
    fold: Array  # by patient
    fitted: dict[str, dict[int, Policy]]  # by policy, then by the fold that was held out
    run: Run
    fitting_notes: list[str]

    def __post_init__(self) -> None:
        self.title = "Replay of lesion sequences"
        self.simulated = self.timeline.cohort.simulated

    @cached_property
    def comparison(self) -> Comparison:  # type: ignore[override]
        return self.ledger.comparison()

    @property
    def actions(self) -> dict[str, Array]:
        """By policy, an `Action` or `NOT_SHOWN` for each row of the cohort."""
        return self.ledger.actions

    @property
    def harm(self) -> tuple[str, str]:
        """The tally that melanomas caught are set against, and its heading."""
        return "benign_excised", "Benign lesions excised"

    @property
    def size(self) -> str:
        first = self.summary.row(0, named=True)
        return "Tallies: {patients:,} patients, {lesions:,} lesions".format(**first)

    @property
    def decisions(self) -> pl.DataFrame:
        """A row for each time that a lesion was shown. `visit` counts a patient's dates from 1."""
        return self._decisions().collect()

    def audit(self, patient: str, policy: str | None = None) -> pl.DataFrame:
        """Each of one patient's decisions: its inputs, each action's value, and the table."""
        return audit_patient(self, patient, policy or list(self.actions)[-1])[1]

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
        """What excising at each cut-off would give, and then each policy's own point."""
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
            self.harm[0]: reaching(peaks[np.isin(lesions["truth"], BENIGN_KINDS)]) + averted,
        }
        points = self.summary.select("policy", "melanomas_caught", self.harm[0])
        curve = pl.concat([pl.DataFrame(swept), points], how="diagonal")
        return curve.select("policy", *swept)

    def findings(self) -> list[str]:
        best, sentences = wording.ranking(self.comparison, self.run.arguments["policies"])
        row = self.summary.filter(policy=best).row(0, named=True)
        share = wording.with_interval(self.comparison.interval(best, "sensitivity"), ".0%")
        excised = wording.with_interval(self.comparison.interval(best, "benign_excised"))
        lead = f"{best} earns the highest reward. It" if sentences else best
        return [
            f"{lead} catches {row['melanomas_caught']:,} of {row['melanomas']:,} melanomas, or "
            f"{share}, and excises {excised} benign lesions.",
            *sentences,
        ]

    def tally_views(self) -> list[View]:
        summary = self.summary
        if Action.MONITOR not in self.rewards.actions:
            summary = summary.select(pl.exclude("^.*_monitored$"))
        views = [wording.counts_view(self.size, summary, MELANOMAS)]
        if "other_cancers" in summary.columns:
            views.append(wording.counts_view("Other cancers", summary, OTHER_CANCERS))
        if summary["censored"].sum():
            title = "Left in place, with a record that ends before the patient's"
            views.append(wording.counts_view(title, summary, CENSORED))
        return views

    def views(self) -> list[View]:
        return [
            *self.tally_views(),
            wording.estimates_view("Rates", self.comparison, RATES, wording.INTERVALS),
            *wording.differences_views(self.comparison, DIFFERENCES),
            wording.rewards_view(self.rewards, personal=self.timeline.tables is not None),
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
        notes += self.fitting_notes
        if self.run.arguments["weighting"] == "balanced":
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

    def figures(self) -> dict[str, Callable[[], "Figure"]]:
        from ..outcomes import trade_off

        axes = dict([self.harm, ("melanomas_caught", "Melanomas caught")])
        return {"curve": lambda: trade_off(self.comparison, axes, self.curve, self.simulated)}
