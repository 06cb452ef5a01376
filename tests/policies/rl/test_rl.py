import subprocess
import sys
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given, strategies as st
from polars.testing import assert_frame_equal

import nevisim as ns
from nevisim.analysis.simulation import api
from nevisim.analysis.study import Study
from nevisim.analysis.study.policy_map import policy_map
from nevisim.cohorts.model import Population, World
from nevisim.policies.observation import first_sight
from nevisim.policies.rewards.table_range import TableRange, cells_of, terms_of
from nevisim.policies.rl.facts import ClinicFacts
from nevisim.policies.rl.inputs import COLUMN, INPUTS
from nevisim.policies.rl.learner import SHIPPED
from nevisim.policies.rl.learning import Experience, Schedule, learn, targets
from nevisim.policies.rl.network import Prices, RlNetwork, actions_of
from nevisim.policies.specs import make_policy
from nevisim.simulator.generated.groups import Group, Strategy
from nevisim.simulator.training import experience, rl_training
from nevisim.simulator.training.clinics import draw_world, why_not_by_default
from nevisim.simulator.training.patients import TrainingSample

TINY = {"cohort.mean_lesions": 4, "cohort.years": 2, "melanoma.rate": 0.2}
OUTSIDE = TINY | {"cohort.mean_lesions": 2}
BRIEF = Schedule(rounds=1, samples_per_round=1, sample_size=0.1, steps_per_target=2)
no_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")

# A small problem: a lesion is seen up to four times, and signals only once it is monitored.
VISITS, PRIOR, MONTHS = 4, np.array([0.01, 0.05, 0.15]), 3
SIGNALS = np.array([0.15, 0.85])  # the chance of one if benign, and if melanoma
CELLS = np.array([[0, -0.1, -1, 0, -0.1], [-10, -6, 0, -0.5, -0.1]])


def toy_state(kind, visit, looks, signals):
    state = np.zeros((*np.shape(kind), len(INPUTS)), np.float32)
    state[..., 4:8] = np.stack([kind - 1, visit / 2, looks / 2, signals / 2], axis=-1)
    state[..., COLUMN["log_incidence"]] = 3
    state[..., COLUMN["recall_follows"]] = visit < VISITS - 1
    return state


def toy_value(choose):
    """The exact expected reward of a policy, or of the optimum if `choose` is None."""

    @cache
    def value(kind, visit, looks, signals):
        """Weighted by the chance of reaching this history."""
        chance = np.array([1 - PRIOR[kind], PRIOR[kind]])
        chance = chance * SIGNALS**signals * (1 - SIGNALS) ** (looks - signals)
        options = chance @ CELLS[:, :3]
        if visit < VISITS - 1:
            waiting = chance @ CELLS[:, 3] * MONTHS
            options[0] = waiting + value(kind, visit + 1, looks, signals)
            options[1] = waiting + chance @ CELLS[:, 4]
            options[1] += sum(value(kind, visit + 1, looks + 1, signals + seen) for seen in (0, 1))
        return (
            options.max()
            if choose is None
            else options[choose(toy_state(kind, visit, looks, signals))]
        )

    return np.mean([value(kind, 0, 0, 0) for kind in range(3)])


def toy_experience(random, lesions=30_000):
    kind, melanoma = random.integers(3, size=lesions), random.random(lesions) < 0.5
    weight = 2 * np.where(melanoma, PRIOR[kind], 1 - PRIOR[kind])
    looks, signals, rows, cells = np.zeros(lesions), np.zeros(lesions), [], CELLS[melanoma * 1]
    terms = terms_of(CELLS[None]).repeat(lesions, axis=0)
    for visit in np.arange(VISITS)[:, None].repeat(lesions, axis=1):
        state, action = toy_state(kind, visit, looks, signals), random.integers(2, size=lesions)
        looks, signals = (
            looks + action,
            signals + action * (random.random(lesions) < SIGNALS[melanoma * 1]),
        )
        ended = visit == VISITS - 1
        reward = np.where(
            ended, cells[np.arange(lesions), action], cells[:, 3] * MONTHS + cells[:, 4] * action
        )
        after = toy_state(kind, visit + 1, looks, signals)
        rows.append(
            (
                state,
                terms,
                melanoma,
                action,
                reward,
                visit * 0.0,
                ended,
                after,
                melanoma,
                weight,
                np.ones(lesions),
                np.ones(lesions),
            )
        )
    columns = map(np.concatenate, zip(*rows, strict=True))
    return Experience(*(c.astype(np.float32) if c.dtype.kind == "f" else c for c in columns))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=no_gpu, id="gpu")])
