"""Is a policy worth paying for, how sure is that, and what would change the answer?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...cohorts.errors import InputError
from ...cohorts.files import TableSource
from ...cohorts.scenario import Economics, Scenario, ScenarioSource
from ..costing import Units, style_for
from ..reporting import Progress, Run, no_progress
from ..uncertainty import DrawsAnalysis, parameter_groups, read_draws

if TYPE_CHECKING:
    from ...policies.rewards import RewardsSource
    from ...policies.specs import PolicySpecs
    from .result import CostEffectiveness
    from .side_by_side import SideBySide

MOST_THRESHOLDS = 1000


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
    rewards: "RewardsSource" = "default",
    weighting: str = "natural",
    patients: int | None = None,
    years: float | None = None,
    settings: Mapping[str, Any] | None = None,
    scores: Any = None,
    seed: int | None = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    store: str | Path | None = None,
    progress: Progress = no_progress,
) -> "CostEffectiveness | SideBySide | DrawsAnalysis":
    """Costs, QALYs and ICERs of strategies, in the patients that `simulate` would follow.

    `wtp` is the willingness to pay for a QALY; of several, the first leads.
    `draws` adds parameter uncertainty, and `evppi` names groups of parameters to value together.
    `versus`, a second scenario, or `what_if`, changed settings, is set beside the first.
    `from_run`, an earlier result or its folder, is priced again without simulating.
    `from_draws` is any model's table of draws, with columns cost_NAME and effect_NAME, or a
    list of tables that hold the same draws' columns between them.
    `store` is a folder that keeps finished draws, so that an interrupted run resumes.
    """
    if seed is not None and seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    thresholds, together = _thresholds(wtp), [list(group) for group in evppi]
    simulating = {
        "policy": policies,
        "rewards": None if rewards == "default" else rewards,
        "weighting": None if weighting == "natural" else weighting,
        "draw-patients": draw_patients,
    }
    if from_draws is not None:
        others: dict[str, Any] = {
            "set": settings or None,
            "versus": versus,
            "what-if": what_if or None,
        }
        others |= {"patients": patients, "years": years, "scores": scores, "draws": draws}
        _refuse("from-draws", simulating | others | {"from-run": from_run, "": scenario})
        return _from_draws(from_draws, thresholds or [Economics().willingness_to_pay], together)
    if from_run is not None:
        _refuse("from-run", simulating)

    # Analysing a table of draws needs none of the simulator, which takes a while to load.
    from ..execution import Runner
    from ..study import Study, scenario_with
    from .evaluation import Question, from_ledger, from_scenarios

    def resolved(source: ScenarioSource) -> Scenario:
        return scenario_with(source, settings, patients, years, scores)

    def prepared(chosen: Scenario) -> Study:
        return Study.prepare(chosen, policies, rewards, weighting, seed or 0, device, progress)

    with Runner(workers, scheduler, store, progress) as runner:
        question = Question(thresholds, draws, draw_patients, together, versus, what_if, runner)
        if from_run is not None:
            return from_ledger(from_run, scenario, resolved, seed, question)
        if patients is not None and patients > 1 and draws and draw_patients is None:
            question = replace(question, draw_patients=patients)
        scenarios = question.scenarios(scenario, resolved)
        return from_scenarios(scenarios, policies, seed or 0, prepared, question)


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
    run = Run(
        "economics",
        {"from_draws": names if names[1:] else names[0], "wtp": wtp, "evppi": together},
        inputs,
    )
    return DrawsAnalysis(draws, wtp, parameter_groups(list(draws.parameters), together), units, run)
