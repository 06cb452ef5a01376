from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument, Option

from ...analysis.interface import ReplayKeywords
from .. import options


def replay(
    files: Annotated[
        list[Path] | None, Argument(help="Labels, scores and features. None: the built-in cohort.")
    ] = None,
    policy: options.Policies = None,
    fit_on: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Fit on this other cohort, in place of folds. Repeatable."),
    ] = None,
    save_network: Annotated[
        Path | None,
        Option(metavar="FILE.safetensors", help="Save dqn, fitted on all training patients."),
    ] = None,
    out: options.Out = None,
    **keywords: Unpack[ReplayKeywords],
) -> None:
    """Replay recorded lesions under naive, threshold, expected-reward and dqn, or --policy."""
    from ...analysis.replay import replay
    from ..terminal import deliver, with_progress

    result = with_progress(
        replay, files, policy, fit_on=fit_on, save_network=save_network, **keywords
    )
    deliver(result, out)