def test_the_learner_nears_the_exact_optimum(device):
    random = np.random.default_rng(0)
    network = RlNetwork(random).to(device)
    schedule = Schedule(rounds=10, steps_per_target=60, batch=512, learning_rate=0.005)
    learn(network, (toy_experience(random) for _ in range(10)), schedule, 0)
    network, prices = network.cpu(), Prices.of(torch.tensor(terms_of(CELLS[None])).float())
    learned = toy_value(lambda state: int(actions_of(network(torch.tensor(state)[None], prices))))
    best, nothing, everything = toy_value(None), toy_value(lambda _: 0), toy_value(lambda _: 2)
    assert nothing == pytest.approx(-PRIOR.mean() * 14.5)
    assert best > max(nothing, everything) + 0.2
    share = (learned - nothing) / (best - nothing)
    assert 0.98 <= share <= 1 + 1e-9


def test_discounting_follows_elapsed_time():
    """The next state is a sure melanoma, whose excision is worth 10."""
    network = RlNetwork(np.random.default_rng(0))
    network.risk[-1].bias.data[0] = 30
    terms = torch.tensor([[10, 0.6, 0, 0.1, 0.1, 0.1, 1.0]]).repeat(4, 1)
    state, yes = torch.zeros(4, len(INPUTS)), torch.ones(4, dtype=torch.bool)
    years, ended = torch.tensor([1, 0.25, 2, 1]), torch.tensor([False, False, False, True])
    batch = Experience(state, terms, yes, None, torch.ones(4), years, ended, state, yes, 1, 1, 1)
    expected = [10, 1 + 10 * 0.9**0.25, 1 + 8.1, 1]
    assert targets(network, batch, 1 / 0.9 - 1).tolist() == pytest.approx(expected)


def test_experience_adds_up_to_the_reward_that_is_reported(monkeypatch):
    for name, value in (
        ("LEAST_KEPT", 1),
        ("LEAST_EXPLORED", 0),
        ("MOST_EXPLORED", 0),
        ("EXPLORED_PLAIN", 0),
    ):
        monkeypatch.setattr(experience, name, value)
    table, settings = ns.read_rewards(), {"cohort.mean_lesions": 10, "melanoma.rate": 0.1}
    sample = TrainingSample.draw(World.of(ns.read_scenario(None, settings)), table, 0, size=0.1)
    policy = make_policy(SHIPPED, "rl", table, "cpu")
    terms = terms_of(table.cells[None]).repeat(len(sample.weight), axis=0)
    steps = experience.collect(sample, policy, terms, np.random.default_rng(0), 10**8)

    first = np.full(sample.group.population.lesions.bounds[-1], np.inf)
    group = replace(sample.group, given_tables=cells_of(terms))
    record = group.open(sample.idle, lethal=False)
    record.clinic.run(
        policy, lambda seen, _: np.minimum.at(first, seen._lesion, seen.day.astype(float))
    )
    melanomas = pl.DataFrame(record.melanomas).filter("arisen")
    shown = first[melanomas["lesion"]]
    before = np.where(
        np.isinf(shown),
        melanomas["months"],
        (shown - melanomas["onset"].to_numpy()).clip(0) / (365 / 12),
    )
    beyond_control = -0.5 * before.sum() - 10 * np.isinf(shown).sum()
    total = record.outcomes.reward(table).sum()
    # The reward counts an excision that death forestalled as a dismissal, and the steps do not.
    forestalled = (~record.excisions["done"]).sum()
    assert steps.reward.sum(dtype=float) + beyond_control == pytest.approx(
        total, abs=0.1 + 10 * forestalled
    )
    assert len(steps.reward) == record.outcomes.decisions.sum()
    assert steps.ended.sum() == np.isfinite(first).sum()
    assert (
        steps.next_state[~steps.ended, COLUMN["previous_rank"]] == steps.state[~steps.ended, 0]
    ).all()  # the same lesion


