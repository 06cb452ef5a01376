"""What each strategy changes for 1,000 patients, in money and in clinical terms."""

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.model import Stage
from ..costing import GAP_COLUMNS, Appraisal, mean_gap
from ..outcomes import PEOPLE
from ..valuation import Service


def outcome_changes(base: Appraisal) -> pl.DataFrame:
    """Paired differences from the first strategy, with 95% Monte Carlo intervals."""
    first, *others = base.values
    before, rows = _counts(base, first), []
    for name in others:
        gaps = {measure: base.gap(name, first, measure) for measure in ("cost", "effect")}
        for measure, counts in _counts(base, name).items():
            # One more patient might have fared differently: by one event, or by a melanoma's risk.
            case = min(max(counts.max(), before[measure].max()), 1) / base.ledger.patients
            gaps[measure] = mean_gap(counts - before[measure], [base.ledger], case)
        rows += [
            (name, first, measure, *(None if part is None else PEOPLE * part for part in gap))
            for measure, gap in gaps.items()
        ]
    return pl.DataFrame(rows, GAP_COLUMNS, orient="row")


def _counts(base: Appraisal, strategy: str) -> dict[str, Array]:
    history = base.counted(strategy)
    late, excision = history.stage > Stage.IA, history.service == Service.EXCISION
    return {
        "melanoma_deaths": base.values[strategy].melanoma_deaths,
        "early_melanomas": np.bincount(history.melanoma_patient, ~late, len(history)),
        "late_melanomas": np.bincount(history.melanoma_patient, late, len(history)),
        "excisions": np.bincount(history.patient, excision, len(history)),
        "visits": np.bincount(history.patient, ~excision, len(history)),
    }
