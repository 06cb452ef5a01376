from pathlib import Path
from typing import Annotated, Unpack

from typer import Option

from ...analysis.interface import EconomicsKeywords
from .. import options


def economics(
    scenario: options.Scenario = None,
    policy: options.Policies = None,
    wtp: Annotated[
        list[float] | None,
        Option(help="Willingness to pay for a QALY. Repeatable: the first leads."),
    ] = None,
    draws: Annotated[
        int | None, Option(metavar="N", help="Draw the uncertain settings this many times.")
    ] = None,
    draw_patients: Annotated[
        int | None,
        Option(help="Patients in each draw: the cohort if you set its size, else 1,000."),
    ] = None,
    evppi: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Also value learning these parameters together. Repeatable."),
    ] = None,
    what_if: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="Compare with this setting changed. Repeatable."),
    ] = None,
    versus: Annotated[
        Path | None, Option(metavar="SCENARIO", help="Compare with this second scenario.")
    ] = None,
    from_run: Annotated[
        Path | None, Option(metavar="DIR", help="Price an earlier --out again, without simulating.")
    ] = None,
    from_draws: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Analyse any model's costs and effects, by draw. Repeatable."),
    ] = None,
    out: options.Out = None,
    **keywords: Unpack[EconomicsKeywords],
) -> None:
    """Costs, QALYs and ICERs of strategies; --draws adds parameter uncertainty."""
    changes = options.pairs(what_if, "--what-if")

    from ...analysis.economics import economics
    from ..terminal import deliver, progress_bar

    with progress_bar() as progress:
        keywords["progress"] = progress
        result = economics(
            scenario,
            policy,
            wtp=wtp,
            draws=draws,
            draw_patients=draw_patients,
            evppi=[[name.strip() for name in group.split(",")] for group in evppi or []],
            versus=versus,
            what_if=changes,
            from_run=from_run,
            from_draws=from_draws,
            **keywords,
        )
    deliver(result, out)
