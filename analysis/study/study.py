"""A scenario with its strategies fitted: what simulations, economics and sweeps start from."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError, check_choice
from ...cohorts.lazy import lazy
from ...cohorts.model import World
from ...cohorts.scenario import (
    FILE_SETTINGS,
    OWN_SCORES,
    Scenario,
    ScenarioSource,
    changed,
    own_settings,
    read_scenario,
    scenario_argument,
    scenario_inputs,
    value_of,
    with_own,
)
from ...policies.policy import Learner, Policy
from ...policies.rewards import ECONOMIC, RewardTable, rewards_argument
from ...policies.rules import Goal, goal_of
from ...policies.specs import (
    PolicySpecs,
    kind_of,
    make_policy,
    named,
    option_of,
    parse_options,
    policy_files,
    specs_argument,
    with_options,
)
from ...simulator.generated import Group, Strategy, group_size, over_groups
from ..interface import Options
from ..outcomes import USUAL_CARE
from ..reporting import Run, listed
from .economic_rewards import table_for
from .fitting import fit_learners

DEFAULT_POLICIES = (USUAL_CARE, "no-surveillance", "naive", "threshold", "change")

MOST_NAMED = 8

T = TypeVar("T")


def scenario_with(scenario: ScenarioSource, options: Options) -> Scenario:
    """Read a scenario, and apply the options `settings`, `patients`, `years` and `scores`."""
    settings = options.settings or {}
    short = {
        "cohort.patients": options.patients,
        "cohort.years": options.years,
        "scores.files": options.scores or None,
    }
    given = {key: value for key, value in short.items() if value is not None}
    if twice := sorted(given.keys() & settings.keys()):
        raise InputError(f"{twice[0]} is given twice: as a setting, and by its own option.")
    return read_scenario(scenario, {**settings, **given})


@dataclass(frozen=True)
class Study:
    """A scenario's world, a reward table, and strategies that are ready to run in it."""

    world: World
    given_rewards: RewardTable
    specs: dict[str, Any]  # each strategy's policy, as the user named it
    own: dict[str, dict[str, Any]]  # each strategy's own settings
    policies: dict[str, Policy]
    fitted: tuple[str, ...]  # the strategies whose policy learnt from training patients
    weighting: str
    seed: int
    device: str
    goals: dict[str, Goal] = field(default_factory=dict)  # what each fitted policy was tuned for
    economic: RewardTable | None = None  # the table that its prices imply, if that was asked for
    remarks: tuple[str, ...] = ()  # on how its strategies were chosen

    @classmethod
    def prepare(
        cls,
        scenario: Scenario,
        policies: PolicySpecs | None = None,
        options: Options | None = None,
        world: World | None = None,
    ) -> Self:
        """Make each strategy's policy, and fit those that learn on separate training patients.

        Without `policies`, the scenario's strategies are used, or else the default ones.
        Give the scenario's `world`, if it is at hand, so that its files are not read again.
        """
        options = options or Options()
        weighting, seed, device = options.weighting, options.seed, options.device
        world = world or World.of(scenario)
        table = table_for(options.rewards, world)
        if not table.for_monitoring:
            raise InputError(
                f"Generated patients need a reward table with the rows benign and melanoma and "
                f"the actions dismiss, monitor and excise. {table.name} is not one."
            )
        specs, own = chosen_strategies(scenario, policies)
        in_force = table.over_time()
        made = {name: make_policy(spec, name, in_force, device) for name, spec in specs.items()}
        scenarios = {name: with_own(world.scenario, own[name]) for name in made}
        limited = any(each.clinic.limited for each in scenarios.values())
        group_size(scenario, scenario.cohort.patients, limited)  # refuses before any fitting
        preferences = scenario.preferences
        personal = preferences.excisions_per_melanoma or preferences.recalls_per_excision
        if personal and weighting != "natural":
            raise InputError("Patients' own reward tables cannot be combined with --weighting.")

        # Of every strategy, so that its own files are read while the file options are in force.
        worlds = {name: world.under(each) for name, each in scenarios.items()}
        learners = {
            name: (policy, worlds[name])
            for name, policy in made.items()
            if isinstance(policy, Learner)
        }
        learnt, fitted = fit_learners(learners, in_force, options), tuple(learners)
        ready = {n: learnt[n] if isinstance(p, Learner) else p for n, p in made.items()}
        derived = table if isinstance(options.rewards, str) and table.name == ECONOMIC else None
        goals = {name: goal_of(made[name]) for name in fitted}
        return cls(world, table, specs, own, ready, fitted, weighting, seed, device, goals, derived)

    @property
    def scenario(self) -> Scenario:
        return self.world.scenario

    @lazy
    def rewards(self) -> RewardTable:
        """The reward table in force, with its prices of time filled in."""
        return self.given_rewards.over_time()

    @lazy
    def strategies(self) -> dict[str, Strategy]:
        strategies = {}
        for name, policy in self.policies.items():
            world = self.world_of(name)
            perceives = any(
                not key.startswith("economics.") and "." in key for key in self.own[name]
            )
            strategies[name] = Strategy(policy, world.scenario.clinic, world if perceives else None)
        return strategies

    def world_of(self, strategy: str) -> World:
        """Return the world with a strategy's own settings."""
        own = self.own[strategy]
        return self.world.under(with_own(self.scenario, own)) if own else self.world

    @property
    def limited(self) -> bool:
        """Whether any strategy's clinic has limited capacity, and so has queues."""
        return any(strategy.clinic.limited for strategy in self.strategies.values())

    @property
    def replications(self) -> int:
        return replications_for(self.scenario, self.own)

    @property
    def networks(self) -> list[str]:
        """The strategies whose policy is an `rl` network."""
        return [name for name, policy in self.policies.items() if policy.trained_for]

    @property
    def notes(self) -> list[str]:
        """What any result of this study should say."""
        notes = [*self.world.notes, *self.remarks]
        for name, strategy in self.strategies.items():
            if strategy.world and self.own[name].keys() & {*OWN_SCORES, "scores.auc"}:
                notes.append(f"{name} has its own classifier. {strategy.world.notes[0]}")
        for name in self.networks:
            if why := self.policies[name].describe().get("trained_because"):
                notes.append(f"{name} was trained for this scenario, because {why}.")
            then, now = self.policies[name].trained_for or {}, self.world_of(name).experience
            keys = now | {"cohort.only_group": None}  # which is recorded only where it is set
            if other := [key for key in keys if then.get(key) != now.get(key)]:
                more = f" and {len(other) - MOST_NAMED} more" * (len(other) > MOST_NAMED)
                names = ", ".join(other[:MOST_NAMED])
                notes.append(f"{name} was trained under other settings: {names}{more}.")
        # The note of an `rl` network is about replays only.
        notes += [
            f"{n}: {p.note}" for n, p in self.policies.items() if p.note and not p.trained_for
        ]
        notes += [f"{name}: {goal.note}" for name, goal in self.goals.items() if goal.note]
        if refitted := self._fitted_apart():
            notes.append(
                f"{listed(refitted)} were each fitted for their own settings, so they decide "
                "differently too. To compare the settings alone, give the rule its cut-offs."
            )
        if self.limited and self.fitted:
            notes.append("Policies were fitted without the limits on capacity.")
        if self.weighting == "balanced":
            notes.append("Fitting weighed each class the same. The reward shown is per lesion.")
        return notes

    def _fitted_apart(self) -> list[str]:
        """The strategies that share a policy as it was named, but not as it was fitted."""
        named = {n: spec if isinstance(spec, str) else id(spec) for n, spec in self.specs.items()}
        fits = {name: self.policies[name].describe() for name in self.fitted}
        return [
            name
            for name in fits
            if any(named[name] == named[other] and fits[name] != fits[other] for other in fits)
        ]

    def under(self, settings: Mapping[str, Any]) -> Self:
        """Return the study under changed settings, without fitting its policies again."""
        scenario = changed(self.scenario, settings)
        same_files = all(
            value_of(scenario, k) == value_of(self.scenario, k)
            for k in (*FILE_SETTINGS, "scores.columns")
        )
        world = replace(self.world, scenario=scenario) if same_files else World.of(scenario)
        return replace(self, world=world)

    def option(self, key: str) -> Any:
        """Return the given or fitted value of `strategies.NAME.policy.OPTION`, or else None."""
        name, option = self._option_named(key)
        return option_of(self.specs[name], self.policies[name], option)

    def with_options(self, values: Mapping[str, Any]) -> Self:
        """Return the study with new values for keys such as `strategies.NAME.policy.OPTION`.

        Keys of other kinds are left to the caller. A rule's other options keep the values that
        were fitted. A policy that must be fitted again is fitted in this study's world.
        """
        changes: dict[str, dict[str, Any]] = {}
        for key in filter(is_option_key, values):
            name, option = self._option_named(key)
            changes.setdefault(name, {})[option] = values[key]
        if not changes:
            return self
        specs = {n: with_options(self.specs[n], self.policies[n], changes[n]) for n in changes}
        options = Options(
            rewards=self.given_rewards, weighting=self.weighting, seed=self.seed, device=self.device
        )
        strategies = {name: {"policy": spec, **self.own[name]} for name, spec in specs.items()}
        made = self.prepare(self.scenario, strategies, options, self.world)
        policies, goals = self.policies | made.policies, self.goals | made.goals
        return replace(self, specs=self.specs | specs, policies=policies, goals=goals)

    def _option_named(self, key: str) -> tuple[str, str]:
        name, _, option = key.removeprefix("strategies.").rpartition(".policy.")
        check_choice("strategy", name, list(self.specs))
        return name, option

    def over_groups(
        self, work: Callable[[Group], T], numbers: Array | None = None, threads: int | None = None
    ) -> Iterator[T]:
        """Yield `work`'s result for each group of these patients: by default, the cohort's."""
        if numbers is None:
            numbers = np.arange(self.scenario.cohort.patients)
        strategies = list(self.strategies.values())
        return over_groups(work, self.world, self.rewards, numbers, self.seed, strategies, threads)

    def run(self, function: str, **more: Any) -> Run:
        """Return the record of a call to `function` with the study's arguments, and `more`."""
        policies = {
            name: {"policy": spec, **self.own[name]} if self.own[name] else spec
            for name, spec in specs_argument(self.specs).items()
        }
        arguments = {
            "scenario": scenario_argument(self.scenario),
            "policies": policies,
            "rewards": ECONOMIC
            if self.given_rewards is self.economic
            else rewards_argument(self.given_rewards),
            "weighting": self.weighting,
            "seed": self.seed,
            "device": self.device,
        }
        details = {
            "rewards_in_force": self.rewards.to_frame().to_dicts(),
            "scores": self.world.scores.source,
            "fitted": {name: self.policies[name].describe() for name in self.fitted},
        }
        table_file: list[Path] = list(filter(None, [self.given_rewards.source]))
        scenarios = [self.scenario, *(self.world_of(name).scenario for name in self.own)]
        read = dict.fromkeys(path for each in scenarios for path in scenario_inputs(each))
        inputs = (*read, *table_file, *policy_files(self.specs))
        scenario_files = tuple(map(Path, filter(None, [self.scenario.source])))
        return Run(function, arguments | more, inputs, details, scenario_files=scenario_files)


