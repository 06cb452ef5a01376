"""A run's outcomes in the terms that clinics publish. These are also `calibrate`'s figures."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.model import T1_MM
from ...cohorts.scenario import DAYS_PER_YEAR
from ...simulator.generated import Record, Route

EARLY_YEARS = 2


class ClinicFigure(NamedTuple):
    """A published figure: its words, and the two counts whose ratio it is."""

    words: str
    top: str
    bottom: str
    is_share: bool = False


# Melanomas are those that a pathologist reports under surveillance, after the first visit.
FIGURES = {
    "melanomas_per_year": ClinicFigure("Melanomas a patient-year", "melanomas", "years"),
    "in_situ_share": ClinicFigure("In situ", "in_situ", "melanomas", True),
    "over_1mm_share": ClinicFigure("Over 1 mm", "over_1mm", "melanomas", True),
    "median_thickness_mm": ClinicFigure("Median invasive thickness, mm", "median_mm", "one"),
    "self_detected_share": ClinicFigure("Found by the patient", "self_detected", "melanomas", True),
    "benign_excised_per_year": ClinicFigure("Benign excisions a patient-year", "benign", "years"),
    "excisions_per_melanoma": ClinicFigure("Excisions for each melanoma", "excised", "melanomas"),
    "visits_per_year": ClinicFigure("Visits a patient-year", "visits", "years"),
    "lesions_monitored": ClinicFigure("Lesions monitored a patient", "monitored", "patients"),
    "photograph_share": ClinicFigure("Found by photographs", "flagged", "melanomas", True),
    "dermoscopy_share": ClinicFigure("Found in monitored lesions", "imaged", "melanomas", True),
    "melanomas_at_entry": ClinicFigure("Melanomas at the first visit", "at_entry", "patients"),
    "late_rate_ratio": ClinicFigure(
        "Rate after 2 years, against before", "late_rate", "early_rate"
    ),
    "repeat_share": ClinicFigure("In a patient who had one already", "repeats", "melanomas", True),
    "mean_thickness_mm": ClinicFigure("Mean invasive thickness, mm", "total_mm", "invasive"),
    "excised_for_change_share": ClinicFigure("Excisions for change", "for_change", "booked", True),
    "excised_unchanged_share": ClinicFigure(
        "Excisions of unchanged monitored lesions", "unchanged", "booked", True
    ),
    "monitored_excised_share": ClinicFigure(
        "Monitored lesions that are excised", "monitored_excised", "monitored", True
    ),
}
SCORE_RISE = "score_rise_sd"  # a figure that only a calibration measures
WORDS = {name: figure.words for name, figure in FIGURES.items()} | {
    SCORE_RISE: "Rise in score of melanomas found by change, SD"
}
SHARES = {name for name, figure in FIGURES.items() if figure.is_share}


@dataclass(frozen=True)
class ClinicCounts:
    """What a clinic would count of some patients."""

    counts: Counter[str]
    thickness: Array  # of each invasive melanoma

    @classmethod
    def of(cls, record: Record) -> Self:
        visits, chart = record.visits, record.clinic.chart
        stays = np.minimum(record.end, record.source.diary.leaves)
        first_day = np.full(len(stays), np.iinfo(np.int32).max, np.int32)
        np.minimum.at(first_day, visits["patient"], visits["day"])
        done = {name: column[record.excisions["done"]] for name, column in record.excisions.items()}
        # Each excised lesion's row among the melanomas, or a last row that stands for none.
        row, melanomas = record.population.lesions.melanoma[done["lesion"]], record.melanomas
        reported = done["overcalled"] | np.append(melanomas["reported"], False)[row]
        enrolled = not record.population.world.scenario.cohort.years_established
        at_entry = (done["decided"] == first_day[done["patient"]]) & enrolled
        later = reported & ~at_entry
        own = melanomas["reported"] & ~melanomas["caught"]
        own &= melanomas["removed"] <= stays[melanomas["patient"]]
        mm = np.append(melanomas["thickness_mm"], 0)[row] * ~done["benign"]
        mm = np.append(mm[later], melanomas["thickness_mm"][own])
        day = np.append(done["decided"][later], melanomas["removed"][own])
        owners = np.unique(np.append(done["patient"][later], melanomas["patient"][own]))
        routes, found_by = (
            np.bincount(r, minlength=4) for r in (done["route"], done["route"][later])
        )
        early = EARLY_YEARS * DAYS_PER_YEAR
        counts = {
            "patients": len(stays),
            "years": stays.sum() / DAYS_PER_YEAR,
            "early_years": stays.clip(max=early).sum() / DAYS_PER_YEAR,
            "visits": len(visits["day"]),
            "monitored": np.count_nonzero(chart.imaged),
            "benign": (~reported).sum(),
            "at_entry": (reported & at_entry).sum(),
            "melanomas": len(mm),
            "early": (day <= early).sum(),
            "repeats": len(mm) - len(owners),
            "self_detected": own.sum(),
            "flagged": found_by[Route.PHOTOGRAPHS],
            "imaged": found_by[Route.IMAGED :].sum(),
            "booked": routes.sum(),
            "for_change": routes[Route.CHANGED],
            "unchanged": routes[Route.IMAGED],
        }
        return cls(Counter(counts), mm[mm > 0])

    @classmethod
    def total(cls, parts: Iterable[Self]) -> Self:
        parts = list(parts)
        counts = sum((part.counts for part in parts), Counter[str]())
        return cls(counts, np.concatenate([part.thickness for part in parts]))

    def figures(self) -> dict[str, float]:
        """Return each of `FIGURES`, which is NaN where there is nothing to divide by."""
        given, mm = self.counts, self.thickness
        late_years = given["years"] - given["early_years"]
        counts: dict[str, float] = {
            "one": 1,
            "invasive": len(mm),
            "in_situ": given["melanomas"] - len(mm),
            "over_1mm": int((mm > T1_MM).sum()),
            "median_mm": float(np.median(mm)) if len(mm) else np.nan,
            "total_mm": mm.sum(),
            "excised": given["benign"] + given["melanomas"],
            "monitored_excised": given["for_change"] + given["unchanged"],
            "early_rate": _ratio(given["early"], given["early_years"]),
            "late_rate": _ratio(given["melanomas"] - given["early"], round(late_years, 6)),
        }
        return {
            name: _ratio(
                *(counts.get(count, given[count]) for count in (figure.top, figure.bottom))
            )
            for name, figure in FIGURES.items()
        }


def _ratio(top: float, bottom: float) -> float:
    return float(top / bottom) if bottom else np.nan
