"""The explorer page. Every number on it comes from `nevisim.Exploration`."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from htmltools import Tag, tags
from shiny import App, Inputs, Outputs, Session, reactive, render, ui

from ...analysis.exploration import Consequences, Exploration
from ...cohorts.errors import InputError
from . import html

SIDES = {"clinician": "Clinician", "patient": "Patient"}
OPENING_ANSWERS = {"patient": {"excisions": 30}}  # an example, so that the two sides differ
CAUTION = "This is a research model. It is not advice for any person's care."


def page_app(exploration: Exploration) -> App:
    """Return the Shiny app, with a table for each of `SIDES`."""
    exploration.plot({"": exploration.base})  # the first visitor should not wait for the curve
    layout = _layout(exploration)

    def server(inputs: Inputs, outputs: Outputs, session: Session) -> None:
        sides = {side: _side(exploration, side, inputs, outputs) for side in SIDES}
        _comparison(exploration, sides, inputs, outputs)

    return App(layout, server)


def _opening(
    exploration: Exploration, side: str
) -> tuple[dict[str, float], dict[str, float | None]]:
    """A side's first cells and answers."""
    if not exploration.takes_answers:
        return exploration.base_cells, {}
    answers: dict[str, float | None] = {
        name: OPENING_ANSWERS.get(side, {}).get(name) for name in html.QUESTIONS
    }
    asked = any(answers.values())
    return exploration.answered(*answers.values()) if asked else exploration.base_cells, answers


def _layout(exploration: Exploration) -> Tag:
    base = exploration.base
    kind = "simulated" if base.result.simulated else "recorded"
    size = f"{base.totals['patients']:,} {kind} patients"

    def pair(content: Callable[[str], Any], noun: str = "") -> Tag:
        cards = [
            tags.section(tags.h2(name + noun), content(side), class_=side)
            for side, name in SIDES.items()
        ]
        return tags.div(cards, class_="pair")

    def edit(side: str) -> list[Any]:
        editor = html.editor(side, *_opening(exploration, side))
        return [editor, ui.output_ui(f"{side}_problem"), ui.output_text(f"{side}_advice")]

    def download(side: str) -> list[Any]:
        command = exploration.command(f"{side}.csv")
        return [
            ui.download_button(f"{side}_file", f"Download {side}.csv"),
            tags.pre(command, id=f"{side}_command"),
        ]

    outcomes = (
        pair(lambda side: ui.output_ui(f"{side}_people")),
        tags.div(ui.output_ui("tallies"), ui.output_ui("curve"), class_="pair"),
    )
    chooser = tags.div(
        ui.input_text("who", "Patient id", next(iter(base.with_melanoma), "")),
        ui.input_action_button("next_melanoma", "Next with a melanoma"),
        ui.input_action_button("next_difference", "Next where the tables differ"),
        ui.input_checkbox("everything", "List every lesion"),
        class_="chooser",
    )
    histories = pair(lambda s: ui.output_ui(f"{s}_history"))
    files = [tags.p("Each command gives the numbers on this page, from the downloaded files.")]
    if exploration.scenario_file():
        files.append(tags.p(ui.download_button("scenario_file", "Download scenario.toml")))
    return ui.page_fluid(
        tags.head(
            tags.style(Path(__file__).with_name("explorer.css").read_text("utf-8")),
            tags.link(rel="icon", href="data:,"),
        ),
        tags.header(
            tags.h1("What should a skin check weigh?"),
            tags.p(
                f"{size}, {base.span}, under the policy ",
                tags.code(exploration.policy),
                ". ",
                tags.strong(CAUTION),
            ),
        ),
        pair(edit, "'s table"),
        ui.navset_underline(
            ui.nav_panel("Outcomes", *outcomes),
            ui.nav_panel("Differences", ui.output_ui("differences")),
            ui.nav_panel("One patient", chooser, ui.output_ui("who_problem"), histories),
            ui.nav_panel("Download", *files, pair(download)),
        ),
        tags.footer(
            tags.details(
                tags.summary("Data and assumptions"),
                tags.ul([tags.li(n) for n in base.result.notes()]),
            )
        ),
        title="nevisim explore",
        lang="en",
    )


