"""The result of a simulation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ...cohorts.files import saving
from ...cohorts.model import Stage
from ...cohorts.scenario import to_toml
from ...policies.specs import specs_argument
from ...simulator.generated import comparable_by_reward
from ..outcomes import PEOPLE, USUAL_CARE, Compared, Decision, Outcome, weighing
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
    rewards_view,
)
from ..statistics import Comparison
from ..study import OutcomeDraws, Study, audit_of, timeline_of
from . import time_to_event
from .assumptions import (
    assumed_of_the_ai,
    settings_view,
    strategy_descriptions,
    study_cautions,
    study_notes,
)
from .clinic_figures import ClinicCounts
from .export import cohort_rows
from .replications import ReplicatedComparison
from .risk_groups import by_risk_group, groups_worse_off, risk_groups_view
from .validation import model_basis, validation_view

OUTCOMES = ("averted", "caught", "self_detected", "monitored", "missed")
STAGES = tuple(stage.label for stage in Stage)
DECIDING = (
    Outcome("melanomas_in_situ", "melanomas found in situ", wanted=True),
    Outcome("melanomas_over_1mm", "melanomas over 1 mm thick"),
    Outcome("melanoma_deaths", "melanoma deaths"),
    Outcome("benign_excised", "needless excisions", of_cancer=False),
    Outcome("visits", "visits", of_cancer=False),
)
EVER_FOUND = (
    "Melanomas and deaths are counted over each patient's whole life, for every melanoma that "
    "began before surveillance ended, whoever found it."
)
TALLIES = {
    "melanomas": "Melanomas",
    "melanomas_caught": "Caught",
    "melanomas_self_detected": "Self-detected",
    "melanomas_monitored": "Monitored",
    "melanomas_missed": "Missed",
    "melanomas_averted": "Averted",
    "benign_excised": "Benign excised",
    "visits": "Visits",
    "recall_visits": "Recalls",
    "reward": "Reward",
}
HEALTH = {
    "months_undetected": ("Months undetected", ".1f"),
    "in_situ_share": ("In situ, of all ever found", ".0%"),
    "median_thickness_mm": ("Median invasive mm", ".2f"),
    "melanoma_deaths": ("Melanoma deaths", ",.0f"),
}
QUEUES = {
    "mean_visit_wait_days": ("Days queued for a visit", ".1f"),
    "mean_excision_wait_days": ("Days to excision", ".1f"),
    "visits_unserved": ("Left the queue unseen", ",.0f"),
}
DIFFERENCES = {
    "months_undetected": HEALTH["months_undetected"],
    "melanoma_deaths": HEALTH["melanoma_deaths"],
    "benign_excised": ("Benign excised", ",.0f"),
    "reward": ("Reward", ",.0f"),
}


def check_export(path: Path) -> Path:
    if path.suffix not in (".csv", ".parquet"):
        raise InputError(f"The name of an exported cohort ends in .csv or .parquet, unlike {path}.")
    return path


@dataclass(repr=False)
class Simulation(Compared):
    """What each strategy caught, missed and excised in the same generated patients.

    Its tables are polars frames with a `policy` column. `summary` has the tallies, `intervals`
    their 95% intervals, and `differences` the paired differences between strategies.
    """

    study: Study
    comparison: Comparison
    coded_melanomas: dict[str, pl.DataFrame]
    deaths: dict[str, Array]  # of other causes and of melanoma, by month
    clinic_counts: dict[str, ClinicCounts]
    run: Run
    drawn: OutcomeDraws | None = None
    title = "Years of surveillance"
    simulated = True

    @property
    def across_draws(self) -> pl.DataFrame:
        """Outcomes for 1,000 patients, and differences from the comparator, across draws."""
        if self.drawn is None:
            raise InputError("This needs parameter uncertainty: run simulate with draws=1000.")
        return self.drawn.summary

    @cached_property
    def melanomas(self) -> pl.DataFrame:
        """A row for each melanoma that arose or was averted. Days count from entry."""

        def worded(column: str, words: tuple[str, ...]) -> pl.Expr:
            names = dict(enumerate(words))
            return pl.col(column).replace_strict(names, default=None, return_dtype=pl.Enum(words))

        coded = self._stacked(self.coded_melanomas.__getitem__).fill_nan(None)
        return coded.with_columns(worded("outcome", OUTCOMES), worded("stage", STAGES))

    @cached_property
    def clinic(self) -> pl.DataFrame:
        """The figures that a clinic would publish, of melanomas diagnosed under surveillance."""
        counts = self.clinic_counts
        return self._stacked(lambda name: pl.DataFrame([counts[name].figures()])).fill_nan(None)

    @cached_property
    def risk_groups(self) -> pl.DataFrame:
        """Each risk group's visits and outcomes, and their differences from the comparator."""
        groups = self.study.scenario.all_groups
        return by_risk_group(self.comparison, groups, self.decision.comparator)

    @cached_property
    def stages(self) -> pl.DataFrame:
        """Stage at detection, of the melanomas found in a patient's lifetime."""

        def counts(name: str) -> pl.DataFrame:
            found = [(self.coded_melanomas[name]["stage"] == stage).sum() for stage in Stage]
            frame = pl.DataFrame({"stage": STAGES, "melanomas": found})
            share = pl.col("melanomas") / pl.sum("melanomas")
            return frame.with_columns(share=share.fill_nan(None))

        return self._stacked(counts)

    @cached_property
    def time_to_detection(self) -> pl.DataFrame:
        """The share of new melanomas that are found by each month after their onset."""
        horizon, rows = self.study.scenario.cohort.horizon, self.melanomas
        return self._stacked(
            lambda n: time_to_event.time_to_detection(rows.filter(policy=n), horizon)
        )

    @cached_property
    def survival(self) -> pl.DataFrame:
        """The shares of patients who are alive, and dead of each cause, by year since entry."""
        horizon = self.study.scenario.cohort.horizon
        return self._stacked(lambda name: time_to_event.survival(self.deaths[name], horizon))

    @property
    def replications(self) -> pl.DataFrame:
        """The summary of each run of a clinic with queues. Without queues there is only one."""
        if isinstance(self.comparison, ReplicatedComparison):
            return self.comparison.replications
        return self.comparison.summary.select(pl.lit(0).alias("replication"), pl.all())

    def timeline(self, patient: int, policy: str | None = None) -> pl.DataFrame:
        """Return a row for each of one patient's decisions and events.

        Args:
            patient: The patient's number, from 0.
            policy: The name of a strategy. Default: the last.

        Raises:
            InputError: If there is no such patient or strategy.
        """
        return timeline_of(self.study, patient, policy or list(self.deaths)[-1])

    def audit(self, patient: int, policy: str | None = None) -> pl.DataFrame:
        """Return each decision's inputs, action values and rewards. Arguments are `timeline`'s."""
        return audit_of(self.study, patient, policy or list(self.deaths)[-1])

    def export(self, path: str | Path) -> None:
        """Save `cohort()` in a file.

        Args:
            path: A name that ends in `.csv` or `.parquet`.

        Raises:
            InputError: If the file cannot be written, or would have over 50 million rows.
        """
        with saving(check_export(Path(path)), self.run.files_read) as staged:
            rows = self.cohort()
            (rows.write_csv if staged.suffix == ".csv" else rows.write_parquet)(staged)

    def cohort(self) -> pl.DataFrame:
        """The patients as a cohort file, which `replay` takes."""
        return cohort_rows(self.study)

    def _stacked(self, frame_of: Callable[[str], pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(
            frame_of(name).with_columns(policy=pl.lit(name)).select("policy", pl.exclude("policy"))
            for name in self.deaths
        )

    @cached_property
    def decision(self) -> Decision:
        """Each strategy against usual care, for 1,000 patients."""
        study, specs = self.study, specs_argument(self.study.specs)
        sets = comparable_by_reward(study.strategies, study.rewards)
        sets.sort(key=lambda names: all(specs[name] != USUAL_CARE for name in names))
        cohort = study.scenario.cohort
        years = f"{cohort.years:g} year{'s' * (cohort.years != 1)}"
        scope = f"For {PEOPLE:,} patients over {years}"
        ranking = Ranking.of(self.comparison, specs, sets)
        return Decision(ranking, DECIDING, scope, PEOPLE / cohort.patients)

    @property
    def _personal(self) -> bool:
        preferences = self.study.scenario.preferences
        return bool(preferences.excisions_per_melanoma or preferences.recalls_per_excision)

    def findings(self) -> list[str]:
        ranking, found = self.decision.ranking, self.decision.findings()
        found[1:1] = groups_worse_off(self.risk_groups, self.decision.subject)
        if verdict := ranking.verdict():
            found.append(
                " ".join([weighing(self.study.rewards, personal=self._personal), *verdict])
            )
        return [*found, *ranking.remarks(), *(self.drawn.findings() if self.drawn else ())]

    def basis(self) -> list[str]:
        study, decision = self.study, self.decision
        melanomas = decision.total(decision.comparator, "melanomas").value
        undrawn = "With --draws 1000, nevisim simulate allows for doubt about the settings too."
        return [
            f"The intervals allow for chance among {study.scenario.cohort.patients:,} simulated "
            "patients, and not for doubt about the model.",
            f"These patients have {melanomas:,.0f} melanomas for every {PEOPLE:,} of them. "
            "In patients at another risk, the balance will differ.",
            *assumed_of_the_ai(study),
            *model_basis(study.scenario, study.own),
            self.drawn.basis() if self.drawn else undrawn,
            "Money is not counted here. The command nevisim economics adds costs.",
        ]

    def descriptions(self) -> dict[str, str]:
        return strategy_descriptions(self.study.scenario, self.study.specs, self.study.own)

    def views(self) -> list[View]:
        cohort = self.study.scenario.cohort
        size = f"{cohort.patients:,} patients over {cohort.years:g} years"
        stages = self.stages.pivot("stage", index="policy", values="melanomas")
        averted = (
            " A melanoma that never began, because its mole was excised, is not counted."
            if self.summary["melanomas_averted"].sum()
            else ""
        )
        in_clinic = "The share in situ in clinic.csv counts only those found under surveillance."
        views = [
            self.decision.view(EVER_FOUND + averted),
            *(self.drawn.views() if self.drawn else ()),
        ]
        if self.study.limited:
            views.append(estimates_view("Queues", self.comparison, QUEUES, INTERVALS))
        scheduled = any(policy.visit_months for policy in self.study.policies.values())
        details = in_detail(
            counts_view(f"Tallies: {size}", self.summary, TALLIES),
            estimates_view(
                f"Outcomes: {size}",
                self.comparison,
                HEALTH,
                f"{INTERVALS} {EVER_FOUND} {in_clinic}",
            ),
            *differences_views(self.comparison, DIFFERENCES),
            counts_view("Stage at detection", stages, {s: s for s in STAGES}),
        )
        return [
            *views,
            *details,
            risk_groups_view(self.risk_groups, detail=not scheduled),
            rewards_view(self.study.rewards, personal=self._personal),
            validation_view(),
            settings_view(self.study.scenario),
        ]

    def brief_notes(self) -> list[str]:
        return study_cautions(self.study)

    def notes(self) -> list[str]:
        return study_notes(self.study)

    def files(self) -> dict[str, pl.DataFrame | pl.LazyFrame | str]:
        tables = {
            "summary.csv": self.summary,
            "clinic.csv": self.clinic,
            "intervals.csv": self.intervals,
            "differences.csv": self.differences,
            "risk_groups.csv": self.risk_groups,
            "stages.csv": self.stages,
            "time_to_detection.csv": self.time_to_detection,
            "survival.csv": self.survival,
            "melanomas.parquet": self.melanomas,
            **(self.drawn.tables() if self.drawn else {}),
        }
        if self.study.limited:
            tables["replications.csv"] = self.replications
        return {
            **{name: table.with_columns(simulated=True) for name, table in tables.items()},
            "rewards.csv": self.study.rewards.to_frame(),
            "scenario.toml": to_toml(self.study.scenario),
        }

    def figures(self) -> Figures:
        from ..outcomes import trade_off
        from ..study import map_figure
        from .figures import curves_figure, stage_figure

        axes = {
            "benign_excised": "Needless excisions",
            "melanomas_in_situ": "Melanomas found in situ",
        }
        found = {"month": "Months since onset", "share_found": "Melanomas found"}
        died = {"year": "Years since entry", "died_of_melanoma": "Patients dead of melanoma"}
        networks = self.study.networks
        maps = {"policy_map": partial(map_figure, self.study, networks[0])} if networks else {}
        return {
            "curve": lambda: trade_off(self.decision, axes, None, True),
            "time_to_detection": lambda: curves_figure(
                "Time to detection", self.time_to_detection.filter(pl.col("month") <= 96), found
            ),
            "stages": lambda: stage_figure(self.stages),
            "survival": lambda: curves_figure("Deaths from melanoma", self.survival, died),
        } | maps
