"""From scenarios, or a stored run, to an economic result. Input is checked before any work."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ...cohorts.errors import InputError
from ...cohorts.model import DYNAMICS, World
from ...cohorts.scenario import (
    DEFAULT,
    Scenario,
    ScenarioSource,
    changed,
    converted_prices,
    read_scenario,
    scenario_argument,
    value_of,
    with_file,
    with_own,
)
from ...policies.specs import PolicySpecs, kind_of
from ..costing import Appraisal, Ledger, is_priced, ledger_files, read_ledger, simulated_differences
from ..execution import Runner
from ..interface import Options
from ..reporting import Run
from ..study import (
    DrawOptions,
    Own,
    Study,
    check_options,
    chosen_strategies,
    draw_parameters,
    replications_for,
    scenario_with,
)
from ..uncertainty import (
    PsaPlan,
    ResearchOptions,
    Uncertainty,
    VirtualTrial,
    parameter_groups,
    repriced_draws,
    simulated_draws,
)
from .result import CostEffectiveness
from .side_by_side import SideBySide

PHOTOGRAPHS = "economics.photography_cost"
MOST_VISITS = 200_000_000  # all are held in memory, to be priced again


@dataclass(frozen=True)
class PsaOptions:
    """The thresholds to judge by, and how to run the probabilistic sensitivity analysis, if any."""

    wtp: list[float]
    drawing: DrawOptions
    together: list[list[str]]  # groups of parameters for EVPPI
    research: ResearchOptions
    runner: Runner

    def __post_init__(self) -> None:
        if self.drawing.draws is None and self.together:
            raise InputError("Groups for --evppi need --draws N.")

    def plan(self, scenario: Scenario, own: Own, seed: int, *, stored: bool) -> PsaPlan | None:
        """Draw the parameters. A `stored` run can only be priced again, so it draws fewer."""
        parameters, draws = self.drawing.parameters(scenario, own), self.drawing.draws
        if draws is None:
            return None
        held = [key for key in parameters if stored and not is_priced(key)]
        parameters = {key: parameters[key] for key in parameters if key not in held}
        if not parameters:
            raise InputError("--draws has nothing to draw in a stored run: no price is uncertain.")
        values, redrawn = draw_parameters(scenario, own, parameters, draws, seed)
        research = self.research.plan(values, list(own), scenario.economics.effect_discount_rate)
        groups = parameter_groups(list(parameters), self.together + research.groups)
        if research.trial_design and any(
            with_own(scenario, own[name]).clinic.limited for name in own
        ):
            raise InputError("A virtual trial needs independent patients: remove the capacity.")
        return PsaPlan(draws, parameters, values, groups, redrawn, held, research)

    def evaluate(
        self, ledger: Ledger, study: Study | None, plan: PsaPlan | None, run: Run
    ) -> CostEffectiveness:
        """Price the base case and each draw, simulating again only where a draw needs it."""
        wtp = self.wtp or [ledger.scenario.economics.willingness_to_pay]
        base = Appraisal(ledger, wtp[0])
        if plan is None:
            return CostEffectiveness(base, wtp, None, run)
        if self.research.arguments() and len(ledger.attainable) < len(ledger.policies):
            raise InputError(
                "A strategy that is told every diagnosis would win whatever a study found. "
                "Leave it out to value research."
            )
        if study:
            check_options(study, plan.values)
            if design := plan.research.trial_design:
                design.check_networks(study)
        if study is None or all(map(is_priced, plan.parameters)):
            sampled = repriced_draws(ledger, plan.values, plan.draws, self.runner)
        else:
            patients = self.drawing.patients(study)
            sampled = simulated_draws(study, plan.values, plan.draws, patients, self.runner)
        if study and (design := plan.research.trial_design):
            trial = VirtualTrial.run(design, study, plan.values, plan.draws, self.runner)
            plan = replace(plan, research=replace(plan.research, trial=trial))
        uncertainty = Uncertainty(plan, sampled, base, self.runner.notes())
        return CostEffectiveness(base, wtp, uncertainty, run)

    def arguments(self) -> dict[str, Any]:
        asked = {"wtp": self.wtp, **asdict(self.drawing), "evppi": self.together}
        return asked | self.research.arguments()


def scenarios_compared(
    source: ScenarioSource,
    versus: ScenarioSource,
    what_if: Mapping[str, Any] | None,
    options: Options,
) -> list[Scenario]:
    """Return the scenario, and the second one if there is one. The options apply to both."""
    first = scenario_with(source, options)
    if versus is None and not what_if:
        return [first]
    second = changed(first if versus is None else scenario_with(versus, options), what_if or {})
    for key in ("cohort.patients", "economics.currency", "economics.price_year"):
        if value_of(first, key) != value_of(second, key):
            raise InputError(f"Scenarios that are set side by side need the same {key}.")
    return [first, second]


def from_scenarios(
    scenarios: list[Scenario], policies: PolicySpecs | None, options: Options, psa: PsaOptions
) -> CostEffectiveness | SideBySide:
    """Simulate and price one or two scenarios. Two that differ only in prices share a run."""
    worlds = list(map(World.of, scenarios))  # a file of scores may settle some distributions
    scenarios = [world.scenario for world in worlds]
    chosen = [(scenario, *chosen_strategies(scenario, policies)) for scenario in scenarios]
    # Scenarios side by side meet the same patients, even if only one has queues.
    replications, plans = max(replications_for(scenario, own) for scenario, _, own in chosen), []
    for scenario, specs, own in chosen:
        _check_size(scenario, specs, own, replications)
        plans.append(psa.plan(scenario, own, options.seed, stored=False))
    first, second = scenarios[0], scenarios[-1]
    same_events = not any(simulated_differences(first, second))
    simulated = worlds[:1] if same_events else worlds
    studies = [Study.prepare(world.scenario, policies, options, world) for world in simulated]
    results: list[CostEffectiveness] = []
    for at, plan in enumerate(plans):
        if at and same_events:
            world, own = replace(studies[0].world, scenario=second), chosen[1][2]
            study = replace(studies[0], world=world, own=own)
            ledger = replace(results[0].base.ledger, scenario=second, own=own)
        else:
            study, ledger = studies[at], Ledger.of(studies[at], options.progress, replications)
        results.append(psa.evaluate(ledger, study, plan, study.run("economics", **psa.arguments())))
    return _together(results)


def from_ledger(
    stored: str | Path | CostEffectiveness,
    source: ScenarioSource,
    versus: ScenarioSource,
    what_if: Mapping[str, Any] | None,
    options: Options,
    seed: int | None,
    psa: PsaOptions,
) -> CostEffectiveness | SideBySide:
    """Price a stored run again. Without a `seed`, parameters are drawn with the run's own."""
    if isinstance(stored, str | Path):
        ledger, name, inputs = read_ledger(Path(stored)), str(stored), ledger_files(Path(stored))
    elif isinstance(stored, CostEffectiveness):
        ledger, name, inputs = stored.base.ledger, "<a run in memory>", ()
    else:
        raise InputError(
            "from_run takes the result of `economics` for one scenario, or its folder."
        )
    second = None if versus is None else _prices_from(versus, ledger)
    scenarios = scenarios_compared(_prices_from(source, ledger), second, what_if, options)
    ledgers = [ledger.under(scenario) for scenario in scenarios]
    if seed not in (None, ledger.seed) and psa.drawing.draws is None:
        raise InputError(f"The stored run's patients come from seed {ledger.seed}, not {seed}.")
    seed = ledger.seed if seed is None else seed
    plans = [psa.plan(each.scenario, each.own, seed, stored=True) for each in ledgers]
    results = []
    for each, plan in zip(ledgers, plans, strict=True):
        arguments = {"from_run": name, "scenario": scenario_argument(each.scenario), "seed": seed}
        given = tuple(Path(s) for s in (source, versus) if isinstance(s, str | Path))
        run = Run("economics", arguments | psa.arguments(), inputs, scenario_files=given)
        results.append(psa.evaluate(each, None, plan, run))
    return _together(results)


