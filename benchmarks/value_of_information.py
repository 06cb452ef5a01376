"""The EVPPI and EVSI of voi's chemotherapy draws, beside those of the Python package voiage.

voiage needs other versions of some libraries, so install it in a folder of its own:

    pip install --target FOLDER voiage
    python benchmarks/value_of_information.py voi_chemo_psa.csv FOLDER
"""

import sys
from time import process_time

import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

from nevisim.analysis.uncertainty.draw_files import read_draws
from nevisim.analysis.uncertainty.evppi import fits, gain_of
from nevisim.analysis.uncertainty.evsi import ParameterStudy, evsi

sys.path.append(sys.argv[2])
import voiage

WTP, SIZE = 20_000, 100
ONE, PAIR = ["p_side_effects_t2"], ["p_side_effects_t2", "logor_side_effects"]
ARMS = ["p_side_effects_t1", "p_side_effects_t2"]
draws = read_draws(sys.argv[1])
benefit, values = draws.net_benefit(WTP).T, draws.parameters


def report(name, work, truth):
    times = []
    while len(times) < 5 and sum(times) < 0.3:
        start = process_time()
        found = work()
        times.append(process_time() - start)
    print(f"  {name:34}{found:8.1f}{found / truth - 1:+8.1%}{1000 * min(times):9.1f} ms")


def fit(names):
    return next(fits(draws, [values[name] for name in names], [WTP]))


def our_evsi(names, size):
    study = ParameterStudy("", tuple(names), "binomial")
    return evsi(study, values, fit(names), [size])[0].value


def prior_of(names):
    return voiage.ParameterSet.from_numpy_or_dict({name: values[name] for name in names})


def their_evppi(names, model):
    return voiage.evppi(benefit, prior_of(names), names, regression_model=model)


def their_evsi(names, size, method):
    design = voiage.TrialDesign([voiage.DecisionOption(name, size) for name in names])
    outcomes = voiage.ValueArray.from_numpy(benefit, draws.strategies)
    return voiage.evsi(lambda _: outcomes, prior_of(names), design, method=method)


def by_importance_sampling(names, size):
    """The usual method in plain NumPy: simulate studies, and reweight every draw for each."""
    random, expected = np.random.default_rng(0), fit(names).expected
    p = np.array([values[name] for name in names])
    best = []
    for chunk in np.array_split(random.binomial(size, p).T, 100):
        log_weight = chunk @ np.log(p) + (size - chunk) @ np.log1p(-p)
        weight = np.exp((log_weight - log_weight.max(axis=1, keepdims=True)).clip(-100))
        means = weight @ expected.T / weight.sum(axis=1, keepdims=True)
        best.append(means.max(axis=1) - means[:, expected.mean(axis=1).argmax()])
    return np.concatenate(best).mean()


print(f"voiage {voiage.__version__}, {len(draws):,} draws: value, error and CPU time")
splines = make_pipeline(SplineTransformer(), LinearRegression())
cubic = make_pipeline(PolynomialFeatures(3), LinearRegression())
for names, truth in (ONE, 262.1), (PAIR, 333.5):
    print(f"EVPPI of {', '.join(names)}: {truth}")
    report("nevisim", lambda names=names: gain_of(fit(names)).value, truth)
    for name, model in ("default, linear", None), ("cubic", cubic), ("splines", splines):
        report(f"voiage, {name}", lambda n=names, model=model: their_evppi(n, model), truth)
for names, size, truth in (ARMS, SIZE, 242.6), (ONE, SIZE, 222.4), (ONE, 10 * SIZE, 257.0):
    print(f"EVSI of {size:,} on {', '.join(names)}: {truth}")
    report("nevisim", lambda n=names, size=size: our_evsi(n, size), truth)
    for method in "efficient", "moment_based":  # its other two take only normal outcomes
        report(f"voiage, {method}", lambda n=names, s=size, m=method: their_evsi(n, s, m), truth)
    report("importance sampling", lambda n=names, s=size: by_importance_sampling(n, s), truth)
