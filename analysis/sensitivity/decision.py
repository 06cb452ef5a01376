"""How each setting bears on the choice among all the strategies.

`rows` are those of a sweep over settings. A strategy's `lead` at a point is its net benefit less
that of the best other strategy there, so a strategy stops being best where its lead falls below 0.
A bound such as `perfect` is set aside, and has no `rival`.
"""

import numpy as np
import polars as pl

from ...cohorts.arrays import Array

# A lead that no patient makes uncertain has an error but no interval, and is its own ends.
_EXACT = pl.when(pl.col("lead_se").is_not_null()).then("lead")
CLEARLY_AHEAD = pl.coalesce("lead_low", _EXACT, 0) > 0
CLEARLY_BEHIND = pl.coalesce("lead_high", _EXACT, 0) < 0


def too_close_to_call(rows: pl.DataFrame) -> list[int]:
    """Return the points at which some strategy is within Monte Carlo error of the best."""
    others = rows.filter(~pl.col("best")).drop_nulls("rival")
    return others.filter(~CLEARLY_BEHIND)["point"].unique().to_list()


def tornado_table(rows: pl.DataFrame, base: pl.DataFrame, strategy: str) -> pl.DataFrame:
    """Return a row for each setting of a one-way sweep, with the lead of `strategy` at its ends.

    Settings that clearly unseat the base case's best strategy come first. Then the order is by
    how low they bring its lead, and last by their swing.
    """
    choice, base_lead = base.filter("best")["strategy", "lead"].row(0)
    ours, chosen = pl.col("strategy") == strategy, pl.col("strategy") == choice
    lead, winner = pl.col("lead").filter(ours), pl.col("strategy").filter("best")
    worst = pl.col("lead").filter(chosen).arg_min()
    changes = pl.col("lead").filter(chosen).min() < 0
    ends = {"low": pl.Expr.first, "high": pl.Expr.last}
    table = rows.group_by("setting", maintain_order=True).agg(
        low=pl.col("value").first(),
        high=pl.col("value").last(),
        changes_best=changes,
        beyond_error=pl.when(changes)
        .then((chosen & CLEARLY_BEHIND).any())
        .otherwise(CLEARLY_AHEAD.filter(chosen).all()),
        least_lead=pl.col("lead").filter(chosen).min(),
        least_lead_at=pl.col("value").filter(chosen).get(worst),
        rival=pl.col("rival").filter(chosen).get(worst),
        swing=lead.max() - lead.min(),
        **{
            f"at_{end}{part}": pick(pl.col(f"lead{part}").filter(ours))
            for part in ("", "_se", "_low", "_high")
            for end, pick in ends.items()
        },
        **{f"best_at_{end}": pick(winner) for end, pick in ends.items()},
    )
    return table.sort(
        pl.col("changes_best") & pl.col("beyond_error"),
        pl.col("least_lead").clip(upper_bound=base_lead),
        "swing",
        descending=[True, False, True],
        maintain_order=True,
    )


def telling_points(winners: pl.Series, most: int) -> Array:
    """Choose `most` positions: both ends, those beside a change of winner, then evenly spaced."""
    changes = np.flatnonzero((winners[1:] != winners[:-1]).to_numpy())
    beside = np.unique([0, len(winners) - 1, *changes, *(changes + 1)])
    if len(beside) >= most:
        return beside[_evenly(len(beside), most)]
    others = np.setdiff1d(np.arange(len(winners)), beside)
    return np.sort([*beside, *others[_evenly(len(others), most - len(beside))]])


def _evenly(count: int, most: int) -> Array:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
