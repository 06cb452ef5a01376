"""Is a policy worth paying for, how sure is that, and what would change the answer?"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, overload

import numpy as np

from ...cohorts.errors import InputError
from ...cohorts.files import TableSource
from ...cohorts.scenario import Economics, Scenario, ScenarioSource
from ..costing import Units, style_for
from ..interface import EconomicsKeywords, Options, analysis
from ..reporting import Run
from ..uncertainty import DrawsAnalysis, parameter_groups, read_draws

if TYPE_CHECKING:
    from ...policies.specs import PolicySpecs
    from .result import CostEffectiveness
    from .side_by_side import SideBySide

MOST_THRESHOLDS = 1000


class _Keywords(EconomicsKeywords, total=False):
    """The keywords that do not change which kind of result `economics` returns."""

    wtp: float | Sequence[float] | None
    draws: int | None
    draw_patients: int | None
    evppi: Sequence[Sequence[str]]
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
    repeats="scenario policies wtp draws draw_patients evppi versus what_if from_run from_draws",
    writes="cea.csv summary.csv increments.csv breakdown.csv budget.csv monte_carlo.csv "
    "net_benefit.csv outcomes.csv threshold_price.csv subgroups.csv stratification.csv "
    "inputs.csv cheers.csv results.xlsx "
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
            else 1,000.
        evppi: Groups of parameters, each of which is valued as if it were learnt together.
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
    simulating = {
        "policy": policies,
        "rewards": None if options.rewards == "default" else options.rewards,
        "weighting": None if options.weighting == "natural" else options.weighting,
        "draw-patients": draw_patients,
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
        return _from_draws(from_draws, thresholds or [Economics().willingness_to_pay], together)
    if from_run is not None:
        _refuse("from-run", simulating)

    # Analysing a table of draws needs none of the simulator, which takes a while to load.
    from ..execution import Runner
    from .evaluation import PsaOptions, from_ledger, from_scenarios, scenarios_compared

    if from_run is None and draws and draw_patients is None and (options.patients or 0) > 1:
        draw_patients = options.patients
    with Runner(options) as runner:
        psa = PsaOptions(thresholds, draws, draw_patients, together, runner)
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
    given: "TableSource | Sequence[TableSource]", wtp: list[float], together: list[list[str]]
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
    run = Run("economics", arguments, inputs)
    return DrawsAnalysis(draws, wtp, parameter_groups(list(draws.parameters), together), units, run)
