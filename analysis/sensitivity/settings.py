"""Sweeps over a scenario's settings, judged by net benefit."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, get_args

import numpy as np
import polars as pl

from ...cohorts.errors import InputError, check_choice
from ...cohorts.scenario import SETTINGS, Distribution, Scenario, own_key, value_of, with_own
from ...policies.specs import PolicySpecs, named
from ..costing import is_priced
from ..execution import Runner
from ..interface import Options
from ..study import DEFAULT_POLICIES, Study, split_strategy
from ..uncertainty import Own, drawn, strategy_key, uncertain
from . import points as sweep_points
from .net_benefit import Appraiser, Changes
from .points import Axis, Switch
from .setting_result import BEST, CLEAR, TOO_CLOSE, SettingSweep, unclear

UNCERTAIN = "uncertain"  # stands for every setting that has a distribution
USUAL_RANGE = (0.75, 1.25)  # times the value of a setting that has none (assumption)
CAPACITIES = ("clinic.visits_per_day", "clinic.excisions_per_day")
REPLICATIONS = "cohort.replications"
MOST_POINTS = 100_000
POINTS_OF_ONE, POINTS_OF_FEW = 9, 5
HALVINGS = {True: 24, False: 8}  # by whether the setting is only priced


def sweep_settings(
    scenario: Scenario,
    policies: PolicySpecs | None,
    ranges: dict[str, Any],
    method: str,
    samples: int | None,
    options: dict[str, Any],
    runner: Runner,
) -> SettingSweep:
    if method == "random":
        raise InputError("For random settings, use `nevisim economics --draws`, or --method sobol.")
    strategies = named(policies or scenario.strategies or DEFAULT_POLICIES)
    own = {name: split_strategy(name, spec)[1] for name, spec in strategies.items()}
    for name, key in product(own, SETTINGS):  # varying one strategy's setting makes it its own
        if f"strategies.{name}.{key}" in ranges and key not in map(own_key, own[name]):
            own[name] = own[name] | {key.removeprefix("clinic."): value_of(scenario, key)}
            strategies[name] = {"policy": split_strategy(name, strategies[name])[0], **own[name]}
    if len(own) < 2:
        raise InputError("Net benefit compares strategies: give --policy at least twice.")
    parameters = {key: given.distribution for key, given in uncertain(scenario, own).items()}
    if UNCERTAIN in ranges or not ranges:
        if ranges.pop(UNCERTAIN, None) is not None:
            raise InputError(f"'{UNCERTAIN}' takes no range: each setting has its own.")
        ranges = dict.fromkeys(parameters) | ranges
    if not ranges:
        raise InputError("No setting of this scenario has a distribution. Name some with --vary.")

    settings = {key: key for key in SETTINGS} | _own_keys(own)
    for key in ranges:
        check_choice("setting", key, list(settings))
    types = {key: SETTINGS[settings[key]].annotation for key in ranges}
    kinds = {key: {kind, *get_args(kind)} for key, kind in types.items()}
    whole = [key for key in ranges if int in kinds[key]]
    count = POINTS_OF_FEW
    if method == "one-way":
        count = POINTS_OF_ONE if len(ranges) == 1 else 2
    axes = []
    for key, given in ranges.items():
        if not kinds[key] & {int, float}:
            raise InputError(f"{key} is not a number, so it cannot be swept.")
        span = _usual_range(scenario, key, parameters) if given is None else given
        values = sweep_points.axis(key, span, count).values
        axes.append(sweep_points.axis(key, values.round() if key in whole else values, count))

    if method in ("one-way", "break-even"):
        places = [(axis.key, value) for axis in axes for value in axis.values.tolist()]
        labels, points = pl.DataFrame(places, ["setting", "value"], orient="row"), _each(places)
    else:
        shaped = {key: parameters[key] for key in parameters if ranges.get(key, "") is None}
        values = (
            sweep_points.grid(axes)
            if samples is None
            else _saltelli(axes, shaped, samples, options["seed"])
        )
        labels = pl.DataFrame(values, list(ranges), orient="row").with_columns(
            pl.col(whole).round()
        )
        points = labels.to_dicts()
    _check(scenario, own, points)
    if REPLICATIONS in ranges:
        raise InputError(f"{REPLICATIONS} only sets the precision, so it cannot be swept.")

    study = Study.prepare(scenario, strategies, Options(**options, progress=runner.progress))
    # Every point meets the same patients, even if only some have queues.
    queues = study.limited or any(settings[key] in CAPACITIES for key in ranges)
    appraise = Appraiser(study, runner, scenario.cohort.replications if queues else 1)
    rows = appraise(points, "Settings")
    summary = pl.DataFrame([rows["point"], *labels[rows["point"]], *rows.drop("point")])
    switches = _break_even(appraise, axes, rows, whole) if method == "break-even" else []
    gains = summary.filter(strategy=appraise.strategy)["incremental_net_benefit"].to_numpy()
    indices = _sobol(list(ranges), gains, study.seed) if method == "sobol" else pl.DataFrame()

    vary = {axis.key: None if ranges[axis.key] is None else axis.values.tolist() for axis in axes}
    run = study.run("sweep", vary=vary, method=method, samples=samples)
    run.arguments["source"] = run.arguments.pop("scenario")
    remarks = [*appraise.ledger.notes, *appraise.ledger.noise_notes()]
    return SettingSweep(
        method, axes, summary, appraise.at_base(), appraise.strategy, switches, indices, study, run,
        [*remarks, *_overridden(ranges, own), *runner.notes()], appraise.ledger.replications,
    )  # fmt: skip


def _own_keys(own: Own) -> dict[str, str]:
    """The key of each strategy's own setting, and the setting that it overrides."""
    return {
        strategy_key(s, name): own_key(name) for s, settings in own.items() for name in settings
    }


