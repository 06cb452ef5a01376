"""Generated lesions: when each is on the skin, and what it looks like to anyone."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..arrays import Array, offsets, ranges
from ..kernels import in_place_kernel
from ..randomness import NORMALS, branch, normal_index
from ..scenario import DAYS_PER_YEAR, MOST_NEVI, Scenario
from .event_times import LAST_DAY, arrivals_with_age, whole_days
from .melanomas import Melanomas

REFERENCE_AGE = 45  # at which nevi appear and fade at the scenario's rates
SHARE_BITS = 14  # two shares are decided by the low bits of a lesion's key
EXPONENTIALS = -np.log1p(-(np.arange(1 << SHARE_BITS) + 0.5) / (1 << SHARE_BITS))  # equally likely


@dataclass(frozen=True)
class Lesions:
    """A row for each lesion, by patient and then in order of appearance.

    `look`, `later_look` and `private_look` are independent standard normals. A classifier's
    lasting view of a nevus starts at `look` and drifts toward `later_look`. A doctor's mixes
    `look` with `private_look`.
    """

    bounds: Array  # patient i has the rows from bounds[i] to bounds[i + 1]
    appears: Array  # the first day on the skin
    gone: Array  # the day on which it has faded, or its owner has had it removed as a melanoma
    suspicious: Array
    look: Array
    later_look: Array
    private_look: Array
    melanoma: Array  # its row in `Melanomas` if it is or would become one, else -1
    # A row for each of `Melanomas`:
    of_melanoma: Array  # its row here
    melanoma_look: Array  # what `look` becomes
    # After a run-in, each lesion's former position among its patient's, which keys its habits.
    former_position: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    # Where `only` has left some out, each lesion's true position, which keys its daily numbers.
    position: Array = field(default_factory=lambda: np.zeros(0, np.int64))

    def only(self, kept: Array) -> Self:
        """Return the `kept` lesions, whose scores, changes and pathology stay the same.

        Their impressions, flags and keys do not, so they suit only a rule with `dismisses_below`.
        """
        some = self.later(0, kept)
        former = self.former_position[kept] if len(self.former_position) else some.former_position
        return replace(some, position=some.former_position, former_position=former)

    def later(self, days: int, kept: Array) -> Self:
        """Return the `kept` lesions, with days counted from a later day."""
        rows, still = np.flatnonzero(kept), kept[self.of_melanoma]
        bounds, melanoma = rows.searchsorted(self.bounds), self.melanoma[rows]
        melanoma[melanoma >= 0] = offsets(still)[melanoma[melanoma >= 0]]
        same = "suspicious", "look", "later_look", "private_look"
        return replace(
            self,
            bounds=bounds,
            appears=self.appears[rows] - days,
            gone=self.gone[rows] - days,
            melanoma=melanoma,
            of_melanoma=rows.searchsorted(self.of_melanoma[still]),
            melanoma_look=self.melanoma_look[still],
            former_position=rows - self.bounds[:-1].repeat(np.diff(bounds)),
            **{name: getattr(self, name)[rows] for name in same},
        )


def draw_lesions(
    scenario: Scenario,
    nevi: Array,
    age: Array,
    end: Array,
    melanomas: Melanomas,
    lesion_keys: Array,
    arrival_keys: Array,
) -> Lesions:
    """Draw the lesions of patients who have `nevi` at day 0, when they are of this `age`."""
    cohort, model = scenario.cohort, scenario.melanoma
    decline = -np.log(2) / cohort.new_nevi_halving_years
    rate = cohort.new_nevi * nevi * np.exp(decline * (age - REFERENCE_AGE))
    new_nevi = arrivals_with_age(arrival_keys, rate, decline, 0.0, end)
    bounds, appears, melanoma, of_melanoma = _arrange(nevi, *new_nevi, melanomas)

    growth = np.log(2) / cohort.fading_doubling_years
    fading = cohort.fading_nevi * np.exp(growth * (age - REFERENCE_AGE)) / DAYS_PER_YEAR
    share = scenario.scores.suspicious_share
    gone, suspicious = np.full(bounds[-1], LAST_DAY, np.int32), np.empty(bounds[-1], bool)
    look, later_look, private_look = looks = np.empty((3, bounds[-1]), np.float32)
    patients = lesion_keys, bounds, end, fading
    scratch = np.empty((2, np.diff(bounds).max(initial=0) + 1), np.uint64)
    growth /= DAYS_PER_YEAR
    _draw_traits(patients, appears, growth, float(share), scratch, gone, suspicious, looks)
    gone[of_melanoma] = whole_days(melanomas.self_detection)
    hosts = share * model.suspicious_risk
    suspicious[of_melanoma] = melanomas.host < np.where(
        melanomas.in_nevus, hosts / (hosts + 1 - share), share
    )
    resemblance = model.resemblance
    becomes = resemblance * look[of_melanoma] + (1 - resemblance**2) ** 0.5 * melanomas.look
    return Lesions(
        bounds,
        appears,
        gone,
        suspicious,
        look,
        later_look,
        private_look,
        melanoma,
        of_melanoma,
        becomes,
    )


def _arrange(
    nevi: Array, new_counts: Array, new_days: Array, melanomas: Melanomas
) -> tuple[Array, Array, Array, Array]:
    """Put entry nevi, new nevi and melanomas in order: `bounds`, `appears` and the two links.

    A melanoma present at entry, or arising in a nevus, takes a random place among the entry
    nevi. The others join the new nevi. So a lesion's position says nothing of it.
    """
    position = (melanomas.site * nevi[melanomas.patient]).astype(np.int64)
    wish = np.flatnonzero(melanomas.in_nevus | (melanomas.onset <= 0))
    sites = melanomas.patient[wish] * MOST_NEVI + position[wish]
    de_novo = np.ones(len(melanomas), bool)
    de_novo[wish[np.unique(sites, return_index=True)[1]]] = False

    added = np.bincount(melanomas.patient[de_novo], minlength=len(nevi))
    bounds = offsets(nevi + new_counts + added)
    # Patients are far apart on this axis, so one search serves them all.
    axis = np.repeat(np.arange(len(nevi)), new_counts) * float(LAST_DAY) + new_days
    owner, onset = melanomas.patient[de_novo], melanomas.onset[de_novo].clip(0)
    earlier_nevi = axis.searchsorted(owner * float(LAST_DAY) + onset) - offsets(new_counts)[owner]
    position[de_novo] = nevi[owner] + earlier_nevi + ranges(0 * added, added)
    of_melanoma = bounds[melanomas.patient] + position

    melanoma = np.full(bounds[-1], -1, np.int32)
    melanoma[of_melanoma] = np.arange(len(melanomas))
    new = ranges(bounds[:-1] + nevi, new_counts + added)
    appears = np.zeros(bounds[-1], np.int32)
    appears[new[melanoma[new] < 0]] = whole_days(new_days)
    appears[of_melanoma[de_novo]] = whole_days(onset)
    return bounds, appears, melanoma, of_melanoma


@in_place_kernel
def _draw_traits(
    patients: tuple[Array, ...],
    appears: Array,
    growth: float,
    suspicious_share: float,
    scratch: Array,
    gone: Array,
    suspicious: Array,
    looks: Array,
) -> None:
    """Set each lesion's day of fading, suspiciousness and three looks, all from one hash of it.

    A patient's daily hazard of fading starts at `fading`, and grows at the rate `growth`.
    """
    key, bounds, end, fading = patients
    hashes, fades = scratch[0], scratch[1]
    look, later_look, private_look = looks[0], looks[1], looks[2]
    levels, step = 1 << SHARE_BITS, np.uint64(12)
    mask, suspicious_below = np.uint64(levels - 1), np.uint64(round(suspicious_share * levels))
    for patient in range(len(key)):
        first, scale = np.uint64(bounds[patient]), fading[patient] / growth
        may_fade = np.uint64(np.ceil(-np.expm1(-scale * np.expm1(growth * end[patient])) * levels))
        count, found, own_key = np.uint64(bounds[patient + 1]) - first, np.uint64(0), key[patient]
        for own in range(count):  # apart from the look-ups, so that it is vectorised
            bits = branch(own_key, own)
            hashes[own] = bits
            suspicious[first + own] = (bits >> np.uint64(SHARE_BITS)) & mask < suspicious_below
        for own in range(count):
            bits = hashes[own]
            look[first + own] = NORMALS[normal_index(bits)]
            later_look[first + own] = NORMALS[normal_index(bits << step)]
            private_look[first + own] = NORMALS[normal_index(bits << step << step)]
            fades[found] = own
            found += np.uint64(bits & mask < may_fade)
        for at in range(found):
            lesion, exposure = first + fades[at], EXPONENTIALS[hashes[fades[at]] & mask]
            start = np.exp(growth * appears[lesion]) if appears[lesion] else 1.0
            gone[lesion] = min(np.ceil(np.log(start + exposure / scale) / growth), LAST_DAY)
