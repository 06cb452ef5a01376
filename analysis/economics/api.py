"""Is a policy worth paying for, how sure is that, and what would change the answer?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, overload

import numpy as np

from ...cohorts.errors import InputError
from ...cohorts.files import TableSource
from ...cohorts.scenario import THRESHOLD, Economics, Scenario, ScenarioSource
from ..costing import Units
from ..interface import EconomicsKeywords, Options, analysis
from ..reporting import Run, style_for
from ..uncertainty import DrawsAnalysis, ResearchOptions, parameter_groups, read_draws

if TYPE_CHECKING:
    from ...policies.specs import PolicySpecs
    from .result import CostEffectiveness
    from .side_by_side import SideBySide

MOST_THRESHOLDS = 1000
RESEARCH_DRAWS = 1000


class _Keywords(EconomicsKeywords, total=False):
    """The keywords that do not change which kind of result `economics` returns."""

    wtp: float | Sequence[float] | None
    draws: int | None
    draw_patients: int | None
    evppi: Sequence[Sequence[str]]
    draw_options: Mapping[str, Any] | None
    evsi: str | Sequence[str] | None
    trial: str | Sequence[str] | None
    sample_size: int | Sequence[int] | None
    trial_arms: Sequence[str] | None
    trial_years: float | None
    population: float | None
    decision_years: int | None
    population_discount: float | None
    study_cost: float | Sequence[float] | None
    participant_cost: float | Sequence[float] | None
    from_run: "str | Path | CostEffectiveness | None"


@overload
def economics(
    scenario: ScenarioSource = None,
    policies: "PolicySpecs | None" = None,
    **keywords: Unpack[_Keywords],
) -> "CostEffectiveness": ...
@overload
def economics(
    scenario: ScenarioSource = None,
    policies: "PolicySpecs | None" = None,
    *,
    what_if: Mapping[str, Any],
    versus: ScenarioSource = None,
    **keywords: Unpack[_Keywords],
) -> "SideBySide": ...
@overload
def economics(
    scenario: ScenarioSource = None,
    policies: "PolicySpecs | None" = None,
    *,
    versus: str | Path | Mapping[str, Any] | Scenario,
    **keywords: Unpack[_Keywords],
) -> "SideBySide": ...
@overload
def economics(
    *, from_draws: "TableSource | Sequence[TableSource]", **keywords: Unpack[_Keywords]
) -> DrawsAnalysis: ...
@overload  # for arguments that may be None
def economics(
    scenario: ScenarioSource = None,
    policies: "PolicySpecs | None" = None,
    *,
    versus: ScenarioSource = None,
    what_if: Mapping[str, Any] | None = None,
    from_draws: "TableSource | Sequence[TableSource] | None" = None,
    **keywords: Unpack[_Keywords],
) -> "CostEffectiveness | SideBySide | DrawsAnalysis": ...
@analysis(
    repeats="scenario policies wtp draws draw_patients evppi versus what_if from_run from_draws "
    "draw_options evsi trial sample_size trial_arms trial_years population decision_years "
    "population_discount study_cost participant_cost",
    writes="cea.csv summary.csv increments.csv breakdown.csv budget.csv monte_carlo.csv "
    "net_benefit.csv outcomes.csv threshold_price.csv subgroups.csv stratification.csv "
    "inputs.csv cheers.csv validation.csv results.xlsx subgroups.svg "
    "scenario.toml ledger.json ledger_melanomas.parquet ledger_patients.parquet "
    "ledger_services.parquet plane.svg costs.svg budget.svg",
)
def economics(
    scenario: ScenarioSource = None,
    policies: "PolicySpecs | None" = None,
    *,
    wtp: float | Sequence[float] | None = None,
    draws: int | None = None,
    draw_patients: int | None = None,
    evppi: Sequence[Sequence[str]] = (),
    draw_options: Mapping[str, Any] | None = None,
    evsi: str | Sequence[str] | None = None,
    trial: str | Sequence[str] | None = None,
    sample_size: int | Sequence[int] | None = None,
    trial_arms: Sequence[str] | None = None,
    trial_years: float | None = None,
    population: float | None = None,
    decision_years: int | None = None,
    population_discount: float | None = None,
    study_cost: float | Sequence[float] | None = None,
    participant_cost: float | Sequence[float] | None = None,
    versus: ScenarioSource = None,
    what_if: Mapping[str, Any] | None = None,
    from_run: "str | Path | CostEffectiveness | None" = None,
    from_draws: "TableSource | Sequence[TableSource] | None" = None,
    **keywords: Unpack[EconomicsKeywords],
) -> "CostEffectiveness | SideBySide | DrawsAnalysis":
    """Costs, QALYs and ICERs of strategies, in the patients that `simulate` would follow.

    Args:
        scenario: A TOML file or a `Scenario`. Default: the built-in scenario.
        policies: The strategies, as for `simulate`.
        wtp: The willingness to pay for a QALY. Of several, the first leads. Default: the
            scenario's.
        draws: Draw the uncertain settings this many times, for a probabilistic analysis.
        draw_patients: The patients in each draw. Default: the cohort if its size was set, or
            else 2,000.
        evppi: Groups of parameters, each of which is valued as if it were learnt together.
        draw_options: Distributions for options of policies, by keys such as
            `strategies.NAME.policy.OPTION`. The base case keeps the given or fitted values.
        evsi: Studies to value, such as `"A:binomial"`, `"A,B:binomial"` for two arms,
            `"A:poisson"` or `"A:normal=SD"`, where A and B are drawn parameters. This, `trial`
            and `population` each make 1,000 draws unless `draws` is given.
        trial: Virtual trials to value, each named by its outcomes, as in
            `"benign_excised,invasive_melanomas"`.
        sample_size: The sizes of each arm to try. Default: five from 50 to 1,000.
        trial_arms: The strategies of the trial, with the control first. Default: the only two.
        trial_years: The length of the trial. Default: 3.
        population: The new patients each year for whom the decision is made.
        decision_years: For how many years it is made. Default: 10.
        population_discount: The yearly rate at which later patients are discounted. Default:
            the scenario's rate for effects, or 0 with `from_draws`.
        study_cost: The fixed cost of every study, or of each in `evsi` and then in `trial`.
        participant_cost: The further cost of each participant, given in the same way.
        versus: A second scenario to set beside the first.
        what_if: Changed settings to set beside the first scenario, by dotted key.
        from_run: An earlier result or its folder, to price again without simulating. The seed
            is then that run's, unless one is given.
        from_draws: Any model's table of draws, with the columns `cost_NAME` and `effect_NAME`,
            or a list of tables that hold the same draws' columns between them.
        **keywords: The options that analyses share. See `EconomicsKeywords`.

    Returns:
        A `CostEffectiveness`. With `versus` or `what_if` it is a `SideBySide`, and with
        `from_draws` a `DrawsAnalysis`.

    Raises:
        InputError: If an argument is not valid, or would have no effect.
        TypeError: If a keyword is not known.
    """
    options = Options.of(economics, keywords)
    thresholds, together = _thresholds(wtp), [list(group) for group in evppi]
    research = ResearchOptions.of(
        evsi=evsi,
        trial=trial,
        sample_size=sample_size,
        trial_arms=trial_arms,
        trial_years=trial_years,
        population=population,
        decision_years=decision_years,
        population_discount=population_discount,
        study_cost=study_cost,
        participant_cost=participant_cost,
    )
    simulating = {
        "policy": policies,
        "rewards": None if options.rewards == "default" else options.rewards,
        "weighting": None if options.weighting == "natural" else options.weighting,
        "draw-patients": draw_patients,
        "draw-option": draw_options or None,
        "trial": trial or None,
    }
    if from_draws is not None:
        others = {
            "set": options.settings or None,
            "versus": versus,
            "what-if": what_if or None,
            "patients": options.patients,
            "years": options.years,
            "scores": options.scores,
            "draws": draws,
            "from-run": from_run,
            "": scenario,
        }
        _refuse("from-draws", simulating | others)
        return _from_draws(
            from_draws, thresholds or [Economics().willingness_to_pay], together, research
        )
    if from_run is not None:
        _refuse("from-run", simulating)

    # Analysing a table of draws needs none of the simulator, which takes a while to load.
    from ..execution import Runner
    from ..study import DrawOptions
    from .evaluation import PsaOptions, from_ledger, from_scenarios, scenarios_compared

    if draws is None and research.arguments():
        draws = RESEARCH_DRAWS
    patients = options.patients if from_run is None else None
    if thresholds:  # so that policies are fitted for the threshold that they are judged by
        if THRESHOLD in (what_if or {}):
            raise InputError(
                f"--wtp holds for both scenarios, so a what-if cannot change {THRESHOLD}."
            )
        options = replace(options, settings={**(options.settings or {}), THRESHOLD: thresholds[0]})
    drawing = DrawOptions.of(draws, draw_patients, draw_options, patients)
    with Runner(options) as runner:
        psa = PsaOptions(thresholds, drawing, together, research, runner)
        if from_run is not None:
            seed = keywords.get("seed")
            return from_ledger(from_run, scenario, versus, what_if, options, seed, psa)
        scenarios = scenarios_compared(scenario, versus, what_if, options)
        return from_scenarios(scenarios, policies, options, psa)


def _refuse(option: str, others: Mapping[str, Any]) -> None:
    for name, value in others.items():
        if value is not None:
            what = f"--{name}" if name else "a scenario"
            raise InputError(f"--{option} simulates nothing, so {what} would have no effect.")


def _thresholds(wtp: float | Sequence[float] | None) -> list[float]:
    values = list(dict.fromkeys(np.ravel([] if wtp is None else wtp).astype(float).tolist()))
    for value in values:
        if not 0 <= value < np.inf:
            raise InputError(f"Willingness to pay must be a number from 0 up, not {value:g}.")
    if len(values) > MOST_THRESHOLDS:
        raise InputError(f"Give at most {MOST_THRESHOLDS:,} values of willingness to pay.")
    return values


def _from_draws(
    given: "TableSource | Sequence[TableSource]",
    wtp: list[float],
    together: list[list[str]],
    asked: ResearchOptions,
) -> DrawsAnalysis:
    sources = list(given) if isinstance(given, list | tuple) else [given]
    draws = read_draws(*sources)
    units = Units(
        money_style=style_for([np.ptp(draws.cost.mean(axis=1)) or draws.cost.max()], 3),
        effect_style=style_for([np.ptp(draws.effect.mean(axis=1)) or draws.effect.max()], 3),
    )
    inputs = tuple(Path(source) for source in sources if isinstance(source, str | Path))
    names = list(map(str, inputs)) if len(inputs) == len(sources) else ["<a table in memory>"]
    arguments = {"from_draws": names if names[1:] else names[0], "wtp": wtp, "evppi": together}
    run = Run("economics", arguments | asked.arguments(), inputs)
    if asked.arguments() and len(draws) < 2:
        raise InputError("The value of research needs two draws or more.")
    research = asked.plan(draws.parameters, draws.strategies, 0)
    groups = parameter_groups(list(draws.parameters), together + research.groups)
    return DrawsAnalysis(draws.less_noise(), wtp, groups, units, run, draws, research)
