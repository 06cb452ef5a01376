"""The tables of an economic report, worded for people. Each names the file with its numbers."""

from dataclasses import replace

import polars as pl

from ...cohorts.scenario import Scenario
from ..costing import Units, item_label, items_shown
from ..outcomes import PEOPLE
from ..reporting import View, listed, number, with_interval
from .sentences import BUDGET_YEARS, clinic

NOISE = "In brackets: 95% Monte Carlo intervals, where the run is large enough to give them."
UNDISCOUNTED = {
    "cost_undiscounted": ("Cost", ",.0f"),
    "effect_undiscounted": ("QALYs", ".4f"),
    "life_years_undiscounted": ("Life-years", ".4f"),
    "melanoma_death_risk": ("Die of melanoma", ".2%"),
    "visits_per_patient": ("Visits", ".1f"),
    "recalls_per_patient": ("Recalls", ".1f"),
    "excisions_per_patient": ("Excisions", ".2f"),
}
CHANGES = {
    "effect": ("QALYs", "+z,.1f"),
    "melanoma_deaths": ("Deaths from melanoma", "+z,.1f"),
    "early_melanomas": ("Found early", "+z,.1f"),
    "late_melanomas": ("Found late", "+z,.1f"),
    "excisions": ("Excisions", "+z,.0f"),
    "visits": ("Visits and recalls", "+z,.0f"),
}
LEADS = {
    "net_benefit_lead": "Lead",
    "monte_carlo_error": "Its Monte Carlo error",
    "parameter_sd": "SD from parameters",
    "noise_sd": "SD of one cohort's noise",
}


def filed(view: View, file: str) -> View:
    """Return the view, with a caption that ends by naming its file."""
    return replace(view, caption=f"{view.caption} The numbers are in {file}.".strip())


def changes_view(changes: pl.DataFrame, units: Units) -> View:
    columns = {"cost": (units.heading("Cost"), "+z,.0f")} | CHANGES
    rows: dict[str, dict[str, str]] = {}
    for name, measure, *ends in changes["strategy", "measure", "value", "low", "high"].rows():
        heading, style = columns[measure]
        rows.setdefault(name, {"Strategy": name})[heading] = with_interval(ends, style)
    title = f"What changes against {changes['comparator'][0]}, for {PEOPLE:,} patients"
    caption = (
        "A melanoma is found early if it is reported as in situ or stage IA, and late at any "
        f"higher stage, whoever finds it and whenever. Costs and QALYs are discounted. {NOISE}"
    )
    return filed(View(title, pl.DataFrame(list(rows.values())), caption, lead=True), "outcomes.csv")


def threshold_view(prices: pl.DataFrame, units: Units, interval: str, file: str) -> View:
    rows = [
        {
            "Strategy": name,
            "Against": other,
            "Willingness to pay": f"{wtp:,.10g}",
            "Fee used": number(fee, ",.2f"),
            "Highest fee": with_interval(ends, ",.2f"),
        }
        for name, other, wtp, fee, *ends in prices.rows()
    ]
    caption = (
        "The fee for each visit or recall at which the two have the same net benefit, after any "
        f"set-up and licence. Below 0, the AI would not pay even if it were free. {interval}"
    )
    title = units.heading("Threshold price of the AI")
    return filed(View(title, pl.DataFrame(rows), caption), file)


def best_by_subgroup_view(subgroups: pl.DataFrame) -> View:
    rows = []
    for own in subgroups.partition_by("factor", "subgroup"):
        best = own.filter(best=True).row(0, named=True)
        rivals = own.filter(may_be_best=True, best=False)["strategy"].to_list()
        days = best["routine_interval_days"]
        rows.append(
            {
                "Subgroup": subgroup_name(best["factor"], best["subgroup"]),
                "Patients": f"{best['share']:.0%}",
                "Highest net benefit": best["strategy"],
                "Days between visits": "none fixed" if days is None else f"{days:,}",
                "Cannot be told from": listed(rivals) if rivals else "",
            }
        )
    caption = (
        "Age and nevi are those at entry. The AI's set-up and licence are paid in full if any "
        "subgroup has it, so it is chosen only where those subgroups' gains together cover them."
    )
    return filed(View("The best strategy for whom", pl.DataFrame(rows), caption), "subgroups.csv")


