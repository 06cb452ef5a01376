from dataclasses import fields

import pytest

import nevisim as ns
from nevisim.analysis.interface import Options, SweepKeywords
from nevisim.app.options import SHARED


def test_every_shared_keyword_has_a_default_and_a_flag():
    names = set(SweepKeywords.__annotations__)
    assert names == {field.name for field in fields(Options)}
    assert names - set(SHARED) == {"progress", "store"}  # the command line supplies these


@pytest.mark.parametrize(
    ("name", "wrong", "said"),
    [
        ("simulate", "patiens", "Did you mean 'patients'"),
        ("economics", "drawz", "Did you mean 'draws'"),
        ("sweep", "worker", "Did you mean 'workers'"),
        ("replay", "fold", "Did you mean 'folds'"),
        ("Exploration", "sed", "Did you mean 'seed'"),
        ("simulate", "workers", ""),
        ("train", "weighting", ""),
    ],
)
def test_a_keyword_that_an_analysis_does_not_take_is_refused(name, wrong, said):
    with pytest.raises(TypeError, match=f"{name}.* keyword argument '{wrong}'. {said}"):
        getattr(ns, name)(**{wrong: 2})


def test_none_stands_for_the_default():
    given = {"seed": None, "rewards": None, "patients": 0}
    assert Options.of(ns.economics, given) == Options(seed=0, rewards="default", patients=0)


@pytest.mark.parametrize("wrong", [{"seed": -1}, {"device": "gpu"}, {"weighting": "equal"}])
def test_wrong_values_are_refused_before_any_file_is_read(wrong):
    with pytest.raises(ns.InputError, match=next(iter(wrong))):
        ns.simulate("missing.toml", **wrong)
