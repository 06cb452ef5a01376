"""What a doctor and a camera perceive. A source of visits generates both, since no policy may."""

from enum import IntEnum
from typing import Any, NamedTuple

from numba.extending import register_jitable
from scipy.special import ndtr, ndtri

from ..cohorts.scenario import Doctor

# ISIC 2018 reader study, 108,038 unaided reads: the melanomas, and the nevi, called melanoma.
READ_SENSITIVITY, READ_FALSE_POSITIVES = 0.605, 0.117
# The doctor of a replay, whose lesions were picked for dermoscopy as that study's were.
READER = Doctor(
    auc=float(ndtr((ndtri(READ_SENSITIVITY) - ndtri(READ_FALSE_POSITIVES)) / 2**0.5)),
    alone_excise_share=READ_FALSE_POSITIVES,
    monitor_share=0,
)


class Photograph(IntEnum):
    """What a comparison with the last total-body photographs shows of a lesion."""

    NOTHING = 0  # it looks the same, or there is nothing to compare it with
    CHANGED = 1
    NEW = 2


class Eyes(NamedTuple):
    """A doctor's accuracy. Impressions of suspicious nevi are standard normal."""

    separation: float  # the mean impression of a developed melanoma that has features
    shared: float  # the weight of what a classifier also sees in a lesion
    private: float  # of what only the doctor sees in it, at every visit
    passing: float  # of what is new at each look

    @classmethod
    def of(cls, doctor: Doctor) -> "Eyes":
        lasting, correlation = doctor.lasting_share, doctor.correlation
        return cls(
            float(2**0.5 * ndtri(doctor.auc)),
            lasting**0.5 * correlation,
            (lasting * (1 - correlation**2)) ** 0.5,
            (1 - lasting) ** 0.5,
        )


@register_jitable
def impression(eyes: Eyes, shared: Any, private: Any, passing: Any) -> Any:
    """Mix three standard normals into one: a lesion's impression, before its kind shifts it."""
    return eyes.shared * shared + eyes.private * private + eyes.passing * passing
