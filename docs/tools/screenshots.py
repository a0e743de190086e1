"""Draws labelling.png: the page after 120 answers on the demo data, whose labels stand in.

Run it from the project's root with `python -m docs.tools.screenshots`. It needs Chromium on PATH.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

from metacl.tables import read_labelled, write_table
from tests.labelling.browser import launch

DOCS = Path(__file__).parent
ANSWERS = 120
CLASSES = 16
TRUTH = dict(zip(*read_labelled(DOCS.parent / "metacl/data/demo.tsv"), strict=True))


@contextmanager
def labelled_page() -> Iterator[Page]:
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


if __name__ == "__main__":
    with labelled_page() as page:
        page.screenshot(path=DOCS / "labelling.png")
