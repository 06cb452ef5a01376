"""What readers answered: a study's log with a row per read, or counts of votes per image."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from ..diagnoses import DIAGNOSIS_NAMES, Diagnosis, Vocabulary, diagnosis_advice, says_probability
from ..errors import InputError
from ..files import Table, column_name
from .ids import FOLDER
from .roles import IMAGE_ENDING, MANAGEMENT_WORDS, USUAL_NAMES

READER_ROLES = {
    "reader": ("reader", "reader_id", "rater", "rater_id", "observer"),
    "case": ("case", "case_id", *USUAL_NAMES["image"], *USUAL_NAMES["lesion"]),
    "arm": ("arm", "condition", "modality", "support"),
    "diagnosis": ("diagnosis", "answer", "reader_diagnosis", "response"),
    "management": ("management", "action", "decision"),
    "advice": ("advice",),
    "truth": ("truth", "true_diagnosis", "ground_truth", "dx", "label", "image_diag_id", "target"),
}
TruthByCase = Callable[[], pl.DataFrame | None]
NO_ANSWER = -1  # "unknown", which is never right


@dataclass(frozen=True)
class Reads:
    """`rows` has case, arm, truth and count, which is 1 unless the row stands for several votes.

    It has answer (a `Diagnosis`), management, or both; and in a study, reader and perhaps advice.
    """

    rows: pl.DataFrame
    notes: tuple[str, ...]


def holds_reads(table: Table, columns: Mapping[str, str]) -> bool:
    """Return whether a table holds readers' answers or counts of their votes."""
    return "reader" in _roles(table, columns) or bool(_vote_columns(table))


def read_reads(
    tables: Sequence[Table], columns: Mapping[str, str], labels: TruthByCase = lambda: None
) -> Reads:
    """Read readers' files. For those with no truth, `labels` gives a case and a truth column."""
    frames, notes = [], []
    for table in tables:
        roles = _roles(table, columns)
        votes = {} if "reader" in roles else _vote_columns(table)
        if votes:  # with no answer column, "diagnosis" can only be the truth
            truth = roles.get("truth") or next(
                (n for n in DIAGNOSIS_NAMES if n in table.columns), ""
            )
            roles = {"case": roles.get("case", ""), "truth": truth}
            roles = {role: name for role, name in roles.items() if name}
        rows = _cases(table, roles, labels)
        rows = _votes(table, rows, votes) if votes else _study(table, rows, roles)
        if "arm" not in rows.columns:
            rows = rows.with_columns(arm=pl.lit(table.name if len(tables) > 1 else "readers"))
        frames.append(rows)
        used = [f"{role} = {table.spelling[name]}" for role, name in roles.items()]
        used += ["votes = " + ", ".join(table.spelling[name] for name in votes)] if votes else []
        notes.append(f"{table.name}: {'; '.join(used)}.")
        if set(rows.columns) != set(frames[0].columns):
            raise InputError(f"{tables[0].name} and {table.name} record different things.")
    rows = pl.concat(frames, how="diagonal")
    if len(mixed := rows.filter(pl.col("truth") != pl.col("truth").first().over("case"))):
        case = mixed.row(0, named=True)
        raise InputError(f"{case['place']}: case '{case['case']}' had another truth earlier.")
    if "reader" in rows.columns and (again := len(rows) - rows.n_unique(["reader", "case", "arm"])):
        notes.append(f"Reads that repeat a reader, case and arm: {again:,}. Each of them counts.")
    return Reads(rows.drop("place"), tuple(notes))


def _roles(table: Table, chosen: Mapping[str, str]) -> dict[str, str]:
    asked = {role: column_name(name) for role, name in chosen.items()}
    asked.setdefault("case", asked.get("image", ""))
    found = {r: name for r, name in asked.items() if r in READER_ROLES and name in table.columns}
    for role, usual in READER_ROLES.items():
        free = [name for name in usual if name in table.columns and name not in found.values()]
        if free:
            found.setdefault(role, free[0])
    return found


