"""Two scenarios, compared patient by patient."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from ...cohorts.scenario import described, own_key, to_toml, value_of
from ..costing import GAP_COLUMNS, MEASURES, contrast, increments_view, ranked
from ..reporting import Figures, Result, Run, View, with_interval
from .result import CostEffectiveness

ADVANTAGE = "incremental_net_benefit"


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
        was, now = (ranked(each.cea)[0] for each in (self.first, self.what_if))
        lead = f"In the what-if, the highest net benefit goes from {was} to {now}."
        if was == now:
            lead = f"{now} has the highest net benefit in both scenarios."
        moved = self.differences.filter(measure=ADVANTAGE)
        for name in ranked(self.what_if.cea):
            if name in moved["strategy"]:
                row = moved.filter(strategy=name).row(0, named=True)
                change = with_interval([row["value"], row["low"], row["high"]], "+z,.0f")
                lead += (
                    f" The net benefit of {name} over {row['comparator']} changes by {change} "
                    f"{self.first.units.currency} a patient."
                )
                break
        return [
            lead,
            *(f"First scenario: {sentence}" for sentence in self.first.findings()),
            *(f"What-if: {sentence}" for sentence in self.what_if.findings()),
        ]

    def views(self) -> list[View]:
        own = self.differences.filter(pl.col("measure") != ADVANTAGE)
        caption = "Base cases of the same patients. In brackets: 95% Monte Carlo intervals."
        strangers = own.filter(pl.col("strategy") != pl.col("comparator"))
        if reference := strangers["comparator"].first():
            caption += f" A strategy that the first scenario lacks is set against {reference!s}."
        paired = increments_view("What-if less first scenario", own, self.first.units, caption)
        first, second = (
            [replace(view, title=f"{label}. {view.title}") for view in each.views()]
            for label, each in (("First scenario", self.first), ("What-if", self.what_if))
        )
        # The what-if's checklist and settings would repeat the first's, but for the changes.
        rest = [replace(view, detail=True) for view in second[1:-2] + first[1:]]
        return [View("What differs", self.changes), first[0], second[0], paired, *rest]

    def notes(self) -> list[str]:
        first = self.first.notes()
        notes = first + [f"What-if: {note}" for note in self.what_if.notes() if note not in first]
        before, after = self.first.scenario, self.what_if.scenario
        return notes + [
            f"{name} keeps its own {key}, so that change does not reach it."
            for name, own in self.what_if.base.ledger.own.items()
            for key in map(own_key, own)
            if value_of(before, key) != value_of(after, key)
        ]

    def files(self) -> Mapping[str, pl.DataFrame | str]:
        return {
            **self.first.files(),
            **{f"what_if_{name}": table for name, table in self.what_if.tables().items()},
            "what_if_scenario.toml": to_toml(self.what_if.scenario),
            "differences.csv": self.differences.with_columns(simulated=True),
        }

    def figures(self) -> Figures:
        from ..costing import what_if_figure

        sides = self.first.base, self.what_if.base
        return {"what_if": lambda: what_if_figure(*sides, self.first.units)} | self.first.figures()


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
