"""How often the 95% intervals of replay, simulate, economics and sweep hold the true value.

Usage: python benchmarks/coverage_simulation.py [SEED] [PART ...]

One large run is taken as the whole population, so its values are the truth. Small cohorts, or
sets of clinics, are then drawn from it. Each cell of the printed table gives the
lowest coverage among the row's measures and policies. The share of cohorts that were given that
interval follows in brackets, if it is under 90%, and a case under 92% is named.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from time import process_time

import numpy as np
import polars as pl
from scipy.special import expit, softmax

import nevisim as ns
from nevisim.analysis.costing.appraisal import Appraisal, contrast
from nevisim.analysis.costing.budget import budget_impact
from nevisim.analysis.interface import Options
from nevisim.analysis.reporting.run import no_progress
from nevisim.analysis.sensitivity.points import read_axis
from nevisim.analysis.sensitivity.settings import _saltelli, _sobol
from nevisim.analysis.simulation.api import _run_clinic
from nevisim.analysis.simulation.replications import ReplicatedComparison
from nevisim.analysis.simulation.thickness import thickness_statistic
from nevisim.analysis.statistics.comparison import MOST_GROUPS, Comparison
from nevisim.analysis.study.study import Study
from nevisim.analysis.uncertainty.draws import Draws
from nevisim.analysis.uncertainty.evppi import evppi
from nevisim.analysis.valuation.history import History
from nevisim.cohorts.scenario.distributions import Z_95
from nevisim.cohorts.scenario.scenario_files import changed
from nevisim.simulator.generated.groups import Group

SEED = int(sys.argv[1]) if len(sys.argv) > 1 else 2
MELANOMAS = (3, 5, 10, 30, 60, 300)  # expected in a cohort
COHORTS = 500
FEWEST_GIVEN = 100  # cohorts with an interval, for its coverage to be worth printing
POLICIES = {
    "usual": "change:excise=0.5,monitor=0.1",
    "keener": "change:excise=0.4,monitor=0.08",
    "none": "no-surveillance",
}
SETTINGS = {"cohort.mean_lesions": 30}
QUEUE = SETTINGS | {"cohort.patients": 2000, "clinic.excisions_per_day": 0.12}
CLINICS, PRICED_PATIENTS = 200, 570_000  # the second holds 100 cohorts of 1,000 melanomas
COUNTS = ("melanomas", "melanomas_caught", "melanomas_missed", "benign_excised")
WAITS = ("mean_excision_wait_days",)
TIMED = {
    "Counts": (*COUNTS, "visits", "recall_visits"),
    "Patient-years": ("patient_years", "years_in_surveillance"),
    "Melanoma deaths": ("melanoma_deaths", "melanoma_deaths_before_horizon"),
    "Shares": ("sensitivity", "in_situ_share"),
    "Ratios": (
        "months_undetected",
        "benign_excised_per_patient",
        "benign_excised_per_melanoma_caught",
    ),
    "Median thickness": ("median_thickness_mm",),
    "Reward": ("reward",),
}

random = np.random.default_rng(SEED)
covered = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))  # by row, column and case


def record(row, column, case, truth, low, high):
    if truth is not None:
        slack = 1e-9 * abs(truth)
        hit = None if low is None else low - slack <= truth <= high + slack
        covered[row][column][case].append(hit)


def judge(command, column, kinds, truth, comparison):
    """`truth` has each policy's true summary."""
    first, *others = truth
    for kind, measures in kinds.items():
        for measure in measures:
            for name, true in truth.items():
                ends = comparison.interval(name, measure)[1:]
                record(f"{command}: {kind}", column, (name, measure), true[measure], *ends)
            for name in others:
                if None not in (pair := (truth[name][measure], truth[first][measure])):
                    ends = comparison.difference(name, first, measure)[1:]
                    row = f"{command}: {kind}, paired"
                    record(row, column, (name, measure), pair[0] - pair[1], *ends)


def small_cohorts(command, kinds, compare, population):
    """`compare` gives the comparison of the patients with these numbers."""
    whole = compare(np.arange(population))
    for melanomas in MELANOMAS:
        size = round(melanomas * population / whole.summary["melanomas"][0])
        totals = [name for name in whole.summary.columns[1:] if name not in whole.statistics]
        scaled = whole.summary.with_columns(pl.col(totals) * size / population)
        truth = {row["policy"]: row for row in scaled.to_dicts()}
        for _ in range(COHORTS):
            judge(command, melanomas, kinds, truth, compare(random.integers(population, size=size)))


def chosen(groups, patients):
    return {p: {name: sums[patients] for name, sums in own.items()} for p, own in groups.items()}


