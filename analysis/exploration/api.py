"""One cohort and one policy, to try reward tables on. This is all that the explorer page calls."""

import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, Unpack

import polars as pl

from ...cohorts.errors import InputError
from ...cohorts.files import command_words
from ...cohorts.model import built_in_cohort
from ...cohorts.recorded import Cohort, is_preference
from ...cohorts.scenario import DEFAULT, Preferences, Scenario, changed, to_toml
from ...simulator.generated import lesions_each
from ..interface import ExploreKeywords, Options
from ..outcomes import USUAL_CARE
from ..replay import FITTING_OPTIONS, Replay, as_cohort
from ..sensitivity import has_several_visits, prepare_study, under_table
from ..study import as_scenario, table_for
from .consequences import Consequences
from .sources import consequences_of
from .tables import Cells, TableEditor

PATIENTS = 2000  # few enough to follow again at every keystroke
CURVE_ANSWERS = (1, 3, 6, 10, 20, 40, 80)  # needless excisions accepted for one melanoma
KEPT_TABLES = 4  # whose consequences stay in memory
MOST_SHOWINGS = 20_000_000  # of generated lesions, which are held in memory for each table
SCENARIO_FILE = "scenario.toml"
DOCTOR_ALONE = "clinician"  # recorded patients have no photographs for usual care to read


