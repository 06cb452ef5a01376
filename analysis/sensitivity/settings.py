"""Sweeps over a scenario's settings, judged by net benefit."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from ...cohorts.errors import InputError, check_choice
from ...cohorts.model import World
from ...cohorts.scenario import (
    CAPACITIES,
    SETTINGS,
    Distribution,
    Scenario,
    own_key,
    settings_of,
    with_own,
)
from ...policies.specs import PolicySpecs
from ..costing import is_priced, run_in_notes
from ..execution import Runner
from ..interface import Options
from ..study import (
    Own,
    Study,
    chosen_strategies,
    drawn,
    is_option_key,
    strategy_key,
    uncertain,
)
from .decision import too_close_to_call
from .points import (
    Axis,
    Point,
    Switch,
    check_size,
    find_switches,
    grid,
    labelled,
    one_at_a_time,
)
from .setting_axes import interval_of, option_axis, setting_axis
from .setting_result import BEST, CLEAR, TOO_CLOSE, SettingSweepResult
from .setting_sweep import Changes, SettingSweep

UNCERTAIN = "uncertain"  # stands for every setting that has a distribution
REPLICATIONS = "cohort.replications"
MOST_POINTS = 100_000
POINTS_OF_ONE, POINTS_OF_FEW = 9, 5
HALVINGS, PRICE_HALVINGS = 8, 24  # where each look is a simulation, and where it only prices one


def sweep_settings(
    scenario: Scenario,
    policies: PolicySpecs | None,
    ranges: dict[str, Any],
    method: str,
    samples: int | None,
    options: Options,
    runner: Runner,
) -> SettingSweepResult:
    """Vary the settings in `ranges`, or else every setting that has a distribution."""
    if method == "random":
        raise InputError("For random settings, use `nevisim economics --draws`, or --method sobol.")
    world = World.of(scenario)  # a file of scores may settle some distributions
    scenario = world.scenario
    specs, own = chosen_strategies(scenario, policies or None)
    strategies = {name: {"policy": spec, **own[name]} for name, spec in specs.items()}
    if len(own) < 2:
        raise InputError("Net benefit compares strategies: give --policy at least twice.")
    parameters = {key: given.distribution for key, given in uncertain(scenario, own).items()}
    if UNCERTAIN in ranges or not ranges:
        if ranges.pop(UNCERTAIN, None) is not None:
            raise InputError(f"'{UNCERTAIN}' takes no range: each setting has its own.")
        ranges = dict.fromkeys(parameters) | ranges
    if not ranges:
        raise InputError("No setting of this scenario has a distribution. Name some with --vary.")

    # A strategy takes a setting as its own only at the points that vary it for that strategy.
    settings = {key: key for key in settings_of(scenario)} | _own_keys(own)
    for name, setting in product(own, SETTINGS):
        if (key := f"strategies.{name}.{setting}") in ranges:
            settings[key] = own_key(setting)
    for key in ranges:
        if not is_option_key(key):
            check_choice("setting", key, list(settings))
    count = POINTS_OF_FEW
    if method == "one-way":
        count = POINTS_OF_ONE if len(ranges) == 1 else 2
    # Fitting waits until the input has been checked, unless an option's fitted value is needed.
    prepared = cache(partial(Study.prepare, scenario, strategies, options, world))

    def axis_of(key: str, given: Any) -> Axis:
        span = interval_of(parameters[key]) if given is None and key in parameters else given
        if is_option_key(key):
            return option_axis(prepared(), key, span, count)
        return setting_axis(scenario, key, settings[key], span, count)

    axes = [axis_of(key, given) for key, given in ranges.items()]
    if method in ("one-way", "break-even"):
        each = one_at_a_time(axes)
        labels, points = pl.DataFrame(each, ["setting", "value"], orient="row"), _changes(each)
    else:
        shaped = {key: parameters[key] for key in parameters if ranges.get(key, "") is None}
        values = grid(axes) if samples is None else _saltelli(axes, shaped, samples, options.seed)
        labels = pl.DataFrame(values, list(ranges), orient="row").with_columns(
            pl.col(axis.key).round() for axis in axes if axis.whole
        )
        points = labels.to_dicts()
    _check(scenario, own, points)
    if REPLICATIONS in ranges:
        raise InputError(f"{REPLICATIONS} only sets the precision, so it cannot be swept.")

    study = prepared()
    # Every point meets the same patients, even if only some have queues.
    queues = study.limited or any(settings.get(key) in CAPACITIES for key in ranges)
    sweep = SettingSweep(study, runner, scenario.cohort.replications if queues else 1)
    summary = labelled(sweep.appraise(points, "Settings"), labels)
    gains = summary.filter(strategy=sweep.strategy)["lead"].to_numpy()
    indices = _sobol(list(ranges), gains, study.seed) if method == "sobol" else pl.DataFrame()

    vary = {axis.key: None if ranges[axis.key] is None else axis.values.tolist() for axis in axes}
    run = study.run("sweep", vary=vary, method=method, samples=samples)
    run.arguments["source"] = run.arguments.pop("scenario")
    remarks = [*sweep.ledger.notes, *sweep.ledger.noise_notes(), *_overridden(ranges, own)]
    remarks += run_in_notes(scenario, ranges)
    if sum(bool(given.file) for key, given in parameters.items() if key in ranges) > 1:
        remarks.append(
            "Calibrated settings are varied independently here, although the calibration ties them "
            "together. The draws of an economic evaluation vary them jointly."
        )
    return SettingSweepResult(
        method=method,
        axes=axes,
        rows=summary,
        base=sweep.at_base(),
        strategy=sweep.strategy,
        break_evens=_break_even(sweep, axes, summary) if method == "break-even" else [],
        sobol=indices,
        study=study,
        run=run,
        remarks=[*remarks, *runner.notes()],
        replications=sweep.ledger.replications,
    )


def _own_keys(own: Own) -> dict[str, str]:
    """The key of each strategy's own setting, and the setting that it overrides."""
    return {
        strategy_key(s, name): own_key(name) for s, settings in own.items() for name in settings
    }


