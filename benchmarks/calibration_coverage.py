"""How often 90% intervals hold the truth: of `calibrate`, and of score settings fitted to a file.

Usage: python benchmarks/calibration_coverage.py [clinics | scores] [COUNT]

Each synthetic clinic's or cohort's settings are drawn from the prior.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import nevisim as ns
from nevisim.analysis.calibration.priors import Prior
from nevisim.cohorts.model import World

PRIORS = Path(__file__).parents[1] / "calibration" / "priors.toml"
CLINIC = {"cohort.patients": 900, "cohort.years": 5, "cohort.mean_lesions": 10}
FITTED = [
    "melanoma.rate",
    "melanoma.in_situ_months",
    "melanoma.slow_growth",
    "melanoma.self_detection_per_mm",
    "doctor.excise_share",
]
FIGURES = [
    "melanomas_per_year",
    "in_situ_share",
    "median_thickness_mm",
    "self_detected_share",
    "benign_excised_per_year",
]
# A file's benign lesions are taken as suspicious nevi, so these cohorts have no others.
EXPORTED = {"scores.suspicious_share": 1, "cohort.mean_lesions": 15, "clinic.recall_attendance": 0}
DYNAMICS = ["noise_share", "visit_share", "lesion_persistence", "patient_persistence"]


def covered(truth, draws):
    low, high = np.quantile(draws, [0.05, 0.95])
    return bool(low <= truth <= high)


def clinic(number, random):
    scenario = ns.read_scenario(PRIORS, CLINIC)
    prior = Prior.of(scenario, FITTED, ["clinic"])
    drawn = prior.settings("clinic", random.normal(size=(1, len(FITTED))))
    truth = {key: float(values[0]) for key, values in drawn.items()}
    seen = ns.simulate(scenario, "usual-care", settings=truth, seed=1000 + number).clinic
    targets = seen.select(FIGURES).unpivot(variable_name="figure").drop_nulls()
    posterior = ns.calibrate(targets, scenario, fit=FITTED, seed=number).posterior
    return {key: covered(truth[key], posterior[key]) for key in FITTED}


def scores(number, random):
    priors = ns.read_scenario().uncertainty
    truth = {f"scores.{n}": priors[f"scores.{n}"].quantile(random.random()) for n in DYNAMICS}
    made = ns.simulate(
        policies="naive", patients=600, years=6.01, settings=EXPORTED | truth, seed=number
    )
    with tempfile.TemporaryDirectory() as folder:
        made.export(file := Path(folder, "cohort.parquet"))
        fitted = World.of(ns.read_scenario({"scores.files": [file]})).dynamics
    return {f"scores.{n}": covered(truth[f"scores.{n}"], fitted[n][1:]) for n in DYNAMICS}


if __name__ == "__main__":
    count = int(sys.argv[2]) if sys.argv[2:] else 60
    for name, trial in {"clinics": clinic, "scores": scores}.items():
        if sys.argv[1:2] in ([], [name]):
            random = np.random.default_rng(0)
            hits = pl.DataFrame([trial(number, random) for number in range(count)])
            for setting in hits:
                print(f"{setting.name}: {setting.mean():.0%} of {count}")
            print(f"All {name}: {hits.to_numpy().mean():.1%}", flush=True)
