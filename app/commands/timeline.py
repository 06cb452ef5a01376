from typing import Annotated, Unpack

from typer import Option

from ...analysis.interface import SimulateKeywords
from .. import options


def timeline(
    scenario: options.Scenario = None,
    patient: Annotated[int, Option(help="The patient's number, from 0.")] = 0,
    lesion: Annotated[int | None, Option(help="Show every input for this lesion.")] = None,
    policy: Annotated[str, Option(metavar="SPEC", help="The policy to follow.")] = "rl",
    out: options.Out = None,
    **keywords: Unpack[SimulateKeywords],
) -> None:
    """Print one generated patient's history, with the reasons for each decision."""
    from ...analysis.simulation import timeline
    from ..terminal import deliver, with_progress

    deliver(
        with_progress(timeline, scenario, policy, patient=patient, lesion=lesion, **keywords), out
    )
