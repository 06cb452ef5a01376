"""A simulated run, kept so that it can be priced again."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError, check_version
from ...cohorts.files import read_input
from ...cohorts.model import Stage
from ...cohorts.scenario import (
    BUILT_IN_MONEY,
    CAPACITIES,
    Scenario,
    left_behind,
    own_amounts,
    own_settings,
    read_scenario,
    scenario_argument,
    settings_of,
    value_of,
    with_own,
)
from ...policies.specs import kind_of, specs_argument
from ...simulator.generated import Group
from ..reporting import Progress, no_progress
from ..simulation import FEWEST_REPLICATIONS
from ..study import Study
from ..valuation import PROFILE, History, Service

FORMAT_VERSION = 2  # 2 adds each patient's profile
INDEX = "ledger.json"
PATIENTS = "ledger_patients.parquet"
TABLES = {  # each one's columns, by the field of `History` that they hold
    PATIENTS: {"other_death": "other_death_day"},
    "ledger_services.parquet": {"patient": "patient", "day": "day", "service": "service"},
    "ledger_melanomas.parquet": {
        "melanoma_patient": "patient",
        "found": "day",
        "stage": "stage",
        "clock": "risk_from_day",
    },
}
# Costs and QALYs turn on a few late melanomas, and with fewer expected, intervals fell short.
FEWEST_EXPECTED_MELANOMAS = 100
NOT_IN_A_RUN_IN = ("clinic.drop_out", *CAPACITIES)
STALE_NOTE = "Queues tie patients together, so Monte Carlo errors are too small."  # stored by 0.1.0

Patients = Array | slice  # some of a run's patients: a mask, or `EVERYONE`
EVERYONE = slice(None)


def is_priced(key: str) -> bool:
    """Whether a setting acts only after the simulation."""
    section = key.split(".")[-2] if key.startswith("strategies.") else key.partition(".")[0]
    return section in ("economics", "survival")


def simulated_differences(one: Scenario, other: Scenario) -> Iterator[str]:
    """Yield the settings in which two scenarios differ so that they need separate simulations."""
    for key in settings_of(one) | settings_of(other):
        if not is_priced(key) and value_of(one, key) != value_of(other, key):
            yield key
    if list(one.groups) != list(other.groups):  # a patient's group is stored as its position
        yield "groups"
    if _clinics(one) != _clinics(other):
        yield "strategies"


def run_in_notes(scenario: Scenario, keys: Iterable[str]) -> list[str]:
    """Warn that a change to everyone's care also changes an established cohort's past."""
    of_care = (key for key in keys if key.startswith(("clinic.", "doctor.", "photographs.")))
    key = next((key for key in of_care if key not in NOT_IN_A_RUN_IN), "")
    if not (key and scenario.cohort.years_established):
        return []
    return [
        f"A change to {key} also applies to the patients' earlier years of usual care. For a "
        "switch that is made now, make it one strategy's own setting."
    ]


def _clinics(scenario: Scenario) -> dict[str, dict[str, Any]]:
    return {
        name: {key: value for key, value in strategy.items() if not is_priced(key)}
        for name, strategy in scenario.strategies.items()
    }


@dataclass(frozen=True)
class Ledger:
    """Each strategy's history, with the scenario that it came from.

    With queues it holds several replications of the clinic, one cohort after another.
    """

    scenario: Scenario
    histories: dict[str, History]  # this and the next two are by strategy
    policies: dict[str, str]
    own: dict[str, dict[str, Any]]
    seed: int
    notes: list[str]
    replications: int
    personal: tuple[str, ...] = ()  # the strategies that book each patient's own interval

    @classmethod
    def of(
        cls, study: Study, progress: Progress = no_progress, replications: int | None = None
    ) -> Self:
        """Give `replications` to meet the same patients as another study, which has queues."""
        replications = replications or study.replications
        patients, groups, done = replications * study.scenario.cohort.patients, [], 0
        for group in study.over_groups(partial(histories_of, study), np.arange(patients)):
            groups.append(group)
            done += len(next(iter(group.values())))
            progress("Simulating", done / patients)
        histories = {n: History.joined([group.pop(n) for group in groups]) for n in study.specs}
        notes = study.notes
        if for_table := [name for name, goal in study.goals.items() if goal.objective == "reward"]:
            how = "which approximates" if study.given_rewards is study.economic else "and not"
            notes.append(
                f"These pursue the reward table {study.rewards.name}, {how} net benefit: "
                f"{', '.join(for_table)}. None learnt from the patients who are priced."
            )
        specs = specs_argument(study.specs)
        personal = tuple(name for name, policy in study.policies.items() if policy.visit_months)
        stored = study.own, study.seed, notes, replications, personal
        return cls(study.scenario, histories, specs, *stored)

    @cached_property
    def limited(self) -> bool:
        return any(with_own(self.scenario, own).clinic.limited for own in self.own.values())

    @property
    def patients(self) -> int:
        """The number of patients in all replications together."""
        return self.replications * self.scenario.cohort.patients

    @property
    def profiles(self) -> Array | None:
        """Each patient's `PROFILE`, unless the run was stored by 0.1.0."""
        return next(iter(self.histories.values())).profiles

    @property
    def too_small(self) -> str | None:
        """Why the run cannot measure its own Monte Carlo error, and what would help."""
        if self.limited and self.replications < FEWEST_REPLICATIONS:
            return (
                "queues tie patients together. Simulate again with cohort.replications of at "
                f"least {FEWEST_REPLICATIONS}."
            )
        if too_few_melanomas(self.scenario, self.patients):
            return f"these patients have too few melanomas. Use more {self.independent_units}."
        return None

    def too_few_among(self, patients: Patients) -> bool:
        """Whether a subgroup has too few melanomas to measure its Monte Carlo error."""
        if isinstance(patients, slice) or not self.scenario.melanoma.rate:
            return False
        found = (patients[history.melanoma_patient].sum() for history in self.histories.values())
        return bool(max(found) < FEWEST_EXPECTED_MELANOMAS)

    @property
    def attainable(self) -> list[str]:
        """The strategies that a clinic could adopt: all but a bound that is told the truth."""
        real = [name for name, spec in self.policies.items() if not kind_of(spec).traits.told_truth]
        return real or list(self.policies)

    @property
    def independent_units(self) -> str:
        """What is independent in this run, so that more of them shrink its error."""
        return "replications" if self.limited else "patients"

    def noise_notes(self) -> list[str]:
        if self.too_small:
            return [f"The run's Monte Carlo errors are withheld: {self.too_small}"]
        if not self.limited:
            return []
        return [
            f"Queues tie patients together, so means are over {self.replications} independent "
            "replications of the clinic, and Monte Carlo errors come from their spread."
        ]

    def under(self, scenario: Scenario) -> Self:
        """The same events, with this scenario's prices and survival."""
        for key in simulated_differences(self.scenario, scenario):
            raise InputError(
                f"A stored run cannot be priced with another '{key}': that changes what happens. "
                "Only the economics and survival settings may differ, unless you simulate again."
            )
        own = {
            name: own_settings(given)
            for name, given in scenario.strategies.items()
            if name in self.own and given != self.scenario.strategies[name]
        }
        old, new = self.scenario.economics, scenario.economics
        kept = own_amounts({name: given for name, given in self.own.items() if name not in own})
        if kept and old.money != new.money:
            raise left_behind(kept, old, new)
        return replace(self, scenario=scenario, own=self.own | own)

    def files(self) -> dict[str, pl.DataFrame | str]:
        index = {
            "format_version": FORMAT_VERSION,
            "scenario": scenario_argument(self.scenario),
            "policies": self.policies,
            "own": self.own,
            "seed": self.seed,
            "notes": self.notes,
            "replications": self.replications,
            "personal": self.personal,
        }
        tables: dict[str, pl.DataFrame] = {}
        for file, columns in TABLES.items():
            tables[file] = pl.concat(
                pl.DataFrame(
                    {column: getattr(history, field) for field, column in columns.items()}
                ).with_columns(strategy=pl.lit(position, pl.UInt16))
                for position, history in enumerate(self.histories.values())
            )
        if self.profiles is not None:
            profiles = pl.concat([pl.DataFrame(self.profiles)] * len(self.histories))
            tables[PATIENTS] = tables[PATIENTS].hstack(profiles)
        return {INDEX: json.dumps(index, indent=2) + "\n", **tables}


