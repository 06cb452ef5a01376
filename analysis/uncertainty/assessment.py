"""The two kinds of doubt about a ranking: uncertain parameters, and too few patients."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, hypot

import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.scenario import DEFAULT, converted_prices, doubt_about, field_of
from ..costing import Appraisal, Units, too_few_melanomas
from ..reporting import Run, View, style_for
from ..statistics import MonteCarloEstimate, estimate
from ..study import Parameter
from .probabilistic import PsaSample
from .research import Research
from .result import DrawsAnalysis

LEAD_COLUMNS = {
    "strategy": str,
    "comparator": str,
    "net_benefit_lead": float,
    "monte_carlo_error": float,
    "lead_low": float,  # the lower end of its 95% interval
}


@dataclass(frozen=True)
class PsaPlan:
    """The parameter values of a probabilistic sensitivity analysis, drawn before any work."""

    draws: int
    parameters: dict[str, Parameter]
    values: dict[str, Array]  # each parameter's, by draw
    groups: dict[str, list[str]]  # of parameters, whose EVPPI is wanted
    redrawn: int  # draws that were impossible, and so were made again
    held: list[str]  # uncertain, but not drawn
    research: Research


@dataclass(frozen=True)
class Uncertainty:
    """A finished probabilistic sensitivity analysis, beside its base case."""

    plan: PsaPlan
    sampled: PsaSample
    base: Appraisal
    more_notes: list[str]

    @property
    def too_small(self) -> str | None:
        """Why the draws cannot measure their Monte Carlo error, and what would help."""
        if self.sampled.noise is None:
            return self.base.ledger.too_small
        if too_few_melanomas(self.base.ledger.scenario, self.sampled.patients * self.plan.draws):
            return "these patients have too few melanomas. Use more draws."
        return None

    @property
    def independent_units(self) -> str:
        """What there should be more of, to shrink the error."""
        return (
            f"{self.base.ledger.independent_units} and draws"
            if self.sampled.noise is None
            else "draws"
        )

    def analysis(self, wtp: Sequence[float], units: Units, run: Run) -> DrawsAnalysis:
        """Return what the draws say about the decision, and about further research."""
        sampled, plan = self.sampled, self.plan
        return DrawsAnalysis(
            sampled.draws, wtp, plan.groups, units, run, sampled.noisy, plan.research
        )

    def leads(self, best: str, others: list[str]) -> pl.DataFrame:
        """How far the best strategy leads each other, and what that varies with."""
        sampled, wtp, rows = self.sampled, self.base.wtp, []
        noisy, clean = (
            dict(zip(draws.strategies, draws.net_benefit(wtp), strict=True))
            for draws in (sampled.noisy, sampled.draws)
        )
        for other in others:
            lead = estimate(noisy[best] - noisy[other])
            noise: float | None = sampled.noise_variance(best, other, wtp) ** 0.5
            if sampled.noise is None:  # one cohort's noise is in every draw, and does not cancel
                cohort = self.base.gap(best, other, "net_benefit")
                lead, noise = _with_noise_of(lead, cohort), cohort.error
            if self.too_small:
                lead = MonteCarloEstimate(lead.value)
            spread = (clean[best] - clean[other]).std(ddof=1)
            rows.append((best, other, lead.value, lead.error, lead.low, spread, noise))
        columns = LEAD_COLUMNS | {"parameter_sd": float, "noise_sd": float}
        return pl.DataFrame(rows, columns, orient="row")

    def notes(self) -> list[str]:
        plan, sampled = self.plan, self.sampled
        how = f"Every draw prices the same {self.base.ledger.patients:,} patients."
        if sampled.noise is not None:
            twice = " in each of two runs of the clinic" * self.base.ledger.limited
            how = (
                f"Each draw follows {sampled.patients:,} new patients{twice}, with the policies "
                "as fitted for the base case. Their noise is taken out of the draws' spread."
            )
        joint = sum(bool(given.distribution.file) for given in plan.parameters.values())
        way = f"{joint} of them jointly from a calibration" if joint else "independently"
        notes = [f"{len(plan.parameters)} settings are drawn, {way}. {how}"]
        if "scores.auc" in plan.parameters and self.base.ledger.scenario.scores.auc is None:
            notes.append(
                "The classifier's AUC is drawn from the sampling error of the fitted scores. That "
                "leaves out how it would do on other patients, or with other cameras."
            )
        if plan.held:
            notes.append(f"A stored run cannot vary, and keeps fixed: {', '.join(plan.held)}.")
        if plan.redrawn > 0.01 * plan.draws:
            notes.append(
                f"{plan.redrawn:,} draws were impossible (such as better survival at a later "
                "stage) and were made again, which moves those settings' means."
            )
        return notes + self.more_notes

    def view(self) -> View:
        rows, converted = [], converted_prices(self.base.ledger.scenario)
        for key, parameter in self.plan.parameters.items():
            fitted = parameter.distribution.base_value is None  # to the scores, by nevisim
            default = fitted or DEFAULT.uncertainty.get(key) == parameter.distribution
            default |= key.removeprefix("economics.") in converted
            doubt = doubt_about(field_of(parameter.setting)) if parameter.setting else None
            source = doubt.source if default and doubt else "set by the user"
            source = "calibrated" if parameter.distribution.file and not default else source
            low, high = (parameter.distribution.quantile(share) for share in (0.025, 0.975))
            style = style_for([high - low], 2)
            rows.append(
                (key, str(parameter.distribution), f"{low:{style}} to {high:{style}}", source)
            )
        columns = ["Setting", "Distribution", "Middle 95%", "Source of the spread"]
        return View("Uncertain settings", pl.DataFrame(rows, columns, orient="row"), detail=True)


def _with_noise_of(lead: MonteCarloEstimate, cohort: MonteCarloEstimate) -> MonteCarloEstimate:
    """Independent errors add in quadrature, and so do the margins below their values."""
    below = hypot(*(0 if each.low is None else each.value - each.low for each in (lead, cohort)))
    error = hypot(lead.error or 0, cohort.error or 0)
    return MonteCarloEstimate(lead.value, lead.value - below if below else None, None, error)


def base_leads(base: Appraisal, best: str, others: list[str]) -> pl.DataFrame:
    gaps = {other: base.gap(best, other, "net_benefit") for other in others}
    rows = [(best, other, gap.value, gap.error, gap.low) for other, gap in gaps.items()]
    return pl.DataFrame(rows, LEAD_COLUMNS, orient="row")


def ranking_sentence(leads: pl.DataFrame, units: Units, too_small: str | None, more: str) -> str:
    """Whether the Monte Carlo error is small enough to trust the winner. `more` would shrink it."""
    if leads["net_benefit_lead"][0] == 0 and not leads["monte_carlo_error"][0]:
        return "They give the same net benefit in every patient."
    too_large = "The Monte Carlo error is too large to rank"
    if too_small or leads["monte_carlo_error"].has_nulls():
        return f"{too_large} the strategies: {too_small or f'use more {more}.'}"
    unclear = leads.filter(pl.col("lead_low") < 0)
    best, other, lead, error, low = (unclear if len(unclear) else leads).row(0)[:5]
    gap = (
        f"{units.money(lead)} a patient, with a Monte Carlo standard error of {units.money(error)}"
    )
    if unclear.is_empty():
        return f"{best} leads {other} by {gap}: small enough to rank them."
    times = (2 * (lead - low) / lead) ** 2 if lead > 0 else float("inf")
    advice = f" Try {max(ceil(times), 2)} times as many {more}." if times < 1000 else ""
    return f"{too_large} {best} against {other}: it leads by {gap}.{advice}"
