"""Each strategy's net benefit under many changes to a scenario's settings."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import polars as pl

from ...cohorts.model import Stage
from ...policies.specs import kind_of
from ..costing import Appraisal, Ledger, is_priced
from ..execution import Runner
from ..study import Study, drawn
from ..valuation import Service

PRICINGS_PER_PART = 32
ERRORS = (
    *("incremental_net_benefit_se", "behind_best_se", "behind_best_low"),
    *("lead_se", "lead_low", "lead_high"),
)
OUTCOMES = {
    "melanomas_per_1000": "Melanomas",
    "in_situ_per_1000": "Found in situ",
    "stage_ii_or_later_per_1000": "Found at stage II or later",
    "melanoma_deaths_per_1000": "Melanoma deaths",
    "benign_excisions_per_1000": "Benign excisions",
    "visits_per_1000": "Visits",
}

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
        # Of two, the second is followed. Of more, it is the base case's best.
        self.strategy, self.comparator = names[::-1] if len(names) == 2 else _ranked(self.base)[:2]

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
            changed = replace(
                study.with_options(changes), world=study.world.under(scenario), own=own
            )
            ledger = Ledger.of(changed, replications=ledger.replications)
        priced = replace(ledger, scenario=scenario, own=own)
        rows = _rows(Appraisal(priced, scenario.economics.willingness_to_pay), base.comparator)
        frames.append(rows.select(pl.lit(number, pl.Int64).alias("point"), pl.all()))
    return pl.concat(frames)


def _ranked(appraisal: Appraisal) -> list[str]:
    """The strategies by falling net benefit, without a bound unless it is the only rival."""
    specs = appraisal.ledger.policies
    real = [name for name, spec in specs.items() if not kind_of(spec).traits.told_truth]
    names = real if len(real) > 1 else list(specs)
    return sorted(names, key=lambda name: -appraisal.by_patient(name)["net_benefit"].mean())


def _rows(appraisal: Appraisal, comparator: str) -> pl.DataFrame:
    best, second, *_ = ranked = _ranked(appraisal)
    gap = cache(partial(appraisal.gap, measure="net_benefit"))
    rows = []
    for name in appraisal.values:
        rival = second if name == best else best
        gain, behind, lead = gap(name, comparator), gap(best, name), gap(name, rival)
        rows.append(
            {
                "strategy": name,
                **{key: float(each.mean()) for key, each in appraisal.by_patient(name).items()},
                "comparator": comparator,
                "incremental_net_benefit": gain.value,
                "incremental_net_benefit_se": gain.error,
                "best": name == best,
                "behind_best": behind.value,
                "behind_best_se": behind.error,
                "behind_best_low": behind.low,
                "rival": rival if name in ranked else None,
                "lead": lead.value,
                "lead_se": lead.error,
                "lead_low": lead.low,
                "lead_high": lead.high,
                **_outcomes(appraisal, name),
            }
        )
    return pl.DataFrame(rows, schema_overrides=dict.fromkeys(ERRORS, pl.Float64))


def _outcomes(appraisal: Appraisal, strategy: str) -> dict[str, float]:
    """The `OUTCOMES` of the events that were priced, in which melanomas are as reported."""
    history = appraisal.counted(strategy)
    services = np.bincount(history.service, minlength=len(Service))
    counts = {
        "melanomas": len(history.stage),
        "in_situ": (history.stage == Stage.IN_SITU).sum(),
        "stage_ii_or_later": (history.stage >= Stage.IIA).sum(),
        "melanoma_deaths": appraisal.values[strategy].melanoma_deaths.sum(),
        "benign_excisions": services[Service.EXCISION] - len(history.stage),
        "visits": services[Service.VISIT] + services[Service.RECALL],
    }
    return {f"{name}_per_1000": 1000 * float(n) / len(history) for name, n in counts.items()}
