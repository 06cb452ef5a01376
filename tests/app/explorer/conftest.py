import re
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest


@contextmanager
def serving(*arguments):
    command = [
        sys.executable,
        "-c",
        "from nevisim.app.cli import main; main()",
        "explore",
        "--no-browser",
    ]
    with subprocess.Popen(
        [*command, *map(str, arguments)], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            address = next(
                found[0] for line in process.stdout if (found := re.search(r"http\S+", line))
            )
            yield address, process
        finally:
            process.terminate()


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    """150 patients, each with a melanoma. The first two have awkward ids."""
    random, melanoma = np.random.default_rng(0), np.arange(1500) < 150
    patients = ["<b>x</b>", "=1+1", *(f"p{n}" for n in range(148))]
    columns = {
        "patient_id": patients * 10,
        "lesion_id": [f"<i>{n}</i>" for n in range(1500)],
        "score": 1 / (1 + np.exp(2 - 2 * melanoma - random.normal(size=1500))),
        "diagnosis": np.where(melanoma, "melanoma", "nevus"),
    }
    return pl.DataFrame(columns)


@pytest.fixture(scope="module")
def recorded(cohort, tmp_path_factory):
    """The address and process of an explorer whose file has patients' own preferences."""
    path = tmp_path_factory.mktemp("explore") / "my cohort.csv"
    cohort.with_columns(excisions_per_melanoma=2).write_csv(path)
    with serving(path, "--seed", 3) as running:
        yield running


@pytest.fixture(scope="module")
def generated():
    """The same for 200 generated patients under rl."""
    with serving("--patients", 200, "--set", "economics.ai_fee=5") as running:
        yield running