def _vote_columns(table: Table) -> dict[str, Diagnosis]:
    """Class columns that hold counts: neither probabilities nor percentages nor 0/1 truth."""
    bare = [name for name in table.columns if not says_probability(name)]
    kinds = {name: kind for name, (kind, _) in Vocabulary.of(table).class_columns(bare).items()}
    if len(kinds) < 2:
        return {}
    cells = pl.DataFrame([table.text(name, optional=True) for name in kinds])
    cells = cells.cast(pl.Float64, strict=False)
    whole = cells.select(pl.all_horizontal(pl.all() == pl.all().floor()).mean()).item() or 0
    totals = cells.sum_horizontal()
    counts = whole > 0.5 and (cells.max_horizontal() > 1).any() and not (totals == 100).all()
    return kinds if counts else {}


def _cases(table: Table, roles: Mapping[str, str], labels: TruthByCase) -> pl.DataFrame:
    if "case" not in roles:
        raise InputError(f"{table.name} has no case id. Name it with --column case=NAME.")
    case = table.text(roles["case"]).str.replace(IMAGE_ENDING, "")
    if (bare := case.str.replace(FOLDER, "")).n_unique() == case.n_unique():
        case = bare
    rows = pl.DataFrame(
        {"case": case, "place": f"{table.name}, row " + table.lines.cast(pl.String)}
    )
    if "truth" in roles:
        return rows.with_columns(truth=_diagnoses(table, roles["truth"], {}))
    if (known := labels()) is None:
        raise InputError(
            f"{table.name} does not say what each case really is. Add a 'truth' column, give the "
            "file of labels too, or name the column with --column truth=NAME."
        )
    known = known.filter(pl.col("case").is_unique())
    rows = rows.join(known, on="case", how="left", maintain_order="left")
    table.refuse(roles["case"], rows["truth"].is_null(), "which has no one diagnosis in the labels")
    return rows


def _votes(table: Table, rows: pl.DataFrame, votes: Mapping[str, Diagnosis]) -> pl.DataFrame:
    if len(again := (~rows["case"].is_first_distinct()).arg_true()):
        raise table.error(again[0], f"case '{rows['case'][again[0]]}' already has a row.")
    parts = []
    for name, kind in votes.items():
        count = table.numbers(name)
        table.refuse(name, (count < 0) | (count != count.floor()), "which is not a count")
        parts.append(rows.with_columns(answer=pl.lit(int(kind), pl.Int8), count=count))
    return pl.concat(parts).filter(pl.col("count") > 0)


def _study(table: Table, rows: pl.DataFrame, roles: Mapping[str, str]) -> pl.DataFrame:
    if not roles.keys() & {"diagnosis", "management"}:
        raise InputError(
            f"{table.name} needs the readers' 'diagnosis', their 'management' or both."
        )
    found = {role: table.text(roles[role]) for role in ("reader", "arm") if role in roles}
    if "diagnosis" in roles:
        found["answer"] = _diagnoses(table, roles["diagnosis"], {"unknown": NO_ANSWER})
    for role in sorted(roles.keys() & {"management", "advice"}):
        meaning = "dismiss, monitor, treat or excise"
        found[role] = table.coded(roles[role], MANAGEMENT_WORDS, meaning, optional=role == "advice")
    return rows.with_columns(**found, count=1.0)


def _diagnoses(table: Table, column: str, others: Mapping[str, int]) -> pl.Series:
    vocabulary, text = Vocabulary.of(table), table.text(column)
    words = text.unique(maintain_order=True)
    if words.is_in(["0", "1"]).all() and not vocabulary.has_numbers:
        return text.cast(pl.Int8)
    codes: dict[str, int] = {}
    for word in words:
        meaning = vocabulary.cell([word])
        if meaning and not meaning.assumed:  # here the class itself is marked right or wrong
            codes[word] = int(meaning.kind)
        elif word.lower() in others:
            codes[word] = others[word.lower()]
        else:
            why = f"which is not a known diagnosis. {diagnosis_advice(word)}"
            table.refuse(column, text == word, why.removesuffix("."))
    return text.replace_strict(codes, return_dtype=pl.Int8)
