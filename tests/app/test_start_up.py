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


def test_progress_leaves_nothing_in_a_log(cli):
    status, _, log = cli("simulate", "--patients", 5, "--policy", "naive")
    assert (status, log) == (0, "")


def test_every_public_name_is_there_and_documented():
    assert all(getattr(ns, name).__doc__ for name in ns.__all__)


def test_a_file_that_an_own_policy_leaves_open_is_written_when_the_command_ends(tmp_path):
    (tmp_path / "own.py").write_text(
        "class Logs:\n"
        "    log = open('log.txt', 'w')\n"
        "    def __init__(self):\n"
        "        self.log.write('made')\n"
        "        raise ValueError('enough for this test')\n"
    )
    code = "from nevisim.app.cli import main; main()"
    command = [sys.executable, "-c", code, "simulate", "--policy", "own:Logs"]
    subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert (tmp_path / "log.txt").read_text() == "made"
