"""Bayesian calibration of a scenario to a clinic's figures."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ...cohorts.files import TableSource, read_table
from ...cohorts.scenario import (
    DEFAULT,
    Scenario,
    ScenarioSource,
    changed,
    scenario_argument,
    scenario_inputs,
    value_of,
    with_file,
)
from ..execution import Runner
from ..interface import CalibrateKeywords, Options, analysis
from ..outcomes import USUAL_CARE
from ..study import Study, scenario_with
from .clinics import Clinics
from .inference import infer
from .priors import Prior
from .result import Calibration, Fit
from .targets import CohortTargets, read_targets

SIMULATIONS_PER_SETTING, FEWEST_SIMULATIONS, MOST_SIMULATIONS = 130, 600, 1_000_000
MOST_PATIENTS = 100_000
UNSTATED = {"cohort.patients": 1, "cohort.years": 1e-6}  # no clinic that is calibrated is so small
PREDICTIONS = 300  # clinics simulated afterwards, for the predictive intervals


@analysis(
    repeats="targets scenario fit policy simulations",
    writes="scenario.toml posterior.parquet fit.csv settings.csv fit.svg settings.svg",
)
def calibrate(
    targets: TableSource,
    scenario: ScenarioSource = None,
    *,
    fit: Sequence[str] | None = None,
    policy: Any = None,
    simulations: int | None = None,
    **keywords: Unpack[CalibrateKeywords],
) -> Calibration:
    """Fit a scenario's settings to the figures of a clinic of `patients` followed for `years`.

    Args:
        targets: A table with the columns `figure` and `value`. It may add `low` and `high`;
            `use`, which is fit or check; and `cohort`, the scenario file of each of several.
        scenario: What is known of the clinic, such as its interval. Default: the built-in one.
        fit: The keys of the settings to fit. A setting's distribution is its prior. Default: the
            clinic's risk and habits, and the natural history that was calibrated before.
        policy: How the clinic decides. Default: `usual-care`.
        simulations: How many clinics to simulate for each cohort. Default: 130 for each setting.
        **keywords: The options that analyses share. See `CalibrateKeywords`.

    Returns:
        The calibrated scenario, the joint posterior draws, and how well each figure is met.

    Raises:
        InputError: If the table, the scenario or a setting to fit is not valid.
        TypeError: If a keyword is not known.
    """
    options = Options.of(calibrate, keywords)
    base, table = scenario_with(scenario, options), read_table(targets)
    file = Path(targets) if isinstance(targets, str | Path) else None
    cohorts = read_targets(table, base, file.parent if file else Path())
    fitted = [cohort for cohort in cohorts if cohort.fitted.any()]
    stated = all(_size_is_stated(scenario, cohort, options) for cohort in cohorts)
    _check_sizes(cohorts, simulations, stated=stated)
    keys = [fit] if isinstance(fit, str) else fit
    prior = Prior.of(base, keys, [cohort.name for cohort in fitted])
    for cohort in cohorts:
        prior.check_free(base, cohort.scenario)
    studies = {
        cohort.name: Study.prepare(cohort.scenario, [policy or USUAL_CARE], options)
        for cohort in cohorts
    }
    each = len(prior.columns(fitted[0].name))
    count = simulations or max(SIMULATIONS_PER_SETTING * each, FEWEST_SIMULATIONS)
    random = np.random.default_rng(options.seed)

    with Runner(options) as runner:
        clinics = Clinics(runner)

        def simulate(cohort: CohortTargets, points: Array, stage: str) -> Array:
            # A held-out cohort's own risk and habits are unknown, so they come from the prior.
            held_out = not cohort.fitted.any()
            if held_out:
                own = [unknown.cohort is not None for unknown in prior.unknowns]
                points = np.where(own, prior.draw(len(points), random), points)
            settings = prior.settings((fitted[0] if held_out else cohort).name, points)
            stage += f": {cohort.name}" * (len(cohorts) > 1)
            return clinics.figures(studies[cohort.name], settings, cohort.figures, stage)

        posterior = infer(prior, fitted, simulate, count, random)
        fits = [
            Fit(
                cohort,
                simulate(cohort, posterior.draws[:PREDICTIONS], "Checking the fit"),
                posterior.reach.get(cohort.name),
            )
            for cohort in cohorts
        ]
    first = studies[fitted[0].name]
    run = first.run("calibrate", fit=keys and list(keys), simulations=simulations)
    spec = next(iter(run.arguments.pop("policies").values()))
    del run.arguments["rewards"], run.arguments["weighting"]
    run.arguments.update(
        targets=str(file or "<a table in memory>"),
        scenario=scenario_argument(base),
        policy=spec if policy else None,
    )
    sources = [Path(str(c.scenario.source)) for c in cohorts if c.scenario.source != base.source]
    inputs = dict.fromkeys([*filter(None, [file]), *sources, *scenario_inputs(base), *run.inputs])
    notes = [
        f"The clinic decides as {next(iter(first.specs))} does.",
        *first.notes,
        *runner.notes(),
    ]
    run = replace(run, inputs=tuple(inputs))
    return Calibration(base, prior, posterior.draws, fits, clinics.simulated, notes, run)


def _size_is_stated(scenario: ScenarioSource, cohort: CohortTargets, options: Options) -> bool:
    """Whether both the patients and the years were given, so that no default stands for them."""
    if isinstance(scenario, Scenario):
        return True
    stated = changed(DEFAULT, UNSTATED)
    for source in scenario, cohort.scenario.source:
        if isinstance(source, str | Path):
            stated = with_file(stated, Path(source))
        elif source:
            stated = changed(stated, source)
    stated = scenario_with(stated, options)
    return all(value_of(stated, key) != value for key, value in UNSTATED.items())


def _check_sizes(cohorts: list[CohortTargets], simulations: int | None, *, stated: bool) -> None:
    if not stated:
        raise InputError(
            "How far a figure can be trusted depends on the clinic's size. Give --patients and "
            "--years, or a scenario that sets them."
        )
    if (largest := max(cohort.scenario.cohort.patients for cohort in cohorts)) > MOST_PATIENTS:
        raise InputError(
            f"A clinic to calibrate has at most {MOST_PATIENTS:,} patients, not {largest:,}."
        )
    if simulations is not None and not 200 <= simulations <= MOST_SIMULATIONS:
        raise InputError(f"--simulations must be from 200 to {MOST_SIMULATIONS:,}.")
