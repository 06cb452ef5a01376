"""Which policy earns the highest reward, said with no more certainty than the patients allow."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from math import isclose
from typing import Self

import numpy as np

from ...policies.specs import kind_of
from ..statistics import ROUNDING, Comparison
from .wording import listed, with_interval


@dataclass(frozen=True)
class Ranking:
    """Policies by their reward on the same patients. One that is told the truth is set aside."""

    comparison: Comparison
    specs: Mapping[str, str]
    order: list[str]  # the highest first; equals stay in the order given
    set_aside: list[str]

    @classmethod
    def of(
        cls, comparison: Comparison, specs: Mapping[str, str], sets: Sequence[Collection[str]] = ()
    ) -> Self:
        """Rank all the policies or, given `sets` of comparable ones, the first set with a rival."""
        summary = comparison.summary
        order = summary["policy"][np.argsort(-summary["reward"], kind="stable")].to_list()
        real = [name for name in order if not kind_of(specs[name]).traits.told_truth] or order
        members = ([name for name in real if name in each] for each in sets or [real])
        first = next(name for name in comparison.groups if name in real)
        ranked = next((names for names in members if len(names) > 1), [first])
        return cls(comparison, specs, ranked, [name for name in order if name not in real])

    @property
    def unranked(self) -> list[str]:
        """The policies whose rewards cannot be compared with the rest."""
        placed = [*self.order * (len(self.order) > 1), *self.set_aside]
        left = [name for name in self.comparison.groups if name not in placed]
        return [] if left == self.order else left

    @property
    def best(self) -> str:
        return self.order[0]

    @property
    def tied(self) -> list[str]:
        """The best policy, and those whose reward equals its."""
        reward = dict(self.comparison.summary["policy", "reward"].rows())
        return [n for n in self.order if isclose(reward[n], reward[self.best], rel_tol=ROUNDING)]

    def beats(self, policy: str, versus: str) -> bool:
        """Whether its reward is higher by more than chance explains."""
        low = self.comparison.difference(policy, versus, "reward")[1]
        return low is not None and low > 0

    def verdict(self) -> list[str]:
        """Return a sentence on the best policy against the next, if there is a next."""
        if len(self.tied) > 1:
            return [f"{listed(self.tied)} tie for the highest reward."]
        if len(self.order) == 1:
            return []
        best, second = self.order[:2]
        if self.comparison.difference(best, second, "reward")[1] is None:
            return [f"{best} leads {second}, but the cases are too few to say if that is chance."]
        if close := [name for name in self.order[1:] if not self.beats(best, name)]:
            return [f"{best} leads, but these patients do not tell it from {listed(close)}."]
        return [f"{best} comes first, ahead of the strategy {second} by more than chance explains."]

    def remarks(self) -> list[str]:
        """Return sentences on what was set aside, and on networks that a simple rule matches."""
        sentences = [
            f"{name} is set aside in this ranking, because it is told what each lesion really is."
            for name in self.set_aside
        ]
        if self.unranked:
            sentences.append(
                f"The reward cannot rank {listed(self.unranked)}, whose number of routine visits "
                "differs, because it leaves them free. The command nevisim economics prices them."
            )
        family = {name: kind_of(self.specs[name]).family for name in self.order}
        rule = next((name for name in self.order if family[name] == "rule"), None)
        for name in self.order:
            if family[name] == "network" and rule:
                gap = self.comparison.difference(rule, name, "reward")
                more = f"{with_interval(gap, ',.1f')} points more" if gap[0] else "as much"
                if (gap[0] or 0) >= 0:
                    sentences.append(
                        f"The Q-network {name} does not beat the simple rule {rule}, "
                        f"which earns {more}."
                    )
        return sentences
