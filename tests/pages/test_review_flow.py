"""The real command, on loopback, in a real browser."""

import re
import subprocess
import sys
from contextlib import ExitStack

import httpx
import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect

from crossward import Coder
from crossward.tasks.datasets.synthetic import generated_notes

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
DIAGNOSES = "Discharge diagnoses: Type 2 diabetes. Heart failure. Asthma.\nNo gout. Probable pneumonia."
FIRST = f"🙂 {MARKUP}\r\n{DIAGNOSES} Feels peculiar."
LONG = "Mother had breast cancer.\n" + "Slept well.\n" * 150 + "Hyperlipidemia."


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Start the command, and give its process and the address that it prints."""
    monkeypatch.chdir(tmp_path)
    with ExitStack() as ending:

        def serve(table):
            command = [sys.executable, "-m", "crossward", "review", table, "--db", "review.db", "--reviewer", "coder-1"]
            process = ending.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            ending.callback(process.kill)
            return process, process.stdout.readline().strip()

        yield serve


def decisions(page):
    return page.locator(".code").evaluate_all(
        "rows => rows.map(row => [row.dataset.code, row.classList[1], ...[...row.querySelectorAll('.tag, .warning')]"
        ".map(node => node.textContent)])"
    )


def test_a_coder_reviews_by_keyboard_loses_nothing_to_a_kill_and_trains_on_the_export(serve, open_tab, run):
    notes = [{"id": "first", "patient": "p", "text": FIRST}, {"id": MARKUP, "patient": "q", "text": LONG}]
    pd.DataFrame([*notes, *generated_notes(6, 1)])[["id", "patient", "text"]].to_csv("notes.csv", index=False)
    process, address = serve("notes.csv")
    page = open_tab(address)

    # Markup stays text, and mentions differ by a line and a word, not only by colour.
    assert (page.locator("#text").text_content(), page.locator("img, main script").count()) == (FIRST, 0)
    for kind, words, label, line in (
        ("negated", "gout", "denied", "line-through"),
        ("uncertain", "pneumonia", "uncertain", "wavy"),
    ):
        style = "node => [getComputedStyle(node).textDecoration, getComputedStyle(node, '::after').content]"
        decoration, after = page.locator(f"#text .{kind}", has_text=words).evaluate(style)
        assert (line in decoration, after) == (True, f'"{label}"')

    # Reject, undo, reject again, and accept the rest.
    page.select("J45.909")
    expect(page.locator("mark.chosen")).to_have_text("Asthma")
    page.press("r u")
    expect(page.locator(".code.rejected")).to_have_count(0)
    page.press("r Shift+A")

    # A more specific code, as the principal diagnosis and present on admission.
    page.select("I50.9")
    page.press("s")
    expect(page.locator("#picker-place")).to_contain_text("Under I50 ")
    page.choose(keys="ArrowUp " * 6 + "ArrowDown Enter ArrowDown ArrowDown Enter")
    page.press("p i")

    # A code for words selected with the mouse, after a character that JavaScript counts twice.
    page.locator("#text > :last-child").evaluate(
        "n => getSelection().setBaseAndExtent(n.firstChild, 8, n.firstChild, 16)"
    )
    page.press("/")
    expect(page.locator("#picker-input")).to_have_value("peculiar")
    assert page.serious_faults() == []
    page.choose("nausea")
    expect(page.locator("mark.chosen")).to_have_text("peculiar")

    # E10.9 meets E11.9, and the note cannot be finished until that is overridden.
    page.press("/")
    page.choose("t1dm")
    expect(page.locator('[data-code="E10.9"] .warning')).to_contain_text("Excludes1 with E11.9")
    page.press("Shift+ArrowUp Enter")
    expect(page.locator("#refusal")).to_contain_text("has a warning")
    page.press("o")
    assert page.serious_faults() == []
    page.keyboard.type("Both are documented")
    page.press("Enter")
    assert page.serious_faults() == []
    decided = decisions(page)
    assert decided[0] == ["I50.22", "accepted", "★ principal", "POA Y"]
    page.press("Enter")

    # The next note: choosing a code scrolls to its evidence. It is flagged for a query.
    expect(page.locator("#title")).to_have_text(f"Note {MARKUP}")
    expect(page.locator("#text .family")).to_have_text("breast cancer")
    for code, words in (("E78.5", "Hyperlipidemia"), ("Z80.3", "breast cancer")):
        page.select(code)
        expect(page.locator("mark.chosen", has_text=words)).to_be_in_viewport()
    page.press("f")
    page.keyboard.type("Which kind?")
    page.press("Enter")

    # A second tab cannot overwrite the first.
    other = open_tab(page.url)
    page.press("a")
    other.press("r r")
    expect(other.locator("#alert")).to_contain_text("another tab")
    assert decisions(other) == decisions(page)
    other.close()

    # Only loopback, only with the token, and only from its own page.
    base, token = address.split("?token=")
    assert {connection.laddr.ip for connection in psutil.Process(process.pid).net_connections()} == {"127.0.0.1"}
    with httpx.Client(base_url=base, trust_env=False, timeout=120) as client:
        assert client.get("/api/items/1").status_code == 401
        assert client.get("/api/items/1", params={"token": token}).status_code == 200
        foreign = {"Origin": "http://127.0.0.1:1"}
        assert client.get("/api/items/1", params={"token": token}, headers=foreign).status_code == 403

    # After a kill, the page says that it cannot save, and shows no decision that it has not saved.
    second = decisions(page)
    process.kill()
    process.wait()
    page.press("r")
    expect(page.locator("#alert")).to_contain_text("Not saved")
    assert decisions(page) == second

    _, address = serve("notes.csv")
    assert token not in address
    page = open_tab(address)
    expect(page.locator("#title")).to_have_text("Note 1-0")
    page.press("ArrowLeft")
    expect(page.locator("#query")).to_contain_text("Which kind?")
    assert decisions(page) == second
    page.press("ArrowLeft")
    expect(page.locator("#state")).to_have_text("✓ Finished by coder-1")
    assert decisions(page) == decided

    page.press("Enter")
    for _ in range(6):
        page.press("Shift+A Enter")
    expect(page.locator("#tally")).to_have_text("7 of 8 notes finished")
    assert run("export", "--db", "review.db", "--format", "csv", "--out", "coded.csv").status == 0
    exported = pd.read_csv("coded.csv").iloc[0]
    assert exported.codes.split(";") == [code for code, verdict, *_ in decided if verdict == "accepted"]
    assert set(exported.codes.split(";")) == {"I50.22", "E11.9", "J18.9", "R11.0", "E10.9"}
    assert exported.overrides == "excludes1 E10.9 E11.9: Both are documented"
    assert run("train", "coded.csv", "--out", "model", "--encoder", "none").status == 0
    assert Coder.load("model").model.seen["E10.9"] == 1


def test_mentions_take_one_key_each(serve, open_tab, run):
    rows = [("No gout.", "gout"), ("Has asthma.", "asthma"), ("Possible flu.", "flu"), ("Mother has gout.", "gout")]
    pd.DataFrame(rows, columns=["text", "disease"]).to_csv("picked.csv", index=False)
    page = open_tab(serve("picked.csv")[1])
    expect(page.locator(".answer.proposed")).to_contain_text(re.compile("No.*negated"))
    for key in ("Enter", "n", "u"):
        page.press(key)
    expect(page.locator("mark.chosen")).to_have_text("asthma")
    for key in "ymy":
        page.press(key)
    expect(page.locator("#notice")).to_contain_text("Nothing is left to do")
    assert run("export", "--db", "review.db", "--out", "labelled.csv").status == 0
    assert pd.read_csv("labelled.csv").label.tolist() == ["No", "Yes", "Maybe", "Yes"]
    assert run("evaluate", "labelled.csv", "--json").status == 0
