"""Why a policy decided as it did, in words."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from ...cohorts.printable import score_text
from ...policies.policy import Policy

VALUE = "value_"


def reasons(policy: Policy, audit: pl.DataFrame) -> pl.Series:
    """A few sentences for each row of an audit. Events that are no decision get none."""
    rule = "This policy gives no values for its actions."
    if (given := policy.score_cut_offs()) is not None:
        cut_offs = [f"{name} from {score_text(at)}" for name, at in given.items()]
        rule = f"Cut-offs of the score: {', '.join(cut_offs) or 'none'}."
    said = [row["action"] and _reason(policy, row, rule) for row in audit.iter_rows(named=True)]
    return pl.Series("why", said, pl.String)


def _reason(policy: Policy, row: Mapping[str, Any], rule: str) -> str:
    sentences = []
    if policy.needs_change and row["changed"] is not None:
        sentences.append(f"{'Changed' if row['changed'] else 'Unchanged'} since its image.")
    if (risk := row.get("risk")) is not None:
        sentences.append(f"Risk of melanoma {risk:.{1 + (risk < 0.001)}%}.")
    values = {name.removeprefix(VALUE): row[name] for name in row if name.startswith(VALUE)}
    worths = [f"{name} {values[name]:z.3g}" for name in sorted(values, key=lambda n: -values[n])]
    return " ".join([*sentences, f"Expected reward: {', '.join(worths)}." if worths else rule])
