"""From what a user names, such as `threshold:excise=0.2`, to a policy. That text is a spec."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from math import inf
from pathlib import Path
from pkgutil import iter_modules
from typing import Any, TypeAlias

from ..cohorts.errors import InputError, suggestion
from . import dqn, networks, rl, rules
from .custom import WithOptions, checked, import_policy
from .policy import Learner, Policy
from .registry import ADVICE, REGISTRY, Kind, Spec
from .rewards import RewardTable
from .rules import CutOffRule
from .schedules import (
    SCHEDULE_OPTIONS,
    Scheduled,
    ScheduleLearner,
    scheduled_kind,
    split_schedule,
    with_schedule,
)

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
            text, own = isinstance(spec, str | Path), spec
            if isinstance(spec, WithOptions):
                own = spec.policy
            name = str(spec) if text else getattr(own, "__name__", type(own).__name__)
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
    spec, schedule = split_schedule(spec)
    if schedule:
        return scheduled_kind(kind_of(spec), schedule["schedule"])
    name, _, options = spec.partition(":") if isinstance(spec, str) else ("", "", "")
    kind = REGISTRY.get(name, Kind())
    if any(option.partition("=")[0].strip() == ADVICE for option in options.split(",")):
        return replace(kind, uses_ai=True)
    has_options = bool(kind.name and options) or options.partition(":")[0].isidentifier()
    saved = isinstance(spec, str) and spec.endswith(".safetensors") and not has_options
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
    for_lesions, schedule = split_schedule(spec)
    if schedule:
        policy = make_policy(for_lesions, name, rewards, device)
        return ScheduleLearner.around(policy, Spec(name, "", schedule, rewards))
    if _saved(spec):
        return _load(Path(spec), rewards, device)
    if isinstance(spec, Scheduled) or (isinstance(spec, Policy) and spec.trained_for is not None):
        return spec.for_table(rewards)
    if not isinstance(spec, str):
        return checked(spec, name, rewards)
    if kind_of(spec).name:
        return _built_in(spec, name, rewards, device)
    if _is_own(spec):
        options = {key: _typed(value) for key, value in _options_of(spec).items()}
        return checked(WithOptions(import_policy(_head(spec)), options), name, rewards)
    word, colon, _ = spec.partition(":")
    hint = suggestion(word, sorted(REGISTRY))
    if Path(spec).is_file() and Path(spec).suffix != ".py":
        hint = "It is a file: give several files of a cohort as one list."
    elif colon or "Did you" not in hint:
        hint += " Your own is MODULE:NAME, as in rules:mine or rules:mine:cut=0.2 for rules.py."
    raise InputError(f"There is no policy '{word}'. {hint}")


def parse_options(spec: str) -> dict[str, str]:
    """Return the options of `NAME:OPTION=VALUE,...`, as text."""
    options: dict[str, str] = {}
    for item in filter(None, spec[len(_head(spec)) + 1 :].split(",")):
        key, equals, value = (part.strip() for part in item.partition("="))
        if not equals or key in options:
            raise InputError(f"Policy '{spec}': give each option once, as NAME=VALUE.")
        options[key] = value
    return options


def with_options(spec: Any, policy: Policy, changes: Mapping[str, Any]) -> Any:
    """Return the spec with some options changed. `policy` is what the spec gave.

    Options that were fitted keep their values, unless a change is to how they are fitted.
    """
    for_lesions, schedule = split_schedule(spec)
    if schedule and isinstance(policy, Scheduled):
        if others := {key: changes[key] for key in changes if key not in SCHEDULE_OPTIONS}:
            for_lesions = with_options(for_lesions, policy.policy, others)
        its = {key: _as_text(changes[key]) for key in changes if key not in others}
        return with_schedule(for_lesions, **schedule | its)
    fitted = policy.fitted_options()
    held = changes.keys() <= fitted.keys() and bool(fitted)
    if not (isinstance(spec, str) or _saved(spec)):
        own = spec if isinstance(spec, WithOptions) else WithOptions(spec, {})
        return replace(own, options={**(fitted if held else own.options), **changes})
    if _saved(spec):
        if changes:
            raise InputError(f"{spec} is a saved network, and takes no options.")
        return spec
    options: dict[str, Any] = _options_of(spec)
    if held:  # a default that is text is left out, as it might not survive being read again
        options = {k: v for k, v in fitted.items() if k in options or not isinstance(v, str)}
        # A cut-off to monitor that the new one to excise passes has no lesion left to act on.
        if isinstance(policy, CutOffRule) and changes.get("excise", inf) < options["monitor"]:
            options["monitor"] = inf
    if isinstance(policy.adviser, Policy):
        theirs = {key: changes[key] for key in changes if key not in kind_of(spec).options}
        changes = {key: changes[key] for key in changes if key not in theirs}
        changes[ADVICE] = with_options(options.pop(ADVICE), policy.adviser, theirs)
    listed = ",".join(f"{key}={_as_text(value)}" for key, value in {**options, **changes}.items())
    return f"{_head(spec)}:{listed}".removesuffix(":")


def option_of(spec: Any, policy: Policy, option: str) -> Any:
    """Return the value that was given or fitted for an option, or None if there is none."""
    spec, schedule = split_schedule(spec)
    if option in schedule:
        return _typed(schedule[option])
    policy = policy.policy if isinstance(policy, Scheduled) else policy
    given = _options_of(spec) if isinstance(spec, str) and not _saved(spec) else {}
    if isinstance(policy.adviser, Policy) and option not in kind_of(spec).options:
        return option_of(given.get(ADVICE), policy.adviser, option)
    return _typed(given[option]) if option in given else policy.fitted_options().get(option)


def _typed(text: str) -> Any:
    """Return an option as a number or a truth value, where it is written as one."""
    for read in int, float:
        with suppress(ValueError):
            return read(text)
    return {"never": inf, "true": True, "false": False}.get(text.lower(), text)


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        return "never" if value == inf else str(value).removesuffix(".0")
    return str(value)


def _is_own(spec: str) -> bool:
    module, name, *_ = *spec.split(":"), ""
    return module not in REGISTRY and name.isidentifier()


def _head(spec: str) -> str:
    """Return the spec without its options."""
    return ":".join(spec.split(":")[: 1 + _is_own(spec)])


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
    every = [split_schedule(spec)[0] for spec in specs.values()]
    advised = (spec for spec in every if ADVICE in kind_of(spec).options)
    return [*every, *filter(None, (_options_of(spec).get(ADVICE) for spec in advised))]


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
        if getattr(spec.adviser, "visit_months", ()):
            raise spec.error(f"{advice} sets its own schedule, but advice is on lesions alone.")
    make: Any = kind.traits
    policy: Policy | Learner = (
        make.from_spec(spec) if hasattr(make, "from_spec") else make(**spec.shares(kind.options))
    )
    return policy


def _load(path: Path, rewards: RewardTable, device: str) -> Policy:
    kind, tensors, settings = networks.load_weights(path)
    if kind == "rl":
        return rl.policy_from_weights(tensors, settings, rewards, device)
    if kind != "dqn":
        raise InputError(f"{path} holds a network of kind '{kind}', which is not a policy.")
    policy = dqn.DqnPolicy.from_weights(tensors, settings, device)
    if lacking := [action.label for action in policy.actions if action not in rewards.actions]:
        raise InputError(f"{path} can choose '{lacking[0]}', which {rewards.name} does not list.")
    return policy
