"""How long the explorer page takes to follow a change of reward table, in a real browser.

Usage: python benchmarks/explorer.py [FOLDER OF THE ISIC 2020 FILES]
The clock runs from typing an answer that the page has not met to the tab being drawn again.
It includes the 0.1 s that the page waits for more typing. The CPU time is the server's, summed
over its threads. Needs Chromium and playwright.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

folder = Path(sys.argv[1] if sys.argv[1:] else "../shared/data/isic2020")
isic = [folder / "ISIC_2020_Training_GroundTruth_v2.csv", folder / "oof_768_ef5_01.csv"]
CASES = {"ISIC 2020, expected-reward": isic, "2,000 generated patients, rl": []}
TABS = ["Outcomes", "Differences", "One patient", "Download"]
REPEATS = 5
EXPLORE = [Path(sys.executable).with_name("nevisim"), "explore", "--no-browser"]
SECONDS_TO_FOLLOW = """answer => new Promise(done => {
    const box = document.getElementById("patient_excisions"), start = performance.now();
    const panel = document.getElementById("panel");
    new MutationObserver((_, observer) => {
        if (panel.ariaBusy === "true") return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => done((performance.now() - start) / 1000)));
    }).observe(panel, {attributeFilter: ["aria-busy"]});
    box.value = answer;
    box.dispatchEvent(new Event("input", {bubbles: true}));
})"""


def timing(page, server, answer):
    before = sum(server.cpu_times()[:2])
    return page.evaluate(SECONDS_TO_FOLLOW, answer), sum(server.cpu_times()[:2]) - before


with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    for case, files in CASES.items():
        with psutil.Popen([*EXPLORE, *files], stdout=subprocess.PIPE, text=True) as server:
            try:
                page = browser.new_page()
                page.goto(
                    next(m[0] for line in server.stdout if (m := re.search(r"http\S+", line)))
                )
                for first, tab in enumerate(TABS, 11):
                    page.get_by_role("tab", name=tab).click()
                    page.wait_for_selector("#panel[aria-busy=false]", timeout=120_000)
                    answers = range(first, first + 10 * REPEATS, 10)
                    clock, cpu = np.transpose([timing(page, server, each) for each in answers])
                    print(
                        f"{case}, {tab} tab: median {np.median(clock):.2f} s, slowest of {REPEATS} "
                        f"{clock.max():.2f} s (goal: under 0.5 s); CPU {np.median(cpu):.2f} s"
                    )
                page.close()
            finally:
                server.terminate()
