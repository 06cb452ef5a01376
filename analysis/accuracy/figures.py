"""Figures of accuracy and agreement."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ..reporting import INK, MARKERS, colours, literal, new_figure
from ..statistics import RATE_HEADINGS, Interval, number
from .agreement import Pairs
from .model_accuracy import ModelAccuracy
from .risk_calibration import decision_curve

Models = Mapping[str, ModelAccuracy]
Arms = Mapping[str, Mapping[str, Interval]]  # by arm of readers, then by rate

GREY = "#888888"
MOST_POINTS = 5000  # beyond this, a scatter is stored as a picture
MOST_COLOURS = 7  # past this, colours would repeat and a legend would hide the data
MOST_NAMED_ARMS = 100


def roc_figure(models: Models, arms: Arms, simulated: bool) -> Figure:
    figure, (axes,) = new_figure("ROC curves", simulated=simulated, height=5.4)
    axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1)
    labels = {n: f"{literal(n)}: AUC {m.roc.auc.words('.3f')}" for n, m in models.items()}
    for name, (label, look) in _lines(labels).items():
        curve, point = models[name].roc.curve(), models[name].moves.filter(move_sd=0)
        axes.plot(1 - curve["specificity"], curve["sensitivity"], label=label, **look)
        axes.plot(1 - point["specificity"], point["sensitivity"], "o", **look)
    axes.plot([], [], "o", color=GREY, label="Operating point")
    for at, ((arm, rates), marker) in enumerate(zip(arms.items(), cycle(MARKERS[1:]))):
        if area := rates.get("melanoma_roc_area"):
            x, y = 1 - rates["melanoma_specificity"].value, rates["melanoma_sensitivity"].value
            label = f"{literal(arm)}: ROC area {area.value:.1%} (one point)"
            if len(arms) > MOST_COLOURS:
                marker, label = "s", "" if at else "Arms of readers"
            axes.plot(x, y, marker, color=INK, label=label)
    _percent_axes(axes, "False positive rate (1 - specificity)", "Sensitivity")
    axes.legend(loc="lower right", frameon=False)
    return figure


def calibration_figure(models: Models, simulated: bool) -> Figure:
    title = "Calibration, with 95% intervals"
    figure, (axes,) = new_figure(title, simulated=simulated, height=5.4)
    axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1, label="Ideal")
    for name, (label, look) in _lines({name: literal(name) for name in models}).items():
        if models[name].gives_risks:
            bins = models[name].calibration
            axes.plot(bins["predicted"], bins["observed"], "o-", label=label, **look)
            known = bins.drop_nulls("low")
            axes.vlines(known["predicted"], known["low"], known["high"], linewidth=1, **look)
    _percent_axes(axes, "Predicted risk", "Observed share")
    axes.legend(loc="upper left", frameon=False)
    return figure


def decision_figure(models: Models, simulated: bool) -> Figure:
    figure, (axes,) = new_figure("Decision curves", simulated=simulated)
    for name, (label, look) in _lines({name: literal(name) for name in models}).items():
        if models[name].gives_risks:
            curve = decision_curve(models[name].roc)
            axes.plot(curve["threshold"], curve["net_benefit"], label=label, **look)
    axes.plot(curve["threshold"], curve["net_benefit_of_all"], "--", color=GREY, label="Act on all")
    axes.axhline(0, color=INK, linewidth=1, label="Act on none")
    share = next(iter(models.values())).sample.truth.mean()
    axes.set(xlim=(0, 0.99), ylim=(-0.2 * share, 1.05 * share), xlabel="Risk at which to act")
    axes.set_ylabel("Net benefit (true positives a row)")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="upper right", frameon=False)
    return figure


def readers_figure(intervals: Arms) -> Figure:
    names = [name for name in RATE_HEADINGS if any(name in found for found in intervals.values())]
    if len(intervals) > MOST_COLOURS:
        return _many_arms_figure(intervals, names[0])
    figure, (axes,) = new_figure("Rates by arm, with 95% intervals", height=5.4)
    for at, (arm, colour) in enumerate(colours(list(intervals)).items()):
        ends = np.array([intervals[arm].get(name, Interval(np.nan)) for name in names])
        rows = np.arange(len(names)) + 0.6 * ((at + 0.5) / len(intervals) - 0.5)
        axes.plot(ends[:, 0], rows, MARKERS[at % len(MARKERS)], color=colour, label=literal(arm))
        axes.hlines(rows, ends[:, 1], ends[:, 2], color=colour)
    axes.set_yticks(range(len(names)), [RATE_HEADINGS[name] for name in names])
    axes.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def _many_arms_figure(intervals: Arms, metric: str) -> Figure:
    """One rate, with a row for each arm. Arms are named while their names have room."""
    count, title = len(intervals), f"{RATE_HEADINGS[metric]} by arm, with 95% intervals"
    figure, (axes,) = new_figure(title, height=1.5 + 0.16 * min(count, MOST_NAMED_ARMS))
    ends = np.array([found.get(metric, Interval(np.nan)) for found in intervals.values()])
    axes.plot(ends[:, 0], range(count), "o", color=INK, markersize=4)
    axes.hlines(range(count), ends[:, 1], ends[:, 2], color=INK, linewidth=1)
    if count <= MOST_NAMED_ARMS:
        axes.set_yticks(range(count), [literal(arm) for arm in intervals], fontsize=8)
    axes.set(xlim=(0, 1), ylim=(count - 0.5, -0.5), ylabel="Arm")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def bland_altman_figure(sets: Mapping[str, Pairs]) -> Figure:
    title = "Bland-Altman plot: bias and limits of agreement, with 95% intervals"
    figure, panels = new_figure(title, panels=len(sets))
    for axes, (name, colour) in zip(panels, colours(list(sets)).items(), strict=True):
        pairs = sets[name]
        x, y, found = pairs.middle, pairs.difference, pairs.metrics
        many = len(x) > MOST_POINTS
        axes.scatter(x, y, 3 if many else 14, colour, alpha=0.7, linewidths=0, rasterized=many)
        for metric in "bias", "lower_limit_of_agreement", "upper_limit_of_agreement":
            value, low, high = found[metric]
            axes.axhline(value, color=INK, linewidth=1, linestyle="-" if metric == "bias" else "--")
            label = f"{'Bias' if metric == 'bias' else 'Limit'} {value:z{pairs.style}}"
            axes.annotate(label, (1.01, value), xycoords=("axes fraction", "data"), va="center")
            if not np.isnan(low):
                axes.axhspan(low, high, color=GREY, alpha=0.15, linewidth=0)
        ends, slope = np.array([x.min(), x.max()]), found["proportional_bias"].value
        trend = y.mean() + slope * (ends - x.mean())
        axes.plot(ends, trend, ":", color=INK)
        axes.set_xlabel(f"Mean of the pair\nDotted: slope {number(slope, '.3f')}")
        axes.set_title(literal(name) if len(sets) > 1 else "")
        if axes is not panels[0]:
            axes.sharey(panels[0])
    panels[0].set_ylabel("Predicted less measured")
    panels[0].autoscale(axis="y")
    return figure


def _lines(labels: Mapping[str, str]) -> dict[str, tuple[str, dict[str, Any]]]:
    """Each model's legend entry and look. Past the first few, they are faint and share an entry."""
    named, rest = list(labels)[:MOST_COLOURS], list(labels)[MOST_COLOURS:]
    lines: dict[str, tuple[str, dict[str, Any]]]
    lines = {name: (labels[name], {"color": colour}) for name, colour in colours(named).items()}
    for name in rest:
        label = f"Other models ({len(rest)})" if name == rest[0] else ""
        lines[name] = label, {"color": "#CCCCCC", "zorder": 1.5}
    return lines


def _percent_axes(axes: Axes, x: str, y: str) -> None:
    axes.set(xlabel=x, ylabel=y, xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(PercentFormatter(1))
