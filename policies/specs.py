"""From what a user names, such as `threshold:excise=0.2`, to a policy."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import inf
from pathlib import Path
from typing import Any, TypeAlias

from ..cohorts.errors import InputError, suggestion
from .actions import Action
from .custom import checked, import_policy
from .policy import Learner, Policy
from .rewards import RewardTable
from .rl import RlRequest
from .rules import (
    CANCERS,
    Always,
    Change,
    ChangeLearner,
    ClassThresholdLearner,
    ClassThresholds,
    ExpectedRewardLearner,
    Naive,
    NoSurveillance,
    Perfect,
    Threshold,
    ThresholdLearner,
)

PolicySpecs: TypeAlias = (
    str | Path | Policy | Learner | Callable[..., Any] | Sequence[Any] | Mapping[str, Any]
)

PLAIN = ("expected-reward", "dismiss-all", "excise-all", "perfect", "no-surveillance")
KINDS = ("naive", *PLAIN, "threshold", "change", "dqn", "rl", "clinician")
CLINICIAN_SHARES = (
    *("sensitivity", "false_positives", "monitoring", "lasting"),
    *("follow", "follow_more", "follow_less"),
)
NO_ADVISERS = ("perfect", "no-surveillance", "clinician")
DIAGNOSING = ("naive", "threshold", "expected-reward", "dqn", "perfect")


def named(specs: PolicySpecs) -> dict[str, Any]:
    """Each spec under the name that results give it."""
    if isinstance(specs, Mapping):
        by_name = dict(specs)
    else:
        by_name = {}
        for spec in (
            specs if isinstance(specs, Iterable) and not isinstance(specs, str) else [specs]
        ):
            text = isinstance(spec, str | Path)
            name = str(spec) if text else getattr(spec, "__name__", type(spec).__name__)
            if name in by_name:
                raise InputError(f"The policy '{name}' is given twice. A dictionary can name each.")
            by_name[name] = spec
    if not by_name:
        raise InputError("Give at least one policy.")
    return by_name


def specs_argument(specs: Mapping[str, Any]) -> dict[str, str]:
    """The specs as `run.json` holds them."""
    return {
        name: str(spec) if isinstance(spec, str | Path) else "<a policy in memory>"
        for name, spec in specs.items()
    }


def saved_networks(specs: Mapping[str, Any]) -> tuple[Path, ...]:
    """The files that policies read: networks, and the reads that a clinician is fitted to."""
    every = with_advisers(specs)
    reads = filter(None, (_clinician_options(spec).get("data") for spec in every))
    return tuple(map(Path, [*filter(_is_file, every), *reads]))


def with_advisers(specs: Mapping[str, Any]) -> list[Any]:
    advisers = filter(None, (_clinician_options(spec).get("advice") for spec in specs.values()))
    return [*specs.values(), *advisers]


def make_policy(spec: Any, name: str, rewards: RewardTable, device: str) -> Policy | Learner:
    if _is_file(spec):
        return _load(Path(spec), rewards, device)
    if isinstance(spec, Policy) and spec.trained_for is not None:
        return spec.for_table(rewards)
    if not isinstance(spec, str):
        return checked(spec, name, rewards)
    kind, colon, rest = spec.partition(":")
    if kind not in KINDS:
        if colon and rest.isidentifier():
            return checked(import_policy(spec), name, rewards)
        hint = suggestion(kind, list(KINDS))
        if Path(spec).is_file() and Path(spec).suffix != ".py":
            hint = "It is a file: give several files of a cohort as one list."
        elif colon or "Did you" not in hint:
            hint += " Your own is MODULE:NAME, as in rules:mine for rules.py, and takes no options."
        raise InputError(f"There is no policy '{kind}'. {hint}")
    if kind == "clinician":
        return _clinician(spec, name, rewards, device)
    options = parse_options(spec)
    if kind in PLAIN and options:
        raise InputError(f"Policy '{spec}': {kind} takes no options.")
    if rewards.diagnostic and (kind not in DIAGNOSING or "excise" in options):
        raise InputError(f"Policy '{spec}' manages lesions, but {rewards.name} wants a diagnosis.")
    if (kind == "change" or "monitor" in options) and Action.MONITOR not in rewards.actions:
        raise InputError(f"Policy '{spec}' monitors, but the reward table has no such column.")
    match kind:
        case "naive":
            return _naive(spec, options, rewards)
        case "expected-reward":
            return ExpectedRewardLearner()
        case "dismiss-all":
            return Always(Action.DISMISS)
        case "excise-all":
            return Always(Action.EXCISE)
        case "no-surveillance":
            return NoSurveillance(Action.DISMISS)
        case "perfect":
            return Perfect(rewards)
        case "threshold" if rewards.lesion_level and "excise" not in options:
            return _class_thresholds(spec, options, rewards)
        case "threshold":
            return _threshold(spec, _shares(spec, options, ["excise", "monitor", "sensitivity"]))
        case "change":
            given = _shares(spec, options, ["excise", "monitor", "keep"])
            return Change(**given) if {"excise", "monitor"} <= set(given) else ChangeLearner(given)
        case "rl":
            return RlRequest.from_options(spec, options)
        case _:
            from .dqn import DqnLearner

            return DqnLearner.from_options(options)


def parse_options(spec: str) -> dict[str, str]:
    options: dict[str, str] = {}
    for item in filter(None, spec.partition(":")[2].split(",")):
        key, equals, value = (part.strip() for part in item.partition("="))
        if not equals or key in options:
            raise InputError(f"Policy '{spec}': give each option once, as NAME=VALUE.")
        options[key] = value
    return options


def _is_file(spec: Any) -> bool:
    if isinstance(spec, str):
        return spec.endswith(".safetensors") and not spec.startswith("clinician:")
    return isinstance(spec, Path)


def _clinician_options(spec: Any) -> dict[str, str]:
    """Options that follow `advice=KIND:...` and are not a clinician's belong to that adviser."""
    if not (isinstance(spec, str) and spec.startswith("clinician:")):
        return {}
    options: dict[str, str] = {}
    for key, value in parse_options(spec).items():
        if ":" in options.get("advice", "") and key not in (*CLINICIAN_SHARES, "data", "arm"):
            options["advice"] += f",{key}={value}"
        else:
            options[key] = value
    return options


