"""Prices in another currency or year: the defaults are converted by a stated rate, or refused."""

from collections.abc import Collection, Mapping
from typing import Any

from ..errors import InputError
from .distributions import Distribution
from .prices import CURRENCY, PRICE_YEAR, Economics
from .scenario import Scenario
from .settings import ASSUMPTION

AMOUNT_ENDINGS = ("_cost", "_fee")
PRICES = [name for name in Economics.model_fields if name.endswith(AMOUNT_ENDINGS)]
RATE, THRESHOLD = "economics.conversion_rate", "economics.willingness_to_pay"
BUILT_IN_MONEY = f"{PRICE_YEAR} {CURRENCY}"
_BUILT_IN = Scenario()

NICE = "England's National Institute for Health and Care Excellence"
BASE_CASE = "economics.base_case"
BASE_CASES: dict[str, dict[str, tuple[Any, str]]] = {  # each setting's value and source
    "england": {
        "economics.currency": ("£", "the base case for England"),
        "economics.price_year": (PRICE_YEAR, "the base case for England"),
        RATE: (0.5, "assumption, after the World Bank's purchasing power parities for 2023"),
        THRESHOLD: (25_000, f"the lower end of £25,000 to £35,000: {NICE}"),
        "economics.cost_discount_rate": (0.035, NICE),
        "economics.effect_discount_rate": (0.035, NICE),
        "economics.utility_by_age": ("uk-norms", "Ara and Brazier 2010, Value Health 13:509"),
    }
}


def in_one_currency(before: Scenario, after: Scenario, given: Collection[str]) -> Scenario:
    """Return a changed scenario with its default prices converted. `given` names what was set.

    Raises:
        InputError: If an amount would keep its number under another currency or year.
    """
    old, new = before.economics, after.economics
    if RATE in after.uncertainty:
        raise InputError(f"{RATE} is a choice, not an unknown. Give it a plain value.")
    if (old.money, old.conversion_rate) == (new.money, new.conversion_rate):
        return after
    rate = new.conversion_rate if RATE in given else None  # the last rate was for other money
    # A printed scenario spells out the defaults, so being given does not make a price one's own.
    defaults = [
        name
        for name in PRICES
        if (
            _is_default(after, name, 1)
            if f"economics.{name}" in given
            else _is_default(before, name, old.conversion_rate or 1)
        )
    ]
    if old.money != new.money:
        _refuse_left_behind(before, new, given, defaults)
    update: dict[str, Any] = {"conversion_rate": rate}
    uncertainty = dict(after.uncertainty)
    if new.money == BUILT_IN_MONEY:
        if rate not in (None, 1):
            raise InputError(f"{RATE} needs another economics.currency or economics.price_year.")
    elif rate is None:
        if defaults == ["photography_cost"] and "economics.photography_cost" not in given:
            # 0.1.0 had no such price, so its scenarios cannot have set it.
            update[defaults.pop()] = 0.0
            del uncertainty["economics.photography_cost"]
        if defaults:
            raise InputError(
                f"The scenario is in {new.money}, but these default prices are in "
                f"{BUILT_IN_MONEY}: {', '.join(defaults)}. Set {RATE} to what one of those dollars "
                f"is worth in {new.money}, or give each price. For England, set "
                f"{BASE_CASE}=england instead of the currency."
            )
    elif THRESHOLD not in given and new.canonical_currency != old.canonical_currency:
        update["willingness_to_pay"] = _times(old.willingness_to_pay, rate)
    elif THRESHOLD not in given and _threshold_is_converted(before):
        update["willingness_to_pay"] = _times(_BUILT_IN.economics.willingness_to_pay, rate)
    for name in defaults:
        uncertainty[f"economics.{name}"] = default = _default(name, rate or 1)
        update[name] = default.mean
    prices = Economics(**dict(new) | update)
    return after.model_copy(update={"economics": prices, "uncertainty": uncertainty})


