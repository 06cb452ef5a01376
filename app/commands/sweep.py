from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument, Option

from ...analysis.interface import SweepKeywords
from .. import options


def sweep(
    files: Annotated[
        list[Path] | None,
        Argument(help="Cohort files, or one scenario (.toml). None: a built-in one."),
    ] = None,
    vary: Annotated[
        list[str] | None,
        Option(
            metavar="KEY[=RANGE]",
            help="A cell (melanoma.dismiss=-40:-2), a setting (melanoma.rate=1%,2%,5%) or a "
            "policy's option (strategies.threshold.policy.excise=0.1:0.5). "
            "A range is LOW:HIGH, LOW:HIGH:POINTS or a list. `uncertain` is every setting "
            "with a distribution. Repeatable.",
        ),
    ] = None,
    method: Annotated[
        str, Option(metavar="NAME", help="one-way, two-way, random, break-even or sobol.")
    ] = "one-way",
    samples: Annotated[
        int | None, Option(metavar="N", help="Random tables (1000), or Sobol base samples (128).")
    ] = None,
    tables: Annotated[
        str | None, Option(metavar="DIR|paper-experts", help="Whole reward tables to compare.")
    ] = None,
    policy: options.Policies = None,
    wtp: options.Wtp = None,
    out: options.Out = None,
    **keywords: Unpack[SweepKeywords],
) -> None:
    """Find which reward, or which setting of a scenario, would change the answer."""
    from ...analysis.sensitivity import sweep
    from ..terminal import deliver, with_progress

    result = with_progress(
        sweep,
        files,
        policy,
        vary=vary,
        method=method,
        samples=samples,
        tables=tables,
        wtp=wtp,
        **keywords,
    )
    deliver(result, out)
