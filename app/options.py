"""Options that mean the same in every command. Nothing heavy is imported here."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..cohorts.errors import InputError

Scenario = Annotated[
    Path | None, Argument(help="A TOML file. None: the built-in scenario, as `scenario` prints it.")
]
Policies = Annotated[
    list[str] | None,
    Option("--policy", metavar="SPEC", help="A policy to compare, such as threshold. Repeatable."),
]
Rewards = Annotated[str, Option(metavar="NAME|FILE", help="The reward table.")]
Weighting = Annotated[
    str, Option(metavar="natural|balanced", help="Fit per lesion, or weigh each class the same.")
]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="ROLE=NAME", help="Name a file's column, as in score=prediction."),
]
Folds = Annotated[int, Option(help="Cross-validation folds, by patient.")]
Seed = Annotated[int, Option(min=0, help="Seed of every random number.")]
Patients = Annotated[int | None, Option(help="Patients to generate.")]
Years = Annotated[float | None, Option(help="Years of surveillance.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting of the scenario. Repeatable."),
]
Scores = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="Fit the score model to this cohort file. Repeatable."),
]
Device = Annotated[str, Option(metavar="auto|cpu|cuda|mps", help="Where networks run.")]
Wtp = Annotated[
    float | None, Option(min=0, help="Willingness to pay for a QALY, in the scenario's currency.")
]
Workers = Annotated[
    int | None, Option(metavar="N", help="Run on a local Dask cluster of N processes.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster at tcp://HOST:PORT.")
]
Out = Annotated[Path | None, Option(metavar="DIR", help="Folder for tables, figures and report.")]


def pairs(items: list[str] | None, option: str, *, free_keys: bool = False) -> dict[str, str]:
    """Repeated KEY=VALUE options as a dictionary. With `free_keys`, a key may hold `=`."""
    found: dict[str, str] = {}
    for item in items or []:
        parts = item.rpartition("=") if free_keys else item.partition("=")
        key, equals, value = (part.strip() for part in parts)
        if not (key and equals):
            raise InputError(f"{option} takes KEY=VALUE, not '{item}'.")
        if key in found:
            raise InputError(f"{option} gives '{key}' twice.")
        found[key] = value
    return found


def store(out: Path | None) -> Path | None:
    """Where a run with this `--out` keeps its finished parts."""
    return out / ".parts" if out else None
