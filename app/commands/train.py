from pathlib import Path
from typing import Annotated, Unpack

from typer import Option

from ...analysis.interface import TrainKeywords
from .. import options


def train(
    scenario: options.Scenario = None,
    out: Annotated[Path, Option(metavar="FILE", help="The weights file.")] = Path("rl.safetensors"),
    rewards: Annotated[
        str | None, Option(metavar="NAME|FILE", help="Train for this one table, not for the range.")
    ] = None,
    rounds: Annotated[
        int | None, Option(help="Rounds of collecting experience and fitting to it. Default: 12.")
    ] = None,
    discount: Annotated[float, Option(help="Yearly rate at which later rewards count less.")] = 0,
    all_clinics: Annotated[
        bool, Option("--all-clinics", help="Remake the shipped network, in 100 rounds.")
    ] = False,
    **keywords: Unpack[TrainKeywords],
) -> None:
    """Train rl for one scenario, starting from the shipped network."""
    from ...analysis.simulation import train
    from ...cohorts.files import reserving_file
    from ...cohorts.printable import printable
    from ..terminal import deliver, with_progress

    with reserving_file(out):
        result = with_progress(
            train,
            scenario,
            rewards=rewards,
            rounds=rounds,
            discount=discount,
            all_clinics=all_clinics,
            out=out,
            **keywords,
        )
    deliver(result, None)
    print(printable(f"\nSaved {out}. Use it with --policy {out}"))
