"""The explorer's requests. The page holds both tables, and the server remembers nothing of them.

Each handler works in the server's one thread, so requests take turns with the `Exploration`.
"""

from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import Literal

import polars as pl
from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from ...analysis.exploration import Consequences, Exploration
from ...cohorts.errors import InputError
from ..runs import as_csv
from . import views
from .entries import SIDES, Side, Upload, field_id, loaded, opening_cells, settle

LARGEST_REQUEST = 2_000_000  # bytes: a file of 1 MB, which the page sends in base 64
STATIC = {"explorer.js": "text/javascript", "explorer.css": "text/css"}


class PageState(BaseModel):
    """All that the page remembers.

    Attributes:
        tables: Each side's last good cells. A side that has none gets its opening table.
        typed: The text of each box that has not been accepted yet, by the box's id.
    """

    tables: dict[Side, dict[str, float]] = {}
    typed: dict[str, str] = {}
    upload: Upload | None = None
    tab: Literal["outcomes", "differences", "patient", "download"] = "outcomes"
    place: views.Place = views.Place()


class Explorer:
    """Answers one `Exploration`'s page."""

    def __init__(self, exploration: Exploration) -> None:
        self.exploration = exploration
        self.opening = {side: opening_cells(exploration, side) for side in SIDES}
        self.page = views.page(exploration)
        self.view(PageState())  # the first visitor should not wait for the curve or usual care

    def app(self) -> Starlette:
        async def view(request: Request) -> Response:
            if int(request.headers.get("content-length", LARGEST_REQUEST)) >= LARGEST_REQUEST:
                return PlainTextResponse("That is too large for a reward table.", 413)
            return self.view(PageState.model_validate_json(await request.body()))

        async def download(request: Request) -> Response:
            state = PageState.model_validate_json(request.query_params.get("state", "{}"))
            return self.download(request.path_params["name"], state)

        async def refuse(request: Request, error: Exception) -> Response:
            known = isinstance(error, InputError)
            return PlainTextResponse(str(error) if known else "The request was not valid.", 400)

        static = [
            Route(f"/{name}", _always(files(__package__).joinpath(name).read_text("utf-8"), kind))
            for name, kind in STATIC.items()
        ]
        routes = [
            Route("/", _always(self.page, "text/html")),
            Route("/alive", _always("", "text/plain")),
            Route("/view", view, methods=["POST"]),
            Route("/download/{name}", download),
            *static,
        ]
        refusals = dict.fromkeys([InputError, ValidationError], refuse)
        return Starlette(routes=routes, exception_handlers=refusals)

    def view(self, state: PageState) -> Response:
        """Take the entries, and give the tables, every box's text and message, and the open tab."""
        exploration, tables = self.exploration, self._tables(state)
        messages: dict[str, str] = {}
        names = [*exploration.editor.answers(exploration.base_cells), *exploration.base_cells]
        for side in SIDES:
            name_of = {field_id(side, name): name for name in names}
            typed = {name_of[box]: text for box, text in state.typed.items() if box in name_of}
            if state.upload and state.upload.side == side:
                try:
                    tables[side], typed = loaded(exploration, state.upload), {}
                except InputError as error:
                    messages[f"{side}_load"] = str(error)
            tables[side], refused = settle(exploration, tables[side], typed)
            messages |= {field_id(side, name): message for name, message in refused.items()}
        answer = {
            "tables": tables,
            "messages": messages,
            **views.boxes(exploration, tables),
            **views.tab(exploration, self._followed(tables), state.tab, state.place),
        }
        return JSONResponse(answer)

    def download(self, name: str, state: PageState) -> Response:
        sides = self._followed(self._tables(state))
        if name == "scenario.toml":
            text = self.exploration.scenario_file()
        elif name == "differences.csv":
            clinician, patient = sides.values()
            rows = clinician.differences(patient).with_columns(
                simulated=pl.lit(clinician.result.simulated)
            )
            text = as_csv(rows.rename({"action": "clinician_action", "other": "patient_action"}))
        else:
            tables = {f"{side}.csv": own.rewards.to_frame() for side, own in sides.items()}
            text = as_csv(tables[name]) if name in tables else None
        if text is None:
            return PlainTextResponse("There is no such file.", 404)
        saved_as = {"content-disposition": f'attachment; filename="{name}"'}
        return Response(text, media_type="application/octet-stream", headers=saved_as)

    def _tables(self, state: PageState) -> dict[Side, dict[str, float]]:
        tables = self.opening | state.tables
        return {side: self.exploration.editor.completed(tables[side]) for side in SIDES}

    def _followed(self, tables: dict[Side, dict[str, float]]) -> dict[Side, Consequences]:
        return {side: self.exploration.under(cells) for side, cells in tables.items()}


def _always(content: str, kind: str) -> Callable[[Request], Awaitable[Response]]:
    async def respond(request: Request) -> Response:
        return Response(content, media_type=kind)

    return respond
