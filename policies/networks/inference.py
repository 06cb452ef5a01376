"""Batched inference on any device. This module needs torch and numpy alone."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import local

import numpy as np
import torch
from torch import Tensor

from ...cohorts.arrays import Array
from .network import as_float32, sole_use

ROWS_PER_CHUNK = 2048  # bounds memory, and keeps a chunk's activations in the processor's cache
VALUES_PER_TRANSFER, MOST_PER_TRANSFER = 1 << 22, 1 << 18  # to a GPU

_THREAD = local()


def infer(
    network: Callable[[Tensor], Tensor],
    states: Callable[[slice], Array],
    rows: int,
    device: torch.device,
) -> Array:
    """Return the network's output for every row. `states` builds its input, one chunk at a time.

    With CUDA nothing waits until the end, so a chunk is built while the one before it is sent and
    computed. Other threads' clinics meanwhile work on, and use the GPU, without waiting for it.
    """
    queued, step = device.type == "cuda", ROWS_PER_CHUNK
    if device.type != "cpu":
        # Rounded down, since torch rounds page-locked memory up to a power of two.
        step = min(VALUES_PER_TRANSFER // states(slice(0)).shape[1], MOST_PER_TRANSFER) or 1
    send = _queue_for if queued else as_float32
    with torch.inference_mode(), sole_use(device):
        with _own_stream(device):
            outputs = [
                network(send(states(slice(at, at + step)), device)).to("cpu", non_blocking=queued)
                for at in range(0, max(rows, 1), step)
            ]
        return np.concatenate([output.numpy() for output in outputs])


def _queue_for(values: Array, device: torch.device) -> Tensor:
    """Only page-locked memory can be sent while the processor does other work."""
    locked = torch.empty(values.shape, dtype=torch.float32, pin_memory=True)
    return locked.copy_(torch.from_numpy(values)).to(device, non_blocking=True)


@contextmanager
def _own_stream(device: torch.device) -> Iterator[None]:
    """Queue CUDA work apart from other threads', and wait for it at the end."""
    if device.type != "cuda":
        yield
        return
    if not hasattr(_THREAD, "stream"):  # one for each thread, as each keeps its own free memory
        _THREAD.stream = torch.cuda.Stream()
    _THREAD.stream.wait_stream(torch.cuda.current_stream())  # which wrote the weights
    with torch.cuda.stream(_THREAD.stream):
        yield
    _THREAD.stream.synchronize()
