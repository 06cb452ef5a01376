"""Reading another model's draws: which columns are costs, effects and parameters."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ...cohorts.files import (
    CURRENCY_SIGN,
    Table,
    TableSource,
    as_table,
    column_name,
    is_unnamed,
    named_grid,
    stripped,
)
from .draw_rows import counts_draws, refuse_rows_set_apart, refuse_unnamed_mean, without_summaries
from .draws import COST, EFFECT, NOISE, NOISY_DRAWS, Draws

ROUNDING = 0.01  # of a cost, which a spreadsheet may have saved to few digits
# Assumptions, for the effect of a strategy whose name and cost are those of an increment.
COARSE_ROUNDING, UNLIKE, IN_STEP = 0.05, 0.5, 0.9  # two values of `_misfit`, and a correlation
DRAWS_COMPARED = 50
NOISE_LEFT_IN = (
    "Do not report the EVPI or the chances of being best from these draws. They hold the noise of "
    "simulated patients, which inflates the first and blurs the second, and no columns say how "
    "much. For those figures, use the draws.csv of the same run."
)
_COST, _EFFECTS = "costs?", ("effectiveness|effects?|eff", "qalys?")
_ANY = "|".join((_COST, *_EFFECTS))
_UNIT = r"(?:\s+\([A-Z]{0,3}[$£€¥]\))?"  # as in Cost Old (£)
# Where the word for cost or effect stands in a heading: cost_Old, costs1, CostOld; or Old_Cost.
_POSITIONS = (
    r"(?P<word>(?i:WORD))(?:[_\s.\-:]|(?=[A-Z\d])(?<![A-Z]))(?P<name>.+)",
    r"(?P<name>.+?)(?:[_\s.\-:]+|(?<=[a-z\d])(?=[A-Z]))(?P<word>(?i:WORD))" + _UNIT,
)
_LABEL = (
    r"|(draw|iter(ation)?|sim(ulation)?|run|trial|sample|psa)(_?(id|no_?|num(ber)?|#))?|id|index|#"
)
_INCREMENT = r"(^|_)(d|inc|incr|increment(al)?|delta|diff(erence)?|vs|minus|δ)(_|$)"
_DERIVED = r"(icer|i?nmb|i?nhb|inb|net_(monetary_|health_)?benefit)"
_NET_BENEFIT = rf"^{_DERIVED}(_|\d|$)|_{_DERIVED}$"


@dataclass(frozen=True, eq=False)
class _Column:
    table: Table
    key: str
    heading: str  # as written, or after the file's name, as in cost_Old for Old in costs.csv

    @property
    def typed(self) -> str:
        return self.table.spelling[self.key]

    def numbers(self) -> Array:
        return self.table.numbers(self.key).to_numpy()


class _Strategy(NamedTuple):
    name: str
    cost: _Column
    effect: _Column


def read_draws(*sources: TableSource) -> Draws:
    """Read a cost and an effect for each strategy. Any other column of numbers is a parameter.

    Several tables are set side by side, and so must hold the same draws in the same order.
    """
    if not sources:
        raise InputError("Give at least one table of draws.")
    files = [_DrawsFile.read(source, alone=len(sources) == 1) for source in sources]
    _check_same_draws(files)
    columns = [column for file in files for column in file.columns]
    _check_distinct(columns)
    names = ", ".join(file.table.name for file in files)
    outcomes = [c for file in files if not file.only_parameters for c in file.columns]
    paired = _strategies(outcomes, names)
    strategies = [each for each in paired if not _is_increment(each, paired)]
    _check_one_currency([each.cost for each in strategies])
    cost = np.array([each.cost.numbers() for each in strategies])
    effect = np.array([each.effect.numbers() for each in strategies])
    refuse_unnamed_mean(strategies[0].cost.table, np.vstack([cost, effect]))
    for file in files:
        if file.label is None or file.table.frame[file.label].has_nulls():
            refuse_rows_set_apart(file.table, set(file.summaries))
    _refuse_unnamed_increment(strategies, cost, effect)

    used = {column for each in strategies for column in (each.cost, each.effect)}
    increments = {column for each in paired for column in (each.cost, each.effect)}
    parameters, derived, wordy = {}, [], []
    for column in (column for column in columns if column not in used):
        if column in increments or re.search(_NET_BENEFIT, column_name(column.typed)):
            derived.append(column.typed)
        elif column.table.has_numbers(column.key):
            parameters[column.typed] = column.numbers()
        else:
            wordy.append(column.typed)
    notes = [f"Read {cost.shape[1]:,} draws of {len(strategies)} strategies from {names}."]
    lists = {
        "Costs": [each.cost.typed for each in strategies],
        "Effects": [each.effect.typed for each in strategies],
        **{
            f"Rows of {f.table.name} left out as summaries": [
                f"{name} (row {line})" for line, name in f.summaries.items()
            ]
            for f in files
        },
        "Columns worked out from the costs and effects were not used": derived,
        "Columns without numbers were not used": wordy,
    }
    notes += [f"{what}: {', '.join(items)}." for what, items in lists.items() if items]
    simulated, noise = any(file.simulated for file in files), _noise_in(strategies, files)
    if noise is not None:
        notes.append(
            f"The patients' noise, in the columns {NOISE}*, is taken out of the draws' spread."
        )
    unmarked = noise is None and any(NOISY_DRAWS in Path(file.table.name).stem for file in files)
    named, caution = [each.name for each in strategies], NOISE_LEFT_IN * unmarked
    return Draws(named, cost, effect, parameters, simulated, tuple(notes), noise, caution)


@dataclass(frozen=True)
class _DrawsFile:
    table: Table
    columns: list[_Column]  # all but the labels and the noise
    noise: list[_Column]
    label: str | None  # the column that numbers or names the draws
    summaries: dict[int, str]  # the label of each row left out, by its line
    simulated: bool
    only_parameters: bool

    @classmethod
    def read(cls, source: TableSource, alone: bool) -> "_DrawsFile":
        name, grid = named_grid(source)
        # Headings are kept as written, since AI-yearly and AI yearly are two strategies.
        headings = ["" if is_unnamed(typed) else stripped(typed) for typed in grid.header]
        keys = [typed or (None if at else "") for at, typed in enumerate(headings)]
        table = as_table(name, grid, keys)
        labels = [key for key in table.columns if re.fullmatch(_LABEL, column_name(key))]
        labels = labels or [key for key in table.columns[:1] if counts_draws(table.frame[key])]
        label = max(labels, key=bool, default=None)  # one with a name, before R's row numbers
        table, summaries = without_summaries(table, label)
        marks = [key for key in table.columns if column_name(key) == "simulated"]
        simulated = any(table.text(key).str.contains("(?i)^(true|1)$").any() for key in marks)

        noise = [key for key in table.columns if key.startswith((NOISE + COST, NOISE + EFFECT))]
        own = [key for key in table.columns if key not in labels + marks + noise]
        stem = "" if alone else column_name(Path(name).stem)
        only_parameters = bool(re.search("param|input", stem))
        prefix = ""
        if not only_parameters and not any(_split(k, p, _ANY) for k in own for p in _POSITIONS):
            is_cost, is_effect = (
                re.search(rf"(^|_)({word})(_|\d|$)", stem) for word in (_COST, "|".join(_EFFECTS))
            )
            prefix = "" if bool(is_cost) == bool(is_effect) else COST if is_cost else EFFECT
        columns = [_Column(table, key, prefix + key) for key in own]
        noises = [_Column(table, key, key) for key in noise]
        return cls(table, columns, noises, label, summaries, simulated, only_parameters)


def _noise_in(strategies: Sequence[_Strategy], files: Sequence[_DrawsFile]) -> Array | None:
    """Return the noise in each cost and effect, which nevisim saves beside draws that hold it."""
    given = {column.heading: column for file in files for column in file.noise}
    if not given:
        return None
    outcomes = [each.cost for each in strategies] + [each.effect for each in strategies]
    for column in outcomes:
        if NOISE + column.heading not in given:
            raise InputError(
                f"{column.table.name} gives the noise in some costs and effects, but has no "
                f"'{NOISE}{column.heading}'. Add that column, or use the run's draws.csv."
            )
    noise = np.array([given[NOISE + column.heading].numbers() for column in outcomes])
    return noise.reshape(2, len(strategies), -1)


def _check_same_draws(files: Sequence[_DrawsFile]) -> None:
    first = files[0].table
    for file in files[1:]:
        if len(file.table.frame) != len(first.frame):
            raise InputError(
                f"{first.name} has {len(first.frame):,} draws, but {file.table.name} has "
                f"{len(file.table.frame):,}. Files given together must hold the same draws."
            )
    # Row numbers are not compared: R counts from 1, and pandas from 0.
    labelled = [(file.table, file.label) for file in files if file.label]
    for table, label in labelled[1:]:
        other, key = labelled[0]
        why = f"unlike that row of {other.name}. Put the draws of both files in the same order"
        table.refuse(label, table.text(label) != other.text(key), why)


def _check_distinct(columns: Sequence[_Column]) -> None:
    seen: dict[str, _Column] = {}
    for column in columns:
        if (first := seen.setdefault(column.heading, column)) is not column:
            raise InputError(
                f"{first.table.name} and {column.table.name} both have the column "
                f"'{column.typed}'. Files given together are set side by side, so name their "
                f"columns {COST}NAME and {EFFECT}NAME, each once. Put more draws in the same file."
            )


def _split(heading: str, position: str, word: str) -> re.Match[str] | None:
    return re.fullmatch(position.replace("WORD", word), heading, re.DOTALL)


def _strategies(columns: Sequence[_Column], files: str) -> list[_Strategy]:
    """By the first way of naming columns that gives strategies to compare."""
    namings = [(position, effect) for position in _POSITIONS for effect in _EFFECTS]
    found = {naming: _paired(columns, *naming) for naming in namings}
    position, effect = naming = max(namings, key=lambda each: min(len(found[each]), 2))
    strategies = found[naming]
    for first, second in zip(*(found[position, word] for word in _EFFECTS), strict=False):
        if first.cost is second.cost:
            raise InputError(
                f"{files} has both '{first.effect.typed}' and '{second.effect.typed}', so it is "
                f"unclear which is the effect of {first.name}. Rename or delete the other."
            )
    used = {column for each in strategies for column in (each.cost, each.effect)}
    for word, partner, letter in ((_COST, "effect", "c"), (effect, "cost", "e")):
        matches = {c: match for c in columns if (match := _split(c.heading, position, word))}
        in_use = {match["word"].lower() for column, match in matches.items() if column in used}
        for column, match in matches.items():
            # Beside effect_A, effect_B is half of a strategy, but eff_drug is a parameter.
            if column not in used and (match["word"].lower() in in_use or not strategies):
                start, end = match.span("word")
                wanted = column.heading[:start] + partner + column.heading[end:]
                raise InputError(
                    f"{column.table.name} has '{column.typed}' but no '{wanted}'. Add that column "
                    f"or its file. If it is a parameter, rename it '{letter}_{match['name']}'."
                )
    if not strategies:
        raise InputError(
            f"{files} needs the columns {COST}NAME and {EFFECT}NAME for each strategy. "
            f"It has: {', '.join(column.typed for column in columns)}."
        )
    return strategies


def _paired(columns: Sequence[_Column], position: str, effect: str) -> list[_Strategy]:
    """Names are matched as written, and then whatever their case, spaces and hyphens."""
    costs, effects = (
        {c: match["name"] for c in columns if (match := _split(c.heading, position, word))}
        for word in (_COST, effect)
    )
    pairs: dict[_Column, _Strategy] = {}
    for exact in (True, False):
        form = str if exact else column_name
        for cost, typed in costs.items():
            name = typed if exact else re.sub(f"{_UNIT}$", "", typed)
            alike = [column for column, other in effects.items() if form(other) == form(name)]
            if cost not in pairs and len(alike) == 1:
                pairs[cost] = _Strategy(name, cost, alike[0])
                del effects[alike[0]]
    return [pairs[cost] for cost in costs if cost in pairs]


def _is_increment(strategy: _Strategy, every: Sequence[_Strategy]) -> bool:
    """Whether columns such as Inc_Cost and Inc_Eff are only one strategy less another."""
    if not re.search(_INCREMENT, column_name(strategy.name)):
        return False
    effect = strategy.effect
    for one, other in permutations([each for each in every if each is not strategy], 2):
        costs_the_gap = _misfit(strategy.cost, one.cost, other.cost) < ROUNDING
        if not (costs_the_gap and other.cost.numbers().any()):
            continue
        # An effect may be a harm that is averted, and so run the other way.
        misfit = min(_misfit(effect, *way) for way in permutations([one.effect, other.effect]))
        if misfit < COARSE_ROUNDING:
            return True
        own, gap = effect.numbers(), one.effect.numbers() - other.effect.numbers()
        in_step = own.std() * gap.std() > 0 and abs(np.corrcoef(own, gap)[0, 1]) > IN_STEP
        if in_step or misfit < UNLIKE:
            raise InputError(
                f"In {strategy.cost.table.name}, {strategy.name} costs {one.name} less "
                f"{other.name}. If it is an increment, delete its columns. If not, rename it."
            )
    return False


def _misfit(gap: _Column, one: _Column, other: _Column) -> float:
    """How far a column is from one less another, as a share of their size."""
    pair = np.array([one.numbers(), other.numbers()])
    return float(np.abs(pair[0] - pair[1] - gap.numbers()).max() / (np.abs(pair).max() or 1))


def _refuse_unnamed_increment(strategies: Sequence[_Strategy], cost: Array, effect: Array) -> None:
    """If one strategy is the sum of two others, the numbers cannot say which is the increment."""
    some = np.array([cost, effect])[..., :DRAWS_COMPARED]
    margin = ROUNDING * some.std(axis=-1)
    for one, other in combinations(range(len(strategies) if some.shape[-1] > 2 else 0), 2):
        gaps = np.abs(some - (some[:, one] + some[:, other])[:, None]).max(axis=-1)
        matches = (gaps < margin[:, [one, other]].min(axis=1)[:, None]).all(axis=0)
        for total in np.flatnonzero(matches).tolist():
            names = [strategies[at].name for at in (total, one, other)]
            raise InputError(
                f"In {strategies[total].cost.table.name}, {names[0]} is the sum of {names[1]} and "
                f"{names[2]}, so one is an increment and not a strategy. Delete its columns."
            )


def _check_one_currency(costs: Sequence[_Column]) -> None:
    signs: list[str] = []
    for column in costs:
        if (cells := column.table.frame[column.key]).dtype == pl.String:
            found = cells.str.extract(CURRENCY_SIGN, 0).drop_nulls().unique(maintain_order=True)
            for sign in found:
                # A$ and $ may be one currency, but A$ and US$ are not.
                if other := next((s for s in signs if s not in sign and sign not in s), None):
                    why = f"but other costs are in {other}. Give every cost in one currency"
                    column.table.refuse(column.key, cells.str.contains(sign, literal=True), why)
                signs.append(sign)
