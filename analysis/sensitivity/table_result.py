"""The result of a sweep over reward tables."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import polars as pl

from ...policies.rewards import TIME_COLUMNS
from ...policies.specs import kind_of
from ..replay import BENIGN_EXCISED, Replay
from ..reporting import Figures, Result, Run, View, counts_view, listed, number, rewards_view
from ..simulation import Simulation, settings_view
from .points import span, switches_frame, times_best, worded_switches
from .reward_sweep import ranked_policies
from .tables import BEST, MEASURES, SweptTables

TALLIES = MEASURES | {"reward": "Reward"}
MOST_ROWS = 45  # of a table for reading; the files have them all
MOST_PANELS = 4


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
    def _spans(self) -> pl.DataFrame:
        """The `least` and `most` of each policy's measures, and its share of the widest `reach`."""
        measures = [name for name in MEASURES if name in self.summary.columns]
        counts = self.summary["policy", *measures].unpivot(index="policy", variable_name="measure")
        spans = counts.group_by("measure", "policy", maintain_order=True).agg(
            least=pl.col("value").min(), most=pl.col("value").max()
        )
        width = pl.col("most") - pl.col("least")
        return spans.with_columns(reach=(width / width.max().over("measure")).fill_nan(0))

    @cached_property
    def _policy(self) -> str:
        """The policy that the table moves most."""
        moved = self._spans.group_by("policy", maintain_order=True).agg(pl.col("reach").sum())
        return str(moved.sort("reach", descending=True, maintain_order=True)["policy"][0])

    def _moving(self, policy: str | None = None) -> dict[str, str]:
        """The headings of the outcomes that the table moves, for one policy or for any."""
        spans = self._spans if policy is None else self._spans.filter(policy=policy)
        moved = spans.filter(pl.col("reach") > 0, pl.col("measure") != "decisions_changed")
        return {name: MEASURES[name] for name in moved["measure"]}

    def _drawn(self, policy: str | None = None) -> dict[str, str]:
        """The outcomes that figures show."""
        return dict(list(self._moving(policy).items())[:MOST_PANELS]) or self._trade_off

    def _effects(self, measure: str) -> pl.DataFrame:
        return self.importance.filter(policy=self._policy, measure=measure)

    @cached_property
    def _ranked_effects(self) -> pl.DataFrame:
        """Cells go by their largest effect on any outcome, against the leading cell's effect."""
        by = pl.col("variance_share" if "variance_share" in self.importance.columns else "swing")
        effects = pl.concat(map(self._effects, self._moving(self._policy) or self._trade_off))
        effects = effects.with_columns(part=(by / by.max().over("measure")).fill_nan(0))
        weights = pl.col("part").max().over("cell"), pl.col("part").sum().over("cell")
        return effects.sort(*weights, descending=True, maintain_order=True)

    def findings(self) -> list[str]:
        sentences = [self._movement(self._policy, lead=True)]
        if len(self._keys) > 1:
            for measure, label in self._drawn(self._policy).items():
                if (top := self._effects(measure).row(0, named=True))["swing"]:
                    sentences.append(
                        f"{label}: {top['cell']} matters most, and moves the count by "
                        f"{top['swing']:,.0f} between {top['low']:.4g} and {top['high']:.4g}."
                    )
        sentences += [self._movement(p) for p in self.base.study.specs if p != self._policy]
        return sentences + self._ranking()

    def _movement(self, policy: str, *, lead: bool = False) -> str:
        """Say what a policy catches and excises, and which other outcomes the table moves."""
        spans = {
            measure: f"{least:,}" if least == most else f"{least:,} to {most:,}"
            for measure, _, least, most, _ in self._spans.filter(policy=policy).drop_nulls().rows()
        }
        caught, harmed = (spans[name] for name in self._trade_off)
        harm = (
            f"calls {harmed} benign lesions melanoma"
            if self.rewards.diagnostic
            else f"excises {harmed} benign lesions"
        )
        sentence = f"{policy} catches {caught} melanomas and {harm}"
        if lead:
            over = "Over"
            if len(self._keys) == 1 and self.method != "tables":
                axis = self.swept.axes[0]
                over = f"With {axis.key} from {span(axis.low, axis.high)}, over"
            sentence = f"{over} {self.summary['point'].n_unique():,} reward tables, {sentence}"
        if not (moving := self._moving(policy)):
            return f"{sentence}, whatever the table."
        others = [
            f"{label.lower()} ({spans[name]})"
            for name, label in moving.items()
            if name not in self._trade_off
        ]
        if not others:
            return f"{sentence}."
        if len(others) < len(moving):
            return f"{sentence}. The table also moves {listed(others)}."
        return f"{sentence} under every table. What the table moves is {listed(others)}."

    def _ranking(self) -> list[str]:
        summary, study, sentences = self.summary, self.base.study, []
        bounds = [name for name, spec in study.specs.items() if kind_of(spec).traits.told_truth]
        if "best" in summary.columns:
            real = summary.filter(~pl.col("policy").is_in(bounds)).drop_nulls("behind_best")
            tally, tables = times_best(real, "policy", "under"), real["point"].n_unique()
            sentences.append(f"The highest reward, of {tables:,} tables: {tally}.")
            close = real.filter(~pl.col("best"), pl.col("behind_best_low").fill_null(0) <= 0)
            if len(close):
                sentences.append(
                    f"Under {close['point'].n_unique():,} of them the lead is within chance at the "
                    "95% level, so these patients do not tell the best policies apart."
                )
            if bounds:
                sentences.append(f"That sets aside {listed(bounds)}, which is told the truth.")
        if apart := [n for n in study.specs if n not in (*bounds, *ranked_policies(study))]:
            sentences.append(
                f"A table that leaves visits free cannot rank {listed(apart)}, whose routine "
                "visits differ from the others'. Give the table a per_visit column."
            )
        return sentences

    def views(self) -> list[View]:
        views = [self._tallies()]
        if len(self._keys) > 1:
            views.append(self._importance())
        if self.swept.switches:
            views.append(self._switches())
        views.append(replace(rewards_view(self.rewards), detail=True))
        if isinstance(self.base, Simulation):
            views.append(settings_view(self.base.study.scenario))
        return views

    def _tallies(self) -> View:
        summary, captions = self.summary, []
        present = [name for name in TALLIES if name in summary.columns]
        level = [n for n in present if summary[n].n_unique() == 1 and n not in self._trade_off]
        tallies = {name: TALLIES[name] for name in present if name not in level}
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
            summary = pl.concat(rows)
            label = summary["Table"].alias("Over the tables")
            captions.append("Each column is summarised by itself. sweep.csv has every table.")
        else:
            order = pl.col("policy").cast(pl.Enum(list(self.base.study.specs)))
            if self.method == "tables":
                numbered = pl.format("{}. {}", pl.col("point") + 1, "table")
                label = summary.select(Table=numbered)["Table"]
                captions.append("Each reward is in its own table's units.")
            else:
                summary = summary.sort(order, maintain_order=True)
                label = pl.Series(self._keys[0], [f"{v:zg}" for v in summary["value"]])
        if level:
            same = [f"{TALLIES[n].lower()} ({number(self.summary[n][0])})" for n in level]
            captions.append(f"Left out, being the same in every row: {listed(same)}.")
        frame, caption = counts_view("", summary, tallies).frame, " ".join(captions)
        if summary["policy"].n_unique() == 1:
            return View(f"Tallies of {self._policy}", frame.replace_column(0, label), caption)
        return View("Tallies", frame.insert_column(0, label), caption)

    def _importance(self) -> View:
        rows: dict[str, dict[str, str]] = {}
        for effect in self._ranked_effects.iter_rows(named=True):
            cell = {"Cell": effect["cell"], "Range": span(effect["low"], effect["high"])}
            share = f" ({effect['variance_share']:.0%})" if "variance_share" in effect else ""
            rows.setdefault(effect["cell"], cell)[MEASURES[effect["measure"]]] = (
                f"{effect['at_low']:,.0f} to {effect['at_high']:,.0f}{share}"
            )
        caption = "Each cell alone, from the low end of its range to the high end."
        if "variance_share" in self.importance.columns:
            caption = (
                "Means at the low and high end of each range. "
                "In brackets: the share of the variance that the cell explains by itself."
            )
        if len(rows) > MOST_ROWS:
            caption += f" importance.csv has the {len(rows) - MOST_ROWS:,} cells that matter less."
        frame = pl.DataFrame(list(rows.values())[:MOST_ROWS])
        return View(f"The cells that matter most to {self._policy}", frame, caption)

    def _switches(self) -> View:
        switches, caption = self.swept.switches, "Each is narrowed down by bisection."
        if len(switches) > MOST_ROWS:
            cells = self._ranked_effects["cell"].unique(maintain_order=True).to_list()
            switches = sorted(switches, key=lambda s: (s.question != BEST, cells.index(s.key)))
            caption += (
                f" These are {MOST_ROWS} of the {len(switches):,} in switches.csv: changes of the "
                "best policy, and then those of the cells that matter most."
            )
        return View("Switching values", worded_switches(switches[:MOST_ROWS], "Cell"), caption)

    def basis(self) -> list[str]:
        same = "Every table meets the same patients, so differences come from the table alone."
        return [same, *self.base.basis()]

    def descriptions(self) -> dict[str, str]:
        return self.base.descriptions()

    def notes(self) -> list[str]:
        notes = list(self.base.notes())
        if undrawn := [word.lower() for word in self._moving().values()][MOST_PANELS:]:
            notes.append(f"The tables show {listed(undrawn)}, which the figures leave out.")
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

        summary, keys, simulated = self.summary, self._keys, self.simulated
        figures: Figures = {}
        title, labels = (
            f"The cells that matter to {literal(self._policy)}",
            self._drawn(self._policy),
        )
        if self.method == "one-way" and len(keys) == 1:
            marks = [switch.value for switch in self.swept.switches if switch.question == BEST]
            figures["one_way"] = partial(
                draw.lines, summary, "policy", keys[0], self._drawn(), marks, simulated
            )
        elif self.method == "two-way":
            own, title = summary.filter(policy=self._policy), f"Outcomes of {literal(self._policy)}"
            figures["two_way"] = partial(draw.heat_maps, title, own, keys, labels, simulated)
            if "best" in summary.columns:
                figures["best"] = partial(draw.best_map, summary, keys, "policy", simulated)
        elif self.method == "random":
            shares = self._ranked_effects.pivot("measure", index="cell", values="variance_share")
            figures["importance"] = partial(
                draw.shares, title, shares, "cell", labels, "Share of variance", simulated
            )
        elif keys:
            base = self.base.comparison.summary.filter(policy=self._policy).row(0, named=True)
            figures["tornado"] = partial(
                draw.cell_tornado, title, self._ranked_effects, labels, base, simulated
            )
        # Each axis is the usual one unless the table moves only some other count of its kind.
        axes = dict(
            next(
                (pair for pair in self._moving().items() if pair[0].startswith(kind)),
                usual,
            )
            for kind, usual in zip(("melanomas", "benign"), self._trade_off.items(), strict=True)
        )
        outcomes = {"tables": partial(draw.scatter, summary, axes, simulated)}
        return outcomes | figures if self.method == "tables" else figures | outcomes
