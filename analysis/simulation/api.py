"""Follow generated patients for years, under several strategies."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.model import T1_MM, Stage, World
from ...cohorts.scenario import DAYS_PER_MONTH, DAYS_PER_YEAR, ScenarioSource
from ...policies.actions import Action
from ...policies.specs import PolicySpecs
from ...simulator.generated import Group, Record, Strategy, in_order_of_entry, map_on_threads
from ...simulator.training import why_not_by_default
from ..execution import Runner
from ..interface import Options, SimulateKeywords, analysis
from ..outcomes import tally
from ..reporting import Progress, no_progress
from ..statistics import MOST_GROUPS, RATES, Comparison, Delay, Ratio, Share, add_to, grouped
from ..study import (
    DEFAULT_POLICIES,
    DrawOptions,
    OutcomeDraws,
    Study,
    check_options,
    draw_parameters,
    scenario_with,
    table_for,
)
from .clinic_figures import ClinicCounts
from .replications import ReplicatedComparison
from .result import Simulation
from .risk_groups import split_by_group
from .thickness import thickness_statistic

LIFETIME_MONTHS = 1300
SURE_OF_A_DEATH = 2000  # patients; so many nearly always need the pass that melanoma spares
MOST_LESIONS_ON_THREADS = 20_000_000  # each thread keeps a chart of them all
STATISTICS = {
    "in_situ_share": Share("melanomas_in_situ", "_found"),
    "months_undetected": Delay("_months", "_onsets"),
    **RATES,
    "mean_visit_wait_days": Ratio("_visit_wait", "visits"),
    "mean_excision_wait_days": Ratio("_excision_wait", "_excisions"),
}


class _GroupOutcomes(NamedTuple):
    """One group's outcomes under one strategy."""

    sums: dict[str, Array]  # each tally, by batch of patients
    melanomas: pl.DataFrame
    deaths: Array  # by cause and month
    cut_short: Array  # the patients whose reward must come from a life that melanoma spared
    clinic: ClinicCounts


@analysis(
    repeats="scenario policies draws draw_patients draw_options",
    writes="summary.csv clinic.csv intervals.csv differences.csv stages.csv stages.svg "
    "survival.csv survival.svg time_to_detection.csv time_to_detection.svg "
    "melanomas.parquet risk_groups.csv rewards.csv scenario.toml curve.svg",
)
def simulate(
    scenario: ScenarioSource = None,
    policies: PolicySpecs | None = None,
    *,
    draws: int | None = None,
    draw_patients: int | None = None,
    draw_options: Mapping[str, Any] | None = None,
    **keywords: Unpack[SimulateKeywords],
) -> Simulation:
    """Tally what each strategy would catch, miss and excise in the same generated patients.

    Args:
        scenario: A TOML file or a `Scenario`. Default: the built-in scenario.
        policies: The strategies, as a list or by name. Each is a policy, or a policy with its own
            clinic settings, as in `{"policy": "change", "routine_interval_days": 183}`. Default:
            the scenario's, or else `usual-care` and four simple ones, with `rl` unless it would
            need training, which a note then says.
        draws: Also show the outcomes across this many draws of the uncertain settings. With the
            same seed, they are the draws of `economics`.
        draw_patients: The patients in each draw, as for `economics`.
        draw_options: Distributions for options of policies, as for `economics`.
        **keywords: The options that analyses share. See `SimulateKeywords`.

    Returns:
        Each strategy's tallies with their intervals, and every melanoma's outcome.

    Raises:
        InputError: If the scenario, a strategy or an option is not valid.
        TypeError: If a keyword is not known.
    """
    options = Options.of(simulate, keywords)
    drawing = DrawOptions.of(draws, draw_patients, draw_options, options.patients)
    chosen = scenario_with(scenario, options)
    world = World.of(chosen)
    left_out = None
    if policies is None and not chosen.strategies:
        table = table_for(options.rewards, world).over_time()
        left_out = why_not_by_default(world, table, options.weighting)
        policies = DEFAULT_POLICIES if left_out else (*DEFAULT_POLICIES, "rl")
    study = Study.prepare(chosen, policies, options, world)
    study = replace(study, remarks=(left_out,)) if left_out else study
    if draws is None:
        return run_study(study, options.progress)
    parameters = drawing.parameters(study.scenario, study.own)
    values, _ = draw_parameters(study.scenario, study.own, parameters, draws, study.seed)
    check_options(study, values)
    base, patients = run_study(study, options.progress), drawing.patients(study)
    with Runner(options) as runner:
        versus = base.decision.comparator
        drawn = OutcomeDraws.run(_patient_counts, study, versus, values, draws, patients, runner)
    return replace(base, drawn=drawn, run=study.run("simulate", **asdict(drawing)))