def _threshold_is_converted(scenario: Scenario) -> bool:
    """Whether it is the Australian default times the rate, and not a country's own."""
    prices, built_in = scenario.economics, _BUILT_IN.economics
    converted = _times(built_in.willingness_to_pay, prices.conversion_rate or 0)
    return (
        prices.canonical_currency != built_in.canonical_currency
        and prices.willingness_to_pay == converted
        and THRESHOLD not in local_sources(scenario)
    )


def _refuse_left_behind(
    before: Scenario, new: Economics, given: Collection[str], defaults: list[str]
) -> None:
    """The user's own amounts are never converted, so they cannot outlast their currency."""
    old = before.economics
    own = [f"economics.{name}" for name in PRICES if name not in defaults and getattr(old, name)]
    chosen = old.willingness_to_pay != _BUILT_IN.economics.willingness_to_pay
    if old.canonical_currency != new.canonical_currency and (chosen or old.conversion_rate):
        own.append(THRESHOLD)
    left = [key for key in own if key not in given]
    if "strategies" not in given:
        left += own_amounts(before.strategies)
    if left:
        raise left_behind(left, old, new)


def own_amounts(strategies: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Name each amount of money, other than 0, that a strategy has as its own."""
    return [
        f"{key} of {name}"
        for name, settings in strategies.items()
        for key, value in settings.items()
        if key.endswith(AMOUNT_ENDINGS) and value not in (0, "0")
    ]


def left_behind(amounts: list[str], old: Economics, new: Economics) -> InputError:
    """Return the refusal to read these amounts in another currency or year."""
    return InputError(
        f"These were set in {old.money}, and only default prices are converted: "
        f"{', '.join(amounts)}. Give them in {new.money}, in the same place as the currency."
    )


def converted_prices(scenario: Scenario) -> list[str]:
    """Name the prices that are Australian defaults, times the scenario's conversion rate."""
    prices = scenario.economics
    if prices.conversion_rate is None or prices.money == BUILT_IN_MONEY:
        return []
    return [name for name in PRICES if _is_default(scenario, name, prices.conversion_rate)]


def local_sources(scenario: Scenario) -> dict[str, str]:
    """The source of each setting that was converted, or that a country's base case gave."""
    prices, sources = scenario.economics, {}
    for name in converted_prices(scenario):
        field = Economics.model_fields[name]
        sources[f"economics.{name}"] = (
            f"converted from {CURRENCY}{field.default:,.10g} at {prices.conversion_rate:g}, "
            f"not a local price; {field.description}"
        )
    if prices.canonical_currency != _BUILT_IN.economics.canonical_currency and (
        prices.willingness_to_pay == _BUILT_IN.economics.willingness_to_pay
    ):
        sources[THRESHOLD] = "as given in the scenario, and not converted"
    for case in BASE_CASES.values():
        if prices.currency == case["economics.currency"][0]:
            sources |= {
                key: source
                for key, (value, source) in case.items()
                if getattr(prices, key.removeprefix("economics.")) == value
            }
    return sources


def _is_default(scenario: Scenario, name: str, rate: float) -> bool:
    """A round price may be anyone's own, so that counts only with the default's distribution."""
    key = f"economics.{name}"
    if key not in _BUILT_IN.uncertainty:  # nothing by default, in any currency
        return False
    default, distribution = _default(name, rate), scenario.uncertainty.get(key)
    published = Economics.model_fields[name].description != ASSUMPTION
    same = getattr(scenario.economics, name) == default.mean
    return distribution == default or (distribution is None and published and same)


def _default(name: str, rate: float) -> Distribution:
    given = _BUILT_IN.uncertainty[f"economics.{name}"]
    scaled = {"mean": _times(given.mean, rate), "sd": _times(given.sd or 0, rate)}
    return given.model_copy(update=scaled)


def _times(amount: float, rate: float) -> float:
    return float(f"{amount * rate:.10g}")
