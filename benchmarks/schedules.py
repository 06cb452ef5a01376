"""Personal schedules against fixed intervals and fitted tiers, on patients used in no fitting.

Usage: python benchmarks/schedules.py [--policy rl] [--patients 100000] [--years 10]

Each fixed interval divides ten years, which is the phase that spares it most visits. With
`--years 10.5`, yearly visits end half an interval before the horizon, as personal ones do.
"""

import argparse
from dataclasses import replace

import numpy as np
import polars as pl

import nevisim as ns
from nevisim.analysis.reporting import with_interval

PER_VISIT = -0.1  # an assumption: ten visits weigh as much as one needless excision
FIXED_DAYS = {"12 months": 365, "10 months": 305, "15 months": 457}
SHORTER_DAYS = {"8 months": 244, "6 months": 183}  # so that the best interval is not at an end
VISITS = 0.85
MEASURES = {"months_undetected": "+.2f", "melanomas_over_1mm": "+.0f", "melanoma_deaths": "+.0f"}


def visits_saved(result, schedule):
    """Against the fixed interval with the same delay, on a line through the fixed intervals."""
    totals = result.summary.rows_by_key("policy", named=True, unique=True)
    yearly = totals["12 months"]
    months, visits = ([totals[n][m] for n in FIXED_DAYS] for m in ("months_undetected", "visits"))
    slope = np.polyfit(1 / np.array(visits), months, 1)[0]
    later = np.array(result.comparison.difference(schedule, "12 months", "months_undetected"))
    saved = 1 - totals[schedule]["visits"] * (1 / yearly["visits"] + later / slope)
    return saved[[0, 2, 1]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", default="rl")
    parser.add_argument("--patients", type=int, default=100_000)
    parser.add_argument("--years", type=float, default=10)
    parser.add_argument("--seed", type=int, default=2027)
    given = vars(parser.parse_args())
    policy, patients = given.pop("policy"), given["patients"]
    days = FIXED_DAYS | SHORTER_DAYS
    strategies = {n: {"policy": policy, "routine_interval_days": d} for n, d in days.items()}
    strategies |= {n: ns.with_schedule(policy, n, visits=VISITS) for n in ("tiers", "personal")}
    table = replace(ns.read_rewards(), name="priced visits", per_visit=PER_VISIT)
    result = ns.simulate(policies=strategies, rewards=table, **given)

    print(f"{policy} in {patients:,} simulated patients. Tiers:")
    print(result.study.policies["tiers"].describe()["months between visits"])
    for row in result.summary.iter_rows(named=True):
        each = ("visits", "recall_visits", "benign_excised", "reward")
        shown = ", ".join(f"{name} {row[name] / patients:.3f}" for name in each)
        print(f"{row['policy']}: months undetected {row['months_undetected']:.2f}, {shown}")
    pairs = [(name, "12 months") for name in list(strategies)[1:]] + [("personal", "tiers")]
    for pair in pairs:
        print(" less ".join(pair))
        for measure, style in MEASURES.items():
            print(" ", measure, with_interval(result.comparison.difference(*pair, measure), style))
        reward = np.array(result.comparison.difference(*pair, "reward"), float) / patients
        print("  reward a patient", with_interval(reward, "+.3f"))
    for name in "tiers", "personal":
        print(name, "saves, at the same delay,", with_interval(visits_saved(result, name), ".1%"))
    for policy, group, _, measure, value, _, _, *difference, _ in result.risk_groups.rows():
        if policy in ("tiers", "personal") and measure in ("visits_per_patient", *MEASURES):
            print(policy, group, measure, f"{value:.2f}", with_interval(difference, "+.2f"))

    best = result.summary.filter(pl.col("policy").is_in(list(days))).sort("reward")["policy"][-1]
    rivals = {best: strategies[best]} | {
        name: strategies[best] | {"policy": strategies[name]} for name in ("tiers", "personal")
    }
    again = ns.simulate(policies=rivals, rewards=table, **given)
    print(f"With {VISITS:.0%} of the visits of the best fixed interval, which is {best}:")
    for pair in ("tiers", best), ("personal", best), ("personal", "tiers"):
        visits = [again.summary.filter(policy=name)["visits"].item() for name in pair]
        later = with_interval(again.comparison.difference(*pair, "months_undetected"), "+.2f")
        print(f"  {pair[0]} has {visits[0] / visits[1]:.1%} of the visits of {pair[1]}; {later}")


if __name__ == "__main__":
    main()
