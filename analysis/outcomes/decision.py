"""What a comparison means for someone who must choose: the gains, the costs and the doubt."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from ...policies.actions import Action
from ...policies.rewards import RewardTable
from ...policies.specs import kind_of
from ..reporting import Ranking, View, listed, number
from ..statistics import Interval

USUAL_CARE = "usual-care"
PEOPLE = 1000  # reports give counts for this many patients
MOST_UNRANKED = 3  # that get a sentence each; the table has them all


class Outcome(NamedTuple):
    """A count that a decision turns on."""

    column: str
    words: str  # plural, as in "3 more melanomas caught"
    wanted: bool = False  # whether more is better
    of_cancer: bool = True  # or else a burden, such as visits


@dataclass(frozen=True)
class Decision:
    """Each policy against usual care, or against the first if usual care was not run.

    Attributes:
        ranking: The policies that the reward may rank.
        outcomes: The counts that are compared.
        scope: Whom the counts are of, as "For 1,000 patients over 10 years".
        scale: What the cohort's counts are multiplied by, to be of those.
    """

    ranking: Ranking
    outcomes: Sequence[Outcome]
    scope: str
    scale: float = 1

    @cached_property
    def comparator(self) -> str:
        names, specs = self._names, self.ranking.specs
        usual = [name for name in names if specs[name] == USUAL_CARE]
        return USUAL_CARE if USUAL_CARE in usual else (usual or names)[0]

    @property
    def _names(self) -> list[str]:
        ranking = self.ranking
        return [name for name in ranking.comparison.groups if name not in ranking.set_aside]

    @property
    def subject(self) -> str:
        """The strongest alternative to the comparator, or that itself if there is none."""
        others = (name for name in [*self.ranking.order, *self._names] if name != self.comparator)
        return next(others, self.comparator)

    def findings(self) -> list[str]:
        """Return what to choose and what that changes, and then what is left in doubt."""
        if self.subject == self.comparator:
            totals = (self.total(self.subject, outcome.column) for outcome in self.outcomes)
            counts = [
                f"{total.words(self._style(total))} {outcome.words}"
                for total, outcome in zip(totals, self.outcomes, strict=True)
            ]
            return [f"{self.scope}, {self.subject} gives {listed(counts)}."]
        lead = [*self._advice(), self._effects(self.subject)]
        changes = {outcome.words: self._change(self.subject, outcome) for outcome in self.outcomes}
        unclear = [words for words, change in changes.items() if _in_doubt(change)]
        if unclear and any(map(_clear, changes.values())):
            lead.append(f"The effect on {listed(unclear)} is unclear.")
        found = [" ".join(lead), *self._doubts(changes)]
        # The reward says nothing of these, so their outcomes must speak.
        others = [
            name
            for name in self.ranking.unranked
            if name not in (self.subject, self.comparator)
            and kind_of(self.ranking.specs[name]).traits.invites
        ]
        return [*found, *map(self._effects, others[:MOST_UNRANKED])]

    def _advice(self) -> list[str]:
        ranking, new, old = self.ranking, self.subject, self.comparator
        if new not in ranking.order or old not in ranking.order:
            return []
        if new in ranking.tied and old in ranking.tied:
            return [f"{new} and {old} tie."]
        if ranking.beats(old, new):
            keeping = "keeping " * (ranking.specs[old] == USUAL_CARE)
            return [f"These results favour {keeping}{old}. The closest alternative is {new}."]
        if not ranking.beats(new, old):
            return [f"These results do not clearly favour either {new} or {old}."]
        rivals = [name for name in ranking.order[1:] if not ranking.beats(new, name)]
        relation = "ties with" if rivals == ranking.tied[1:] else "cannot be told from"
        doubt = f", though it {relation} {listed(rivals)}" if rivals else ""
        if any(outcome.of_cancer for outcome in self._moved(new, better=False)):
            doubt += ", but only if you accept a worse outcome for some cancers"
        return [f"These results favour {new} over {old}{doubt}."]

    def _moved(self, policy: str, *, better: bool) -> dict[Outcome, str]:
        """The outcomes that a policy clearly makes better, or worse, and by how much."""
        changes = {outcome: self._change(policy, outcome) for outcome in self.outcomes}
        return {
            outcome: f"{_more_or_fewer(change.value, self._style(change))} {outcome.words}"
            for outcome, change in changes.items()
            if _clear(change) and ((change.value > 0) == outcome.wanted) == better
        }

    def _effects(self, policy: str) -> str:
        gains, costs = (list(self._moved(policy, better=b).values()) for b in (True, False))
        start = f"{self.scope}, {policy} in place of {self.comparator}"
        if gains:
            cost = f" The cost is {listed(costs)}." if costs else ""
            return f"{start} means {listed(gains)}.{cost}"
        if costs:
            return f"{start} means {listed(costs)}, with no clear gain."
        return f"{start} makes no clear difference."

    def _doubts(self, changes: dict[str, Interval]) -> list[str]:
        same, unclear, few = list[str](), list[str](), list[str]()
        for words, change in changes.items():
            value, low, high = (_more_or_fewer(part, self._style(change)) for part in change)
            if not _in_doubt(change):
                same += [] if _clear(change) else [words]
            elif change.withheld:
                few.append(f"{words} ({value} here)")
            else:
                unclear.append(f"{words} ({value} here, but anywhere from {low} to {high})")
        sentences = {
            "Chance could explain the change in {}.": unclear,
            "The cases are too few to judge the change in {}.": few,
            "In these patients, the two give the same number of {}.": same,
        }
        return [text.format(listed(parts)) for text, parts in sentences.items() if parts]

    def view(self, caption: str = "") -> View:
        """Return the comparator's counts, and under them the change that each policy makes."""
        old, ranking = self.comparator, self.ranking
        names = dict.fromkeys([*ranking.order, *ranking.comparison.groups])
        totals = (self.total(old, outcome.column) for outcome in self.outcomes)
        rows = [[old, *(total.words(self._style(total)) for total in totals)]]
        for name in filter(old.__ne__, names):
            changes = (self._change(name, outcome) for outcome in self.outcomes)
            rows.append([name, *(self._signed(change) for change in changes)])
        headings = ["Strategy", *(outcome.words.capitalize() for outcome in self.outcomes)]
        frame = pl.DataFrame(rows, headings, orient="row")
        changes_too = f"The row of {old} gives its totals, and the others the change from those. "
        caption = f"{changes_too * (len(rows) > 1)}In brackets: 95% intervals. {caption}"
        return View(self.scope, frame, caption.strip(), lead=True)

    def _signed(self, change: Interval) -> str:
        return change.words("+z" + self._style(change)) if np.nan_to_num(change).any() else "0"

    def total(self, policy: str, column: str) -> Interval:
        """Return one of a policy's counts, for the patients that `scope` names."""
        return self._scaled(self.ranking.comparison.interval(policy, column))

    def _change(self, policy: str, outcome: Outcome) -> Interval:
        comparison = self.ranking.comparison
        return self._scaled(comparison.difference(policy, self.comparator, outcome.column))

    def _scaled(self, estimate: Sequence[float | None]) -> Interval:
        return Interval(*self.scale * np.array(estimate, float))

    def _style(self, estimate: Interval) -> str:
        """Enough decimals that a rare outcome is not rounded away."""
        size, nearest = np.nanmax(np.abs(estimate)), np.nanmin(np.abs(estimate))
        decimals = 0 if self.scale == 1 or size >= 20 or not size else 1 if size >= 1 else 2
        # Nor may an interval that excludes zero seem to touch it.
        return f",.{decimals + (_clear(estimate) and not round(nearest, decimals))}f"


def _clear(change: Interval) -> bool:
    return bool(change.low > 0 or change.high < 0)


def _in_doubt(change: Interval) -> bool:
    return not _clear(change) and bool(np.nan_to_num(change).any())


def _more_or_fewer(change: float, style: str) -> str:
    if not change:
        return "none"
    return f"{number(abs(change), style)} {'fewer' if change < 0 else 'more'}"


def weighing(rewards: RewardTable, *, personal: bool) -> str:
    """Return a sentence on the judgement of value that a ranking rests on."""
    start = "Strategies are ranked by their reward"
    if personal:
        return f"{start}, which follows each patient's own preferences."
    if rewards.for_monitoring:
        benign, melanoma = rewards.values[:, Action.DISMISS] - rewards.values[:, Action.EXCISE]
        if benign > 0 > melanoma:
            month = 0 if rewards.time is None else -rewards.time[1, 0] / benign
            delay = f", and each month's delay in finding one as {month:,.3g} of an excision"
            return (
                f"{start}, which counts a missed melanoma as {-melanoma / benign:,.3g} needless "
                f"excisions{delay if month > 0 else ''}. Other values could change the order."
            )
    return f"{start} under the table {rewards.name}. Another table could change the order."
