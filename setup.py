"""The checkout is the package `nevisim`. Its metadata are in pyproject.toml."""

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

SUBPACKAGES = [f"nevisim.{name}" for name in find_packages()]
DATA = [
    "*.pyi",
    "*.css",
    "*.csv",
    "*.html",
    "*.js",
    "*.json",
    "*.parquet",
    "*.safetensors",
    "*.toml",
]


class WithoutScripts(build_py):
    """Leave out the scripts that lie beside the package's `__init__.py`."""

    def find_package_modules(self, package: str, folder: str) -> list[tuple[str, str, str]]:
        modules = super().find_package_modules(package, folder)
        return [found for found in modules if package != "nevisim" or found[1] == "__init__"]


setup(
    package_dir={"nevisim": "."},
    packages=["nevisim", *SUBPACKAGES],
    # The top folder is also where users keep their own tables, so it gets no patterns.
    package_data={"nevisim": ["py.typed", "__init__.pyi"], **dict.fromkeys(SUBPACKAGES, DATA)},
    cmdclass={"build_py": WithoutScripts},
)