def run_study(
    study: Study,
    progress: Progress = no_progress,
    follow: Callable[[Group, Strategy], Record] = Group.follow,
    *,
    defer_replications: bool = False,
) -> Simulation:
    """Simulate a prepared study.

    A caller that also wants to watch the decisions gives its own `follow`. One that may never ask
    for intervals can defer the replications that queues call for.
    """
    comparison, melanomas, deaths, clinics = _run_clinic(study, 0, progress, follow)
    if study.limited:
        comparison = ReplicatedComparison(
            comparison.groups, comparison.statistics, partial(_summary, study), study.replications
        )
        if not defer_replications:
            comparison.replicate(progress)
    return Simulation(study, comparison, melanomas, deaths, clinics, study.run("simulate"))


def _summary(study: Study, replication: int) -> pl.DataFrame:
    return _run_clinic(study, replication, no_progress, Group.follow)[0].summary


def _run_clinic(
    study: Study, replication: int, progress: Progress, follow: Callable[[Group, Strategy], Record]
) -> tuple[Comparison, dict[str, pl.DataFrame], dict[str, Array], dict[str, ClinicCounts]]:
    """The totals, and each strategy's melanomas, deaths and counts, in one replication."""
    patients = study.scenario.cohort.patients

    numbers = replication * patients + np.arange(patients)
    if study.limited and follow is Group.follow:  # one who watches gets them in order of number
        numbers = in_order_of_entry(numbers, study.seed)

    sums: dict[str, dict[str, Array]] = {name: {} for name in study.strategies}
    parts: dict[str, list[_GroupOutcomes]] = {name: [] for name in sums}
    deaths = {name: np.zeros((2, LIFETIME_MONTHS), np.int64) for name in sums}
    for result in study.over_groups(partial(_follow_all, study.strategies, follow), numbers):
        for name, part in result.items():
            add_to(sums[name], part.sums)
            deaths[name] += part.deaths
            parts[name].append(part._replace(sums={}, deaths=np.zeros(0)))
        progress("Simulating", sums[name]["patients"].sum() / patients)

    melanomas = {}
    for name, strategy in study.strategies.items():
        if len(cut_short := np.concatenate([part.cut_short for part in parts[name]])):
            for more in study.over_groups(partial(_spared, strategy), cut_short):
                add_to(sums[name], more)
        melanomas[name] = pl.concat(part.melanomas for part in parts[name])
        if study.limited:
            melanomas[name] = melanomas[name].sort("patient", maintain_order=True)

    median = thickness_statistic(melanomas, sums, MOST_GROUPS)
    clinics = {name: ClinicCounts.total(part.clinic for part in parts[name]) for name in parts}
    comparison = Comparison(sums, STATISTICS | {"median_thickness_mm": median})
    return comparison, melanomas, deaths, clinics


def _follow_all(
    strategies: Mapping[str, Strategy], follow: Callable[[Group, Strategy], Record], group: Group
) -> dict[str, _GroupOutcomes]:
    """Return a group's outcomes under each strategy."""
    queued = [name for name, strategy in strategies.items() if strategy.clinic.limited]
    large = len(group.population) >= SURE_OF_A_DEATH
    if not (queued and large) or group.population.lesions.bounds[-1] > MOST_LESIONS_ON_THREADS:
        return {name: _group_outcomes(follow(group, s), group) for name, s in strategies.items()}

    # A clinic with queues cannot be split between threads, but its passes can be.
    def one_pass(job: tuple[str, bool]) -> Any:
        strategy, lethal = strategies[job[0]], job[1]
        return (
            _group_outcomes(follow(group, strategy), group) if lethal else _spared(strategy, group)
        )

    jobs = [*((name, True) for name in strategies), *((name, False) for name in queued)]
    policies = [strategy.policy for strategy in strategies.values()]
    done = dict(zip(jobs, map_on_threads(one_pass, jobs, policies), strict=True))
    outcomes: dict[str, _GroupOutcomes] = {name: done[name, True] for name in strategies}
    for name in queued:
        if len(outcomes[name].cut_short):
            add_to(outcomes[name].sums, done[name, False])
            outcomes[name] = outcomes[name]._replace(cut_short=np.zeros(0, np.int64))
    return outcomes


