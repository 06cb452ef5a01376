"""The checkout is the package `nevisim`. Everything else about it is in pyproject.toml."""

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py


class WithoutScripts(build_py):
    """Leave out the scripts that lie beside the package's `__init__.py`."""

    def find_package_modules(self, package: str, folder: str) -> list[tuple[str, str, str]]:
        modules = super().find_package_modules(package, folder)
        return [found for found in modules if package != "nevisim" or found[1] == "__init__"]


setup(
    package_dir={"nevisim": "."},
    packages=["nevisim", *(f"nevisim.{name}" for name in find_packages())],
    cmdclass={"build_py": WithoutScripts},
)
