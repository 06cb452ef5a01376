"""What further research would be worth, as tables and in words, for a result to include."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import hypot
from typing import Any

import polars as pl

from ...cohorts.scenario import Z_95
from ..costing import Units
from ..reporting import Figures, View, number
from .draws import Draws
from .evppi import Gain, fits, gain_of
from .evsi import evsi
from .research import Research

EVSI_COLUMNS = {"study": str, "sample_size": int, "wtp": float, "evsi": float}
EVSI_COLUMNS |= {"standard_error": float, "ceiling": float, "participants": int}
TRIVIAL = 1e-9  # of the EVPI: no more than rounding
SAMPLES = {"binomial": "observations", "poisson": "units of follow-up", "normal": "measurements"}


@dataclass(frozen=True)
class ResearchValue:
    """Each table is empty unless what it needs was asked for."""

    research: Research
    draws: Draws  # as simulated: regression removes the noise by itself
    evpi: dict[float, float]  # by willingness to pay, of which the first leads
    evppi: pl.DataFrame
    units: Units

    @property
    def _wtp(self) -> float:
        return next(iter(self.evpi))

    @cached_property
    def evsi(self) -> pl.DataFrame:
        """Each study's value for one person, by its size and the willingness to pay."""
        rows = [
            (name, size, wtp, min(max(gain.value, 0), most), gain.error, most, arms * size)
            for name, arms, wtp, most, gains in self._gains()
            for size, gain in zip(self.research.sizes, gains, strict=True)
        ]
        return self._for_population(pl.DataFrame(rows, EVSI_COLUMNS, orient="row"))

    def _gains(self) -> Iterator[tuple[str, int, float, float, Sequence[Gain]]]:
        """Each study's name, arms, willingness to pay, most that it can be worth, and values."""
        research, values, thresholds = self.research, self.draws.parameters, list(self.evpi)
        for study in research.studies:
            evppi = self.evppi.filter(parameters=" + ".join(study.parameters))
            most = dict(evppi["wtp", "evppi"].rows())
            found = fits(self.draws, [values[name] for name in study.parameters], thresholds)
            for wtp, fit in zip(thresholds, found, strict=True):
                # Where the EVPI has capped the EVPPI, every size gives way in proportion.
                share = most[wtp] / (gain_of(fit).value or 1)
                gains = [
                    Gain(share * value, error)
                    for value, error in evsi(study, values, fit, research.sizes)
                ]
                yield study.name, len(study.parameters), wtp, most[wtp], gains
        for name, outcomes in research.trial_outcomes.items():
            assert research.trial is not None
            by_wtp = research.trial.evsi(outcomes, self.draws, thresholds)
            for wtp, gains in zip(thresholds, by_wtp, strict=True):
                yield name, 2, wtp, self.evpi[wtp], gains

    def _for_population(self, table: pl.DataFrame) -> pl.DataFrame:
        research, people, design = self.research, self.research.people, self.research.trial_design
        if people is None:
            return table

        def by_study(value: Callable[[str], float]) -> pl.Series:
            return pl.Series(list(map(value, table["study"])), dtype=pl.Float64)

        delays = dict.fromkeys(research.trial_outcomes, design.years if design else 0)
        served = by_study(lambda name: people.after(delays.get(name, 0)))
        table = table.with_columns(people=served, population_evsi=served * table["evsi"])
        if not research.costs:
            return table
        cost = by_study(lambda name: research.costs[name][0])
        cost += by_study(lambda name: research.costs[name][1]) * table["participants"]
        return table.with_columns(
            study_cost=cost,
            enbs=table["population_evsi"] - cost,
            enbs_standard_error=served * table["standard_error"],
        )

    @cached_property
    def population_evpi(self) -> pl.DataFrame:
        """The EVPI, and then each EVPPI, for everyone whom the decision affects."""
        if self.research.people is None:
            return pl.DataFrame()
        rows = [(wtp, "all", evpi) for wtp, evpi in self.evpi.items()]
        rows += self.evppi["wtp", "parameters", "evppi"].rows()
        schema = {"wtp": float, "parameters": str, "per_person": float}
        people = self.research.people.after(0)
        return pl.DataFrame(rows, schema, orient="row").with_columns(
            people=people, population=people * pl.col("per_person")
        )

    @cached_property
    def trial_power(self) -> pl.DataFrame:
        """The virtual trial's power for every outcome that it counts, by its size."""
        return self.research.trial.power() if self.research.trial else pl.DataFrame()

    def tables(self) -> dict[str, pl.DataFrame]:
        return {
            "evsi.csv": self.evsi,
            "trial_power.csv": self.trial_power,
            "population_evpi.csv": self.population_evpi,
        }

    def findings(self) -> list[str]:
        sentences, money = [], self.units.money
        if people := self.research.people:
            sentences.append(
                f"If the decision is made for {people.yearly:,.10g} new patients a year for "
                f"{_years(people.years)}, perfect information would be worth "
                f"{money(_rounded(self.evpi[self._wtp] * people.after(0)))} in all (the population "
                "EVPI). In this model, no study that costs more could pay for itself."
            )
        for rows in self.evsi.filter(wtp=self._wtp).partition_by("study"):
            pays = "enbs" in rows.columns and (rows["enbs"] > 0).any()
            row = rows.sort("enbs" if pays else "sample_size").row(-1, named=True)
            sentences.append(self._worth(row) + self._pays(row, rows) + self._power(row))
        return sentences + self._choice()

    def _choice(self) -> list[str]:
        """Which of several studies comes first, if it clearly pays for itself."""
        if len(self.research.costs) < 2:
            return []
        best = self.evsi.filter(wtp=self._wtp).sort("enbs").unique("study", keep="last")
        first, second = best.sort("enbs", descending=True).to_dicts()[:2]
        if first["enbs"] <= Z_95 * first["enbs_standard_error"]:
            return []
        error = hypot(first["enbs_standard_error"], second["enbs_standard_error"])
        close = f" Its lead over {second['study']} may be chance."
        return [
            f"Of these studies, {first['study']} with {first['sample_size']:,} in each arm has the "
            "highest expected net benefit of sampling."
            + close
            * (first["enbs"] - second["enbs"] <= Z_95 * error)
        ]

    def _named(self, name: str, size: int) -> str:
        design = self.research.trial_design
        if design and name in self.research.trial_outcomes:
            return (
                f"A virtual trial of {design.arms[1]} against {design.arms[0]}, with {size:,} "
                f"patients in each arm for {_years(design.years)}, that reports "
                f"{' and '.join(map(self._outcome, self.research.trial_outcomes[name]))},"
            )
        study = next(study for study in self.research.studies if study.name == name)
        return (
            f"A study of {' and '.join(study.parameters)} with {size:,} {SAMPLES[study.design]}"
            + " of each" * (len(study.parameters) > 1)
        )

    @staticmethod
    def _outcome(name: str) -> str:
        from .virtual_trial import OUTCOMES

        return OUTCOMES[name]

    def _worth(self, row: dict[str, Any]) -> str:
        study, money = self._named(row["study"], row["sample_size"]), self.units.money
        value = f"{money(row['evsi'])} a person, with a standard error of "
        value += money(row["standard_error"])
        if row["evsi"] < TRIVIAL * self.evpi[self._wtp] or not row["evsi"]:
            return f"{study} would not change the decision in these draws, so its EVSI is 0."
        if row["evsi"] <= Z_95 * row["standard_error"]:
            return f"{study} has no value that these draws can tell from zero: its EVSI is {value}."
        return f"{study} is expected to improve the decision by {value} (its EVSI)."

    def _pays(self, row: dict[str, Any], rows: pl.DataFrame) -> str:
        """What one size of a study, among all its `rows`, is worth to the population."""

        def money(amount: float) -> str:
            return self.units.money(_rounded(amount))

        if "people" not in row:
            return ""
        if not row["people"]:
            return " It would end too late for any of the patients whom the decision affects."
        if "enbs" not in row:
            return f" For all whom it could still serve, that is {money(row['population_evsi'])}."
        cost = self.units.money(row["study_cost"])
        words = (
            f" At a cost of {cost}, its expected net benefit of sampling is {money(row['enbs'])}"
        )
        margin, several = Z_95 * pl.col("enbs_standard_error"), len(rows) > 1
        if row["enbs"] > 0:
            words += f", the highest of the {len(rows)} sizes tried" * several
            if row["enbs"] > Z_95 * row["enbs_standard_error"]:
                return f"{words}, so in this model it is expected to pay for itself."
            return f"{words}, but more draws are needed to be sure that it would pay for itself."
        affordable = pl.col("study_cost") < pl.col("people") * self.evpi[self._wtp]
        unsure = len(rows.filter(affordable, pl.col("enbs") + margin > 0)) > 0
        words += ", so it is not expected to pay for itself" + ", nor at any size tried" * several
        return f"{words}." + " More draws are needed to be sure of that." * unsure

    def _power(self, row: dict[str, Any]) -> str:
        if not (outcomes := self.research.trial_outcomes.get(row["study"])):
            return ""
        here = self.trial_power.filter(sample_size=row["sample_size"])
        powers = dict(here["outcome", "power"].rows())
        listed = ", and ".join(f"{powers[name]:.0%} for {self._outcome(name)}" for name in outcomes)
        return f" Its power, the chance that it finds a difference, is {listed}."

    def views(self) -> list[View]:
        return [*self._evsi_views(), *self._power_views()]

    def _evsi_views(self) -> list[View]:
        here, heading = self.evsi.filter(wtp=self._wtp), self.units.heading
        amounts = {
            "evsi": heading("EVSI per person"),
            "standard_error": "Standard error",
            "ceiling": "Most possible",
            "population_evsi": "For the population",
            "study_cost": "Study's cost",
            "enbs": "Net benefit of sampling",
        }
        columns = {"Study": here["study"], "In each arm": list(map(number, here["sample_size"]))}
        for name in filter(here.columns.__contains__, amounts):
            columns[amounts[name]] = [number(v, self.units.money_style) for v in here[name]]
        title = f"What each study would be worth, at {self.units.rate(self._wtp)}"
        caption = (
            "The most possible is the EVPPI of the study's parameters, or for a trial the EVPI. "
            "A value within two standard errors of 0 may be noise. The numbers are in evsi.csv."
        )
        return [View(title, pl.DataFrame(columns), caption)] if len(here) else []

    def _power_views(self) -> list[View]:
        if (design := self.research.trial_design) is None:
            return []
        rows = [
            {
                "Outcome": self._outcome(own["outcome"][0]).capitalize(),
                "Control": number(100 * own["control_mean"][-1], ",.1f"),
                "Other arm": number(100 * own["intervention_mean"][-1], ",.1f"),
                **{f"Power, {n:,}": f"{p:.0%}" for n, p in own["sample_size", "power"].rows()},
            }
            for own in self.trial_power.partition_by("outcome")
        ]
        title = f"Virtual trial of {design.arms[1]} against {design.arms[0]}"
        caption = (
            f"Mean counts for 100 participants over {_years(design.years)}, and the power by the "
            "size of each arm. With no true difference, a trial finds one up to 5% of the time. "
            "The numbers are in trial_power.csv."
        )
        return [View(title, pl.DataFrame(rows), caption)]

    def notes(self) -> list[str]:
        notes = []
        if len(self.evsi):
            notes.append(
                "A study is valued as if it had no bias, and as if the decision then followed it. "
                "Doubt that the draws leave out, such as about the model's structure, adds nothing."
            )
        if people := self.research.people:
            notes.append(
                f"Later patients are discounted at {100 * people.discount_rate:g}% a year, which "
                f"leaves {people.after(0):,.0f} in all."
                + " A study of a parameter is taken to report at once."
                * bool(self.research.studies)
                + " A trial serves only those who enter after it ends." * bool(self.research.trial)
            )
        return notes

    def figures(self) -> Figures:
        from .figures import research_figure

        here, simulated = self.evsi.filter(wtp=self._wtp), self.draws.simulated
        if here.is_empty():
            return {}
        return {"evsi": lambda: research_figure(here, self.units, simulated)}


def _years(years: float) -> str:
    return f"{years:g} year{'s' * (years != 1)}"


def _rounded(amount: float) -> float:
    """An estimate for a population has no more than three digits that mean anything."""
    return float(f"{amount:.3g}")
