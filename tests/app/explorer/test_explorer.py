import http.client
import re
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import numpy as np
import polars as pl
import psutil
import pytest
from playwright.sync_api import expect

import nevisim as ns

IDS = ["<b>x</b>", "=1+1"]
PATIENCE = 60_000
COUNTS = {"Melanomas caught": "melanomas_caught", "Benign excised": "benign_excised"}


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


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    random, melanoma = np.random.default_rng(0), np.arange(1500) < 150
    patients = [*IDS, *(f"p{n}" for n in range(148))]
    path = tmp_path_factory.mktemp("explore") / "my cohort.csv"
    columns = {
        "patient_id": patients * 10,
        "lesion_id": [f"<i>{n}</i>" for n in range(1500)],
        "score": 1 / (1 + np.exp(2 - 2 * melanoma - random.normal(size=1500))),
        "diagnosis": np.where(melanoma, "melanoma", "nevus"),
    }
    pl.DataFrame(columns).write_csv(path)
    return path


@pytest.fixture(scope="module")
def server(cohort):
    with serving(cohort, "--seed", 3) as running:
        yield running


def opened(page, address):
    expect.set_options(timeout=PATIENCE)
    page.goto(address)
    expect(page.locator("#curve img")).to_be_visible()
    return page


@pytest.fixture
def explorer(page, server):
    return opened(page, server[0])


def expect_tallies(page, side, result):
    for words, name in COUNTS.items():
        cell = page.locator("#tallies tr", has_text=words).locator("td").nth(side)
        expect(cell).to_have_text(f"{result.summary[name][0]:,}")


def replayed(cohort, rewards):
    return ns.replay(cohort, ["expected-reward"], rewards=rewards, seed=3)


def costing(excision):
    table = ns.read_rewards().to_frame()
    return table.with_columns(excise=pl.Series([float(excision), 0.0]))


def run_downloads(page, cli, side, buttons):
    """Gives the summary of the page's own command, run on what the buttons download."""
    page.get_by_role("tab", name="Download").click()
    for name in buttons:
        with page.expect_download() as download:
            page.get_by_text(f"Download {name}").click()
        download.value.save_as(download.value.suggested_filename)
    _, *command = shlex.split(page.locator(f"#{side}_command").inner_text())
    assert cli(*command, "--out", "again")[0] == 0
    page.get_by_role("tab", name="Outcomes").click()
    return ns.repeat("again")


def test_a_changed_reward_gives_the_apis_tallies_and_round_trips(
    explorer, cohort, cli, tmp_path, monkeypatch
):
    before, after = replayed(cohort, "default"), replayed(cohort, costing(-3))
    assert before.summary["benign_excised"][0] > after.summary["benign_excised"][0]
    expect_tallies(explorer, 1, before)
    explorer.fill("#clinician_benign_excise", "-3")
    expect_tallies(explorer, 1, after)
    expect(explorer.locator("#clinician_people .icons i")).to_have_count(200)
    monkeypatch.chdir(tmp_path)
    assert run_downloads(explorer, cli, "clinician", ["clinician.csv"]).summary.equals(
        after.summary
    )


def test_answers_fill_in_the_table(explorer, cohort):
    explorer.fill("#patient_excisions", "4")
    explorer.fill("#patient_recalls", "5")
    expect(explorer.locator("#patient_benign_monitor")).to_have_value("-0.2")
    expect(explorer.locator("#patient_melanoma_dismiss")).to_have_value("-4")
    expect_tallies(explorer, 2, replayed(cohort, ns.rewards_from_answers(4, 5)))


def test_a_bad_entry_shows_a_message_and_the_page_goes_on(explorer, cohort):
    explorer.fill("#clinician_benign_excise", "")
    explorer.fill("#patient_excisions", "-1")
    expect(explorer.locator("#clinician_problem")).to_contain_text("must be a number")
    expect(explorer.locator("#patient_problem")).to_contain_text("above 0")
    expect_tallies(explorer, 1, replayed(cohort, "default"))
    explorer.fill("#clinician_benign_excise", "-2")
    expect_tallies(explorer, 1, replayed(cohort, costing(-2)))
    expect(explorer.locator("#clinician_problem")).to_be_empty()


