from .healthy_life import annuity as annuity
from .history import PROFILE as PROFILE, History as History, Service as Service
from .pricing import (
    BATCHES as BATCHES,
    FIXED as FIXED,
    FIXED_ITEMS as FIXED_ITEMS,
    ITEMS as ITEMS,
    PatientValues as PatientValues,
    price as price,
    yearly_costs as yearly_costs,
)
from .strategy_prices import prices_for as prices_for
