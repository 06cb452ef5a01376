"""The AUC with its interval, against scikit-learn's AUC alone and in the same bootstrap.

scikit-learn's bootstrap is timed on some of the 2,000 resamples, which all take equally long.
"""

import time

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import nevisim as ns
from nevisim.analysis.statistics import roc_bootstrap

TIMED_ROWS = 5_000_000  # in all, over the resamples on which scikit-learn is timed


def best_time(job, repeats=5):
    job()  # imports and compilation
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def our_bootstrap(truth, score, patient):
    roc_bootstrap._draws.cache_clear()  # so that each side draws its resamples
    return ns.roc_auc(truth, score, patient)


def their_bootstrap(truth, score, patient, resamples):
    """Patients are drawn as weights, and the rows are sorted once: scikit-learn's fastest way."""
    random, patients, aucs = np.random.default_rng(0), patient.max() + 1, []
    for _ in range(resamples):
        drawn = np.bincount(random.integers(patients, size=patients), minlength=patients)
        aucs.append(roc_auc_score(truth, score, sample_weight=drawn[patient]))
    return aucs


def compare_bootstraps(truth, score, patient):
    order, resamples = score.argsort(), min(TIMED_ROWS // len(score), roc_bootstrap.RESAMPLES)
    rows = truth[order], score[order], patient[order]
    start = time.perf_counter()
    aucs = their_bootstrap(*rows, resamples)
    peer = (time.perf_counter() - start) * roc_bootstrap.RESAMPLES / resamples
    if alike := patient.max() < roc_bootstrap.MOST_PATIENTS:
        same = roc_bootstrap.resampled_aucs(truth == 1, score, patient, 0)[:resamples]
        np.testing.assert_allclose(same, aucs, rtol=1e-12)
    ours = best_time(lambda: our_bootstrap(truth, score, patient))
    print(f"{'roc_auc_score, bootstrap over patients':42}{peer * 1000:9.0f} ms", end=" ")
    print(f"(from {resamples} resamples)")
    name = "ns.roc_auc, the same bootstrap" if alike else "ns.roc_auc, over pools of patients"
    print(f"{name:42}{ours * 1000:9.1f} ms {peer / ours:6.0f}x")


def compare(rows, share):
    random = np.random.default_rng(0)
    truth = (random.random(rows) < share).astype(np.int8)
    score = expit(random.normal(2.0 * truth - 3))
    patient = random.integers(rows // 20, size=rows)
    frame = pl.DataFrame({"target": truth, "score": score})
    assert abs(ns.roc_auc(truth, score).value - roc_auc_score(truth, score)) < 1e-12
    jobs = {
        "ns.roc_auc, DeLong interval": lambda: ns.roc_auc(truth, score),
        "ns.roc_auc, bootstrap over patients": lambda: our_bootstrap(truth, score, patient),
        "ns.evaluate(frame).auc, DeLong interval": lambda: ns.evaluate(frame).auc,
        "ns.evaluate(frame).metrics, all of them": lambda: ns.evaluate(frame).metrics,
    }
    peer = best_time(lambda: roc_auc_score(truth, score))
    print(f"\n{rows:,} simulated rows, {share:.0%} melanoma")
    print(f"{'roc_auc_score, no interval':42}{peer * 1000:9.1f} ms")
    for name, job in jobs.items():
        ours = best_time(job)
        print(f"{name:42}{ours * 1000:9.1f} ms {peer / ours:6.2f}x")
    compare_bootstraps(truth, score, patient)


if __name__ == "__main__":
    for case in (1_000_000, 0.02), (1_000_000, 0.5), (80_000, 0.5), (10_000, 0.02):
        compare(*case)
