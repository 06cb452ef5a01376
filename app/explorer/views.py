"""The page and its tabs as HTML. The templates escape all text, and every number in them comes
from `nevisim.Exploration`."""

import sys
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import jinja2
import polars as pl
from markupsafe import Markup
from matplotlib.ticker import MaxNLocator
from pydantic import BaseModel

from ...analysis.exploration import QUESTIONS, Consequences, Exploration, TableEditor, changes
from ...cohorts.errors import InputError
from ...cohorts.printable import printable, score_text
from ...policies.rewards import PER_VISIT
from .entries import SIDES, Side, field_id, number_text, range_text
from .one_patient import patient_view

Sides = Mapping[Side, Consequences]

COLUMNS = {"per_month_undetected": "each month in place", "per_recall": "each recall"}
ROWS_PER_PAGE = 25
ROOM = 2  # the curve's view reaches this many times the furthest point
INTERVALS = {
    "In under 6 months": range(6),
    "In 6 to 11 months": range(6, 12),
    "In 12 to 17 months": range(12, 18),
    "In 18 months or more": range(18, sys.maxsize),
}
EXCISIONS = {"melanomas_caught", "melanomas_averted", "benign_excised"}
MONITORING = {"melanomas_monitored", "benign_monitored"}


def _shown(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {"count": "{:,}".format, "score": score_text}
TEMPLATES.globals |= {"SIDES": SIDES, "field_id": field_id}


class Place(BaseModel):
    """Where the reader is within the tabs.

    Attributes:
        page: Of the differences, from 0.
        step: Which kind of patient to move on to, from `who`.
        everything: Whether to list all of the patient's lesions.
    """

    page: int = 0
    who: str | None = None
    lesion: str | None = None
    step: Literal["melanoma", "difference"] | None = None
    everything: bool = False


def page(exploration: Exploration) -> str:
    """Return the page, with its boxes and tabs still empty."""
    keys = [key.split(".") for key in exploration.base_cells if key != PER_VISIT]
    return TEMPLATES.get_template("page.html").render(
        exploration=exploration,
        base=exploration.base,
        questions=QUESTIONS if exploration.editor.takes_answers else {},
        classes=list(dict.fromkeys(kind for kind, _ in keys)),
        columns={column: COLUMNS.get(column, column) for _, column in keys},
        per_visit=PER_VISIT in exploration.base_cells,
    )


def boxes(exploration: Exploration, tables: Mapping[Side, dict[str, float]]) -> dict[str, Any]:
    """Return the text of every box, and for each question what may be typed."""
    editor, hints = exploration.editor, {}
    values: dict[str, str] = {}
    for side, cells in tables.items():
        values |= {field_id(side, key): number_text(value) for key, value in cells.items()}
        for question, answer in editor.answers(cells).items():
            box = field_id(side, question)
            values[box] = number_text(answer, 4)
            hints[box] = _allowed(editor, tuple(cells.items()), question)
    return {"values": values, "hints": hints}


@lru_cache(16)  # most updates leave at least one table as it was
def _allowed(editor: TableEditor, cells: tuple[tuple[str, float], ...], question: str) -> str:
    ends = editor.answer_range(dict(cells), question)
    return range_text(ends) if ends else "above 0"


def tab(exploration: Exploration, sides: Sides, name: str, place: Place) -> dict[str, Any]:
    """Return a tab's `html`, and the `place` that it shows."""
    if name == "outcomes":
        context = _outcomes(exploration, sides)
    elif name == "differences":
        place, context = _differences(sides, place)
    elif name == "patient":
        place, context = _patient(sides, place)
    else:
        context = {}
    html = TEMPLATES.get_template(f"{name}.html").render(exploration=exploration, **context)
    return {"html": html, "place": place.model_dump()}


def _outcomes(exploration: Exploration, sides: Sides) -> dict[str, Any]:
    arms = [(str(side), side.capitalize(), own) for side, own in sides.items()]
    if usual := exploration.usual_care:
        arms.append(("usual", "Usual care" if exploration.scenario else "Doctor alone", usual))
    found = changes(sides["patient"], sides["clinician"])
    changed = {change.measure for change in found}
    return {
        "arms": arms,
        "base": exploration.base,
        "changes": found,
        "only_monitoring": changed & MONITORING and not changed & EXCISIONS,
        "schedule": _schedule([own.asked for _, _, own in arms]),
        "curve": _curve(exploration.curve, [own.totals for _, _, own in arms]),
    }


def _schedule(asked: list[dict[int, float]]) -> dict[str, Any]:
    """The one interval that everybody has, or else rows with a cell for each arm."""
    intervals = {months for own in asked for months in own}
    if not intervals or (len(intervals) == 1 and all(asked)):
        return {"same": max(intervals, default=None), "rows": []}
    means = [f"{sum(m * s for m, s in own.items()):.1f}" if own else "never" for own in asked]
    rows = [("Months to it, on average", means)]
    for words, band in INTERVALS.items():
        shares = [sum(share for m, share in own.items() if m in band) for own in asked]
        rows.append((words, ["under 1%" if 0 < s < 0.01 else f"{s:.0%}" for s in shares]))
    return {"same": None, "rows": rows}


def _curve(curve: pl.DataFrame, totals: list[dict[str, Any]]) -> dict[str, Any]:
    """Ticks and points in percent of the plot. Matplotlib would take a third of an update."""
    names = "benign_excised", "melanomas_caught"
    line, points = curve.select(names).rows(), [[own[name] for name in names] for own in totals]
    furthest = max(across for across, _ in points)
    ends = (
        min(ROOM * furthest, max(across for across, _ in [*line, *points])),
        max(up for _, up in [*line, *points]),
    )
    locator = MaxNLocator(4, integer=True)
    ticks = [[int(tick) for tick in locator.tick_values(0, max(end, 1))] for end in ends]

    def placed(rows: list[Any]) -> list[tuple[float, float]]:
        right, top = (own[-1] for own in ticks)
        return [(round(100 * x / right, 2), round(100 - 100 * y / top, 2)) for x, y in rows]

    return {"across": ticks[0], "up": ticks[1], "line": placed(line), "points": placed(points)}


def _differences(sides: Sides, place: Place) -> tuple[Place, dict[str, Any]]:
    found = sides["clinician"].differences(sides["patient"])
    pages = -(-len(found) // ROWS_PER_PAGE)
    page = max(min(place.page, pages - 1), 0)
    context = {
        "found": found,
        "kinds": found.group_by("truth", "action", "other", maintain_order=True).len().rows(),
        "rows": found.slice(page * ROWS_PER_PAGE, ROWS_PER_PAGE).to_dicts(),
        "first": page * ROWS_PER_PAGE + 1,
        "page": page,
        "pages": pages,
    }
    return place.model_copy(update={"page": page}), context


def _patient(sides: Sides, place: Place) -> tuple[Place, dict[str, Any]]:
    clinician, patient = sides.values()
    found, who, lesion, notice = clinician.differences(patient), place.who or "", place.lesion, ""
    if place.step or place.who is None:
        differing = found["patient"].unique(maintain_order=True).to_list()
        among = differing if place.step == "difference" else clinician.with_melanoma
        if among:
            who, lesion = among[(among.index(who) + 1) % len(among) if who in among else 0], None
        elif place.step:
            notice = "There is no such patient."
    place = place.model_copy(update={"who": who, "lesion": lesion, "step": None})
    if not (who := who.strip()):
        return place, {"notice": notice or "Type a patient's id.", "view": None}
    try:
        view = patient_view(clinician, patient, found, who, lesion, everything=place.everything)
    except InputError as error:
        return place, {"notice": str(error), "view": None}
    return place.model_copy(update={"lesion": view.lesion}), {"notice": notice, "view": view}
