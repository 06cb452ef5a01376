"""What the deep Q-network is told about a lesion."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, softmax

from ...cohorts.arrays import Array
from ...cohorts.diagnoses import Diagnosis
from ...cohorts.errors import InputError
from ...cohorts.logits import LogitScale, logits_of
from ..observation import Observation
from ..policy import Training

# Assumption: a lone score's standard logit becomes a probability such as is typical of classifiers.
TYPICAL_LOGIT = -3.0
FORMAT_1_FLOOR = 1e-6


@dataclass(frozen=True)
class StateLayout:
    """A state is the image features, if there are any, and then the classifier's scores."""

    features: int
    classes: tuple[Diagnosis, ...]  # none where there is one score
    centred: bool  # on the mean of the patient's lesions at that visit
    repaired: bool  # with probabilities and their logits, which hold the absolute risk
    scale: LogitScale | None = None  # none in the paper's state, or in weights of format 1

    @classmethod
    def of(cls, training: Training, repaired: bool) -> Self:
        seen = training.seen
        scale = LogitScale.of(logits_of(seen.score, seen.probabilities)) if repaired else None
        return cls(
            features=0 if seen.features is None else seen.features.shape[1],
            classes=seen.classes,
            centred=bool(seen.visits.sizes.max() > 1) and not training.rewards.lesion_level,
            repaired=repaired,
            scale=scale,
        )

    @property
    def scores(self) -> int:
        return max(len(self.classes), 1) * (2 + self.centred if self.repaired else 1)

    @property
    def hidden_inputs(self) -> int:
        return self.features + self.scores * (self.repaired or not self.features)

    def states(self, seen: Observation) -> Callable[[slice], Array]:
        """Return a function from a slice of the lesions to their float32 (lesions, inputs)."""
        scores, visits = self._scores(seen), seen.visits
        if not self.features or (features := seen.features) is None:
            return scores.__getitem__
        visit = visits.per_row(np.arange(len(visits.sizes)))
        if self.centred:
            share = (1 / visits.sizes[visit]).astype(np.float32)
            means = csr_array((share, np.arange(len(seen)), visits.bounds)) @ features

        def build(rows: slice) -> Array:
            state = np.empty((len(scores[rows]), self.features + self.scores), np.float32)
            centre = means.take(visit[rows], axis=0) if self.centred else 0
            np.subtract(features[rows], centre, out=state[:, : self.features])
            state[:, self.features :] = scores[rows]
            return state

        return build

    def _scores(self, seen: Observation) -> Array:
        parts = self._probabilities_and_logits(seen)[: 1 + self.repaired]
        if self.centred:
            centred = parts[-1] - seen.visits.per_row(seen.visits.mean(parts[-1]))
            parts = [*parts, centred] if self.repaired else [centred]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def _probabilities_and_logits(self, seen: Observation) -> list[Array]:
        probabilities = seen.probabilities if self.classes else None
        if self.scale is not None:
            logits = self.scale.evidence(seen.score, probabilities)
            if probabilities is None:
                return [expit(logits + TYPICAL_LOGIT), logits]
            return [softmax(logits, axis=1), logits]
        if probabilities is None:
            floored = seen.score.clip(FORMAT_1_FLOOR, 1 - FORMAT_1_FLOOR)
            return [seen.score[:, None], logits_of(floored)]
        return [probabilities, np.log(probabilities.clip(FORMAT_1_FLOOR))]

    def check(self, seen: Observation) -> None:
        """Refuse lesions that lack the features or classes that the network was trained on."""
        features = 0 if seen.features is None else seen.features.shape[1]
        if self.features not in (0, features):
            raise InputError(
                f"The network reads {self.features} features, and these lesions have {features}."
            )
        if self.classes not in ((), seen.classes):
            wanted = ", ".join(kind.name.lower() for kind in self.classes)
            raise InputError(f"The network needs probabilities for exactly these: {wanted}.")
