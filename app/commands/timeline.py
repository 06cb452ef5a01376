from typing import Annotated

from typer import Option

from .. import options


def timeline(
    scenario: options.Scenario = None,
    patient: Annotated[int, Option(help="The patient's number, from 0.")] = 0,
    lesion: Annotated[int | None, Option(help="Show every input for this lesion.")] = None,
    policy: Annotated[str, Option(metavar="SPEC", help="The policy to follow.")] = "rl",
    rewards: options.Rewards = "default",
    weighting: options.Weighting = "natural",
    setting: options.Settings = None,
    scores: options.Scores = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    out: options.Out = None,
) -> None:
    """Print one generated patient's history, with the reasons for each decision."""
    settings = options.pairs(setting, "--set")

    from ...analysis.simulation import patient_timeline as analysis
    from ..terminal import deliver, progress_bar

    with progress_bar() as progress:
        result = analysis.timeline(
            scenario,
            policy,
            patient=patient,
            lesion=lesion,
            rewards=rewards,
            weighting=weighting,
            settings=settings,
            scores=scores,
            seed=seed,
            device=device,
            progress=progress,
        )
    deliver(result, out)
