from functools import partial
from pathlib import Path
from typing import Annotated, Unpack

from typer import Option

from ...analysis.interface import EconomicsKeywords
from .. import options

_research = partial(Option, rich_help_panel="What to study next")


def economics(
    scenario: options.Scenario = None,
    policy: options.Policies = None,
    wtp: Annotated[
        list[float] | None,
        Option(help="Willingness to pay for a QALY. Repeatable: the first leads."),
    ] = None,
    draws: options.Draws = None,
    draw_patients: options.DrawPatients = None,
    evppi: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Also value learning these parameters together. Repeatable."),
    ] = None,
    draw_option: options.DrawOptions = None,
    evsi: Annotated[
        list[str] | None,
        _research(
            metavar="A:DESIGN",
            help="Value a study of a parameter, or of two as A,B. "
            "The design is binomial, poisson or normal=SD. Repeatable.",
        ),
    ] = None,
    trial: Annotated[
        list[str] | None,
        _research(
            metavar="OUTCOMES",
            help="Simulate a two-arm trial in each draw, and value these outcomes, "
            "such as benign_excised,invasive_melanomas. Repeatable.",
        ),
    ] = None,
    sample_size: Annotated[
        list[int] | None,
        _research(metavar="N", help="Of each arm. Repeatable. Default: five from 50 to 1,000."),
    ] = None,
    trial_arm: Annotated[
        list[str] | None,
        _research(metavar="STRATEGY", help="Twice, the control first, if there are over two."),
    ] = None,
    trial_years: Annotated[
        float | None, _research(metavar="N", help="The trial's length. Default: 3.")
    ] = None,
    population: Annotated[
        float | None, _research(metavar="N", help="New patients a year whom the decision affects.")
    ] = None,
    decision_years: Annotated[
        int | None, _research(metavar="N", help="For how long it does. Default: 10.")
    ] = None,
    population_discount: Annotated[
        float | None, _research(metavar="RATE", help="Of later patients. Default: as for effects.")
    ] = None,
    study_cost: Annotated[
        list[float] | None,
        _research(metavar="COST", help="Fixed cost: once, or once for each study."),
    ] = None,
    participant_cost: Annotated[
        list[float] | None,
        _research(metavar="COST", help="More for each participant, given likewise."),
    ] = None,
    what_if: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="Compare with this setting changed. Repeatable."),
    ] = None,
    versus: Annotated[
        Path | None, Option(metavar="SCENARIO", help="Compare with this second scenario.")
    ] = None,
    from_run: Annotated[
        Path | None, Option(metavar="DIR", help="Price an earlier --out again, without simulating.")
    ] = None,
    from_draws: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Analyse any model's costs and effects, by draw. Repeatable."),
    ] = None,
    out: options.Out = None,
    **keywords: Unpack[EconomicsKeywords],
) -> None:
    """Costs, QALYs and ICERs of strategies; --draws adds parameter uncertainty."""
    changes = options.pairs(what_if, "--what-if")

    from ...analysis.economics import economics
    from ..terminal import deliver, progress_bar

    with progress_bar() as progress:
        keywords["progress"] = progress
        result = economics(
            scenario,
            policy,
            wtp=wtp,
            draws=draws,
            draw_patients=draw_patients,
            evppi=[[name.strip() for name in group.split(",")] for group in evppi or []],
            draw_options=options.option_distributions(draw_option),
            evsi=evsi,
            trial=trial,
            sample_size=sample_size,
            trial_arms=trial_arm,
            trial_years=trial_years,
            population=population,
            decision_years=decision_years,
            population_discount=population_discount,
            study_cost=study_cost,
            participant_cost=participant_cost,
            versus=versus,
            what_if=changes,
            from_run=from_run,
            from_draws=from_draws,
            **keywords,
        )
    deliver(result, out)
