"""How often a clinician acts, and follows advice: as published, or as the user's readers did."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import lsq_linear

from ...cohorts.diagnoses import BENIGN_KINDS, Diagnosis
from ...cohorts.errors import InputError, check_choice
from ...cohorts.files import read_table
from ...cohorts.recorded import holds_reads, read_reads

# Barata et al. 2023: melanoma sensitivity of 89 dermatologists alone, and then of each model
# (supervised, reinforcement) and of the dermatologists with it.
PAPER_UNAIDED, PAPER_MODELS, PAPER_AIDED = 0.624, (0.614, 0.795), (0.694, 0.839)
CAUTION = ("dismiss", "monitor", "treat", "excise")  # from least to most


def following_in_the_paper() -> tuple[float, float]:
    """The chances of following more, and less, cautious advice that best give the aided rates.

    Reader and model are taken to err independently. One chance for both could not do it, as the
    aided readers beat both themselves and their model.
    """
    model, alone = np.array(PAPER_MODELS), PAPER_UNAIDED
    disagreements = np.column_stack([(1 - alone) * model, -alone * (1 - model)])
    more, less = lsq_linear(disagreements, np.array(PAPER_AIDED) - alone, (0, 1), "bvls").x
    return float(more), float(less)


@dataclass(frozen=True)
class Habits:
    # ISIC 2018 reader study, 108,038 unaided reads: melanomas, and nevi, called melanoma.
    sensitivity: float = 0.605
    false_positives: float = 0.117
    monitoring: float = 0.0  # the share of benign lesions
    follow_more: float = following_in_the_paper()[0]
    follow_less: float = following_in_the_paper()[1]
    # Assumption: as two images' scores correlate in HAM10000, so do two looks at one lesion.
    lasting: float = 0.75
    source: str = (
        "the ISIC 2018 reader study (its nevi were picked for dermoscopy, so over all of a "
        "patient's nevi this overstates excisions)"
    )
    following_source: str = "fitted to the paper's rates (Barata et al. 2023), not to reader data"


def habits_from(path: Path, arm: str | None) -> Habits:
    """From votes or a study. Without recorded management, a lesion called melanoma is excised."""
    table = read_table(path)
    if not holds_reads(table, {}):
        raise InputError(f"{path} holds neither a reader column nor counts of votes.")
    rows = read_reads([table], {}).rows
    if "management" not in rows.columns:
        called = pl.when(pl.col("answer") == Diagnosis.MEL).then(pl.lit("excise"))
        rows = rows.with_columns(management=called.otherwise(pl.lit("dismiss")))
    advised = pl.col("advice").is_not_null() if "advice" in rows.columns else pl.lit(False)
    arms = rows.filter(~advised)["arm"].unique(maintain_order=True).to_list()
    if not arms:
        raise InputError(f"{path} has no reads without advice.")
    if arm is None and len(arms) > 1:
        raise InputError(f"{path} has the arms {', '.join(arms)}. Name the unaided one: arm=NAME.")
    check_choice("unaided arm", arm or arms[0], arms)
    alone = rows.filter(~advised, arm=arm or arms[0])
    # Surveillance sees mostly nevi, which readers mistake at another rate than keratoses.
    nevi = alone.filter(truth=Diagnosis.NV)
    benign = nevi if len(nevi) else alone.filter(pl.col("truth").is_in(BENIGN_KINDS))
    melanomas = alone.filter(truth=Diagnosis.MEL)
    if benign.is_empty() or melanomas.is_empty():
        raise InputError(f"{path} needs unaided reads of both melanomas and benign lesions.")
    habits = Habits(
        _share(melanomas, "excise"),
        _share(benign, "excise"),
        _share(benign, "monitor"),
        source=str(path),
    )
    return _with_following(habits, alone, rows.filter(advised)) if "advice" in rows else habits


def _share(rows: pl.DataFrame, action: str) -> float:
    return float(rows.filter(management=action)["count"].sum()) / float(rows["count"].sum())


def _with_following(habits: Habits, alone: pl.DataFrame, aided: pl.DataFrame) -> Habits:
    """Where advice differs from the same reader's unaided choice, how often it was taken."""
    advice, own = (pl.col(name).cast(pl.Enum(CAUTION)) for name in ("advice", "own"))
    pairs = aided.join(alone.select("reader", "case", own="management"), on=["reader", "case"])
    more, less = (
        pairs.filter(differs).select((pl.col("management") == pl.col("advice")).mean()).item()
        for differs in (advice > own, advice < own)
    )
    if more is None or less is None:
        return habits
    return replace(
        habits, follow_more=more, follow_less=less, following_source=f"fitted to {habits.source}"
    )