@given(st.integers(0, 1000), st.floats(0.01, 1000), st.floats(-50, 50))
def test_terms_ignore_scale_and_level(seed, scale, level):
    terms = TableRange().draw(5, np.random.default_rng(seed))
    cells = cells_of(terms) * scale
    cells[..., :3] += level
    assert TableRange().check(cells) == pytest.approx(terms, abs=1e-6)


def test_the_shipped_weights_fit_and_beat_the_tuned_rule(monkeypatch):
    monkeypatch.delattr(rl_training, "train_rl")
    result = ns.simulate(
        policies=["change", "rl"], patients=3000, seed=11, settings={"survival.iv": 0.1}
    )
    assert result.comparison.difference("rl", "change", "reward")[1] > 0
    assert not any("other settings" in note for note in result.notes())


def test_scaling_a_table_changes_no_decision():
    table = ns.read_rewards()
    scaled = replace(table, values=table.values * 7.3, time=table.time * 7.3)
    one, other = (ns.simulate(None, SHIPPED, rewards=t, patients=300) for t in (table, scaled))
    assert_frame_equal(one.summary.drop("reward"), other.summary.drop("reward"))
    assert other.audit(0)["value_monitor"].to_numpy() == pytest.approx(
        7.3 * one.audit(0)["value_monitor"].to_numpy(), rel=1e-5
    )


def test_higher_stakes_bring_more_excisions():
    tables = [ns.rewards_from_answers(answer) for answer in (2, 10, 100)]
    rows = pl.concat(ns.simulate(None, SHIPPED, rewards=t, patients=1000).summary for t in tables)
    assert (rows["benign_excised"].diff().drop_nulls() > 0).all()
    assert (rows["months_undetected"].diff().drop_nulls() < 0).all()


def test_each_patients_own_table_is_the_one_in_force():
    settings = {"preferences.excisions_per_melanoma": 20, "preferences.excisions_spread": 1}
    result = ns.simulate(None, SHIPPED, patients=30, settings=settings)
    answers = []
    for patient in 3, 4:
        own = result.audit(patient)
        answers.append(-own["reward_melanoma_dismiss"][0])
        alone = ns.simulate(None, SHIPPED, patients=5, rewards=ns.rewards_from_answers(answers[-1]))
        assert_frame_equal(own, alone.audit(patient), abs_tol=1e-3)
        best = (
            own.select("value_dismiss", "value_monitor", "value_excise").to_numpy().argmax(axis=1)
        )
        assert own["action"].to_list() == [ns.Action(action).label for action in best]
    assert answers[0] != answers[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"rewards": ns.rewards_from_answers(500)}, "a missed melanoma"),
        ({"rewards": ns.rewards_from_answers(10, 1000)}, "recall"),
        ({"settings": {"scores.auc": 0.6}}, "auc is 0.6, not 0.7 to 0.99"),
        ({"settings": {"cohort.years": 40}}, "cohort.years is 40, not 1 to 30"),
        (
            {
                "settings": {
                    "preferences.excisions_per_melanoma": 150,
                    "preferences.excisions_spread": 1,
                }
            },
            "a missed melanoma",
        ),
    ],
)
def test_what_lies_outside_the_range_is_named(arguments, cause):
    world = World.of(ns.read_scenario(None, arguments.get("settings")))
    table = ns.read_rewards(arguments.get("rewards", "default"))
    assert cause in why_not_by_default(world, table, "natural")


def test_a_default_comparison_has_rl_or_says_why_not(monkeypatch):
    monkeypatch.delattr(rl_training, "train_rl")
    monkeypatch.setattr(api, "DEFAULT_POLICIES", ("naive",))
    inside = ns.simulate(patients=20, settings=TINY | {"scores.auc": 0.8})
    assert inside.summary["policy"].to_list() == ["naive", "rl"]
    for arguments in {"settings": OUTSIDE}, {"weighting": "balanced"}:
        outside = ns.simulate(patients=20, **arguments)
        assert outside.summary["policy"].to_list() == ["naive"]
        assert any(note.startswith("rl is left out") for note in outside.brief_notes())


def test_outside_its_range_it_trains_once_and_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("NEVISIM_CACHE", str(tmp_path))
    monkeypatch.setattr(rl_training, "Schedule", lambda: BRIEF)
    first = ns.simulate(None, "rl", patients=100, settings=OUTSIDE)
    ns.simulate(None, "rl", patients=10, settings=TINY, rewards=ns.rewards_from_answers(500))
    assert len(list(tmp_path.glob("rl-*"))) == 2
    monkeypatch.delattr(rl_training, "train_rl")
    again = ns.simulate(None, "rl", patients=100, settings=OUTSIDE)
    assert_frame_equal(first.summary, again.summary)
    assert any("trained for this" in n and "mean_lesions is 2" in n for n in again.brief_notes())


