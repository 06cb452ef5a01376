import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

import nevisim as ns
from nevisim.policies.registry import REGISTRY, register
from nevisim.policies.rules.fixed import graded
from nevisim.policies.specs import kind_of, make_policy, own_policies, policy_files


@pytest.fixture
def added():
    before = set(REGISTRY)
    yield
    for name in set(REGISTRY) - before:
        del REGISTRY[name]


def test_registering_is_all_that_a_new_policy_needs(added):
    @register("above", options=["score"])
    @dataclass(frozen=True)
    class Above(ns.Policy):
        score: float = 0.5

        def act(self, seen):
            return graded(seen.score >= self.score, seen.score >= self.score)

    actions = ns.replay(policies={"new": "above:score=0.3", "old": "threshold:excise=0.3"}).actions
    assert actions["new"].any() and (actions["new"] == actions["old"]).all()
    with pytest.raises(ns.InputError, match="Did you mean 'score'"):
        ns.replay(policies="above:scor=0.3")
    with pytest.raises(ValueError, match="Two policies"):
        register("above")(Above)


def test_any_policy_may_take_an_adviser_and_files(added):
    @register("nurse", options=["advice", "rota"], files=["rota"], uses_ai=False)
    class Nurse(ns.Policy):
        @classmethod
        def from_spec(cls, spec):
            return spec.adviser

    spec = "nurse:advice=threshold:excise=0.4,monitor=0.1,rota=a.csv"
    adviser = make_policy(spec, "", ns.read_rewards(), "cpu")
    assert adviser.score_cut_offs() == {"excise": 0.4, "monitor": 0.1}
    specs = {"a": spec, "b": "nurse:advice=b.safetensors", "c": "nurse:advice=mine:rule"}
    assert policy_files(specs) == (Path("b.safetensors"), Path("a.csv"))
    assert own_policies(specs) == ["mine:rule"]
    assert kind_of(spec).uses_ai and not kind_of("nurse:rota=a.csv").uses_ai
    for advice in "perfect", "no-surveillance", "nurse":
        with pytest.raises(ns.InputError, match="cannot give advice"):
            make_policy(f"nurse:advice={advice}", "", ns.read_rewards(), "cpu")


def test_who_pays_for_the_ai():
    free = ["clinician", "dismiss-all", "excise-all", "no-surveillance", "perfect"]
    paying = ["naive", "change", "rl", "clinician:advice=naive", "a.safetensors", "mine:rule", len]
    assert not any(kind_of(spec).uses_ai for spec in free)
    assert all(kind_of(spec).uses_ai for spec in paying)


def test_naming_a_policy_does_not_import_torch():
    code = (
        "import sys, nevisim as ns; from nevisim.policies.specs import REGISTRY, make_policy\n"
        "made = [make_policy(name, name, ns.read_rewards(), 'cpu') for name in REGISTRY]\n"
        "assert {'dqn', 'rl', 'change'} <= set(REGISTRY) and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
