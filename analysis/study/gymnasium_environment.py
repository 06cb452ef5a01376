"""The public way into the Gymnasium environment."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ...cohorts.errors import require
from ...cohorts.scenario import ScenarioSource
from ...policies.rewards import RewardsSource
from ..interface import Options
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
    """Make a Gymnasium environment whose episodes are the lesions of generated patients.

    Args:
        scenario: A TOML file or a `Scenario`. Default: the built-in scenario.
        rewards: The reward table, as for `simulate`.
        settings: Changes to the scenario, as for `simulate`.
        melanoma_share: The share of episodes whose lesion is or becomes a melanoma.

    Returns:
        The environment, in which a step is one decision on one lesion.

    Raises:
        InputError: If an argument is not valid, or Gymnasium is not installed.
    """
    require("gymnasium", "gym")
    from ...simulator.training import LesionEnvironment

    options = Options(rewards=rewards, settings=settings)
    study = Study.prepare(scenario_with(scenario, options), "dismiss-all", options)
    return LesionEnvironment(study.world, study.rewards, melanoma_share)