def replayed(kinds, cohort, policies, **options):
    """With no more patients than groups, each group is one patient."""
    whole = ns.replay(cohort.with_row_index("lesion_id"), policies, **options).comparison

    def compare(patients):
        return Comparison(chosen(whole.groups, patients), whole.statistics)

    small_cohorts("replay", kinds, compare, MOST_GROUPS)


def replay():
    """Lesions of one patient are alike in risk and in score, as in real cohorts."""
    patient = np.arange(MOST_GROUPS).repeat(random.geometric(1 / 16, MOST_GROUPS))
    risk, look = random.normal(size=(2, MOST_GROUPS))[:, patient]
    melanoma = random.random(len(patient)) < expit(risk - 4.3)
    score = expit(3.5 * melanoma + 0.8 * look + 1.4 * random.normal(size=len(patient)) - 3)
    cohort = pl.DataFrame({"patient_id": patient, "target": melanoma * 1, "score": score})
    ratios = TIMED["Ratios"][1:]
    kinds = {"Counts": COUNTS, "Shares": ["sensitivity"], "Ratios": ratios, "Reward": ["reward"]}
    replayed(kinds, cohort, [f"threshold:excise={cut}" for cut in (0.1, 0.08, 0.5)])


def classes():
    names, shares = ["MEL", "NV", "BCC", "BKL"], [0.15, 0.6, 0.1, 0.15]
    patient = np.arange(MOST_GROUPS).repeat(random.geometric(1 / 2, MOST_GROUPS))
    truth = random.choice(len(names), len(patient), p=shares)
    clarity = random.normal(2, 0.7, MOST_GROUPS)[patient, None]
    logits = clarity * np.eye(len(names))[truth] + random.normal(size=(len(truth), len(names)))
    scores = dict(zip(names, softmax(logits, axis=1).T, strict=True))
    cohort = pl.DataFrame({"patient_id": patient, "diagnosis": np.take(names, truth), **scores})
    kinds = {
        "Shares by class": ["accuracy", "mismanagement_rate", "sensitivity_bcc"],
        "Mean recall": ["mean_recall"],
    }
    replayed(kinds, cohort, ["naive", "threshold:excise=0.3"], rewards="paper-management")


def simulate():
    runs = [
        ns.simulate(policies=POLICIES, patients=MOST_GROUPS, settings=SETTINGS, seed=int(seed))
        for seed in random.integers(2**31, size=25)
    ]
    columns = set(runs[0].comparison.groups["none"]) - {"_thickness"}
    groups = {
        name: {c: np.concatenate([r.comparison.groups[name][c] for r in runs]) for c in columns}
        for name in POLICIES
    }
    invasive = {
        name: pl.concat(
            run.melanomas.filter(pl.col("thickness_mm") > 0, policy=name).select(
                "thickness_mm", number=pl.col("patient") + at * MOST_GROUPS
            )
            for at, run in enumerate(runs)
        )
        for name in POLICIES
    }

    def compare(patients):
        sums = chosen(groups, patients)
        drawn = pl.DataFrame({"number": patients}).with_row_index("patient")
        melanomas = {name: drawn.join(rows, "number") for name, rows in invasive.items()}
        median = thickness_statistic(melanomas, sums, len(patients))
        return Comparison(sums, {**runs[0].comparison.statistics, "median_thickness_mm": median})

    small_cohorts("simulate", TIMED, compare, len(runs) * MOST_GROUPS)


def economic_intervals(first, what_if):
    """The value and its ends, by row of the table and case."""
    found, (reference, *others) = {}, first.values
    for name, _, measure, *ends, _ in first.increments.rows():
        found["Cost, QALYs and net benefit", (name, measure)] = ends
    for name in others if what_if else ():
        arms = [(what_if, name), (first, reference)], [(first, name), (what_if, reference)]
        found["What-if", name] = contrast("net_benefit", *arms)[:3]
    budget = budget_impact(first)
    for name, year, *ends in budget["strategy", "year", "impact", "low", "high"].rows():
        if name != reference and year in (1, 5, 10):
            found["Budget impact", (name, year)] = ends
    return found


def economics():
    """Pricing is too slow to repeat for patients drawn singly, so these cohorts are slices."""
    options = {"policies": POLICIES, "settings": SETTINGS, "patients": PRICED_PATIENTS}
    both = ns.economics(**options, what_if={"economics.advanced_cost": 1000}, seed=SEED)
    ledgers, wtp = (both.first.base.ledger, both.what_if.base.ledger), both.first.base.wtp
    truth = economic_intervals(both.first.base, both.what_if.base)
    scenario = both.first.scenario
    for melanomas in (10, 100, 300, 1000):
        size = int(np.ceil(melanomas / scenario.cohort.years / scenario.melanoma.rate))
        sized = [changed(ledger.scenario, {"cohort.patients": size}) for ledger in ledgers]
        for start in range(0, PRICED_PATIENTS - size + 1, size)[:200]:
            part = {n: h.between(start, start + size) for n, h in ledgers[0].histories.items()}
            sides = (Appraisal(replace(ledgers[0], scenario=s, histories=part), wtp) for s in sized)
            for (kind, case), (_, *ends) in economic_intervals(*sides).items():
                record(f"economics: {kind}", melanomas, case, truth[kind, case][0], *ends)


