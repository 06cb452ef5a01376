"""Sweeps over reward tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...policies.rewards import RewardTable
from ..study import within
from . import points as points
from .cells import cells_of, filled, with_cells
from .outcomes import Tallier
from .points import Axis, Switch

MEASURES = (
    "melanomas_caught",
    "melanomas_missed",
    "benign_excised",
    "benign_called_melanoma",
    "decisions_changed",
)
ENDINGS = {
    "dismiss": "missed|dismissed",
    "monitor": "monitored",
    "excise": "caught|excised",
    "treat": "treated",
}
BEST = "best policy"
HALVINGS, EXACT_HALVINGS = 6, 24  # where each look is a whole run, and where it costs nothing
BINS, SPARE_DRAWS = 10, 5


@dataclass(frozen=True)
class Swept:
    """`summary` has a row per table and policy, `importance` one per cell and measure."""

    summary: pl.DataFrame
    axes: Sequence[Axis] = ()
    importance: pl.DataFrame = field(default_factory=pl.DataFrame)
    switches: Sequence[Switch] = ()


def answerable(tallier: Tallier, axis: Axis) -> Axis:
    """Those of its values that `rl` was trained for, if it is among the policies."""
    cells = filled(tallier.base, [axis.key], axis.values[:, None])
    kept = axis.values[within(tallier.trained, cells)]
    return Axis(axis.key, kept) if len(kept) > 1 else axis


def at_random(tallier: Tallier, axes: Sequence[Axis], samples: int) -> Array:
    """A table that `rl` was not trained for is drawn again."""
    spare = SPARE_DRAWS if tallier.trained else 1
    values = points.at_random(axes, spare * samples, tallier.subject.options["seed"])
    kept = values[within(tallier.trained, filled(tallier.base, [a.key for a in axes], values))]
    return (kept if len(kept) >= samples else values)[:samples]


def one_way(tallier: Tallier, axes: Sequence[Axis]) -> Swept:
    summary = _each_in_turn(tallier, axes)
    return Swept(summary, axes, _swings(summary), _switches(tallier, axes, summary))


def together(tallier: Tallier, axes: Sequence[Axis], values: Array) -> Swept:
    """A grid or a random sample: `values` has a row per table and a column per axis."""
    cells = filled(tallier.base, [axis.key for axis in axes], values)
    summary = _labelled(tallier.cells(cells, "Reward tables"), _cell_columns(tallier.base, cells))
    return Swept(summary, axes, _main_effects(summary, axes))


def given_tables(tallier: Tallier, tables: dict[str, RewardTable], *, alike: bool) -> Swept:
    """If they are `alike`, each cell also goes alone from its lowest value to its highest."""
    labels = pl.DataFrame(
        [{"table": name} | cells_of(t) for name, t in tables.items()], infer_schema_length=None
    )
    summary = _labelled(tallier.tables(list(tables.values()), "Reward tables"), labels)
    ends = [Axis(c.name, np.unique([c.min(), c.max()])) for c in labels.drop("table") if alike]
    axes = [axis for axis in ends if len(axis.values) == 2]
    # Each table may be in the range of `rl`, while a mix of their cells is not.
    mixes = (filled(tallier.base, [axis.key], axis.values[:, None]) for axis in axes)
    if not (axes and all(within(tallier.trained, cells).all() for cells in mixes)):
        return Swept(summary)
    return Swept(summary, axes, _swings(_each_in_turn(tallier, axes)))


def _each_in_turn(tallier: Tallier, axes: Sequence[Axis]) -> pl.DataFrame:
    keys, base = [axis.key for axis in axes], cells_of(tallier.base)
    varied, values = points.one_way(axes, np.array([base[key] for key in keys]))
    cells = filled(tallier.base, keys, values)
    labels = pl.DataFrame({"cell": varied, "value": np.concatenate([a.values for a in axes])})
    labels = labels.hstack(_cell_columns(tallier.base, cells))
    return _labelled(tallier.cells(cells, "Reward tables"), labels)


def _cell_columns(base: RewardTable, cells: Array) -> pl.DataFrame:
    return pl.DataFrame(cells, list(cells_of(base)), orient="row")


def _labelled(tallies: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    columns = [*tallies.select("point"), *labels[tallies["point"]], *tallies.drop("point")]
    return pl.DataFrame(columns)


def _long(summary: pl.DataFrame, index: list[str]) -> pl.DataFrame:
    measures = [name for name in MEASURES if name in summary.columns]
    long = summary.unpivot(measures, index=index, variable_name="measure", value_name="outcome")
    return long.cast({"outcome": pl.Float64})


def _ranked(importance: pl.DataFrame, by: str) -> pl.DataFrame:
    first = pl.int_range(pl.len()).min().over("policy", "measure")
    return importance.sort(first, by, descending=[False, True], maintain_order=True)


def _swings(summary: pl.DataFrame) -> pl.DataFrame:
    outcome = pl.col("outcome")
    by_cell = _long(summary, ["policy", "cell", "value"]).group_by(
        "policy", "measure", "cell", maintain_order=True
    )
    swings = by_cell.agg(
        low=pl.col("value").first(),
        high=pl.col("value").last(),
        at_low=outcome.first(),
        at_high=outcome.last(),
        swing=outcome.max() - outcome.min(),
    )
    return _ranked(swings, "swing")


def _main_effects(summary: pl.DataFrame, axes: Sequence[Axis]) -> pl.DataFrame:
    """The mean outcome at each level of a cell, and the share of variance between those levels."""
    rows = []
    measures = [name for name in MEASURES if name in summary.columns]
    for (policy,), own in summary.group_by("policy", maintain_order=True):
        for axis in axes:
            values = own[axis.key].to_numpy()
            sampled = not np.isin(values, axis.values).all()
            level = np.unique(values, return_inverse=True)[1]
            if sampled:
                level = level * min(BINS, max(len(values) // 5, 2)) // (level.max() + 1)
            sizes = np.bincount(level)
            for measure in measures:
                outcome = own[measure].to_numpy().astype(float)
                means = np.bincount(level, outcome) / sizes
                total, left = outcome.var(), (outcome - means[level]).var()
                if sampled:  # levels of a random sample differ by chance too
                    left *= (len(values) - 1) / (len(values) - len(sizes))
                share = max(1 - left / total, 0.0) if total else 0.0
                ends = axis.low, axis.high, means[0], means[-1], np.ptp(means)
                rows.append((policy, measure, axis.key, *map(float, (*ends, share))))
    names = ["low", "high", "at_low", "at_high", "swing", "variance_share"]
    frame = pl.DataFrame(rows, ["policy", "measure", "cell", *names], orient="row")
    return _ranked(frame, "variance_share")


def _switches(tallier: Tallier, axes: Sequence[Axis], summary: pl.DataFrame) -> list[Switch]:
    """Where a table's own best actions change, then where the policies' conduct or rank does."""
    base = tallier.base

    def cells(places: list[tuple[str, float]]) -> Array:
        return np.vstack([filled(base, [key], np.array([[value]])) for key, value in places])

    def of_table(places: list[tuple[str, float]]) -> list[dict[str, str]]:
        bands = (with_cells(base, row).best_by_risk() for row in cells(places))
        question = "best actions at one visit, by rising risk"
        return [{question: ", ".join(action.label for action, _, _ in band)} for band in bands]

    def of_policies(places: list[tuple[str, float]]) -> list[dict[str, str]]:
        swept = places == [(axis.key, value) for axis in axes for value in axis.values]
        return _verdicts(summary if swept else tallier.cells(cells(places), "Switches"), base)

    found = points.find_switches(axes, of_table, EXACT_HALVINGS) if len(base.classes) == 2 else []
    halvings = HALVINGS if tallier.at_once is None else EXACT_HALVINGS
    found += points.find_switches(axes, of_policies, halvings)
    order = [axis.key for axis in axes]
    return sorted(found, key=lambda switch: (order.index(switch.key), switch.value))


def _verdicts(tallies: pl.DataFrame, base: RewardTable) -> list[dict[str, str]]:
    """For each table: the last actions that each policy takes at all, and the best policy."""
    used = {
        action: pl.sum_horizontal(
            pl.lit(0), pl.col(f"^(melanomas|benign|other_cancers)_({words})$")
        )
        > 0
        for action, words in ENDINGS.items()
    }
    verdicts: dict[int, dict[str, str]] = {}
    for row in tallies.with_columns(**used).iter_rows(named=True):
        said = verdicts.setdefault(row["point"], {})
        if not base.diagnostic:
            said[f"actions taken by {row['policy']}"] = ", ".join(a for a in ENDINGS if row[a])
        if row.get("best"):
            said[BEST] = row["policy"]
    return list(verdicts.values())
