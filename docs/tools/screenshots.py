"""Draws docs/images: the labelling page and a run's report, both on the demo data.

Run it from the project's root with `python -m docs.tools.screenshots`. It needs Chromium on PATH.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

from metacl import meta_train
from metacl.report import write_report
from metacl.tables import read_labelled, write_table
from tests.labelling.browser import launch

ROOT = Path(__file__).parents[2]
IMAGES = ROOT / "docs/images"
ANSWERS = 120
CLASSES = 16
TRUTH = dict(zip(*read_labelled(ROOT / "metacl/data/demo.tsv"), strict=True))


@contextmanager
def labelled_page() -> Iterator[Page]:
    """The page after many answers, for which the demo's labels stand in."""
    names = list(dict.fromkeys(TRUTH.values()))[:CLASSES]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        rows = ([text] for text, label in TRUTH.items() if label in names)
        write_table(file := Path(folder, "messages.csv"), [["text"], *rows])
        command = [sys.executable, "-m", "metacl", "label", file, "-o", Path(folder, "model")]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                size = {"width": 1200, "height": 760}
                page = launch(playwright).new_page(viewport=size, device_scale_factor=1.5)
                page.goto(server.stdout.readline().strip() + "#label")
                for done in range(ANSWERS + 1):
                    expect(page.locator("#labelled")).to_have_text(str(done), timeout=60_000)
                    if done < ANSWERS:
                        page.fill("#find", TRUTH[page.text_content("#text")])
                        page.keyboard.press("Shift+Enter")  # makes the class, if it is new
                page.wait_for_timeout(3000)  # for the estimate to catch up
                yield page
            finally:
                server.terminate()


@contextmanager
def report_page() -> Iterator[Page]:
    with tempfile.TemporaryDirectory() as folder:
        run = meta_train("demo", Path(folder, "proto"))
        run.test(ways=5, shots=1, episodes=200, keep=True)
        with sync_playwright() as playwright:
            page = launch(playwright).new_page(viewport={"width": 1150, "height": 1000})
            page.goto(write_report(run.folder).as_uri())
            yield page


if __name__ == "__main__":
    for name, opened in {"labelling": labelled_page, "report": report_page}.items():
        with opened() as page:
            page.screenshot(path=IMAGES / f"{name}.png")
