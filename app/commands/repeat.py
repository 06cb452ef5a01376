from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .. import options


def repeat(
    record: Annotated[Path, Argument(metavar="RUN.json", help="A run's record, or its folder.")],
    trust: Annotated[
        list[str] | None,
        Option(metavar="MODULE", help="Let the run import this module's policies. Repeatable."),
    ] = None,
    out: options.Out = None,
) -> None:
    """Run again what a run.json describes, and say if an input or a result has changed."""
    from ..runs import check_folder, read_record, record_path, repeat
    from ..terminal import caution, deliver, with_progress

    if out:
        check_folder(out, read_record(record_path(record))["files"])
    deliver(with_progress(repeat, record, trust=trust or (), caution=caution), out)
