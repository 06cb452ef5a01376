"""How often the 95% intervals of `evaluate` hold the truth, in simulated studies.

Usage: python benchmarks/coverage_accuracy.py [--study scores|readers|agreement] [--runs N]

Each cell is the share of the printed intervals that held the true value. A dash means that nearly
all were withheld. True values come from one very large study of the same design.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import expit, logit, ndtr

from nevisim.analysis.accuracy.agreement import Pairs
from nevisim.analysis.accuracy.operating_point import (
    Aim,
    cross_validated,
    point_rates,
    predictive_values,
)
from nevisim.analysis.accuracy.risk_calibration import calibration_curve, calibration_metrics
from nevisim.analysis.statistics.clusters import Clusters
from nevisim.analysis.statistics.estimates import Interval
from nevisim.analysis.statistics.proportions import differences
from nevisim.analysis.statistics.rates import diagnosis_shares, measure_rates
from nevisim.analysis.statistics.roc import Roc
from nevisim.cohorts.diagnoses import Diagnosis

PREVALENCE, CUT_OFF = 0.05, 0.8
LARGE = 1_000_000  # rows of the study that gives the true values
CLASSES = np.array([Diagnosis.MEL, Diagnosis.BCC, Diagnosis.NV, Diagnosis.NV], np.int8)


@dataclass(frozen=True)
class Scores:
    """Two correlated models. A patient's rows share the truth and half the score's variance."""

    melanomas: int  # patients with one, among 20 times as many
    separation: float = 1.8  # of melanomas' scores from the others', in SDs
    disguised: float = 0  # the share of melanomas that score like any other lesion
    rows: int = 1  # of a patient, on average

    def risk(self, score):
        return expit(self.separation * score - self.separation**2 / 2 + logit(PREVALENCE))

    def study(self, random, ill):
        patient = np.repeat(np.arange(len(ill)), 1 + random.poisson(self.rows - 1, len(ill)))
        shift = self.separation * (ill & (random.random(len(ill)) >= self.disguised))
        noise = (random.normal(size=len(ill))[patient] + random.normal(size=len(patient))) / 2**0.5
        first = shift[patient] + noise
        second = 0.8 * first + 0.4 * random.normal(size=len(patient))
        clusters = Clusters((patient,) if self.rows > 1 else ())
        rocs = (Roc(ill[patient], x, *clusters.ways) for x in (first, second))
        return *rocs, clusters, patient

    def intervals(self, random):
        ill = np.arange(round(self.melanomas / PREVALENCE)) < self.melanomas
        first, second, clusters, patient = self.study(random, ill)
        rates = {
            name: point_rates(roc.truth, roc.score >= CUT_OFF, clusters)
            for name, roc in (("first", first), ("second", second))
        }
        gaps = differences(rates)["second", "first"]
        return {
            "auc": first.auc,
            **{name: rate.interval for name, rate in rates["first"].items()},
            **self.cross_validated(first, clusters, patient % 5),
            "difference in auc": second.versus(first)[0],
            **{f"difference in {name}": gap.interval for name, gap in gaps.items()},
            **self.of_risks(random),
        }

    def cross_validated(self, roc, clusters, fold):
        """The error in the ROC area of the folds' own cut-offs."""
        if (cut_offs := cross_validated(Aim(), roc, fold)) is None:
            return {"roc_area, cross-validated": Interval(0)}
        cut_off = cut_offs[fold]
        found = self.disguised * ndtr(-cut_off)
        found += (1 - self.disguised) * ndtr(self.separation - cut_off)
        true = (found[roc.truth].mean() + ndtr(cut_off[~roc.truth]).mean()) / 2
        area = point_rates(roc.truth, roc.score >= cut_off, clusters)["roc_area"].interval
        return {"roc_area, cross-validated": Interval(0, area.low - true, area.high - true)}

    def of_risks(self, random):
        """These depend on the prevalence, so here the number of melanomas varies about its mean."""
        ill = np.zeros(1, bool)
        while not ill.any():
            ill = random.random(round(self.melanomas / PREVALENCE)) < PREVALENCE
        roc, _, clusters, _ = self.study(random, ill)
        risk = self.risk(roc.score)
        found = predictive_values(roc.truth, roc.score >= CUT_OFF, clusters)
        found |= calibration_metrics(roc.truth, risk, clusters)
        if not self.disguised:  # the risks are right, so a bin's true share is its mean risk
            bins = calibration_curve(roc.truth, risk, clusters).to_numpy()
            _, true, _, low, high = bins[random.integers(len(bins))]
            found["calibration bin"] = Interval(0, low - true, high - true)
        return found

    def large(self):
        return replace(self, melanomas=round(LARGE * PREVALENCE), rows=1)


