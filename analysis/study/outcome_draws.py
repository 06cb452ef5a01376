"""Clinical outcomes under each draw of the uncertain settings, for a result to include."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...simulator.generated import Group, Record
from ..execution import Runner
from ..outcomes import PEOPLE
from ..reporting import View, listed, with_interval
from ..statistics import without_noise
from .draw_runs import draw_parts, means_and_noise, over_draws
from .study import Study

FEW_DRAWS = 200  # each end of a range then rests on five of them
OUTCOMES = {  # the words for each, and its number format
    "melanomas_in_situ": ("melanomas found in situ", ",.1f"),
    "melanomas_over_1mm": ("melanomas over 1 mm", ",.1f"),
    "melanoma_deaths": ("deaths from melanoma", ",.1f"),
    "benign_excised": ("needless excisions", ",.0f"),
    "visits": ("visits", ",.0f"),
}

Counts = Callable[[Record, Group], Mapping[str, Array]]  # tallies by name, and then by patient


@dataclass(frozen=True)
class OutcomeDraws:
    """Outcomes for 1,000 patients. The arrays' axes are outcome, strategy and draw."""

    strategies: list[str]
    comparator: str
    parameters: dict[str, Array]
    patients: int  # in each draw
    noisy: Array  # as simulated
    noise: Array  # by outcome: the covariance between strategies that patients' noise gives

    @classmethod
    def run(
        cls,
        counts: Counts,
        study: Study,
        comparator: str,
        values: dict[str, Array],
        draws: int,
        patients: int,
        runner: Runner,
    ) -> Self:
        study, parts = (
            study.under({"cohort.patients": patients}),
            draw_parts(values, draws, patients),
        )
        found = over_draws(partial(_one_draw, counts), study, parts, runner, "Simulating draws")
        shape = len(OUTCOMES), len(study.specs)
        noise = np.einsum("oaob->oab", found["noise"].mean(axis=0).reshape(*shape, *shape))
        noisy = found["means"].T.reshape(*shape, -1)
        return cls(list(study.specs), comparator, values, patients, noisy, noise)

    @property
    def count(self) -> int:
        return int(self.noisy.shape[-1])

    @cached_property
    def _cleaned(self) -> Array:
        values = np.array(list(self.parameters.values()))
        pairs = zip(self.noisy, self.noise, strict=True)
        return np.array([without_noise(outcome, noise, values) for outcome, noise in pairs])

    @cached_property
    def summary(self) -> pl.DataFrame:
        """Means and the middle 95% of draws: of each strategy, and then less its `comparator`."""
        old, rows = self.strategies.index(self.comparator), []
        for measure, cleaned, noisy in zip(OUTCOMES, self._cleaned, self.noisy, strict=True):
            for at, name in enumerate(self.strategies):
                kinds: list[tuple[str | None, Array, Array]] = [
                    (None, cleaned[at].clip(0), noisy[at])
                ]
                if at != old:
                    gaps = cleaned[at] - cleaned[old], noisy[at] - noisy[old]
                    kinds.append((self.comparator, *gaps))
                for comparator, clean, seen in kinds:
                    error = seen.std(ddof=1) / self.count**0.5
                    ends = np.quantile(clean, [0.025, 0.975])
                    rows.append((name, comparator, measure, seen.mean(), *ends, error))
        schema = dict.fromkeys(["policy", "comparator", "measure"], str)
        numbers = dict.fromkeys(["mean", "low", "high", "monte_carlo_error"], float)
        return pl.DataFrame(rows, {**schema, **numbers}, orient="row")

    def tables(self) -> dict[str, pl.DataFrame]:
        each = pl.concat(
            pl.DataFrame({"draw": np.arange(1, self.count + 1)}).with_columns(
                policy=pl.lit(name),
                **dict(zip(OUTCOMES, self._cleaned[:, at], strict=True)),
                **self.parameters,
            )
            for at, name in enumerate(self.strategies)
        )
        return {"across_draws.csv": self.summary, "outcome_draws.csv": each}

    def findings(self) -> list[str]:
        """Say which of each strategy's differences from the comparator hold in nearly all draws."""
        sentences = []
        for own in self.summary.drop_nulls("comparator").partition_by("policy"):
            clear, unclear, drowned = [], [], []
            for measure, mean, low, high, error in own.drop("policy", "comparator").rows():
                words, style = OUTCOMES[measure]
                sure = (low > 0 or high < 0) and abs(mean) > 2 * error
                if sure and self._rests_on_cleaning(measure, own["policy"][0]):
                    drowned.append(words)
                elif sure:
                    amount = with_interval([abs(mean), *sorted(map(abs, (low, high)))], style)
                    clear.append(f"{amount} {'more' if mean > 0 else 'fewer'} {words}")
                else:
                    unclear.append(words)
            parts = [listed(clear)] if clear else []
            parts += [f"no sure change in {listed(unclear)}"] if unclear else []
            said = f"gives {PEOPLE:,} patients {', and '.join(parts)}, against" if parts else ""
            sentence = (
                f"Across {self.count:,} draws of the uncertain settings, {own['policy'][0]} "
                f"{said or 'is compared with'} {self.comparator}."
            )
            if drowned:
                sentence += f" Each draw needs more patients to judge {listed(drowned)}."
            sentences.append(sentence)
        return sentences

    def _rests_on_cleaning(self, measure: str, strategy: str) -> bool:
        """Whether a range excludes 0 only once noise, which was most of its spread, is removed."""
        at = list(OUTCOMES).index(measure)
        new, old = map(self.strategies.index, (strategy, self.comparator))
        noisy, clean = (each[at, new] - each[at, old] for each in (self.noisy, self._cleaned))
        low, high = np.quantile(noisy, [0.025, 0.975])
        return bool(low <= 0 <= high and clean.var() < noisy.var() / 2)

    def basis(self) -> str:
        few = f" With under {FEW_DRAWS} draws, those ranges are rough." * (self.count < FEW_DRAWS)
        return (
            f"Only the figures across draws allow for doubt about settings. Each draw sets "
            f"{len(self.parameters)} of them and follows {self.patients:,} new patients, with the "
            "policies as fitted for the base case. Its ranges hold the middle 95% of draws, once "
            f"those patients' noise is taken out.{few}"
        )

    def views(self) -> list[View]:
        views, rows = [], self.summary
        for title, shown, sign in (
            ("Outcomes", rows.filter(pl.col("comparator").is_null()), ""),
            (f"Differences from {self.comparator}", rows.drop_nulls("comparator"), "+z"),
        ):
            cells: dict[str, dict[str, str]] = {}
            for name, measure, *ends in shown["policy", "measure", "mean", "low", "high"].rows():
                words, style = OUTCOMES[measure]
                cell = with_interval(ends, sign + style)
                cells.setdefault(name, {"Policy": name})[words.capitalize()] = cell
            title += f" across {self.count:,} draws, for {PEOPLE:,} patients"
            caption = "In brackets: the middle 95% of draws. The numbers are in across_draws.csv."
            views += [View(title, pl.DataFrame(list(cells.values())), caption)] if cells else []
        return views


def _one_draw(counts: Counts, study: Study, draw: int, threads: int | None) -> dict[str, Array]:
    def measure(group: Group) -> Array:
        found = [counts(group.follow(strategy), group) for strategy in study.strategies.values()]
        return np.array([float(PEOPLE) * each[name] for name in OUTCOMES for each in found])

    return means_and_noise(study, measure, draw, threads)
