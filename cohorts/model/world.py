"""A scenario together with what its files hold: the classifier's scores, and a life table."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ..arrays import Array
from ..errors import InputError
from ..lazy import lazy
from ..recorded import Cohort
from ..scenario import DEFAULT, Distribution, Scenario, Scores, changed
from .mortality import built_in_life_table
from .score_dynamics import fit_dynamics
from .score_fitting import benign_rows, fit_scores
from .scores import ScoreModel, built_in_scores

AUC = "scores.auc"
DYNAMICS = "noise_share", "visit_share", "lesion_persistence", "patient_persistence"
# What shapes the lesions that a clinic sees. Stage, survival, doctors and prices do not.
EXPERIENCED = "cohort", "melanoma", "scores", "change", "photographs", "clinic"
NOT_EXPERIENCED = {
    *("patients", "replications", "life_table", "only_group", "files", "columns"),
    *("visits_per_day", "excisions_per_day", "recall_attendance_odds"),
}


@dataclass(frozen=True, eq=False)
class World:
    """Make one with `of`, and others from it with `under`, which reads no file twice."""

    scenario: Scenario
    life_table: Array
    reading: tuple[str, ...] = ()  # how the scores' files and the life table were read
    # By score setting: its estimate from a file with several visits, then its resampled values.
    dynamics: dict[str, Array] = field(default_factory=dict)
    _fits: dict[tuple[tuple[str, ...], str], ScoreModel] = field(default_factory=dict)

    @classmethod
    def of(cls, scenario: Scenario) -> Self:
        """Read a scenario's files. Score settings that they show, and nobody set, are fitted."""
        life_table, reading = built_in_life_table(), list[str]()
        if scenario.cohort.life_table:
            from .life_tables import read_life_table

            life_table = read_life_table(*scenario.cohort.life_table, note=reading.append)
        world, settings = cls(scenario, life_table, tuple(reading)), scenario.scores
        if not settings.files:
            return world._with_auc_doubt()
        cohort = _scored_cohort(settings)
        world._fits[settings.files, settings.columns] = fit_scores(cohort, built_in_scores())
        dynamics = fit_dynamics(benign_rows(cohort), world.scores, scenario.melanoma.risk_spread)
        fitted = {
            key: _as_distribution(values)
            for name, values in dynamics.items()
            if scenario.uncertainty.get(key := f"scores.{name}") == DEFAULT.uncertainty[key]
        }
        notes = (*cohort.notes, *reading)
        world = replace(world, scenario=changed(scenario, fitted), reading=notes, dynamics=dynamics)
        return world._with_auc_doubt()

    def auc_doubt(self) -> Distribution | None:
        """Return the sampling error of the fitted AUC, or None for scores no better than chance."""
        model = self.fitted_scores
        if model.auc_error is None:
            return DEFAULT.uncertainty[AUC]
        # An AUC is set from a half to under 1, so near either end the distribution must give way.
        mean = round(min(model.auc, 1 - model.auc_error), 4)
        sd = float(f"{min(model.auc_error, (mean - 0.5) / 4):.2g}")
        return Distribution(distribution="beta", mean=mean, sd=sd, base="unset") if sd > 0 else None

    def _with_auc_doubt(self) -> Self:
        """A saved scenario may hold the doubt about other scores, so it is worked out afresh."""
        given = self.scenario.uncertainty.get(AUC)
        if given is None or given.base_value is not None or given == (doubt := self.auc_doubt()):
            return self
        return replace(self, scenario=changed(self.scenario, {AUC: doubt}))

    def under(self, scenario: Scenario) -> Self:
        """Return the world of a changed scenario."""
        if scenario.cohort.life_table != self.scenario.cohort.life_table:
            return self.of(scenario)
        # Read now, and not on first use, when the user's file options may no longer be in force.
        settings = scenario.scores
        if settings.files and (key := (settings.files, settings.columns)) not in self._fits:
            self._fits[key] = fit_scores(_scored_cohort(settings), built_in_scores())
        return replace(self, scenario=scenario)

    @property
    def fitted_scores(self) -> ScoreModel:
        """What one visit shows of the classifier: built in, or fitted to the scenario's files."""
        settings = self.scenario.scores
        return self._fits[settings.files, settings.columns] if settings.files else built_in_scores()

    @lazy
    def scores(self) -> ScoreModel:
        """The classifier, with the scenario's settings applied."""
        settings, model = self.scenario.scores, self.fitted_scores
        return replace(
            model if settings.auc is None else model.with_auc(settings.auc),
            featureless_share=self.scenario.melanoma.featureless_share,
            **{name: getattr(settings, name) for name in DYNAMICS},
        )

    @property
    def notes(self) -> list[str]:
        """What any result should say of where the scores come from."""
        auc = f"AUC {self.scores.auc:.3f} for melanomas at their last routine visit"
        notes = [f"Scores: {self.scores.source}; {auc}.", *self.reading]
        if self.dynamics:
            found = "; ".join(map(self._fitted_in_words, self.dynamics))
            notes.append(f"Fitted to the scores' repeat visits, with 95% intervals: {found}.")
        return notes

    def _fitted_in_words(self, name: str) -> str:
        values, used = self.dynamics[name], getattr(self.scenario.scores, name)
        low, high = np.quantile(values[1:], [0.025, 0.975])
        kept = "" if abs(used - values[0]) < 0.005 else f", but your {used:.2f} is used"
        return f"scores.{name} {values[0]:.2f} ({low:.2f} to {high:.2f}){kept}"

    @lazy
    def experience(self) -> dict[str, Any]:
        """The settings that a network which learns from this world's clinic depends on."""
        numbers = {
            f"{section}.{key}": None if value is None else float(value)
            for section in EXPERIENCED
            for key, value in getattr(self.scenario, section)
            if key not in NOT_EXPERIENCED
        }
        data: dict[str, Any] = {
            "score model": self.fitted_scores.to_json() | {"source": ""},
            "life table": self.life_table.round(6).tolist(),
            "risk groups": [group.model_dump() for group in self.scenario.groups.values()],
        }
        if only := self.scenario.cohort.only_group:
            data["cohort.only_group"] = only
        return numbers | {
            name: hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]
            for name, content in data.items()
        }


def _as_distribution(values: Array) -> dict[str, Any]:
    """A beta distribution with the estimate as its mean, and the resampled values' SD."""
    mean = round(float(np.clip(values[0], 0.002, 0.998)), 3)
    sd = float(np.clip(values[1:].std(), 1e-4, (mean * (1 - mean)) ** 0.5 / 2))
    return {"distribution": "beta", "mean": mean, "sd": float(f"{sd:.2g}")}


def _scored_cohort(settings: Scores) -> Cohort:
    from ..recorded import read_cohort

    pairs = (item.partition("=") for item in settings.columns.split(",") if item.strip())
    try:
        return read_cohort(*settings.files, columns={r.strip(): n.strip() for r, _, n in pairs})
    except InputError as error:
        raise InputError(str(error).replace("--column ", "--set scores.columns=")) from error
