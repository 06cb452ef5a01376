"""A reader study: rates by arm, differences between arms, and models on the same reads."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import Diagnosis
from ...cohorts.recorded import MANAGEMENT_WORDS, Reads
from ...policies.actions import Action
from ...policies.rewards import read_rewards
from ..reporting import Figures, Result, Run, View
from ..statistics import (
    MOST_FOR_ALL_PAIRS,
    RATE_HEADINGS,
    Clusters,
    Counts,
    Difference,
    Interval,
    Rate,
    compared_as_one,
    diagnosis_shares,
    differences,
    differences_frame,
    measure_rates,
    metrics_frame,
    numbered,
    rate_heading,
    shares,
    verdict,
)

ROC_AREA = "melanoma_roc_area"


@dataclass
class ReaderStudy(Result):
    """What `evaluate` returns for readers' answers. An arm is one condition of reading."""

    reads: Reads
    run: Run
    # Each model's answer to the case of each row. Two-way answers are judged on melanoma alone.
    models: Mapping[str, Array] = field(default_factory=dict)
    title = "Readers"
    simulated = False

    @cached_property
    def arms(self) -> list[str]:
        """The names of the arms, in the order of the file."""
        return self.reads.rows["arm"].unique(maintain_order=True).to_list()

    @cached_property
    def _clusters(self) -> Clusters:
        rows = self.reads.rows
        return Clusters(tuple(numbered(rows[n]) for n in ("case", "reader") if n in rows.columns))

    @cached_property
    def _merged(self) -> list[Diagnosis]:
        rows = self.reads.rows
        if "answer" not in rows:
            return []
        return compared_as_one(rows["truth"].to_numpy(), rows["answer"].to_numpy())

    @cached_property
    def _by_arm(self) -> dict[str, pl.DataFrame]:
        return {
            own["arm"][0]: own for own in self.reads.rows.with_row_index("row").partition_by("arm")
        }

    @cached_property
    def _arm_rates(self) -> dict[str, dict[str, Rate]]:
        return {arm: self._reader_rates(own, self._merged) for arm, own in self._by_arm.items()}

    def _reader_rates(self, own: pl.DataFrame, merged: list[Diagnosis]) -> dict[str, Rate]:
        return measure_rates(_arm_counts(own, merged), self._clusters.within(own["row"].to_numpy()))

    @cached_property
    def _two_way(self) -> set[str]:
        """The models that say only whether a lesion is a melanoma."""
        return {name for name, answers in self.models.items() if (answers <= Diagnosis.MEL).all()}

    @cached_property
    def _coarser(self) -> dict[str, list[Diagnosis]]:
        """The other models that merge more classes than the readers do, and those classes."""
        truth = self.reads.rows["truth"].to_numpy()
        names = (name for name in self.models if name not in self._two_way)
        merged = {name: compared_as_one(truth, self.models[name]) for name in names}
        return {name: own for name, own in merged.items() if len(own) > len(self._merged)}

    def _model_rates(self, name: str, rows: Array) -> dict[str, Rate]:
        """A model's rates on the cases of these reads, marked as the readers are."""
        truth, count = (self.reads.rows[column].to_numpy()[rows] for column in ("truth", "count"))
        merged = self._coarser.get(name, self._merged)
        found = diagnosis_shares(truth, self.models[name][rows], count, merged)
        if name in self._two_way:
            found = {metric: pair for metric, pair in found.items() if "melanoma" in metric}
        return measure_rates(found, self._clusters.within(rows))

    @cached_property
    def _rates(self) -> dict[str, dict[str, Rate]]:
        every = np.arange(len(self.reads.rows))
        rates = {name: self._model_rates(name, every) for name in self.models}
        for name in self._coarser:  # its other rates would not compare with the readers'
            rates[name] = {key: rate for key, rate in rates[name].items() if "melanoma" in key}
        return self._arm_rates | rates

    @cached_property
    def intervals(self) -> dict[str, dict[str, Interval]]:
        """The rates with their 95% intervals, by arm or model and then by metric."""
        return {
            name: {metric: rate.interval for metric, rate in rates.items()}
            for name, rates in self._rates.items()
        }

    @cached_property
    def _gaps(self) -> dict[tuple[str, str], dict[str, Difference]]:
        """Arms may have read different cases, so a model meets each on that arm's own."""
        gaps = differences(self._arm_rates)
        for (arm, own), name in product(self._by_arm.items(), self.models):
            model = self._model_rates(name, own["row"].to_numpy())
            merged = self._coarser.get(name)
            readers = self._reader_rates(own, merged) if merged else self._arm_rates[arm]
            gaps |= differences({arm: readers, name: model})
        return dict(sorted(gaps.items(), key=lambda gap: self.arms.index(gap[0][1])))

    @property
    def _gaps_shown(self) -> dict[tuple[str, str], dict[str, Difference]]:
        bases = self.arms[:1] if len(self.arms) > MOST_FOR_ALL_PAIRS else self.arms
        return {pair: found for pair, found in self._gaps.items() if pair[1] in bases}

    @cached_property
    def metrics(self) -> pl.DataFrame:
        """A row for each arm or model and metric, with the columns `value`, `low` and `high`."""
        return metrics_frame(self.intervals, "arm")

    @cached_property
    def differences(self) -> pl.DataFrame:
        """Each arm or model less each earlier arm."""
        rows = (
            (*pair, name, *gap) for pair, gaps in self._gaps.items() for name, gap in gaps.items()
        )
        return differences_frame(rows, "arm")

    def findings(self) -> list[str]:
        """Open with what each arm changes from the first, which is what a study is for."""
        gaps = self._gap_sentences()
        few = self.arms[1:] if len(self.arms) <= MOST_FOR_ALL_PAIRS else []
        lead = " ".join(gaps.pop(pair) for arm in few if (pair := (arm, self.arms[0])) in gaps)
        return [*filter(None, [lead]), *self._arm_sentences(), *gaps.values()]

    def _arm_sentences(self) -> list[str]:
        found = []
        for arm in self.arms:
            rates = self.intervals[arm]
            phrases = {
                "accuracy": "{} of diagnoses are correct",
                "melanoma_sensitivity": "{} of melanomas are called melanoma",
                "nevi_called_melanoma": "{} of nevi are called melanoma",
                "best_management": "{} of lesions get the best management",
            }
            known = [n for n in phrases if n in rates and not np.isnan(rates[n].value)]
            parts = [phrases[name].format(rates[name].words()) for name in known]
            found.append(f"{'Readers' if len(self.arms) == 1 else arm}: {'; '.join(parts)}.")
        return found

    def _gap_sentences(self) -> dict[tuple[str, str], str]:
        found = {}
        for (name, versus), gaps in self._gaps_shown.items():
            order = [ROC_AREA] if name in self.models else ["accuracy", "best_management"]
            if metric := next((metric for metric in order if metric in gaps), None):
                gap = gaps[metric].interval
                what = (
                    "ROC area at one operating point"
                    if metric == ROC_AREA
                    else rate_heading(metric)
                )
                found[name, versus] = (
                    f"{what}, {name} less {versus}: {_points(gap)} percentage points"
                    + verdict(gap, "reads")
                )
        return found

    def basis(self) -> list[str]:
        return [
            "Readers' rates are for these cases, as this study showed them. With the patient in "
            "front of them, or with other cases, the same readers may do differently."
        ]

    def views(self) -> list[View]:
        names = list(dict.fromkeys(name for found in self.intervals.values() for name in found))
        columns = {"Measure ": [rate_heading(name) for name in names]}
        for arm, found in self.intervals.items():
            columns[arm] = [found[name].words() if name in found else "" for name in names]
        by = "both reader and case" if "reader" in self.reads.rows.columns else "case"
        caption = f"In brackets: 95% intervals, clustered by {by}."
        views = [View("Rates over all reads", pl.DataFrame(columns), caption)]
        main = [name for name in names if name in RATE_HEADINGS]
        gaps = {
            f"{name} less {versus}": [
                _points(found[n].interval) if n in found else "" for n in main
            ]
            for (name, versus), found in self._gaps_shown.items()
        }
        if gaps:
            frame = pl.DataFrame({"Measure": [rate_heading(name) for name in main], **gaps})
            if self._coarser:
                caption += " Beside a model with fewer classes, readers are marked on those alone."
            if self.models and len(self.arms) > 1:
                caption += " A model meets each arm on that arm's reads, but its rates are of all."
            views.append(View("Differences, in percentage points", frame, caption))
        return views

    def notes(self) -> list[str]:
        rows = self.reads.rows
        size = f"{rows['count'].sum():,.0f} reads of {rows['case'].n_unique():,} cases"
        if "reader" in rows.columns:
            notes = [f"{size} by {rows['reader'].n_unique():,} readers."]
        else:
            notes = [
                f"{size}. Vote counts do not say who voted, so the intervals leave out "
                "the variation between readers, and may be too narrow."
            ]
        if self.metrics["low"].has_nulls():
            notes.append("A rate that rests on one reader or on one case has no interval.")
        if len(self.arms) > MOST_FOR_ALL_PAIRS:
            notes.append("Each arm is compared with the first. The saved files have every pair.")
        if "management" in rows.columns:
            notes.append(
                "Best management is to excise melanoma and BCC, to treat AKIEC locally and to "
                "dismiss the rest (Barata et al. 2023)."
            )
        if self.models:
            notes.append(
                "Beside readers, a model answers each case as often as it was read. They are "
                "compared on ROC area, as readers have no ROC curve and so no AUC."
            )
        return [*self.reads.notes, *notes]

    def files(self) -> dict[str, pl.DataFrame]:
        gaps = {"differences.csv": self.differences} if self._gaps else {}
        return {"metrics.csv": self.metrics, **gaps}

    def figures(self) -> Figures:
        from .figures import readers_figure

        return {"readers": lambda: readers_figure(self.intervals)}


def _arm_counts(rows: pl.DataFrame, merged: list[Diagnosis]) -> Counts:
    truth, count = rows["truth"].to_numpy(), rows["count"].to_numpy()
    found: Counts = {}
    if "answer" in rows.columns:
        found |= diagnosis_shares(truth, rows["answer"].to_numpy(), count, merged)
    if "management" in rows.columns:
        codes = {name: Action[name.upper()].value for name in MANAGEMENT_WORDS.values()}
        done = rows["management"].replace_strict(codes).to_numpy()
        best = done == read_rewards("paper-management").best_action[truth]
        found |= shares(
            count,
            best_management=(best, np.ones(len(best), bool)),
            best_management_of_melanoma=(best, truth == Diagnosis.MEL),
        )
    return found


def _points(gap: Interval) -> str:
    return Interval(*(100 * end for end in gap)).words("+z.1f")
