"""Cumulative incidence with censoring and a competing event, by lifelines."""

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.scenario import DAYS_PER_MONTH, DAYS_PER_YEAR

CENSORED, EVENT, COMPETING = range(3)
YEARS_PAST_HORIZON = 20


def cumulative_incidence(counts: Array) -> Array:
    """The Aalen-Johansen estimate at the end of each period.

    `counts` has a column per period, and rows for the censored, the event and the competing one.
    """
    from lifelines import AalenJohansenFitter

    kind, period = counts.nonzero()
    if not counts[EVENT].any():
        return np.zeros(counts.shape[1])
    # Within a period: events, competing events, then censoring. Ties would be jittered at random.
    time = period + np.array([0.75, 0.25, 0.5])[kind]
    fitter = AalenJohansenFitter(calculate_variance=False)
    fitter.fit(time, kind, EVENT, weights=counts[kind, period])
    steps = fitter.cumulative_density_.iloc[:, 0]
    reached = steps.index.to_numpy().searchsorted(np.arange(counts.shape[1]) + 1) - 1
    incidence: Array = steps.to_numpy()[reached]
    return incidence


def time_to_detection(melanomas: pl.DataFrame, horizon: int) -> pl.DataFrame:
    """From onset to removal. Death competes, and the horizon censors.

    Melanomas present at entry are left out: they are there only because they were not found early.
    """
    rows = melanomas.filter(pl.col("outcome") != "averted", pl.col("onset_day") > 0)
    removed, death = rows["removed_day"].fill_null(np.inf).to_numpy(), rows["death_day"].to_numpy()
    kind = np.select([removed <= horizon, death < horizon], [EVENT, COMPETING], CENSORED)
    days = np.minimum(np.minimum(removed, death), horizon) - rows["onset_day"].to_numpy()
    counts = np.zeros((3, int(days.max(initial=0)) + 1), np.int64)
    np.add.at(counts, (kind, days.astype(int)), 1)
    months = np.arange(1, int(counts.shape[1] / DAYS_PER_MONTH) + 1)
    found = cumulative_incidence(counts)[np.ceil(months * DAYS_PER_MONTH).astype(int) - 1]
    return pl.DataFrame({"month": np.append(0, months), "share_found": np.append(0.0, found)})


def survival(deaths: Array, horizon: int) -> pl.DataFrame:
    """From entry, which has no lead time. `deaths` counts other and melanoma deaths by month."""
    years = int(horizon / DAYS_PER_YEAR) + YEARS_PAST_HORIZON
    other, melanoma = deaths[:, : 12 * years]
    alive = np.zeros_like(other)
    alive[-1] = deaths[:, 12 * years :].sum()
    by_cause = {
        "died_of_melanoma": cumulative_incidence(np.array([alive, melanoma, other])),
        "died_of_other_causes": cumulative_incidence(np.array([alive, other, melanoma])),
    }
    columns = {name: np.append(0.0, monthly[11::12]) for name, monthly in by_cause.items()}
    frame = pl.DataFrame({"year": range(years + 1), **columns})
    return frame.with_columns(alive=1 - pl.sum_horizontal(*columns))
