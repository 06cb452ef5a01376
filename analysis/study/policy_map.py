"""A policy drawn as a map over score and change."""

import numpy as np
import polars as pl
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.special import expit, logit

from ...cohorts.arrays import Array, offsets
from ...cohorts.model import World
from ...policies.actions import UNSEEN, Action
from ...policies.observation import Chart, Observation, Visits
from ...policies.policy import Policy
from ...policies.rewards import MONITORING
from ..reporting import literal, new_figure
from .study import Study

POINTS, EARLIER_VISITS, MOST_NEIGHBOURS = 48, 2, 300
SHADES = "#E8E8E8", "#56B4E9", "#D55E00"
TICK_PLACES = 0.12, 0.5, 0.88  # along an axis
# The last action, and whether the lesion has changed since.
SITUATIONS = {
    "New lesion": (UNSEEN, False),
    "No kept image": (Action.DISMISS, False),
    "Recall: unchanged": (Action.MONITOR, False),
    "Recall: changed": (Action.MONITOR, True),
}


def policy_map(policy: Policy, world: World) -> pl.DataFrame:
    """The action on one lesion of a typical patient, a third of the way through surveillance."""
    levels = expit(_logits(world))
    score, earlier = (axis.ravel() for axis in np.meshgrid(levels, levels))
    frames = []
    for name, (last, changed) in SITUATIONS.items():
        before, seen = _probes(world, score, earlier, last, changed)
        if last == Action.MONITOR:  # a policy may take notes at the routine visit before a recall
            policy.act(before)
        actions = policy.act(seen)[seen.visits.bounds[:-1]]
        columns = {"situation": name, "score": score, "earlier_score": earlier, "action": actions}
        frames.append(pl.DataFrame(columns))
    return pl.concat(frames)


def _logits(world: World) -> Array:
    """The axis of a map: from the lowest benign logit to one that few melanomas pass."""
    scores = world.scores
    return np.linspace(scores.benign[0], scores.melanoma[-len(scores.melanoma) // 4], POINTS)


def _neighbours(world: World) -> Array:
    """The scores of a typical patient's nevi, as (visits, nevi), of which the last are today's."""
    scenario, parts = world.scenario, world.scores.variances
    size = min(round(scenario.cohort.mean_lesions), MOST_NEIGHBOURS)
    look, *noise = np.random.default_rng(0).standard_normal((EARLIER_VISITS + 2, size))
    plain = np.arange(size) >= scenario.scores.suspicious_share * size
    latent = parts.lesion**0.5 * look + parts.image**0.5 * np.array(noise)
    return world.scores.score(latent - scenario.scores.plain_shift * plain, np.zeros(size, bool))


def _probes(
    world: World, score: Array, earlier: Array, last: int, changed: bool
) -> tuple[Observation, Observation]:
    """Return an earlier routine visit, and then a visit for each probe, which is its first row."""
    scenario, count, recall = world.scenario, len(score), last == Action.MONITOR
    clinic, day, nevi = scenario.clinic, scenario.cohort.horizon // 3, _neighbours(world)
    gap = clinic.recall_interval_days if recall else clinic.routine_interval_days
    shown = nevi[:, :1] if recall else nevi
    *past, scores = np.hstack([np.tile(shown, count), nevi])
    size = shown.shape[1]
    chart, probes = Chart.blank(1, len(scores)), slice(0, count * size, size)
    chart.last_action[:], chart.last_day[:], chart.last_score[:] = (
        Action.DISMISS,
        day - gap,
        past[-1],
    )
    chart.times_seen[:], chart.score_sum[:] = EARLIER_VISITS, np.sum(past, axis=0)
    scores[probes], chart.last_score[probes], chart.last_action[probes] = score, earlier, last
    chart.times_seen[probes] = (EARLIER_VISITS + recall) * (last != UNSEEN)
    chart.score_sum[probes] = earlier * chart.times_seen[probes]
    chart.routine_mean_score[:], chart.routine_lesions[:] = (
        nevi.mean(),
        scenario.cohort.mean_lesions,
    )

    def visits(rows: Array, count: int, day: int, recall: bool, changed: bool) -> Observation:
        batch = Visits(
            patient=np.zeros(count, np.int64),
            day=np.full(count, day, np.int32),
            recall=np.full(count, recall),
            age=np.full(count, scenario.cohort.mean_age + day / 365),
            bounds=offsets(np.full(count, len(rows) // count)),
        )
        return Observation(scores[rows], np.full(len(rows), changed), batch, chart, rows)

    today, before = np.split(np.arange(len(scores), dtype=np.int32), [count * size])
    return visits(before, 1, day - gap, False, False), visits(today, count, day, recall, changed)


def _tick(near: float) -> tuple[float, str]:
    """The logit of a round score near this one, and a short label for it."""
    rest = expit(-abs(near))  # the distance from 0, or from 1
    text = f"{rest:.2g}" if rest > 0.001 else f"{rest:.0e}".replace("e-0", "e-")
    if near <= 0:
        return logit(float(text)), text
    return -logit(float(text)), f"{1 - float(text):g}" if rest > 0.001 else f"1 - {text}"


def map_figure(study: Study, name: str) -> Figure:
    world = study.world_of(name)
    cells = policy_map(study.policies[name], world)
    title = f"What {literal(name)} does with one lesion of a typical patient"
    figure, panels = new_figure(title, simulated=True, panels=len(SITUATIONS), height=3.5)
    levels = _logits(world)
    marks = tuple(zip(*map(_tick, np.quantile(levels, TICK_PLACES)), strict=True))
    for axes, situation in zip(panels, SITUATIONS, strict=True):
        actions = cells.filter(situation=situation)["action"].to_numpy().reshape(POINTS, POINTS)
        axes.pcolormesh(
            levels, levels, actions, cmap=ListedColormap(SHADES), vmin=0, vmax=2, rasterized=True
        )
        axes.set_title(situation, fontsize=10)
        axes.set_xticks(*marks, fontsize=8)
        axes.set_yticks(*(marks if axes is not panels[0] else [[], []]), fontsize=8)
        axes.set_xlabel("Score today")
        axes.grid(False)
    panels[1].set_ylabel("Earlier scores")
    patches = [Patch(color=c, label=a.label) for a, c in zip(MONITORING, SHADES, strict=True)]
    figure.legend(handles=patches, loc="outside lower center", ncols=3, frameon=False)
    return figure
