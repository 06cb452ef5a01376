"""The result of a sweep over a scenario's settings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import hypot
from typing import Any

import polars as pl

from ...cohorts.scenario import to_toml
from ..costing import Units
from ..reporting import Figures, Result, Run, View, listed, number, rewards_view
from ..simulation import model_basis, settings_view, strategy_descriptions, validation_view
from ..study import Study, is_option_key
from .decision import CLEARLY_AHEAD, too_close_to_call, tornado_table
from .points import Axis, Switch, switches_frame, times_best, worded_switches
from .setting_sweep import OUTCOMES
from .setting_views import (
    base_view,
    count_style,
    outcome_views,
    point_views,
    sobol_view,
    tornado_views,
)

BEST, CLEAR, TOO_CLOSE = "best strategy", "best beyond Monte Carlo error", "too close to call"
GAIN = "incremental_net_benefit"
MOST_DOUBTFUL = 10  # settings that a sentence names, of those whose effect may be chance
WORDED_OUTCOMES = {
    "stage_ii_or_later_per_1000": "melanomas found at stage II or later",
    "melanoma_deaths_per_1000": "melanoma deaths",
    "benign_excisions_per_1000": "benign excisions",
}


@dataclass(repr=False)
class SettingSweepResult(Result):
    """Each strategy's net benefit for each patient, as settings vary. Tables are polars frames.

    Attributes:
        base: A row per strategy, for the base case.
        strategy: The strategy whose lead over the best of the others `tornado` and `sobol` explain.
        sobol: Each setting's first-order and total index, with their 95% margins.
    """

    method: str
    axes: Sequence[Axis]
    rows: pl.DataFrame
    base: pl.DataFrame
    strategy: str
    break_evens: Sequence[Switch]
    sobol: pl.DataFrame
    study: Study
    run: Run
    remarks: list[str]
    replications: int
    title = "Sweep over settings"
    simulated = True

    def __repr__(self) -> str:
        return f"{self.title} (simulated)\n{self.summary}"

    @property
    def summary(self) -> pl.DataFrame:
        """A row per point and strategy."""
        return self.rows.with_columns(simulated=True)

    @property
    def switches(self) -> pl.DataFrame:
        """A row for each value at which the best strategy, or the doubt about it, changes."""
        return switches_frame(self.break_evens, "setting")

    @cached_property
    def tornado(self) -> pl.DataFrame:
        """A row for each setting, first for those that change the best strategy."""
        if "setting" not in self.rows.columns:
            return pl.DataFrame()
        return tornado_table(self.rows, self.base, self.strategy)

    @property
    def _units(self) -> Units:
        return Units(self.study.scenario.economics.currency, "QALY", "QALYs")

    @property
    def _gain(self) -> str:
        other = self.base["comparator"][0] if len(self.base) == 2 else "the best other strategy"
        return f"{self.strategy} over {other}"

    @property
    def _choice(self) -> dict[str, Any]:
        """The row of the strategy that is best in the base case."""
        return self.base.filter("best").row(0, named=True)

    def findings(self) -> list[str]:
        sentences = [*self._lead(), self._base_case(), self._outcomes()]
        if self.method in ("two-way", "sobol") or len(self.axes) == 1:
            tally = times_best(self.rows, "strategy", "at")
            points = self.rows["point"].n_unique()
            sentences.append(f"The highest net benefit, of {points:,} points: {tally}.")
        if bounds := self.base.filter(pl.col("rival").is_null())["strategy"].to_list():
            sentences.append(f"All this sets aside {listed(bounds)}, which is told the truth.")
        return sentences

    def _base_case(self) -> str:
        row, money = self._choice, self._units.money
        wtp = self._units.rate(self.study.scenario.economics.willingness_to_pay)
        start, name, rival = f"In the base case, at {wtp},", row["strategy"], row["rival"]
        if not row["lead"]:
            return f"{start} {name} and {rival} tie for the highest net benefit."
        lead = f"{start} {name} leads {rival} by {money(row['lead'])} of net benefit a patient"
        if row["lead_low"] is not None:
            low, high = money(row["lead_low"]), money(row["lead_high"])
            lead += f" (95% Monte Carlo interval {low} to {high})"
        clear = len(self.base.filter("best", CLEARLY_AHEAD))
        return f"{lead}." if clear else f"{lead}, which these patients cannot tell from a tie."

    def _outcomes(self) -> str:
        """Say how far the sweep moves melanomas and excisions, and which setting does so most."""
        name = self._choice["strategy"]
        own, parts = self.rows.filter(strategy=name), []
        for outcome, noun in WORDED_OUTCOMES.items():
            counts = own[outcome].to_numpy()
            ends = (number(end, count_style(outcome)) for end in (counts.min(), counts.max()))
            words = f"{' to '.join(dict.fromkeys(ends))} {noun}"
            if len(self.axes) > 1 and len(self.tornado) and counts.min() < counts.max():
                swing = pl.col(outcome).max() - pl.col(outcome).min()
                swings = own.group_by("setting", maintain_order=True).agg(swing)
                top = swings.sort(outcome, descending=True, maintain_order=True)["setting"][0]
                words += f" (moved most by {top})"
            parts.append(words)
        return f"Over the sweep, 1,000 patients under {name} have {listed(parts)}."

    def _lead(self) -> list[str]:
        money = self._units.money
        if self.method == "sobol":
            top, second = self.sobol.head(2).to_dicts()
            sentence = (
                f"{top['setting']} has the largest part in the variance of the net benefit of "
                f"{self._gain}: a total index of {top['total']:.2f} ± {top['total_margin']:.2f}."
            )
            if top["total"] - second["total"] > hypot(top["total_margin"], second["total_margin"]):
                return [sentence]
            return [f"{sentence} More --samples are needed to tell it from {second['setting']}."]
        if self.method == "break-even":
            order = self.tornado["setting"].to_list()
            changes = [switch for switch in self.break_evens if switch.question == BEST]
            changes.sort(key=lambda switch: order.index(switch.key))
            return [
                f"As {s.key} rises, the best strategy changes from {s.before} to {s.after} "
                f"at {s.worded}. {self._doubt(s)}".strip()
                for s in changes
            ] or ["No setting changes the best strategy at the values tried in its range."]
        if self.method == "two-way":
            gains = self.rows.filter(strategy=self.strategy)["lead"].to_numpy()
            return [
                f"Over this grid, the net benefit of {self._gain} runs from {money(gains.min())} "
                f"to {money(gains.max())}."
            ]
        top = self.tornado.row(0, named=True)
        most = " bears most on the choice. It" * (len(self.axes) > 1)
        return [
            *self._changes(),
            f"{top['setting']}{most} takes the net benefit of {self._gain} from "
            f"{money(top['at_low'])} at {top['low']:,.6g} to {money(top['at_high'])} at "
            f"{top['high']:,.6g}.",
        ]

    def _changes(self) -> list[str]:
        """Name the settings that change the best strategy, apart from those that only seem to."""
        choice, count = self._choice["strategy"], len(self.tornado)
        clear = self.tornado.filter("changes_best", "beyond_error")
        doubtful = self.tornado.filter("changes_best", ~pl.col("beyond_error"))["setting"].to_list()
        if len(clear):
            winners = [
                f"to {rival} with {', or '.join(map(_at_worst, own.to_dicts()))}"
                for (rival,), own in clear.group_by("rival", maintain_order=True)
            ]
            start = f"{len(clear)} of the {count} settings" if count > 1 else "This setting"
            verb = "changes" if len(clear) == 1 else "change"
            sentences = [f"{start} {verb} the best strategy from {choice}: {'; '.join(winners)}."]
        elif self.tornado["beyond_error"].all():
            sentences = [f"{choice} stays the best strategy at every value tried."]
        else:
            sentences = [f"At no value tried is another strategy clearly better than {choice}."]
        if doubtful:
            more = len(doubtful) - MOST_DOUBTFUL
            names = listed(doubtful[:MOST_DOUBTFUL] + [f"{more} that matter less"] * (more > 0))
            sentences.append(
                f"Another strategy comes out ahead, but by no more than Monte Carlo error, over "
                f"part of the range of {names}."
            )
        return sentences

    def _doubt(self, switch: Switch) -> str:
        """The stretch around a break-even value in which the ranking could be chance."""
        edges = [s for s in self.break_evens if (s.key, s.question) == (switch.key, CLEAR)]
        starts = [s.low for s in edges if s.after == TOO_CLOSE and s.low <= switch.low]
        ends = [s.high for s in edges if s.before == TOO_CLOSE and s.high >= switch.high]
        if any(s.low == switch.low and TOO_CLOSE not in (s.before, s.after) for s in edges):
            return ""
        low = f"{float(f'{starts[-1]:.3g}'):,.10g}" if starts else "below the range"
        high = f"{float(f'{ends[0]:.3g}'):,.10g}" if ends else "above the range"
        return f"Within Monte Carlo error, that could be anywhere from {low} to {high}."

    def views(self) -> list[View]:
        keys, units = [axis.key for axis in self.axes], self._units
        if self.method == "sobol":
            views = [sobol_view(self.sobol, self._gain)]
        elif self.method == "two-way" or len(keys) == 1:
            views = point_views(self.rows, keys, self.strategy, self._gain, units)
        else:
            views = tornado_views(self.tornado, self._gain, units)
            views += outcome_views(self.rows, self.base, self.tornado["setting"])
        if self.break_evens:
            views.append(View("Break-even values", worded_switches(self.break_evens, "Setting")))
        views.insert(1, base_view(self.base, units))
        table = replace(rewards_view(self.study.rewards), detail=True)
        settings = settings_view(self.study.scenario, economics=True)
        return [*views, validation_view(), table, settings]

    def basis(self) -> list[str]:
        patients = f"{self.study.scenario.cohort.patients:,} patients"
        if self.replications > 1:
            patients = f"{self.replications} clinics of {patients}"
        sentence = f"Every point simulates the same {patients}, with the same luck."
        if close := len(too_close_to_call(self.rows)):
            more = "cohort.replications" if self.replications > 1 else "--patients"
            sentence += (
                f" At {close:,} of the {self.rows['point'].n_unique():,} points, the Monte Carlo "
                f"error is too large to rank the best strategies. More {more} would narrow it."
            )
        return [sentence, *model_basis(self.study.scenario, self.study.own)]

    def descriptions(self) -> dict[str, str]:
        return strategy_descriptions(self.study.scenario, self.study.specs, self.study.own)

    def notes(self) -> list[str]:
        if not self.study.fitted:
            return self.remarks
        note = "Policies keep the fit of the base case: they do not adapt to a change."
        if any(is_option_key(axis.key) for axis in self.axes):
            note += " Only an option that steers the fitting has its policy fitted again."
        return [note, *self.remarks]

    def files(self) -> dict[str, pl.DataFrame | str]:
        tables = {
            "sweep.csv": self.rows,
            "base_case.csv": self.base,
            "tornado.csv": self.tornado,
            "sobol.csv": self.sobol,
        }
        kept = {name: table for name, table in tables.items() if len(table)}
        if self.method == "break-even":
            kept["switches.csv"] = self.switches
        marked = {name: table.with_columns(simulated=True) for name, table in kept.items()}
        return {**marked, "scenario.toml": to_toml(self.study.scenario)}

    def figures(self) -> Figures:
        from ..reporting import literal
        from . import figures as draw

        keys, title = [axis.key for axis in self.axes], literal(self._gain)
        label = self._units.heading("Net benefit for each patient")
        drawn = {name: f"{OUTCOMES[name]}, of 1,000 patients" for name in WORDED_OUTCOMES}
        if self.method == "sobol":
            bars = {"total": "total, with interactions", "first_order": "first order"}
            title = f"What drives the net benefit of {title}"
            across = "Sobol index, with its 95% margin"
            return {"sobol": partial(draw.shares, title, self.sobol, "setting", bars, across, True)}
        if self.method == "two-way":
            own = self.rows.filter(strategy=self.strategy)
            title = f"The net benefit of {title}, and its outcomes"
            return {
                "best": partial(draw.best_map, self.rows, keys, "strategy", True),
                "two_way": partial(draw.heat_maps, title, own, keys, {"lead": label} | drawn, True),
            }
        base = self.base.filter(strategy=self.strategy).row(0, named=True)
        figures: Figures = {
            "tornado": partial(draw.setting_tornado, title, self.tornado, label, base["lead"])
        }
        if len(keys) > 1:
            return figures
        marks = [switch.value for switch in self.break_evens if switch.question == BEST]
        up = {GAIN: self._units.heading(f"Net benefit over {base['comparator']}")}
        lines = partial(draw.lines, self.rows, "strategy", keys[0], marks=marks, simulated=True)
        return {"one_way": partial(lines, up), "outcomes": partial(lines, drawn)} | figures


def _at_worst(row: dict[str, Any]) -> str:
    return f"{row['setting']} at {row['least_lead_at']:z,.6g}"
