"""Does `rl` under the economic table match every rule that is tuned for net benefit?

Usage: python benchmarks/net_benefit.py [PATIENTS [SEED]]. The patients are used in no fitting.
"""

import sys

import nevisim as ns

RULES = ("threshold", "change", "history")


def main(patients: int = 100_000, seed: int = 2027) -> None:
    policies = {"rl": "rl", "usual-care": "usual-care", "history, by the table": "history"}
    policies |= {f"{rule}, for net benefit": f"{rule}:objective=net-benefit" for rule in RULES}
    result = ns.economics(policies=policies, rewards="economic", patients=patients, seed=seed)
    print(f"Net benefit of rl over each strategy, for each of {patients:,} simulated patients:")
    for name in list(policies)[1:]:
        gap = result.base.gap("rl", name, "net_benefit")
        print(f"{name:28} {gap.value:7.0f}  (95% from {gap.low:.0f} to {gap.high:.0f})")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
