"""The network of `rl`, in four parts. It needs torch and numpy alone.

- The *risk* of melanoma rises with each piece of today's evidence, and never sees the reward table.
- Two *cut-offs* on that risk, to monitor and to excise, see the table but not today's evidence.
  Together the two parts make it impossible for worse evidence to bring a milder action.
- The *critic* says what dismissing and monitoring are worth, if the lesion is benign and if it is
  a melanoma. It teaches the cut-offs. Nothing follows an excision, so the table gives its worth.
- The *screen* is a weighted sum of a few inputs, which spares plain lesions the other three.

States are (lesions, `INPUTS`). Values are in needless excisions.
"""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad, softplus

from ..networks import PortableNetwork, linear
from .inputs import COLUMN, EVIDENCE, INPUTS, OF_LESION, SCREENED, TYPICAL_INCIDENCE, TYPICAL_NEVI

# Assumptions. Saved weights depend on every one of them.
RISK_UNITS, CUT_OFF_UNITS, CRITIC_UNITS, SCREEN_UNITS = 64, 48, 96, 32
# The risk is a sum over a few kinds of melanoma. Each one's log odds are a broken line in the rank.
KINDS, KNOTS, MIDDLE_KNOT = 3, (-5, -1, 0.5, 1.5, 2.5, 3.25, 7), 0.5
SLOPES = len(KNOTS) - 1 + len(EVIDENCE)  # one for each piece, for the rise, and for each finding
TERMS, FACTORS = 7, 8
LOG_MISS_SPREAD, LOG_MISS_CENTRE = 2, 1.5
RECALL_FLOOR, LOG_RECALL_CENTRE = 0.01, -2  # the floor lets a recall be free
MOST_MONTH = 0.2  # the highest price of a month undetected, as a share of a miss
MONTHS_AT_STAKE = 12  # a melanoma's stake is a miss and this long undetected
HALF_STAKE = 200  # the stake at which its factor, which levels off at 1, is a half
YEARS_EXPOSED = 5  # for which a nevus that is left in place may yet become a melanoma
PRIOR_LOGIT, PRIOR_MELANOMA_VALUE = -7.5, -0.5  # what an untrained network gives
LEAST_SPARED = 1e-6  # where a monitored melanoma is as bad as a missed one
FIRST_IMAGE_LOGITS = 3  # at most so far below `last_look`, a lesion is monitored to get an image
FOUND = len(EVIDENCE)


class Prices(NamedTuple):
    """What the network makes of reward tables, with a row for each lesion or visit."""

    terms: Tensor  # in the order of `table_range.TERMS`
    inputs: Tensor
    stake: Tensor  # the scale of a melanoma's values
    cut_offs: Tensor  # (rows, 2): logits from which the learnt ones start, best at a single visit
    last_look: Tensor  # the logit above which `monitor` is the better of two last words

    @classmethod
    def of(cls, terms: Tensor) -> Self:
        miss, monitored, month, benign_monitored, recall, melanoma_recall, caught = terms.T
        stake = miss * (1 + MONTHS_AT_STAKE * month.abs())
        inputs = (
            miss.log() / LOG_MISS_SPREAD - LOG_MISS_CENTRE,
            monitored * 2 - 1,
            (month.abs() / MOST_MONTH).sqrt() * 2 - 1,
            benign_monitored * 2,
            (recall.abs() + RECALL_FLOOR).log() - LOG_RECALL_CENTRE,
            melanoma_recall / stake.sqrt(),
            caught.asinh() / 2,
        )
        cut_offs = pad((recall.abs() + RECALL_FLOOR).log()[:, None], (0, 1)) - stake.log()[:, None]
        spared = (miss * (1 - monitored)).clamp(min=LEAST_SPARED)
        last_look = ((benign_monitored.clamp(min=0) + RECALL_FLOOR) / spared).log()
        return cls(terms, torch.stack(inputs, 1), stake, cut_offs, last_look)

    def for_rows(self, count: int) -> Self:
        """Repeat the prices of a single table, without copying them."""
        return type(self)(*(column.expand(count, *column.shape[1:]) for column in self))

    @property
    def recall(self) -> Tensor:
        """The scale of what monitoring a nevus costs."""
        return self.terms[:, 4].abs() + RECALL_FLOOR


class Values(NamedTuple):
    """The critic's estimates. The first two are (lesions, actions)."""

    benign: Tensor
    melanoma: Tensor
    exposure: Tensor  # about what a nevus stands to lose by becoming a melanoma
    loss: Tensor  # and what it does lose, if it becomes one

    def expected(self, risk_logit: Tensor) -> Tensor:
        return torch.lerp(self.benign, self.melanoma, risk_logit.sigmoid()[:, None])