@given(st.integers(0, 10_000))
def test_drawn_clinics_give_inputs_of_about_unit_size(seed):
    facts = ClinicFacts.of(draw_world(np.random.default_rng(seed)))
    assert np.abs(list(facts.numbers.values())).max() < 7
    assert (np.diff(facts.rank_table.ranks) >= 0).all()


@pytest.mark.parametrize("trained", [True, False])
def test_worse_evidence_never_brings_a_milder_action(trained):
    """It is built in, so it holds for random weights as well."""
    policy, random = make_policy(SHIPPED, "", ns.read_rewards(), "cpu"), np.random.default_rng(0)
    if not trained:
        for weights in policy.network.parameters():
            weights.data += torch.tensor(random.normal(0, 0.1, weights.shape)).float()
    world = World.of(ns.read_scenario(None, {"cohort.mean_lesions": 8, "cohort.years": 4}))
    group = Group(Population(world, np.arange(150), 0), policy.rewards)
    clinic, met = group.open(Strategy(policy, world.scenario.clinic)).clinic, set()
    while (seen := clinic.next_batch()) is not None:
        rows, grid = seen.visits.bounds[:-1][seen.visits.sizes > 0], []
        for score, changed, flagged in product([0.01, 0.03, 0.1, 0.4, 0.95], (0, 1), (0, 1)):
            probe = replace(seen, score=seen.score.copy(), changed=seen.changed.copy())
            probe.score[rows], probe.changed[rows] = score, changed
            probe.flagged[rows] = flagged
            grid.append(policy.act(probe)[rows])
        grid = np.reshape(grid, (5, 2, 2, -1))
        assert all((np.diff(grid, axis=axis) >= 0).all() for axis in range(3))
        met |= set(grid.ravel())
        clinic.decide(policy.act(seen))
    assert len(met) > 1


def test_with_no_recall_to_come_the_table_sets_the_risk_at_which_to_monitor():
    """Monitoring costs a nevus 0.1, which counts as 0.11, and spares a melanoma 4: odds 0.0275."""
    states, prices = torch.zeros(4, len(INPUTS)), torch.tensor(terms_of(CELLS[None])).float()
    flags = [COLUMN[name] for name in ("imaged", "dermoscopy", "routine_follows")]
    states[:, flags] = torch.tensor([[1.0, 1, 1], [0, 0, 1], [0, 1, 0], [0, 1, 1]])
    network = RlNetwork(np.random.default_rng(0))
    network.cut_offs[-1].bias.data[0] = -30  # it would monitor everything
    odds = network(states, Prices.of(prices).for_rows(4))[:, 1].exp()
    assert odds.tolist() == pytest.approx([0.0275] * 3 + [0.0275 / np.e**3], rel=1e-4)


def test_a_clinic_whose_visits_are_too_close_for_recalls_leaves_few_nevi_monitored():
    settings = {"melanoma.rate": 0.001, "clinic.routine_interval_days": 90, "cohort.years": 3}
    summary = ns.simulate(None, "rl", patients=100, settings=settings).summary
    assert summary["benign_monitored"][0] < 20


def test_the_risk_does_not_depend_on_the_table():
    seen = first_sight(np.linspace(0.01, 0.99, 40), np.arange(0, 41, 4))
    few, many = (make_policy(SHIPPED, "", ns.rewards_from_answers(a), "cpu") for a in (1, 200))
    assert (few.explain(seen)["risk"] == many.explain(seen)["risk"]).all()
    assert few.act(seen).sum() < many.act(seen).sum()


