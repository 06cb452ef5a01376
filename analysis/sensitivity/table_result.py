"""The result of a sweep over reward tables."""

from dataclasses import dataclass
from functools import cached_property, partial

import polars as pl

from ...policies.rewards import TIME_COLUMNS
from ...policies.specs import kind_of
from ..replay import BENIGN_EXCISED, Replay
from ..reporting import Figures, Result, Run, View, counts_view, rewards_view
from ..simulation import Simulation, settings_view
from .points import switches_frame, times_best, worded_switches
from .tables import BEST, SweptTables

TALLIES = {
    "melanomas_caught": "Melanomas caught",
    "melanomas_monitored": "Melanomas monitored",
    "melanomas_missed": "Melanomas missed",
    "benign_excised": "Benign excised",
    "benign_monitored": "Benign monitored",
    "benign_called_melanoma": "Benign called melanoma",
    "decisions_changed": "Decisions changed",
    "reward": "Reward",
}
MOST_ROWS = 45  # of a table for reading; the files have them all


@dataclass
class RewardSweepResult(Result):
    """Each policy's outcomes under many reward tables. Its tables are polars frames.

    Attributes:
        base: The replay or simulation under the base table.
        rewards: The base table.
    """

    method: str
    swept: SweptTables
    base: Replay | Simulation
    run: Run
    remarks: list[str]

    def __post_init__(self) -> None:
        self.title, self.simulated = "Sweep over reward tables", self.base.simulated
        self.rewards = self.base.study.rewards
        harm = self.base.harm if isinstance(self.base, Replay) else BENIGN_EXCISED
        self._trade_off = {"melanomas_caught": "Melanomas caught", harm.column: harm.heading}
        self._keys = [axis.key for axis in self.swept.axes]

    @property
    def summary(self) -> pl.DataFrame:
        """A row per table and policy. `point` numbers the tables from 0."""
        return self.swept.summary.with_columns(simulated=self.simulated)

    @property
    def importance(self) -> pl.DataFrame:
        """For each policy and measure, the cells in falling order of their effect."""
        return self.swept.importance

    @property
    def switches(self) -> pl.DataFrame:
        """A row for each value of a cell at which a best action or the best policy changes."""
        return switches_frame(self.swept.switches, "cell")

    @cached_property
    def _policy(self) -> str:
        """The policy that the table moves most."""
        spread = pl.col(*self._trade_off).max() - pl.col(*self._trade_off).min()
        moved = self.summary.group_by("policy", maintain_order=True).agg(spread)
        return str(moved.sort(*self._trade_off, descending=True, maintain_order=True)["policy"][0])

    def _effects(self, measure: str) -> pl.DataFrame:
        return self.importance.filter(policy=self._policy, measure=measure)

    def findings(self) -> list[str]:
        own = self.summary.filter(policy=self._policy)
        counts = (own[name].to_numpy() for name in self._trade_off)
        caught, excised = (f"{each.min():,} to {each.max():,}" for each in counts)
        harm = (
            f"calls {excised} benign lesions melanoma"
            if self.rewards.diagnostic
            else f"excises {excised} benign lesions"
        )
        sentences = [
            f"Over {len(own):,} reward tables, {self._policy} catches {caught} melanomas and "
            f"{harm}."
        ]
        if len(self._keys) > 1:
            for measure, label in self._trade_off.items():
                if (top := self._effects(measure).row(0, named=True))["swing"]:
                    sentences.append(
                        f"{label}: {top['cell']} matters most, and moves the count by "
                        f"{top['swing']:,.0f} between {top['low']:.4g} and {top['high']:.4g}."
                    )
        if "best" in own.columns:
            sentences += self._ranking()
        return [*sentences, f"Under the base table: {self.base.findings()[0]}"]

    def _ranking(self) -> list[str]:
        summary, tables = self.summary, self.summary["point"].n_unique()
        behind = pl.col("behind_best")
        close = summary.filter(
            ~pl.col("best"), behind >= 0, pl.col("behind_best_low").fill_null(0) <= 0
        )
        tally = times_best(summary, "policy", "under")
        sentences = [f"The highest reward, of {tables:,} tables: {tally}."]
        if len(close):
            sentences.append(
                f"Under {close['point'].n_unique():,} of them the lead is within chance at the 95% "
                "level, so these patients do not tell the best policies apart."
            )
        return sentences

    def views(self) -> list[View]:
        views = [self._tallies()]
        if len(self._keys) > 1:
            views.append(self._importance())
        if self.swept.switches:
            frame = worded_switches(self.swept.switches[:MOST_ROWS], "Cell")
            views.append(View("Switching values", frame, "Each is narrowed down by bisection."))
        views.append(rewards_view(self.rewards))
        if isinstance(self.base, Simulation):
            views.append(settings_view(self.base.study.scenario))
        return views

    def _tallies(self) -> View:
        summary = self.summary
        brief = summary["policy"].n_unique() > 1 or self.method == "tables"  # to fit a terminal
        names = [*self._trade_off, "decisions_changed", "reward"] if brief else TALLIES
        tallies = {name: TALLIES[name] for name in names if name in summary.columns}
        if (self.method != "tables" and len(self._keys) > 1) or len(summary) > MOST_ROWS:
            rows = [
                own.select(
                    pl.lit(policy).alias("policy"),
                    pl.lit(word).alias("Table"),
                    pl.col(*tallies).quantile(q, "nearest"),
                )
                for (policy,), own in summary.group_by("policy", maintain_order=True)
                for word, q in (("least", 0), ("median", 0.5), ("most", 1))
            ]
            summary, caption = pl.concat(rows), "Each column by itself. sweep.csv has every table."
            label = summary["Table"].alias("Over the tables")
        elif self.method == "tables":
            label = summary.select(Table=pl.format("{}. {}", pl.col("point") + 1, "table"))["Table"]
            caption = "Each reward is in its own table's units."
        else:
            label, caption = pl.Series(self._keys[0], [f"{v:zg}" for v in summary["value"]]), ""
        frame = counts_view("", summary, tallies).frame
        if summary["policy"].n_unique() == 1:
            return View(f"Tallies of {self._policy}", frame.replace_column(0, label), caption)
        return View("Tallies", frame.insert_column(0, label), caption)

    def _importance(self) -> View:
        caught, excised = (self._effects(name) for name in self._trade_off)
        rows = []
        for one in caught.head(MOST_ROWS).iter_rows(named=True):
            row = {"Cell": one["cell"], "Range": f"{one['low']:z.4g} to {one['high']:z.4g}"}
            other = excised.filter(cell=one["cell"]).row(0, named=True)
            for label, effect in zip(self._trade_off.values(), (one, other), strict=True):
                share = f" ({effect['variance_share']:.0%})" if "variance_share" in effect else ""
                row[label] = f"{effect['at_low']:,.0f} to {effect['at_high']:,.0f}{share}"
            rows.append(row)
        caption = "Each cell alone, from the low end of its range to the high end."
        if "variance_share" in caught.columns:
            caption = (
                "Means at the low and high end of each range. "
                "In brackets: the share of the variance that the cell explains by itself."
            )
        return View(f"The cells that matter most to {self._policy}", pl.DataFrame(rows), caption)

    def notes(self) -> list[str]:
        same = "Every table meets the same patients, so differences come from the table alone."
        notes = [*self.base.notes(), same]
        timed = any(key.endswith(TIME_COLUMNS) for key in self._keys)
        for name, spec in self.base.study.specs.items():
            if timed and kind_of(spec).ignores_time:
                notes.append(f"{name} looks at one visit, so prices of time never move it.")
        return [*notes, *self.remarks]

    def files(self) -> dict[str, pl.DataFrame]:
        files = {"sweep.csv": self.summary, "rewards.csv": self.rewards.to_frame()}
        if self.swept.axes:
            files["importance.csv"] = self.importance
        return files | ({"switches.csv": self.switches} if self.method == "one-way" else {})

    def figures(self) -> Figures:
        from ..reporting import literal
        from . import figures as draw

        summary, keys, labels, simulated = self.summary, self._keys, self._trade_off, self.simulated
        figures: Figures = {}
        title = f"The cells that matter to {literal(self._policy)}"
        if self.method == "one-way" and len(keys) == 1:
            marks = [switch.value for switch in self.swept.switches if switch.question == BEST]
            figures["one_way"] = partial(
                draw.lines, summary, "policy", keys[0], labels, marks, simulated
            )
        elif self.method == "two-way":
            own, title = summary.filter(policy=self._policy), f"Outcomes of {literal(self._policy)}"
            figures["two_way"] = partial(draw.heat_maps, title, own, keys, labels, simulated)
            if "best" in summary.columns:
                figures["best"] = partial(draw.best_map, summary, keys, "policy", simulated)
        elif self.method == "random":
            effects = pl.concat(map(self._effects, labels))
            shares = effects.pivot("measure", index="cell", values="variance_share")
            figures["importance"] = partial(
                draw.shares, title, shares, "cell", labels, "Share of variance", simulated
            )
        elif keys:
            base = self.base.comparison.summary.filter(policy=self._policy).row(0, named=True)
            swings = self.importance.filter(policy=self._policy)
            figures["tornado"] = partial(
                draw.tornado, title, swings, "cell", labels, base, simulated
            )
        outcomes = {"tables": partial(draw.scatter, summary, labels, simulated)}
        return outcomes | figures if self.method == "tables" else figures | outcomes
