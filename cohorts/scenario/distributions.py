"""Uncertainty about a setting."""

from collections.abc import Mapping
from math import exp, expm1, inf, isclose, log1p, sqrt
from pathlib import Path
from typing import Any, Final, Literal, get_args

import numpy as np
from pydantic.fields import FieldInfo

from ..arrays import Array
from ..errors import InputError, suggestion
from .posterior import BUILT_IN, POSTERIOR, draws_of, names_a_file, rounded_mean
from .settings import Section, doubt_about

BY_MOMENTS = ("mean sd", "mean low high")  # low and high end a 95% interval
FORMS = {
    "beta": (*BY_MOMENTS, "alpha beta"),
    "gamma": (*BY_MOMENTS, "shape scale", "shape rate"),
    "lognormal": (*BY_MOMENTS, "meanlog sdlog"),
    "normal": BY_MOMENTS,
    "triangular": ("low mode high",),
    "uniform": ("low high",),
}
SIGNED = ("base", "mean", "meanlog", "low", "mode", "high")
UNSET: Final = "unset"
Z_95 = 1.959964
STRAY_SHARE = 0.001  # so much of each tail may lie past a setting's limits, and is drawn again


class Distribution(Section):
    """Make one with `read_distribution`.

    It has an `sd`, or lies from `low` to `high`, or is a `column` of draws in a `file`.
    """

    distribution: str
    mean: float
    sd: float | None = None
    low: float | None = None
    mode: float | None = None
    high: float | None = None
    file: str | None = None
    column: str | None = None
    base: float | Literal["unset"] | None = None  # the base case, if that is not the mean

    def __str__(self) -> str:
        if self.file:
            return f"{POSTERIOR} ({Path(self.file).name}), mean {self.mean:,.6g}"
        given = self.model_dump(exclude={"distribution", "base"}, exclude_none=True)
        return ", ".join([self.distribution, *(f"{k} {v:,.6g}" for k, v in given.items())])

    @property
    def base_value(self) -> float | None:
        """What the setting is in a run without draws."""
        return None if self.base == UNSET else self.mean if self.base is None else self.base

    @property
    def draws(self) -> Array:
        """Of a posterior: this setting's column."""
        draws = draws_of(str(self.file), str(self.column))
        if not isclose(self.mean, mean := rounded_mean(draws)):
            raise InputError(
                f"The scenario gives {self.column} a mean of {self.mean:g}, but its draws in "
                f"{self.file} have {mean:g}. To set it yourself, give it a plain value."
            )
        return draws

    def quantile(self, share: Array | float) -> Any:
        """Return the value below which this share of the distribution lies."""
        if self.file:
            return np.quantile(self.draws, share)
        from scipy.special import betaincinv, gammaincinv, ndtri  # scipy.stats is slow to import

        mean, sd, low, high = self.mean, self.sd or 0, self.low or 0, self.high or 0
        match self.distribution:
            case "beta":
                size = mean * (1 - mean) / sd**2 - 1
                return betaincinv(mean * size, (1 - mean) * size, share)
            case "gamma":
                return gammaincinv((mean / sd) ** 2, share) * (sd**2 / mean)
            case "lognormal":
                variance = log1p((sd / mean) ** 2)
                return np.exp(sqrt(variance) * ndtri(share)) * (mean * exp(-variance / 2))
            case "normal":
                return mean + sd * ndtri(share)
            case "triangular":
                peak = ((self.mode or 0) - low) / (high - low)
                rising, falling = np.sqrt(peak * share), 1 - np.sqrt((1 - peak) * (1 - share))
                return low + (high - low) * np.where(share < peak, rising, falling)
            case _:
                return low + (high - low) * share

    def check_fits(self, setting: FieldInfo) -> None:
        """Cutting much off a distribution would move its mean away from the base case."""
        if not {int, float} & {setting.annotation, *get_args(setting.annotation)}:
            raise ValueError("only a setting that is a number can have a distribution")
        if self.file:  # each draw is checked when it is used
            return
        lowest, highest = limits(setting)
        stray = STRAY_SHARE if self.sd else 0
        if self.quantile(stray) < lowest or self.quantile(1 - stray) > highest + 1e-12:
            side = f"below {lowest:g}" if self.quantile(stray) < lowest else f"above {highest:g}"
            raise ValueError(
                f"this {self.distribution} distribution reaches {side}, where the setting cannot "
                "go. Narrow it, or use gamma for a cost and beta for a share or a utility"
            )


