"""Specialised against standard care, set beside Watts 2017, JCO 35:63.

Each arm's cut-off is tuned, on other patients, to the published excision rate. So the rates are
inputs here, as they are in that model; the saving and the QALYs are not.
"""

from pathlib import Path

import numpy as np
from scipy.optimize import brentq

import nevisim as ns
from nevisim.analysis.reporting.wording import with_interval
from nevisim.cohorts.scenario.prices import Economics, inflated

SYDNEY = Path(__file__).parents[1] / "examples" / "scenarios" / "sydney.toml"  # the same clinic
YEARS = 10
EXCISIONS = {"standard": 2.55, "specialised": 0.81}  # a year
SETTINGS = {
    "cohort.years": YEARS,
    "clinic.routine_interval_days": 365,
    "clinic.routine_attendance": 1,
    "economics.ai_fee": 0,
}
# Watts 2015, JAMA Dermatol: A$882 a year for 2.7 visits and the excisions. Its year is assumed.
PRICES = Economics()
EXCISING = EXCISIONS["specialised"] * (PRICES.excision_cost + PRICES.pathology_cost)
VISIT = round((inflated(882, 2015) - EXCISING) / 2.7)


def strategy(arm, cut_off):
    if arm == "standard":  # assumed: a yearly check, no images kept, excision on sight
        return {"policy": f"threshold:excise={cut_off}"}
    return {
        "policy": f"change:excise=0.5,monitor={cut_off}",
        "routine_interval_days": 183,
        "economics": {"visit_cost": VISIT, "recall_cost": VISIT},
    }


def tuned(arm):
    def excess(log_cut_off):
        trial = {arm: strategy(arm, np.exp(log_cut_off))}
        summary = ns.economics(SYDNEY, trial, settings=SETTINGS, patients=2000, seed=1).summary
        return summary["excisions_per_patient"][0] / YEARS - EXCISIONS[arm]

    return strategy(arm, round(np.exp(brentq(excess, np.log(0.001), np.log(0.5), xtol=0.005)), 4))


arms = {arm: tuned(arm) for arm in EXCISIONS} | {"no checks": {"policy": "no-surveillance"}}
lifetime = ns.economics(SYDNEY, arms, settings=SETTINGS, patients=50_000)
ten_years = ns.economics(from_run=lifetime, settings={"economics.time_horizon_years": YEARS})

print("Simulated, for each patient. Published: cost -6,828, QALYs +0.31, over 10 years.")
for row in ten_years.summary.iter_rows(named=True):
    visits = (row["visits_per_patient"] + row["recalls_per_patient"]) / YEARS
    excisions = row["excisions_per_patient"] / YEARS
    print(f"{arms[row['policy']]}: {visits:.1f} visits and {excisions:.2f} excisions a year")
for name, result in (("10 years", ten_years), ("lifetime", lifetime)):
    for other in ("standard", "no checks"):
        cost, qalys = (result.base.gap("specialised", other, m)[:3] for m in ("cost", "effect"))
        print(f"Specialised less {other}, {name}: cost {with_interval(cost, '+,.0f')},", end=" ")
        print(f"QALYs {with_interval(qalys, '+.3f')}")
print(ten_years.breakdown.pivot("strategy", index="item", values="cost"))
