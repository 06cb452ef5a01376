import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import nevisim as ns

SETTINGS = {"cohort.mean_lesions": 5, "cohort.years": 3, "melanoma.rate": 0.3}


def test_it_passes_gymnasiums_checker():
    check_env(ns.environment(), skip_render_check=True)


def test_oversampling_leaves_the_objective_as_it_was():
    """Excising at first sight costs 1 for a nevus and next to nothing for a melanoma."""
    settings = SETTINGS | {"clinic.excision_wait_days": 0}
    environment = ns.environment(settings=settings, melanoma_share=0.6)
    environment.reset(seed=0)
    returns = []
    for _ in range(1500):
        _, reward, ended, cut_off, _ = environment.step(2)
        assert ended and not cut_off
        returns.append(reward)
        environment.reset()
    row = ns.simulate(policies="excise-all", patients=20_000, settings=settings).summary
    never_melanoma = row["benign_excised"][0] - row["melanomas_averted"][0]
    assert np.mean(returns) / 0.4 == pytest.approx(
        -row["benign_excised"][0] / never_melanoma, rel=0.06
    )


def test_a_monitored_nevus_pays_for_each_recall():
    settings = SETTINGS | {
        "clinic.drop_out": 0,
        "clinic.recall_attendance": 1,
        "clinic.routine_attendance": 1,
    }
    steady = {"cohort.new_nevi": 0, "cohort.fading_nevi": 0}
    environment = ns.environment(settings=settings | steady, melanoma_share=1e-9)
    environment.reset(seed=1)
    steps = [environment.step(1) for _ in range(12)]
    assert [step[1] for step in steps] == pytest.approx([-0.1, -0.1, -0.1, 0] * 2 + [-0.1] * 4)
    assert [step[2] for step in steps] == [False] * 11 + [True]
    with pytest.raises(ns.InputError, match="reset"):
        environment.step(0)


def test_the_example_trains_stable_baselines(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["own_learner.py", "300"])
    runpy.run_path(str(Path(__file__).parents[3] / "examples" / "own_learner.py"))
    assert "sb3-dqn" in capsys.readouterr().out
