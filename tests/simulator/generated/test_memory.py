from unittest.mock import Mock

import pytest

from nevisim.simulator.generated import memory


@pytest.mark.parametrize(
    ("environment", "changed"),
    [
        ({}, True),
        ({"MALLOC_TRIM_THRESHOLD_": "65536"}, False),
        ({"GLIBC_TUNABLES": "glibc.malloc.top_pad=0"}, False),
    ],
)
def test_an_allocator_that_the_environment_tunes_is_left_alone(environment, changed, monkeypatch):
    libc = Mock()
    monkeypatch.setattr(memory, "ctypes", Mock(CDLL=lambda _: libc))
    monkeypatch.setattr(memory, "platform", Mock(libc_ver=lambda: ("glibc", "2.28")))
    monkeypatch.setattr(memory, "os", Mock(environ=environment))
    with memory.keeping_freed_memory():
        assert libc.mallopt.called == changed
