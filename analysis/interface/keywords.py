"""The keywords that many analyses share, typed and documented here for all of them.

A function takes a set of them as `**keywords: Unpack[SimulateKeywords]`. A keyword that is left
out, or is None, has its default. The command line's help reads this module, so it stays light.
"""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, get_args

if TYPE_CHECKING:
    from ...policies.rewards import RewardsSource
    from ..reporting import Progress


class SeedKeywords(TypedDict, total=False):
    seed: int | None
    """The seed of every random number, from 0 up. Default: 0."""


class DeviceKeywords(TypedDict, total=False):
    device: str | None
    """Where networks run: "auto" (the default), "cpu", "cuda" or "mps"."""
    progress: "Progress | None"
    """A function that is called with the name of a stage, and the share of it that is done."""


class RunKeywords(SeedKeywords, DeviceKeywords):
    """For anything that draws random numbers and may run a network."""


class FitKeywords(RunKeywords, total=False):
    """For fitting policies to a reward table."""

    rewards: "RewardsSource | None"
    """The reward table: a built-in one's name, a file or a `RewardTable`. Default: "default"."""
    weighting: str | None
    """In fitting, each lesion weighs the same ("natural", the default), or each class does
    ("balanced")."""


class SettingsKeywords(TypedDict, total=False):
    settings: Mapping[str, Any] | None
    """New values of settings by dotted key, as in `{"melanoma.rate": 0.02}`."""


class ScenarioKeywords(SettingsKeywords, total=False):
    patients: int | None
    """How many patients to generate. Short for the setting `cohort.patients`."""
    years: float | None
    """The years of surveillance. Short for the setting `cohort.years`."""
    scores: Any
    """Cohort files to fit the score model to. Short for the setting `scores.files`."""


class ColumnKeywords(TypedDict, total=False):
    columns: Mapping[str, str] | None
    """The files' own column name for each role, as in `{"score": "prediction"}`."""


class CohortKeywords(ColumnKeywords, total=False):
    folds: int | None
    """The number of cross-validation folds, which keep each patient whole. Default: 5."""


class ClusterKeywords(TypedDict, total=False):
    """For a long job that runs in parts."""

    workers: int | None
    """Run on a local Dask cluster of this many processes. Default: in this process."""
    scheduler: str | None
    """Run on the Dask cluster at this address, such as "tcp://HOST:8786"."""
    store: str | Path | None
    """A folder that keeps finished parts, so that an interrupted run resumes."""


class EvaluateKeywords(CohortKeywords, SeedKeywords):
    """The shared keywords of `evaluate`."""


class ClassifyKeywords(DeviceKeywords, ColumnKeywords):
    """The shared keywords of `classify`."""


class TrainClassifierKeywords(RunKeywords, CohortKeywords):
    """The shared keywords of `train_classifier`."""


class TrainKeywords(RunKeywords, ScenarioKeywords):
    """The shared keywords of `train`."""


class ReplayKeywords(FitKeywords, CohortKeywords):
    """The shared keywords of `replay`."""


class SimulateKeywords(FitKeywords, ScenarioKeywords):
    """The shared keywords of `simulate` and `timeline`."""


class EconomicsKeywords(SimulateKeywords, ClusterKeywords):
    """The shared keywords of `economics`."""


class CalibrateKeywords(RunKeywords, ScenarioKeywords, ClusterKeywords):
    """The shared keywords of `calibrate`."""


class ExploreKeywords(SimulateKeywords, CohortKeywords):
    """The shared keywords of `explore` and `Exploration`."""


class SweepKeywords(ExploreKeywords, ClusterKeywords):
    """The shared keywords of `sweep`."""


def full_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Return a function's signature, with `**keywords: Unpack[...]` spelt out as parameters."""
    signature, parameters = inspect.signature(function), []
    for parameter in signature.parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            (keywords,) = get_args(parameter.annotation)
            parameters += [
                inspect.Parameter(name, parameter.KEYWORD_ONLY, default=None, annotation=kind)
                for name, kind in keywords.__annotations__.items()
            ]
        else:
            parameters.append(parameter)
    return signature.replace(parameters=parameters)