def _together(results: list[CostEffectiveness]) -> CostEffectiveness | SideBySide:
    if len(results) == 1:
        return results[0]
    first, second = (result.run for result in results)
    arguments = first.arguments | {"versus": second.arguments["scenario"]}
    if first.arguments.get("policies") != second.arguments.get("policies"):
        arguments["policies"] = None  # each scenario names its own
    inputs = tuple(dict.fromkeys(first.inputs + second.inputs))
    details = first.details | {"versus": second.details}
    scenario_files = first.scenario_files + second.scenario_files
    run = Run("economics", arguments, inputs, details, scenario_files=scenario_files)
    return SideBySide(results[0], results[1], run)


def _prices_from(source: ScenarioSource, ledger: Ledger) -> Scenario:
    """The stored scenario with all of a source's prices, and any other setting that it states."""
    stored = ledger.scenario
    if source is None:
        return stored
    given, blank = read_scenario(source), _with_prices_of(DEFAULT, stored)
    by_default = given.uncertainty.get(PHOTOGRAPHS) == DEFAULT.uncertainty[PHOTOGRAPHS]
    if ledger.profiles is None and (by_default or "photography_cost" in converted_prices(given)):
        given = changed(given, {PHOTOGRAPHS: 0})  # 0.1.0 stored the run, which took none
    if isinstance(source, str | Path):
        stated = with_file(blank, Path(source))
    elif isinstance(source, Mapping):
        stated = changed(blank, source)
    else:  # a `Scenario` cannot tell a default from a value that was left out
        keys = {*simulated_differences(given, DEFAULT)} & {*simulated_differences(given, stored)}
        stated = changed(blank, {k: value_of(given, k) for k in keys - {"groups", "strategies"}})
    # The stored run's file of scores may have settled these, where a source has the default.
    fitted = {
        key: stored.uncertainty.get(key, value_of(stored, key))
        for key in (f"scores.{name}" for name in DYNAMICS if stored.scores.files)
        if stated.uncertainty.get(key) == DEFAULT.uncertainty[key]
    }
    priced = _with_prices_of(given, changed(stated, fitted))
    return priced.model_copy(update={"strategies": given.strategies or stored.strategies})


def _with_prices_of(priced: Scenario, scenario: Scenario) -> Scenario:
    """Strategies are left out, since their own prices may be in another currency."""
    uncertainty = {key: given for key, given in scenario.uncertainty.items() if not is_priced(key)}
    uncertainty |= {key: given for key, given in priced.uncertainty.items() if is_priced(key)}
    prices = {"economics": priced.economics, "survival": priced.survival}
    return scenario.model_copy(update=prices | {"uncertainty": uncertainty, "strategies": {}})


def _check_size(scenario: Scenario, specs: dict[str, Any], own: Own, replications: int) -> None:
    cohort = scenario.cohort
    inviting = [name for name in own if kind_of(specs[name]).traits.invites]
    clinics = [with_own(scenario, own[name]).clinic for name in inviting]
    each = sum(cohort.horizon / clinic.routine_interval_days for clinic in clinics)
    visits = replications * cohort.patients * each
    if visits > MOST_VISITS:
        fewer = "replications or patients" if replications > 1 else "patients"
        raise InputError(
            f"Pricing holds at most {MOST_VISITS:,} routine visits, and these strategies book "
            f"{visits:,.0f}. Use fewer {fewer}: --draws simulates any number, a draw at a time."
        )