def _side(
    exploration: Exploration, side: str, inputs: Inputs, outputs: Outputs
) -> Callable[[], Consequences]:
    """One table's editor. Return its consequences, which a bad entry leaves as they were."""
    shown = reactive.value(exploration.base)
    bad_cell, bad_answer = reactive.value(""), reactive.value("")

    @reactive.effect(priority=1)
    def follow() -> None:
        cells = {key: inputs[html.cell_id(side, key)]() for key in exploration.base_cells}
        try:
            shown.set(exploration.under(cells))
            bad_cell.set("")
        except InputError as error:
            bad_cell.set(f"The outcomes are still those of the last good table. {error}")

    if exploration.takes_answers:
        answers = [inputs[f"{side}_{name}"] for name in html.QUESTIONS]

        @reactive.effect
        @reactive.event(*answers, ignore_none=False, ignore_init=True)
        def fill_in() -> None:
            try:
                cells = exploration.answered(*(answer() for answer in answers))
            except InputError as error:
                bad_answer.set(str(error).replace("_", " ").capitalize())
                return
            bad_answer.set("")
            for key, value in cells.items():
                ui.update_numeric(html.cell_id(side, key), value=value)

    @outputs(id=f"{side}_problem")
    @render.ui
    def problem() -> Any:
        return [html.problem(message) for message in (bad_answer(), bad_cell()) if message]

    @outputs(id=f"{side}_advice")
    @render.text
    def advice() -> str:
        return shown().advice

    @outputs(id=f"{side}_people")
    @render.ui
    def people() -> Any:
        return html.icon_arrays(shown().of_100, shown().span)

    @outputs(id=f"{side}_file")
    @render.download_button(filename=f"{side}.csv")
    def file() -> Iterator[str]:
        yield shown().rewards.to_frame().write_csv()

    return shown


def _comparison(
    exploration: Exploration,
    sides: dict[str, Callable[[], Consequences]],
    inputs: Inputs,
    outputs: Outputs,
) -> None:
    clinician, patient = sides.values()

    @reactive.calc
    def disagreements() -> Any:
        return clinician().differences(patient())

    @render.ui
    def tallies() -> Any:
        rows = [
            (name, count, patient().tallies[name]) for name, count in clinician().tallies.items()
        ]
        return html.table(
            [f"Of all {clinician().totals['patients']:,}", *SIDES.values()], rows, "counts"
        )

    @render.ui
    def curve() -> Any:
        figure = exploration.plot({SIDES[side]: shown() for side, shown in sides.items()})
        return html.picture(figure, "Melanomas caught against benign excisions, for each table")

    @render.ui
    def differences() -> Any:
        return html.differences(disagreements(), list(SIDES.values()))

    @render.download_button(filename="scenario.toml")
    def scenario_file() -> Iterator[str]:
        yield exploration.scenario_file() or ""

    def step(patients: Sequence[str]) -> None:
        after = patients.index(inputs.who()) + 1 if inputs.who() in patients else 0
        if patients:
            ui.update_text("who", value=patients[after % len(patients)])
        else:
            ui.notification_show("There is no such patient.")

    @reactive.effect
    @reactive.event(inputs.next_melanoma)
    def next_melanoma() -> None:
        step(clinician().with_melanoma)

    @reactive.effect
    @reactive.event(inputs.next_difference)
    def next_difference() -> None:
        step(disagreements()["patient"].unique(maintain_order=True).to_list())

    @reactive.calc
    def histories() -> dict[str, Any]:
        who, everything = inputs.who().strip(), inputs.everything()
        try:
            return {
                "clinician": clinician().history(who, patient(), everything=everything),
                "patient": patient().history(who, clinician(), everything=everything),
            }
        except InputError as error:
            return {"problem": str(error)}

    @render.ui
    def who_problem() -> Any:
        return html.problem(histories()["problem"]) if "problem" in histories() else None

    def show_history(side: str) -> None:
        drawn: list[Any] = []  # the last events, and how they looked

        @outputs(id=f"{side}_history")
        @render.ui
        def history() -> Any:
            if (events := histories().get(side)) is None:
                return None
            if not (drawn and events.equals(drawn[0])):
                words = "This patient's lesions, with the decision at each visit"
                picture = html.picture(sides[side]().plot_history(events), words)
                drawn[:] = events, picture, html.history(events)
            return drawn[1:]

    for side in SIDES:
        show_history(side)
