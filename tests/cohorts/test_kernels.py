import os
import subprocess
import sys

import pytest
from numba.core.caching import _CacheLocator

from nevisim.cohorts.kernels import kernel

HELPER = """
from typing import NamedTuple
from numba.extending import register_jitable
OFFSET = {offset}
Pair = NamedTuple("Pair", [({first!r}, int), ({second!r}, int)])
@register_jitable
def scaled(x):
    return {factor} * x
"""
MAIN = """
from helper import OFFSET, Pair, scaled
from nevisim.cohorts.kernels import kernel
@kernel
def total(pair):
    return scaled(pair.a) + OFFSET
print(total(Pair(a=1, b=5)), sum(total.stats.cache_hits.values()))
"""


def test_a_change_in_another_file_reaches_a_cached_kernel(tmp_path):
    def run(factor=2, offset=10, first="a", second="b"):
        (tmp_path / "helper.py").write_text(HELPER.format(**locals()))
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.check_output([sys.executable, main], env=environment, text=True).split()

    (main := tmp_path / "main.py").write_text(MAIN)
    assert run() == ["12", "0"]
    assert run() == ["12", "1"]
    assert run(factor=3) == ["13", "0"]
    assert run(offset=20) == ["22", "0"]
    assert run(first="b", second="a") == ["12", "0"]


def refuse(self):
    raise PermissionError


@pytest.mark.parametrize("from_the_start", [True, False])
def test_a_kernel_runs_where_no_folder_is_writable(monkeypatch, from_the_start):
    if from_the_start:
        monkeypatch.setattr(_CacheLocator, "ensure_cache_path", refuse)
    double = kernel(lambda x: 2 * x)
    monkeypatch.setattr(_CacheLocator, "ensure_cache_path", refuse)
    assert double(4) == 8
