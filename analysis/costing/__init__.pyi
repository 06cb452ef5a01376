from .appraisal import (
    GAP_COLUMNS as GAP_COLUMNS,
    MEASURES as MEASURES,
    Appraisal as Appraisal,
    contrast as contrast,
)
from .frontier import FRONTIER as FRONTIER, frontier_table as frontier_table
from .history import History as History
from .ledger import (
    Ledger as Ledger,
    histories_of as histories_of,
    is_priced as is_priced,
    ledger_files as ledger_files,
    prices_for as prices_for,
    read_ledger as read_ledger,
    simulated_differences as simulated_differences,
    too_few_melanomas as too_few_melanomas,
)
from .money import (
    Units as Units,
    item_label as item_label,
    ranked as ranked,
    style_for as style_for,
)
from .pricing import ITEMS as ITEMS, price as price
