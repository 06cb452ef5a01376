"""A clinician, who decides alone or follows another policy's advice some of the time.

No policy may read the truth. So the clinician's suspicion is the score's logit plus noise, with
as much noise, and such a cut-off, as give the readers' rates on the training patients.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import BENIGN_KINDS, Diagnosis
from ...cohorts.errors import InputError
from ...cohorts.logits import LogitScale, logits_of
from ...cohorts.randomness import NORMALS, Stream, branch, keys, normal_index, uniform
from ..actions import MANAGEMENT, Action
from ..observation import Observation
from ..policy import Learner, Policy, Training
from ..registry import Spec, register
from .clinician_rates import CAUTION, Habits, habits_from
from .fixed import graded

LEAST_NOISE, MOST_NOISE = 1e-3, 1e3  # in standard deviations of the training logits
RANK = np.array([CAUTION.index(action.label) for action in MANAGEMENT], np.int8)
SHARES = (
    *("sensitivity", "false_positives", "monitoring", "lasting"),
    *("follow", "follow_more", "follow_less"),
)


@dataclass
class Clinician(Policy):
    habits: Habits
    scale: LogitScale  # suspicion and its noise are in these standard units
    noise: float
    excise: float  # cut-offs of suspicion
    monitor: float
    seed: int
    adviser: Policy | None = None
    note: str = ""

    def __post_init__(self) -> None:
        self.thread_safe = self.adviser is None or self.adviser.thread_safe
        self.needs_change = self.adviser is not None and self.adviser.needs_change

    def act(self, seen: Observation) -> Array:
        lesion = branch(seen.lesion_key, keys(self.seed, Stream.POLICY, np.zeros(1, np.int64)))
        today = branch(lesion, seen.day)
        lasting, passing = (NORMALS.take(normal_index(key).view(int)) for key in (lesion, today))
        share = self.habits.lasting
        suspicion = self.scale(logits_of(seen.score))[:, 0] + self.noise * (
            share**0.5 * lasting + (1 - share) ** 0.5 * passing
        )
        own = graded(suspicion >= self.monitor, (suspicion >= self.excise) | seen.changed)
        if self.adviser is None:
            return own
        advice = self.adviser.act(seen)
        differ = np.flatnonzero(advice != own)
        more = RANK[advice[differ]] > RANK[own[differ]]
        chance = np.where(more, self.habits.follow_more, self.habits.follow_less)
        follows = differ[uniform(branch(today[differ], np.zeros(1, np.int64))) < chance]
        own[follows] = advice[follows]
        return own

    def describe(self) -> dict[str, float | str]:
        habits = {k: v for k, v in vars(self.habits).items() if self.adviser or "follow" not in k}
        fitted: dict[str, float | str] = habits | {"noise": self.noise * self.scale.sd}
        advice = self.adviser.describe() if self.adviser else {}
        return fitted | {f"advice_{name}": value for name, value in advice.items()}


@register("clinician", options=[*SHARES, "advice", "data", "arm"], files=["data"], uses_ai=False)
@dataclass
class ClinicianLearner(Learner):
    habits: Habits
    adviser: Policy | Learner | None = None

    def __post_init__(self) -> None:
        habits = self.habits
        if not 0 < habits.false_positives < habits.sensitivity < 1:
            raise InputError(
                f"A clinician needs 0 < false_positives < sensitivity < 1, not "
                f"{habits.false_positives:.3g} and {habits.sensitivity:.3g}."
            )
        if habits.false_positives + habits.monitoring >= 1:
            raise InputError("A clinician's false_positives and monitoring must add up to under 1.")
        self.needs_change = self.adviser is not None and self.adviser.needs_change
        self.note = (
            f"At one look, the clinician alone excises {habits.sensitivity:.1%} of melanomas and "
            f"{habits.false_positives:.1%} of suspicious benign lesions, after {habits.source}."
        )
        if self.adviser:
            self.note += (
                f" More cautious advice is followed {habits.follow_more:.0%} of the time, and "
                f"less cautious advice {habits.follow_less:.0%}: {habits.following_source}."
            )
        if self.adviser and self.adviser.note:
            self.note += f" The adviser: {self.adviser.note}"

    @classmethod
    def from_spec(cls, spec: Spec) -> Self:
        if spec.rewards.lesion_level:
            raise spec.error(
                f"it looks for melanoma alone, but {spec.rewards.name} has other classes."
            )
        files, shares, adviser = spec.options, spec.shares(SHARES), spec.adviser
        if "arm" in files and "data" not in files:
            raise InputError("A clinician's arm= needs data=FILE.")
        habits = habits_from(Path(files["data"]), files.get("arm")) if "data" in files else Habits()
        if "follow" in shares:
            shares = dict.fromkeys(["follow_more", "follow_less"], shares.pop("follow")) | shares
        if following := shares.keys() & {"follow_more", "follow_less"}:
            if adviser is None:
                raise InputError("A clinician has nothing to follow without advice=POLICY.")
            rest = "" if len(following) == 2 else f"one as given, one {habits.following_source}"
            habits = replace(habits, following_source=rest or "as given")
        if rates := shares.keys() & {"sensitivity", "false_positives"}:
            rest = "" if len(rates) == 2 else f" and {habits.source}"
            habits = replace(habits, source="the options given" + rest)
        given: dict[str, Any] = shares
        return cls(replace(habits, **given), adviser)

    def fit(self, training: Training) -> Policy:
        habits, logits = self.habits, logits_of(training.seen.score)[:, 0]
        scale = LogitScale.of(logits)
        odds = scale(logits)
        # The readers' rates are of lesions picked for dermoscopy, not of every nevus on the skin.
        picked = np.ones(len(odds), bool) if training.picked is None else training.picked
        is_benign = np.isin(training.truth, BENIGN_KINDS)
        among = float(np.average(picked[is_benign], weights=training.weight[is_benign]))
        developed = picked & (training.truth == Diagnosis.MEL)
        if not (among and developed.any()):
            raise InputError("A clinician needs suspicious nevi and developed melanomas to fit to.")
        melanomas, benign = (
            _Logits.of(odds[rows], training.weight[rows]) for rows in (developed, is_benign)
        )

        def sensitivity(noise: float) -> float:
            return melanomas.above(benign.cut_off(among * habits.false_positives, noise), noise)

        # Some noise can help a score whose ROC curve is not concave, so look past the least.
        noises = np.geomspace(LEAST_NOISE, MOST_NOISE, 25)
        reached = np.array([sensitivity(noise) for noise in noises])
        enough = np.flatnonzero(reached >= habits.sensitivity)
        if not len(enough):
            raise InputError(
                f"The clinician is modelled as a noisy reader of the score, but this score finds "
                f"only {reached.max():.1%} of melanomas for {habits.false_positives:.1%} of benign "
                f"lesions, not {habits.sensitivity:.1%}. Give lower rates, as in "
                f"clinician:sensitivity={0.9 * reached.max():.2f}."
            )
        noise, *next_up = noises[enough[-1] : enough[-1] + 2].tolist()
        if next_up:
            noise = brentq(lambda n: sensitivity(n) - habits.sensitivity, noise, next_up[0])
        monitoring = habits.monitoring * (Action.MONITOR in training.rewards.actions)
        excise = benign.cut_off(among * habits.false_positives, noise)
        monitor = benign.cut_off(among * (habits.false_positives + monitoring), noise)
        adviser = self.adviser.fit(training) if isinstance(self.adviser, Learner) else self.adviser
        return Clinician(habits, scale, noise, excise, monitor, training.seed, adviser, self.note)


@dataclass(frozen=True)
class _Logits:
    """A class's standard logits, rounded so that a million rows fit as fast as a thousand."""

    values: Array
    shares: Array

    @classmethod
    def of(cls, odds: Array, weight: Array) -> Self:
        values, level = np.unique(odds.round(2), return_inverse=True)
        return cls(values, np.bincount(level, weight) / weight.sum())

    def above(self, cut_off: float, noise: float) -> float:
        return float(self.shares @ ndtr((self.values - cut_off) / noise))

    def cut_off(self, share: float, noise: float) -> float:
        ends = self.values[0] - 40 * noise, self.values[-1] + 40 * noise
        return float(brentq(lambda cut_off: self.above(cut_off, noise) - share, *ends))
