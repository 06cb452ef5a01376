"""The pieces of the explorer page. Users' text is always escaped."""

import io
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

import polars as pl
from htmltools import HTML, Tag, TagList, tags
from matplotlib.figure import Figure
from shiny import ui

from ...cohorts.printable import printable, score_text

QUESTIONS = {
    "excisions": "How many needless excisions would you accept to find one melanoma early?",
    "recalls": "How many extra checks of a mole would you accept to avoid one needless excision?",
}
COLUMNS = {"per_month_undetected": "each month in place", "per_recall": "each recall"}
MOST_ROWS = 200


def cell_id(side: str, key: str) -> str:
    return f"{side}_{key.replace('.', '_')}"


def editor(side: str, cells: Mapping[str, float], answers: Mapping[str, Any]) -> Tag:
    """The questions, then the table. Its actions run down, so that it fits a phone."""
    classes, columns = (list(dict.fromkeys(key.split(".")[at] for key in cells)) for at in (0, 1))

    def cell(kind: str, column: str) -> Tag:
        key = f"{kind}.{column}"
        shown = int(cells[key]) if cells[key].is_integer() else cells[key]
        label = tags.span(f"{kind}, {COLUMNS.get(column, column)}", class_="visually-hidden")
        return tags.td(ui.input_numeric(cell_id(side, key), label, shown, step=0.1))

    rows = [
        tags.tr(
            tags.th(COLUMNS.get(column, column), scope="row"), [cell(k, column) for k in classes]
        )
        for column in columns
    ]
    questions = [
        tags.div(
            ui.input_numeric(f"{side}_{name}", QUESTIONS[name], answer, min=0), class_="question"
        )
        for name, answer in answers.items()
    ]
    head = tags.thead(tags.tr(tags.th("Reward"), [tags.th(kind, scope="col") for kind in classes]))
    return tags.div(questions, tags.table(head, tags.tbody(rows), class_="rewards"))


def icon_arrays(of_100: pl.DataFrame, span: str) -> TagList:
    arrays = []
    for (topic,), kinds in of_100.group_by("topic", maintain_order=True):
        rows = kinds["kind", "words", "share", "people"].rows()
        icons = [tags.i(class_=kind) for kind, _, _, people in rows for _ in range(people)]
        legend = [
            tags.li(
                tags.i(class_=kind),
                tags.span(tags.b("Under 1" if share and not people else people), " ", words),
            )
            for kind, words, share, people in rows
        ]
        picture = tags.div(icons, class_="icons", aria_hidden="true")
        arrays.append(
            tags.figure(tags.figcaption(str(topic)), picture, tags.ul(legend), class_="array")
        )
    return TagList(tags.h3(f"Of 100 people like these, {span}"), tags.div(arrays, class_="arrays"))


def table(headings: Sequence[str], rows: Iterable[Sequence[Any]], style: str = "") -> Tag:
    def text(cell: Any) -> str:
        return "" if cell is None else printable(f"{cell:,}" if isinstance(cell, int) else cell)

    head = tags.thead(tags.tr([tags.th(heading, scope="col") for heading in headings]))
    # As one string: a tag for each cell would take a good part of the page's second.
    lines = ("".join(f"<td>{escape(text(cell))}</td>" for cell in row) for row in rows)
    body = tags.tbody(HTML("".join(f"<tr>{line}</tr>" for line in lines)))
    return tags.div(tags.table(head, body, class_=f"table table-sm {style}"), class_="scrolls")


def differences(found: pl.DataFrame, sides: Sequence[str]) -> TagList:
    if found.is_empty():
        return TagList(tags.p("The two tables decide alike on every lesion."))
    kinds = found.group_by("truth", "action", "other", maintain_order=True).len()
    rows = [
        (*row, score_text(score))
        for *row, score in found.head(MOST_ROWS)
        .select("patient", "lesion", "truth", "action", "other", "day", "score")
        .rows()
    ]
    return TagList(
        tags.p(
            f"They decide differently on {len(found):,} lesions of {found['patient'].n_unique():,} "
            "patients. Each lesion counts once, at the first visit where they part."
        ),
        table(["Truth", *sides, "Lesions"], kinds.rows(), "narrow"),
        tags.h3(
            f"The first {len(rows):,}, cancers first" if len(found) > len(rows) else "Each lesion"
        ),
        table(["Patient id", "Lesion", "Truth", *sides, "Day", "Score"], rows, "parted"),
    )


def history(events: pl.DataFrame) -> Tag:
    def why(row: dict[str, Any]) -> str:
        return f"{row['event'].capitalize()}: score {score_text(row['score'])}. {row['why']}"

    rows = [
        (
            row["lesion"],
            row["day"],
            row["action"] or row["event"],
            row["truth"],
            row["why"] and why(row),
        )
        for row in events.to_dicts()
    ]
    return table(["Lesion", "Day", "Decision", "Truth", "Why"], rows, "history")


def picture(figure: Figure, words: str) -> Tag:
    content = io.BytesIO()
    figure.savefig(content, format="svg")
    return tags.img(
        src=f"data:image/svg+xml;base64,{b64encode(content.getvalue()).decode()}", alt=words
    )


def problem(message: str) -> Tag:
    return tags.div(printable(message), class_="alert alert-danger", role="alert")
