"""How good `rl` is in the built-in scenario, on patients used in no training or selection.

Usage: python benchmarks/rl_quality.py FOLDER [train]

Trains 13 networks into FOLDER unless they are there, which takes about half an hour on one core.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import nevisim as ns
from nevisim.analysis.interface import Options
from nevisim.analysis.statistics.comparison import MOST_GROUPS
from nevisim.analysis.study.study import Study
from nevisim.cohorts.model import World
from nevisim.policies.rewards.table_range import TableRange, cells_of
from nevisim.policies.rl.learning import Schedule
from nevisim.policies.specs import make_policy
from nevisim.simulator.training.rl_training import train_rl

FOLDER, SEEDS = Path(sys.argv[1]), range(3)
PATIENTS, REPORT_SEED, FIT_SEED = 20_000, 777, 5
ANSWERS = (2, 5, 10, 20, 50, 150)  # needless excisions for one melanoma; 10 is the default table
DEFAULT = ns.read_rewards()
UNSEEN_TABLES = [
    replace(DEFAULT, values=cells[:, :3], time=cells[:, 3:])
    for cells in cells_of(TableRange().draw(10, np.random.default_rng(2027)))
]


def network(name, table, tables, seed):
    path = FOLDER / f"{name}.safetensors"
    if not path.exists():
        world = World.of(ns.read_scenario())
        train_rl(world, table, tables, Schedule(), seed, "cpu", lambda *_: None).save(path)
    return make_policy(path, name, table, "cpu")


def fitted(spec, table):
    return Study.prepare(ns.read_scenario(), spec, Options(rewards=table, seed=FIT_SEED)).policies[
        spec
    ]


def outcomes(policies, table=DEFAULT):
    """Each measure of each policy: its value, and then its value in each resample of patients."""
    result = ns.simulate(policies=policies, rewards=table, patients=PATIENTS, seed=REPORT_SEED)
    comparison, used = result.comparison, min(PATIENTS, MOST_GROUPS)
    resamples = np.random.default_rng(REPORT_SEED).multinomial(used, np.ones(used) / used, 2000)
    weights, found = np.vstack([np.ones(used), resamples]), {}
    for policy, groups in comparison.groups.items():
        totals = {name: weights @ sums[:used] for name, sums in groups.items()}
        with np.errstate(divide="ignore", invalid="ignore"):
            found[policy] = totals | {k: of(totals) for k, of in comparison.statistics.items()}
    return found


def worded(values, style):
    low, high = np.quantile(values[1:], [0.025, 0.975])
    return f"{values[0]:{style}} ({low:{style}} to {high:{style}})"


def along(curve, at, across, up, transform=lambda values: values):
    """The curve's `up` where its `across` is `at`, in each resample."""
    xs, ys = (np.array([point[name] for point in curve]).T for name in (across, up))
    inside = [
        np.interp(x, np.sort(row), transform(y)[row.argsort()], np.nan, np.nan)
        for x, row, y in zip(at, xs, ys, strict=True)
    ]
    return np.array(inside)


def curves(general):
    cut_offs = np.geomspace(0.022, 0.95, 24)
    plain = list(outcomes([f"threshold:excise={cut_off}" for cut_off in cut_offs]).values())
    print("| Answer | Policy | Months undetected | Benign excised | Recalls | Ratio |")
    for answer in ANSWERS:
        table = ns.rewards_from_answers(answer)
        policies = {f"rl, seed {seed}": general[seed].for_table(table) for seed in SEEDS}
        policies |= {spec: fitted(spec, table) for spec in ("change", "dqn", "dqn:preset=paper")}
        found = outcomes(policies, table)
        for name, own in found.items():
            needed = np.exp(
                along(
                    plain, own["months_undetected"], "months_undetected", "benign_excised", np.log
                )
            )
            cells = (
                f"{own['months_undetected'][0]:.1f}",
                *(
                    f"{own[measure][0] / PATIENTS:.2f}"
                    for measure in ("benign_excised", "recall_visits")
                ),
                worded(own["benign_excised"] / needed, ".2f"),
            )
            print(f"| {answer} | {name} |", " | ".join(cells), "|", flush=True)
        for seed in SEEDS:
            margin = (found[f"rl, seed {seed}"]["reward"] - found["change"]["reward"]) / PATIENTS
            print(f"  seed {seed}: reward a patient over tuned change {worded(margin, '+.2f')}")


def equal_recalls(general):
    specs = [f"change:monitor={cut_off}" for cut_off in (0.08, 0.11, 0.15, 0.2, 0.3)]
    rules = list(outcomes({spec: fitted(spec, DEFAULT) for spec in specs}).values())
    for name, own in outcomes({f"seed {seed}": general[seed] for seed in SEEDS}).items():
        for measure in "recall_visits", "recall_showings":
            margin = (own["reward"] - along(rules, own[measure], measure, "reward")) / PATIENTS
            print(
                f"{name}: reward a patient over change at equal {measure} {worded(margin, '+.2f')}"
            )


def unseen_tables(general, specialists):
    for table, specialist in zip(UNSEEN_TABLES, specialists, strict=True):
        policies = {str(seed): general[seed].for_table(table) for seed in SEEDS}
        policies["control"] = general[0].act  # a function, so it keeps the default table
        found = outcomes(policies | {"own": specialist, "none": "dismiss-all"}, table)
        gain = {name: own["reward"] - found["none"]["reward"] for name, own in found.items()}
        shares = "; ".join(
            worded(gain[str(seed)] / gain["own"], ".1%") for seed in (*SEEDS, "control")
        )
        print(
            table.cells.round(2).tolist(),
            f"gain {gain['own'][0] / PATIENTS:.2f}:",
            shares,
            flush=True,
        )


general = [network(f"general-{seed}", DEFAULT, TableRange(), seed) for seed in SEEDS]
specialists = [
    network(f"table-{number}", table, TableRange.around(table.cells[None]), 10 + number)
    for number, table in enumerate(UNSEEN_TABLES)
]
if sys.argv[2:] != ["train"]:
    curves(general)
    equal_recalls(general)
    unseen_tables(general, specialists)
