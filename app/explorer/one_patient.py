"""One patient under both tables: a line for each lesion, and one lesion's decisions in full."""

from collections import defaultdict
from typing import Any, NamedTuple

import polars as pl

from ...analysis.exploration import Consequences

MOST_LESIONS = 15  # unless more are cancers, or every lesion is asked for

Row = dict[str, Any]


class Moment(NamedTuple):
    """A visit or an event of one lesion. A side's row is None if it did not happen there."""

    day: int
    event: str
    rows: list[Row | None]
    parting: bool


class LesionLine(NamedTuple):
    """One lesion, with each side's rows."""

    lesion: str
    truth: str
    parted: bool
    rows: list[list[Row]]


class PatientView(NamedTuple):
    """All that the tab shows. `last_day` ends the lines, and `endings` are each side's."""

    who: str
    lesion: str | None
    moments: list[Moment]
    lines: list[LesionLine]
    lesions: int
    last_day: int
    endings: list[list[Row]]


def patient_view(
    clinician: Consequences,
    patient: Consequences,
    differences: pl.DataFrame,
    who: str,
    lesion: str | None,
    *,
    everything: bool,
) -> PatientView:
    """Without a `lesion` of this patient's, open the first on which the tables part, if any."""
    pairs = (clinician, patient), (patient, clinician)
    histories = [own.history(who, other, everything=True) for own, other in pairs]
    partings = {row["lesion"]: row for row in differences.filter(patient=who).to_dicts()}
    both = pl.concat(histories).drop_nulls("lesion")
    known = both["lesion"].unique(maintain_order=True).to_list()
    if lesion not in known:
        lesion = next(iter([*partings, *known]), None)
    notable = clinician.history(who, patient)["lesion"].drop_nulls()
    cancers = set(both.filter(pl.col("truth") != "benign")["lesion"])
    ranked = dict.fromkeys([*partings, *(known if everything else notable)])
    listed = sorted(ranked, key=lambda name: name not in cancers)
    listed = listed if everything else listed[: max(MOST_LESIONS, len(cancers))]
    if lesion is not None and lesion not in listed:
        listed.append(lesion)

    rows: dict[str | None, list[list[Row]]] = defaultdict(lambda: [[], []])
    for side, history in enumerate(histories):
        wanted = history.filter(pl.col("lesion").is_in(listed).fill_null(True))
        for row in wanted.to_dicts():
            rows[row["lesion"]][side].append(row)
    lines = [LesionLine(name, _truth(rows[name]), name in partings, rows[name]) for name in listed]
    moments = _moments(rows[lesion], partings.get(lesion)) if lesion else []
    last_day = max(both.drop_nulls("action")["day"], default=0)
    return PatientView(who, lesion, moments, lines, len(known), last_day, rows[None])


def _truth(sides: list[list[Row]]) -> str:
    truths = [row["truth"].split()[0].rstrip(",") for rows in sides for row in rows]
    return next((truth for truth in truths if truth != "benign"), "benign")


def _moments(sides: list[list[Row]], parting: Row | None) -> list[Moment]:
    by_moment: dict[tuple[int, str], list[Row | None]] = defaultdict(lambda: [None, None])
    for side, rows in enumerate(sides):
        for row in rows:
            by_moment[row["day"], row["event"]][side] = row
    at = parting and (parting["day"], "recall" if parting["recall"] else "routine visit")
    moments = [Moment(*key, rows, key == at) for key, rows in by_moment.items()]
    return sorted(moments, key=lambda moment: moment.day)
