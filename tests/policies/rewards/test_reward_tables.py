import numpy as np
import polars as pl
import pytest

import nevisim as ns
from nevisim import Action, InputError, read_rewards
from nevisim.cohorts.diagnoses import Diagnosis
from nevisim.policies.rewards.files import NAMED
from nevisim.policies.rewards.preferences import rewards_from_answers, tables_from_columns


def test_where_the_monitoring_tables_switch():
    bands = read_rewards("default").best_by_risk()
    assert [band[0] for band in bands] == [Action.DISMISS, Action.MONITOR, Action.EXCISE]
    assert [band[1] for band in bands] == pytest.approx([0, 0.1 / 4.1, 0.9 / 6.9])
    assert read_rewards("default").never_best() == []
    paper = read_rewards("paper-monitoring")
    assert paper.best_by_risk()[1] == (Action.EXCISE, pytest.approx(6.5 / 16.5), 1)
    assert paper.never_best() == [Action.MONITOR]


@pytest.mark.parametrize(
    ("name", "kind", "action", "value"),
    [
        ("paper-diagnosis", "MEL", "AKIEC", -4),
        ("paper-diagnosis", "AKIEC", "MEL", -2),
        ("paper-diagnosis", "BCC", "NV", -4),
        ("paper-diagnosis-unknown", "DF", "UNKNOWN", -1),
        ("paper-management", "AKIEC", "TREAT", 3),
        ("paper-management", "BCC", "EXCISE", 4.5),
        ("paper-management", "VASC", "TREAT", -1),
        ("paper-expert-2", "NV", "DISMISS", 20),
        ("paper-expert-7", "AKIEC", "EXCISE", -3),
        ("paper-expert-10", "BCC", "DISMISS", -3),
    ],
)
def test_published_cells(name, kind, action, value):
    assert read_rewards(name).value(Diagnosis[kind], Action[action]) == value


@pytest.mark.parametrize("name", NAMED)
def test_a_table_reads_back_from_its_file(name, tmp_path):
    frame = NAMED[name].to_frame()
    frame.reverse().select(reversed(frame.columns)).write_csv(tmp_path / "table.csv")
    assert read_rewards(tmp_path / "table.csv").to_frame().equals(frame)


@pytest.mark.parametrize("cells", [[-0.2, -0.2], [-0.2, None], [None, -0.2]])
def test_the_price_of_a_visit_is_given_once_or_repeated(cells):
    table = read_rewards(read_rewards().to_frame().with_columns(per_visit=pl.Series(cells)))
    assert table.per_visit == read_rewards(table.to_frame()).per_visit == -0.2
    assert rewards_from_answers(30, base=table).per_visit == -0.2
    with pytest.raises(InputError, match="names no reward"):
        tables_from_columns(table, pl.DataFrame({"patient_id": "a", "reward_benign_per_visit": -1}))


def test_waiting_is_priced_in_proportion_to_the_stakes():
    default = read_rewards("default")
    bare = read_rewards(default.to_frame().select("class", "dismiss", "monitor", "excise"))
    assert bare.over_time().cells == pytest.approx(default.cells)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("class,dismiss\nbenign,0\nmelanoma,-1", "needs a 'excise' column"),
        ("class,dismiss,excize\nbenign,0,0\nmelanoma,-1,0", "Did you mean 'excise'"),
        ("class,dismiss,excise\nbenign,0,x\nmelanoma,-1,0", "row 2"),
        ("class,dismiss,excise\nbenign,0,-1\nmelanom,-1,0", "row 3: unknown class"),
        ("class,dismiss,excise\nmel,0,-1\nmelanoma,-1,0", "two rows"),
        ("class,dismiss,excise\nbenign,0,-1", "needs a melanoma row"),
        ("class,dismiss,excise,per_recall\nbenign,0,-1,0\nmel,-1,0,0", "or neither"),
        ("class,mel,nv,excise\nnv,0,1,0\nmel,1,0,0", "a diagnosis table"),
        ("class,dismiss,excise,per_visit\nbenign,0,-1,1\nmel,-1,0,1", "row 2: a visit is a cost"),
        ("class,dismiss,excise,per_visit\nbenign,0,-1,0\nmel,-1,0,-1", "row 3: per_visit is -1"),
        ("class,mel,nv,per_visit\nnv,0,1,-1\nmel,1,0,-1", "a diagnosis table"),
        ("class,mel,bcc\nnv,0,1\nmel,1,0", "a diagnosis table"),
    ],
)
def test_malformed_tables(text, message, tmp_path):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_rewards(tmp_path / "table.csv")


def test_answers_set_the_trade_offs_that_they_state():
    assert rewards_from_answers(10, 10).cells == pytest.approx(read_rewards().cells)
    expected = [[0, -0.25, -1, 0, -0.25], [-30, -18, 0, -1.5, -0.25]]
    assert rewards_from_answers(30, 4).cells == pytest.approx(np.array(expected))
    with pytest.raises(InputError, match="above 0"):
        rewards_from_answers(0)


def test_columns_give_each_patient_a_table():
    rows = pl.DataFrame(
        {
            "patient_id": ["a", "a", "b", "c"],
            "excisions_per_melanoma": [None, 20.0, None, None],
            "reward_benign_excise": [None, None, -3.0, None],
        }
    )
    a, b, c = tables_from_columns(read_rewards(), rows)
    assert (a[1, 0], a[0, 2], b[1, 0], b[0, 2]) == (-20, -1, -10, -3)
    assert (c == read_rewards().cells).all()
    with pytest.raises(InputError, match="'a' has two values"):
        tables_from_columns(read_rewards(), rows.fill_null(1))
    with pytest.raises(InputError, match="Did you mean 'reward_benign_excise'"):
        tables_from_columns(read_rewards(), rows.with_columns(reward_benign_excize=1.0))


def test_fitting_and_scoring_follow_patients_own_tables():
    random = np.random.default_rng(0)
    score = random.beta(1, 6, 3000)
    cohort = pl.DataFrame({"score": score, "target": (random.random(3000) < score).astype(int)})
    cohort = cohort.with_row_index("lesion_id")
    policies = ["threshold", "expected-reward", "dqn:updates=20"]
    own = ns.replay(cohort.with_columns(excisions_per_melanoma=2), policies, folds=2)
    shared = ns.replay(cohort, policies, rewards=rewards_from_answers(2), folds=2)
    assert own.decisions.equals(shared.decisions)
    assert own.summary["reward"].to_list() == pytest.approx(shared.summary["reward"].to_list())
    usual = ns.replay(cohort, "threshold", folds=2)
    assert own.summary["benign_excised"][0] < usual.summary["benign_excised"][0] / 2
