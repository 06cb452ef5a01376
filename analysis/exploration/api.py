"""One cohort and one policy, to try reward tables on. This is all that the explorer page calls."""

import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, Unpack

import polars as pl
from matplotlib.figure import Figure

from ...cohorts.errors import InputError
from ...cohorts.files import command_words
from ...cohorts.scenario import DEFAULT, Scenario, changed, to_toml
from ...policies.rewards import (
    TIME_COLUMNS,
    RewardTable,
    read_rewards,
    rewards_from_answers,
)
from ...simulator.generated import lesions_each
from ..interface import ExploreKeywords, Options
from ..replay import FITTING_OPTIONS, Replay, as_cohort
from ..sensitivity import LARGEST, has_several_visits, named_cells, prepare_study, under_table
from ..study import as_scenario
from .consequences import Consequences
from .figures import on_the_curve
from .sources import consequences_of

PATIENTS = 2000  # few enough to follow again at every keystroke
CURVE_ANSWERS = (1, 3, 6, 10, 20, 40, 80)  # needless excisions accepted for one melanoma
KEPT_TABLES = 3  # whose consequences stay in memory
MOST_SHOWINGS = 20_000_000  # of generated lesions, which are held in memory for each table
SCENARIO_FILE = "scenario.toml"

Cells = Mapping[str, float | None]  # by keys such as `melanoma.dismiss`


class Exploration:
    """One group of patients and one policy, on which to try reward tables one at a time.

    Args:
        source: A cohort or a scenario, as for `sweep`. By default, the built-in scenario.
        policy: The policy. By default, `rl` on a scenario and `expected-reward` on a cohort.
        **keywords: The options that analyses share. See `ExploreKeywords`.

    Attributes:
        base: The consequences of the base table.
        base_cells: That table's cells, by names such as `melanoma.dismiss`.

    Raises:
        InputError: If the table names diagnoses, or the scenario is too large to follow at once.
    """

    def __init__(
        self, source: Any = None, policy: str | None = None, **keywords: Unpack[ExploreKeywords]
    ) -> None:
        self._options = options = Options.of(Exploration, keywords)
        scenario = as_scenario(source, options, wanted=source is None)
        sized = options.patients is not None or "cohort.patients" in (options.settings or {})
        if scenario and not sized and scenario.cohort.patients == DEFAULT.cohort.patients:
            scenario = changed(scenario, {"cohort.patients": PATIENTS})
        if scenario:
            _check_size(scenario)
        self.scenario = scenario
        source = scenario or as_cohort(source, options.columns)
        self.cohort = None if scenario else source
        self.policy = policy or ("rl" if scenario else "expected-reward")
        self._timed = has_several_visits(source)
        self._base = read_rewards(options.rewards)
        if self._base.diagnostic:
            raise InputError("The explorer takes a table of actions, not of diagnoses.")
        self.base_cells = self._cells(self._base)
        table = replace(_table_of(self.base_cells), name=self._base.name)
        self._study = prepare_study(source, [self.policy], replace(options, rewards=table))
        self.base = consequences_of(self._study)
        self._remembered = lru_cache(KEPT_TABLES)(self._follow)

    @property
    def takes_answers(self) -> bool:
        """Whether the two plain questions can fill in this kind of table."""
        try:
            self.answered(1, 1)
        except InputError:
            return False
        return True

    def answered(
        self, excisions_per_melanoma: float | None, recalls_per_excision: float | None
    ) -> dict[str, float]:
        """Return the cells that `rewards_from_answers` gives, to six digits, for `under`."""
        table = rewards_from_answers(excisions_per_melanoma, recalls_per_excision, self._base)
        return {key: float(f"{value:.6g}") + 0.0 for key, value in self._cells(table).items()}

    def _cells(self, table: RewardTable) -> dict[str, float]:
        cells = named_cells(table.over_time() if self._timed else table)
        return {k: v for k, v in cells.items() if self._timed or not k.endswith(TIME_COLUMNS)}

    def under(self, cells: Cells) -> Consequences:
        """Follow the patients under the base table with some cells changed.

        Args:
            cells: The new rewards, as in `{"benign.excise": -2}`.

        Returns:
            What that table means for these people.

        Raises:
            InputError: If the table has no such cell, or a reward is not a valid number.
        """
        for key, value in cells.items():
            if key not in self.base_cells:
                raise InputError(f"The reward table has no cell '{key}'.")
            words = key.replace(".", ", ").replace("_", " ")
            if not (isinstance(value, int | float) and abs(value) <= LARGEST):  # nor is NaN
                raise InputError(f"The reward for {words} must be a number of ordinary size.")
            if key.endswith(TIME_COLUMNS) and value > 0:
                raise InputError(f"Time is a cost: the reward for {words} must be 0 or negative.")
        whole = {**self.base_cells, **cells}
        return self.base if whole == self.base_cells else self._remembered(*whole.values())

    def _follow(self, *values: float) -> Consequences:
        table = _table_of(dict(zip(self.base_cells, values, strict=True)))
        return consequences_of(under_table(self._study, table))

    @cached_property
    def _curve(self) -> pl.DataFrame:
        """Melanomas caught against benign excisions, over cut-offs or else over tables."""
        if isinstance(result := self.base.result, Replay):
            return result.curve.filter(pl.col("policy").is_null())
        points: list[pl.DataFrame] = [result.summary.clear()]
        for answer in CURVE_ANSWERS:
            with suppress(InputError):  # a network may be trained for fewer tables
                points.append(self._follow(*self.answered(answer, None).values()).result.summary)
        return pl.concat(points, how="diagonal_relaxed")

    def plot(self, tables: Mapping[str, Consequences]) -> Figure:
        """Draw each table's consequences, by name, as a point on the curve of benefit and harm."""
        label = "as a miss weighs more" if self.scenario else "excise at a cut-off"
        totals = {name: consequences.totals for name, consequences in tables.items()}
        return on_the_curve(label, self._curve, totals, self.base.result.simulated)

    def scenario_file(self) -> str | None:
        """The text of `scenario.toml`. A recorded cohort has none."""
        return to_toml(self.scenario) if self.scenario else None

    def command(self, table_file: str) -> str:
        """The command that gives a table's numbers, from the downloaded files."""
        words = ["simulate", SCENARIO_FILE]
        if self.cohort:
            words = ["replay", *(str(path.resolve()) for path in self.cohort.sources)]
            words += [f"--column={role}={name}" for role, name in self.cohort.columns.items()]
        words += ["--policy", self.policy, "--rewards", table_file]
        for name in FITTING_OPTIONS:
            value = getattr(self._options, name)
            if value != getattr(Options, name) and (self.cohort or name != "folds"):
                words += [f"--{name}", str(value)]
        return shlex.join(["nevisim", *words, *command_words(self.base.result.run.file_options)])


def _table_of(cells: Mapping[str, float]) -> RewardTable:
    rows: dict[str, dict[str, Any]] = {}
    for key, value in cells.items():
        kind, column = key.split(".")
        rows.setdefault(kind, {"class": kind})[column] = float(value)
    return read_rewards(list(rows.values()))


def _check_size(scenario: Scenario) -> None:
    visits = max(scenario.cohort.horizon / scenario.clinic.routine_interval_days, 1)
    if scenario.cohort.patients > (most := MOST_SHOWINGS / visits / lesions_each(scenario)):
        raise InputError(
            f"The explorer follows at most {int(most):,} patients of this scenario. "
            "Give fewer --patients, and run the downloaded table on more with `nevisim simulate`."
        )
