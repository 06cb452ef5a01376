"""Keeping whatever was fitted on some patients from being reported on the same ones.

The rows that were fitted on are known by their fingerprints: hashes of their ids, of their scores
and of which kinds of id they had. A saved network can then be checked without holding any id.
"""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Self

import numpy as np
import polars as pl

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError
from ...cohorts.recorded import Cohort

KINDS = ("patient", "lesion", "image")
STAND_IN = r"^(lesion|image) "  # how the reader fills a gap among patient ids
# Facts that are hashed beside the ids. Networks saved by 0.1.0 hold none of them.
HAS_IDS, EVERY_PATIENT, FACTS_KNOWN = "has {} ids", "every row has a patient id", "facts are known"
FEWEST_SHARED_SCORES = 20
TOO_GOOD = "Results on them would be too good. Report on other patients"


@dataclass(frozen=True)
class Identities:
    """What some rows can be recognised by."""

    ids: dict[str, pl.Series]  # by kind, and only the kinds that their files gave
    scores: Array

    @classmethod
    def of(cls, cohort: Cohort, rows: Array | None = None) -> Self:
        """Return the identities of these `rows` of the cohort, or of all."""
        chosen = cohort.rows.select("patient_id", "lesion_id", "score")
        chosen = chosen if rows is None else chosen[rows]
        ids = {
            kind: chosen[f"{kind}_id"] for kind in KINDS[:2] if f"{kind}_id" in cohort.id_columns
        }
        if cohort.images is not None:
            ids["image"] = cohort.images.join(chosen, "lesion_id", how="semi")["image_id"]
        return cls(ids, chosen["score"].to_numpy())

    @property
    def names_every_patient(self) -> bool:
        ids = self.ids.get("patient")
        return ids is not None and not (ids.has_nulls() or ids.str.contains(STAND_IN).any())

    def fingerprints(self, *more_facts: str) -> Array:
        facts = [FACTS_KNOWN, _digest(self.scores), *more_facts, *map(HAS_IDS.format, self.ids)]
        facts += [EVERY_PATIENT] if self.names_every_patient else []
        ids = (_labelled(kind, ids) for kind, ids in self.ids.items())
        hashes = _hashed(pl.concat([pl.Series(facts), _lone_scores(self.scores), *ids]))
        return pl.Series(hashes).sort().unique(maintain_order=True).to_numpy()  # NumPy's is slower


def fingerprints(cohort: Cohort, rows: Array | None = None) -> Array:
    """Return the int64 hashes of these rows. They also recognise the whole cohort's scores."""
    return Identities.of(cohort, rows).fingerprints(_digest(cohort.rows["score"].to_numpy()))


def refuse_overlap(reported: Identities, fitted_on: Array, subject: str) -> str:
    """Stop if the two sides share a patient, lesion, image or row. Otherwise return a note that
    says what could be checked. `subject` starts a sentence, as "The cut-off was chosen" does.
    """
    common = [kind for kind in reported.ids if _holds(fitted_on, HAS_IDS.format(kind))]
    for kind, ids in reported.ids.items():
        _refuse_ids(kind, ids, fitted_on, subject)
    if not common:
        _refuse_other_kinds(reported, fitted_on, subject)
    # Ids that were respelt match nothing. But a few scores may be alike by chance, so where the
    # ids differ it takes many to overrule them.
    telling = not common or len(np.unique(reported.scores)) >= FEWEST_SHARED_SCORES
    if telling and _same_rows(reported.scores, fitted_on):
        raise InputError(f"{subject} on these very lesions, to judge by their scores. {TOO_GOOD}.")
    if not common:
        why = "The two sides have no kind of id in common"
        if not _holds(fitted_on, FACTS_KNOWN):
            why = "No id matches, but it does not record which kinds of id it had"
        return f"{subject} on another file. {why}, so shared lesions cannot be ruled out."
    note = f"{subject} on none of this cohort's {' or '.join(common)} ids."
    if reported.names_every_patient and _holds(fitted_on, EVERY_PATIENT):
        return note
    return f"{note} Some rows have no patient id, so shared patients cannot be ruled out."


def _refuse_ids(kind: str, ids: pl.Series, fitted_on: Array, subject: str) -> None:
    labelled = _labelled(kind, ids)
    if len(shared := labelled.filter(_among(labelled, fitted_on))):
        raise InputError(
            f"{subject} on {len(shared):,} of this cohort's ids, such as {shared.min()!s}. "
            f"{TOO_GOOD}; if these are other patients, give both sides ids that tell them apart."
        )


def _refuse_other_kinds(reported: Identities, fitted_on: Array, subject: str) -> None:
    """One file's image ids may be another's lesion ids. Bare numbers would match by chance."""
    for own, ids in reported.ids.items():
        names = ids.filter(ids.str.contains(r"\D"))
        for kind in (kind for kind in KINDS if kind != own):
            # 0.1.0 stored an image's id as its lesion's where it had no other, and so for patients.
            stood_in = KINDS.index(kind) < KINDS.index(own) and kind not in reported.ids
            numbers_too = stood_in and not _holds(fitted_on, FACTS_KNOWN)
            _refuse_ids(kind, ids if numbers_too else names, fitted_on, subject)


def _same_rows(scores: Array, fitted_on: Array) -> bool:
    """Whether all the scores are the same, or far more of them than rounding would explain."""
    if _holds(fitted_on, _digest(scores)):
        return True
    lone = _lone_scores(scores)
    shared = _among(lone, fitted_on).to_numpy().sum()
    # Good and Turing: a new row repeats one of our lone scores with a chance of about twice the
    # number of scores seen twice, over the number of rows. 3 is a margin for when none is.
    twice = (np.unique(scores, return_counts=True)[1] == 2).sum()
    by_chance = len(fitted_on) * (2 * twice + 3) / len(scores)
    # However coarse they are, the lone scores of other rows match at most 37% (1/e) of ours.
    return bool(shared >= FEWEST_SHARED_SCORES and shared > min(3 * by_chance, 0.8 * len(lone)))


def _labelled(kind: str, ids: pl.Series) -> pl.Series:
    return f"{kind} '" + ids.drop_nulls().unique() + "'"


def _lone_scores(scores: Array) -> pl.Series:
    """The scores that only one row has, by their bits."""
    values, counts = np.unique(scores.astype(float), return_counts=True)
    return "score " + pl.Series(values[counts == 1].view(np.int64)).cast(pl.String)


def _digest(scores: Array) -> str:
    return blake2b(np.sort(scores).tobytes()).hexdigest()


def _among(identities: pl.Series, fitted_on: Array) -> pl.Series:
    return pl.Series(_hashed(identities)).is_in(pl.Series(fitted_on).implode())


def _holds(fitted_on: Array, fact: str) -> bool:
    return bool(_hashed(pl.Series([fact]))[0] in fitted_on)


def _hashed(identities: pl.Series) -> Array:
    texts = identities.cast(pl.Binary).to_list()
    digests = [blake2b(text, digest_size=8).digest() for text in texts]
    return np.frombuffer(b"".join(digests), "<i8")
