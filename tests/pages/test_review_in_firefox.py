"""The main flow in Firefox. Playwright drives only its own build of Firefox, so this uses Mozilla's Marionette."""

import shutil
import socket

import pandas as pd
import pytest

from crossward import export_review

marionette = pytest.importorskip("marionette_driver")  # It does not import on every version of Python.
ENTER = marionette.keys.Keys.ENTER
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
NOTES = [{"id": "a", "text": "🙂\nDiagnoses:\n1. Gout.\n2. Asthma.\nFeels peculiar."}, {"id": "b", "text": "Well."}]


@pytest.fixture
def firefox(tmp_path):
    if not FIREFOX:
        pytest.skip("There is no Firefox on PATH to test the page in.")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = str(tmp_path / "firefox.log")
    browser = marionette.marionette.Marionette(
        port=port, bin=FIREFOX, app="fxdesktop", headless=True, gecko_log=log, workspace=str(tmp_path)
    )
    try:
        browser.start_session()
        yield browser
    finally:
        browser.instance.close(clean=True)
        browser.delete_session(send_request=False)


def test_a_coder_reviews_by_keyboard(start, firefox):
    def page(script):
        return firefox.execute_script(f"const $ = (selector) => document.querySelector(selector); return {script}")

    def press(keys=""):
        firefox.actions.sequence("key", "keyboard").send_keys(keys).perform()
        ready = "document.body.ariaBusy === 'false' && !$('#picker').open"
        marionette.Wait(firefox, timeout=60, interval=0.02).until(lambda _: page(ready))

    review = start(NOTES)
    firefox.navigate(review.address)
    press()
    assert page("$('mark.chosen').textContent") == "Gout"
    press("ru")
    press("ar")
    page("((words) => getSelection().setBaseAndExtent(words, 8, words, 16))($('#text').lastChild.firstChild)")
    press(f"/R11.0{ENTER}")
    assert page("$('mark.chosen').textContent") == "peculiar"
    press(f"pi{ENTER}")
    assert page("$('#title').textContent") == "Note b"
    press(f"fWhich kind?{ENTER}{ENTER}")

    export_review(review.db, out := review.db.with_name("out.csv"))
    columns = ["codes", "principal", "present_on_admission", "rejected", "query"]
    assert pd.read_csv(out, keep_default_na=False)[columns].to_numpy().tolist() == [
        ["R11.0;M10.9", "R11.0", "Y;", "J45.909", ""],
        ["", "", "", "", "Which kind?"],
    ]
