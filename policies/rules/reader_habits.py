"""How often the user's own readers act, and follow advice."""

from pathlib import Path

import polars as pl

from ...cohorts.diagnoses import BENIGN_KINDS, Diagnosis
from ...cohorts.errors import InputError, check_choice
from ...cohorts.files import read_table
from ...cohorts.recorded import holds_reads, read_reads

CAUTION = ("dismiss", "monitor", "treat", "excise")  # from least to most


def habits_from(path: Path, arm: str | None) -> dict[str, float]:
    """Return a dermatologist's options, from votes or a study.

    Without recorded management, a lesion called melanoma is excised.
    """
    table = read_table(path)
    if not holds_reads(table, {}):
        raise InputError(f"{path} holds neither a reader column nor counts of votes.")
    rows = read_reads([table], {}).rows
    if not (managed := "management" in rows.columns):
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
    habits = {
        "sensitivity": _share(melanomas, "excise"),
        "false_positives": _share(benign, "excise"),
    }
    if managed:
        habits["monitoring"] = _share(benign, "monitor")
    return habits | _following(alone, rows.filter(advised)) if "advice" in rows else habits


def _share(rows: pl.DataFrame, action: str) -> float:
    return float(rows.filter(management=action)["count"].sum()) / float(rows["count"].sum())


def _following(alone: pl.DataFrame, aided: pl.DataFrame) -> dict[str, float]:
    """Where advice differs from the same reader's unaided choice, how often it was taken."""
    advice, own = (pl.col(name).cast(pl.Enum(CAUTION)) for name in ("advice", "own"))
    pairs = aided.join(alone.select("reader", "case", own="management"), on=["reader", "case"])
    rates = {
        name: pairs.filter(differs).select((pl.col("management") == pl.col("advice")).mean()).item()
        for name, differs in {"follow_more": advice > own, "follow_less": advice < own}.items()
    }
    return {name: rate for name, rate in rates.items() if rate is not None}
