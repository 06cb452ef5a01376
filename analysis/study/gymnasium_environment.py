"""The public way into the Gymnasium environment."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ...cohorts.errors import require
from ...cohorts.scenario import ScenarioSource
from ...policies.rewards import RewardsSource
from .study import Study, scenario_with

if TYPE_CHECKING:
    from ...simulator.training import LesionEnvironment


def environment(
    scenario: ScenarioSource = None,
    *,
    rewards: RewardsSource = "default",
    settings: Mapping[str, Any] | None = None,
    melanoma_share: float = 0.5,
) -> "LesionEnvironment":
    """A Gymnasium environment whose episodes are the lesions of generated patients."""
    require("gymnasium", "gym")
    from ...simulator.training import LesionEnvironment

    study = Study.prepare(scenario_with(scenario, settings), "dismiss-all", rewards)
    return LesionEnvironment(study.world, study.rewards, melanoma_share)
