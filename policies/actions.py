"""What can be decided about a lesion."""

from enum import IntEnum

from ..cohorts.diagnoses import Diagnosis


class Action(IntEnum):
    """What a policy returns for a lesion: a way to manage it, or a diagnosis."""

    DISMISS = 0
    MONITOR = 1
    EXCISE = 2
    TREAT = 3
    # The answers of a diagnosis table, which leave the lesion as it is.
    MEL = 4
    BCC = 5
    AKIEC = 6
    BKL = 7
    NV = 8
    DF = 9
    VASC = 10
    UNKNOWN = 11

    @property
    def label(self) -> str:
        """The action's name in reward tables and results."""
        return self.name.lower()


UNSEEN = -1  # the last action of a lesion that no visit has shown
MANAGEMENT = (Action.DISMISS, Action.MONITOR, Action.EXCISE, Action.TREAT)
ANSWER_FOR = {kind: Action[kind.name] for kind in Diagnosis if kind.name in Action.__members__}
