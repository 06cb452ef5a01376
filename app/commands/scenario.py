from pathlib import Path
from typing import Annotated

from typer import Option

from .. import options


def scenario(
    scenario: options.Scenario = None,
    setting: options.Settings = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Save it in this file, as UTF-8.")
    ] = None,
) -> None:
    """Print or save a scenario as TOML, with every setting's unit and source."""
    settings = options.pairs(setting, "--set")

    from ...cohorts.files import reserving_file, saving
    from ...cohorts.printable import printable
    from ...cohorts.scenario import read_scenario, to_toml

    with reserving_file(out):
        text = to_toml(read_scenario(scenario, settings))
    if out:
        with saving(out) as staged:
            staged.write_bytes(text.encode())
    print(printable(f"Saved {out}.") if out else text.removesuffix("\n"))
