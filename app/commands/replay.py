from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .. import options


def replay(
    files: Annotated[
        list[Path] | None, Argument(help="Labels, scores and features. None: the built-in cohort.")
    ] = None,
    policy: options.Policies = None,
    rewards: options.Rewards = "default",
    weighting: options.Weighting = "natural",
    column: options.Columns = None,
    folds: options.Folds = 5,
    fit_on: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Fit on this other cohort, in place of folds. Repeatable."),
    ] = None,
    save_network: Annotated[
        Path | None,
        Option(metavar="FILE.safetensors", help="Save dqn, fitted on all training patients."),
    ] = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    out: options.Out = None,
) -> None:
    """Replay recorded lesions under naive, threshold, expected-reward and dqn, or --policy."""
    columns = options.pairs(column, "--column")

    from ...analysis.replay import api as analysis
    from ..terminal import deliver, progress_bar

    with progress_bar() as progress:
        result = analysis.replay(
            files or None,
            policy or analysis.DEFAULT_POLICIES,
            rewards=rewards,
            weighting=weighting,
            folds=folds,
            fit_on=fit_on or None,
            save_network=save_network,
            seed=seed,
            device=device,
            columns=columns,
            progress=progress,
        )
    deliver(result, out)
