"""How often a virtual trial of identical arms finds a difference. It should be 5%, or less.

Usage: python benchmarks/trial_size.py [DRAWS]
"""

import sys

import polars as pl

import nevisim as ns
from nevisim.cohorts.scenario import DEFAULT, value_of

DRAWS = int(sys.argv[1]) if sys.argv[1:] else 1000
# With only a price to draw, nothing is simulated but the trials. Few nevi make them quick.
settings = {key: value_of(DEFAULT, key) for key in DEFAULT.uncertainty if key != "economics.ai_fee"}
settings |= {"cohort.mean_lesions": 15, "melanoma.rate": 0.1}
result = ns.economics(
    policies={"one": "usual-care", "other": "usual-care"},
    settings=settings,
    patients=20,
    draws=DRAWS,
    trial="melanomas",
    sample_size=[50, 300],
    trial_years=2,
)
with pl.Config(tbl_rows=-1):
    print(result.trial_power["outcome", "sample_size", "control_mean", "power", "standard_error"])
