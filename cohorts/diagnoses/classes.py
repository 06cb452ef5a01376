"""The classes that a lesion can turn out to be."""

from enum import IntEnum


class Diagnosis(IntEnum):
    """HAM10000's seven classes, and two for lesions that fit none of them."""

    BENIGN = 0  # of no stated kind
    MEL = 1
    BCC = 2
    AKIEC = 3
    BKL = 4
    NV = 5
    DF = 6
    VASC = 7
    OTHER_CANCER = 8

    @property
    def label(self) -> str:
        """The name that nevisim writes in files, such as "mel"."""
        return self.name.lower()


BENIGN_KINDS = (Diagnosis.BENIGN, Diagnosis.BKL, Diagnosis.NV, Diagnosis.DF, Diagnosis.VASC)
OTHER_CANCERS = (Diagnosis.BCC, Diagnosis.AKIEC, Diagnosis.OTHER_CANCER)
LABELS = {kind.value: kind.label for kind in Diagnosis}
CLASS_NAMES = "melanoma, benign, nevus, bcc, akiec, bkl, df, vasc or other_cancer"  # for messages
