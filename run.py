"""Set up .venv, then run the demonstration or the tests, or build the manual. Needs only Python.

Usage: python run.py demo | test | docs | setup
"""

import os
import platform
import subprocess
import sys
import sysconfig
import venv
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if sys.platform == "win32" else "bin")
TORCH = "torch==2.13.0"  # the release that the tests and the manual's figures were run with
TORCH_WHEELS = (
    f"{TORCH} has wheels for Python 3.11 to 3.14 on Linux with glibc 2.28 or later, macOS 14 or "
    "later on Apple silicon, and Windows on x86-64."
)
PACKAGES = {"runtime": ".", "development": ".[dev]"}
SPHINX_OPTIONS = ["--conf-dir", "docs/_site", "--fresh-env", "--fail-on-warning"]
# The default policies, and rl's strongest rival, which takes longer to fit.
DEMO = ["usual-care", "no-surveillance", "naive", "threshold", "change", "history", "rl"]
TASKS = {
    "demo": (
        "runtime",
        ["nevisim", "simulate", *map("--policy={}".format, DEMO), "--out=out/demo"],
    ),
    "test": ("development", ["python", "-m", "pytest", "-q", "-n", "2"]),
    "docs": ("development", ["python", "-m", "sphinx", *SPHINX_OPTIONS, ".", "out/manual"]),
    "setup": ("development", ["nevisim", "--version"]),
}


def run(program: str, *arguments: str) -> int:
    """Run one of the environment's programs in the checkout, and return its exit status."""
    return subprocess.call([PROGRAMS / program, *arguments], cwd=ROOT)


def install(kind: str) -> None:
    """Install nevisim in .venv, unless that was done since pyproject.toml last changed."""
    done = ENVIRONMENT / kind
    if done.exists() and done.stat().st_mtime >= (ROOT / "pyproject.toml").stat().st_mtime:
        return
    print(f"Installing nevisim in {ENVIRONMENT}. This may take some minutes.", flush=True)
    if not any(PROGRAMS.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    if run("python", "-m", "pip", "install", "-q", TORCH, "-e", PACKAGES[kind]):
        here = f"Python {platform.python_version()} on {platform.platform()}"
        sys.exit(f"The installation failed: pip says why above. {TORCH_WHEELS} This is {here}.")
    link_for_editors()
    done.touch()


def link_for_editors() -> None:
    """Let editors and type checkers resolve `import nevisim`, which pip maps only at run time."""
    links = ENVIRONMENT / "editable"
    links.mkdir(exist_ok=True)
    with suppress(OSError):  # it exists, or Windows allows no links outside Developer Mode
        (links / "nevisim").symlink_to(ROOT, target_is_directory=True)
    packages = sysconfig.get_path("purelib", "venv", {"base": str(ENVIRONMENT)})
    Path(packages, "nevisim_for_editors.pth").write_text(os.path.relpath(links, packages))


def main() -> int:
    if len(sys.argv) != 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"nevisim needs Python 3.11 or later, not {platform.python_version()}.")
    kind, command = TASKS[sys.argv[1]]
    install(kind)
    return run(*command)


if __name__ == "__main__":
    sys.exit(main())