def _usual_range(scenario: Scenario, key: str, distributions: Mapping[str, Distribution]) -> str:
    if key in distributions:
        return ":".join(f"{distributions[key].quantile(share):.4g}" for share in (0.025, 0.975))
    if not (value := value_of(scenario, key) if key in SETTINGS else None):
        raise InputError(f"{key} needs a range, as in {key}=LOW:HIGH.")
    most = next((rule.le for rule in SETTINGS[key].metadata if hasattr(rule, "le")), np.inf)
    return ":".join(str(min(value * times, most)) for times in USUAL_RANGE)


def _each(places: Sequence[tuple[str, float]]) -> list[Changes]:
    return [{key: value} for key, value in places]


def _check(scenario: Scenario, own: Own, points: Sequence[Changes]) -> None:
    sweep_points.check_size(len(points), MOST_POINTS)
    for changes in points:
        try:
            one, its_own = drawn(scenario, own, changes)
            for settings in filter(None, its_own.values()):
                with_own(one, settings)
        except InputError as error:
            raise InputError(f"The sweep reaches an impossible scenario. {error}") from error


def _overridden(ranges: Mapping[str, Any], own: Own) -> list[str]:
    return [
        f"{key} stays as that strategy sets it, while {setting} varies for the others."
        for key, setting in _own_keys(own).items()
        if setting in ranges and key not in ranges
    ]


def _break_even(
    appraise: Appraiser, axes: Sequence[Axis], first: pl.DataFrame, whole: Sequence[str]
) -> list[Switch]:
    """Where the best strategy changes, and where its lead sinks into the Monte Carlo error."""
    switches, done = [], 0
    for axis in axes:
        swept = first.filter(pl.col("point").is_between(done, done + len(axis.values), "left"))
        done += len(axis.values)

        def verdicts(
            places: list[tuple[str, float]], axis: Axis = axis, swept: pl.DataFrame = swept
        ) -> list[dict[str, str]]:
            known = [value for _, value in places] == axis.values.tolist()
            rows = swept if known else appraise(_each(places), f"Break-even of {axis.key}")
            close = set(unclear(rows))
            return [
                {BEST: name, CLEAR: TOO_CLOSE if point in close else name}
                for point, name in rows.filter("best")["point", "strategy"].rows()
            ]

        found = sweep_points.find_switches([axis], verdicts, HALVINGS[is_priced(axis.key)], whole)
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
    sweep_points.check_size(samples * (len(axes) + 2), MOST_POINTS)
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
    names = {
        "S1": "first_order",
        "S1_conf": "first_order_margin",
        "ST": "total",
        "ST_conf": "total_margin",
    }
    frame = pl.DataFrame({"setting": keys} | {name: found[key] for key, name in names.items()})
    return frame.sort("total", descending=True, maintain_order=True)