class Exploration:
    """One group of patients and one policy, on which to try reward tables one at a time.

    Only the table decides. Patients' own preferences, in a scenario or in a cohort's columns, are
    set aside.

    Args:
        source: A cohort or a scenario, as for `sweep`. By default, the built-in scenario.
        policy: The policy. By default, `rl` on a scenario and `expected-reward` on a cohort.
        **keywords: The options that analyses share. See `ExploreKeywords`.

    Attributes:
        base: The consequences of the base table.
        base_cells: That table's cells, by names such as `melanoma.dismiss`.
        preferences_set_aside: Whether the source had preferences of its own.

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
        self._given = given = scenario or as_cohort(source, options.columns)
        self._source = source = _without_preferences(given)
        self.preferences_set_aside = source is not given
        self.scenario = source if isinstance(source, Scenario) else None
        self.cohort = source if isinstance(source, Cohort) else None
        self.policy = policy or ("rl" if scenario else "expected-reward")
        base = table_for(options.rewards, source)
        if base.diagnostic:
            raise InputError("The explorer takes a table of actions, not of diagnoses.")
        editor = TableEditor(base, timed=has_several_visits(source), generated=bool(scenario))
        self.base_cells = editor.base_cells
        table = replace(editor.table(self.base_cells), name=base.name)
        self._study = prepare_study(source, [self.policy], replace(options, rewards=table))
        self.base = consequences_of(self._study)
        decider = self.base.policies[0]
        limits = decider.table_range or getattr(decider.adviser, "table_range", None)
        self.editor = replace(editor, table_range=limits)
        self._remembered = lru_cache(KEPT_TABLES)(self._follow)

    @property
    def comparator(self) -> str | None:
        """The policy that stands for care without AI. It cannot follow a table of many classes."""
        if self.base.rewards.lesion_level:
            return None
        return USUAL_CARE if self.scenario else DOCTOR_ALONE

    @cached_property
    def usual_care(self) -> Consequences | None:
        """The same patients under `comparator`, whose decisions depend on no table."""
        if self.comparator is None:
            return None
        options = replace(self._options, rewards=self.base.rewards)
        return consequences_of(prepare_study(self._source, [self.comparator], options))

    def answered(
        self,
        excisions_per_melanoma: float | None,
        recalls_per_excision: float | None,
        cells: Cells | None = None,
    ) -> dict[str, float]:
        """Fill in a table from the plain questions, as `rewards_from_answers` does.

        Args:
            excisions_per_melanoma: The needless excisions accepted to find one melanoma early.
            recalls_per_excision: The extra checks accepted to avoid one needless excision.
            cells: Changes to the base table, to start from.

        Returns:
            Every cell, for `under`. Those that an answer sets are rounded to six digits.
        """
        start = self.editor.completed(cells or {})
        return self.editor.answered(start, excisions_per_melanoma, recalls_per_excision)

    def under(self, cells: Mapping[str, float | None]) -> Consequences:
        """Follow the patients under the base table with some cells changed.

        Args:
            cells: The new rewards, as in `{"benign.excise": -2}`.

        Returns:
            What that table means for these people.

        Raises:
            InputError: If the table has no such cell, or a reward is not a valid number.
        """
        whole = self.editor.completed(cells)
        return self.base if whole == self.base_cells else self._remembered(*whole.values())

    def _follow(self, *values: float) -> Consequences:
        table = self.editor.table(dict(zip(self.base_cells, values, strict=True)))
        return consequences_of(under_table(self._study, table))

    @cached_property
    def curve(self) -> pl.DataFrame:
        """Melanomas caught against benign excisions, over cut-offs or else over tables."""
        if isinstance(result := self.base.result, Replay):
            return result.curve.filter(pl.col("policy").is_null())
        points: list[pl.DataFrame] = [result.summary.clear()]
        # A schedule is fitted anew for each table, so its curve would take minutes.
        for answer in () if self.base.policies[0].visit_months else CURVE_ANSWERS:
            with suppress(InputError):  # a network may be trained for fewer tables
                points.append(self._follow(*self.answered(answer, None).values()).result.summary)
        return pl.concat(points, how="diagonal_relaxed")

    def scenario_file(self) -> str | None:
        """The text of `scenario.toml`. A recorded cohort has none."""
        return to_toml(self.scenario) if self.scenario else None

    def command(self, table_file: str) -> str:
        """The command that gives a table's numbers and usual care's, from the downloaded files."""
        options = {
            name: value
            for name in FITTING_OPTIONS
            if (value := getattr(self._options, name)) != getattr(Options, name)
            and (self.cohort or name != "folds")
        }
        file_options = self.base.result.run.file_options
        words = ["simulate", SCENARIO_FILE]
        if isinstance(cohort := self._given, Cohort):
            files = [str(path.resolve()) for path in cohort.sources]
            if not files and cohort is not built_in_cohort():
                return "# No command gives these numbers, because the cohort is not from a file."
            if self.preferences_set_aside:  # `replay` would apply them
                options |= {"columns": cohort.columns, "rewards": table_file}
                return _python_command(files, self.policy, options, file_options)
            words = ["replay", *files, *(f"--column={r}={n}" for r, n in cohort.columns.items())]
        for policy in dict.fromkeys(filter(None, [self.policy, self.comparator])):
            words += ["--policy", policy]
        for name, value in {"rewards": table_file, **options}.items():
            words += [f"--{name}", str(value)]
        return shlex.join(["nevisim", *words, *command_words(file_options)])


def _python_command(
    files: list[str], policy: str, options: dict[str, Any], file_options: dict[str, Any]
) -> str:
    keywords = ", ".join(f"{name}={value!r}" for name, value in options.items() if value != {})
    result = f"ns.Exploration({files!r}, {policy!r}, {keywords}).base.result"
    call = f"print({result}.intervals.write_csv())"
    if file_options:
        call = f"with ns.file_options(**{file_options!r}): {call}"
    return f"python - <<'END'\nimport nevisim as ns\n{call}\nEND"


def _without_preferences(source: Cohort | Scenario) -> Cohort | Scenario:
    """Return the source itself if it has none."""
    if isinstance(source, Scenario):
        unset = {f"preferences.{name}": value for name, value in Preferences()}
        drawn = unset.keys() & source.uncertainty.keys()
        return changed(source, unset) if drawn or source.preferences != Preferences() else source
    if columns := list(filter(is_preference, source.rows.columns)):
        # Without its files, so that no record of a run claims that they would repeat it.
        return replace(source, rows=source.rows.drop(columns), sources=())
    return source


def _check_size(scenario: Scenario) -> None:
    visits = max(scenario.cohort.horizon / scenario.clinic.routine_interval_days, 1)
    if scenario.cohort.patients > (most := MOST_SHOWINGS / visits / lesions_each(scenario)):
        raise InputError(
            f"The explorer follows at most {int(most):,} patients of this scenario. "
            "Give fewer --patients, and run the downloaded table on more with `nevisim simulate`."
        )
