"""Each strategy's net benefit under many changes to a scenario's settings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from ..costing import Appraisal, Ledger, is_priced, ranked
from ..execution import Runner
from ..study import Study, drawn

PRICINGS_PER_PART = 32
ERRORS = ("incremental_net_benefit_se", "behind_best_se", "behind_best_low")

Changes = dict[str, float]  # new values, by the setting's key
Part = dict[int, Changes]  # points that share one simulation, by their numbers


class _BaseCase(NamedTuple):
    """What a worker needs to appraise any other point."""

    study: Study
    ledger: Ledger
    comparator: str


class SettingSweep:
    """Policies are fitted once, in the base case, and every point meets the same patients."""

    def __init__(self, study: Study, runner: Runner, replications: int) -> None:
        self.study, self.runner = study, runner
        self.ledger = Ledger.of(study, runner.progress, replications)
        self.base = Appraisal(self.ledger, study.scenario.economics.willingness_to_pay)
        names = list(study.specs)
        # Of two, the second against the first. Of more, the best against the runner-up.
        self.strategy, self.comparator = (
            names[::-1] if len(names) == 2 else ranked(self.base.cea)[:2]
        )

    def at_base(self) -> pl.DataFrame:
        """Return a row per strategy, for the base case."""
        return _rows(self.base, self.comparator)

    def appraise(self, points: Sequence[Changes], stage: str) -> pl.DataFrame:
        """Return a row per point and strategy. Points that differ only in price share a run."""
        alike: dict[tuple[tuple[str, float], ...], list[tuple[int, Changes]]] = {}
        for number, changes in enumerate(points):
            simulated = tuple((key, value) for key, value in changes.items() if not is_priced(key))
            alike.setdefault(simulated, []).append((number, changes))
        parts = [
            dict(members[start : start + PRICINGS_PER_PART])
            for members in alike.values()
            for start in range(0, len(members), PRICINGS_PER_PART)
        ]
        shared = _BaseCase(self.study, self.ledger, self.comparator)
        frames = self.runner.map(_appraise, shared, parts, policies=self.study.specs, stage=stage)
        return pl.concat(frames).sort("point", maintain_order=True)


def _appraise(base: _BaseCase, part: Part) -> pl.DataFrame:
    study, ledger, frames = base.study, base.ledger, []
    for at, (number, changes) in enumerate(part.items()):
        scenario, own = drawn(study.scenario, study.own, changes)
        if at == 0 and not all(map(is_priced, changes)):
            changed = replace(study, world=replace(study.world, scenario=scenario), own=own)
            ledger = Ledger.of(changed, replications=ledger.replications)
        priced = replace(ledger, scenario=scenario, own=own)
        rows = _rows(Appraisal(priced, scenario.economics.willingness_to_pay), base.comparator)
        frames.append(rows.select(pl.lit(number, pl.Int64).alias("point"), pl.all()))
    return pl.concat(frames)


def _rows(appraisal: Appraisal, comparator: str) -> pl.DataFrame:
    each = {name: appraisal.by_patient(name) for name in appraisal.values}
    benefit = {name: own["net_benefit"] for name, own in each.items()}
    best = max(benefit, key=lambda name: benefit[name].mean())
    rows = []
    for name, own in each.items():
        gain = appraisal.gap(name, comparator, "net_benefit")
        gap = appraisal.gap(best, name, "net_benefit")
        rows.append(
            {
                "strategy": name,
                **{measure: float(values.mean()) for measure, values in own.items()},
                "comparator": comparator,
                "incremental_net_benefit": gain.value,
                "incremental_net_benefit_se": gain.error,
                "best": name == best,
                "behind_best": gap.value,
                "behind_best_se": gap.error,
                "behind_best_low": gap.low,
            }
        )
    return pl.DataFrame(rows, schema_overrides=dict.fromkeys(ERRORS, pl.Float64))
