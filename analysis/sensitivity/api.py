"""Which reward or assumption would change the answer?"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...cohorts.errors import InputError, check_choice
from ...cohorts.scenario import Scenario, changed
from ...policies.rewards import RewardsSource, RewardTable, read_rewards, rewards_argument
from ...policies.specs import PolicySpecs, named
from ...simulator.recorded import Timeline
from ..execution import Runner
from ..interface import Options, analysis
from ..replay import as_cohort, replay
from ..reporting import Progress, Result, Run, no_progress
from ..simulation import simulate
from ..study import as_scenario
from . import points as sweep_points, tables as sweep_tables
from .cells import Tables, cell_axes, is_cell, median_table, read_tables
from .outcomes import Subject, Tallier
from .points import Vary
from .settings import sweep_settings
from .table_result import TableSweep

METHODS = ("one-way", "two-way", "random", "break-even", "sobol")
OF_SETTINGS = ("break-even", "sobol")
SAMPLES = {"random": 1000, "sobol": 128}
LEAST_SAMPLES = 8
POINTS_OF_ONE, POINTS_OF_TWO, POINTS_OF_MANY = 21, 11, 5  # in a range, by the cells varied


@analysis(
    repeats="source policies vary method samples tables wtp",
    writes="sweep.csv rewards.csv scenario.toml",
)
def sweep(
    source: Any = None,
    policies: PolicySpecs | None = None,
    *,
    vary: Vary = None,
    method: str = "one-way",
    samples: int | None = None,
    tables: Tables | None = None,
    rewards: "RewardsSource | None" = None,
    weighting: str = "natural",
    folds: int = 5,
    seed: int = 0,
    device: str = "auto",
    columns: Mapping[str, str] | None = None,
    settings: Mapping[str, Any] | None = None,
    patients: int | None = None,
    years: float | None = None,
    scores: Any = None,
    wtp: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    store: str | Path | None = None,
    progress: Progress = no_progress,
) -> Result:
    """Outcomes over many reward tables, or net benefit over a scenario's settings.

    `source` is a cohort, as for `replay`, or a scenario, as for `simulate`. `vary` gives a range
    for each cell or setting, as in `{"melanoma.dismiss": "-40:-2"}`; `tables` gives whole tables.
    With neither, every cell goes from half to twice its value.
    """
    check_choice("method", method, METHODS)
    ranges = sweep_points.ranges_by_key(vary)
    of_settings = [key for key in ranges if key == "uncertain" or not is_cell(key)]
    if samples is not None and method not in SAMPLES:
        raise InputError("--samples goes with --method random or sobol.")
    if (samples := SAMPLES.get(method) if samples is None else samples) is not None:
        if samples < LEAST_SAMPLES:
            raise InputError(f"--samples must be at least {LEAST_SAMPLES}, not {samples}.")
        sweep_points.check_size(samples)
    if tables is not None and (ranges or method != "one-way"):
        raise InputError("--tables gives whole tables: leave out --vary and --method.")
    if 0 < len(of_settings) < len(ranges):
        raise InputError("Vary either cells of the reward table or settings, not both at once.")

    by_benefit = bool(of_settings) or (not ranges and method in OF_SETTINGS)
    shared = Options(
        settings=settings,
        patients=patients,
        years=years,
        scores=scores,
        workers=workers,
        scheduler=scheduler,
        store=store,
        progress=progress,
    )
    scenario = as_scenario(source, shared, wanted=by_benefit)
    if not by_benefit and (method in OF_SETTINGS or wtp is not None):
        raise InputError(
            "Net benefit, break-even and Sobol indices are for a scenario's settings. "
            "Reward tables take --method one-way, two-way or random."
        )
    options: dict[str, Any] = {"weighting": weighting, "seed": seed, "device": device}
    asked = {"method": method, "samples": samples}
    with Runner(shared) as runner:
        if scenario is not None and by_benefit:
            if wtp is not None:
                scenario = changed(scenario, {"economics.willingness_to_pay": wtp})
            options["rewards"] = "default" if rewards is None else rewards
            return sweep_settings(scenario, policies, ranges, method, samples, options, runner)
        if scenario is None:
            specs, cohort = named(policies or "expected-reward"), as_cohort(source, columns)
            subject = Subject(replay, cohort, specs, options | {"folds": folds})
        else:
            specs = named(policies or scenario.strategies or "rl")
            subject = Subject(simulate, scenario, specs, options)
        return _over_tables(subject, rewards, ranges, tables, asked, runner)


def _over_tables(
    subject: Subject,
    rewards: "RewardsSource | None",
    ranges: dict[str, Any],
    tables: Tables | None,
    asked: dict[str, Any],
    runner: Runner,
) -> TableSweep:
    timed = isinstance(subject.source, Scenario) or Timeline.of(subject.source).several_visits

    def priced(table: RewardTable) -> RewardTable:
        return table.over_time() if timed and not table.diagnostic else table

    given = {} if tables is None else read_tables(tables)
    in_force = {name: priced(table) for name, table in given.items()}
    median = median_table(list(in_force.values())) if given else None
    base = read_rewards(
        rewards if rewards is not None else median or next(iter(given.values()), "default")
    )
    method = "tables" if given else asked["method"]
    if len({table.diagnostic for table in [base, *given.values()]}) > 1:
        raise InputError("Diagnosis tables and management tables cannot be swept together.")
    if given:
        tallier = Tallier(subject, base, runner)
        alike = median_table([tallier.base, *in_force.values()]) is not None
        swept = sweep_tables.given_tables(tallier, in_force, alike=alike)
    else:
        points = {1: POINTS_OF_ONE, 2: POINTS_OF_TWO}.get(len(ranges), POINTS_OF_MANY)
        axes = cell_axes(priced(base), ranges, points, timed=timed)
        if method == "two-way":
            values = sweep_points.grid(axes)
        tallier = Tallier(subject, base, runner)
        if method == "one-way":
            axes = [
                a if ranges.get(a.key) is not None else sweep_tables.answerable(tallier, a)
                for a in axes
            ]
            swept = sweep_tables.one_way(tallier, axes)
        else:
            if method == "random":
                values = sweep_tables.at_random(tallier, axes, asked["samples"])
            swept = sweep_tables.together(tallier, axes, values)

    usual: Run = tallier.usual.run
    arguments = dict(usual.arguments)
    arguments["source"] = arguments.pop("scenario" if "scenario" in arguments else "cohort")
    arguments |= asked | {
        "vary": None if given else {axis.key: axis.values.tolist() for axis in swept.axes},
        "tables": {name: rewards_argument(table) for name, table in given.items()} or None,
    }
    files: Sequence[Path] = [table.source for table in given.values() if table.source]
    inputs = tuple(dict.fromkeys([*usual.inputs, *files]))
    run = Run("sweep", arguments, inputs, usual.details, scenario_files=usual.scenario_files)
    remarks = runner.notes()
    if tallier.trained and method in ("one-way", "random"):
        remarks.insert(0, "Only tables in the range that rl was trained on were tried.")
    return TableSweep(method, swept, tallier.base, tallier.usual, run, remarks)
