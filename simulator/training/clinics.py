"""The range of clinics that the shipped `rl` is trained across. This module needs no torch."""

from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ...cohorts.model import GRID, ScoreModel, World, built_in_scores
from ...cohorts.scenario import DEFAULT, changed, field_of, value_of
from ...policies.rewards import RewardTable, TableRange, tables_from_answers
from ..generated import ANSWER_REACH


class Span(NamedTuple):
    """The values that a setting takes in training. With `log`, they are even in the logarithm."""

    low: float
    high: float
    log: bool = False

    def at(self, share: float) -> float:
        low, high, log = self
        return float(low * (high / low) ** share if log else low + share * (high - low))


# All of these are assumptions.
SPANS = {
    "cohort.years": Span(1, 30, log=True),
    "cohort.mean_age": Span(25, 75),
    "cohort.mean_lesions": Span(3, 1000, log=True),
    "cohort.lesions_spread": Span(0, 1.2),
    "cohort.new_nevi": Span(0, 0.06),
    "cohort.fading_nevi": Span(0, 0.06),
    "cohort.years_established": Span(0, 10),
    "melanoma.rate": Span(0.001, 0.3, log=True),
    "melanoma.risk_spread": Span(0, 1.8),
    "melanoma.years_unchecked": Span(0, 15),
    "melanoma.in_nevus_share": Span(0.15, 0.9),
    "melanoma.suspicious_risk": Span(1, 100, log=True),
    "melanoma.resemblance": Span(0, 1),
    "melanoma.featureless_share": Span(0, 0.3),
    "melanoma.fast_share": Span(0, 0.6),
    "melanoma.slow_growth": Span(0.002, 0.15, log=True),
    "melanoma.self_detection_in_situ": Span(0, 0.4),
    "melanoma.self_detection_per_mm": Span(0, 2),
    "scores.noise_share": Span(0.05, 0.8),
    "scores.visit_share": Span(0, 0.6),
    "scores.lesion_persistence": Span(0.4, 1),
    "scores.patient_persistence": Span(0.3, 1),
    "scores.suspicious_share": Span(0.02, 1, log=True),
    "scores.plain_shift": Span(0, 2.5),
    "scores.months_to_develop": Span(3, 90, log=True),
    "change.melanoma_3_months": Span(0.5, 1),
    "change.suspicious_3_months": Span(0.03, 0.4),
    "change.plain_12_months": Span(0.005, 0.15),
    "change.lasting_share": Span(0, 1),
    "photographs.new_found": Span(0.4, 1),
    "photographs.melanoma_12_months": Span(0.2, 1),
    "photographs.false_alarms": Span(0.0003, 0.1, log=True),
    "clinic.routine_interval_days": Span(90, 1100, log=True),
    "clinic.recall_interval_days": Span(30, 185, log=True),
    "clinic.routine_attendance": Span(0.5, 1),
    "clinic.recall_attendance": Span(0.4, 1),
    "clinic.photography": Span(0, 1),
    "clinic.dermoscopy": Span(0, 1),
    "clinic.drop_out": Span(0, 0.2),
    "clinic.excision_wait_days": Span(0, 90),
}
CLASSIFIER_SPANS = {"auc": Span(0.7, 0.99), "patient_share": Span(0, 0.7)}
USUAL_AUC = Span(0.84, 0.96)
LINK, LOADING, MELANOMA_SPREAD = Span(0, 1.2), Span(0, 0.6), Span(0.7, 1.8)
# Settings that clinics differ in more often than the rest.
OFTEN_CHANGED = (
    *("cohort.years", "cohort.mean_lesions", "melanoma.rate"),
    *("clinic.routine_interval_days", "scores.noise_share"),
)
# The highest chance, in any world, that a setting is changed, and the lowest for those above.
MOST_UNUSUAL, OFTEN = 0.8, 0.3
HELD_OUT = 10  # training leaves out every tenth row of the posterior, to be tested on
UNEQUIPPED = 0.08  # the chance that a clinic lacks photographs, and again dermoscopy
AT_AN_END = 0.08  # the chance of each end of a span, since a network learns least well there
COARSE, COARSE_STEP = 0.4, Span(0.05, 0.4)  # of the most unusual classifiers, these give steps


@dataclass(frozen=True, eq=False)
class DrawnWorld(World):
    """A world whose classifier is made up, and not fitted to a file."""

    classifier: ScoreModel = field(default_factory=built_in_scores)

    @property
    def fitted_scores(self) -> ScoreModel:
        return self.classifier


def shares_with_ends(random: np.random.Generator, shape: tuple[int, ...] = ()) -> Array:
    """Return uniform numbers, of which some are exactly 0 or 1."""
    return np.asarray(np.clip((random.random(shape) - AT_AN_END) / (1 - 2 * AT_AN_END), 0, 1))