def default_distributions(sections: Mapping[str, Any]) -> dict[str, Distribution]:
    """Return, by dotted key, the distributions that these sections' settings were declared with."""
    found = {}
    for name, section in sections.items():
        for key, field in getattr(type(section), "model_fields", {}).items():
            if doubt := doubt_about(field):
                mean, family = doubt.mean or field.default, doubt.distribution
                sd = doubt.spread * (min(mean, 1 - mean) if family == "beta" else mean)
                shape: dict[str, Any] = {"sd": float(f"{sd:.3g}")}
                if doubt.mean:
                    shape["base"] = UNSET if field.default is None else field.default
                if family == POSTERIOR:
                    shape = {"file": BUILT_IN, "column": f"{name}.{key}"}
                found[f"{name}.{key}"] = Distribution(distribution=family, mean=mean, **shape)
    return found


def limits(setting: FieldInfo) -> tuple[float, float]:
    """Return the least and the most that a setting may be."""

    def bound(names: tuple[str, str], otherwise: float) -> float:
        given = (getattr(rule, n) for rule in setting.metadata for n in names if hasattr(rule, n))
        return next(given, otherwise)

    return bound(("ge", "gt"), -inf), bound(("le", "lt"), inf)


def read_distribution(value: Any, folder: Path = Path()) -> Distribution | None:
    """Return the distribution that a setting's value stands for, if it is one.

    The name of a posterior's file starts from `folder`. Raises ValueError if it is malformed.
    """
    if isinstance(value, Distribution):
        value = value.model_dump(exclude_none=True)
    if not isinstance(value, Mapping):
        return None
    given = dict(value)
    family = str(given.pop("distribution", "")).lower()
    if family == POSTERIOR:
        return _posterior(given, folder)
    if family not in FORMS:
        example = 'a distribution is written as { distribution = "gamma", mean = 100, sd = 20 }'
        problem = f"there is no distribution '{family}'" if family else example
        raise ValueError(f"{problem}. {suggestion(family, list(FORMS))}")
    unset = given.get("base") == UNSET and given.pop("base")
    for name, number in given.items():
        if isinstance(number, bool) or not isinstance(number, int | float) or not abs(number) < inf:
            raise ValueError(f"{name} must be a number, not {number!r}")
        if number <= 0 and name not in SIGNED:
            raise ValueError(f"{name} must be above 0, not {number:g}")
    base, bounded = unset or given.pop("base", None), family in ("triangular", "uniform")
    stated = given.pop("mean", None) if bounded else None  # as a saved scenario has it
    if set(given) not in [set(form.split()) for form in FORMS[family]]:
        forms = "; or ".join(form.replace(" ", ", ") for form in FORMS[family])
        raise ValueError(f"a {family} distribution takes {forms}")
    if "low" in given:
        low, high = given["low"], given["high"]
        if not (low < high and low <= given.get("mode", given.get("mean", low)) <= high):
            raise ValueError("low must be below high, with any mean or mode between them")
    if bounded:
        given["mean"] = sum(given.values()) / len(given)
        if stated is not None and not isclose(stated, given["mean"]):
            raise ValueError(f"its mean is {given['mean']:g}, not {stated:g}. Leave the mean out")
    else:
        given = _moments(family, given)
    return Distribution(distribution=family, base=base, **given)


def _posterior(given: dict[str, Any], folder: Path) -> Distribution:
    if not {"file", "column"} <= set(given) <= {"file", "column", "mean"}:
        raise ValueError("a posterior takes file and column, as `nevisim calibrate` writes them")
    if names_a_file(str(given["file"])):
        given["file"] = str((folder / str(given["file"])).absolute())
    if "mean" not in given:
        given["mean"] = rounded_mean(draws_of(given["file"], given["column"]))
    return Distribution(distribution=POSTERIOR, **given)


def _moments(family: str, given: dict[str, float]) -> dict[str, float]:
    if "alpha" in given:
        size = given["alpha"] + given["beta"]
        mean = given["alpha"] / size
        sd = sqrt(mean * (1 - mean) / (size + 1))
    elif "shape" in given:
        scale = given.get("scale") or 1 / given["rate"]
        mean, sd = given["shape"] * scale, sqrt(given["shape"]) * scale
    elif "meanlog" in given:
        if given["meanlog"] > 100 or given["sdlog"] > 10:
            raise ValueError("meanlog and sdlog are of the logarithm. Did you mean mean and sd?")
        mean = exp(given["meanlog"] + given["sdlog"] ** 2 / 2)
        sd = mean * sqrt(expm1(given["sdlog"] ** 2))
    else:
        mean, sd = given["mean"], given.get("sd") or (given["high"] - given["low"]) / (2 * Z_95)
    if family != "normal" and mean <= 0:
        raise ValueError(f"a {family} distribution needs a mean above 0")
    if family == "beta" and mean >= 1:
        raise ValueError("a beta distribution needs a mean below 1")
    if family == "beta" and sd >= (widest := sqrt(mean * (1 - mean))):
        raise ValueError(f"a beta distribution with mean {mean:g} needs an sd below {widest:.3g}")
    return {"mean": mean, "sd": sd}
