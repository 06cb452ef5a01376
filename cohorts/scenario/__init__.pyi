from .currencies import (
    BUILT_IN_MONEY as BUILT_IN_MONEY,
    THRESHOLD as THRESHOLD,
    converted_prices as converted_prices,
    left_behind as left_behind,
    own_amounts as own_amounts,
)
from .distributions import (
    Z_95 as Z_95,
    Distribution as Distribution,
    limits as limits,
    read_distribution as read_distribution,
)
from .natural_history import Stages as Stages, Survival as Survival
from .perception import ChangeRates as ChangeRates, Doctor as Doctor, Scores as Scores
from .posterior import (
    BUILT_IN as BUILT_IN,
    POSTERIOR as POSTERIOR,
    remember as remember,
    rounded_mean as rounded_mean,
)
from .prices import PRICE_INDEX as PRICE_INDEX, PRICE_YEAR as PRICE_YEAR, Economics as Economics
from .scenario import (
    CAPACITIES as CAPACITIES,
    DAYS_PER_MONTH as DAYS_PER_MONTH,
    DAYS_PER_YEAR as DAYS_PER_YEAR,
    MOST_NEVI as MOST_NEVI,
    MOST_PATIENTS as MOST_PATIENTS,
    MOST_YEARS as MOST_YEARS,
    NO_GROUP as NO_GROUP,
    ClinicSettings as ClinicSettings,
    Preferences as Preferences,
    Scenario as Scenario,
)
from .scenario_files import (
    DEFAULT as DEFAULT,
    FILE_SETTINGS as FILE_SETTINGS,
    OWN_SCORES as OWN_SCORES,
    SETTINGS as SETTINGS,
    ScenarioSource as ScenarioSource,
    changed as changed,
    described as described,
    field_of as field_of,
    own_key as own_key,
    own_settings as own_settings,
    read_scenario as read_scenario,
    scenario_argument as scenario_argument,
    scenario_inputs as scenario_inputs,
    settings_of as settings_of,
    to_toml as to_toml,
    value_of as value_of,
    with_file as with_file,
    with_own as with_own,
)
from .settings import ASSUMPTION as ASSUMPTION, doubt_about as doubt_about
