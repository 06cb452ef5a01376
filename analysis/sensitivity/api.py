"""Which reward or assumption would change the answer?"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from ...cohorts.errors import InputError, check_choice
from ...cohorts.scenario import THRESHOLD, changed
from ...policies.rewards import RewardsSource, RewardTable, read_rewards, rewards_argument
from ...policies.specs import PolicySpecs
from ..execution import Runner
from ..interface import Options, SweepKeywords, analysis
from ..replay import as_cohort, table_in_force
from ..reporting import Run, listed
from ..study import as_scenario, table_for
from .cells import Tables, cell_axes, is_cell, median_table, read_tables, same_cells
from .points import Vary, check_size, grid, ranges_by_key
from .reward_sweep import RewardSweep
from .setting_result import SettingSweepResult
from .settings import sweep_settings
from .studies import has_several_visits, personal_cells, prepare_study
from .table_result import RewardSweepResult
from .tables import at_random, cut_to_trained_range, given_tables, one_way, together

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
    wtp: float | None = None,
    **keywords: Unpack[SweepKeywords],
) -> RewardSweepResult | SettingSweepResult:
    """Find which reward, or which setting of a scenario, would change the answer.

    A sweep over reward tables reports each policy's tallies, and one over settings reports each
    strategy's net benefit, melanomas and excisions. With neither `vary` nor `tables`, every cell of
    the table goes from half to twice its value.

    Args:
        source: A cohort, as for `replay`, or a scenario, as for `simulate`.
        policies: The policies to compare. For tables, the default is `expected-reward` on a
            cohort, and on a scenario its strategies or else `rl`.
        vary: A range for each cell or each setting, as in `{"melanoma.dismiss": "-40:-2"}`. An
            option of a policy counts as a setting, with the key `strategies.NAME.policy.OPTION`.
        method: `"one-way"` or `"two-way"`; for cells also `"random"`, and for settings also
            `"break-even"` or `"sobol"`.
        samples: The number of random tables (1,000), or of Sobol base samples (128).
        tables: Whole tables to compare: a folder, `"paper-experts"`, a list or a dictionary.
        wtp: The willingness to pay for a QALY, for a sweep over settings.
        **keywords: The options that analyses share. See `SweepKeywords`. `rewards` is the base
            table; with `tables`, it is their median by default.

    Returns:
        The outcomes at each point, what matters most, and where the answer changes.

    Raises:
        InputError: If a key, range or table is not valid, or if options do not go together.
    """
    options = Options.of(sweep, keywords)
    check_choice("method", method, METHODS)
    ranges = ranges_by_key(vary)
    of_settings = [key for key in ranges if key == "uncertain" or not is_cell(key)]
    if samples is not None and method not in SAMPLES:
        raise InputError("--samples goes with --method random or sobol.")
    if (samples := SAMPLES.get(method) if samples is None else samples) is not None:
        if samples < LEAST_SAMPLES:
            raise InputError(f"--samples must be at least {LEAST_SAMPLES}, not {samples}.")
        check_size(samples)
    if tables is not None and (ranges or method != "one-way"):
        raise InputError("--tables gives whole tables: leave out --vary and --method.")
    if 0 < len(of_settings) < len(ranges):
        raise InputError("Vary either cells of the reward table or settings, not both at once.")

    by_benefit = bool(of_settings) or (not ranges and method in OF_SETTINGS)
    scenario = as_scenario(source, options, wanted=by_benefit)
    if not by_benefit and (method in OF_SETTINGS or wtp is not None):
        raise InputError(
            "Net benefit, break-even and Sobol indices are for a scenario's settings. "
            "Reward tables take --method one-way, two-way or random."
        )
    with Runner(options) as runner:
        if scenario is not None and by_benefit:
            if wtp is not None:
                scenario = changed(scenario, {THRESHOLD: wtp})
            return sweep_settings(scenario, policies, ranges, method, samples, options, runner)
        source = scenario or as_cohort(source, options.columns)
        policies = policies or ((scenario.strategies or "rl") if scenario else "expected-reward")

        def start(base: RewardTable) -> RewardSweep:
            study = prepare_study(source, policies, replace(options, rewards=base))
            return RewardSweep(study, runner)

        timed, personal = has_several_visits(source), personal_cells(source)
        options = replace(options, rewards=table_for(options.rewards, source))
        if tables is not None:
            base = None if keywords.get("rewards") is None else options.rewards
            result = _over_given_tables(start, read_tables(tables), base, timed=timed)
        else:
            result = _over_cells(start, options, ranges, personal, method, samples, timed=timed)
    if personal:
        result.remarks.append(
            f"For most patients, their own preferences set {listed(list(personal))}."
        )
    return result


def _over_given_tables(
    start: Callable[[RewardTable], RewardSweep],
    given: dict[str, RewardTable],
    rewards: "RewardsSource | None",
    *,
    timed: bool,
) -> RewardSweepResult:
    in_force = {name: table_in_force(table, several_visits=timed) for name, table in given.items()}
    if rewards is None:
        tables = list(in_force.values())
        rewards = median_table(tables) if same_cells(tables) else next(iter(given.values()))
    base = read_rewards(rewards)
    if len({table.diagnostic for table in [base, *given.values()]}) > 1:
        raise InputError("Diagnosis tables and management tables cannot be swept together.")
    sweep = start(base)
    swept = given_tables(sweep, in_force)
    files = [table.source for table in given.values() if table.source]
    named = {name: rewards_argument(table) for name, table in given.items()}
    run = _record(sweep, files, method="one-way", samples=None, vary=None, tables=named)
    return RewardSweepResult("tables", swept, sweep.base_result, run, sweep.runner.notes())


def _over_cells(
    start: Callable[[RewardTable], RewardSweep],
    options: Options,
    ranges: dict[str, Any],
    personal: dict[str, str],
    method: str,
    samples: int | None,
    *,
    timed: bool,
) -> RewardSweepResult:
    base = read_rewards(options.rewards)
    points = {1: POINTS_OF_ONE, 2: POINTS_OF_TWO}.get(len(ranges), POINTS_OF_MANY)
    if taken := [key for key in ranges if key in personal]:
        raise InputError(
            f"Patients' own {personal[taken[0]]} sets {taken[0]}, so varying that cell would "
            "mislead. Vary another, or leave out that preference."
        )
    axes = cell_axes(table_in_force(base, several_visits=timed), ranges, points, timed=timed)
    if not (axes := [axis for axis in axes if axis.key not in personal]):
        raise InputError("Patients' own preferences set every cell that could be varied.")
    pairs = grid(axes) if method == "two-way" else None  # refused before any fitting
    sweep = start(base)
    if pairs is not None:
        swept = together(sweep, axes, pairs)
    elif samples is not None:
        swept = together(sweep, axes, at_random(sweep, axes, samples, options.seed))
    else:
        axes = [cut_to_trained_range(sweep, a) if ranges.get(a.key) is None else a for a in axes]
        swept = one_way(sweep, axes)
    vary = {axis.key: axis.values.tolist() for axis in axes}
    run = _record(sweep, [], method=method, samples=samples, vary=vary, tables=None)
    remarks = sweep.runner.notes()
    if sweep.trained_ranges and pairs is None:
        remarks.insert(0, "Only tables in the range that rl was trained on were tried.")
    return RewardSweepResult(method, swept, sweep.base_result, run, remarks)


def _record(sweep: RewardSweep, files: list[Path], **asked: Any) -> Run:
    """The base case's record, as one of `sweep` with these further files and arguments."""
    base = sweep.base_result.run
    arguments = dict(base.arguments)
    arguments["source"] = arguments.pop("scenario" if "scenario" in arguments else "cohort")
    inputs = tuple(dict.fromkeys([*base.inputs, *files]))
    return replace(base, function="sweep", arguments=arguments | asked, inputs=inputs)
