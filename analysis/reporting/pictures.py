"""A result's figures as SVG: one for a file or a wide screen, and another for a phone."""

import io
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Self

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PHONE_INCHES = 3.5  # at which 8-point text is over 10 pixels high on a screen 360 pixels wide
MOST_VECTOR_BYTES = 300_000  # past this, the points are stored as a picture inside the SVG


class Drawing(NamedTuple):
    """A figure's name and title, and its two pictures."""

    name: str
    title: str
    svg: bytes
    phone_svg: bytes

    @classmethod
    def of(cls, name: str, draw: Callable[[], "Figure"]) -> Self:
        from .layout import fitted

        figure = draw()
        title = figure.get_suptitle().replace("\\$", "$") or name
        return cls(name, title, _svg(fitted(figure)), _svg(fitted(draw(), PHONE_INCHES)))


def _svg(figure: "Figure") -> bytes:
    from .layout import settle

    settle(figure)
    content = _saved(figure)
    if len(content) <= MOST_VECTOR_BYTES:
        return content
    for axes in figure.axes:
        for data in *axes.lines, *axes.collections:
            data.set_rasterized(True)
    return min(content, _saved(figure), key=len)


def _saved(figure: "Figure") -> bytes:
    from matplotlib import rc_context

    from .layout import any_script

    content = io.BytesIO()
    # With fixed ids and no date, one run gives one file.
    with rc_context({"svg.hashsalt": "nevisim", "svg.fonttype": "none"}), any_script():
        figure.savefig(content, format="svg", dpi=150, metadata={"Date": None})
    return content.getvalue()
