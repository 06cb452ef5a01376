from pathlib import Path
from typing import Annotated

from typer import Option

from .. import options


def simulate(
    scenario: options.Scenario = None,
    policy: options.Policies = None,
    rewards: options.Rewards = "default",
    weighting: options.Weighting = "natural",
    patients: options.Patients = None,
    years: options.Years = None,
    setting: options.Settings = None,
    scores: options.Scores = None,
    export: Annotated[
        Path | None, Option(metavar="FILE", help="Also save the patients as a cohort file.")
    ] = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    out: options.Out = None,
) -> None:
    """Follow generated patients for years under several strategies.

    A strategy may have its own clinic settings: --policy change@routine_interval_days=183
    """
    settings = options.pairs(setting, "--set")

    from ...analysis.simulation import api as analysis, check_export
    from ...cohorts.errors import InputError
    from ...cohorts.files import reserving_file
    from ..runs import usual_files
    from ..terminal import deliver, plain_warnings, progress_bar

    if export:
        check_export(export)
        if out and export.resolve() in [out.resolve() / name for name in usual_files("simulate")]:
            raise InputError(f"--out writes {export} too. Give --export another name.")
    with reserving_file(export), progress_bar() as progress:
        result = analysis.simulate(
            scenario,
            policy or None,
            rewards=rewards,
            weighting=weighting,
            patients=patients,
            years=years,
            settings=settings,
            scores=scores,
            seed=seed,
            device=device,
            progress=progress,
        )
    deliver(result, out)
    if export:
        with plain_warnings():
            result.export(export)
