"""The result of a lesion-level replay: diagnosis, or management of several kinds of cancer."""

from functools import cached_property

import numpy as np
import polars as pl

from ...policies.rewards import ROW_NAMES
from ..outcomes import Outcome, present_classes
from ..reporting import (
    INTERVALS,
    Figures,
    View,
    counts_view,
    differences_views,
    estimates_view,
    in_detail,
    number,
    rewards_view,
)
from .result import Harm, Replay

RATES = {
    "accuracy": ("Accuracy", ".1%"),
    "mean_recall": ("Mean recall", ".1%"),
    "mismanagement_rate": ("Cancers mismanaged", ".1%"),
}
ENTROPY = (
    "Of the classifier's probabilities for naive and threshold. For expected-reward and dqn, of "
    "the softmax of their values over the actions, so it depends on the scale of the rewards."
)


class ReplayByClass(Replay):
    """A replay that also has the polars frames `confusion` and `entropy`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.title = f"Replay of lesion {'diagnosis' if self.rewards.diagnostic else 'management'}"
        if self.rewards.diagnostic:
            self.harm = Harm("benign_called_melanoma", "Benign lesions called melanoma")

    @cached_property
    def confusion(self) -> pl.DataFrame:
        """Lesions by policy and true class, with a column for each last action or answer."""
        rewards, frames = self.rewards, []
        for policy, endings in self.ledger.endings.items():
            # Each row of the reward table, and each cancer that it has no row for
            kinds = np.flatnonzero(endings.sum(axis=1))
            rows = rewards.row_of[kinds]
            truth = np.where(rows >= 0, np.take(rewards.classes, rows), kinds)
            counts = {action.label: endings[kinds, action] for action in rewards.actions}
            frame = pl.DataFrame({"policy": policy, "truth": truth, **counts})
            frames.append(frame.group_by("policy", "truth").sum().sort("truth"))
        names = {kind.value: name for kind, name in ROW_NAMES.items()}
        return pl.concat(frames).with_columns(pl.col("truth").replace_strict(names))

    @cached_property
    def entropy(self) -> pl.DataFrame:
        """Shannon entropy in bits, of all decisions and of the right and the wrong ones."""
        column, rows = self.timeline.column, []
        truth = self.timeline.truth(column["lesion"], column["day"])
        for policy, by_row in self.ledger.entropy.items():
            bits = by_row[column["row"]]
            right = self.rewards.is_right(truth, self.actions[policy][column["row"]])
            for answers, which in {"all": True, "right": right, "wrong": ~right}.items():
                if len(chosen := bits[which & ~np.isnan(bits)]):
                    quartiles = np.quantile(chosen, [0.5, 0.25, 0.75])
                    rows.append((policy, answers, len(chosen), *quartiles))
        labels = {"policy": pl.String, "answers": pl.String, "decisions": pl.Int64}
        numbers = dict.fromkeys(["median", "lower_quartile", "upper_quartile"], pl.Float64)
        return pl.DataFrame(rows, labels | numbers, orient="row")

    def _deciding(self) -> list[Outcome]:
        mismanaged = Outcome("mismanaged", "cancers mismanaged")
        if not self.rewards.diagnostic:
            others = (each for each in super()._deciding() if "missed" not in each.column)
            return [mismanaged, *others]
        return [
            Outcome("right", "right diagnoses", wanted=True, of_cancer=False),
            Outcome("melanomas_caught", "melanomas recognised", wanted=True),
            mismanaged,
            Outcome("benign_called_melanoma", "benign lesions called melanoma", of_cancer=False),
        ]

    def _achievements(self, policy: str) -> list[str]:
        phrases = {
            "accuracy": "is right for {} of lesions",
            "sensitivity": "catches {} of melanomas",
            "mismanagement_rate": "mismanages {} of cancers",
        }
        row = self.summary.filter(policy=policy).row(0, named=True)
        known = [measure for measure in phrases if row[measure] is not None]
        return [phrases[measure].format(self._worded(policy, measure)) for measure in known]

    def views(self) -> list[View]:
        comparison, rates = self.comparison, dict(RATES)
        if self.rewards.diagnostic:
            counts = {"right": "Right", "unknown": "Unknown", "mismanaged": "Cancers mismanaged"}
            counts |= {"melanomas_caught": "Melanomas named", "reward": "Reward"}
            tallies = [counts_view(self._tallies_title, self.summary, counts)]
            caption = "Mismanaged: a cancer called benign, or a melanoma called akiec."
        else:
            tallies = self._tally_views()
            rates["cancers_excised_rate"] = ("Cancers excised", ".1%")
            caption = (
                "Right: the table's best action for the true class. "
                "Mismanaged: a cancer dismissed, or a melanoma treated locally."
            )
        differences = {name: RATES[name] for name in ("accuracy", "mismanagement_rate")}
        differences |= {"sensitivity": ("Melanomas caught", ".1%"), "reward": ("Reward", ",.0f")}
        rates_view = estimates_view("Rates", comparison, rates, f"{caption} {INTERVALS}")
        details = in_detail(
            *tallies,
            self._sensitivity_view(),
            *differences_views(comparison, differences),
            *self._entropy_views(),
            *(
                View(f"Confusion matrix: {policy}", frame.drop("policy").cast(pl.String))
                for (policy,), frame in self.confusion.group_by("policy", maintain_order=True)
            ),
            rewards_view(self.rewards),
        )
        return [self.decision.view(), rates_view, *details]

    def files(self) -> dict[str, pl.DataFrame | pl.LazyFrame | str]:
        return super().files() | {"confusion.csv": self.confusion, "entropy.csv": self.entropy}

    def figures(self) -> Figures:
        from .confusion_figure import confusion_matrices

        draw = {"confusion": lambda: confusion_matrices(self.confusion, self.simulated)}
        return draw | super().figures()

    def _sensitivity_view(self) -> View:
        kinds = present_classes(self.rewards, self.timeline.lesions["truth"])
        names = [ROW_NAMES[kind] for kind in kinds]
        # The space keeps a policy's name from clashing with the first heading.
        columns = {
            f"{policy} ": [self._worded(policy, f"sensitivity_{name}") for name in names]
            for policy in self.actions
        }
        return View(
            "Sensitivity: the share right, by class", pl.DataFrame({"Class": names} | columns)
        )

    def _entropy_views(self) -> list[View]:
        if self.entropy.is_empty():
            return []
        wide = self.entropy.pivot("answers", index="policy", values="median")
        cells = {
            column.name.title(): [number(bits, ".2f") for bits in column]
            for column in wide.drop("policy")
        }
        frame = pl.DataFrame({"Policy": wide["policy"], **cells})
        return [View("Median entropy of answers, in bits", frame, ENTROPY)]
