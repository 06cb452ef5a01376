from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument, Option

from ...analysis.interface import CalibrateKeywords
from .. import options


def calibrate(
    targets: Annotated[Path, Argument(help="A table with the columns figure and value.")],
    scenario: options.Scenario = None,
    fit: Annotated[
        list[str] | None,
        Option(metavar="KEY", help="A setting to fit, in place of the usual ones. Repeatable."),
    ] = None,
    policy: Annotated[
        str | None, Option(metavar="SPEC", help="How the clinic decides. Default: usual-care.")
    ] = None,
    simulations: Annotated[
        int | None, Option(metavar="N", help="Clinics to simulate. Default: 130 for each setting.")
    ] = None,
    out: options.Out = None,
    **keywords: Unpack[CalibrateKeywords],
) -> None:
    """Fit a scenario to the figures of a clinic of --patients followed for --years."""
    from ...analysis.calibration import calibrate
    from ..terminal import deliver, with_progress

    result = with_progress(
        calibrate, targets, scenario, fit=fit, policy=policy, simulations=simulations, **keywords
    )
    deliver(result, out)