def _clinician(spec: str, name: str, rewards: RewardTable, device: str) -> Learner:
    from .rules import ClinicianLearner

    if rewards.lesion_level:
        raise InputError(
            f"Policy '{spec}' looks for melanoma alone, but {rewards.name} has other classes."
        )
    options = _clinician_options(spec)
    files: dict[str, str] = {key: options.pop(key) for key in ("data", "arm") if key in options}
    advice = options.pop("advice", None)
    if advice is not None and advice.partition(":")[0] in NO_ADVISERS:
        raise InputError(f"Policy '{spec}': {advice} cannot give advice.")
    adviser = None if advice is None else make_policy(advice, name, rewards, device)
    shares = _shares(spec, options, [*CLINICIAN_SHARES, "advice", "data", "arm"])
    if inf in shares.values():
        raise InputError(f"Policy '{spec}': write 0 for never.")
    return ClinicianLearner.from_options(files, shares, adviser)


def _load(path: Path, rewards: RewardTable, device: str) -> Policy:
    from .dqn import DqnPolicy
    from .networks import load_weights

    kind, tensors, settings = load_weights(path)
    if kind == "rl":
        from .rl import RlPolicy

        return RlPolicy.from_weights(tensors, settings, rewards, device)
    if kind != "dqn":
        raise InputError(f"{path} holds a network of kind '{kind}', which is not a policy.")
    policy = DqnPolicy.from_weights(tensors, settings, device)
    if lacking := [action.label for action in policy.actions if action not in rewards.actions]:
        raise InputError(f"{path} can choose '{lacking[0]}', which {rewards.name} does not list.")
    return policy


def _shares(spec: str, options: dict[str, str], known: list[str]) -> dict[str, float]:
    shares = {}
    for key, text in options.items():
        if key not in known:
            raise InputError(f"Policy '{spec}' has no option '{key}'. {suggestion(key, known)}")
        try:
            shares[key] = inf if text == "never" else float(text)
        except ValueError:
            shares[key] = -1
        if not (0 <= shares[key] <= 1 or (text == "never" and key != "sensitivity")):
            raise InputError(f"Policy '{spec}': {key} must be from 0 to 1, not '{text}'.")
    if shares.get("excise", inf) < shares.get("monitor", 0) < inf:
        raise InputError(f"Policy '{spec}': monitor must not be above excise.")
    return shares


def _naive(spec: str, options: dict[str, str], rewards: RewardTable) -> Policy:
    if options not in ({}, {"rule": "top-class"}, {"rule": "malignancy"}):
        raise InputError(f"Policy '{spec}': naive takes only rule=top-class or rule=malignancy.")
    # As in Barata et al., where the only choice is whether to excise any kind of cancer.
    two_ways = rewards.lesion_level and rewards.actions == (Action.DISMISS, Action.EXCISE)
    by_malignancy = options["rule"] == "malignancy" if options else two_ways
    if by_malignancy and rewards.diagnostic:
        raise InputError(f"Policy '{spec}' manages lesions, but {rewards.name} wants a diagnosis.")
    return Naive(rewards, by_malignancy)


def _class_thresholds(spec: str, options: dict[str, str], rewards: RewardTable) -> Policy | Learner:
    cancers = {kind.name.lower(): kind for kind in CANCERS if kind in rewards.classes}
    shares = _shares(spec, options, [*cancers, "sensitivity"])
    if {"mel", "sensitivity"} <= set(shares):
        raise InputError(f"Policy '{spec}': give mel or sensitivity, not both.")
    given = {kind: shares[name] for name, kind in cancers.items() if name in shares}
    if len(given) == len(cancers):
        return ClassThresholds(rewards, given)
    return ClassThresholdLearner(given, shares.get("sensitivity"))


def _threshold(spec: str, given: dict[str, float]) -> Policy | Learner:
    if "excise" not in given:
        return ThresholdLearner(**given)
    if "sensitivity" in given:
        raise InputError(f"Policy '{spec}': give excise or sensitivity, not both.")
    return Threshold(**given)