@dataclass(frozen=True)
class Readers:
    """Every reader reads every case twice. Skill, difficulty and the aid's effect all vary."""

    readers: int
    melanomas: int  # with as many BCCs, and twice as many nevi
    skill: float = 1.0  # the mean, in SDs of the noise of one read
    crossed: bool = True  # or else each read has a reader and a case of its own

    def intervals(self, random):
        reader = case = np.arange(4 * self.melanomas)
        if self.crossed:
            reader, case = np.indices((self.readers, len(case))).reshape(2, -1)

        def effects(of_reader, of_case):
            by_reader, by_case = (random.normal(size=x.max() + 1)[x] for x in (reader, case))
            return of_reader * by_reader + of_case * by_case

        truth, lasting = CLASSES[case % 4], self.skill + effects(0.4, 1)
        wrong = np.where(truth == Diagnosis.MEL, Diagnosis.NV, Diagnosis.MEL)
        clusters, rates = Clusters((case, reader) if self.crossed else ()), {}
        for arm, gain in ("alone", 0), ("aided", 0.5):
            right = lasting + gain + effects(0.2, 0.5) + random.normal(size=len(case)) > 0
            shares = diagnosis_shares(truth, np.where(right, truth, wrong))
            rates[arm] = measure_rates(shares, clusters)
        gaps = differences(rates)["aided", "alone"]
        names = "accuracy", "mean_recall", "melanoma_sensitivity", "melanoma_roc_area"
        found = {name: rates["alone"][name].interval for name in names}
        return found | {f"difference in {name}": gaps[name].interval for name in names}

    def large(self):
        return replace(self, readers=0, melanomas=LARGE // 4, crossed=False)


@dataclass(frozen=True)
class Thicknesses:
    """Normal errors, or skewed ones that grow with the thickness."""

    patients: int
    skewed: bool = False
    rows: int = 1

    def intervals(self, random):
        count = self.patients
        patient = np.repeat(np.arange(count), self.rows)
        noise = (random.normal(size=count)[patient] + random.normal(size=len(patient))) / 2**0.5
        size = random.normal(size=count)[patient]
        measured = np.exp(0.5 * size) if self.skewed else 2 + 0.5 * size
        predicted = measured * np.exp(0.25 * noise) if self.skewed else measured + 0.1 + 0.3 * noise
        return Pairs(predicted, measured, Clusters((patient,) if self.rows > 1 else ()), "").metrics

    def large(self):
        return replace(self, patients=LARGE, rows=1)


@cache
def true_values(large):
    found = large.intervals(np.random.default_rng(1))
    return {name: interval.value for name, interval in found.items()}


def coverage(design, runs):
    """By metric, the share of the intervals given that hold the truth."""
    random, held, truth = np.random.default_rng(0), defaultdict(list), true_values(design.large())
    for _ in range(runs):
        for name, interval in design.intervals(random).items():
            if not interval.withheld:
                held[name].append(interval.low <= truth[name] <= interval.high)
    return {name: np.mean(held[name]) if len(held[name]) > runs / 5 else None for name in truth}


def table(title, designs, runs):
    columns = [coverage(design, runs) for design in designs.values()]
    print(f"\n| {title} | {' | '.join(map(str, designs))} |\n|{' --- |' * (len(designs) + 1)}")
    for name in columns[0]:
        cells = ("-" if found[name] is None else f"{100 * found[name]:.0f}" for found in columns)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def scores(runs):
    for title, options in {
        "Normal scores, AUC 0.90": {},
        "Weak scores, AUC 0.71": {"separation": 0.8},
        "A tenth disguised, AUC 0.93": {"separation": 3, "disguised": 0.1},
    }.items():
        designs = {count: Scores(count, **options) for count in (1, 3, 5, 10, 40, 200)}
        table(f"{title}; melanomas:", designs, runs)
    designs = {count: Scores(count, rows=3) for count in (1, 3, 5, 10)}
    table("Three rows a patient, AUC 0.90; patients with melanoma:", designs, runs)
    designs = {60: Scores(60, separation=0.8, rows=3)}  # enough errors for percentiles
    table("Three rows a patient, AUC 0.71; patients with melanoma:", designs, runs)


def readers(runs):
    sizes = (2, 10), (3, 3), (3, 50), (5, 5), (5, 10), (20, 1), (20, 3), (20, 10), (20, 50)
    for title, skill in ("75% correct", 1), ("94% correct", 2.4):
        designs = {f"{r} x {m}": Readers(r, m, skill) for r, m in sizes}
        table(f"{title}; readers x melanomas:", designs, runs)


def agreement(runs):
    for title, options in {
        "Normal errors": {},
        "Skewed errors": {"skewed": True},
        "Normal errors, three pairs each": {"rows": 3},
    }.items():
        designs = {count: Thicknesses(count, **options) for count in (5, 10, 20, 50, 200, 1000)}
        table(f"{title}; patients:", designs, runs)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (scores, readers, agreement)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", choices=studies, action="append")
    parser.add_argument("--runs", type=int, default=600)
    given = parser.parse_args()
    for name in given.study or studies:
        studies[name](given.runs)
