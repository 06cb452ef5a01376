"""Options that mean the same in every command. Nothing heavy is imported here."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..cohorts.errors import InputError


def _flag(kind: Any, text: str, metavar: str, *name: str, panel: str | None = None) -> Any:
    """Return the annotation of an option that is None unless it is given."""
    return Annotated[kind | None, Option(*name, metavar=metavar, help=text, rich_help_panel=panel)]


_file_flag = partial(_flag, panel="Reading tables")

Scenario = Annotated[
    Path | None, Argument(help="A TOML file. None: the built-in scenario, as `scenario` prints it.")
]
Policies = Annotated[
    list[str] | None,
    Option("--policy", metavar="SPEC", help="A policy to compare, such as threshold. Repeatable."),
]
Wtp = Annotated[
    float | None, Option(min=0, help="Willingness to pay for a QALY, in the scenario's currency.")
]
Draws = Annotated[
    int | None, Option(metavar="N", help="Draw the uncertain settings this many times.")
]
DrawPatients = Annotated[
    int | None, Option(help="Patients in each draw: the cohort if you set its size, else 2,000.")
]
DrawOptions = Annotated[
    list[str] | None,
    Option(
        metavar="KEY=DISTRIBUTION",
        help="Give strategies.NAME.policy.OPTION a distribution in the draws. Repeatable.",
    ),
]
Out = Annotated[Path | None, Option(metavar="DIR", help="Folder for tables, figures and report.")]

# The flag of each shared keyword. A command takes them as `**keywords: Unpack[...Keywords]`.
SHARED: dict[str, Any] = {
    "rewards": _flag(str, "The reward table, if not the default one.", "NAME|FILE"),
    "weighting": _flag(
        str, "Fit per lesion (the default), or weigh each class the same.", "natural|balanced"
    ),
    "columns": _flag(
        list[str], "Name a file's column, as in score=prediction.", "ROLE=NAME", "--column"
    ),
    "folds": _flag(int, "Cross-validation folds, by patient. Default: 5.", "N"),
    "patients": _flag(int, "Patients to generate.", "N"),
    "years": _flag(float, "Years of surveillance.", "N"),
    "settings": _flag(
        list[str], "Change a setting of the scenario. Repeatable.", "KEY=VALUE", "--set"
    ),
    "scores": _flag(list[Path], "Fit the score model to this cohort file. Repeatable.", "FILE"),
    "seed": Annotated[
        int | None, Option(min=0, metavar="N", help="Seed of every random number. Default: 0.")
    ],
    "device": _flag(str, "Where networks run. Default: auto.", "auto|cpu|cuda|mps"),
    "workers": _flag(int, "Run on a local Dask cluster of N processes.", "N"),
    "scheduler": _flag(str, "Run on the Dask cluster at tcp://HOST:PORT.", "ADDRESS"),
}
# The flags of `file_options`, which every command has.
FILE_OPTIONS: dict[str, Any] = {
    "encoding": _file_flag(str, "Of text files, such as cp1252. Default: UTF-8.", "NAME"),
    "date_order": _file_flag(str, "For dates such as 01/02/2024.", "dmy|mdy|ymd"),
    "decimal": _file_flag(str, "For numbers such as 1,234.", "point|comma"),
    "sheet": _file_flag(str, "For workbooks with several.", "NAME"),
    "diagnoses": _file_flag(
        list[str],
        "Read a diagnosis, class column or class number, as in 1=melanoma. Repeatable.",
        "NAME=CLASS",
        "--diagnosis",
    ),
    "unbiopsied_benign": _file_flag(
        bool, "Count lesions with no diagnosis as benign.", "", "--unbiopsied-benign"
    ),
    "skip_unscored": _file_flag(
        bool, "Leave out, and count, rows with no score.", "", "--skip-unscored"
    ),
}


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


def option_distributions(items: list[str] | None) -> dict[str, str]:
    """Repeated `--draw-option` as a dictionary. A key and its table may both hold `=`."""
    split = [item.partition("{") for item in items or []]
    found = {key.rstrip(" ="): brace + table for key, brace, table in split}
    if len(found) < len(split):
        raise InputError("--draw-option gives one option twice.")
    return found
