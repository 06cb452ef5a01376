"""Specialised against standard care, set beside Watts 2017, JCO 35:63.

The specialised arm is `usual-care` as calibrated to the same Sydney clinic, with nothing tuned.
Standard care is a yearly `clinician`, whose cut-off is tuned on other patients to the published
excision rate.
"""

from pathlib import Path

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
}
# Watts 2015, JAMA Dermatol: A$882 a year for 2.7 visits and the excisions. Its year is assumed.
PRICES = Economics()
EXCISING = EXCISIONS["specialised"] * (PRICES.excision_cost + PRICES.pathology_cost)
VISIT = round((inflated(882, 2015) - EXCISING) / 2.7)


def standard(share):
    return {"policy": "clinician", "doctor.alone_excise_share": share}


def excess(share):
    result = ns.economics(SYDNEY, {"a": standard(share)}, settings=SETTINGS, patients=2000, seed=1)
    return result.summary["excisions_per_patient"][0] / YEARS - EXCISIONS["standard"]


prices = {"visit_cost": VISIT, "recall_cost": VISIT, "photography_cost": 0}  # all in the one price
arms = {
    "standard": standard(round(brentq(excess, 0.01, 0.9, xtol=0.001), 3)),
    "specialised": {"policy": "usual-care", "routine_interval_days": 182, "economics": prices},
    "no checks": {"policy": "no-surveillance"},
}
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
