"""The further studies that a user wants valued, what they cost, and whom they would serve."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from math import inf
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError, check_choice
from ...cohorts.scenario import MOST_YEARS
from .evsi import ParameterStudy

if TYPE_CHECKING:
    from .virtual_trial import TrialDesign, VirtualTrial

SAMPLE_SIZES = (50, 100, 200, 500, 1000)
MOST_SIZES, MOST_IN_STUDY, MOST_IN_TRIAL = 100, 1_000_000_000, 100_000
TRIAL_YEARS, DECISION_YEARS = 3, 10  # assumptions


class Beneficiaries(NamedTuple):
    """The people for whom the decision is made, who enter at the start of each year."""

    yearly: float
    years: int
    discount_rate: float

    def after(self, delay: float) -> float:
        """Return the discounted number who enter once a study of so many years has ended."""
        starts = np.arange(self.years, dtype=float)
        return float(self.yearly * ((1 + self.discount_rate) ** -starts[starts >= delay]).sum())


@dataclass(frozen=True)
class ResearchOptions:
    """The keywords of `economics` that concern further research, under the same names."""

    evsi: Sequence[str] = ()
    trial: Sequence[str] = ()
    sample_size: Sequence[int] = ()
    trial_arms: Sequence[str] = ()
    trial_years: float | None = None
    population: float | None = None
    decision_years: int | None = None
    population_discount: float | None = None
    study_cost: Sequence[float] = ()
    participant_cost: Sequence[float] = ()

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Return the options, where one value may stand for a list and None for the default."""
        return cls(
            **{
                name: np.ravel(value).tolist() if getattr(cls, name) == () else value
                for name, value in given.items()
                if value is not None
            }
        )

    def __post_init__(self) -> None:
        studies = [*self.evsi, *self.trial]
        for needs, met, names in (
            ("--evsi or --trial", studies, "sample_size study_cost participant_cost"),
            ("--trial", self.trial, "trial_arms trial_years"),
            (
                "--population",
                self.population is not None,
                "decision_years population_discount study_cost participant_cost",
            ),
        ):
            for name in () if met else self.arguments().keys() & set(names.split()):
                raise InputError(f"{_flag(name)} needs {needs}.")
        sizes = (2, MOST_IN_TRIAL) if self.trial else (1, MOST_IN_STUDY)
        self._check("sample_size", *sizes, whole=True)
        self._check("decision_years", 1, 100, whole=True)
        self._check("trial_years", 0.1, MOST_YEARS)
        self._check("population", 1, 1e10)
        self._check("population_discount", 0, 0.5)
        for name in ("study_cost", "participant_cost"):
            self._check(name, 0, inf)
            if len(getattr(self, name)) not in (0, 1, len(studies)):
                raise InputError(
                    f"Give {_flag(name)} once, or once for each of the {len(studies)} studies: "
                    "first those of --evsi, then those of --trial."
                )
        if len(set(studies)) < len(studies):
            raise InputError("Give each --evsi and each --trial once.")
        if len(self.sample_size) > MOST_SIZES:
            raise InputError(f"Give at most {MOST_SIZES} sample sizes.")
        if len(self.trial_arms) not in (0, 2):
            raise InputError("Give --trial-arm twice: the control, and then the other strategy.")

    def _check(self, name: str, least: float, most: float, *, whole: bool = False) -> None:
        for value in np.ravel(self.arguments().get(name, ())).tolist():
            valid = isinstance(value, int | float) and least <= value <= most and value < inf
            if not valid or (whole and value % 1):
                kind, top = "whole " * whole, "up" if most == inf else f"to {most:,.10g}"
                raise InputError(
                    f"{_flag(name)} must be a {kind}number from {least:g} {top}, not {value}."
                )

    def arguments(self) -> dict[str, Any]:
        """Return those that were given, as `run.json` holds them."""
        return {name: value for name, value in asdict(self).items() if value not in (None, (), [])}

    def plan(
        self, draws: Mapping[str, Array], strategies: Sequence[str], discount_rate: float
    ) -> "Research":
        """Check the studies against the drawn parameters and the strategies, before any work."""
        if self.arguments() and len(strategies) < 2:
            raise InputError("Research has a value only for a choice of two strategies or more.")
        sizes = tuple(sorted(set(map(int, self.sample_size)))) or SAMPLE_SIZES
        studies = [ParameterStudy.read(text, draws) for text in self.evsi]
        design, outcomes = self._trials(strategies, sizes) if self.trial else (None, {})
        names = [*self.evsi, *outcomes]
        fixed, each = (
            np.broadcast_to(given or 0.0, len(names)).tolist()
            for given in (self.study_cost, self.participant_cost)
        )
        costed = bool(self.study_cost or self.participant_cost)
        costs = dict(zip(names, zip(fixed, each, strict=True), strict=True)) if costed else {}
        people = None
        if self.population is not None:
            rate = discount_rate if self.population_discount is None else self.population_discount
            people = Beneficiaries(
                self.population, int(self.decision_years or DECISION_YEARS), rate
            )
        return Research(sizes, studies, design, outcomes, costs, people)

    def _trials(
        self, strategies: Sequence[str], sizes: tuple[int, ...]
    ) -> tuple["TrialDesign", dict[str, list[str]]]:
        # Imported here, since a table of draws is analysed without loading the simulator.
        from .virtual_trial import OUTCOMES, TrialDesign

        if not self.trial_arms and len(strategies) > 2:
            raise InputError(
                f"A trial compares two of the {len(strategies)} strategies. Name them with "
                f"--trial-arm twice, the control first: {'; '.join(strategies)}."
            )
        control, other = self.trial_arms or strategies
        for arm in (control, other):
            check_choice("strategy", arm, strategies)
        outcomes = {}
        for text in self.trial:
            outcomes[f"trial:{text}"] = names = list(dict.fromkeys(map(str.strip, text.split(","))))
            for name in names:
                check_choice("outcome of a trial", name, list(OUTCOMES))
        return TrialDesign(
            (control, other), float(self.trial_years or TRIAL_YEARS), sizes
        ), outcomes


def _flag(keyword: str) -> str:
    return "--" + keyword.replace("_", "-").replace("arms", "arm")


@dataclass(frozen=True)
class Research:
    """Studies that have been checked. Make one with `ResearchOptions.plan`."""

    sizes: tuple[int, ...]  # of each arm, rising
    studies: list[ParameterStudy]
    trial_design: "TrialDesign | None"
    trial_outcomes: dict[str, list[str]]  # those that each trial reports, by its name
    costs: dict[str, tuple[float, float]]  # by name: the fixed cost, and that of a participant
    people: Beneficiaries | None
    trial: "VirtualTrial | None" = None  # once it has been simulated

    @property
    def groups(self) -> list[list[str]]:
        """The parameters of each study, whose EVPPI is the most that it could be worth."""
        return [list(study.parameters) for study in self.studies]
