from pathlib import Path
from typing import Annotated, Unpack

from typer import Option

from ...analysis.interface import SimulateKeywords
from .. import options


def simulate(
    scenario: options.Scenario = None,
    policy: options.Policies = None,
    draws: options.Draws = None,
    draw_patients: options.DrawPatients = None,
    draw_option: options.DrawOptions = None,
    export: Annotated[
        Path | None, Option(metavar="FILE", help="Also save the patients as a cohort file.")
    ] = None,
    out: options.Out = None,
    **keywords: Unpack[SimulateKeywords],
) -> None:
    """Follow generated patients for years under several strategies.

    A strategy may have its own clinic settings: --policy change@routine_interval_days=183
    """
    from ...analysis.simulation import check_export, simulate
    from ...cohorts.errors import InputError
    from ...cohorts.files import reserving_file
    from ..runs import usual_files
    from ..terminal import deliver, plain_warnings, with_progress

    if export:
        check_export(export)
        if out and export.resolve() in [out.resolve() / name for name in usual_files("simulate")]:
            raise InputError(f"--out writes {export} too. Give --export another name.")
    with reserving_file(export):
        result = with_progress(
            simulate,
            scenario,
            policy,
            draws=draws,
            draw_patients=draw_patients,
            draw_options=options.option_distributions(draw_option),
            **keywords,
        )
    deliver(result, out)
    if export:
        with plain_warnings():
            result.export(export)