def queues():
    policies, settings = dict(list(POLICIES.items())[:2]), QUEUE | {"cohort.replications": CLINICS}
    study = Study.prepare(ns.read_scenario(None, settings), policies, Options(seed=SEED))
    clinics = [_run_clinic(study, n, no_progress, Group.follow)[0] for n in range(CLINICS)]
    summaries = [clinic.summary for clinic in clinics]
    means = pl.concat(summaries).group_by("policy", maintain_order=True).mean()
    truth = {row["policy"]: row for row in means.to_dicts()}
    kinds = {"Mean wait": WAITS, "All else": sum(TIMED.values(), ())}
    for first in clinics:
        for count in (10, 20):
            others = [summaries[number] for number in random.integers(CLINICS, size=count)]
            replicated = ReplicatedComparison(
                first.groups, first.statistics, others.__getitem__, count
            )
            judge("simulate with queues", f"{count} replications", kinds, truth, replicated)
        judge("as if patients were independent", "one clinic", {"Mean wait": WAITS}, truth, first)
    base = ns.economics(policies=policies, settings=settings, seed=SEED).base
    truth, size = economic_intervals(base, None), settings["cohort.patients"]
    histories = {
        name: [history.between(n * size, (n + 1) * size) for n in range(CLINICS)]
        for name, history in base.ledger.histories.items()
    }
    for _ in range(FEWEST_GIVEN):
        numbers = random.integers(CLINICS, size=10)
        part = {name: History.joined([own[n] for n in numbers]) for name, own in histories.items()}
        drawn = Appraisal(replace(base.ledger, histories=part, replications=10), base.wtp)
        for (kind, case), (_, *ends) in economic_intervals(drawn, None).items():
            row = f"economics with queues: {kind}"
            record(row, "10 replications", case, truth[kind, case][0], *ends)


def sensitivity():
    """Against closed forms."""
    # Of a + 2b + ab, with both uniform on (0, 1), the variance's parts are these, over 144.
    parts = {"a": 27, "b": 75, "both": 1}
    axes = [read_axis(name, "0:1", 2) for name in "ab"]
    for samples in (16, 64):
        for seed in random.integers(2**31, size=COHORTS // 2).tolist():
            a, b = _saltelli(axes, {}, samples, seed).T
            for name, first, margin, total, reach in _sobol(
                ["a", "b"], a + 2 * b + a * b, seed
            ).rows():
                row, column = "sweep: Sobol indices", f"{samples} samples"
                own, shared = (parts[part] / sum(parts.values()) for part in (name, "both"))
                record(row, column, (name, 1), own, first - margin, first + margin)
                record(row, column, (name, 2), own + shared, total - reach, total + reach)
    # The gain is lead + a + b, with both standard normal. Learning a is worth the normal loss.
    losses = {0.5: 0.197797, 1.5: 0.029307}
    for draws in (100, 500, 1000):
        for _ in range(COHORTS):
            a, b = random.normal(size=(2, draws))
            for lead, loss in losses.items():
                effect = np.array([0 * a, lead + a + b])
                sample = Draws(["old", "new"], 0 * effect, effect, {"a": a}, simulated=True)
                value, error = evppi(sample, {"a": ["a"]}, [1.0]).row(0)[2:]
                ends = value - Z_95 * error, value + Z_95 * error
                record("economics: EVPPI", f"{draws} draws", lead, loss, *ends)


def lowest(cases):
    """The coverage of the worst case, in words."""
    found = []
    for case, hits in cases.items():
        if len(given := [hit for hit in hits if hit is not None]) >= FEWEST_GIVEN:
            found.append((np.mean(given), len(given) / len(hits), str(case)))
    if not found:
        return "withheld"
    coverage, share, case = min(found)
    return (
        f"{100 * coverage:.0f}"
        + f" ({share:.0%})" * (share < 0.9)
        + f" {case}" * int(coverage < 0.92)
    )


if __name__ == "__main__":
    for part in (replay, classes, simulate, economics, queues, sensitivity):
        if part.__name__ in (sys.argv[2:] or [part.__name__]):
            random = np.random.default_rng(SEED)
            part()
            for row, columns in covered.items():
                print(row, *(f"{name}: {lowest(of)}" for name, of in columns.items()), sep=" | ")
            covered.clear()
            print(f"{process_time():.0f} CPU seconds so far\n", flush=True)