class RlNetwork(PortableNetwork):
    """Each part is a method. Calling the network gives the risk's logit and the cut-offs' two."""

    def __init__(self, random: np.random.Generator) -> None:
        super().__init__()
        context = len(INPUTS) - FOUND
        self.risk = _layers(random, context, RISK_UNITS, RISK_UNITS, KINDS * (1 + SLOPES))
        self.cut_offs = _layers(random, context + TERMS, CUT_OFF_UNITS, CUT_OFF_UNITS, 2)
        self.critic = _layers(random, len(INPUTS) + TERMS + 1, *[CRITIC_UNITS] * 2, 4 * FACTORS)
        self.screen = _layers(random, len(INPUTS) - OF_LESION + TERMS, SCREEN_UNITS, SCREENED + 1)
        self.knots: Tensor
        self.register_buffer("knots", torch.tensor(KNOTS), persistent=False)

    def forward(self, states: Tensor, prices: Prices) -> Tensor:
        return torch.cat([self.risk_logit(states)[:, None], self.cut_off_logits(states, prices)], 1)

    def risk_logit(self, states: Tensor) -> Tensor:
        rank, low, high = states[:, :1], self.knots[:-1], self.knots[1:]
        pieces = rank.clamp(low, high) - low.clamp(min=MIDDLE_KNOT).minimum(high)
        rise = rank - states[:, COLUMN["baseline_rank"], None]
        evidence = torch.cat([pieces, rise, states[:, 1:FOUND] * 2], 1)
        outputs = self.risk(states[:, FOUND:])
        slopes = softplus(outputs[:, KINDS:].contiguous()).unflatten(1, (KINDS, SLOPES))
        kinds = outputs[:, :KINDS] * 2 + (slopes * evidence[:, None]).sum(2)
        logit: Tensor = kinds.logsumexp(1) + _log_hazard(states) + PRIOR_LOGIT
        return logit

    def cut_off_logits(self, states: Tensor, prices: Prices) -> Tensor:
        """Return (lesions, 2): the risks above which to monitor and to excise, as logits."""
        learnt = self.cut_offs(torch.cat([states[:, FOUND:], prices.inputs], 1)) + prices.cut_offs
        monitor, excise = learnt.T
        # With no recall to come, monitoring is all but free at each visit, so a learnt cut-off is
        # noise. It then buys at most a first image, and otherwise the table alone gives its worth.
        imaged, offered, routine, recall = (
            states[:, COLUMN[name]]
            for name in ("imaged", "dermoscopy", "routine_follows", "recall_follows")
        )
        for_image = monitor.maximum(prices.last_look - FIRST_IMAGE_LOGITS)
        unrecalled = torch.where(offered * routine > imaged, for_image, prices.last_look)
        return torch.stack([torch.where(recall > 0, monitor, unrecalled), excise], 1)

    def values(self, states: Tensor, prices: Prices, risk_logit: Tensor) -> Values:
        miss, monitored, month, benign_monitored, recall, _, caught = prices.terms.T
        stake, caught = prices.stake, miss * (caught - month * states[:, COLUMN["wait_months"]])
        onsets = _log_hazard(states).exp() * (YEARS_EXPOSED * TYPICAL_INCIDENCE / TYPICAL_NEVI)
        # Values are linear in these, as with successor features.
        of_both = (
            *(torch.ones_like(miss), recall, benign_monitored),
            *(monitored - 0.5, month / MOST_MONTH - 0.5, stake / (stake + HALF_STAKE)),
        )
        factors = torch.stack([*of_both, onsets * stake, onsets * caught], 1)
        inputs = torch.cat([states, prices.inputs, (risk_logit[:, None] + 4) / 2], 1)
        outputs = self.critic(inputs).unflatten(1, (4, FACTORS))
        # Each pair is the value of dismissing, and what monitoring adds to it.
        benign = (outputs[:, :2] * factors[:, None]).sum(2).cumsum(1)
        melanoma = (outputs[:, 2:, :-2] * factors[:, None, :-2]).sum(2).cumsum(1)
        melanoma = pad(melanoma + PRIOR_MELANOMA_VALUE, (0, 1)) * stake[:, None] + caught[:, None]
        loss = stake + caught.abs()
        return Values(pad(benign, (0, 1), value=-1), melanoma, onsets * loss, loss)

    def screen_weights(self, visits: Tensor, prices: Prices) -> Tensor:
        """From visits' inputs to a weight for each screened input, and then a constant."""
        weights = self.screen(torch.cat([visits, prices.inputs], 1)) * 3
        return torch.cat([softplus(weights[:, :FOUND] + 2), weights[:, FOUND:]], 1)


def actions_of(logits: Tensor) -> Tensor:
    """Return the `Action` for each row of what the network gives."""
    risk, monitor, excise = logits.T
    return torch.where(risk > excise, 2, (risk > monitor).long())


def _log_hazard(states: Tensor) -> Tensor:
    """The clinic's melanomas for each nevus, against the typical number."""
    return states[:, COLUMN["log_incidence"]] - states[:, COLUMN["log_nevi"]]


def _layers(random: np.random.Generator, *sizes: int) -> nn.Sequential:
    """Return a perceptron whose outputs start near 0."""
    *hidden, last = (linear(inputs, outputs, random) for inputs, outputs in pairwise(sizes))
    last.weight.data *= 0.03
    return nn.Sequential(*(part for layer in hidden for part in (layer, nn.ReLU(True))), last)