def draw_world(random: np.random.Generator) -> World:
    """Return a draw of the calibrated scenario, with some settings taken from their whole span."""
    unusual, rows = MOST_UNUSUAL * random.random() ** 2, DEFAULT.uncertainty["melanoma.rate"].draws
    row = random.choice(np.flatnonzero(np.arange(len(rows)) % HELD_OUT))

    def departs(often: bool) -> bool:
        return bool(random.random() < (OFTEN + (1 - OFTEN) * unusual if often else unusual))

    def anywhere(span: Span) -> float:
        return span.at(float(shares_with_ends(random)))

    settings: dict[str, Any] = {}
    for key, given in DEFAULT.uncertainty.items():
        if given.file:  # one row of the posterior for all
            settings[key] = float(given.draws[row])
        elif key in SPANS:
            settings[key] = float(np.clip(given.quantile(random.random()), *SPANS[key][:2]))
    for key, span in SPANS.items():
        if departs(key in OFTEN_CHANGED):
            value = anywhere(span)
            settings[key] = round(value) if field_of(key).annotation is int else value
    for key in "clinic.photography", "clinic.dermoscopy":
        if random.random() < UNEQUIPPED:
            settings[key] = 0
    if departs(often=False):
        settings["cohort.only_group"] = str(random.choice(list(DEFAULT.all_groups)))

    model = built_in_scores()
    if departs(often=True):  # towards a classifier whose logits are normal
        blend, spread = anywhere(Span(0, 1)), anywhere(MELANOMA_SPREAD)
        model = replace(
            model,
            benign=model.benign + blend * (GRID - 3.5 - model.benign),
            melanoma=model.melanoma + blend * (spread * GRID - 1 - model.melanoma),
            patient_share=anywhere(CLASSIFIER_SPANS["patient_share"]),
            risk_link=anywhere(LINK),
            melanoma_loading=anywhere(LOADING),
        )
        model = model.with_auc(USUAL_AUC.at(random.random()))
    if departs(often=True):
        model = model.with_auc(anywhere(CLASSIFIER_SPANS["auc"]))
    if random.random() < COARSE * unusual:
        step = anywhere(COARSE_STEP)
        benign, melanoma = np.round(np.array([model.benign, model.melanoma]) / step) * step
        model = replace(model, benign=benign, melanoma=melanoma)
    usual = World.of(DEFAULT)
    return DrawnWorld(changed(DEFAULT, settings), usual.life_table, classifier=model)


def tables_in_force(world: World, rewards: RewardTable) -> Array:
    """Return the cells of the table, and of those of the patients whose answers are extreme."""
    given, answers = world.scenario.preferences, {}
    questions = {
        "excisions_per_melanoma": (given.excisions_per_melanoma, given.excisions_spread),
        "recalls_per_excision": (given.recalls_per_excision, given.recalls_spread),
    }
    corners = np.array(list(product([-ANSWER_REACH, ANSWER_REACH], repeat=len(questions))))
    for (name, (median, spread)), ends in zip(questions.items(), corners.T, strict=True):
        if median is not None:
            answers[name] = median * np.exp(spread * ends)
    return np.concatenate(
        [rewards.cells[None], tables_from_answers(rewards, len(corners), answers)]
    )


def beyond_shipped(world: World, rewards: RewardTable) -> str | None:
    """Say what lies outside the range of the shipped network, or return None if nothing does.

    Raises InputError for a table that no `rl` network can follow.
    """
    rewards.check_for_monitoring("rl needs")
    if problem := TableRange().outside(tables_in_force(world, rewards)):
        return f"the reward table {problem}"
    values = {key: (value_of(world.scenario, key), span) for key, span in SPANS.items()}
    for name, span in CLASSIFIER_SPANS.items():
        values[f"the classifier's {name}"] = round(getattr(world.scores, name), 3), span
    for key, (value, (low, high, _)) in values.items():
        if value is not None and not low <= value <= high:
            return f"{key} is {value:g}, not {low:g} to {high:g}"
    return None


def why_not_by_default(world: World, rewards: RewardTable, weighting: str) -> str | None:
    """Say why `rl` is not among the default strategies, or return None if it is."""
    try:
        beyond = (
            beyond_shipped(world, rewards) if weighting == "natural" else "classes are weighted"
        )
    except InputError as error:
        return f"rl is left out: {error}"
    return beyond and (
        f"rl is left out, because this run is outside the range of its shipped network: {beyond}. "
        "Name it with --policy rl to train it for this run, which takes about a minute."
    )
