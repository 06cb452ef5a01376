"""The network of `dqn`. This module needs torch and numpy alone."""

import numpy as np
import torch
from torch import Tensor

from ...cohorts.arrays import Array
from ..networks import PortableNetwork, as_float32, linear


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

    def forward(self, state: Tensor, dropout: Tensor | None = None) -> Tensor:
        """`dropout` is a mask over the hidden units."""
        scores = state[:, self.UNITS - self.head.in_features :]
        inputs = state[:, : self.hidden.in_features]
        hidden = torch.addmm(self.hidden.bias, inputs, self.hidden.weight.T).relu_()
        if dropout is not None:
            hidden = hidden * dropout
        # The head in two parts, which spares copying both inputs into one matrix.
        of_hidden, of_scores = self.head.weight.T.split([self.UNITS, scores.shape[1]])
        return torch.addmm(self.head.bias, scores, of_scores).addmm_(hidden, of_hidden)

    @torch.no_grad()
    def unstandardise(self, centre: Array, spread: Array, unit: float) -> None:
        """After training on `(state - centre) / spread` and `reward / unit`: undo both."""
        shift, scale = as_float32(np.array([centre, spread]), self.device)
        inputs, scores = slice(self.hidden.in_features), self.UNITS - self.head.in_features
        self.hidden.weight.div_(scale[inputs])
        self.hidden.bias.sub_(self.hidden.weight @ shift[inputs])
        self.head.weight[:, scores:].div_(scale[scores:])
        self.head.bias.sub_(self.head.weight[:, scores:] @ shift[scores:]).mul_(unit)
        self.head.weight.mul_(unit)
