"""An economic result as one Excel workbook."""

import io
from collections.abc import Mapping, Sequence
from datetime import datetime
from math import isfinite
from typing import Any

import polars as pl

from ..reporting import Result

WORKBOOK = "results.xlsx"
MOST_ROWS = 10_000  # of a sheet; writing a million draws would take many minutes
LONGEST_NAME, WIDEST = 31, 60
CONTENTS = {
    "cea": "Costs, QALYs, ICERs and net benefit for each patient",
    "increments": "Differences from the first strategy, for each patient",
    "outcomes": "Differences from the first strategy, for 1,000 patients",
    "net_benefit": "Net benefit at each willingness to pay",
    "threshold_price": "The fee for the AI at which a strategy breaks even",
    "subgroups": "Results by risk group, age, sex and count of nevi",
    "stratification": "The gain for each patient from choosing by subgroup",
    "budget": "The clinic's undiscounted spending in each year",
    "summary": "Totals for each patient, discounted and not",
    "breakdown": "The cost of each item, for each patient",
    "monte_carlo": "The best strategy's lead, and its Monte Carlo error",
    "acceptability": "Each strategy's chance of being best, and the EVPI",
    "evppi": "The value of learning each parameter",
    "evsi": "The value of each study, by its size",
    "population_evpi": "The EVPI for all whom the decision affects",
    "trial_power": "The power of each virtual trial",
    "uncertain_settings": "The distribution of each setting that is drawn",
    "simulated_costs": "A row for each draw and a column for each strategy, for BCEA and dampack",
    "simulated_effects": "The same, of QALYs",
    "simulated_parameters": "A row for each draw and a column for each parameter",
    "inputs": "Every setting, with its unit and source",
    "cheers": "The CHEERS 2022 reporting checklist",
    "validation": "The built-in model against published clinics",
    "changes": "The settings in which the two scenarios differ",
    "differences": "The what-if less the first scenario, for each patient",
}


def workbook(result: Result, tables: Mapping[str, pl.DataFrame]) -> bytes:
    """Return a sheet of findings, a list of contents, and a sheet for each table in `CONTENTS`."""
    import xlsxwriter

    words = [("Analysis", f"{result.title} (simulated)")]
    words += [("Finding", sentence) for sentence in result.findings()]
    words += [("Note", sentence) for sentence in (*result.run.cautions, *result.notes())]
    sheets, contents = {}, []
    for file, table in tables.items():
        name = file.removesuffix(".csv")
        if about := CONTENTS.get(name.removeprefix("what_if_").removesuffix("_base_case")):
            sheet = name.replace("_", " ")[:LONGEST_NAME].strip()
            sheets[sheet] = table.head(MOST_ROWS)
            about += f". Cut to {MOST_ROWS:,} of {len(table):,} rows" * (len(table) > MOST_ROWS)
            draws = "what-if, draws" if name.startswith("what_if_") else "draws"
            basis = draws if "simulated_" in name else table["basis"][0]
            contents.append((sheet, basis, about, file))
    front = {
        "findings": pl.DataFrame(words, ["kind", "text"], orient="row"),
        "contents": pl.DataFrame(contents, ["sheet", "basis", "content", "file"], orient="row"),
    }
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        # With a fixed date, one run gives one file.
        book.set_properties({"title": words[0][1], "created": datetime(2000, 1, 1)})
        for name, table in (front | sheets).items():
            _add_sheet(book, name, table, 2 * WIDEST if name == "findings" else WIDEST)
    return content.getvalue()


def _add_sheet(book: Any, name: str, table: pl.DataFrame, widest: int) -> None:
    sheet = book.add_worksheet(name)
    bold = book.add_format({"bold": True, "bottom": 1})
    wrapped = book.add_format({"text_wrap": True, "valign": "top"})
    sheet.freeze_panes(1, 0)
    for at, column in enumerate(table):
        cells: Sequence[Any] = column.to_list()
        longest = max([12, *(len(cell) for cell in (column.name, *cells) if isinstance(cell, str))])
        sheet.set_column(at, at, min(longest + 2, widest))
        # Each cell is written by its type, since `write` would take some text for a formula.
        sheet.write_string(0, at, column.name, bold)
        for row, cell in enumerate(cells, 1):
            if isinstance(cell, str):
                sheet.write_string(row, at, cell, wrapped)
            elif isinstance(cell, bool):
                sheet.write_boolean(row, at, cell)
            elif cell is not None and isfinite(cell):
                sheet.write_number(row, at, cell)
