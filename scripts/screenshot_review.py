"""Take docs/review.png: the review page on the demo's notes, part of the way through the first. It needs chromium."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from crossward.notes.writing import write_table
from crossward.tasks.datasets.synthetic import WRITTEN_NOTES

PICTURE = Path(__file__).parents[1] / "docs/review.png"
# Finish the second note, then accept the first one's pneumonia as principal and present on admission, and two more.
KEYS = "ArrowRight Shift+A Enter ArrowLeft ArrowLeft j j j j j j p i j a a"


def photograph(address: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.goto(address)
        for key in ["Shift", *KEYS.split()]:
            page.keyboard.press(key)
            page.wait_for_selector('body[aria-busy="false"]')
        expect(page.locator('#worklist [aria-current="true"]')).to_contain_text("N18.30")
        page.screenshot(path=PICTURE)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rows = ({"id": id, "text": text} for id, text in WRITTEN_NOTES.items())
        write_table(rows, Path(scratch, "notes.csv"), {"id": str, "text": str})
        command = [sys.executable, "-m", "crossward", "review", "notes.csv", "--db", "review.db", "--reviewer", "demo"]
        with subprocess.Popen(command, cwd=scratch, stdout=subprocess.PIPE, text=True) as server:
            try:
                photograph(server.stdout.readline().strip())
            finally:
                server.terminate()
