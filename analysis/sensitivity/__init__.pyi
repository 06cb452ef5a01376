from .api import sweep as sweep
from .cells import named_cells as named_cells, with_cells as with_cells
from .points import LARGEST as LARGEST
from .studies import (
    AnyStudy as AnyStudy,
    has_several_visits as has_several_visits,
    prepare_study as prepare_study,
    under_table as under_table,
)