def subgroups_view(subgroups: pl.DataFrame, units: Units) -> View:
    rows: dict[str, dict[str, str]] = {}
    first, columns = subgroups["comparator"][0], ("incremental_net_benefit", "low", "high")
    for row in subgroups.filter(pl.col("strategy") != first).iter_rows(named=True):
        name, gain = subgroup_name(row["factor"], row["subgroup"]), [row[part] for part in columns]
        # The trailing space keeps a strategy that is called "Subgroup" apart.
        heading = row["strategy"] + " " * (row["strategy"] == "Subgroup")
        rows.setdefault(name, {"Subgroup": name})[heading] = with_interval(gain, "+z,.0f")
    title = units.heading(f"Net benefit a patient over {first}, by subgroup")
    return filed(View(title, pl.DataFrame(list(rows.values())), NOISE), "subgroups.csv")


def subgroup_name(factor: str, subgroup: str) -> str:
    return f"{factor.capitalize()}: {subgroup}"


def stratification_view(values: pl.DataFrame, units: Units) -> View:
    rows = [
        {"Choosing by": factor, units.heading("Gain a patient"): with_interval(ends, "+z,.0f")}
        for factor, *ends in values["factor", "value", "low", "high"].rows()
    ]
    caption = (
        "Net benefit over the best single strategy. Both are chosen on some patients and judged "
        f"on others, so choosing on noise shows as no gain, or as a loss. {NOISE}"
    )
    view = View("The value of choosing by subgroup", pl.DataFrame(rows), caption)
    return filed(view, "stratification.csv")


def undiscounted_view(summary: pl.DataFrame) -> View:
    columns = {
        heading: [number(value, style) for value in summary[name]]
        for name, (heading, style) in UNDISCOUNTED.items()
    }
    frame = pl.DataFrame({"Strategy": summary["policy"], **columns})
    return filed(View("Undiscounted, for each patient", frame), "summary.csv")


def breakdown_view(breakdown: pl.DataFrame, units: Units) -> View:
    wide = breakdown.pivot("item", index="strategy", values="cost")
    columns = {item_label(item): list(map(number, wide[item])) for item in items_shown(breakdown)}
    frame = pl.DataFrame({"Strategy": wide["strategy"], **columns})
    return filed(View(units.heading("Discounted cost for each patient"), frame), "breakdown.csv")


def budget_view(budget: pl.DataFrame, scenario: Scenario, units: Units) -> View:
    shown = budget.filter(pl.col("year") <= BUDGET_YEARS)
    first, *others = shown.partition_by("strategy")
    rows = [[f"{first['strategy'][0]} (whole cost)", *map(number, first["cost"])]]
    rows += [[o["strategy"][0], *(number(v, "+z,.0f") for v in o["impact"])] for o in others]
    caption = "Undiscounted. Later rows are differences from the first"
    if error := shown.select(pl.max("standard_error")).item():
        caption += f", with Monte Carlo standard errors of up to {error:,.0f}"
    if others and min(scenario.economics.uptake) < 1:
        rows.append(["Patients switched", *(f"{share:.0%}" for share in others[0]["uptake"])])
    if len(shown) < len(budget):
        caption += f". The first {BUDGET_YEARS} of {budget['year'][-1]} years are shown"
    frame = pl.DataFrame(rows, ["Strategy", *(f"Year {y}" for y in first["year"])], orient="row")
    title = units.heading(f"Budget impact for {clinic(scenario)}")
    return filed(View(title, frame, caption + "."), "budget.csv")


def net_benefit_view(benefits: pl.DataFrame, units: Units) -> View:
    wide = benefits.pivot("wtp", index="strategy", values="incremental_net_benefit")
    columns = {
        f"At {float(gains.name):,.15g}": [number(gain, "+z,.0f") for gain in gains]
        for gains in wide.drop("strategy")
    }
    title = units.heading(f"Net benefit over {benefits['comparator'][0]}")
    frame = pl.DataFrame({"Strategy": wide["strategy"], **columns})
    return filed(View(title, frame, "By willingness to pay for a QALY."), "net_benefit.csv")


def leads_view(leads: pl.DataFrame, units: Units) -> View:
    columns = {heading: [number(v) for v in leads[name]] for name, heading in LEADS.items()}
    title = units.heading(f"Noise and uncertainty in the lead of {leads['strategy'][0]}")
    frame = pl.DataFrame({"Over": leads["comparator"], **columns})
    return filed(View(title, frame), "monte_carlo.csv")
