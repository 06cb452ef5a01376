"""How good the shipped `rl` is, on worlds, tables and patients used in no training or selection.

Usage: python benchmarks/rl_quality.py [PART ...] [--data FOLDER] [--size SHARE] [--seed NUMBER]

The parts are worlds, specialists, afresh (specialists that start from nothing), tables, headline,
risk and stakes; `isic` needs `--data`, the folder of the ISIC 2020 scores. All of them together
take about an hour on one core.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

import nevisim as ns
from nevisim.cohorts.diagnoses import Diagnosis
from nevisim.cohorts.model import Population, World
from nevisim.cohorts.scenario import DEFAULT
from nevisim.policies.rewards.table_range import TableRange, cells_of, terms_of
from nevisim.policies.rl.learning import Schedule
from nevisim.simulator.generated.groups import Group, Strategy, cores
from nevisim.simulator.training.clinics import CLASSIFIER_SPANS, HELD_OUT, SPANS, beyond_shipped
from nevisim.simulator.training.rl_training import rl_for, train_rl

parser = argparse.ArgumentParser()
parser.add_argument("parts", nargs="*")
parser.add_argument("--data", type=Path)
parser.add_argument("--size", type=float, default=1, help="a share of the patients and training")
parser.add_argument("--seed", type=int, default=778, help="of the patients, tables and draws")
parser.add_argument("--device", default="cpu", help="on which specialists are trained")
ARGUMENTS = parser.parse_args()
SEED, SIZE, TABLE = ARGUMENTS.seed, ARGUMENTS.size, ns.read_rewards()
DEVICE = ARGUMENTS.device
PATIENTS, RULES = round(20_000 * SIZE), ["history", "change", "threshold"]
ANSWERS = 1, 2, 5, 10, 12, 20, 50, 100, 200  # needless excisions for one melanoma
BANDS = 0, 0.0001, 0.001, 0.01, 0.03, 0.1, 0.3, 1
POSTERIOR = {key: given.draws for key, given in DEFAULT.uncertainty.items() if given.file}


def posterior_world(number):
    """A row of the posterior that training left out, with a draw of how scores behave."""
    random = np.random.default_rng([SEED, number])
    row = HELD_OUT * random.integers(len(POSTERIOR["melanoma.rate"]) // HELD_OUT)
    names = "noise_share", "visit_share", "lesion_persistence", "patient_persistence"
    keys = [f"scores.{name}" for name in names]
    drawn = {key: DEFAULT.uncertainty[key].quantile(random.uniform(0.05, 0.95)) for key in keys}
    drawn |= {key: draws[row] for key, draws in POSTERIOR.items()}
    return {key: float(value) for key, value in drawn.items()}


MEDIAN = {key: float(np.median(draws)) for key, draws in POSTERIOR.items()}
CORNERED = {key: SPANS[key] for key in SPANS if not key.startswith(("cohort.", "melanoma."))}
CORNERED |= {"scores.auc": CLASSIFIER_SPANS["auc"], "melanoma.rate": SPANS["melanoma.rate"]}


def corner(number):
    """One main setting at an end of its range, and two others, chosen at random, at theirs."""
    random = np.random.default_rng([SEED, 100 + number])
    others = random.choice(list(CORNERED), 2, replace=False)
    main = ["scores.auc", "scores.noise_share", "melanoma.rate", "clinic.routine_interval_days"]
    main = [*main, "cohort.mean_lesions"][number // 2]
    settings = {str(key): CORNERED[key][random.integers(2)] for key in others}
    settings[main] = (SPANS | CORNERED)[main][number % 2]
    return ", ".join(f"{key}={value:g}" for key, value in reversed(settings.items())), settings


WORLDS = {
    "Built in": {},
    "Noise share 0.57": {"scores.noise_share": 0.57},
    "Noise 0.5, less plain nevi, more new ones": {
        "scores.noise_share": 0.5,
        "scores.plain_shift": 1,
        "cohort.new_nevi": 0.04,
    },
    **dict(map(corner, range(10))),
    **{f"Posterior draw {number}": posterior_world(number) for number in range(1, 6)},
}
# An earlier design did worst in these, and was then changed. So they are no fair test.
KNOWN_TO_BE_HARD = {
    "Incidence 0.001, 90-day visits": {
        "melanoma.rate": 0.001,
        "clinic.routine_interval_days": 90,
        "clinic.recall_attendance": 0.4,
    },
    "Incidence 0.3, 3 nevi": {"melanoma.rate": 0.3, "cohort.mean_lesions": 3},
    "No photographs or dermoscopy": {"clinic.photography": 0, "clinic.dermoscopy": 0},
    "The worst scores and photographs": {
        "scores.noise_share": 0.8,
        "scores.lesion_persistence": 0.4,
        "scores.auc": 0.7,
        "photographs.false_alarms": 0.1,
        "photographs.melanoma_12_months": 0.2,
    },
}


def simulated(policies, settings=None, table=TABLE, seed=SEED, patients=PATIENTS):
    run = {"settings": settings, "rewards": table, "patients": patients, "seed": seed}
    return ns.simulate(None, policies, **run, device="cpu").comparison


def worded(values, style):
    return "{} ({} to {})".format(*("?" if v is None else format(v, style) for v in values))


def ratio(top, bottom):
    """The ratio of two totals and its 95% interval, from their sums by group of patients."""
    value = top.sum() / bottom.sum()
    error = 1.96 * np.linalg.norm(top - value * bottom) / abs(bottom.sum())
    return value, value - error, value + error


def total(comparison, policy, measure):
    return comparison.summary.filter(policy=policy)[measure].item()


def against_rules(name, settings):
    scenario = ns.read_scenario(None, settings)
    assert beyond_shipped(World.of(scenario), TABLE) is None
    work = scenario.cohort.mean_lesions / 150 * 365 / scenario.clinic.routine_interval_days
    patients = round(PATIENTS / max(work, 1))
    found = simulated(["rl", *RULES], settings, patients=patients)
    best = max(RULES, key=lambda rule: total(found, rule, "reward"))
    lead = np.array(found.difference("rl", best, "reward"), float) / patients
    rewards = (f"{total(found, policy, 'reward') / patients:.2f}" for policy in ("rl", best))
    observed, expected = risks(settings, patients // 10).sum(axis=1)[1:]
    cells = name, *rewards, best, worded(lead, "+.3f"), f"{observed / expected:.2f} of {observed:g}"
    return "worlds | " + " | ".join(cells)


def against_specialist(name, settings, table, afresh):
    """The specialist knows one world and one table. It trains longer than `nevisim train` does."""
    world, own = World.of(ns.read_scenario(None, settings)), TableRange.around(table.cells[None])
    rounds, rate = (30, 0.004) if afresh else (20, 0.0015)
    schedule = Schedule(
        rounds=max(round(rounds * SIZE), 1), samples_per_round=1, learning_rate=rate
    )
    specialist = train_rl(world, table, own, schedule, SEED + 1, DEVICE, quiet, afresh=afresh)
    specialist.network.cpu()
    found = simulated({"rl": "rl", "own": specialist, "none": "dismiss-all"}, settings, table)
    shipped, best, none = (found.groups[policy]["reward"] for policy in ("rl", "own", "none"))
    share = worded(ratio(shipped - none, best - none), ".1%")
    start = "from nothing" if afresh else "from the shipped weights"
    return f"specialist | {name} | {start} | gain {(best - none).sum() / PATIENTS:.2f} | {share}"


def quiet(*_):
    pass


def unseen_tables():
    for cells in cells_of(TableRange().draw(10, np.random.default_rng(SEED))):
        table = replace(TABLE, values=cells[:, :3], time=cells[:, 3:])
        yield f"table {terms_of(cells[None])[0].round(2).tolist()}", table


def against_usual_care(settings, seed, patients):
    """For `rl` and for `history`, under the default table: nothing is chosen to meet a target."""
    found = simulated(["usual-care", "rl", "history"], settings, TABLE, seed, patients)
    usual, figures = found.groups["usual-care"], {}
    for policy in "rl", "history":
        for measure in "benign_excised", "visits", "melanomas_caught":
            figures[policy, measure] = ratio(found.groups[policy][measure], usual[measure])
        for measure in "months_undetected", "in_situ_share":
            figures[policy, measure] = found.difference(policy, "usual-care", measure)
    measures = "policy", "benign_excised", "visits", "melanomas_caught", "months_undetected"
    return figures, found.summary.select(*measures, "in_situ_share").rows()


def headline():
    runs = [(MEDIAN, SEED, 2 * PATIENTS)]
    runs += [(posterior_world(10 + n), SEED + 10 + n, PATIENTS // 2) for n in range(15)]
    jobs = (delayed(against_usual_care)(*run) for run in runs)
    (median, totals), *others = Parallel(cores(), batch_size=1)(jobs)
    print("headline |", totals)
    for key, values in median.items():
        spread = np.quantile([figures[key][0] for figures, _ in others], [0.5, 0, 1])
        print(*key, worded(values, ".3f"), "| over 15 worlds", worded(spread, ".3f"), flush=True)


def risks(settings, patients):
    """Showings, melanomas and the sum of the risks, in each band of risk."""
    world, sums = World.of(ns.read_scenario(None, settings)), np.zeros((3, len(BANDS) - 1))
    policy = rl_for(world, TABLE, 0, "cpu", quiet)
    for numbers in np.array_split(np.arange(patients), patients // 2500 + 1):
        group = Group(Population(world, numbers, SEED), TABLE)
        record = group.open(Strategy(policy, world.scenario.clinic))
        while (seen := record.clinic.next_batch()) is not None:
            risk, melanoma = (
                policy.explain(seen)["risk"],
                record.source.truth(seen) == Diagnosis.MEL,
            )
            sums += [np.histogram(risk, BANDS, weights=w)[0] for w in (None, melanoma * 1, risk)]
            record.clinic.decide(policy.act(seen))
    return sums


def calibration():
    rows = zip(BANDS[1:], *risks({}, PATIENTS // 2), strict=True)
    return "\n".join(f"risk | to {top} | {n:,.0f} | {o:,.0f} | {e:,.0f}" for top, n, o, e in rows)


def stake(answer):
    found = simulated("rl", table=ns.rewards_from_answers(answer), patients=PATIENTS // 2)
    measures = "melanomas_caught", "melanomas_averted", "benign_excised", "months_undetected"
    return f"stakes | {answer} | {found.summary.select(*measures, 'recall_visits').row(0)}"


def isic_worlds():
    truth = str(ARGUMENTS.data / "ISIC_2020_Training_GroundTruth_v2.csv")
    for scores in sorted(ARGUMENTS.data.glob("oof_*.csv")):
        yield scores.name, {"scores.files": [truth, str(scores)]}


def specialists(afresh):
    names = list(WORLDS)[:4]
    return [delayed(against_specialist)(name, WORLDS[name], TABLE, afresh) for name in names]


PARTS = {
    "specialists": lambda: specialists(afresh=False),
    "afresh": lambda: specialists(afresh=True),
    "tables": lambda: [delayed(against_specialist)(n, {}, t, False) for n, t in unseen_tables()],
    "worlds": lambda: [
        delayed(against_rules)(*world) for world in (WORLDS | KNOWN_TO_BE_HARD).items()
    ],
    "isic": lambda: [delayed(against_rules)(*world) for world in isic_worlds()],
    "risk": lambda: [delayed(calibration)()],
    "stakes": lambda: [delayed(stake)(answer) for answer in ANSWERS],
}
parts = ARGUMENTS.parts or [*(p for p in PARTS if ARGUMENTS.data or p != "isic"), "headline"]
jobs = [job for part in PARTS if part in parts for job in PARTS[part]()]
for line in Parallel(cores(), return_as="generator_unordered", batch_size=1)(jobs):
    print(line, flush=True)
if "headline" in parts:
    headline()