def test_train_then_simulate_then_replay(cli, tmp_path):
    settings = [word for key, value in TINY.items() for word in ("--set", f"{key}={value}")]
    weights, table = tmp_path / "w.safetensors", tmp_path / "table.csv"
    ns.rewards_from_answers(500).to_frame().write_csv(table)
    status, printed, _ = cli(
        "train", *settings, "--rounds", 1, "--rewards", table, "--out", weights
    )
    assert status == 0 and "change" in printed
    assert "outside the range" in cli("simulate", "--policy", weights)[2]
    result = ns.simulate(None, weights, rewards=table, patients=30)
    assert any("other settings: cohort.years" in note for note in result.notes())
    replayed = ns.replay(result.cohort(), weights, rewards=table)
    assert replayed.summary["decisions"][0] > 30
    with pytest.raises(ns.InputError, match="needs a 'changed' column"):
        ns.replay(result.cohort().drop("changed"), weights, rewards=table)
    with pytest.raises(ns.InputError, match="nevisim train"):
        ns.replay(None, "rl")


def test_the_map_of_a_rule_is_that_rule():
    rule = make_policy("change:excise=0.5,monitor=0.1", "", ns.read_rewards(), "cpu")
    cells = policy_map(rule, World.of(ns.read_scenario()))
    assert (cells.filter(situation="Recall: changed")["action"] == 2).all()
    fresh = cells.filter(situation="No kept image")
    assert fresh["action"].to_list() == np.digitize(fresh["score"], [0.1, 0.5]).tolist()


def test_the_network_needs_only_torch_and_numpy():
    code = "import sys, nevisim.policies.rl.learning\n"
    code += "print({'polars', 'numba', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@no_gpu
@pytest.mark.parametrize(
    "settings", [{}, {"preferences.excisions_per_melanoma": 20, "preferences.excisions_spread": 1}]
)
def test_cpu_and_gpu_decide_alike(settings):
    cpu, gpu = (
        ns.simulate(None, SHIPPED, patients=500, settings=settings, device=d)
        for d in ("cpu", "cuda")
    )
    assert_frame_equal(cpu.audit(0), gpu.audit(0), abs_tol=1e-3)
    assert gpu.summary["benign_excised"][0] == pytest.approx(
        cpu.summary["benign_excised"][0], abs=2
    )


@no_gpu
def test_training_on_the_gpu():
    trained = ns.train(settings=TINY, rounds=4, device="cuda")
    assert trained.policy.network.device.type == "cuda"
    assert trained.trial.summary["melanomas_caught"][1] > 0


def test_a_network_given_as_an_object_takes_the_table_in_force():
    network, table = (
        make_policy(SHIPPED, "", ns.read_rewards(), "cpu"),
        ns.rewards_from_answers(100),
    )
    summary = ns.simulate(
        None, {"object": network, "file": SHIPPED}, rewards=table, patients=200
    ).summary
    assert summary["reward"].n_unique() == 1
    with pytest.raises(ns.InputError, match="outside the range"):
        ns.simulate(None, network, rewards=ns.rewards_from_answers(5000))
    priced = ns.economics(policies=network, patients=20, years=3)
    assert any("other settings: cohort.years" in note for note in priced.notes())


def test_oversampling_leaves_the_risk_calibrated():
    """Weighted, new experience holds as many melanomas as the risks predict; unweighted, more."""
    policy, world = make_policy(SHIPPED, "", ns.read_rewards(), "cpu"), World.of(ns.read_scenario())
    sample = TrainingSample.draw(world, policy.rewards, 4, size=0.5)
    terms = terms_of(policy.rewards.cells[None]).repeat(len(sample.weight), axis=0)
    steps = experience.collect(sample, policy, terms, np.random.default_rng(0), 10**8)
    risk = policy.network.risk_logit(torch.tensor(steps.state).float()).sigmoid().detach().numpy()
    assert steps.weight @ steps.melanoma == pytest.approx(steps.weight @ risk, rel=0.15)
    assert steps.melanoma.sum() > 1.5 * risk.sum()


@pytest.mark.parametrize("spec", ["rl", "usual-care:advice=rl"])
def test_it_decides_alike_whether_or_not_the_chart_keeps_scores(spec):
    settings = {"cohort.mean_lesions": 15, "melanoma.rate": 0.1, "clinic.routine_attendance": 0.7}
    study = Study.prepare(ns.read_scenario(settings | {"cohort.years": 4}), [spec])
    (group,), (strategy,) = (
        study.over_groups(lambda g: g, np.arange(200)),
        study.strategies.values(),
    )
    quick, noted = group.follow(strategy), group.follow(strategy, on_decision=lambda *_: None)
    assert noted.clinic.chart.score_sum.any() and not quick.clinic.chart.score_sum.any()
    np.testing.assert_equal(vars(quick.outcomes), vars(noted.outcomes))
