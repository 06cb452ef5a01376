from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument, Option

from ...analysis.interface import EvaluateKeywords
from .. import options


def evaluate(
    files: Annotated[
        list[Path],
        Argument(help="Labels and scores, readers' answers, or predicted and measured values."),
    ],
    model: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A score column to compare. Repeatable.")
    ] = None,
    positive: Annotated[
        str | None, Option(metavar="VALUE", help="The truth that marks a case, if not melanoma.")
    ] = None,
    fit_on: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Choose the cut-off on these training files. Repeatable."),
    ] = None,
    sensitivity: Annotated[float | None, Option(help="Choose the cut-off to reach this.")] = None,
    specificity: Annotated[float | None, Option(help="Choose the cut-off to reach this.")] = None,
    cut_off: Annotated[float | None, Option(help="A cut-off that was fixed beforehand.")] = None,
    out: options.Out = None,
    **keywords: Unpack[EvaluateKeywords],
) -> None:
    """Measure the accuracy of classifiers, of readers, or of continuous predictions."""
    from ...analysis.accuracy import evaluate
    from ..terminal import deliver

    result = evaluate(
        files,
        models=model or (),
        positive=positive,
        fit_on=fit_on,
        sensitivity=sensitivity,
        specificity=specificity,
        cut_off=cut_off,
        **keywords,
    )
    deliver(result, out)
