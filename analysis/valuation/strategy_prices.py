"""The prices that one strategy pays."""

from collections.abc import Mapping
from typing import Any

from ...cohorts.scenario import Economics, Scenario, with_own
from ...policies.specs import kind_of

WITHOUT_AI = {f"economics.ai_{name}": 0 for name in ("fee", "setup_cost", "licence_cost")}


def prices_for(scenario: Scenario, policy: str, own: Mapping[str, Any]) -> Economics:
    """The scenario's prices, then a strategy's own. Only a policy that uses the AI pays for it.

    Photographs, which an AI needs too, are paid for the share of patients who have them.
    """
    kind = kind_of(policy)
    mine = with_own(scenario, own if kind.uses_ai else {**WITHOUT_AI, **own})
    prices, photographed = mine.economics, kind.uses_ai or kind.uses_photographs
    photographs = prices.photography_cost * mine.clinic.photography * photographed
    return prices.model_copy(update={"photography_cost": photographs})
