"""Do subgroups add up, agree with separate runs, and resist choosing on noise?

The last part cuts one large run into small ones, and holds their intervals against the whole.
"""

from dataclasses import replace

import numpy as np
import polars as pl

import nevisim as ns
from nevisim.analysis.costing.appraisal import Appraisal
from nevisim.analysis.economics.subgroups import Subgroups
from nevisim.analysis.economics.threshold_price import threshold_prices

PATIENTS, ALONE, SMALL, SHUFFLES = 100_000, 10_000, 2000, 4
STRATEGIES = {
    "yearly": "usual-care",
    "two-yearly": "usual-care@routine_interval_days=730",
    "AI": "threshold:excise=0.3,monitor=0.1",
}
whole = ns.economics(policies=STRATEGIES, patients=PATIENTS)
measures = ["cost", "effect"]
worst = 0
for own in whole.subgroups.partition_by("factor"):
    summed = own.group_by("strategy", maintain_order=True).agg(
        (pl.col(measures) * pl.col("share")).sum()
    )
    worst = max(worst, abs(summed[measures].to_numpy() / whole.cea[measures].to_numpy() - 1).max())
print(f"Simulated. Subgroups add up to the whole within a relative error of {worst:.1g}.")

for seed, group in enumerate(whole.scenario.all_groups, 1):
    only = {"cohort.only_group": group}
    alone = ns.economics(policies=STRATEGIES, patients=ALONE, settings=only, seed=seed)
    for row in alone.increments.filter(measure="net_benefit").iter_rows(named=True):
        own = whole.subgroups.filter(subgroup=group, strategy=row["strategy"]).row(0, named=True)
        value, error = own["incremental_net_benefit"], own["standard_error"]
        apart = (row["value"] - value) / np.hypot(error, row["standard_error"])
        print(f"{group}, {row['strategy']}: {value:+,.0f}, alone {row['value']:+,.0f}", end=" ")
        print(f"({apart:+.1f} standard errors apart)")

# Noise misleads most where two strategies are level.
cost, effect = whole.increments["value"][:2]
wtp, ledger, random = cost / effect, whole.base.ledger, np.random.default_rng(0)
truth = threshold_prices(Appraisal(ledger, wtp), [wtp])["threshold_fee"]
covered, reported, naive = [], [], []
for start in range(0, PATIENTS, SMALL):
    parts = {name: each.between(start, start + SMALL) for name, each in ledger.histories.items()}
    scenario = ns.read_scenario(ledger.scenario, {"cohort.patients": SMALL})
    small = replace(ledger, scenario=scenario, histories=parts)
    fees = threshold_prices(Appraisal(small, wtp), [wtp])
    covered += ((fees["low"] < truth) & (truth < fees["high"])).to_list()
    for _ in range(SHUFFLES):  # shuffled profiles say nothing of a patient, so the true value is 0
        profiles = random.permutation(small.profiles)
        parts = {name: replace(each, profiles=profiles) for name, each in parts.items()}
        base = Appraisal(replace(small, histories=parts), wtp)
        subgroups = Subgroups(base)
        reported.append(subgroups.stratification)
        benefit = np.array([base.by_patient(name)["net_benefit"] for name in STRATEGIES])
        for _, member in subgroups.factors.values():
            totals = np.array([np.bincount(member, row) for row in benefit])
            naive.append((totals.max(axis=0).sum() - totals.sum(axis=1).max()) / SMALL)
values = pl.concat(reported)
print(f"The threshold price's interval held the whole run's in {sum(covered)} of {len(covered)}.")
print(
    f"With meaningless subgroups of {SMALL:,} patients, stratifying is valued at "
    f"{values['value'].mean():+,.0f}, and called a gain in {(values['low'] > 0).sum()} of "
    f"{len(values)}. Choosing and judging on the same patients gives {np.mean(naive):+,.0f}."
)
