"""Notes tell a policy that a run fitted from the network that it only loaded."""

import nevisim as ns
from nevisim.analysis.simulation.assumptions import study_notes
from nevisim.analysis.study import Study

SMALL = {"cohort.mean_lesions": 5, "cohort.years": 2, "cohort.patients": 20}


def test_the_shipped_network_is_not_said_to_be_fitted():
    policies = {"rl": "rl", "advised": "usual-care:advice=rl", "rule": "expected-reward"}
    notes = study_notes(Study.prepare(ns.read_scenario(SMALL), policies))
    assert [note.split()[0] for note in notes if "was fitted" in note] == ["rule"]
    assert [note.split()[0] for note in notes if "not in this run" in note] == ["rl", "advised"]


def test_nor_does_an_economic_run_say_so():
    notes = " ".join(ns.economics(None, ["rl"], settings=SMALL).notes())
    assert "reward table default, and not net benefit: rl" in notes and "Fitted" not in notes
