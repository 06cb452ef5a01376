"""Numbers and tables worded for people."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from ...policies.rewards import RewardTable
from ..statistics import Comparison, Interval, number as number
from .view import View

Measures = Mapping[str, tuple[str, str]]  # a heading and a number format, by measure
INTERVALS = "In brackets: 95% intervals. There is none where the cases are too few, or all alike."


def style_for(values: Sequence[float], digits: int) -> str:
    """Return a number format that shows this many digits of the largest value."""
    largest = max(map(abs, values), default=0) or 10**digits
    return f",.{max(0, digits - 1 - int(np.floor(np.log10(largest))))}f"


def listed(items: Sequence[str]) -> str:
    """Return "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def with_interval(estimate: Sequence[float | None], style: str = ",.0f") -> str:
    """Return a value and the ends of its interval as text. What is withheld is None."""
    return Interval(*np.array(estimate, float)).words(style)


def in_detail(*views: View) -> list[View]:
    """Return these tables, marked as being for the end of the report."""
    return [replace(view, detail=True) for view in views]


def estimates_view(title: str, comparison: Comparison, measures: Measures, caption: str) -> View:
    """Return a table of each policy's measures, with their intervals."""
    rows = [
        {"Policy": policy}
        | {
            heading: with_interval(comparison.interval(policy, measure), style)
            for measure, (heading, style) in measures.items()
        }
        for policy in comparison.groups
    ]
    return View(title, pl.DataFrame(rows), caption)


def counts_view(title: str, summary: pl.DataFrame, headings: Mapping[str, str]) -> View:
    """Return a table of each policy's counts: those in `headings` that the summary has."""
    columns = {
        heading: [number(value) for value in summary[name]]
        for name, heading in headings.items()
        if name in summary.columns
    }
    return View(title, pl.DataFrame({"Policy": summary["policy"], **columns}))


def differences_views(comparison: Comparison, measures: Measures) -> list[View]:
    """Return a table of each policy less the first, or no table if there is only one."""
    first, *others = comparison.groups
    rows = [
        {"Policy": policy}
        | {
            heading: with_interval(comparison.difference(policy, first, measure), "+z" + style)
            for measure, (heading, style) in measures.items()
        }
        for policy in others
    ]
    return [View(f"Paired differences from {first}", pl.DataFrame(rows))] if rows else []


def rewards_view(rewards: RewardTable, *, personal: bool = False) -> View:
    """Return the reward table in force. `personal` says that patients' preferences modify it."""
    frame = rewards.to_frame()
    cells = {c.name: [f"{v:zg}" for v in c] if c.dtype.is_float() else c for c in frame}
    sentences = []
    if len(rewards.classes) == 2:
        bands = (
            f"{action.label} from {low:.1%} to {high:.1%}"
            for action, low, high in rewards.best_by_risk()
        )
        sentences.append(f"Best action at a single visit, by melanoma risk: {'; '.join(bands)}.")
    for action in rewards.never_best():
        sentences.append(f"With this table, {action.label} is never the best action at one visit.")
    if personal:
        sentences.append("Each patient's own preferences modify this table.")
    frame = pl.DataFrame(cells).rename(lambda name: name.replace("_", " ").capitalize())
    return View(f"Reward table in force: {rewards.name}", frame, " ".join(sentences), detail=True)
