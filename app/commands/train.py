from pathlib import Path
from typing import Annotated

from typer import Option

from .. import options


def train(
    scenario: options.Scenario = None,
    out: Annotated[Path, Option(metavar="FILE", help="The weights file.")] = Path("rl.safetensors"),
    rewards: Annotated[
        str | None, Option(metavar="NAME|FILE", help="Train for this one table, not for the range.")
    ] = None,
    years: options.Years = None,
    setting: options.Settings = None,
    scores: options.Scores = None,
    rounds: Annotated[int, Option(help="Rounds of collecting experience and fitting to it.")] = 40,
    discount: Annotated[float, Option(help="Yearly rate at which later rewards count less.")] = 0,
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Train rl, the Q-network that takes the reward table as an input."""
    settings = options.pairs(setting, "--set")

    from ...analysis.simulation import rl_training as analysis
    from ...cohorts.files import reserving_file
    from ...cohorts.printable import printable
    from ..terminal import deliver, progress_bar

    with reserving_file(out), progress_bar() as progress:
        result = analysis.train(
            scenario,
            rewards=rewards,
            years=years,
            settings=settings,
            scores=scores,
            rounds=rounds,
            discount=discount,
            seed=seed,
            device=device,
            out=out,
            progress=progress,
        )
    deliver(result, None)
    print(printable(f"\nSaved {out}. Use it with --policy {out}"))