def too_few_melanomas(scenario: Scenario, patients: int) -> bool:
    rate = scenario.melanoma.rate * scenario.followed.relative_risk
    return 0 < patients * scenario.cohort.years * rate < FEWEST_EXPECTED_MELANOMAS


def histories_of(study: Study, group: Group) -> dict[str, History]:
    return {
        name: History.of(group.follow(strategy, lethal=False))
        for name, strategy in study.strategies.items()
    }


def ledger_files(folder: Path) -> tuple[Path, ...]:
    return tuple(folder / name for name in (INDEX, *TABLES))


def read_ledger(folder: Path) -> Ledger:
    """Read the ledger that `economics` saved in a folder."""
    if not (folder / INDEX).is_file():
        raise InputError(f"{folder} has no {INDEX}. Give a folder from `nevisim economics --out`.")
    try:
        index = json.loads(read_input(folder / INDEX))
        check_version("stored run", index["format_version"], FORMAT_VERSION)
        scenario, policies = _stored_scenario(index["scenario"]), dict(index["policies"])
        fields: dict[str, dict[str, Any]] = {name: {} for name in policies}
        for file, columns in TABLES.items():
            table = pl.read_parquet(read_input(folder / file))
            for position, own in enumerate(fields.values()):
                rows = table.filter(strategy=position)
                own |= {field: rows[column].to_numpy() for field, column in columns.items()}
                if file == PATIENTS and "age" in rows.columns:
                    own["profiles"] = rows[list(PROFILE.names or ())].to_numpy(structured=True)
        horizon = scenario.cohort.horizon
        histories = {name: History(**own, horizon=horizon) for name, own in fields.items()}
        replications = int(index.get("replications", 1))
        patients = replications * scenario.cohort.patients
        if not all(_fits(history, patients, scenario) for history in histories.values()):
            raise ValueError(f"its tables do not belong with its {INDEX}")
        own_by_name = {name: dict(index["own"][name]) for name in policies}
        seed, notes = int(index["seed"]), [note for note in index["notes"] if note != STALE_NOTE]
        stored = own_by_name, seed, notes, replications, tuple(index.get("personal", ()))
        return Ledger(scenario, histories, policies, *stored)
    except (OSError, KeyError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"The stored run in {folder} cannot be read: {error}") from error


def _stored_scenario(stored: dict[str, Any]) -> Scenario:
    """A run from 0.1.0 had no photographs to pay for, and took any currency as one to one."""
    prices, then = stored.get("economics", {}), {"economics.photography_cost": 0}
    if prices and f"{prices['price_year']} {prices['currency']}" != BUILT_IN_MONEY:
        then["economics.conversion_rate"] = 1
    return read_scenario(then | stored)


def _fits(history: History, patients: int, scenario: Scenario) -> bool:
    counts = [
        (history.patient, patients),
        (history.melanoma_patient, patients),
        (history.service, len(Service)),
        (history.stage, len(Stage)),
    ]
    if history.profiles is not None:
        counts.append((history.profiles["group"], len(scenario.all_groups)))
    in_order = (history.melanoma_patient[1:] >= history.melanoma_patient[:-1]).all()
    in_range = all(((codes >= 0) & (codes < count)).all() for codes, count in counts)
    return bool(len(history) == patients and in_order and in_range)
