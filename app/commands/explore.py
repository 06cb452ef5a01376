from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument, Option

from ...analysis.interface import ExploreKeywords


def explore(
    files: Annotated[
        list[Path] | None,
        Argument(help="Cohort files, or one scenario (.toml). None: the built-in scenario."),
    ] = None,
    policy: Annotated[
        str | None, Option(metavar="SPEC", help="Default: rl, or expected-reward for cohort files.")
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, help="On 127.0.0.1. 0: any free port.")] = 0,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
    **keywords: Unpack[ExploreKeywords],
) -> None:
    """Try reward tables on a local page, a clinician's beside a patient's."""
    from ..explorer import explore

    def ready(address: str) -> None:
        print(f"Open {address} and press Ctrl+C here to stop.", flush=True)

    explore(files, policy, port=port, browser=browser, ready=ready, **keywords)
