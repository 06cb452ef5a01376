"""A dermatologist, who decides by their own impression, and may follow another policy's advice.

No policy may read the truth, so the source of visits generates the impression. It also says what
the clinic's doctor is like, which lets a draw or a calibration change that without a new policy.
"""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ...cohorts.kernels import in_place_kernel
from ...cohorts.randomness import branch, uniform
from ...cohorts.scenario import Doctor
from ..actions import MANAGEMENT, Action
from ..observation import Chart, Observation
from ..perception import READ_FALSE_POSITIVES, READ_SENSITIVITY, Eyes
from ..policy import Learner, Policy, Training
from ..registry import Spec, register
from .fixed import graded
from .reader_habits import CAUTION, habits_from

DISMISS, MONITOR, EXCISE = Action.DISMISS.value, Action.MONITOR.value, Action.EXCISE.value
RANK = np.array([CAUTION.index(action.label) for action in MANAGEMENT], np.int8)
# The options that stand for one of the scenario's `doctor` settings.
SETTINGS = {
    "monitoring": "monitor_share",
    "lasting": "lasting_share",
    "follow_more": "follow_more",
    "follow_less": "follow_less",
}
RATES = {"sensitivity": READ_SENSITIVITY, "false_positives": READ_FALSE_POSITIVES}
SHARES = (*RATES, *SETTINGS, "follow")
OPTIONS = (*SHARES, "advice", "data", "arm")


@dataclass
class Dermatologist(Policy):
    """`habits` holds the options that were given. The rest are the clinic's `doctor` settings."""

    habits: dict[str, float] = field(default_factory=dict)
    adviser: Policy | None = None
    note: str = ""
    on_sight: ClassVar[str]  # the setting that says which lesions are excised at one look

    def __post_init__(self) -> None:
        self.thread_safe = self.adviser is None or self.adviser.thread_safe
        self.reads_earlier_scores = self.adviser is not None and self.adviser.reads_earlier_scores
        self.needs_change |= self.adviser is not None and self.adviser.needs_change

    @classmethod
    def from_spec(cls, spec: Spec) -> "Self | AdvisedLearner":
        if spec.rewards.lesion_level:
            raise spec.error(
                f"it looks for melanoma alone, but {spec.rewards.name} has other classes."
            )
        habits, adviser = _habits(spec), spec.adviser
        if habits.get("monitoring"):
            spec.check_monitors()
        policy = cls(habits, note=_note(spec, habits))
        return (
            AdvisedLearner(policy, adviser)
            if isinstance(adviser, Learner)
            else replace(policy, adviser=adviser)
        )

    def act(self, seen: Observation) -> Array:
        doctor, eyes = self._as_asked(seen)
        own = self.decide(seen, doctor, seen._source.impressions(seen, eyes))
        if self.adviser is None:
            return own
        advice = self.adviser.act(seen)
        differ = np.flatnonzero(advice != own)
        more = RANK[advice[differ]] > RANK[own[differ]]
        chance = np.where(more, doctor.follow_more, doctor.follow_less)
        today = branch(branch(seen.lesion_key[differ], seen.day[differ]), 0)
        follows = differ[uniform(today) < chance]
        own[follows] = advice[follows]
        return own

    def decide(self, seen: Observation, doctor: Doctor, impression: Array) -> Array:
        """Return the doctor's own action for each row."""
        raise NotImplementedError

    def describe(self) -> dict[str, float | str]:
        advice = self.adviser.describe() if self.adviser else {}
        return {**self.habits, **{f"advice_{name}": value for name, value in advice.items()}}

    def _as_asked(self, seen: Observation) -> tuple[Doctor, Eyes]:
        """The clinic's doctor, after this policy's options."""
        habits, examiner = self.habits, seen._source
        given = {setting: habits[name] for name, setting in SETTINGS.items() if name in habits}
        doctor = examiner.doctor.model_copy(update=given)
        if "sensitivity" not in habits:
            return doctor, Eyes.of(doctor)
        # Featureless melanomas are excised only as often as nevi, so the others make up for them.
        false, featureless = habits["false_positives"], examiner.featureless_share
        needed = (habits["sensitivity"] - featureless * false) / (1 - featureless)
        if needed >= 1:
            raise InputError(
                f"No doctor reaches a sensitivity of {habits['sensitivity']:g} while "
                f"melanoma.featureless_share is {featureless:g}. Lower one of them."
            )
        eyes = Eyes.of(doctor)._replace(separation=float(ndtri(needed) - ndtri(false)))
        return doctor.model_copy(update={self.on_sight: false}), eyes


@lru_cache(maxsize=256)
def _looks_of(*shares: float) -> tuple[float, ...]:
    """Return the impression that each of these shares of suspicious nevi reach."""
    return tuple((-ndtri(np.minimum(shares, 1))).tolist())


@register(
    "clinician",
    options=OPTIONS,
    files=["data"],
    uses_ai=False,
    description="A dermatologist decides on sight, with no photographs.",
)
class Clinician(Dermatologist):
    """Decides on sight, with no photographs."""

    on_sight = "alone_excise_share"

    def decide(self, seen: Observation, doctor: Doctor, impression: Array) -> Array:
        share = doctor.alone_excise_share
        monitor, excise = _looks_of(share + self.habits.get("monitoring", 0), share)
        return graded(impression >= monitor, (impression >= excise) | seen.changed)


