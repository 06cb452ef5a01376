from pathlib import Path
from typing import Annotated, Unpack

from typer import Option

from ...analysis.interface import SettingsKeywords
from .. import options


def scenario(
    scenario: options.Scenario = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Save it in this file, as UTF-8.")
    ] = None,
    **keywords: Unpack[SettingsKeywords],
) -> None:
    """Print or save a scenario as TOML, with every setting's unit and source."""
    from ...cohorts.files import reserving_file, saving
    from ...cohorts.printable import printable
    from ...cohorts.scenario import read_scenario, to_toml

    with reserving_file(out):
        text = to_toml(read_scenario(scenario, keywords.get("settings")))
    if out:
        with saving(out) as staged:
            staged.write_bytes(text.encode())
    print(printable(f"Saved {out}.") if out else text.removesuffix("\n"))
