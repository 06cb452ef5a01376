"""From what a user names, such as `threshold:excise=0.2`, to a policy. That text is a spec."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any, TypeAlias

from ..cohorts.errors import InputError, suggestion
from . import dqn, networks, rl, rules
from .custom import checked, import_policy
from .policy import Learner, Policy
from .registry import ADVICE, REGISTRY, Kind, Spec
from .rewards import RewardTable

PolicySpecs: TypeAlias = (
    str | Path | Policy | Learner | Callable[..., Any] | Sequence[Any] | Mapping[str, Any]
)
_SAVED_NETWORK = Kind(family="network", description="Follows a neural network saved in a file.")

# Importing a module registers its policies. None of these imports torch.
_RULES = [f"rules.{module.name}" for module in iter_modules(rules.__path__)]
for _module in *_RULES, "dqn.learner", "rl.learner":
    import_module(f".{_module}", __package__)


def named(specs: PolicySpecs) -> dict[str, Any]:
    """Return each spec under the name that results give it."""
    if isinstance(specs, Mapping):
        by_name = dict(specs)
    else:
        by_name, several = {}, specs if isinstance(specs, Iterable) else [specs]
        for spec in [specs] if isinstance(specs, str) else several:
            text = isinstance(spec, str | Path)
            name = str(spec) if text else getattr(spec, "__name__", type(spec).__name__)
            if name in by_name:
                raise InputError(f"The policy '{name}' is given twice. A dictionary can name each.")
            by_name[name] = spec
    if not by_name:
        raise InputError("Give at least one policy.")
    return by_name


def specs_argument(specs: Mapping[str, Any]) -> dict[str, str]:
    """Return the specs as `run.json` holds them."""
    return {
        name: str(spec) if isinstance(spec, str | Path) else "<a policy in memory>"
        for name, spec in specs.items()
    }


def kind_of(spec: Any) -> Kind:
    """Return what a policy declares, without making it. Any spec may be given, even a wrong one."""
    name, _, options = spec.partition(":") if isinstance(spec, str) else ("", "", "")
    kind = REGISTRY.get(name, Kind())
    if any(option.partition("=")[0].strip() == ADVICE for option in options.split(",")):
        return replace(kind, uses_ai=True)
    saved = isinstance(spec, str) and spec.endswith(".safetensors") and not (kind.name and options)
    return _SAVED_NETWORK if saved or isinstance(spec, Path) else kind


def policy_files(specs: Mapping[str, Any]) -> tuple[Path, ...]:
    """Return the files that the policies read: saved networks, then those named in options."""
    every = _with_advisers(specs)
    weights = [spec for spec in every if _saved(spec)]
    others = (_options_of(spec).get(key) for spec in every for key in kind_of(spec).files)
    return tuple(map(Path, [*weights, *filter(None, others)]))


def own_policies(specs: Mapping[str, Any]) -> list[Any]:
    """Return the specs, advisers included, that run the user's own code."""
    return [spec for spec in _with_advisers(specs) if not (kind_of(spec).name or _saved(spec))]


def make_policy(spec: Any, name: str, rewards: RewardTable, device: str) -> Policy | Learner:
    """Return the policy that a spec describes, or the learner that will fit it.

    `name` is for error messages, and `rewards` is the table in force.
    """
    if _saved(spec):
        return _load(Path(spec), rewards, device)
    if isinstance(spec, Policy) and spec.trained_for is not None:
        return spec.for_table(rewards)
    if not isinstance(spec, str):
        return checked(spec, name, rewards)
    if kind_of(spec).name:
        return _built_in(spec, name, rewards, device)
    word, colon, rest = spec.partition(":")
    if rest.isidentifier():
        return checked(import_policy(spec), name, rewards)
    hint = suggestion(word, sorted(REGISTRY))
    if Path(spec).is_file() and Path(spec).suffix != ".py":
        hint = "It is a file: give several files of a cohort as one list."
    elif colon or "Did you" not in hint:
        hint += " Your own is MODULE:NAME, as in rules:mine for rules.py, and takes no options."
    raise InputError(f"There is no policy '{word}'. {hint}")


def parse_options(spec: str) -> dict[str, str]:
    """Return the options of `NAME:OPTION=VALUE,...`, as text."""
    options: dict[str, str] = {}
    for item in filter(None, spec.partition(":")[2].split(",")):
        key, equals, value = (part.strip() for part in item.partition("="))
        if not equals or key in options:
            raise InputError(f"Policy '{spec}': give each option once, as NAME=VALUE.")
        options[key] = value
    return options


def _options_of(spec: str) -> dict[str, str]:
    """After `advice=NAME:...`, the options that the policy itself lacks belong to its adviser."""
    own, options = kind_of(spec).options, dict[str, str]()
    for key, value in parse_options(spec).items():
        if ":" in options.get(ADVICE, "") and key not in own:
            options[ADVICE] += f",{key}={value}"
        else:
            options[key] = value
    return options


def _with_advisers(specs: Mapping[str, Any]) -> list[Any]:
    advised = (spec for spec in specs.values() if ADVICE in kind_of(spec).options)
    return [*specs.values(), *filter(None, (_options_of(spec).get(ADVICE) for spec in advised))]


def _saved(spec: Any) -> bool:
    return kind_of(spec) is _SAVED_NETWORK


def _built_in(text: str, name: str, rewards: RewardTable, device: str) -> Policy | Learner:
    kind = kind_of(text)
    spec = Spec(text, kind.name, _options_of(text), rewards)
    spec.check_options(kind.options)
    if not kind.diagnoses:
        spec.check_manages()
    if (advice := spec.options.get(ADVICE)) is not None:
        adviser = kind_of(advice)
        if adviser.traits.told_truth or not adviser.traits.invites or ADVICE in adviser.options:
            raise spec.error(f"{advice} cannot give advice.")
        spec = replace(spec, adviser=make_policy(advice, name, rewards, device))
    make: Any = kind.traits
    policy: Policy | Learner = (
        make.from_spec(spec) if hasattr(make, "from_spec") else make(**spec.shares(kind.options))
    )
    return policy


def _load(path: Path, rewards: RewardTable, device: str) -> Policy:
    kind, tensors, settings = networks.load_weights(path)
    if kind == "rl":
        return rl.RlPolicy.from_weights(tensors, settings, rewards, device)
    if kind != "dqn":
        raise InputError(f"{path} holds a network of kind '{kind}', which is not a policy.")
    policy = dqn.DqnPolicy.from_weights(tensors, settings, device)
    if lacking := [action.label for action in policy.actions if action not in rewards.actions]:
        raise InputError(f"{path} can choose '{lacking[0]}', which {rewards.name} does not list.")
    return policy
