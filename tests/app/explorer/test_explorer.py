"""The page in a real browser. The tests share one tab, and a server for each kind of patient."""

import http.client
import json
import re
import shlex
import signal
import socket
import sys
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import polars as pl
import psutil
import pytest
from playwright.sync_api import expect

import nevisim as ns

PATIENCE = 60_000
PHONE = {"width": 390, "height": 800}
TABS = ["Outcomes", "Differences", "One patient", "Download"]
COUNTS = {"Melanomas caught": "melanomas_caught", "Benign excised": "benign_excised"}
CLINICIAN, PATIENT, USUAL_CARE = range(3)


@pytest.fixture(scope="module")
def tab(browser):
    expect.set_options(timeout=PATIENCE)
    with browser.new_context(viewport=PHONE) as context:
        yield context.new_page()


def settled(page):
    expect(page.locator("#panel")).to_have_attribute("aria-busy", "false")
    return page


def opened(tab, address):
    tab.goto("about:blank")
    tab.goto(address)
    settled(tab).click("#tables summary")
    return tab


@pytest.fixture
def page(tab, recorded):
    return opened(tab, recorded[0])


@pytest.fixture
def rl_page(tab, generated):
    return opened(tab, generated[0])


def enter(page, box, text):
    page.fill(f"#{box}", text)
    settled(page)


def choose(page, selector):
    page.click(selector)
    return settled(page)


def show(page, name):
    return choose(page, f"[role=tab]:text-is('{name}')")


def tallies(page, side):
    rows = (page.locator("#tallies tr", has_text=words) for words in COUNTS)
    return [int(row.locator("td").nth(side).inner_text().replace(",", "")) for row in rows]


def counts(result, row=0):
    return [result.summary[name][row] for name in COUNTS.values()]


def replayed(cohort, *answers):
    table = ns.rewards_from_answers(*answers)
    return counts(ns.replay(cohort, ["expected-reward"], rewards=table, seed=3))


def cells(page, side):
    boxes = page.locator(f"section.{side} .entry")
    return dict(boxes.evaluate_all("boxes => boxes.map(box => [box.id, box.value])"))


def download(page, name, folder):
    with page.expect_download() as saved:
        page.get_by_text(f"Download {name}").click()
    saved.value.save_as(folder / saved.value.suggested_filename)
    return folder / name


def test_a_bad_answer_gets_a_message_and_keeps_the_patients_own_outcomes(page, cohort):
    own = replayed(cohort, 30)
    assert own != tallies(page, CLINICIAN)
    for text in ["40-50", "ten", "", "-1", "1,000"]:
        enter(page, "patient_excisions", text)
        expect(page.locator("#patient_excisions_message")).to_contain_text("still those for 30")
        assert tallies(page, PATIENT) == own
    enter(page, "patient_excisions", "2,5")
    assert tallies(page, PATIENT) == replayed(cohort, 2.5) != replayed(cohort, 25)
    expect(page.locator(".message:visible")).to_have_count(0)


def test_an_answer_keeps_hand_edits_and_the_boxes_follow_the_table(rl_page):
    page = rl_page
    enter(page, "patient_melanoma_dismiss", "-50")
    enter(page, "patient_benign_excise", "-2")
    expect(page.locator("#patient_excisions")).to_have_value("25")
    before = cells(page, "patient")
    enter(page, "patient_recalls", "5")
    prices = ["benign_monitor", "benign_per_recall", "melanoma_per_recall"]
    assert cells(page, "patient") == before | {f"patient_{key}": "-0.4" for key in prices}
    enter(page, "patient_benign_monitor", "-0.3")
    expect(page.locator("#patient_recalls")).to_have_value("")


def test_the_pages_tables_decide_although_the_cohort_has_preferences(
    page, cohort, tmp_path, monkeypatch, capsys
):
    expect(page.locator("#set_aside")).to_be_visible()
    enter(page, "patient_excisions", "60")
    shown = tallies(page, PATIENT)
    assert shown == replayed(cohort, 60)
    assert shown[0] > tallies(page, CLINICIAN)[0]
    monkeypatch.chdir(download(show(page, "Download"), "patient.csv", tmp_path).parent)
    exec("\n".join(page.inner_text("#patient_command").splitlines()[1:-1]))
    assert f"benign_excised,{shown[1]}" in capsys.readouterr().out


def test_limits_are_shown_beforehand_and_explained_beside_their_box(rl_page):
    page, before = rl_page, tallies(rl_page, PATIENT)
    allowed = page.inner_text("#patient_recalls_hint")
    most = float(re.fullmatch(r"from \S+ to (\S+)", allowed)[1])
    enter(page, "patient_recalls", str(most + 10))
    enter(page, "patient_melanoma_dismiss", "30")
    enter(page, "patient_melanoma_monitor", "-9999")
    expect(page.locator("#patient_recalls_message")).to_contain_text(allowed)
    expect(page.locator("#patient_melanoma_dismiss_message")).to_contain_text("mean -30?")
    expect(page.locator("#patient_melanoma_monitor_message")).to_contain_text("from -30 to 0")
    assert not re.search("train|Best action", page.inner_text("main"))
    assert tallies(page, PATIENT) == before
    enter(page, "patient_recalls", str(most))
    expect(page.locator("#patient_recalls_message")).to_be_hidden()


