"""The network of `dqn`, and its gradient. This module needs torch and numpy alone."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ...cohorts.arrays import Array
from ...cohorts.products import affine
from ..networks import PortableNetwork, as_float32, linear


class Layers(NamedTuple):
    """A network's weights, or their gradients, in the shapes that multiply fastest."""

    of_inputs: Tensor  # (inputs, units)
    hidden_bias: Tensor
    of_units: Tensor  # (actions, units)
    of_scores: Tensor  # (actions, scores)
    head_bias: Tensor

    def units(self, state: Tensor) -> Tensor:
        """Return the hidden layer's output."""
        return affine(self._inputs(state), self.of_inputs.T, self.hidden_bias).relu_()

    def values(self, state: Tensor, units: Tensor) -> Tensor:
        """Return the Q-values. The head is in two parts, which spares joining its inputs."""
        of_scores = torch.addmm(self.head_bias, self._scores(state), self.of_scores.T)
        return torch.addmm(of_scores, units, self.of_units.T)

    def backpropagate(
        self, state: Tensor, units: Tensor, slope: Tensor, kept: float, gradient: Self
    ) -> None:
        """Write a loss's `gradient`, from its `slope` in each Q-value. `units` is overwritten.

        Dropout has zeroed some of `units`, and divided the rest by `kept`. For so small a network,
        autograd's bookkeeping would take a third as long as the arithmetic.
        """
        torch.mm(slope.T, units, out=gradient.of_units)
        torch.mm(slope.T, self._scores(state), out=gradient.of_scores)
        torch.sum(slope, 0, out=gradient.head_bias)
        passed_back = torch.mm(slope / kept, self.of_units).mul_(units.sign_())
        gradient.of_inputs.copy_(affine(self._inputs(state).T, passed_back.T))
        torch.sum(passed_back, 0, out=gradient.hidden_bias)

    def packed(self) -> tuple[Tensor, "Layers"]:
        """Return a copy as one vector, and that vector's parts."""
        vector = torch.cat([layer.flatten() for layer in self])
        parts = zip(vector.split([layer.numel() for layer in self]), self, strict=True)
        return vector, Layers(*(part.view(layer.shape) for part, layer in parts))

    def _inputs(self, state: Tensor) -> Tensor:
        return state[:, : self.of_inputs.shape[0]]

    def _scores(self, state: Tensor) -> Tensor:
        return state[:, -self.of_scores.shape[1] :]


class QNetwork(PortableNetwork):
    """Barata et al.'s: one hidden layer, whose output is joined with the classifier's scores.

    The hidden layer reads a state's first `hidden_inputs` columns. The scores are its last.
    """

    UNITS = 256

    def __init__(
        self, hidden_inputs: int, scores: int, actions: int, random: np.random.Generator
    ) -> None:
        super().__init__(hidden_inputs, scores, actions)
        self.hidden = linear(hidden_inputs, self.UNITS, random)
        self.head = linear(self.UNITS + scores, actions, random)

    def layers(self) -> Layers:
        """Return views of the weights."""
        of_units, of_scores = self.head.weight[:, : self.UNITS], self.head.weight[:, self.UNITS :]
        return Layers(self.hidden.weight.T, self.hidden.bias, of_units, of_scores, self.head.bias)

    def forward(self, state: Tensor) -> Tensor:
        layers = self.layers()
        return layers.values(state, layers.units(state))

    @torch.no_grad()
    def scale_values(self, factor: float) -> None:
        """Multiply every Q-value by `factor`."""
        self.head.weight.mul_(factor)
        self.head.bias.mul_(factor)

    @torch.no_grad()
    def unstandardise(self, centre: Array, spread: Array, unit: float) -> None:
        """After training on `(state - centre) / spread` and `reward / unit`: undo both."""
        shift, scale = as_float32(np.array([centre, spread]), self.device)
        inputs, scores = slice(self.hidden.in_features), self.UNITS - self.head.in_features
        self.hidden.weight.div_(scale[inputs])
        self.hidden.bias.sub_(self.hidden.weight @ shift[inputs])
        self.head.weight[:, scores:].div_(scale[scores:])
        self.head.bias.sub_(self.head.weight[:, scores:] @ shift[scores:])
        self.scale_values(unit)
