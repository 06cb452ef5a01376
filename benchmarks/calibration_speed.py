"""`calibrate` beside pyABC's ABC-SMC, on the same simulator, priors and figures.

Usage: python benchmarks/calibration_speed.py    (after: pip install pyabc)

Both run on one core. A posterior's error is its Wasserstein distance from a run of `calibrate`
with four times the simulations, in that run's SDs, averaged over the settings. pyABC has its
defaults, but for the adaptive distance, without which the figures' units would decide.
"""

import logging
import os
import tempfile
from itertools import count
from time import process_time

import numpy as np
import polars as pl
import pyabc
from scipy.stats import wasserstein_distance

import nevisim as ns
from nevisim.analysis.calibration.clinics import clinic_figures
from nevisim.analysis.study import Study

OBSERVED = {
    "melanomas_per_year": 0.03,
    "in_situ_share": 0.6,
    "benign_excised_per_year": 0.3,
    "lesions_monitored": 12.0,
}
FITTED = ["melanoma.rate", "melanoma.in_situ_months", "doctor.excise_share", "doctor.image_share"]
GIVE_UP = 5  # times as many clinics as `calibrate` simulated
NEAR_ENOUGH = 0.15  # about the error of pyABC's 100 particles, even if they were exact draws

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
logging.getLogger("ABC").setLevel(logging.ERROR)
scenario = ns.read_scenario({"cohort.patients": 900, "cohort.years": 5})
targets = pl.DataFrame({"figure": list(OBSERVED), "value": list(OBSERVED.values())})
reference = ns.calibrate(targets, scenario, fit=FITTED, simulations=2400, seed=1)


def error(scores, weights=None):
    pairs = zip(scores.T, reference.scores.T, strict=True)
    return np.mean([wasserstein_distance(a, b, weights) / b.std() for a, b in pairs])


start = process_time()
result = ns.calibrate(targets, scenario, fit=FITTED)
ours, our_error = process_time() - start, error(result.scores)
print(f"calibrate: {ours:.1f} s, {result.clinics} clinics, error {our_error:.2f}", flush=True)

study, numbers = Study.prepare(scenario, ["usual-care"]), count()
names = [f"z{at}" for at in range(len(FITTED))]  # normal scores, as `calibrate` has them


def model(scores):
    settings = result.prior.settings("clinic", np.array([[scores[name] for name in names]]))
    changed = study.under({key: float(values[0]) for key, values in settings.items()})
    figures = clinic_figures(changed, next(numbers), list(OBSERVED))
    return dict(zip(OBSERVED, np.nan_to_num(figures), strict=True))


prior = pyabc.Distribution(**{name: pyabc.RV("norm", 0, 1) for name in names})
sampler = pyabc.sampler.SingleCoreSampler()
abc = pyabc.ABCSMC(model, prior, pyabc.AdaptivePNormDistance(), sampler=sampler)
np.random.seed(0)  # noqa: NPY002 (pyABC draws from the global generator)
with tempfile.TemporaryDirectory() as folder:
    abc.new(f"sqlite:///{folder}/abc.db", OBSERVED)
    start = process_time()
    history = abc.run(max_total_nr_simulations=GIVE_UP * result.clinics)
    seconds, populations = process_time() - start, history.get_all_populations()
    # The time up to each generation is taken in proportion to the clinics simulated by then.
    spent = populations["samples"].cumsum()
    for generation, clinics in zip(populations["t"][1:], spent[1:], strict=True):
        draws, weights = history.get_distribution(t=generation)
        theirs = seconds * clinics / spent.iloc[-1]
        their_error = error(draws[names].to_numpy(), weights)
        print(f"pyABC: {theirs:.1f} s, {clinics} clinics, error {their_error:.2f}")
        if their_error <= max(our_error, NEAR_ENOUGH):
            break
still = "Over " * int(their_error > max(our_error, NEAR_ENOUGH))
print(f"{still}{theirs / ours:.1f}x at equal accuracy")