def _spared(strategy: Strategy, group: Group) -> dict[str, Array]:
    """Return the sums of `_reward_and_delay` over lives that no melanoma cuts short."""
    counts = _reward_and_delay(group.follow(strategy, lethal=False), group)
    counts |= split_by_group(counts, group.population)
    return grouped(counts, group.population.number) | {"patients": np.zeros(1, np.int64)}


def _patient_counts(record: Record, group: Group) -> dict[str, Array]:
    population, melanomas = record.population, record.melanomas
    visits, excisions = record.visits, record.excisions

    def count(patient: Array, values: Array | None = None) -> Array:
        return np.bincount(patient, values, len(population)).astype(np.int64)

    found = melanomas["found"]
    in_situ, thick = melanomas["stage"] == Stage.IN_SITU, melanomas["thickness_mm"] > T1_MM
    done = {name: column[excisions["done"]] for name, column in excisions.items()}
    return tally(record.outcomes, group.rewards, group.tables) | {
        "patient_years": record.end / DAYS_PER_YEAR,
        "years_in_surveillance": np.minimum(record.end, record.source.diary.leaves) / DAYS_PER_YEAR,
        "visits": count(visits["patient"]),
        "recall_visits": count(visits["patient"], visits["recall"]),
        "visits_unserved": record.source.diary.unserved,
        "melanoma_deaths": record.died_of_melanoma,
        "melanoma_deaths_before_horizon": record.death < population.end,
        "melanomas_in_situ": count(melanomas["patient"], found & in_situ),
        "melanomas_over_1mm": count(melanomas["patient"], found & thick),
        "_found": count(melanomas["patient"], found),
        "_visit_wait": count(visits["patient"], visits["days_queued"]),
        "_excisions": count(done["patient"]),
        "_excision_wait": count(done["patient"], done["day"] - done["decided"]),
    }


def _group_outcomes(record: Record, group: Group) -> _GroupOutcomes:
    population, counts = record.population, _patient_counts(record, group)
    killed, in_follow_up = counts["melanoma_deaths"], counts["melanoma_deaths_before_horizon"]
    # A death must never improve the reward. Queues couple patients, so there it affects all.
    cut_short = in_follow_up | (record.source.settings.limited and in_follow_up.any())
    counts |= {
        name: values * ~cut_short for name, values in _reward_and_delay(record, group).items()
    }
    deaths = np.zeros((2, LIFETIME_MONTHS), np.int64)
    np.add.at(deaths, (killed.astype(int), (record.death / DAYS_PER_MONTH).astype(int)), 1)
    counts |= split_by_group(counts | {"patients": np.ones(len(population), int)}, population)
    sums = grouped(counts, population.number)
    return _GroupOutcomes(
        sums, _melanoma_rows(record), deaths, population.number[cut_short], ClinicCounts.of(record)
    )


def _reward_and_delay(record: Record, group: Group) -> dict[str, Array]:
    """Return the tallies, by patient, that an early death from melanoma would flatter."""
    outcomes, onsets = record.outcomes, record.population.melanomas.patient
    return {
        "reward": outcomes.by_patient(outcomes.reward(group.rewards, group.tables)),
        "_months": outcomes.by_patient(outcomes.months),
        "_onsets": np.bincount(onsets, minlength=outcomes.patients),
    }


def _melanoma_rows(record: Record) -> pl.DataFrame:
    melanomas, population = record.melanomas, record.population
    patient, found = melanomas["patient"], melanomas["found"]
    monitored = record.clinic.chart.last_action[melanomas["lesion"]] == Action.MONITOR
    endings = [melanomas[name] for name in ("averted", "caught", "self_detected")]
    columns = {
        "patient": population.number[patient],
        "lesion": melanomas["lesion"] - population.lesions.bounds[patient],
        "outcome": np.select([*endings, monitored], range(4), 4).astype(np.int8),
        "onset_day": melanomas["onset"],
        "removed_day": np.where(found | melanomas["averted"], melanomas["removed"], np.nan),
        "stage": np.where(found, melanomas["stage"], -1),
        "thickness_mm": np.where(found, melanomas["thickness_mm"], np.nan),
        "death_day": record.death[patient],
        "drop_out_day": record.source.diary.leaves[patient],
    }
    kept = melanomas["arisen"] | melanomas["averted"]
    names = list(population.world.scenario.all_groups)
    group = pl.Series("risk_group", names, pl.Enum(names)).gather(population.group[patient[kept]])
    return pl.DataFrame({name: column[kept] for name, column in columns.items()}).hstack([group])