@register(
    "usual-care",
    options=OPTIONS,
    files=["data"],
    uses_ai=False,
    uses_photographs=True,
    colour="#332288",
    description="A dermatologist compares total-body photographs and kept dermoscopy images, and "
    "excises what looks alarming or has changed.",
)
class UsualCare(Dermatologist):
    """Works in two steps: photographs flag lesions, and digital dermoscopy follows chosen ones.

    An imaged lesion is compared at every routine visit. The worse-looking ones get a recall too.
    """

    on_sight = "excise_share"
    needs_change = True

    def decide(self, seen: Observation, doctor: Doctor, impression: Array) -> Array:
        visits, actions = seen.visits, np.zeros(len(seen), np.int8)
        offered = np.ones(len(visits.day), bool) if visits.dermoscopy is None else visits.dermoscopy
        looks = _looks_of(
            doctor.excise_share + doctor.monitor_share,
            doctor.image_share,
            doctor.flagged_image_share,
            doctor.recall_share,
            doctor.excise_share,
            doctor.flagged_excise_share,
            doctor.changed_excise_share,
        )
        _usual_care(
            _Looks(*np.array(looks, impression.dtype)),
            (visits.patient, offered, visits.bounds),
            (seen._lesion, impression, seen.flagged, seen.imaged, seen.changed),
            seen._chart,
            actions,
        )
        return actions


class _Looks(NamedTuple):
    """The impression from which usual care takes each step."""

    image: float
    image_at_first: float
    image_if_flagged: float
    recall: float
    excise: float
    excise_if_flagged: float
    excise_if_changed: float


@in_place_kernel
def _usual_care(
    looks: _Looks, visits: tuple[Array, ...], rows: tuple[Array, ...], chart: Chart, actions: Array
) -> None:
    """Set the `actions` other than dismissal, and note on the chart each image that is kept."""
    patients, dermoscopy, bounds = visits
    lesions, impressions, photographed, has_image, has_changed = rows
    for visit in range(len(patients)):
        patient, offered, notable = patients[visit], dermoscopy[visit], looks.image
        if chart.routine_lesions[patient] == 0:
            notable = min(notable, looks.image_at_first)
        for row in range(np.uint64(bounds[visit]), np.uint64(bounds[visit + 1])):
            look, changed = impressions[row], has_changed[row]
            if not ((look >= notable) | changed | photographed[row]):  # as most lesions are
                continue
            lesion, imaged = lesions[row], has_image[row]
            flagged = photographed[row] & (not imaged)
            excise = (look >= looks.excise) | (flagged & (look >= looks.excise_if_flagged))
            # With no image to wait for, the photographs' evidence of change has to serve.
            excise |= (changed | (flagged & (not offered))) & (look >= looks.excise_if_changed)
            image = (look >= notable) | (flagged & (look >= looks.image_if_flagged))
            if excise or (changed and chart.times_changed[lesion] > 0):
                actions[row] = EXCISE
            elif ((image & (not imaged)) | changed) & offered:
                chart.imaged[lesion] = chart.images_kept[patient] = True
                actions[row] = MONITOR if look >= looks.recall else DISMISS


@dataclass
class AdvisedLearner(Learner):
    """A dermatologist whose adviser has still to be fitted."""

    doctor: Dermatologist
    adviser: Learner

    def __post_init__(self) -> None:
        self.needs_change = self.doctor.needs_change or self.adviser.needs_change
        self.note = self.doctor.note

    def fit(self, training: Training) -> Policy:
        adviser = self.adviser.fit(training)
        learnt = f" The adviser: {adviser.note}" * (adviser.note not in ("", self.adviser.note))
        return replace(self.doctor, adviser=adviser, note=(self.doctor.note + learnt).strip())


def _habits(spec: Spec) -> dict[str, float]:
    """The options as numbers. Those given outrank those that a file of reads shows."""
    given, files = spec.shares(SHARES), spec.options
    if "arm" in files and "data" not in files:
        raise spec.error("arm= needs data=FILE.")
    if "follow" in given:
        given = dict.fromkeys(["follow_more", "follow_less"], given.pop("follow")) | given
    if given.keys() & {"follow_more", "follow_less"} and spec.adviser is None:
        raise spec.error("there is nothing to follow without advice=POLICY.")
    habits = (habits_from(Path(files["data"]), files.get("arm")) if "data" in files else {}) | given
    if habits.keys() & RATES.keys():
        habits = RATES | habits
        false, sensitivity = habits["false_positives"], habits["sensitivity"]
        if not 0 < false < sensitivity < 1:
            raise spec.error(
                f"it needs 0 < false_positives < sensitivity < 1, not {false:.3g} and "
                f"{sensitivity:.3g}."
            )
        if false + habits.get("monitoring", 0) >= 1:
            raise spec.error("false_positives and monitoring must add up to under 1.")
    return habits


def _note(spec: Spec, habits: dict[str, float]) -> str:
    sentences = []
    if "sensitivity" in habits:
        sentences.append(
            f"At one look, the doctor excises {habits['sensitivity']:.1%} of developed melanomas "
            f"and {habits['false_positives']:.1%} of suspicious nevi."
        )
    elif spec.name == "clinician":
        sentences.append(
            "The doctor's impressions are simulated: in a replay, with the accuracy of the ISIC "
            "2018 reader study, and otherwise with the scenario's."
        )
    if spec.adviser and not {"follow_more", "follow_less"} <= habits.keys():
        sentences.append(
            "Unless it is set, how often advice is followed is fitted to the paper's rates "
            "(Barata et al. 2023), not to reader data."
        )
    if spec.adviser and spec.adviser.note:
        sentences.append(f"The adviser: {spec.adviser.note}")
    return " ".join(sentences)
