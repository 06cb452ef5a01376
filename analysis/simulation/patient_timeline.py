"""One generated patient's history, and the reasons for each decision in it."""

from dataclasses import dataclass, replace
from typing import Any, Unpack

import polars as pl

from ...cohorts.errors import InputError
from ...cohorts.printable import score_text
from ...cohorts.scenario import ScenarioSource
from ...policies.audit import INPUTS
from ...policies.specs import PolicySpecs
from ..interface import Options, SimulateKeywords, analysis
from ..reporting import Figures, Result, Run, View, rewards_view
from ..study import Study, audit_of, scenario_with, timeline_of


@analysis(repeats="scenario policy patient lesion", writes="timeline.csv audit.csv")
def timeline(
    scenario: ScenarioSource = None,
    policy: PolicySpecs = "rl",
    *,
    patient: int = 0,
    lesion: int | None = None,
    **keywords: Unpack[SimulateKeywords],
) -> "PatientTimeline":
    """Follow one of the patients that `simulate` generates, with the reasons for each decision.

    Args:
        scenario: A TOML file or a `Scenario`. Default: the built-in scenario.
        policy: One strategy, given as for `simulate`.
        patient: The patient's number, from 0.
        lesion: The number of a lesion whose every input the report should show.
        **keywords: The options that analyses share. See `SimulateKeywords`.

    Returns:
        The patient's events, and the inputs and values behind each decision.

    Raises:
        InputError: If there is no such patient or lesion, or an argument is not valid.
        TypeError: If a keyword is not known.
    """
    options = Options.of(timeline, keywords)
    study = Study.prepare(scenario_with(scenario, options), policy, options)
    if len(study.strategies) != 1:
        raise InputError("A timeline follows one policy.")
    name = next(iter(study.strategies))
    events, decisions = timeline_of(study, patient, name), audit_of(study, patient, name)
    if lesion is not None and lesion not in decisions["lesion"]:
        raise InputError(f"No visit of patient {patient} showed a lesion {lesion}.")
    run = study.run("timeline", patient=patient, lesion=lesion)
    run.arguments["policy"] = run.arguments.pop("policies")
    return PatientTimeline(study, name, events, decisions, run)


@dataclass
class PatientTimeline(Result):
    """`events` has all that happened. `decisions` has each one's inputs, values and table."""

    study: Study
    policy: str
    events: pl.DataFrame
    decisions: pl.DataFrame
    run: Run
    title = "One patient's timeline"
    simulated = True

    def findings(self) -> list[str]:
        decisions, found = self.decisions, self.events.filter(event="melanoma arises")
        counts = {
            "Visits": decisions["day"].n_unique(),
            "lesions seen": decisions["lesion"].n_unique(),
            "lesions monitored": decisions.filter(action="monitor")["lesion"].n_unique(),
            "excisions": len(self.events.filter(event="excision")),
            "melanomas": len(found),
        }
        worded = "; ".join(f"{what}: {count:,}" for what, count in counts.items())
        return [f"Simulated patient {self.run.arguments['patient']} under {self.policy}. {worded}."]

    def views(self) -> list[View]:
        lesion = self.run.arguments["lesion"]
        plain = (pl.col("action") == "dismiss") & (pl.col("truth") == "benign")
        plain = (plain & pl.col("changed").is_null()).fill_null(False)
        if lesion is None:
            caption = "Benign lesions that were simply dismissed are left out."
            views = [View("Events", _worded(self.events.filter(~plain)), caption)]
        else:
            shown = self.events.filter(pl.col("lesion").fill_null(lesion) == lesion)
            views = [View("Events", _worded(shown))]
            inputs = self.decisions.filter(lesion=lesion).select(INPUTS)
            short = inputs.drop("recall", "score", "changed", "monitored")
            views.append(View(f"What else was known of lesion {lesion}", _worded(short)))
        table = self.study.rewards
        if len(self.decisions):
            cells = self.decisions.select(pl.col("^reward_.*$")).head(1).to_numpy().reshape(2, -1)
            table = replace(table, values=cells[:, :-2], time=cells[:, -2:])
        return [*views, rewards_view(table)]

    def notes(self) -> list[str]:
        notes = ["The patient is simulated. The policy never sees the truth.", *self.study.notes]
        if "value_excise" in self.decisions.columns:
            notes.append("A value is the reward that the policy expects from then on.")
        return notes

    def files(self) -> dict[str, pl.DataFrame]:
        tables = {"timeline.csv": self.events, "audit.csv": self.decisions}
        return {name: table.with_columns(simulated=True) for name, table in tables.items()}

    def figures(self) -> Figures:
        from ..study import map_figure

        if not self.study.policies[self.policy].reads_score:
            return {}
        return {"policy_map": lambda: map_figure(self.study, self.policy)}


def _worded(frame: pl.DataFrame) -> pl.DataFrame:
    def cell(value: Any, column: str) -> str:
        if column.endswith("score") and value is not None:
            return score_text(value)
        if isinstance(value, bool):
            return "yes" if value else "no"
        return f"{value:z.3f}" if isinstance(value, float) else "" if value is None else str(value)

    return pl.DataFrame(
        {c.name.replace("_", " ").capitalize(): [cell(v, c.name) for v in c] for c in frame}
    )
