"""The command line."""

import inspect
import io
import pkgutil
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from importlib import import_module
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from ..cohorts.errors import InputError
from ..cohorts.printable import printable
from ..cohorts.recorded import file_options
from . import commands
from .options import pairs
from .runs import reserving

# For each argument of `file_options`: its option, its value's form (none for a flag) and its help.
FILE_OPTIONS = {
    "encoding": ("--encoding", "NAME", "Of text files, such as cp1252. Default: UTF-8."),
    "date_order": ("--date-order", "dmy|mdy|ymd", "For dates such as 01/02/2024."),
    "decimal": ("--decimal", "point|comma", "For numbers such as 1,234."),
    "sheet": ("--sheet", "NAME", "For workbooks with several."),
    "diagnoses": (
        "--diagnosis",
        "NAME=CLASS",
        "Read a diagnosis, class column or class number, as in 1=melanoma. Repeatable.",
    ),
    "unbiopsied_benign": ("--unbiopsied-benign", "", "Count lesions with no diagnosis as benign."),
    "skip_unscored": ("--skip-unscored", "", "Leave out, and count, rows with no score."),
}


class _BareFlags:
    """Typer's help shows a flag as `--help <bool>`, as if it took a value."""

    def get_params(self, ctx: Any) -> Any:
        parameters = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters


class _Command(_BareFlags, TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Left alone, the parser would keep the last of a repeated option without a word."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise InputError(f"{option.opts[0]} is given {times} times, but takes one value.")
        return super().parse_args(ctx, args)


class _Group(_BareFlags, TyperGroup):
    pass


def with_shared_options(command: Callable[..., Any]) -> Callable[..., None]:
    """Add the options for reading files, and reserve `--out` before any work is done."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        options = {name: arguments.pop(name) for name in FILE_OPTIONS}
        options["diagnoses"] = pairs(options["diagnoses"], "--diagnosis", free_keys=True)
        saves = arguments.get("out") and _names_a_folder(signature.parameters["out"])
        folder = reserving(arguments["out"], command.__name__) if saves else nullcontext()
        with file_options(**options), folder:
            command(**arguments)

    signature = inspect.signature(command, eval_str=True)
    parameters = [*signature.parameters.values(), *map(_file_option, FILE_OPTIONS)]
    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _file_option(name: str) -> inspect.Parameter:
    flag, metavar, text = FILE_OPTIONS[name]
    option = typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Reading tables")
    value = {"": bool, "NAME=CLASS": list[str] | None}.get(metavar, str | None)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None if metavar else False,
        annotation=Annotated[value, option],
    )


def _names_a_folder(parameter: inspect.Parameter) -> bool:
    return any(info.metavar == "DIR" for info in getattr(parameter.annotation, "__metadata__", ()))


app = typer.Typer(
    cls=_Group,
    help="Compare melanoma surveillance policies. A research tool, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print patient data held in local variables
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"nevisim {version('nevisim')}")
        raise typer.Exit


@app.callback()
def _shared(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


for module in pkgutil.iter_modules(commands.__path__):
    command = getattr(import_module(f"{commands.__name__}.{module.name}"), module.name)
    if isinstance(command, typer.Typer):
        for entry in command.registered_commands:
            entry.callback = entry.callback and with_shared_options(entry.callback)
            entry.cls = _Command
        app.add_typer(command, name=module.name, cls=_Group)
    else:
        app.command(cls=_Command)(with_shared_options(command))


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the console cannot show
    try:
        app(arguments, prog_name="nevisim")
    except InputError as error:
        print(printable(f"Error: {error}"), file=sys.stderr)
        sys.exit(2)
