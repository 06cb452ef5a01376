"""Why a policy decided as it did, in words."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from ...cohorts.printable import score_text
from ...policies.policy import Policy
from ...policies.rewards import RewardTable

VALUE = "value_"


def rule(policies: Sequence[Policy], table: RewardTable | None) -> str:
    """Say how a policy decides, given each of its fits.

    `table` is left out if its own bands of risk are not those of the decisions.
    """
    policy = policies[0]
    if cut_offs := _cut_offs(policy):
        fitted = "Cut-offs of the score, each fitted on other patients."
        return cut_offs if len(policies) == 1 else fitted
    if type(policy).class_risks is Policy.class_risks:
        if policy.table_range:
            return (
                "The network weighs each lesion's history and the visits still to come, so no "
                "fixed cut-off of risk decides."
            )
        return ""
    if table is None or len(table.classes) > 2:
        return "The action of highest expected reward is taken."
    bands = [f"{action.label} from {_percent(low)}" for action, low, _ in table.best_by_risk()]
    return f"The lesion's risk of melanoma decides: {', '.join(bands)}."


def _cut_offs(policy: Policy) -> str | None:
    if (given := policy.score_cut_offs()) is None:
        return None
    cut_offs = [f"{name} from {score_text(at)}" for name, at in given.items()]
    return f"Cut-offs of the score: {', '.join(cut_offs) or 'none'}."


def _percent(risk: float) -> str:
    return "under 0.01%" if 0 < risk < 0.0001 else f"{risk:.{1 + (0 < risk < 0.001)}%}"


def reasons(policy: Policy, audit: pl.DataFrame) -> pl.Series:
    """A few sentences for each row of an audit. Events that are no decision get none."""
    otherwise = _cut_offs(policy) or "This policy gives no values for its actions."
    said = [
        row["action"] and _reason(policy, row, otherwise) for row in audit.iter_rows(named=True)
    ]
    return pl.Series("why", said, pl.String)


def _reason(policy: Policy, row: Mapping[str, Any], otherwise: str) -> str:
    sentences = []
    if policy.needs_change and row["changed"] is not None:
        sentences.append(f"{'Changed' if row['changed'] else 'Unchanged'} since its image.")
    if (risk := row.get("risk")) is not None:
        sentences.append(f"Risk of melanoma {_percent(risk)}.")
    values = {name.removeprefix(VALUE): row[name] for name in row if name.startswith(VALUE)}
    worths = [f"{name} {values[name]:z.3g}" for name in sorted(values, key=lambda n: -values[n])]
    sentences.append(f"Expected reward: {', '.join(worths)}." if worths else otherwise)
    return " ".join(sentences)