def test_the_page_says_when_monitoring_takes_over(page):
    enter(page, "patient_excisions", "10")
    expect(page.locator("#contrast")).to_contain_text("the same outcomes")
    enter(page, "patient_melanoma_dismiss", "-200")
    assert tallies(page, PATIENT) == tallies(page, CLINICIAN)
    expect(page.locator("#contrast")).to_contain_text("Monitoring takes over")
    expect(page.locator("#contrast")).to_contain_text("fewer melanomas missed")


def test_a_difference_opens_its_lesion_and_is_paged_and_downloaded(rl_page, tmp_path):
    page = show(rl_page, "Differences")
    saved = pl.read_csv(download(page, "differences.csv", tmp_path))
    assert saved["simulated"].all()
    expect(choose(page, "#next_page").locator("#rows_shown")).to_have_text(
        f"26 to 50 of {len(saved):,}"
    )
    row = saved.row(27, named=True)
    choose(page, "#parted tbody tr >> nth=2")
    title = f"Lesion {row['lesion']} of simulated patient {row['patient']}"
    expect(page.locator("#lesion_title")).to_have_text(title)
    parting = page.locator("#parting")
    expect(parting).to_be_in_viewport()
    expect(parting).to_contain_text(f"Day {row['day']:,}")
    expect(parting.locator("b")).to_have_text([row["clinician_action"], row["patient_action"]])


def test_a_reload_keeps_both_tables_and_a_saved_one_loads(page, tmp_path):
    enter(page, "clinician_benign_excise", "-3")
    enter(page, "patient_excisions", "4")
    tables, shown = [cells(page, side) for side in ("clinician", "patient")], tallies(page, PATIENT)
    page.reload()
    assert [cells(settled(page), side) for side in ("clinician", "patient")] == tables
    saved = download(show(page, "Download"), "patient.csv", tmp_path)
    page.click("#tables summary")
    expect(choose(page, "#restart").locator("#patient_excisions")).to_have_value("30")
    page.set_input_files("#clinician_load", saved)
    expect(page.locator("#clinician_excisions")).to_have_value("4")
    assert tallies(page, CLINICIAN) == shown
    saved.write_text("class,dismiss\nbenign,0\n")
    page.set_input_files("#clinician_load", saved)
    expect(page.locator("#clinician_load_message")).to_contain_text("patient.csv was not loaded")
    assert tallies(page, CLINICIAN) == shown


def test_ids_stay_text_and_nothing_is_fetched_from_elsewhere(tab, recorded, cohort, tmp_path):
    asked = []
    tab.on("request", listener := lambda request: asked.append(request.url))
    page = opened(tab, recorded[0])
    enter(page, "patient_excisions", "0.01")
    saved = pl.read_csv(download(show(page, "Differences"), "differences.csv", tmp_path))
    assert "'=1+1" in saved["patient"]
    expect(page.locator("#parted")).to_contain_text("<b>x</b>")
    choose(page, "#parted button >> nth=0")
    expect(page.locator("#lesion_title")).to_have_text(re.compile("<i>.*</i> of patient <b>x</b>"))
    expect(choose(page, "#next_melanoma").locator("#who")).to_have_value("=1+1")
    enter(page, "who", "<b>y</b>")
    expect(page.locator("#who_problem")).to_have_text("This cohort has no patient '<b>y</b>'.")
    tab.remove_listener("request", listener)
    assert asked and all(url.startswith(recorded[0].partition("?")[0]) for url in asked)


def test_every_tab_is_accessible_and_fits_a_phone(rl_page, accessibility_faults):
    page = rl_page
    page.click("#tables summary")
    expect(page.locator("#contrast li").first).to_be_in_viewport()
    expect(page.locator("#asked")).to_contain_text("every 12 months")
    page.click("#tables summary")
    enter(page, "patient_recalls", "ten")
    for name in TABS:
        assert accessibility_faults(show(page, name)) == [], name
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], name


def test_the_downloads_give_the_pages_numbers(rl_page, cli, tmp_path, monkeypatch):
    shown = [tallies(rl_page, side) for side in (PATIENT, USUAL_CARE)]
    page = show(rl_page, "Download")
    for name in ("scenario.toml", "patient.csv"):
        download(page, name, tmp_path)
    monkeypatch.chdir(tmp_path)
    assert cli(*shlex.split(page.inner_text("#patient_command"))[1:], "--out", "again")[0] == 0
    summary = pl.read_csv("again/summary.csv")
    assert [list(row) for row in summary[list(COUNTS.values())].rows()] == shown


def status(address, path, body=None, **headers):
    connection = http.client.HTTPConnection(urlsplit(address).netloc)
    connection.request("POST" if body else "GET", path, body, headers)
    code = connection.getresponse().status
    connection.close()
    return code