def test_ids_stay_text_and_nothing_is_fetched_from_elsewhere(page, server):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.on("websocket", lambda connection: asked.append(connection.url.replace("ws", "http", 1)))
    page.set_viewport_size({"width": 390, "height": 800})
    opened(page, server[0])
    expect(page.locator("header")).to_contain_text("not advice")
    page.get_by_role("tab", name="Differences").click()
    for name in IDS:
        expect(page.locator("#differences")).to_contain_text(name)
    page.get_by_role("tab", name="One patient").click()
    expect(page.locator("#who")).to_have_value(IDS[0])
    expect(page.locator("#patient_history")).to_contain_text("<i>0</i>")
    expect(page.locator("#patient_history")).to_contain_text("Risk of melanoma")
    page.click("#next_melanoma")
    expect(page.locator("#who")).to_have_value(IDS[1])
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.fill("#who", "<b>y</b>")
    expect(page.locator("#who_problem")).to_have_text("This cohort has no patient '<b>y</b>'.")
    assert page.locator("td b, td i, .alert b").count() == 0
    assert asked and all(url.startswith((server[0].partition("?")[0], "data:")) for url in asked)


UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}


def status(address, path, **headers):
    connection = http.client.HTTPConnection(urlsplit(address).netloc)
    connection.request("GET", path, headers=headers)
    code = connection.getresponse().status
    connection.close()
    return code


def test_it_listens_on_loopback_and_answers_only_its_own_page(server):
    address, process = server
    sockets = psutil.Process(process.pid).net_connections()
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    origin, token = address.split("/?token=")
    assert status(address, f"/{token}/") == 200
    assert status(address, f"/{token}/", Host="other.invalid") == 403
    assert status(address, f"/{token}/websocket/", Origin=origin, **UPGRADE) == 101
    assert status(address, f"/{token}/websocket/", Origin="http://other.invalid", **UPGRADE) == 403


def test_without_the_token_no_page_download_or_websocket_answers(explorer, server):
    address, token = server[0], server[0].partition("?token=")[2]
    explorer.get_by_role("tab", name="Download").click()
    link = explorer.locator("#clinician_file")
    expect(link).to_have_attribute("href", re.compile("download"))
    download = "/" + link.get_attribute("href")
    assert status(address, f"/{token}{download}") == 200
    for wrong in ["", "0" * len(token), token[:-1], "%C3%A9"]:
        prefix = f"/{wrong}" if wrong else ""
        for path in [f"/?token={wrong}", f"{prefix}/", prefix + download]:
            assert status(address, path) == 403
        assert status(address, f"{prefix}/websocket/", **UPGRADE) == 403
    assert explorer.context.cookies() == []


def test_the_browser_gets_the_token_from_a_private_file(cohort, monkeypatch):
    addresses, launches = [], []

    def launch(argument):
        file = Path(url2pathname(urlsplit(argument).path))
        launches.append((argument, file, file.read_text("utf-8"), file.parent.stat().st_mode))

    monkeypatch.setattr("webbrowser.open", launch)
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)
    for _ in range(2):
        ns.explore(cohort, ready=addresses.append)
    tokens = [address.partition("?token=")[2] for address in addresses]
    assert tokens[0] != tokens[1]
    argument, file, content, mode = launches[0]
    assert tokens[0] not in argument
    assert addresses[0] in content
    assert sys.platform == "win32" or mode & 0o077 == 0
    assert not file.exists()


def test_generated_patients_round_trip(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with serving("--patients", 200, "--set", "economics.ai_fee=5") as (address, process):
        opened(page, address)
        expect(page.locator("#patient_people")).to_contain_text("Of 100 people like these, over 10")
        expect(page.locator("header")).to_contain_text("200 simulated patients")
        expect_tallies(
            page, 2, run_downloads(page, cli, "patient", ["scenario.toml", "patient.csv"])
        )
        if sys.platform != "win32":  # where one process cannot send another Ctrl+C
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0


def test_a_port_in_use_is_an_error(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, error = cli("explore", "--no-browser", "--port", taken.getsockname()[1])
    assert (status, "Cannot listen on port" in error) == (2, True)
