"""Train `rl` on a scenario, and try it on patients that training never met."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import polars as pl

from ...cohorts.errors import InputError
from ...cohorts.files import saving
from ...cohorts.scenario import ScenarioSource
from ...policies.rewards import TERMS, RewardsSource, TableRange
from ...policies.rl import ALL_CLINICS, RlPolicy, Schedule
from ...simulator.training import tables_in_force, train_rl
from ..interface import Options, TrainKeywords, analysis
from ..reporting import Figures, Result, Run, View
from ..study import Study, scenario_with
from .api import run_study
from .result import Simulation

MOST_ROUNDS, MOST_TRIAL_PATIENTS = 10_000, 10_000


@analysis(repeats="scenario rounds discount all_clinics")
def train(
    scenario: ScenarioSource = None,
    *,
    rewards: "RewardsSource | None" = None,
    rounds: int | None = None,
    discount: float = Schedule.discount,
    all_clinics: bool = False,
    out: str | Path | None = None,
    **keywords: Unpack[TrainKeywords],
) -> "TrainedNetwork":
    """Train `rl` for one scenario, starting from the shipped network.

    Args:
        scenario: A TOML file or a `Scenario`. Default: the built-in scenario.
        rewards: Train for this one reward table. Default: for the whole range of tables.
        rounds: The number of rounds of collecting experience and fitting to it. Default: 12, or
            100 for `all_clinics`.
        discount: The yearly rate at which later rewards count less.
        all_clinics: Train from nothing across the whole range of clinics, as the shipped network
            was trained. The scenario then only says which clinic the saved network is told of.
        out: A `.safetensors` file to save the network in.
        **keywords: The options that analyses share. See `TrainKeywords`.

    Returns:
        The network, and a trial of it on patients that training never met.

    Raises:
        InputError: If an argument is not valid, or `out` cannot be written.
        TypeError: If a keyword is not known.
    """
    options = Options.of(train, {**keywords, "rewards": rewards})
    seed, device, progress = options.seed, options.device, options.progress
    schedule = ALL_CLINICS if all_clinics else Schedule()
    rounds = schedule.rounds if rounds is None else rounds
    if not 1 <= rounds <= MOST_ROUNDS:
        raise InputError(f"rounds must be from 1 to {MOST_ROUNDS:,}, not {rounds}.")
    if not 0 <= discount <= 1:
        raise InputError(f"discount is a yearly rate from 0 to 1, not {discount}.")
    if out is not None and Path(out).suffix != ".safetensors":
        raise InputError(f"The name of a saved network ends in .safetensors, unlike {out}.")
    chosen = scenario_with(scenario, options)
    study = Study.prepare(chosen, "change", options)
    cells = tables_in_force(study.world, study.rewards)
    tables = TableRange()
    if rewards is not None or tables.outside(cells):
        tables = TableRange.around(cells, 0.01 * (cells != cells[0]).any())

    schedule = replace(schedule, rounds=rounds, discount=discount)
    run = study.run("train", rounds=rounds, discount=discount, all_clinics=all_clinics)
    # A file that cannot be saved is refused before the long work.
    with nullcontext() if out is None else saving(Path(out), run.files_read) as staged:
        policy = train_rl(
            study.world,
            study.rewards,
            tables,
            schedule,
            seed,
            device,
            progress,
            all_clinics=all_clinics,
            afresh=all_clinics,
        )
        if staged:
            policy.save(staged)
    del run.arguments["policies"], run.arguments["weighting"]  # `train` takes neither
    if rewards is None:
        run.arguments["rewards"] = None
    both = replace(
        study,
        specs=study.specs | {"rl": "rl"},
        own=study.own | {"rl": {}},
        policies=study.policies | {"rl": policy},
    )
    if not chosen.clinic.limited:
        both = both.under({"cohort.patients": min(chosen.cohort.patients, MOST_TRIAL_PATIENTS)})
    return TrainedNetwork(policy, run_study(both, progress), run)


@dataclass
class TrainedNetwork(Result):
    """`policy` is the network. `trial` sets it beside the tuned `change` rule, on new patients."""

    policy: RlPolicy
    trial: Simulation
    run: Run
    title = "Training of rl"
    simulated = True

    def findings(self) -> list[str]:
        return self.trial.findings()

    def basis(self) -> list[str]:
        return self.trial.basis()

    def descriptions(self) -> dict[str, str]:
        return self.trial.descriptions()

    def brief_notes(self) -> list[str]:
        return self.trial.brief_notes()

    def views(self) -> list[View]:
        tables = self.policy.table_range
        reach = {
            "The price of": list(TERMS),
            "From": [f"{low:zg}" for low in tables.low],
            "To": [f"{high:zg}" for high in tables.high],
        }
        return [View("Reward tables covered", pl.DataFrame(reach)), *self.trial.views()]

    def notes(self) -> list[str]:
        return self.trial.notes()

    def files(self) -> Mapping[str, pl.DataFrame | pl.LazyFrame | str]:
        return self.trial.files()

    def figures(self) -> Figures:
        return {"policy_map": (figures := self.trial.figures())["policy_map"]} | figures