def test_it_listens_on_loopback_and_answers_only_its_own_page(recorded):
    address, process = recorded
    sockets = psutil.Process(process.pid).net_connections()
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    origin, token = address.split("/?token=")
    assert status(address, f"/{token}/", Host="other.invalid") == 403
    assert status(address, f"/{token}/view", "{}", Origin=origin) == 200
    assert status(address, f"/{token}/view", "{}", Origin="http://other.invalid") == 403
    for bad in ["[", '{"tables": {"patient": {"benign.excise": NaN}}}', '{"tab": "page"}']:
        assert status(address, f"/{token}/view", bad) == 400


def test_without_the_token_nothing_answers(rl_page, generated):
    address, token = generated[0], generated[0].partition("?token=")[2]
    files = [f"/download/{name}" for name in ("patient.csv", "differences.csv", "scenario.toml")]
    requests = {**dict.fromkeys(["/", "/alive", "/explorer.js", *files]), "/view": "{}"}
    for path, body in requests.items():
        assert status(address, f"/{token}{path}", body) == 200
        for wrong in ["", f"/{'0' * len(token)}", f"/{token[:-1]}", "/%C3%A9"]:
            assert status(address, wrong + path, body) == 403
            assert status(address, f"{path}?token={wrong[1:]}", body) == 403
    assert rl_page.context.cookies() == []
    assert rl_page.evaluate("localStorage.length + sessionStorage.length") == 0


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


def test_a_port_in_use_is_an_error(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, error = cli("explore", "--no-browser", "--port", taken.getsockname()[1])
    assert (status, "Cannot listen on port" in error) == (2, True)


class InFirefox:
    """The page in Firefox, with real key presses."""

    def __init__(self, tab, address):
        self.tab = tab
        tab.goto(address)

    def until(self, condition):
        pause = "await new Promise(done => setTimeout(done, 20))"
        self.tab.evaluate(f"(async () => {{ while (!({condition})) {pause} }})()")

    def on(self, selector, member):
        self.until("document.querySelector('#panel').ariaBusy === 'false'")
        return self.tab.evaluate(f"document.querySelector({json.dumps(selector)}).{member}")

    def enter(self, box, text):
        self.on(f"#{box}", "focus()")
        self.on(f"#{box}", "select()")
        keys = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        actions = [{"type": "key", "id": "keys", "actions": keys}]
        self.tab.send("input.performActions", context=self.tab.context, actions=actions)

    def harmless_excised(self):
        """The patient's, of all the cohort."""
        rows = self.on("#tallies", "innerText").replace(",", "")
        return int(re.search(r"Benign excised\s+\d+\s+(\d+)", rows)[1])


def test_the_same_in_firefox(firefox, recorded, cohort):
    """It ends the shared server of recorded patients, so it comes after their other tests."""
    page = InFirefox(firefox, recorded[0])
    page.enter("patient_excisions", "ten")
    assert "still those for 30" in page.on("#patient_excisions_message", "innerText")
    assert page.harmless_excised() == replayed(cohort, 30)[1]
    page.enter("patient_excisions", "2,5")
    assert page.harmless_excised() == replayed(cohort, 2.5)[1]

    page.on("#tables summary", "click()")
    page.enter("patient_melanoma_dismiss", "50")
    assert "mean -50?" in page.on("#patient_melanoma_dismiss_message", "innerText")
    page.enter("patient_melanoma_dismiss", "-50")
    page.enter("patient_recalls", "5")
    firefox.send("browsingContext.reload", context=firefox.context, wait="complete")
    kept = {"excisions": "50", "melanoma_dismiss": "-50", "benign_monitor": "-0.2"}
    assert {name: page.on(f"#patient_{name}", "value") for name in kept} == kept

    page.on("#differences_tab", "click()")
    page.on("#next_page", "click()")
    row = page.on("#parted tbody tr", "innerText").split("\t")
    page.on("#parted tbody tr", "click()")
    assert page.on("#lesion_title", "innerText") == f"Lesion {row[1]} of patient {row[0]}"
    assert re.search(f"part here.*{row[3]}.*{row[4]}", page.on("#parting", "innerText"), re.S)

    page.on("#download_tab", "click()")
    firefox.evaluate(f"""(async () => {{
        const saved = await (await fetch({json.dumps(page.on("#patient_file", "href"))})).blob();
        const chosen = new DataTransfer(), input = document.querySelector("#clinician_load");
        chosen.items.add(new File([saved], "patient.csv"));
        input.files = chosen.files;
        input.dispatchEvent(new Event("change", {{bubbles: true}}));
    }})()""")
    page.until("document.querySelector('#clinician_excisions').value === '50'")

    recorded[1].terminate()
    page.until("document.querySelector('#trouble').innerText.includes('has stopped')")


def test_a_stopped_server_says_so(rl_page, generated):
    """It ends the shared server of generated patients, so it comes last."""
    process = generated[1]
    if sys.platform == "win32":  # where one process cannot send another Ctrl+C
        process.terminate()
    else:
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    expect(rl_page.locator("#trouble")).to_contain_text("The explorer has stopped")
    expect(rl_page.locator("#trouble")).to_be_in_viewport()
    expect(rl_page.locator("#patient_excisions")).to_be_disabled()
