"""Which reward tables a sweep tries, and which of their cells turn out to matter."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...policies.rewards import RewardTable
from .cells import named_cells, same_cells, varied_cells, with_cells
from .points import Axis, Point, Switch, find_switches, labelled, one_at_a_time
from .reward_sweep import RewardSweep

MEASURES = {  # whichever of these the patients have, in the order in which figures prefer them
    "melanomas_caught": "Melanomas caught",
    "benign_excised": "Benign excised",
    "benign_called_melanoma": "Benign called melanoma",
    "melanomas_missed": "Melanomas missed",
    "benign_monitored": "Benign monitored",
    "other_cancers_missed": "Other cancers missed",
    "melanomas_monitored": "Melanomas monitored",
    "melanomas_self_detected": "Melanomas self-detected",
    "melanomas_treated": "Melanomas treated locally",
    "benign_treated": "Benign treated locally",
    "decisions_changed": "Decisions changed",
}
ENDINGS = {
    "dismiss": "missed|dismissed",
    "monitor": "monitored",
    "excise": "caught|excised",
    "treat": "treated",
}
BEST = "best policy"
HALVINGS, EXACT_HALVINGS = 6, 24  # where each look is a whole run, and where it costs nothing
BINS = 10  # into which a cell's random values are sorted
SPARE_DRAWS = 5  # times the tables wanted, where some may be outside a network's range


@dataclass(frozen=True)
class SweptTables:
    """`summary` has a row per table and policy, `importance` one per cell and measure."""

    summary: pl.DataFrame
    axes: Sequence[Axis] = ()
    importance: pl.DataFrame = field(default_factory=pl.DataFrame)
    switches: Sequence[Switch] = ()


def cut_to_trained_range(sweep: RewardSweep, axis: Axis) -> Axis:
    """Keep the values that every network was trained for, if two or more are."""
    kept = axis.values[_in_trained_range(sweep, axis)]
    return Axis(axis.key, kept) if len(kept) > 1 else axis


def at_random(sweep: RewardSweep, axes: Sequence[Axis], samples: int, seed: int) -> Array:
    """Draw (samples, axes) uniformly, passing over tables that a network was not trained for."""
    shape = samples * (SPARE_DRAWS if sweep.trained_ranges else 1), len(axes)
    low, high = [axis.low for axis in axes], [axis.high for axis in axes]
    values = np.random.default_rng(seed).uniform(low, high, shape)
    cells = varied_cells(sweep.base_table, [axis.key for axis in axes], values)
    kept = values[sweep.in_trained_range(cells)]
    return (kept if len(kept) >= samples else values)[:samples]


def one_way(sweep: RewardSweep, axes: Sequence[Axis]) -> SweptTables:
    """Vary each cell alone, and find the values at which something changes."""
    summary = _each_in_turn(sweep, axes)
    return SweptTables(summary, axes, _swings(summary), _switches(sweep, axes, summary))


def together(sweep: RewardSweep, axes: Sequence[Axis], values: Array) -> SweptTables:
    """Vary the cells together, over a grid or a random sample of `values` (tables, axes)."""
    cells = varied_cells(sweep.base_table, [axis.key for axis in axes], values)
    summary = labelled(sweep.tally_cells(cells), _cell_columns(sweep.base_table, cells))
    return SweptTables(summary, axes, _main_effects(summary, axes))


def given_tables(sweep: RewardSweep, tables: dict[str, RewardTable]) -> SweptTables:
    """Tally whole tables. If all have the same cells, also vary each cell alone over its span."""
    labels = pl.DataFrame(
        [{"table": name} | named_cells(t) for name, t in tables.items()], infer_schema_length=None
    )
    summary = labelled(sweep.tally_tables(list(tables.values())), labels)
    alike = same_cells([sweep.base_table, *tables.values()])
    ends = [Axis(c.name, np.unique([c.min(), c.max()])) for c in labels.drop("table") if alike]
    axes = [axis for axis in ends if len(axis.values) == 2]
    # Each table may be in a network's range, while a mix of their cells is not.
    if not (axes and all(_in_trained_range(sweep, axis).all() for axis in axes)):
        return SweptTables(summary)
    return SweptTables(summary, axes, _swings(_each_in_turn(sweep, axes)))


def _in_trained_range(sweep: RewardSweep, axis: Axis) -> Array:
    return sweep.in_trained_range(_cells_at(sweep.base_table, one_at_a_time([axis])))


def _cells_at(base: RewardTable, points: Sequence[Point]) -> Array:
    """A whole table (points, cells) for each point."""
    named = named_cells(base)
    return np.array([list((named | {key: value}).values()) for key, value in points])


def _each_in_turn(sweep: RewardSweep, axes: Sequence[Axis]) -> pl.DataFrame:
    points = one_at_a_time(axes)
    cells = _cells_at(sweep.base_table, points)
    labels = pl.DataFrame(points, ["cell", "value"], orient="row")
    return labelled(sweep.tally_cells(cells), labels.hstack(_cell_columns(sweep.base_table, cells)))


def _cell_columns(base: RewardTable, cells: Array) -> pl.DataFrame:
    return pl.DataFrame(cells, list(named_cells(base)), orient="row")


def _ranked(importance: pl.DataFrame, by: str) -> pl.DataFrame:
    first = pl.int_range(pl.len()).min().over("policy", "measure")
    return importance.sort(first, by, descending=[False, True], maintain_order=True)


def _swings(summary: pl.DataFrame) -> pl.DataFrame:
    """How far each measure moves as each cell alone crosses its range."""
    outcome = pl.col("outcome").cast(pl.Float64)
    by_cell = summary.unpivot(
        [name for name in MEASURES if name in summary],
        index=["policy", "cell", "value"],
        variable_name="measure",
        value_name="outcome",
    ).group_by("policy", "measure", "cell", maintain_order=True)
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
                rows.append(
                    {"policy": policy, "measure": measure, "cell": axis.key}
                    | {"low": axis.low, "high": axis.high, "at_low": means[0], "at_high": means[-1]}
                    | {"swing": np.ptp(means), "variance_share": share}
                )
    return _ranked(pl.DataFrame(rows), "variance_share")


def _switches(sweep: RewardSweep, axes: Sequence[Axis], summary: pl.DataFrame) -> list[Switch]:
    """Where a table's own best actions change, then where the policies' conduct or rank does."""
    base = sweep.base_table

    def of_table(points: list[Point]) -> list[dict[str, str]]:
        bands = (with_cells(base, row).best_by_risk() for row in _cells_at(base, points))
        question = "best actions at one visit, by rising risk"
        return [{question: ", ".join(action.label for action, _, _ in band)} for band in bands]

    def of_policies(points: list[Point]) -> list[dict[str, str]]:
        if points == one_at_a_time(axes):
            return _verdicts(summary, base)
        return _verdicts(sweep.tally_cells(_cells_at(base, points), "Switches"), base)

    found = find_switches(axes, of_table, EXACT_HALVINGS) if len(base.classes) == 2 else []
    found += find_switches(axes, of_policies, EXACT_HALVINGS if sweep.one_visit else HALVINGS)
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
