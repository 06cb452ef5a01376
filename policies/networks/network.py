"""What the Q-networks share, and where they run. This module needs torch and numpy alone."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import deepcopy
from threading import Lock, RLock, Thread, current_thread
from typing import Any, Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError, check_choice
from .devices import DEVICES

# Rows times weights. A batch this large takes a processor about as long as CUDA takes to start.
WORTH_A_GPU = 10**10

Network = TypeVar("Network", bound="PortableNetwork")
_MPS_IN_USE, _SETTING_THREADS = RLock(), Lock()


def pick_device(name: str, *, large: bool = True) -> torch.device:
    """`auto` is CUDA where there is one and the work is `large` enough to gain from it."""
    check_choice("device", name, DEVICES)
    if name == "auto":
        name = "cuda" if large and torch.cuda.is_available() else "cpu"
    if not torch.get_device_module(name).is_available():
        raise InputError(f"Device '{name}' is not available to torch here. Use --device cpu.")
    return torch.device(name)


def sole_use(device: torch.device) -> AbstractContextManager[Any]:
    """Hold this while working on a device: MPS crashes if two threads use it at once."""
    return _MPS_IN_USE if device.type == "mps" else nullcontext()


def moved_to(network: Network, device: str, *, large: bool = False) -> Network:
    """Move a network in place. Under `auto`, `for_batch` may later take a copy to a GPU."""
    where, network.automatic = pick_device(device, large=large), device == "auto"
    with sole_use(where):
        return network.to(where)


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep torch to the calling thread: for small networks, more threads mostly wait.

    It also keeps the result the same on any number of cores. Other threads are not affected.
    """
    with _SETTING_THREADS:
        threads = torch.get_num_threads()
        if threads > 1:
            # This sets the caller's count, but also the count that new threads start with.
            # A passing thread puts the second back, and leaves the first.
            torch.set_num_threads(1)
            passing = Thread(target=torch.set_num_threads, args=(threads,))
            passing.start()
            passing.join()
    try:
        yield
    finally:
        # nevisim's own threads end with the run, and would otherwise pay for this at every batch.
        if threads > 1 and not current_thread().name.startswith("nevisim"):
            torch.set_num_threads(threads)


def q_target(reward: Tensor, discount: float | Tensor, next_value: Tensor, ended: Tensor) -> Tensor:
    """Return what a Q-value is trained towards.

    `next_value` is the same patient's. `ended` is true only where nothing can follow, as at death:
    follow-up that is merely cut off keeps the value of what would have come next.
    """
    return reward + discount * next_value.masked_fill(ended, 0)


def as_float32(values: Array, device: torch.device) -> Tensor:
    """Return a float32 tensor, converted before it is moved, since MPS has no float64."""
    return torch.as_tensor(values.astype(np.float32, copy=False), device=device)


def linear(inputs: int, outputs: int, random: np.random.Generator) -> nn.Linear:
    """Return a layer with Glorot's initial weights, drawn without touching torch's global seed."""
    layer = nn.Linear(inputs, outputs, device="meta")
    reach = (6 / (inputs + outputs)) ** 0.5
    weights = random.uniform(-reach, reach, (outputs, inputs)).astype(np.float32)
    layer.weight = nn.Parameter(torch.from_numpy(weights))
    layer.bias = nn.Parameter(torch.zeros(outputs))
    return layer


class PortableNetwork(nn.Module):
    """Pickles as plain arrays, so that it loads on the CPU of a machine that lacks its device."""

    def __init__(self, *sizes: float) -> None:
        """`sizes` are the subclass's arguments, all but the last, which is a random generator."""
        super().__init__()
        self._sizes, self.automatic = sizes, False

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def for_batch(self, rows: int) -> Self:
        """Return the network, or a copy on the GPU if `auto` was asked for and these rows gain."""
        large = self.automatic and rows * sum(map(Tensor.numel, self.parameters())) >= WORTH_A_GPU
        if pick_device("auto", large=large).type == "cpu":
            return self
        return moved_to(deepcopy(self), "cuda")

    def arrays(self) -> dict[str, Array]:
        """Return the weights by name, on the CPU."""
        with sole_use(self.device):
            return {name: value.cpu().numpy() for name, value in self.state_dict().items()}

    def load_arrays(self, arrays: Mapping[str, Array]) -> None:
        self.load_state_dict({name: torch.tensor(values) for name, values in arrays.items()})

    def __reduce__(self) -> tuple[Any, ...]:
        device = "auto" if self.automatic else self.device.type
        return _rebuild, (type(self), self._sizes, self.arrays(), device)


def _rebuild(
    kind: Callable[..., PortableNetwork],
    sizes: tuple[float, ...],
    arrays: dict[str, Array],
    device: str,
) -> nn.Module:
    network = kind(*sizes, np.random.default_rng(0))
    network.load_arrays(arrays)
    here = device == "auto" or torch.get_device_module(device).is_available()
    return moved_to(network, device if here else "cpu")