def _changes(points: Sequence[Point]) -> list[Changes]:
    return [{key: value} for key, value in points]


def _check(scenario: Scenario, own: Own, points: Sequence[Changes]) -> None:
    check_size(len(points), MOST_POINTS)
    for changes in points:
        try:
            one, its_own = drawn(scenario, own, changes)
            for settings in filter(None, its_own.values()):
                with_own(one, settings)
        except InputError as error:
            raise InputError(f"The sweep reaches an impossible scenario. {error}") from error


def _overridden(ranges: Mapping[str, Any], own: Own) -> list[str]:
    return [
        f"{key} is that strategy's own, so {setting} varies only for the others."
        for key, setting in _own_keys(own).items()
        if setting in ranges
    ]


def _break_even(sweep: SettingSweep, axes: Sequence[Axis], summary: pl.DataFrame) -> list[Switch]:
    """Where the best strategy changes, and where its lead sinks into the Monte Carlo error."""

    def verdicts(axis: Axis, points: list[Point]) -> list[dict[str, str]]:
        if points == one_at_a_time([axis]):
            rows = summary.filter(setting=axis.key)
        else:
            rows = sweep.appraise(_changes(points), f"Break-even of {axis.key}")
        close = set(too_close_to_call(rows))
        return [
            {BEST: name, CLEAR: TOO_CLOSE if point in close else name}
            for point, name in rows.filter("best")["point", "strategy"].rows()
        ]

    switches = []
    for axis in axes:
        halvings = PRICE_HALVINGS if is_priced(axis.key) else HALVINGS
        found = find_switches([axis], partial(verdicts, axis), halvings)
        switches += sorted(found, key=lambda switch: switch.value)
    return switches


def _unit_cube(keys: Sequence[str]) -> dict[str, Any]:
    return {"num_vars": len(keys), "names": list(keys), "bounds": [[0, 1]] * len(keys)}


def _saltelli(
    axes: Sequence[Axis], shaped: Mapping[str, Distribution], samples: int, seed: int
) -> Any:
    """Uniform over each range, or by the setting's own distribution where none was given."""
    from SALib.sample import sobol

    if len(axes) < 2 or samples & (samples - 1):
        raise InputError("Sobol indices need two or more settings, and a power of 2 for --samples.")
    check_size(samples * (len(axes) + 2), MOST_POINTS)
    cube = _unit_cube([axis.key for axis in axes])
    shares = sobol.sample(cube, samples, calc_second_order=False, seed=seed)
    columns = [
        shaped[a.key].quantile(share) if a.key in shaped else a.low + share * (a.high - a.low)
        for a, share in zip(axes, shares.T, strict=True)
    ]
    return np.column_stack(columns)


def _sobol(keys: Sequence[str], outcomes: Any, seed: int) -> pl.DataFrame:
    from SALib.analyze import sobol

    if not np.ptp(outcomes):
        raise InputError("These settings never change the net benefit between the strategies.")
    random = np.random.default_rng(seed)  # SALib takes a seed of 0 to mean none
    found = sobol.analyze(
        _unit_cube(keys), outcomes, calc_second_order=False, seed=int(random.integers(1, 2**31))
    )
    frame = pl.DataFrame({"setting": keys}).with_columns(
        first_order=found["S1"],
        first_order_margin=found["S1_conf"],
        total=found["ST"],
        total_margin=found["ST_conf"],
    )
    return frame.sort("total", descending=True, maintain_order=True)
