"""The reward tables that go by a name.

All but `default` are from Barata et al. 2023, Nature Medicine 29:1941.
"""

from ...cohorts.diagnoses import Diagnosis
from ..actions import ANSWER_FOR, Action
from .table import MONITORING, RewardTable

ECONOMIC = "economic"  # the name of the table that is worked out from a scenario

_BENIGN_MELANOMA = (Diagnosis.BENIGN, Diagnosis.MEL)
_FOUR_CLASSES = (Diagnosis.BENIGN, Diagnosis.MEL, Diagnosis.BCC, Diagnosis.AKIEC)

_DEFAULT = ((0, -0.1, -1, 0, -0.1), (-10, -6, 0, -0.5, -0.1))  # assumption
_MONITORING = ((5, 1.5, -1.5), (-5, -1.5, 5))
_CONSENSUS = ((5, -3, -1), (-5, 5, -5), (-3, 4.5, 1), (-2, 2, 3))  # dismiss, excise, treat
_EXPERTS = (  # dismiss, excise
    ((4, -1), (-5, 5), (-4, 4), (-3, 3)),
    ((20, -5), (-20, 20), (-5, 5), (-5, 5)),
    ((2, -3), (-10, 10), (-5, 5), (-1, 2)),
    ((3, -3), (-5, 5), (-4, 2), (-3, 1)),
    ((5, -5), (-5, 5), (-5, 5), (-3, 5)),
    ((5, -1), (-5, 5), (-3, 4), (-3, 1)),
    ((5, -5), (-3, 5), (1, 5), (1, -3)),
    ((5, -1), (-5, 5), (-3, 3), (-1, 1)),
    ((5, -4), (-5, 5), (-2, 4), (-1, 2)),
    ((4, -3), (-5, 5), (-3, 5), (-2, 3)),
)
_DIAGNOSIS = {  # the answers are in the order of the rows
    Diagnosis.MEL: (5, -3, -4, -5, -5, -5, -5),
    Diagnosis.BCC: (-2, 3, -2, -4, -4, -4, -4),
    Diagnosis.AKIEC: (-2, -2, 2, -3, -3, -3, -3),
    Diagnosis.BKL: (-3, -2, -2, 1, -2, -2, -2),
    Diagnosis.NV: (-3, -2, -2, -2, 1, -2, -2),
    Diagnosis.DF: (-3, -2, -2, -2, -2, 1, -2),
    Diagnosis.VASC: (-3, -2, -2, -2, -2, -2, 1),
}
_UNKNOWN = -1


def _tables() -> list[RewardTable]:
    two_ways, answers = (Action.DISMISS, Action.EXCISE), [ANSWER_FOR[kind] for kind in _DIAGNOSIS]
    management = [
        ("default", MONITORING, _BENIGN_MELANOMA, _DEFAULT),
        ("paper-monitoring", MONITORING, _BENIGN_MELANOMA, _MONITORING),
        ("paper-management", (*two_ways, Action.TREAT), _FOUR_CLASSES, _CONSENSUS),
        *[(f"paper-expert-{n}", two_ways, _FOUR_CLASSES, t) for n, t in enumerate(_EXPERTS, 1)],
    ]
    unsure = {kind: (*row, _UNKNOWN) for kind, row in _DIAGNOSIS.items()}
    return [
        *(
            RewardTable.from_rows(name, actions, dict(zip(classes, rows, strict=True)))
            for name, actions, classes, rows in management
        ),
        RewardTable.from_rows("paper-diagnosis", answers, _DIAGNOSIS),
        RewardTable.from_rows("paper-diagnosis-unknown", [*answers, Action.UNKNOWN], unsure),
    ]


NAMED = {table.name: table for table in _tables()}
