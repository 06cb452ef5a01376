"""The Q-network of version 0.1.0, which takes the reward table as an input.

Q(state, action) = (1 - risk) * value if benign + risk * value if melanoma. The network gives the
risk and the two kinds of value apart, since melanomas are rare and their stakes are high. Nothing
follows an excision, so its values come straight from the table.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ...networks import PortableNetwork, linear

UNITS, TABLE_UNITS = 32, 64
OUTPUTS = 5  # the risk's logit; if benign, and if melanoma: dismissing, and what monitoring adds
TERMS, FACTORS = 7, 6
RISK = 3  # the row of `forward`'s result that follows the three actions' values

# Assumptions, which bring each term to about unit size over its range of tables. Saved
# weights depend on every one of them.
LOG_MISS_SPREAD, LOG_MISS_CENTRE = 1.5, 1.7  # a miss of 1 to 200 becomes -1.7 to 1.8
RECALL_FLOOR, LOG_RECALL_CENTRE = 0.01, -2  # the floor lets a recall be free
MOST_MONTH = 0.2  # the highest price of a month undetected, as a share of a miss
MONTHS_AT_STAKE = 12  # a melanoma's stake is a miss and this long undetected
HALF_STAKE = 200  # the stake at which its factor, which levels off at 1, is a half


class EncodedTables(NamedTuple):
    """What the network makes of reward tables: a row for each lesion's table, or one for all."""

    first_bias: Tensor  # (tables, units), for the first hidden layer
    second_bias: Tensor
    factors: Tensor  # (tables, factors): outputs are linear in these, as with successor features
    stake: Tensor  # the scale of a melanoma's values
    caught: Tensor  # the value of excising one


class Heads(NamedTuple):
    """The network's estimates, before the risk weighs them. Each has a column per lesion."""

    risk_logit: Tensor
    benign: Tensor  # values if it is benign: a row for dismiss and one for monitor
    melanoma: Tensor  # the same if it is a melanoma, as `(value - caught) / stake`


class TableNetwork(PortableNetwork):
    """States and outputs have a column per lesion. Values are in needless excisions."""

    def __init__(self, inputs: int, wait_months: float, random: np.random.Generator) -> None:
        super().__init__(inputs, wait_months)
        self.wait_months = wait_months  # from the decision to excise until the excision
        self.table = nn.Sequential(
            linear(TERMS, TABLE_UNITS, random), nn.ReLU(), linear(TABLE_UNITS, 2 * UNITS, random)
        )
        self.first, self.second = linear(inputs, UNITS, random), linear(UNITS, UNITS, random)
        self.head = nn.Parameter(torch.zeros(FACTORS, OUTPUTS, UNITS))
        self.head_bias = nn.Parameter(torch.zeros(FACTORS, OUTPUTS))

    def encode(self, terms: Tensor) -> EncodedTables:
        """`terms` is (tables, terms), in the order of `table_range.TERMS`."""
        miss, monitored, month, benign_monitored, recall, melanoma_recall, caught = terms.T
        stake = miss * (1 + MONTHS_AT_STAKE * month.abs())
        month_share = month * (1 / MOST_MONTH)  # from 0 to 1, as `monitored` is
        inputs = (
            miss.log() / LOG_MISS_SPREAD - LOG_MISS_CENTRE,
            monitored * 2 - 1,
            month_share * 2 - 1,
            benign_monitored * 2,
            (recall.abs() + RECALL_FLOOR).log() - LOG_RECALL_CENTRE,
            melanoma_recall / stake.sqrt(),
            caught / 2,
        )
        first, second = self.table(torch.stack(inputs, 1)).split(UNITS, 1)
        shares = recall, benign_monitored, monitored - 0.5, month_share - 0.5
        return EncodedTables(
            first_bias=first + self.first.bias,
            second_bias=second + self.second.bias,
            factors=torch.stack([torch.ones_like(miss), *shares, stake / (stake + HALF_STAKE)], 1),
            stake=stake,
            caught=miss * (caught - month * self.wait_months),
        )

    def heads(self, states: Tensor, tables: EncodedTables) -> Heads:
        hidden = torch.addmm(tables.first_bias, states.T, self.first.weight.T).relu_()
        hidden = torch.addmm(tables.second_bias, hidden, self.second.weight.T).relu_().T
        factors = tables.factors.T.contiguous()
        bias = self.head_bias.T @ factors
        if len(tables.factors) == 1:  # one table: fold it into the layer
            outputs = torch.addmm(bias, (factors[..., None] * self.head).sum(0), hidden)
        else:
            each = (self.head.flatten(0, 1) @ hidden).unflatten(0, (FACTORS, OUTPUTS))
            outputs = (each * factors[:, None]).sum(0) + bias
        logit, benign, benign_gain, melanoma, melanoma_gain = outputs
        return Heads(
            logit,
            torch.stack([benign, benign + benign_gain]),
            torch.stack([melanoma, melanoma + melanoma_gain]),
        )

    def forward(self, states: Tensor, tables: EncodedTables) -> Tensor:
        """From (inputs, lesions) to (4, lesions): each action's value, and then the risk."""
        heads = self.heads(states, tables)
        add_excision = 0, 0, 0, 1  # pads with a last row
        benign = nn.functional.pad(heads.benign, add_excision, value=-1)
        melanoma = nn.functional.pad(heads.melanoma, add_excision)
        melanoma = torch.addcmul(tables.caught, melanoma, tables.stake)
        risk = heads.risk_logit.sigmoid()[None]
        return torch.cat([torch.lerp(benign, melanoma, risk), risk])
