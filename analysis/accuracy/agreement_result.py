"""The report on how well continuous predictions agree with measurements."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ..reporting import Figures, Result, Run, View
from ..statistics import Interval, metrics_frame, number
from .agreement import FEWEST_FOR_SQUARES, FEWEST_PAIRS, Pairs

# Normal errors have an RMSE 1.25 times their MAE, and Laplace errors 1.41 times.
HEAVY_TAILS = 1.5
SLOPES, SLOPE_STYLE = ("proportional_bias", "slope_on_measured"), ".3f"
HEADINGS = {
    "mae": "Mean absolute error (MAE)",
    "rmse": "Root mean square error (RMSE)",
    "bias": "Fixed bias",
    "sd_of_differences": "SD of the differences",
    "lower_limit_of_agreement": "Lower limit of agreement",
    "upper_limit_of_agreement": "Upper limit of agreement",
    "proportional_bias": "Proportional bias (slope on the pair's mean)",
    "slope_on_measured": "Slope on the measured value",
}


@dataclass
class Agreement(Result):
    """What `evaluate` returns for predicted and measured values: errors, bias and limits."""

    pairs: dict[str, Pairs]
    run: Run
    title = "Agreement of continuous values"
    simulated = False

    @property
    def metrics(self) -> pl.DataFrame:
        """A row for each model and metric, with the columns `value`, `low` and `high`."""
        return metrics_frame({name: own.metrics for name, own in self.pairs.items()}, "model")

    def findings(self) -> list[str]:
        return [
            (f"{name}: " if len(self.pairs) > 1 else "") + _verdict(pairs)
            for name, pairs in self.pairs.items()
        ]

    def views(self) -> list[View]:
        columns = {"Measure ": list(HEADINGS.values())} | {
            name: [
                pairs.metrics[metric].words(SLOPE_STYLE if metric in SLOPES else pairs.style)
                for metric in HEADINGS
            ]
            for name, pairs in self.pairs.items()
        }
        return [
            View("Predicted less measured", pl.DataFrame(columns), "In brackets: 95% intervals.")
        ]

    def notes(self) -> list[str]:
        notes = [pairs.note for pairs in self.pairs.values()]
        if any(pairs.independent < FEWEST_FOR_SQUARES for pairs in self.pairs.values()):
            notes.append(
                f"Intervals are withheld with fewer than {FEWEST_PAIRS} independent pairs, and "
                f"those of the RMSE, the SD and the limits with fewer than {FEWEST_FOR_SQUARES}."
            )
        return [
            *notes,
            "Where the measured value is nearly exact, noise in the predictions alone tilts the "
            "slope on the pair's mean. Then read the slope on the measured value.",
        ]

    def files(self) -> dict[str, pl.DataFrame]:
        return {"metrics.csv": self.metrics}

    def figures(self) -> Figures:
        from .figures import bland_altman_figure

        return {"bland_altman": lambda: bland_altman_figure(self.pairs)}


def _verdict(pairs: Pairs) -> str:
    found, style = pairs.metrics, pairs.style
    mae, rmse = found["mae"].value, found["rmse"].value
    low, high = (found[f"{end}_limit_of_agreement"].value for end in ("lower", "upper"))
    sentences = [f"MAE is {mae:{style}} and RMSE {rmse:{style}}."]
    if rmse > HEAVY_TAILS * mae:
        sentences.append(f"RMSE is {rmse / mae:.1f} times MAE, which points to outliers.")
    bias, slope, plain = (found[n] for n in ("bias", *SLOPES))
    limits = f"The limits of agreement are {number(low, style)} to {number(high, style)}."
    if pairs.independent < FEWEST_PAIRS:
        few = f"The mean difference is {bias.words(style)}, from too few pairs to judge any bias."
        return " ".join([*sentences, few, limits])
    sentences.append(
        f"There is {'a' if _sign(bias, mae) else 'no clear'} fixed bias: {bias.words(style)}."
    )
    # Noise in either value alone tilts one of the slopes, so they are read together.
    if _sign(slope) == _sign(plain):
        kind = "a" if _sign(slope) else "no clear"
        sentences.append(f"There is {kind} proportional bias: slope {slope.words(SLOPE_STYLE)}.")
        limits += " With that bias, they do not hold at every size." * bool(_sign(slope))
    else:
        sentences.append(
            f"Proportional bias is in doubt: the slope is {slope.words(SLOPE_STYLE)} on the "
            f"pair's mean but {plain.words(SLOPE_STYLE)} on the measured value, as noise in one "
            "value would make it."
        )
    return " ".join([*sentences, limits])


def _sign(estimate: Interval, scale: float = 1) -> int:
    """0 unless the interval, or an exact value, is clear of 0 by more than rounding."""
    ends = np.nan_to_num([estimate.low, estimate.high], nan=estimate.value)
    return int(ends[0] > 1e-9 * scale) - int(ends[1] < -1e-9 * scale)
