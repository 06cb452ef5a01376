"""Settings for what a classifier, a camera, a dermatologist and a pathologist perceive."""

from .posterior import calibrated
from .settings import ASSUMPTION, Doubt, Section, beta, gamma, setting, share

ISIC_AGE_BANDS = "assumption, after 54% and 71% between age bands of SIIM-ISIC 2020"
FOLLOWING = "fitted to the aided readers' sensitivity in Barata 2023, Nat Med 29:1941"
# Of the built-in scores. A scenario's own files give their own.
AUC_DOUBT = Doubt("beta", 0.0053 / (1 - 0.9332), "sampling error of the fitted scores", 0.9332)
# Nobody follows more than all advice, so the doubt about a default of 1 lies wholly below it.
FULL_FOLLOWING_DOUBT = Doubt("beta", 0.9, ASSUMPTION, 0.9)


class Scores(Section):
    """The classifier's scores, and how they move from visit to visit."""

    files: tuple[str, ...] = setting(
        (), "cohort files to fit to", "none: a fit to a network's scores on SIIM-ISIC 2020"
    )
    columns: str = setting(
        "", "ROLE=NAME for those files, with commas between", "none: the usual names"
    )
    auc: float | None = setting(
        None,
        "of developed melanomas against suspicious nevi",
        "unset: as fitted",
        doubt=AUC_DOUBT,
        ge=0.5,
        lt=1,
    )
    noise_share: float = share(
        0.38,
        "a nevus's latent score variance that is new at each visit",
        "assumption: above the 0.28 between two images of a nevus in HAM10000",
        beta(0.33),
    )
    visit_share: float = share(0.15, "that noise that one visit's images share", doubt=beta(0.67))
    lesion_persistence: float = setting(
        0.85, "correlation of a nevus's own effect 5 years apart", doubt=beta(0.67), ge=0, le=1
    )
    patient_persistence: float = setting(
        0.7, "the same, of a patient's effect", ISIC_AGE_BANDS, doubt=beta(0.4), ge=0, le=1
    )
    # The rest describe the lesions themselves, so they hold for a doctor's eyes too.
    suspicious_share: float = share(0.1, "nevi that score like the lesions in the files")
    plain_shift: float = setting(1.5, "SDs by which the other nevi rank lower", ge=0, le=5)
    months_to_develop: float = calibrated(
        "scores.months_to_develop", "from onset to a melanoma's full score", ge=0, le=240
    )


class ChangeRates(Section):
    """How often digital dermoscopy finds that a lesion differs from its kept image."""

    melanoma_3_months: float = share(
        0.93, "melanomas", "assumption, after Altamura 2008, Arch Dermatol 144:502", beta(0.6)
    )
    suspicious_3_months: float = share(
        0.17, "suspicious nevi, at a first recall", "Menzies 2001, Arch Dermatol 137:1583"
    )
    plain_12_months: float = share(
        0.04, "plain nevi, and of any followed for longer", "Kittler 2000, JAAD 43:467"
    )
    lasting_share: float = share(0.5, "readings decided by the lesion, not by the day")


class Photographs(Section):
    """What a comparison with the last total-body photographs flags."""

    new_found: float = share(0.85, "new lesions", doubt=beta(0.5))
    melanoma_12_months: float = calibrated(
        "photographs.melanoma_12_months", "share of melanomas that change in a year", ge=0, le=1
    )
    false_alarms: float = calibrated(
        "photographs.false_alarms", "share of other lesions, at each visit", ge=0, le=1
    )


def _cut_off(key: str, of: str) -> float:
    """Declare a doctor's cut-off, by the share of suspicious nevi whose impression reaches it."""
    field: float = calibrated(f"doctor.{key}", f"share of suspicious nevi {of}", ge=0, le=1)
    return field


class Doctor(Section):
    """The dermatologist of `usual-care` and `clinician`."""

    auc: float = calibrated(
        "doctor.auc", "of developed melanomas with features against suspicious nevi", ge=0.5, lt=1
    )
    correlation: float = setting(
        0.5, "of their lasting view of a lesion with the classifier's", doubt=beta(0.4), ge=0, le=1
    )
    lasting_share: float = share(
        0.75, "an impression's variance that recurs at every look", doubt=beta(0.4)
    )
    excise_share: float = _cut_off("excise_share", "excised on sight")
    monitor_share: float = share(0.002, "suspicious nevi imaged on sight, beyond those")
    image_share: float = _cut_off("image_share", "imaged at the first visit")
    flagged_image_share: float = _cut_off("flagged_image_share", "imaged if flagged")
    recall_share: float = _cut_off("recall_share", "recalled if newly imaged or changed")
    flagged_excise_share: float = _cut_off("flagged_excise_share", "excised if flagged")
    changed_excise_share: float = _cut_off("changed_excise_share", "excised at a first change")
    alone_excise_share: float = share(
        0.012,
        "suspicious nevi that `clinician` excises",
        "calibrated to 5.85 to 9.6 excisions a melanoma: Petty 2020, JAAD 82:1158",
        gamma(0.15),
    )
    follow_more: float = share(
        1, "advice to be more cautious that is followed", FOLLOWING, FULL_FOLLOWING_DOUBT
    )
    follow_less: float = share(
        0.665, "advice to be less cautious that is followed", FOLLOWING, beta(0.45)
    )


class Pathology(Section):
    """Errors across the line between benign and melanoma in situ."""

    overcall: float = setting(
        0.005, "share of benign excisions reported as in situ", doubt=gamma(0.7), ge=0, le=1
    )
    undercall: float = share(0.05, "melanomas in situ reported as benign", doubt=beta(0.6))
