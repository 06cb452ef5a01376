"""The result of a sweep over a scenario's settings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import hypot

import polars as pl

from ...cohorts.scenario import to_toml
from ..costing import Units
from ..reporting import Figures, Result, Run, View, number, rewards_view
from ..simulation import settings_view
from ..study import Study
from .points import Axis, Switch, switches_frame, times_best, worded_switches

BEST, CLEAR, TOO_CLOSE = "best strategy", "best beyond Monte Carlo error", "too close to call"
GAIN = "incremental_net_benefit"
MOST_ROWS = 45


def too_close_to_call(rows: pl.DataFrame) -> list[int]:
    """The points at which some strategy is within Monte Carlo error of the best."""
    exact = pl.when(pl.col("behind_best_se").is_not_null()).then("behind_best")  # no spread
    close = pl.coalesce("behind_best_low", exact, 0) <= 0
    return rows.filter(~pl.col("best"), close)["point"].unique().to_list()


@dataclass(repr=False)
class SettingSweepResult(Result):
    """Each strategy's net benefit for each patient, as settings vary. Tables are polars frames.

    Attributes:
        base: A row per strategy, for the base case.
        strategy: The strategy whose incremental net benefit `tornado` and `sobol` explain.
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
        """Incremental net benefit at the ends of each range, in falling order of its swing."""
        if "setting" not in self.rows.columns:
            return pl.DataFrame()
        ours, best = pl.col("strategy") == self.strategy, pl.col("strategy").filter("best")
        gain, error = pl.col(GAIN).filter(ours), pl.col(f"{GAIN}_se").filter(ours)
        swings = self.rows.group_by("setting", maintain_order=True).agg(
            low=pl.col("value").first(),
            high=pl.col("value").last(),
            at_low=gain.first(),
            at_high=gain.last(),
            swing=gain.max() - gain.min(),
            at_low_se=error.first(),
            at_high_se=error.last(),
            best_at_low=best.first(),
            best_at_high=best.last(),
        )
        return swings.sort("swing", descending=True, maintain_order=True)

    @property
    def _units(self) -> Units:
        return Units(self.study.scenario.economics.currency, "QALY", "QALYs")

    @property
    def _gain(self) -> str:
        return f"{self.strategy} over {self.base['comparator'][0]}"

    def findings(self) -> list[str]:
        money, base = self._units.money, self.base.filter(strategy=self.strategy).row(0, named=True)
        wtp, error = self.study.scenario.economics.willingness_to_pay, base[f"{GAIN}_se"]
        sentences = [
            *self._lead(),
            f"In the base case, at {self._units.rate(wtp)}, the net benefit of {self._gain} is "
            f"{money(base[GAIN])} for each simulated patient"
            + ("." if error is None else f", with a Monte Carlo error of {money(error)}."),
        ]
        points, close = self.rows["point"].n_unique(), len(too_close_to_call(self.rows))
        tally = times_best(self.rows, "strategy", "at")
        sentences.append(f"The highest net benefit, of {points:,} points: {tally}.")
        if close:
            more = "cohort.replications" if self.replications > 1 else "--patients"
            sentences.append(
                f"At {close:,} of them the Monte Carlo error is too large to rank the best "
                f"strategies. More {more} would narrow it."
            )
        return sentences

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
            changes = [switch for switch in self.break_evens if switch.question == BEST]
            return [
                f"As {s.key} rises, the best strategy changes from {s.before} to {s.after} "
                f"at {s.worded}. {self._doubt(s)}".strip()
                for s in changes
            ] or ["No setting changes the best strategy at the values tried in its range."]
        if self.method == "two-way":
            gains = self.rows.filter(strategy=self.strategy)[GAIN].to_numpy()
            return [
                f"Over this grid, the net benefit of {self._gain} runs from {money(gains.min())} "
                f"to {money(gains.max())}."
            ]
        top = self.tornado.row(0, named=True)
        return [
            f"{top['setting']}{' matters most. It' * (len(self.axes) > 1)} takes the net benefit "
            f"of {self._gain} from {money(top['at_low'])} at {top['low']:,.6g} to "
            f"{money(top['at_high'])} at {top['high']:,.6g}."
        ]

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
        heading = self._units.heading(f"Net benefit of {self._gain}")
        caption = ""
        if self.method == "sobol":
            heading = f"Sobol indices for the net benefit of {self._gain}"
            caption = "Shares of variance, with 95% bootstrap margins. More --samples narrow them."
            rows = [
                {
                    "Setting": row["setting"],
                    "First order": "{first_order:z.2f} ± {first_order_margin:.2f}".format(**row),
                    "Total": "{total:z.2f} ± {total_margin:.2f}".format(**row),
                }
                for row in self.sobol.to_dicts()
            ]
        elif self.method == "two-way" or len(self.axes) == 1:
            keys = [axis.key for axis in self.axes]
            own = self.rows.filter(strategy=self.strategy).rename({"value": keys[0]}, strict=False)
            rows = [
                {key: f"{row[key]:,.6g}" for key in keys}
                | {"Net benefit": number(row[GAIN]), "Monte Carlo error": number(row[f"{GAIN}_se"])}
                | {"Best": best}
                for row, best in zip(
                    own.to_dicts(), self.rows.filter("best")["strategy"], strict=True
                )
            ]
        else:
            rows = [
                {
                    "Setting": row["setting"],
                    "Range": "{low:,.6g} to {high:,.6g}".format(**row),
                    "At the low end": number(row["at_low"]),
                    "At the high end": number(row["at_high"]),
                    "Best": " to ".join(dict.fromkeys([row["best_at_low"], row["best_at_high"]])),
                }
                for row in self.tornado.to_dicts()
            ]
        if len(rows) > MOST_ROWS:
            caption += f" The first {MOST_ROWS} of {len(rows):,} rows."
        views = [View(heading, pl.DataFrame(rows[:MOST_ROWS]), caption.strip())]
        if self.break_evens:
            views.append(View("Break-even values", worded_switches(self.break_evens, "Setting")))
        table = replace(rewards_view(self.study.rewards), detail=True)
        return [*views, table, settings_view(self.study.scenario, economics=True)]

    def notes(self) -> list[str]:
        patients = f"{self.study.scenario.cohort.patients:,} patients"
        if self.replications > 1:
            patients = f"{self.replications} clinics of {patients}"
        notes = [f"Every point simulates the same {patients}, with the same luck."]
        if self.study.fitted:
            notes.append("Policies keep the fit of the base case: they do not adapt to a change.")
        return [*notes, *self.remarks]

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
        label = {GAIN: self._units.heading("Net benefit for each patient")}
        if self.method == "sobol":
            bars = {"total": "total, with interactions", "first_order": "first order"}
            title = f"What drives the net benefit of {title}"
            across = "Sobol index, with its 95% margin"
            return {"sobol": partial(draw.shares, title, self.sobol, "setting", bars, across, True)}
        if self.method == "two-way":
            own = self.rows.filter(strategy=self.strategy)
            return {
                "best": partial(draw.best_map, self.rows, keys, "strategy", True),
                "two_way": partial(draw.heat_maps, title, own, keys, label, True),
            }
        base = self.base.filter(strategy=self.strategy).row(0, named=True)
        swings = self.tornado.with_columns(measure=pl.lit(GAIN))
        figures: Figures = {
            "tornado": partial(draw.tornado, title, swings, "setting", label, base, True)
        }
        if len(keys) > 1:
            return figures
        marks = [switch.value for switch in self.break_evens if switch.question == BEST]
        up = {GAIN: self._units.heading(f"Net benefit over {base['comparator']}")}
        return {
            "one_way": partial(draw.lines, self.rows, "strategy", keys[0], up, marks, True)
        } | figures
