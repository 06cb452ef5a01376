from pathlib import Path
from typing import Annotated

from typer import Argument, Option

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
            help="A cell (melanoma.dismiss=-40:-2) or a setting (melanoma.rate=0.01,0.02,0.05). "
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
    rewards: Annotated[str | None, Option(metavar="NAME|FILE", help="The base table.")] = None,
    weighting: options.Weighting = "natural",
    column: options.Columns = None,
    folds: options.Folds = 5,
    settings: options.Settings = None,
    patients: options.Patients = None,
    years: options.Years = None,
    scores: options.Scores = None,
    wtp: options.Wtp = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    out: options.Out = None,
) -> None:
    """Find which reward, or which setting of a scenario, would change the answer."""
    columns, changes = options.pairs(column, "--column"), options.pairs(settings, "--set")

    from ...analysis.sensitivity import api as analysis
    from ..terminal import deliver, progress_bar

    with progress_bar() as progress:
        result = analysis.sweep(
            files or None,
            policy,
            vary=vary,
            method=method,
            samples=samples,
            tables=tables,
            rewards=rewards,
            weighting=weighting,
            folds=folds,
            seed=seed,
            device=device,
            columns=columns,
            settings=changes,
            patients=patients,
            years=years,
            scores=scores,
            wtp=wtp,
            workers=workers,
            scheduler=scheduler,
            store=options.store(out),
            progress=progress,
        )
    deliver(result, out)