def is_option_key(key: str) -> bool:
    """Whether a key names an option of a strategy's policy: `strategies.NAME.policy.OPTION`."""
    return key.startswith("strategies.") and key.rpartition(".")[0].endswith(".policy")


def replications_for(scenario: Scenario, own: Mapping[str, Mapping[str, Any]]) -> int:
    """How many times the clinic is run. Without queues, its own patients show its noise."""
    limited = any(with_own(scenario, settings).clinic.limited for settings in own.values())
    return scenario.cohort.replications if limited else 1


def chosen_strategies(
    scenario: Scenario, policies: PolicySpecs | None
) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """Each strategy's policy, and each one's own settings."""
    if policies is None:
        policies = scenario.strategies or DEFAULT_POLICIES
    specs = named(policies)
    for name, strategy in scenario.strategies.items():  # it may be asked for by its name
        if isinstance(spec := specs.get(name), str) and spec == name and not kind_of(spec).name:
            specs[name] = strategy
    split = {name: split_strategy(name, spec) for name, spec in specs.items()}
    return {name: split[name][0] for name in split}, {name: split[name][1] for name in split}


def split_strategy(name: str, spec: Any) -> tuple[Any, dict[str, Any]]:
    """A policy and its own clinic settings, from a dictionary or from `POLICY@KEY=VALUE,...`."""
    if isinstance(spec, Mapping):
        if "policy" not in spec:
            raise InputError(f"Strategy '{name}' needs a 'policy'.")
        return spec["policy"], own_settings(spec)
    if isinstance(spec, str) and "=" in spec.rpartition("@")[2] and "@" in spec:
        policy, _, settings = spec.rpartition("@")
        return policy, own_settings(parse_options(f"{name.replace(':', ' ')}:{settings}"))
    return spec, {}
