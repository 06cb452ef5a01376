from .page import View as View
from .provenance import CODE as CODE, LIBRARIES as LIBRARIES, versions as versions
from .result import Figures as Figures, Result as Result, drawings as drawings, report as report
from .run import Progress as Progress, Run as Run, no_progress as no_progress
from .style import (
    INK as INK,
    MARKERS as MARKERS,
    colours as colours,
    legend_below as legend_below,
    literal as literal,
    new_figure as new_figure,
)
from .wording import (
    INTERVALS as INTERVALS,
    counts_view as counts_view,
    differences_views as differences_views,
    estimates_view as estimates_view,
    number as number,
    ranking as ranking,
    rewards_view as rewards_view,
    with_interval as with_interval,
)
