"""Remake the built-in score model and mortality curve from public data.

Usage: python calibration/fit_built_ins.py ../shared/data
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import curve_fit

import nevisim as ns
from nevisim.cohorts.model.life_tables import read_life_table
from nevisim.cohorts.model.score_fitting import fit_scores
from nevisim.cohorts.model.scores import ScoreModel

PACKAGE = Path(__file__).parents[1] / "cohorts" / "model"
ADULT_AGES = np.arange(18, 101)


def scores(data):
    folder = data / "isic2020"
    cohort = ns.read_cohort(
        folder / "ISIC_2020_Training_GroundTruth_v2.csv", folder / "oof_768_ef5_01.csv"
    )
    model = fit_scores(cohort, ScoreModel(np.zeros(0), np.zeros(0), "", 0, 0, 0))
    credit = "SIIM-ISIC 2020 (doi:10.34970/2020-ds01), scored out of fold by one network"
    return replace(model, source=f"fitted to {credit}").to_json()


def mortality(data):
    def log_hazard(age, floor, at_birth, growth):
        return np.log(np.exp(floor) + np.exp(at_birth + growth * age))

    curves = {"source": "Gompertz-Makeham, fitted to the Social Security table for 2017"}
    table = read_life_table(*sorted((data / "life-table").glob("*.csv")))
    for sex, deaths in zip(("female", "male"), table, strict=True):
        observed = np.log(-np.log1p(-deaths[ADULT_AGES]))
        floor, at_birth, growth = curve_fit(log_hazard, ADULT_AGES, observed, (-7, -10, 0.1))[0]
        curves[sex] = [float(f"{v:.5g}") for v in (np.exp(floor), np.exp(at_birth), growth)]
    return curves


if __name__ == "__main__":
    for fit in scores, mortality:
        content = json.dumps(fit(Path(sys.argv[1])))
        (PACKAGE / f"built_in_{fit.__name__}.json").write_text(content + "\n")
