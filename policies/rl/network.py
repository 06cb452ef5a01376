"""A Q-network that takes the reward table as an input. It needs torch and numpy alone.

Q(state, action) = (1 - risk) * value if benign + risk * value if melanoma. The network gives the
risk and the two kinds of value apart, since melanomas are rare and their stakes are high. Nothing
follows an excision, so its values come straight from the table.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..networks import PortableNetwork, linear

UNITS, TABLE_UNITS = 32, 64
OUTPUTS = 5  # the risk's logit; if benign, and if melanoma: dismissing, and what monitoring adds
TERMS, FACTORS = 7, 6
PRIOR_LOGIT = -6.0


class Prices(NamedTuple):
    """What the network makes of reward tables: a row for each table, or one for all."""

    first_bias: Tensor
    second_bias: Tensor
    factors: Tensor  # outputs are linear in these, as with successor features
    stake: Tensor  # the scale of a melanoma's values
    caught: Tensor  # the value of excising one


class Parts(NamedTuple):
    logit: Tensor
    benign: Tensor  # a row for dismiss and one for monitor
    melanoma: Tensor  # the same, as `(value - caught) / stake`


class TableNetwork(PortableNetwork):
    """States and outputs have a column per lesion. Values are in needless excisions."""

    def __init__(self, inputs: int, wait_months: float, random: np.random.Generator) -> None:
        super().__init__(inputs, wait_months)
        self.wait_months = wait_months
        self.table = nn.Sequential(
            linear(TERMS, TABLE_UNITS, random), nn.ReLU(), linear(TABLE_UNITS, 2 * UNITS, random)
        )
        self.first, self.second = linear(inputs, UNITS, random), linear(UNITS, UNITS, random)
        self.head = nn.Parameter(torch.zeros(FACTORS, OUTPUTS, UNITS))
        self.head_bias = nn.Parameter(torch.zeros(FACTORS, OUTPUTS))
        with torch.no_grad():
            self.head_bias[0, 0], self.head_bias[0, 3] = PRIOR_LOGIT, -0.5

    def prices(self, terms: Tensor) -> Prices:
        """`terms` has a row per table, as `table_range.terms_of` gives them."""
        miss, monitored, month, benign_monitored, recall, its_recall, caught = terms.T
        stake = miss * (1 + 12 * month.abs())
        inputs = (
            *(miss.log() / 1.5 - 1.7, monitored * 2 - 1, month * 10 - 1, benign_monitored * 2),
            *((recall.abs() + 0.01).log() + 2, its_recall / stake.sqrt(), caught / 2),
        )
        first, second = self.table(torch.stack(inputs, 1)).split(UNITS, 1)
        factors = torch.ones_like(miss), recall, benign_monitored, monitored - 0.5, 5 * month - 0.5
        return Prices(
            first + self.first.bias,
            second + self.second.bias,
            torch.stack([*factors, stake / (stake + 200)], 1),
            stake,
            miss * (caught - month * self.wait_months),
        )

    def parts(self, states: Tensor, prices: Prices) -> Parts:
        hidden = torch.addmm(prices.first_bias, states.T, self.first.weight.T).relu_()
        hidden = torch.addmm(prices.second_bias, hidden, self.second.weight.T).relu_().T
        factors = prices.factors.T.contiguous()
        bias = self.head_bias.T @ factors
        if len(prices.factors) == 1:  # one table: fold it into the layer
            outputs = torch.addmm(bias, (factors[..., None] * self.head).sum(0), hidden)
        else:
            each = (self.head.flatten(0, 1) @ hidden).unflatten(0, (FACTORS, OUTPUTS))
            outputs = (each * factors[:, None]).sum(0) + bias
        logit, benign, benign_gain, melanoma, melanoma_gain = outputs
        return Parts(
            logit,
            torch.stack([benign, benign + benign_gain]),
            torch.stack([melanoma, melanoma + melanoma_gain]),
        )

    def forward(self, states: Tensor, prices: Prices) -> Tensor:
        """A row for each action's value, and then one for the risk."""
        return values_of(self.parts(states, prices), prices)


def given_truth(parts: Parts, prices: Prices) -> tuple[Tensor, Tensor]:
    """Each action's value if the lesion is benign, and if it is a melanoma."""
    benign = nn.functional.pad(parts.benign, (0, 0, 0, 1), value=-1)
    melanoma = nn.functional.pad(parts.melanoma, (0, 0, 0, 1))
    return benign, torch.addcmul(prices.caught, melanoma, prices.stake)


def values_of(parts: Parts, prices: Prices) -> Tensor:
    risk = parts.logit.sigmoid()[None]
    return torch.cat([torch.lerp(*given_truth(parts, prices), risk), risk])
