"""How two tables' outcomes differ for 1,000 people, in words."""

from typing import NamedTuple

from ..statistics import Comparison
from .consequences import Consequences


class Change(NamedTuple):
    """The difference in one outcome.

    Attributes:
        measure: The outcome's name, as in `Consequences.of_1000`.
        words: Such as "12 more harmless moles cut out".
        chance: Whether the difference's 95% interval includes 0, or None if it has no interval.
    """

    measure: str
    words: str
    chance: bool | None


def changes(own: Consequences, other: Consequences) -> list[Change]:
    """Return each outcome in which `own` differs from `other`, for the same 1,000 people."""
    comparison = Comparison({"own": own.sums, "other": other.sums}, {})
    found = []
    for measure, phrase in own.outcomes.items():
        exact, low, high = comparison.difference("own", "other", measure)
        if not exact:
            continue
        # The gap between the rounded figures, so that the words agree with a table of them.
        gap = abs(own.of_1000[measure] - other.of_1000[measure])
        amount = f"{gap:,}" if gap else "under 1"
        words = f"{amount} {'more' if exact > 0 else 'fewer'} {phrase.format(s='s' * (gap > 1))}"
        chance = None if low is None or high is None or own.queues else low <= 0 <= high
        found.append(Change(measure, words, chance))
    return found
