"""Two scenarios, compared patient by patient."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from ...cohorts.scenario import described, own_key, to_toml, value_of
from ..costing import (
    GAP_COLUMNS,
    MEASURES,
    contrast,
    increments_view,
    ranked,
    run_in_notes,
    simulated_differences,
    tied,
)
from ..reporting import Figures, Result, Run, View, listed, with_interval
from .labels import BASE_CASE, WHAT_IF, labelled_figures, labelled_tables, labelled_views
from .result import CostEffectiveness
from .views import NOISE, filed
from .workbook import WORKBOOK, workbook

ADVANTAGE = "incremental_net_benefit"
CONTRAST = f"{WHAT_IF} less {BASE_CASE}"


@dataclass(repr=False)
class SideBySide(Result):
    """Two scenarios on the same patients. `first` and `what_if` are each a `CostEffectiveness`."""

    first: CostEffectiveness
    what_if: CostEffectiveness
    run: Run
    title = "Two scenarios side by side"
    simulated = True

    def __repr__(self) -> str:
        return f"{self.title} (simulated)\n{self.differences}"

    @cached_property
    def differences(self) -> pl.DataFrame:
        """Each strategy in the what-if, less its namesake (or else the first strategy) before.

        `incremental_net_benefit` is the change in its advantage over the first strategy.
        """
        before, after, rows = self.first.base, self.what_if.base, []
        reference = next(iter(before.values))
        for name in after.values:
            partner = name if name in before.values else reference
            new, old = [(after, name)], [(before, partner)]
            rows += [(name, partner, key, *contrast(key, new, old)) for key in MEASURES]
            if partner != reference and reference in after.values:
                arms = [*new, (before, reference)], [*old, (after, reference)]
                rows.append((name, reference, ADVANTAGE, *contrast("net_benefit", *arms)))
        return pl.DataFrame(rows, GAP_COLUMNS, orient="row")

    @cached_property
    def changes(self) -> pl.DataFrame:
        """The settings in which the scenarios differ."""
        before, after = _settings(self.first), _settings(self.what_if)
        rows = [
            (key, before.get(key, "absent"), after.get(key, "absent"))
            for key in before | after
            if before.get(key) != after.get(key)
        ]
        return pl.DataFrame(rows, dict.fromkeys(["Setting", "First", "What-if"], str), orient="row")

    def findings(self) -> list[str]:
        was, now = (tied(each.choices) for each in (self.first, self.what_if))
        lead = f"In the what-if, the highest net benefit goes from {_named(was)} to {_named(now)}."
        if was == now:
            lead = f"The highest net benefit goes to {_named(now)} in both scenarios."
        moved = self.differences.filter(measure=ADVANTAGE)
        for name in ranked(self.what_if.choices):
            if name in moved["strategy"]:
                row = moved.filter(strategy=name).row(0, named=True)
                change = with_interval([row["value"], row["low"], row["high"]], "+z,.0f")
                lead += (
                    f" In the base case, the net benefit of {name} over {row['comparator']} "
                    f"changes by {change} {self.first.units.currency} a patient."
                )
                break
        return [lead, *self._from_both(CostEffectiveness.findings)]

    def _from_both(self, words: Callable[[CostEffectiveness], list[str]]) -> list[str]:
        """Each scenario's sentences. One that holds for both is given once."""
        first, second = words(self.first), words(self.what_if)
        return [
            *(said if said in second else f"First scenario: {said}" for said in first),
            *(f"What-if: {said}" for said in second if said not in first),
        ]

    def basis(self) -> list[str]:
        return self._from_both(CostEffectiveness.basis)

    def descriptions(self) -> dict[str, str]:
        return self.what_if.descriptions() | self.first.descriptions()

    def views(self) -> list[View]:
        own = self.differences.filter(pl.col("measure") != ADVANTAGE)
        caption = f"The same patients are in both. {NOISE}"
        strangers = own.filter(pl.col("strategy") != pl.col("comparator"))
        if reference := strangers["comparator"].first():
            caption += f" A strategy that the first scenario lacks is set against {reference!s}."
        paired = increments_view(CONTRAST.capitalize(), own, self.first.units, caption)
        lead = [
            filed(View("What the what-if changes", self.changes), "changes.csv"),
            filed(paired, "differences.csv"),
        ]
        second = [
            replace(view, caption=re.sub(r"\w+\.csv", r"what_if_\g<0>", view.caption))
            for view in labelled_views(WHAT_IF, self.what_if.views())
        ]
        # The what-if's checklist and settings would repeat the first's, but for the changes.
        second = [
            view
            for view in second
            if not re.search(r"(cheers|inputs|validation)\.csv", view.caption)
        ]
        first = self.first.views()
        main = [view for view in first + second if re.search(r"cea\.csv", view.caption)]
        rest = [view for view in second + first if not any(view is each for each in main)]
        return [
            *(replace(view, lead=True) for view in lead),
            *main,
            *(replace(view, lead=False, detail=True) for view in rest),
        ]

    def brief_notes(self) -> list[str]:
        return self._from_both(CostEffectiveness.brief_notes) + self._unreached()

    def notes(self) -> list[str]:
        before, after = self.first.scenario, self.what_if.scenario
        past = run_in_notes(after, simulated_differences(before, after))
        return self._from_both(CostEffectiveness.notes) + self._unreached() + past

    def _unreached(self) -> list[str]:
        before, after = self.first.scenario, self.what_if.scenario
        return [
            f"{name} keeps its own {key}, so that change does not reach it."
            for name, own in self.what_if.base.ledger.own.items()
            for key in map(own_key, own)
            if value_of(before, key) != value_of(after, key)
        ]

    def files(self) -> Mapping[str, pl.DataFrame | str | bytes]:
        label = pl.selectors.by_name("basis", require_all=False) & pl.selectors.string()
        basis = pl.lit(f"{WHAT_IF}, ") + label.as_expr()
        tables = {
            **labelled_tables(WHAT_IF, {"changes.csv": self.changes}),
            **labelled_tables(CONTRAST, {"differences.csv": self.differences}),
            **self.first.tables(),
            **{
                f"what_if_{name}": table.with_columns(basis.name.keep())
                for name, table in self.what_if.tables().items()
            },
        }
        return {
            **tables,
            **self.first.stored_run(),
            "what_if_scenario.toml": to_toml(self.what_if.scenario),
            WORKBOOK: workbook(self, tables),
        }

    def figures(self) -> Figures:
        from ..costing import what_if_figure

        sides = self.first.base, self.what_if.base
        both = {"what_if": lambda: what_if_figure(*sides, self.first.units)}
        return labelled_figures(f"{WHAT_IF} beside {BASE_CASE}", both) | self.first.figures()


def _named(level: list[str]) -> str:
    return f"a tie of {listed(level)}" if level[1:] else level[0]


def _settings(result: CostEffectiveness) -> dict[str, str]:
    scenario, ledger = result.scenario, result.base.ledger
    settings = {
        key: str(scenario.uncertainty.get(key, "unset" if value is None else value))
        for key, value, *_ in described(scenario)
    }
    for name, policy in ledger.policies.items():
        given = {"policy": policy} | ledger.own[name]
        settings |= {f"strategies.{name}.{key}": str(value) for key, value in given.items()}
    return settings
