"""One cohort and one policy, to try reward tables on. This is all that the explorer page calls."""

import shlex
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from math import isfinite
from typing import TYPE_CHECKING, Any

import polars as pl

from ...cohorts.errors import InputError
from ...cohorts.files import command_words
from ...cohorts.scenario import DEFAULT, Scenario, changed, to_toml
from ...policies.rewards import (
    TIME_COLUMNS,
    RewardsSource,
    RewardTable,
    read_rewards,
    rewards_from_answers,
)
from ...simulator.generated import lesions_each
from ...simulator.recorded import Timeline
from ..interface import Options
from ..replay import as_cohort, replay
from ..reporting import Progress, no_progress
from ..sensitivity import LARGEST, Calibrated, cells_of
from ..study import Study, as_scenario, under_table
from .consequences import Outlook
from .sources import GeneratedOutlook, RecordedOutlook

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PATIENTS = 2000  # few enough to follow again at every keystroke
CURVE_ANSWERS = (1, 3, 6, 10, 20, 40, 80)  # needless excisions accepted for one melanoma
KEPT_OUTLOOKS = 3
MOST_SHOWINGS = 20_000_000  # of generated lesions, which each outlook holds in memory
SCENARIO_FILE = "scenario.toml"

Cells = Mapping[str, float | None]  # by keys such as `melanoma.dismiss`


class Exploration:
    """`source` is a cohort or a scenario, as for `sweep`. Without one: the built-in scenario."""

    def __init__(
        self,
        source: Any = None,
        policy: str | None = None,
        *,
        rewards: RewardsSource = "default",
        weighting: str = "natural",
        folds: int = 5,
        seed: int = 0,
        device: str = "auto",
        columns: Mapping[str, str] | None = None,
        settings: Mapping[str, Any] | None = None,
        patients: int | None = None,
        years: float | None = None,
        scores: Any = None,
        progress: Progress = no_progress,
    ) -> None:
        shared = Options(settings=settings, patients=patients, years=years, scores=scores)
        scenario = as_scenario(source, shared, wanted=source is None)
        sized = patients is not None or "cohort.patients" in (settings or {})
        if scenario and not sized and scenario.cohort.patients == DEFAULT.cohort.patients:
            scenario = changed(scenario, {"cohort.patients": PATIENTS})
        if scenario:
            _check_size(scenario)
        self.scenario = scenario
        self.cohort = None if scenario else as_cohort(source, columns)
        self.policy = policy or ("rl" if scenario else "expected-reward")
        self._options: dict[str, Any] = {"weighting": weighting, "seed": seed, "device": device}
        if self.cohort:
            self._options["folds"] = folds
        self._timed = self.cohort is None or Timeline.of(self.cohort).several_visits
        self._base = read_rewards(rewards)
        if self._base.diagnostic:
            raise InputError("The explorer takes a table of actions, not of diagnoses.")
        self._study = scenario and Study.prepare(
            scenario, [self.policy], Options(rewards=self._base, **self._options, progress=progress)
        )
        self._outlook = lru_cache(KEPT_OUTLOOKS)(self._follow)
        self.base_cells = self._cells(self._base)
        self._calibrated: Calibrated | None = None
        self.base: Outlook = self.under(self.base_cells)
        if self.cohort:
            self._calibrated = Calibrated.of(self.base.result)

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
        """The cells that `rewards_from_answers` gives, to six digits."""
        table = rewards_from_answers(excisions_per_melanoma, recalls_per_excision, self._base)
        return {key: float(f"{value:.6g}") + 0.0 for key, value in self._cells(table).items()}

    def _cells(self, table: RewardTable) -> dict[str, float]:
        cells = cells_of(table.over_time() if self._timed else table)
        return {k: v for k, v in cells.items() if self._timed or not k.endswith(TIME_COLUMNS)}

    def under(self, cells: Cells) -> Outlook:
        """The outcomes with these cells in place of the base table's."""
        for key, value in cells.items():
            if key not in self.base_cells:
                raise InputError(f"The reward table has no cell '{key}'.")
            words = key.replace(".", ", ").replace("_", " ")
            if not isinstance(value, int | float) or not (
                isfinite(value) and abs(value) <= LARGEST
            ):
                raise InputError(f"The reward for {words} must be a number of ordinary size.")
            if key.endswith(TIME_COLUMNS) and value > 0:
                raise InputError(f"Time is a cost: the reward for {words} must be 0 or negative.")
        return self._outlook(tuple({**self.base_cells, **cells}.values()))

    def _follow(self, values: tuple[float, ...]) -> Outlook:
        rows: dict[str, dict[str, Any]] = {}
        for key, value in zip(self.base_cells, values, strict=True):
            kind, column = key.split(".")
            rows.setdefault(kind, {"class": kind})[column] = float(value)
        table = read_rewards(list(rows.values()))
        if self._study:
            return GeneratedOutlook.of(under_table(self._study, table))
        if self._calibrated:
            return RecordedOutlook(self._calibrated.again(self.base.result, table), table)
        return RecordedOutlook(
            replay(self.cohort, [self.policy], rewards=table, **self._options), table
        )

    @cached_property
    def curve(self) -> tuple[str, pl.DataFrame]:
        """A label, and melanomas caught against benign excisions along it."""
        if isinstance(self.base, RecordedOutlook):
            return "excise at a cut-off", self.base.result.curve.filter(pl.col("policy").is_null())
        points = [self.base.result.summary.clear()]
        for answer in CURVE_ANSWERS:
            with suppress(InputError):  # a network may be trained for fewer tables
                points.append(
                    self._follow(tuple(self.answered(answer, None).values())).result.summary
                )
        return "as a miss weighs more", pl.concat(points, how="diagonal_relaxed")

    def plot(self, outlooks: Mapping[str, Outlook]) -> "Figure":
        """Each outlook as a point on the curve."""
        from .figures import on_the_curve

        return on_the_curve(*self.curve, outlooks, self.base.result.simulated)

    def scenario_file(self) -> str | None:
        """The text of `scenario.toml`. A recorded cohort has none."""
        return to_toml(self.scenario) if self.scenario else None

    def command(self, table_file: str) -> str:
        """The command that gives an outlook's numbers, from the downloaded files."""
        words = ["simulate", SCENARIO_FILE]
        options = {"policy": self.policy, "rewards": table_file} | self._options
        if self.cohort:
            words = ["replay", *(str(path.resolve()) for path in self.cohort.sources)]
            words += [f"--column={role}={name}" for role, name in self.cohort.columns.items()]
        usual = {"weighting": "natural", "folds": 5, "seed": 0, "device": "auto"}
        for name, value in options.items():
            if usual.get(name) != value:
                words += [f"--{name.replace('_', '-')}", str(value)]
        return shlex.join(["nevisim", *words, *command_words(self.base.result.run.file_options)])


def _check_size(scenario: Scenario) -> None:
    visits = max(scenario.cohort.horizon / scenario.clinic.routine_interval_days, 1)
    if scenario.cohort.patients > (most := MOST_SHOWINGS / visits / lesions_each(scenario)):
        raise InputError(
            f"The explorer follows at most {int(most):,} patients of this scenario. "
            "Give fewer --patients, and run the downloaded table on more with `nevisim simulate`."
        )
