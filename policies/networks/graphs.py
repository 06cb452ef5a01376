"""CUDA graphs. A small network's step is otherwise spent launching kernels, one by one."""

from collections.abc import Callable

import torch
from torch import Tensor

WARM_UP_CALLS = 3  # as PyTorch's guide to CUDA graphs advises


class Replayed:
    """Records a function of CUDA tensors, whose shapes must not change, and then replays it."""

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._function, self._calls, self._graph = function, 0, torch.cuda.CUDAGraph()

    def __call__(self, *inputs: Tensor) -> Tensor:
        self._calls += 1
        if self._calls <= WARM_UP_CALLS:
            torch.cuda.synchronize()
            with torch.cuda.stream(torch.cuda.Stream()):
                output = self._function(*inputs)
            torch.cuda.synchronize()
            return output.clone()
        if self._calls == WARM_UP_CALLS + 1:
            self._inputs = [tensor.clone() for tensor in inputs]
            with torch.cuda.graph(self._graph):
                self._output = self._function(*self._inputs)
        for recorded, tensor in zip(self._inputs, inputs, strict=True):
            recorded.copy_(tensor)
        self._graph.replay()
        return self._output.clone()
