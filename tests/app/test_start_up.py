import subprocess
import sys

import pytest

import nevisim as ns

HEAVY = "{'torch', 'numba', 'polars', 'numpy', 'matplotlib'}"


@pytest.mark.parametrize(
    "arguments",
    [["--help"], ["simulate", "--help"], ["replay", "--nonsense"], ["simulate", "--set", "years"]],
)
def test_help_and_argument_errors_load_nothing_heavy(arguments):
    code = (
        "import atexit, sys; from nevisim.app.cli import main\n"
        f"atexit.register(lambda: print({HEAVY} & set(sys.modules))); main({arguments})"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == "set()"
    assert done.returncode == (0 if "--help" in arguments else 2)


def test_every_public_name_is_there_and_documented():
    assert all(getattr(ns, name).__doc__ for name in ns.__all__)
