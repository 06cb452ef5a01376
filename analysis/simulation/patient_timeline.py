"""One generated patient's history, and the reasons for each decision in it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Unpack

import polars as pl

from ...cohorts.errors import InputError
from ...cohorts.printable import score_text
from ...cohorts.scenario import DAYS_PER_YEAR, ScenarioSource
from ...policies.audit import INPUTS
from ...policies.specs import PolicySpecs
from ..interface import Options, SimulateKeywords, analysis
from ..reporting import Figures, Result, Run, View, listed, rewards_view
from ..study import Study, audit_of, scenario_with, timeline_of
from .assumptions import strategy_descriptions

ARISES = "melanoma arises"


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
        decisions, happened = self.decisions, self.events.filter
        needless = len(happened(event="excision", truth="benign"))
        monitored = decisions.filter(action="monitor")["lesion"].n_unique()
        endings = self._melanomas["Ending"].value_counts().sort("count", "Ending")
        fates = listed([f"{count:,} {ending}" for ending, count in endings.reverse().rows()])
        last = self.events.filter(pl.col("event").str.starts_with("dies")).row(0, named=True)
        return [
            f"Under {self.policy}, simulated patient {self.run.arguments['patient']} has "
            f"{_counted(len(self._melanomas), 'melanoma')}{': ' * bool(fates)}{fates}.",
            f"Surveillance sees lesions at {_counted(decisions['day'].n_unique(), 'visit')}, and "
            f"makes {_counted(needless, 'needless excision')}. It monitors {monitored:,} of the "
            f"{_counted(decisions['lesion'].n_unique(), 'lesion')} that it sees.",
            f"The patient {last['event']}, {last['day'] / DAYS_PER_YEAR:.1f} years after entry.",
        ]

    def basis(self) -> list[str]:
        return [
            "This is one made-up patient. It shows how the policy decides, and not how well: "
            "for that, use nevisim simulate."
        ]

    def descriptions(self) -> dict[str, str]:
        return strategy_descriptions(self.study.scenario, self.study.specs, self.study.own)

    @cached_property
    def _melanomas(self) -> pl.DataFrame:
        """A row for each melanoma, from its start to its end."""
        endings = {"excision": "caught", "found by the patient": "found by the patient"}
        rows = []
        for lesion, onset in self.events.filter(event=ARISES)["lesion", "day"].rows():
            own = self.events.filter(pl.col("truth").str.starts_with("melanoma"), lesion=lesion)
            end = own.filter(pl.col("event").is_in(list(endings)))
            day, event, truth = end["day", "event", "truth"].row(0) if len(end) else (None, "", "")
            left = own["action"].is_in(["dismiss", "monitor"]).sum()
            ending = endings.get(event, "never found")
            rows.append(
                (lesion, onset, left, ending, day, truth.removeprefix("melanoma").strip(", "))
            )
        schema = {
            "Lesion": pl.Int64,
            "Began on day": pl.Int64,
            "Times seen and left": pl.Int64,
            "Ending": pl.String,
            "Removed on day": pl.Int64,
            "Found as": pl.String,
        }
        return pl.DataFrame(rows, schema, orient="row")

    def views(self) -> list[View]:
        lesion, views = self.run.arguments["lesion"], []
        if len(self._melanomas):
            caption = "Days count from entry, so a melanoma with a negative day was already there."
            views.append(View("The patient's melanomas", self._melanomas, caption, lead=True))
        if lesion is None:
            plain = (pl.col("action") == "dismiss") & (pl.col("truth") == "benign")
            shown = self.events.filter(~(plain & pl.col("changed").is_null()).fill_null(False))
            caption = "Benign lesions that were simply dismissed are left out."
            views.append(View("Events", _worded(shown), caption, importance=_importance(shown)))
        else:
            shown = self.events.filter(pl.col("lesion").fill_null(lesion) == lesion)
            views.append(View("Events", _worded(shown), importance=_importance(shown)))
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


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}" if count else f"no {thing}"


def _importance(events: pl.DataFrame) -> list[float]:
    """Melanomas and the patient's own fate come first, then excisions, then changes."""
    grave = pl.col("truth").str.starts_with("melanoma").fill_null(True)
    happened = pl.col("action").is_null()  # and was not merely decided
    notable = ((pl.col("action") == "excise") | pl.col("changed")).fill_null(False)
    return (
        events.select(4 * grave.cast(int) + 2 * happened.cast(int) + notable).to_series().to_list()
    )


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
