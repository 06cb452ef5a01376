"""How long the explorer page takes to follow a change of reward table, in a real browser.

Usage: python benchmarks/explorer.py [FOLDER OF THE ISIC 2020 FILES]
The clock runs from typing a reward that the page has not met to the last output being in place.
It includes the 0.25 s that the page waits for more typing. Needs Chromium and playwright.
"""

import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

folder = Path(sys.argv[1] if sys.argv[1:] else "../shared/data/isic2020")
isic = [folder / "ISIC_2020_Training_GroundTruth_v2.csv", folder / "oof_768_ef5_01.csv"]
CASES = {"ISIC 2020, expected-reward": isic, "2,000 generated patients, rl": []}
TABS = {"Outcomes": "#curve", "Differences": "#differences", "One patient": "#clinician_history"}
EXPLORE = [Path(sys.executable).with_name("nevisim"), "explore", "--no-browser"]
CHANGED = "([output, before]) => document.querySelector(output).innerHTML !== before"


def timings(page, output, rewards):
    page.wait_for_selector(f"{output} > *", timeout=120_000)
    for reward in rewards:
        before, start = page.inner_html(output), time.perf_counter()
        page.fill("#clinician_benign_excise", f"{reward:.2f}")
        page.wait_for_function(CHANGED, arg=[output, before], timeout=120_000)
        yield time.perf_counter() - start


with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    for case, files in CASES.items():
        with subprocess.Popen([*EXPLORE, *files], stdout=subprocess.PIPE, text=True) as server:
            try:
                page = browser.new_page()
                page.goto(
                    next(m[0] for line in server.stdout if (m := re.search(r"http\S+", line)))
                )
                for start, (tab, output) in enumerate(TABS.items(), 1):
                    page.get_by_role("tab", name=tab).click()
                    seconds = list(
                        timings(page, output, [-start / 2 - n / 15 for n in range(1, 8)])
                    )
                    figures = f"median {median(seconds):.2f} s, slowest of 7 {max(seconds):.2f} s"
                    print(f"{case}, {tab} tab: {figures} (goal: under 1 s)")
                page.close()
            finally:
                server.terminate()
