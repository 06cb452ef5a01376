"""Calibrate the settings that no study measures, and check the model against two cohorts.

Usage: python calibration/natural_history.py [fit]

`fit` prints the values to round into cohorts/scenario.py and examples/scenarios. Without it, the
script prints the validation table of docs/model.md, from patients that the fit never saw.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

import nevisim as ns
from nevisim.analysis.interface import Options
from nevisim.analysis.simulation.validation import as_published
from nevisim.analysis.study.study import Study

SCENARIOS = Path(__file__).parents[1] / "examples" / "scenarios"
FIT_SEED, CHECK_SEED, REPLICATES = 1, 2, 200
PUBLISHED = {
    # Salerni et al. 2012, JAAD 67:e17
    "barcelona": {
        "melanomas_per_year": 98 / (618 * 8),
        "in_situ_share": 53 / 98,
        "median_thickness_mm": 0.5,
        "benign_excised_per_year": (1.86 * 618 - 98) / (618 * 8),
        "over_1_mm_share": 0,
        "visits_per_patient": 10,
        "monitored_per_patient": 18.4,
    },
    # Moloney et al. 2014, JAMA Dermatol 150:819
    "sydney": {
        "melanomas_per_year": 61 / (311 * 3.5),
        "melanomas_at_entry": 14 / 311,
        "over_1_mm_share": 5 / 61,
        "in_situ_share": "over half",
    },
}
# Each cohort's first published figures are fitted, by as many settings. The rest are checks.
FREE = {
    "barcelona": {
        "melanoma.rate": 0.02,
        "melanoma.in_situ_months": 16,
        "melanoma.slow_growth": 0.025,
        "monitor": 0.08,
    },
    "sydney": {"melanoma.rate": 0.06},
}


def outcomes(cohort, seed, settings, *, pooled):
    settings = dict(settings)
    monitor = settings.pop("monitor", None)
    policy = None if monitor is None else [f"change:excise=0.5,monitor={monitor}"]
    scenario = ns.read_scenario(SCENARIOS / f"{cohort}.toml", settings)
    return as_published(
        Study.prepare(scenario, policy, Options(seed=seed)), REPLICATES, pooled=pooled
    )


def fit(cohort, fixed):
    names = list(FREE[cohort])
    targets = dict(list(PUBLISHED[cohort].items())[: len(names)])

    def settings(logs):
        return dict(zip(names, np.exp(logs) * list(FREE[cohort].values()), strict=True))

    def misfit(logs):
        found = outcomes(cohort, FIT_SEED, fixed | settings(logs), pooled=True)
        return np.array([np.log(found[name][0] / target) for name, target in targets.items()])

    def slopes(logs, step=0.15):  # a wide step, since outcomes are counts
        here = misfit(logs)
        return np.array([misfit(logs + move) - here for move in step * np.eye(len(logs))]).T / step

    best = least_squares(misfit, np.zeros(len(names)), slopes, xtol=1e-2, max_nfev=3)
    print(cohort, {k: f"{v:.3g}" for k, v in settings(best.x).items()}, "misfit", best.fun.round(3))
    return settings(best.x)


def validate():
    print(
        "| Cohort | Figure | Published | Model | 95% of cohorts | Use |",
        "| --- " * 6 + "|",
        sep="\n",
    )
    for cohort, published in PUBLISHED.items():
        replicates = outcomes(cohort, CHECK_SEED, {}, pooled=False)
        for position, (name, value) in enumerate(published.items()):
            low, high = (replicates[name].quantile(q) for q in (0.025, 0.975))
            cells = [
                cohort.title(),
                name,
                value if isinstance(value, str) else f"{value:.3g}",
                f"{replicates[name].mean():.3g}",
                f"{low:.3g} to {high:.3g}",
                "fitted" if position < len(FREE[cohort]) else "checked",
            ]
            print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    if sys.argv[1:] == ["fit"]:
        fit("sydney", fit("barcelona", {}))
    else:
        validate()
