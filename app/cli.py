"""The command line."""

import atexit
import gc
import inspect
import io
import pkgutil
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from importlib import import_module
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from ..analysis.interface import full_signature
from ..cohorts.errors import InputError
from ..cohorts.printable import printable
from ..cohorts.recorded import file_options
from . import commands, runs
from .options import FILE_OPTIONS, SHARED, pairs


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
    """Give a command the flags of its shared keywords and of reading files.

    Its `--out` folder is checked before any work is done, and also keeps its finished parts.
    """
    own, taken = inspect.signature(command).parameters, full_signature(command).parameters
    flags = {name: SHARED[name] for name in SHARED if name in taken and name not in own}

    @wraps(command)
    def run(**arguments: Any) -> None:
        reading = {name: arguments.pop(name) for name in FILE_OPTIONS}
        reading["diagnoses"] = pairs(reading["diagnoses"], "--diagnosis", free_keys=True)
        for name, flag in (("settings", "--set"), ("columns", "--column")):
            if name in arguments:
                arguments[name] = pairs(arguments[name], flag)
        with file_options(**_given(reading)), ExitStack() as stack:
            if (out := arguments.get("out")) and _names_a_folder(own["out"]):
                stack.enter_context(runs.reserving(out, runs.usual_files(command.__name__)))
                if "store" in taken:
                    arguments["store"] = out / ".parts"
            command(**_given(arguments))

    parameters = [parameter for name, parameter in own.items() if name in taken] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=flag)
        for name, flag in (flags | FILE_OPTIONS).items()
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _given(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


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
    defined = vars(import_module(f"{commands.__name__}.{module.name}"))
    command = defined.get("group") or defined[module.name]
    if isinstance(command, typer.Typer):
        for entry in command.registered_commands:
            entry.callback = entry.callback and with_shared_options(entry.callback)
            entry.cls = _Command
        app.add_typer(command, name=module.name, cls=_Group)
    else:
        app.command(cls=_Command)(with_shared_options(command))


def _spare_the_collector() -> None:
    """The libraries make a million lasting objects, and each full collection visits them all."""
    gc.set_threshold(2000, 10, 200)
    atexit.register(gc.freeze)  # `import_policy` takes this back


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:  # the process is ours alone
        _spare_the_collector()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the console cannot show
    try:
        app(arguments, prog_name="nevisim")
    except InputError as error:
        print(printable(f"Error: {error}"), file=sys.stderr)
        sys.exit(2)
