from .provenance import CODE as CODE, LIBRARIES as LIBRARIES, versions as versions
from .result import Figures as Figures, Result as Result, drawings as drawings, report as report
from .run import Progress as Progress, Run as Run, no_progress as no_progress
from .standings import Ranking as Ranking
from .style import (
    INK as INK,
    MARKERS as MARKERS,
    cloud as cloud,
    colours as colours,
    legend_below as legend_below,
    literal as literal,
    new_figure as new_figure,
)
from .terms import TERMS as TERMS, Glossary as Glossary, named_in as named_in
from .view import (
    GAP as GAP,
    View as View,
    column_groups as column_groups,
    unbroken_pieces as unbroken_pieces,
)
from .wording import (
    INTERVALS as INTERVALS,
    counts_view as counts_view,
    differences_views as differences_views,
    estimates_view as estimates_view,
    in_detail as in_detail,
    listed as listed,
    number as number,
    rewards_view as rewards_view,
    style_for as style_for,
    with_interval as with_interval,
)
