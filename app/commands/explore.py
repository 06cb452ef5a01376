from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .. import options


def explore(
    files: Annotated[
        list[Path] | None,
        Argument(help="Cohort files, or one scenario (.toml). None: the built-in scenario."),
    ] = None,
    policy: Annotated[
        str | None, Option(metavar="SPEC", help="Default: rl, or expected-reward for cohort files.")
    ] = None,
    rewards: options.Rewards = "default",
    weighting: options.Weighting = "natural",
    column: options.Columns = None,
    folds: options.Folds = 5,
    settings: options.Settings = None,
    patients: options.Patients = None,
    years: options.Years = None,
    scores: options.Scores = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    port: Annotated[int, Option(min=0, max=65535, help="On 127.0.0.1. 0: any free port.")] = 0,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
) -> None:
    """Try reward tables on a local page, a clinician's beside a patient's."""
    columns, changes = options.pairs(column, "--column"), options.pairs(settings, "--set")

    from ..explorer import server as explorer

    explorer.explore(
        files or None,
        policy,
        port=port,
        browser=browser,
        ready=lambda address: print(f"Open {address} and press Ctrl+C here to stop.", flush=True),
        rewards=rewards,
        weighting=weighting,
        columns=columns,
        folds=folds,
        settings=changes,
        patients=patients,
        years=years,
        scores=scores,
        seed=seed,
        device=device,
    )
