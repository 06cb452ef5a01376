from .appraisal import (
    GAP_COLUMNS as GAP_COLUMNS,
    MEASURES as MEASURES,
    Appraisal as Appraisal,
    contrast as contrast,
    mean_gap as mean_gap,
    rare_case as rare_case,
)
from .budget import budget_impact as budget_impact
from .figures import (
    GREY as GREY,
    budget_figure as budget_figure,
    costs_figure as costs_figure,
    explain_bars as explain_bars,
    label_axis as label_axis,
    name_rows as name_rows,
    plane_figure as plane_figure,
    what_if_figure as what_if_figure,
)
from .frontier import frontier_table as frontier_table
from .ledger import (
    Ledger as Ledger,
    histories_of as histories_of,
    is_priced as is_priced,
    ledger_files as ledger_files,
    read_ledger as read_ledger,
    run_in_notes as run_in_notes,
    simulated_differences as simulated_differences,
    too_few_melanomas as too_few_melanomas,
)
from .wording import (
    Units as Units,
    cea_view as cea_view,
    increments_view as increments_view,
    item_label as item_label,
    items_shown as items_shown,
    ranked as ranked,
    tied as tied,
    verdict as verdict,
    with_net_benefit as with_net_benefit,
)
